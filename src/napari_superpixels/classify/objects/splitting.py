"""From one class's pixels to objects: split at necks, with specks left out."""

from typing import NamedTuple

import numpy as np
import scipy

from ...core.grid.jit import Array, inline, kernel
from ..features.filters import blur
from .basins import distances, hills

# A neck's width is taken as a share of the thinner part's.
_DEEP_NECK = 0.55  # under this, any two parts are two objects
_LEAST_DIP = 0.3  # in grains, from a part's radius to its neck's: less is the raggedness of pixels
_NOTCH = 0.17  # σ that shows a notch, as a share of the usual object's side
_ENCLOSED = 0.7  # of a part's outline, against other parts
_HOLE, _PART, _HUB, _CLUMP = 0.5, 0.55, 0.7, 2.3  # times the usual object's area
_EVEN = 0.65  # of its neighbour's width, under which a part is a mere bump
_ROUND, _LONG = 1.8, 2.6  # a part's area over that of the largest disc in it
_FLATTENING = 2.0  # by which volumes may be bulkier, as cells lie flat


class ObjectSizes(NamedTuple):
    """What the objects of a class are like. Lengths and areas are in grains."""

    smallest: float = 0.0  # a smaller piece is a speck, or part of its neighbour
    usual: float = 0.0  # the area of a scribbled object; 0 if there is none
    calm: float = 1.0  # σ for the distance map
    neck: float = 0.88  # under this, two round parts of like width are two objects


class Parts(NamedTuple):
    """A mask, divided."""

    labels: Array  # from 1, with gaps
    areas: Array  # by label; 0 in the gaps
    bulks: Array  # by label: about its length over its width


def split_objects(mask: Array, sizes: Array, limits: ObjectSizes, split: bool = True) -> Array:
    """Number the objects of a (z, y, x) mask from 1."""
    pixel = sizes[np.isfinite(sizes)].prod()
    labels = _separated(mask, sizes, limits) if split else scipy.ndimage.label(mask)[0]
    pixels = np.bincount(labels.ravel())
    kept = (pixels > 0) & (pixels * pixel >= limits.smallest)
    kept[0] = False
    return (np.cumsum(kept) * kept).astype(np.int32).take(labels)


def _separated(mask: Array, sizes: Array, limits: ObjectSizes) -> Array:
    """Split at plain necks, and then look again at what may be a tight clump."""
    if not limits.usual:
        return split_at_necks(mask, mask, sizes, limits).labels
    ndim = int(np.isfinite(sizes).sum())
    solid = _without_holes(mask, _HOLE * limits.usual / sizes[-ndim:].prod())
    whole = split_at_necks(mask, solid, sizes, limits)
    labels = whole.labels

    # A small hole is a flaw in one object, unless it lies between three or more round ones.
    holed = np.zeros(len(whole.areas), bool)
    holed[labels[..., 1:][(solid & ~mask)[..., :-1] & mask[..., 1:]]] = True
    settled = np.zeros_like(holed)
    if holed.any():
        inside = holed.take(labels)
        parts = split_at_necks(inside, inside, sizes, limits)
        settled = _made_of(whole, parts, parts.bulks < _ROUND, 0.8)
        labels = np.where(settled.take(whole.labels), parts.labels + len(holed), labels)

    # Blur rounds off the cusp where two objects meet. Deepened again, notches may show a clump of
    # usual objects, which then look thinner than they are.
    large = (whole.areas > _CLUMP * limits.usual) & ~settled
    if large.any():
        inside = large.take(whole.labels)
        reach = _NOTCH * limits.usual ** (1 / ndim) / sizes
        notches = ~inside & (blur(inside, reach) > 0.56)
        deepened = inside & (blur(notches, 0.7 * reach) < 0.02)
        parts = split_at_necks(
            inside, deepened, sizes, limits._replace(smallest=_PART * limits.usual)
        )
        usual = (parts.bulks < 2 * _LONG) & (parts.areas < 2 * limits.usual)
        clumps = _made_of(whole, parts, usual, 0.9).take(whole.labels)
        labels = np.where(clumps, parts.labels + labels.max(), labels)
    return _without_hubs(labels, _HUB * limits.usual / sizes[-ndim:].prod())


