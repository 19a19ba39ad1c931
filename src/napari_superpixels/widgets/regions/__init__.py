"""The Regions dock: annotate, classify, find closed contours and measure."""

from .dock import RegionsWidget

__all__ = ["RegionsWidget"]
