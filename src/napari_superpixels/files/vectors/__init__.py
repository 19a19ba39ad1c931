"""Outlines for QuPath and Fiji, and masks and scribbles from the shapes drawn there."""

from .drawing import SUFFIXES, Drawing, drawing_stem, is_drawing, read_vectors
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