def _without_hubs(labels: Array, largest: float) -> Array:
    """Share out each small part that is all but enclosed: the middle of a clump is a peak too."""
    from skimage.segmentation import watershed

    pixels = np.bincount(labels.ravel())
    faces, shared = np.zeros((2, len(pixels)))
    for axis in range(3):
        here, there = (labels[(slice(None),) * axis + (part,)] for part in np.s_[:-1, 1:])
        meet = here != there
        one, other = here[meet], there[meet]
        sides = np.append(one, other)
        faces += np.bincount(sides, None, len(pixels))
        shared += np.bincount(sides, np.append(other, one) > 0, len(pixels))
    hubs = np.flatnonzero((pixels < largest) & (shared > _ENCLOSED * faces))
    boxes = scipy.ndimage.find_objects(labels) if hubs.any() else []
    for hub in hubs[hubs > 0]:
        near = labels[tuple(slice(max(s.start - 1, 0), s.stop + 1) for s in boxes[hub - 1])]
        own = near == hub
        grown = watershed(np.zeros(near.shape), np.where(own, 0, near), mask=near > 0)
        np.copyto(near, grown, where=own & (grown > 0))
    return labels


def _made_of(whole: Parts, parts: Parts, fitting: Array, share: float) -> Array:
    """Which of the wholes have three or more fitting parts, with this share of their area."""
    inside = parts.labels > 0
    parents = np.zeros(len(parts.areas), np.int32)
    parents[parts.labels[inside]] = whole.labels[inside]
    areas = fitting * parts.areas
    count, area = (np.bincount(parents, each, len(whole.areas)) for each in (areas > 0, areas))
    return (count >= 3) & (area > share * whole.areas)


def split_at_necks(mask: Array, solid: Array, sizes: Array, limits: ObjectSizes) -> Parts:
    """Divide `mask` at the necks of `solid`."""
    ndim, sides = int(np.isfinite(sizes).sum()), np.where(np.isinf(sizes), 1, sizes)
    labels, peaks, pairs, passes = hills(
        (blur(distances(solid, sides), limits.calm / sizes) + np.float32(1e-3)) * mask, sides
    )
    areas = np.bincount(labels.ravel()) * sides.prod()
    areas[0] = 0
    owners = np.arange(len(areas), dtype=np.int32)
    ball = np.pi if ndim == 2 else 4 / 3 * np.pi * _FLATTENING
    _join_shallow(
        pairs, passes, peaks, areas, owners, limits.neck, _LEAST_DIP * float(max(sizes.min(), 1))
    )
    _join_ragged(pairs, passes, peaks, areas, owners, limits.smallest, _LONG * ball, ndim)
    return Parts(owners.take(labels), areas, areas / (ball * np.maximum(peaks, 1e-3) ** ndim))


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
    areas[last] = 0


@kernel
def _join_shallow(
    pairs: Array, passes: Array, peaks: Array, areas: Array, owners: Array, neck: float, dip: float
) -> None:
    for i in range(len(pairs)):
        one, other = _owner(owners, pairs[i, 0]), _owner(owners, pairs[i, 1])
        radius = min(peaks[one], peaks[other])
        if one != other and passes[i] > min(neck * radius, radius - dip):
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
        thin, thick = min(peaks[one], peaks[other]), max(peaks[one], peaks[other])
        ragged = (bulk > roundest or thin < _EVEN * thick) and passes[i] > _DEEP_NECK * thin
        if one != other and (ragged or min(areas[one], areas[other]) < smallest):
            _join(one, other, peaks, areas, owners)
    for label in range(len(owners)):
        owners[label] = _owner(owners, label)
