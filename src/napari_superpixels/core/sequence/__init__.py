"""Superpixels that keep their ids from frame to frame."""

from .stream import segment_sequence

__all__ = ["segment_sequence"]
