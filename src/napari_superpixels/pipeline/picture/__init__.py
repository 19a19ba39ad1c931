"""Opening and reading images: the only guesser of axes, colour, depth and channel files."""

from .picture import MAPS, FrameIndex, Picture, Provenance, arrange, sliceable

__all__ = ["MAPS", "FrameIndex", "Picture", "Provenance", "arrange", "sliceable"]
