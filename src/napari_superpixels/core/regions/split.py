"""Splitting one region along the edge that runs through it."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..image.axes import ChannelAxis
from ..labels import require_spatial
from ..typing import Array
from .annotation import Indices, check_point, piece_at
from .inputs import Image, named_channels

# Wide enough to calm noise, and narrow enough to keep the pixel at an object's corner.
SMOOTHING = 0.7
# An edge can cross a region twice. Patches under this share of the largest are taken as noise.
MIN_SHARE = 0.25
MAX_PARTS_A_SIDE = 2


def split_region(
    labels: Array, image: Image, point: ArrayLike, *, channel_axis: ChannelAxis = "auto"
) -> Array:
    """Split the region at `point`, in place, into connected parts along its strongest edge.

    The largest part keeps the label, the others get unused ones, and no other pixel changes.

    Parameters
    ----------
    labels : (Y, X) or (Z, Y, X) array of int
    image : array or dict of arrays
        As for `region_table`.
    point : sequence of float
        Pixel coordinates of any pixel of the region.
    channel_axis : int, None or "auto"

    Returns
    -------
    array of int
        The new labels.
    """
    if not isinstance(labels, np.ndarray) or labels.dtype.kind not in "iu":
        raise TypeError("labels is changed in place, so it must be a numpy array of integers")
    indices, values = plan_split(labels, image, point, channel_axis=channel_axis)
    labels[indices] = values
    return np.unique(values)


def plan_split(
    labels: Any,
    image: Image,
    point: ArrayLike,
    *,
    channel_axis: ChannelAxis = "auto",
    first_new: int | None = None,
) -> tuple[Indices, Array]:
    """The pixels that `split_region` would change and their new labels, for an undoable edit.

    New labels count up from `first_new`, by default one above the highest.
    """
    require_spatial(labels.shape)
    channels = named_channels(image, labels.shape, channel_axis)
    piece = piece_at(labels, np.rint(check_point(point, labels.ndim)).astype(int))
    if piece is None:
        raise ValueError(f"point {point!r} is on no region; pick a pixel whose label is not 0")
    parts = _parts([channel[piece.box] for channel in channels.values()], piece.inside)
    moved = parts > 1
    if not moved.any():
        raise ValueError("the image has no edge inside this region, so there is nothing to split")
    first = max(int(labels.max()), 0) + 1 if first_new is None else first_new
    if first + int(parts.max()) - 2 > np.iinfo(labels.dtype).max:
        raise ValueError(f"labels of type {labels.dtype} have no id left; convert them to int32")
    return piece.indices(moved), (parts[moved] - 2).astype(labels.dtype) + first


def _parts(channels: list[Array], inside: Array) -> Array:
    """The parts of a region, numbered from 1 by falling size."""
    from skimage.filters import threshold_otsu
    from skimage.segmentation import watershed

    contrast = _main_contrast(channels, inside)
    values = contrast[inside]
    if np.ptp(values) < 1e-9:
        return inside.astype(int)
    bright = values > threshold_otsu(values)
    level = (values[bright].mean() + values[~bright].mean()) / 2
    markers = np.zeros(inside.shape, np.int32)
    for side in (contrast > level, contrast <= level):
        patches, _ = scipy.ndimage.label(side & inside)
        sizes = np.bincount(patches.ravel())[1:]
        for patch in np.argsort(-sizes, kind="stable")[:MAX_PARTS_A_SIDE]:
            if sizes[patch] >= MIN_SHARE * sizes.max():
                markers[patches == patch + 1] = markers.max() + 1
    # Growing the patches over the specks between them keeps every part connected.
    parts = watershed(-np.abs(contrast - level), markers, mask=inside)
    by_size = np.argsort(-np.bincount(parts.ravel())[1:], kind="stable")
    return np.insert(np.argsort(by_size) + 1, 0, 0)[parts]


def _main_contrast(channels: list[Array], inside: Array) -> Array:
    """The first principal component of the region's smoothed channels."""
    columns = []
    for channel in channels:
        known = inside & np.isfinite(channel)
        values = channel[known].astype(float)
        if values.size == 0 or np.ptp(values) == 0:
            continue
        # Clipped, or a hot pixel would be the strongest edge.
        clipped = np.clip(values, *np.quantile(values, [0.01, 0.99], method="nearest"))
        values = clipped if np.ptp(clipped) > 0 else values
        # Scaled before smoothing, so that a channel of mere noise then fades.
        scaled = np.zeros(inside.shape)
        scaled[known] = (values - values.mean()) / values.std()
        total, weight = (
            scipy.ndimage.gaussian_filter(plane, SMOOTHING, output=float)[inside]
            for plane in (scaled, known)
        )
        columns.append(total / np.maximum(weight, 1e-9))
    contrast = np.zeros(inside.shape)
    if columns:
        samples = np.column_stack(columns)
        samples -= samples.mean(axis=0)
        contrast[inside] = samples @ np.linalg.eigh(samples.T @ samples).eigenvectors[:, -1]
    return contrast
