"""From one class's pixels to objects: split at necks, with specks left out."""

from typing import NamedTuple

import numpy as np
import scipy

from ..core.grid.jit import Array, inline, kernel
from .basins import distances, hills
from .filters import blur, extremes

NECK = (
    0.9  # two round parts are two objects if joined by less than this share of the thinner's width
)
DEEP_NECK = 0.5  # and parts of any shape, if by less than this
_LONG = 2.0  # times the area of the largest disc in it, for a part that is not round
_ROUND = 1.7
_FLATTENING = 2.0  # by which volumes may be bulkier, as cells lie flat
_LEAST_DIP = 0.5  # in grains, from a part's radius to its neck's: less is the raggedness of pixels


class ObjectSizes(NamedTuple):
    """Areas, or volumes, in grains."""

    smallest: float = 0.0  # a smaller piece is a speck, or part of its neighbour
    hole: float = 0.0  # a smaller hole makes no neck


class _Parts(NamedTuple):
    labels: Array  # from 1, with gaps
    areas: Array  # by label
    bulks: Array  # by label: about its length over its width


def split_objects(mask: Array, sizes: Array, limits: ObjectSizes, split: bool = True) -> Array:
    """Number the objects of a (z, y, x) mask from 1."""
    pixel = sizes[np.isfinite(sizes)].prod()
    if split:
        labels = _split_with_holes(mask, sizes, limits.smallest, limits.hole / pixel)
    else:
        labels = scipy.ndimage.label(mask)[0]
    pixels = np.bincount(labels.ravel())
    kept = (pixels > 0) & (pixels * pixel >= limits.smallest)
    kept[0] = False
    return (np.cumsum(kept) * kept).astype(np.int32).take(labels)


def _split_with_holes(mask: Array, sizes: Array, smallest: float, hole: float) -> Array:
    """A small hole is a flaw in one object, unless it lies between three or more round ones."""
    solid = _without_holes(mask, hole)
    whole = _split(mask, solid, sizes, smallest)
    rims = extremes(solid, solid & ~mask, np.array([0, 0, 1]), np.ones(3, int))[1]
    holed = np.zeros(len(whole.areas), bool)
    holed[whole.labels[rims & mask]] = True
    if not holed.any():
        return whole.labels
    inside = holed.take(whole.labels)
    parts = _split(inside, inside, sizes, smallest)
    parents = np.zeros(len(parts.areas), np.int32)
    parents[parts.labels[inside]] = whole.labels[inside]
    round_ = parts.bulks < _ROUND
    count, area = (np.bincount(parents, w, len(holed)) for w in (round_, round_ * parts.areas))
    clumps = (holed & (count >= 3) & (area > 0.8 * whole.areas)).take(whole.labels)
    return np.where(clumps, parts.labels + len(holed), whole.labels)


def _split(mask: Array, solid: Array, sizes: Array, smallest: float) -> _Parts:
    """Divide `mask` at the necks of `solid`."""
    ndim, sides = int(np.isfinite(sizes).sum()), np.where(np.isinf(sizes), 1, sizes)
    labels, peaks, pairs, passes = hills(blur(distances(solid, sides), 1 / sizes) * mask, sides)
    areas = np.bincount(labels.ravel()) * sides.prod()
    owners = np.arange(len(areas), dtype=np.int32)
    ball = np.pi if ndim == 2 else 4 / 3 * np.pi * _FLATTENING
    _join_shallow(pairs, passes, peaks, areas, owners, _LEAST_DIP * max(sizes.min(), 1))
    _join_ragged(pairs, passes, peaks, areas, owners, smallest, _LONG * ball, ndim)
    return _Parts(owners.take(labels), areas, areas / (ball * np.maximum(peaks, 1e-3) ** ndim))


def _without_holes(mask: Array, largest: float) -> Array:
    gaps = scipy.ndimage.label(~mask)[0]
    solid = np.bincount(gaps.ravel()) < largest
    solid[0] = True
    # What reaches the frame may be of any size beyond it.
    for axis in np.flatnonzero(np.array(mask.shape) > 1):
        rim = gaps.take([0, -1], axis)
        solid[rim[rim > 0]] = False
    return solid.take(gaps)


@inline
def _owner(owners: Array, label: int) -> int:
    while owners[label] != label:
        owners[label] = owners[owners[label]]
        label = owners[label]
    return label


@inline
def _join(one: int, other: int, peaks: Array, areas: Array, owners: Array) -> None:
    first, last = min(one, other), max(one, other)
    owners[last] = first
    peaks[first] = max(peaks[first], peaks[last])
    areas[first] += areas[last]


@kernel
def _join_shallow(
    pairs: Array, passes: Array, peaks: Array, areas: Array, owners: Array, dip: float
) -> None:
    for i in range(len(pairs)):
        one, other = _owner(owners, pairs[i, 0]), _owner(owners, pairs[i, 1])
        radius = min(peaks[one], peaks[other])
        if one != other and passes[i] > min(NECK * radius, radius - dip):
            _join(one, other, peaks, areas, owners)


@kernel
def _join_ragged(
    pairs: Array,
    passes: Array,
    peaks: Array,
    areas: Array,
    owners: Array,
    smallest: float,
    roundest: float,
    ndim: int,
) -> None:
    for i in range(len(pairs)):
        one, other = _owner(owners, pairs[i, 0]), _owner(owners, pairs[i, 1])
        bulk = max(areas[one] / peaks[one] ** ndim, areas[other] / peaks[other] ** ndim)
        ragged = bulk > roundest and passes[i] > DEEP_NECK * min(peaks[one], peaks[other])
        if one != other and (ragged or min(areas[one], areas[other]) < smallest):
            _join(one, other, peaks, areas, owners)
    for label in range(len(owners)):
        owners[label] = _owner(owners, label)
