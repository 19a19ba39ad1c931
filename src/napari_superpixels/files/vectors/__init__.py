"""Outlines for QuPath and Fiji, and masks and scribbles from the shapes drawn there."""

from .containers import SUFFIXES, drawing_stem, is_drawing
from .drawing import Drawing, read_vectors
from .writing import is_own, write_vectors

__all__ = [
    "SUFFIXES",
    "Drawing",
    "drawing_stem",
    "is_drawing",
    "is_own",
    "read_vectors",
    "write_vectors",
]
