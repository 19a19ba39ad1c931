"""Refuses an image that cannot fit, before any of it is read."""

import math

from ..grid.quotas import memory_quota

MAX_PIXELS = 2**31 - 1  # flat indices are 32 bits wide; the border counts


def memory_needed(spatial_shape: tuple[int, ...], channels: int) -> int:
    """The most bytes that a method needs on top of the input, with default options."""
    in_use = min(channels, 8)
    per_pixel = (40 if len(spatial_shape) == 3 else 24) + 8 * in_use
    return math.prod(spatial_shape) * per_pixel


def memory_limit() -> float:
    """The bytes that this computer has, or that its container or batch job may use."""
    import psutil  # late: a small image never asks

    return min(psutil.virtual_memory().total, memory_quota())


def fits_in_memory(spatial_shape: tuple[int, ...], channels: int, itemsize: int) -> bool:
    """Whether the methods accept an image of this size."""
    needed = _with_input(spatial_shape, channels, itemsize)
    if needed < 2**27:
        return True
    bordered = math.prod(length + 2 for length in spatial_shape)
    return bordered <= MAX_PIXELS and needed <= 0.8 * memory_limit()


def check_size(spatial_shape: tuple[int, ...], channels: int, itemsize: int) -> None:
    """Raise ValueError, with the memory needed, if the image is too large."""
    if not fits_in_memory(spatial_shape, channels, itemsize):
        pixels, needed = math.prod(spatial_shape), _with_input(spatial_shape, channels, itemsize)
        raise ValueError(
            f"image is too large: its {pixels:,} pixels need about {needed / 1e9:,.1f} GB. The "
            f"limits are 80% of this computer's {memory_limit() / 1e9:.1f} GB, and 2 gigapixels. "
            "Use napari_superpixels.tiled.segment, which works a tile at a time"
        )


def _with_input(spatial_shape: tuple[int, ...], channels: int, itemsize: int) -> int:
    return memory_needed(spatial_shape, channels) + math.prod(spatial_shape) * channels * itemsize
