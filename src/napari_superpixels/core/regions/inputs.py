"""Checks what the region tools are given, and numbers the regions consecutively."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..image.axes import ChannelAxis, resolve_channel_axis

Array = NDArray[Any]
Image = ArrayLike | Mapping[str, ArrayLike]
Progress = Callable[[float], object] | None


class Regions(NamedTuple):
    """A label image as rows of a table. Row 0 is the background, whether or not there is any."""

    ids: Array
    """The label of each row: 0, then the others in ascending order."""
    rows: Array
    """The row of each pixel."""

    def sum(self, values: Array | None = None) -> Array:
        """For each row, the sum of `values` over its pixels, or the number of its pixels."""
        weights = None if values is None else np.broadcast_to(values, self.rows.shape).ravel()
        return np.bincount(self.rows.ravel(), weights, len(self.ids))


def whole_numbers(values: ArrayLike, name: str) -> Array:
    """The values as a non-empty integer array; masks and whole floats are converted."""
    array = np.asarray(values)
    if array.size == 0:
        raise ValueError(f"{name} is empty; give it at least one pixel")
    if array.dtype.kind in "iu":
        return array
    if array.dtype.kind == "b":
        return array.astype(np.uint8)
    if array.dtype.kind != "f":
        raise TypeError(f"{name} must hold whole numbers, not {array.dtype}")
    if not (np.isfinite(array).all() and (array == np.rint(array)).all()):
        raise ValueError(f"{name} must hold whole numbers; pass a label image, not intensities")
    return array.astype(np.int64)


def require_shape(array: Any, shape: tuple[int, ...], name: str) -> None:
    if tuple(array.shape) != shape:
        raise ValueError(f"{name} has shape {array.shape}; it needs the labels' shape, {shape}")


def require_spatial(shape: tuple[int, ...]) -> None:
    if len(shape) not in (2, 3):
        raise ValueError(f"labels must be 2-D or 3-D, not of shape {shape}; pass one frame")


def number_regions(labels: ArrayLike) -> Regions:
    array = whole_numbers(labels, "labels")
    require_spatial(array.shape)
    top = int(array.max())
    if array.min() >= 0 and top <= array.size:
        present = np.zeros(top + 1, bool)
        present[array] = True
        present[0] = True
        rows = (np.cumsum(present) - 1)[array]
        ids = np.flatnonzero(present)
    else:  # a lookup table would outgrow the image
        others = np.unique(array[array != 0])
        rows = np.where(array == 0, 0, np.searchsorted(others, array) + 1)
        ids = np.insert(others, 0, 0)
    return Regions(ids, np.ascontiguousarray(rows))


def check_spacing(spacing: ArrayLike | None, ndim: int) -> Array:
    if spacing is None:
        return np.ones(ndim)
    sizes = np.asarray(spacing, float)
    if sizes.shape != (ndim,) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise ValueError(f"spacing must be {ndim} positive numbers, one an axis, not {spacing!r}")
    return sizes


def match_channel_axis(
    image_shape: tuple[int, ...], shape: tuple[int, ...], channel_axis: ChannelAxis = "auto"
) -> int | None:
    """The image's channel axis, given that its other axes must have the labels' `shape`."""
    fits: list[int | None] = [None] if image_shape == shape else []
    fits += [i for i in range(len(image_shape)) if image_shape[:i] + image_shape[i + 1 :] == shape]
    if not fits:
        raise ValueError(
            f"image has shape {image_shape}; apart from one axis of channels it needs the "
            f"labels' shape, {shape}"
        )
    if channel_axis == "auto" and len(fits) == 1:
        return fits[0]
    axis = resolve_channel_axis(image_shape, channel_axis)
    if axis not in fits:
        raise ValueError(
            f"channel_axis={channel_axis!r} does not fit an image of shape {image_shape} to labels "
            f"of shape {shape}; pass channel_axis={' or '.join(map(str, fits))}"
        )
    return axis


def named_channels(
    image: Image | None,
    shape: tuple[int, ...],
    channel_axis: ChannelAxis = "auto",
    channel_names: Sequence[str] | None = None,
    depth: ArrayLike | None = None,
) -> dict[str, Array]:
    """Views of the channels by name, each of the labels' shape. Holes in depth become NaN."""
    if image is None:
        names, planes = [], []
    elif isinstance(image, Mapping):
        names, planes = list(map(str, image)), [np.asarray(plane) for plane in image.values()]
    else:
        array = np.asarray(image)
        axis = match_channel_axis(array.shape, shape, channel_axis)
        planes = [array] if axis is None else list(np.moveaxis(array, axis, 0))
        names = ["intensity"] if axis is None else [f"c{i}" for i in range(len(planes))]
    if channel_names is not None:
        names = [channel_names] if isinstance(channel_names, str) else list(map(str, channel_names))
    if len(set(names)) != len(planes) or len(names) != len(planes):
        raise ValueError(f"channel_names must be {len(planes)} different names, not {names}")
    channels = {
        name: _real(plane, shape, "image") for name, plane in zip(names, planes, strict=True)
    }
    if depth is not None:
        if "depth" in channels:
            raise ValueError('a channel is called "depth" and depth is given too; rename it')
        distance = _real(np.asarray(depth), shape, "depth")
        channels["depth"] = np.where(distance == 0, np.nan, distance)
    return channels


def _real(plane: Array, shape: tuple[int, ...], name: str) -> Array:
    if plane.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {plane.dtype}")
    require_shape(plane, shape, name)
    return plane


def report(progress: Progress, fraction: float) -> None:
    if progress is not None:
        progress(fraction)
