"""The caller's arrays, checked, and seen as (z, y, x) without being copied."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ..grid.layout import Grid, shared_grid
from ..typing import Array
from .axes import ChannelAxis, resolve_channel_axis
from .limits import check_size

_MOST_ANISOTROPY = 1e4


@dataclass(slots=True)
class Source:
    """An image with its mask and depth. Spatial axes of length 1 come first."""

    shape: tuple[int, ...]  # the caller's spatial shape
    order: tuple[int, ...]  # for each of z, y and x, its axis in that shape padded to three
    grid: Grid
    values: Array  # (channel, z, y, x)
    channels_last: bool
    usable: Array | None  # None if every pixel is
    depth: Array | None

    def aligned(self, name: str, array: Any) -> Array:
        """A (z, y, x) view of an argument that has one real value for each pixel."""
        return _aligned(name, array, self.shape, self.order)

    def to_pixels(self, points: Array) -> Array:
        """Flat indices of whole-number points given in the caller's axes."""
        padded = np.pad(points, ((0, 0), (3 - len(self.shape), 0)))
        return (padded[:, self.order] + self.grid.border) @ self.grid.strides

    def to_points(self, pixels: Array) -> Array:
        """The inverse of `to_pixels`."""
        points = (self.grid.coordinates(pixels) - self.grid.border)[:, np.argsort(self.order)]
        return points[:, 3 - len(self.shape) :]


def open_source(
    image: Any, channel_axis: ChannelAxis, mask: Any = None, depth: Any = None, spacing: Any = None
) -> Source:
    """Check the arguments that say what to segment."""
    if not (hasattr(image, "shape") and isinstance(getattr(image, "dtype", None), np.dtype)):
        image = np.asarray(image)
    check_real("image", image.dtype)
    if 0 in image.shape:
        raise ValueError(f"image is empty: its shape is {image.shape}")
    axis = resolve_channel_axis(tuple(image.shape), channel_axis)
    shape, order, axes = _arrangement(tuple(image.shape), axis)
    check_size(shape, 1 if axis is None else image.shape[axis], image.dtype.itemsize)

    def lifted(array: Array) -> Array:
        return array[(np.newaxis,) * (4 - array.ndim)].transpose(axes)

    values = lifted(np.asarray(image))
    grid = shared_grid(values.shape[1:], tuple(_spacing(spacing, shape, order)))
    usable = None if mask is None else _aligned("mask", mask, shape, order).astype(bool)
    if np.ma.is_masked(image):
        usable = _both(usable, np.asarray(~lifted(np.ma.getmaskarray(image)).any(axis=0)))
    if values.dtype.kind == "f" and not (np.isfinite(values.min()) and np.isfinite(values.max())):
        for channel in values:
            usable = _both(usable, np.isfinite(channel))
    if usable is not None and usable.all():
        usable = None
    if depth is not None:
        depth = _aligned("depth", depth, shape, order)
        check_depth(depth, usable)
    return Source(shape, order, grid, values, axis == len(shape), usable, depth)


@lru_cache(16)
def _arrangement(image_shape: tuple[int, ...], axis: int | None) -> tuple[tuple[int, ...], ...]:
    """A source's `shape` and `order`, and the axes of its `values` in the image padded to four."""
    shape = tuple(length for i, length in enumerate(image_shape) if i != axis)
    padded = (1,) * (3 - len(shape)) + shape
    order = tuple(sorted(range(3), key=lambda i: padded[i] > 1))
    channels = 0 if axis is None else axis + 4 - len(image_shape)
    spatial = [i for i in range(4) if i != channels]
    return shape, order, (channels, *(spatial[i] for i in order))


def check_depth(depth: Array, usable: Array | None = None) -> None:
    """Raise unless the usable pixels hold distances, or holes."""
    check_real("depth", depth.dtype)
    if depth.dtype.kind in "if" and _both(usable, (depth < 0) & np.isfinite(depth)).any():
        raise ValueError(
            "depth has negative values, but must be a distance from the camera: set holes "
            "to 0 or NaN, or give a height map as a channel of the image"
        )


def check_spacing(spacing: Any, ndim: int) -> Array:
    """The pixel's size along each axis; 1 if none is given."""
    if spacing is None:
        return np.ones(ndim)
    sizes = np.asarray(spacing)
    is_numbers = sizes.dtype.kind in "iuf" and sizes.shape == (ndim,)
    if not is_numbers or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise ValueError(
            f"spacing must be {ndim} positive numbers, one for each spatial axis, not {spacing!r}"
        )
    return sizes.astype(float)


def _both(usable: Array | None, other: Array) -> Array:
    return other if usable is None else usable & other


def check_real(name: str, dtype: np.dtype[Any]) -> None:
    """Raise TypeError unless the argument `name` holds real numbers."""
    if dtype.kind == "c":
        raise TypeError(f"{name} is complex: pass its magnitude, or its two parts as channels")
    if dtype.kind not in "biuf":
        raise TypeError(f"{name} must be an array of real numbers, not of {dtype}")


def _aligned(name: str, array: Any, shape: tuple[int, ...], order: tuple[int, ...]) -> Array:
    if np.shape(array) != shape:
        raise ValueError(
            f"{name} has shape {np.shape(array)}, but must have the image's spatial shape {shape}"
        )
    array = array.filled(0) if np.ma.isMaskedArray(array) else np.asarray(array)
    check_real(name, array.dtype)
    return (array[None] if len(shape) == 2 else array).transpose(order)


def _spacing(spacing: Any, shape: tuple[int, ...], order: tuple[int, ...]) -> list[float]:
    """Pixel sizes along z, y and x, as multiples of the smallest."""
    if spacing is None:
        return [1.0] * 3
    sizes = check_spacing(spacing, len(shape))
    finest = min((float(s) for s, n in zip(sizes, shape, strict=True) if n > 1), default=1)
    ratios = [float(s) / finest if n > 1 else 1 for s, n in zip(sizes, shape, strict=True)]
    ratios = [1] * (3 - len(shape)) + ratios
    # Rounding gives the same ratios, and so the same labels, in any unit.
    return [float(f"{min(ratios[i], _MOST_ANISOTROPY):.5g}") for i in order]
