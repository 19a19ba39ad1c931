"""Outlines for QuPath and Fiji, and masks and scribbles from the shapes drawn there."""

from .drawing import Drawing, read_vectors
from .writing import is_own, write_vectors

SUFFIXES = (".geojson", ".json", ".zip", ".roi")
"""What `read_vectors` reads. `write_vectors` writes all but a single `.roi`."""

__all__ = ["SUFFIXES", "Drawing", "is_own", "read_vectors", "write_vectors"]
