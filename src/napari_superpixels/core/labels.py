"""Label images from any tool: their checks, their numbering, their runs and their overlaps."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .image.axes import ChannelAxis, resolve_channel_axis
from .image.source import check_real
from .typing import Array


class Numbered(NamedTuple):
    """A label image as ``values[codes]``, with `values` distinct and ascending."""

    codes: NDArray[np.intp]
    values: Array


class PairCounts(NamedTuple):
    """Pairs of whole numbers, each once and in ascending order, and how often each occurs."""

    groups: Array
    values: Array
    counts: Array


def as_labels(values: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> Array:
    """A 2-D or 3-D integer image, of `shape` if given. Masks and whole floats are converted."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold whole numbers, not {array.dtype}")
    if shape is not None:
        require_shape(array, shape, name)
    require_spatial(array.shape, name)
    if array.dtype.kind == "f":
        whole = (np.abs(array) < np.float64(2**63)) & (array == np.floor(array))
        if not whole.all():
            raise ValueError(
                f"{name} must hold whole numbers, but has {array[~whole][0]}. Pass a label "
                "image; if it was resized, use nearest-neighbour interpolation"
            )
        return array.astype(np.int64)
    return array.astype(np.uint8) if array.dtype.kind == "b" else array


def colours_as_labels(colours: Array, name: str) -> NDArray[np.int64]:
    """One label for each colour in the last axis, with black as 0."""
    if colours.dtype.kind != "u" or colours.itemsize > 2 or colours.shape[-1] not in (3, 4):
        raise ValueError(f"{name} has channels that are not colours; save the truth with one")
    return colours[..., :3] @ np.array([1 << 32, 1 << 16, 1])


def require_shape(array: Any, shape: tuple[int, ...], name: str) -> None:
    if tuple(array.shape) != shape:
        raise ValueError(
            f"{name} has shape {array.shape}, but the labels have shape {shape}; give it one "
            "value for each of their pixels, with no colour axis"
        )


def require_spatial(shape: tuple[int, ...], name: str = "labels") -> None:
    if len(shape) not in (2, 3) or 0 in shape:
        raise ValueError(
            f"{name} must be a 2-D or 3-D label image with pixels in it, not of shape {shape}"
        )


def number(labels: Array) -> Numbered:
    """Number the labels 0, 1, ... in ascending order. Values are int64, unless they are uint64."""
    dtype = np.uint64 if labels.dtype.kind == "u" and labels.itemsize == 8 else np.int64
    low, high = (int(labels.min()), int(labels.max())) if labels.size else (0, 0)
    if high - low > labels.size + 2**16 or max(high, -low) >= 2**62:
        values, index = np.unique(labels, return_inverse=True)
        return Numbered(index.reshape(labels.shape), values.astype(dtype))
    # Close-set values, the usual case, need no sort.
    offsets = np.subtract(labels, low, dtype=np.intp, order="C", casting="unsafe")
    present = np.bincount(offsets.ravel()) > 0
    codes = offsets if present.all() else (np.cumsum(present) - 1)[offsets]
    return Numbered(codes, (np.flatnonzero(present) + low).astype(dtype))


def run_starts(*images: Array) -> NDArray[np.intp]:
    """The flat indices at which a row begins, or any of these images of one shape changes."""
    begins = np.zeros(images[0].shape, bool)
    begins[..., :1] = True
    for image in images:
        begins[..., 1:] |= image[..., 1:] != image[..., :-1]
    return np.flatnonzero(begins)


def count_pairs(groups: Array, values: Array, weights: Array | None = None) -> PairCounts:
    """How many pixels have each pair of labels, in two arrays of one shape; or their `weights`.

    To pool the counts of tiles, concatenate them and count again.
    """
    groups, values = groups.ravel(), values.ravel()
    if weights is None:  # runs of one pair are long in images, so they are counted as one
        starts = run_starts(groups, values)
        groups, values, weights = (
            groups[starts],
            values[starts],
            np.diff(starts, append=len(groups)),
        )
    (rows, group_ids), (columns, value_ids) = number(groups), number(values)
    pair_of_entry, keys = number(rows * len(value_ids) + columns)
    counts = np.bincount(pair_of_entry, weights.ravel()).astype(np.result_type(weights, np.int64))
    return PairCounts(group_ids[keys // len(value_ids)], value_ids[keys % len(value_ids)], counts)


def majority(groups: Array, values: Array, weights: Array | None = None) -> PairCounts:
    """Each group that occurs, its commonest value, and that value's count. The lowest wins a tie.

    The arguments are those of `count_pairs`.
    """
    pairs = count_pairs(groups, values, weights)
    ranked = np.lexsort((-pairs.counts, pairs.groups))
    winners = ranked[run_starts(pairs.groups)]
    return PairCounts(*(column[winners] for column in pairs))


def channels_first(image: ArrayLike, shape: tuple[int, ...], channel_axis: ChannelAxis) -> Array:
    """A view of the image under labels of `shape`, with a first axis of channels."""
    array = np.asarray(image)
    check_real("image", array.dtype)
    axis = match_channel_axis(array.shape, shape, channel_axis)
    return array[np.newaxis] if axis is None else np.moveaxis(array, axis, 0)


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
