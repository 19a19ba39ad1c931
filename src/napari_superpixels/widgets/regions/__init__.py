"""The Regions dock: annotate, find closed contours and measure."""

from .dock import RegionsWidget

__all__ = ["RegionsWidget"]
