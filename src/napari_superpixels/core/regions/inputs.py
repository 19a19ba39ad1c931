"""Checks what the region tools are given, and numbers the regions consecutively."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..grid.pool import Pool
from ..image.axes import ChannelAxis
from ..image.depth import is_known
from ..image.scene import Scene, lift
from ..image.source import check_real, open_source
from ..labels import as_labels, channels_first, match_channel_axis, number, require_shape
from ..options import DEPTH_WEIGHT
from ..typing import Array

Image = ArrayLike | Mapping[str, ArrayLike]


class RegionRows(NamedTuple):
    """A label image as rows of a table. Row 0 is the background, whether or not there is any."""

    ids: Array
    """The label of each row: 0, then the others in ascending order."""
    rows: Array
    """The row of each pixel."""

    def sum(self, values: Array | None = None) -> Array:
        """For each row, the sum of `values` over its pixels, or the number of its pixels."""
        weights = None if values is None else np.broadcast_to(values, self.rows.shape).ravel()
        return np.bincount(self.rows.ravel(), weights, len(self.ids))


def number_regions(labels: ArrayLike) -> RegionRows:
    rows, ids = number(as_labels(labels, "labels"))
    if ids[0] > 0:
        rows += 1
    elif ids[0] < 0:  # negative labels sort before 0, but its row comes first
        rows = np.where(ids == 0, 0, np.cumsum(ids != 0))[rows]
    return RegionRows(np.insert(ids[ids != 0], 0, 0), np.ascontiguousarray(rows))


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
        planes = list(channels_first(image, shape, channel_axis))
        is_grey = np.ndim(image) == len(shape)
        names = ["intensity"] if is_grey else [f"c{i}" for i in range(len(planes))]
    if channel_names is not None:
        names = [channel_names] if isinstance(channel_names, str) else list(map(str, channel_names))
    if len(set(names)) != len(planes) or len(names) != len(planes):
        raise ValueError(f"channel_names must be {len(planes)} different names, not {names}")
    channels = {
        name: real_pixels(plane, shape, "image") for name, plane in zip(names, planes, strict=True)
    }
    if depth is not None:
        if "depth" in channels:
            raise ValueError('a channel is called "depth" and depth is given too; rename it')
        distance = real_pixels(np.asarray(depth), shape, "depth")
        channels["depth"] = np.where(is_known(distance), distance, np.nan)
    return channels


def one_array(
    image: Image, shape: tuple[int, ...], channel_axis: ChannelAxis
) -> tuple[Any, int | None]:
    """An image that goes with labels of `shape`, as one array, and its axis of channels."""
    if isinstance(image, Mapping):
        if not image:
            raise ValueError("image is an empty dict; give it an array for each channel")
        return np.stack(list(named_channels(image, shape).values())), 0
    return image, match_channel_axis(np.shape(image), shape, channel_axis)


def scene_under(
    regions: RegionRows,
    image: Image,
    channel_axis: ChannelAxis,
    convert2lab: bool | None,
    depth: ArrayLike | None,
    spacing: ArrayLike | None,
) -> Scene:
    """The image inside the regions, as the methods see it."""
    pixels, axis = one_array(image, regions.rows.shape, channel_axis)
    source = open_source(pixels, axis, regions.rows != 0, depth, spacing)
    return lift(source, Pool(), None, convert2lab, None, DEPTH_WEIGHT.default)


def real_pixels(plane: Array, shape: tuple[int, ...], name: str) -> Array:
    """The same array, once it is known to hold a real number for each pixel."""
    check_real(name, plane.dtype)
    require_shape(plane, shape, name)
    return plane
