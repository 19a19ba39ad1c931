"""The Evaluate dock: score superpixels from any tool, and compare methods on an image."""

from .dock import EvaluateWidget

__all__ = ["EvaluateWidget"]
