"""The Find objects dock: from scribbles on an image to its objects and their table."""

from .dock import ObjectsWidget

__all__ = ["ObjectsWidget"]
