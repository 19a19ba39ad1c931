"""Merging, splitting and deleting objects, as edits at points that apply to any later result."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from ..core.grid.jit import Array
from ..pipeline.picture import FrameIndex

Point = tuple[int, ...]

MERGE, SPLIT, DELETE = ACTIONS = ("merge", "split", "delete")

_MOST_SAMPLES = 50_000  # of an object's pixels, to choose its cut by
_DIRECTIONS = {2: 36, 3: 150}


class Objects(NamedTuple):
    """One frame's objects, numbered from 1, and the class of each in that order."""

    labels: Array
    classes: Array


class Correction(NamedTuple):
    """What must hold of the objects at `points`: they are one, or two, or not there at all.

    So one that a later result already meets changes nothing. The `cut` of a split is a plane: a
    pixel p is on the second point's side if `cut[:-1] @ p > cut[-1]`.
    """

    action: str
    frame: FrameIndex
    points: tuple[Point, ...]
    cut: tuple[float, ...] = ()


def corrected(objects: Objects, corrections: Sequence[Correction]) -> Objects:
    """One frame's objects after its corrections, in order, numbered without gaps."""
    if not corrections:
        return objects
    labels, classes = objects.labels.copy(), [0, *objects.classes.tolist()]
    owners = np.arange(len(classes), dtype=np.int32)
    for action, _, points, cut in corrections:
        first, last = (owners[labels[point]] for point in (points[0], points[-1]))
        if action == DELETE:
            owners[owners == first] = 0
        elif action == MERGE and first and last:
            owners[owners == last] = first
        elif action == SPLIT and first and first == last:
            box, inside = _boxed((owners == first).take(labels))
            pieces = _pieces(inside, box, cut)
            seeds = [pieces[_within(box, point)] for point in points]
            labels[box][_grown(pieces, seeds, inside)] = len(owners)
            owners = np.append(owners, np.int32(len(owners)))
            classes.append(classes[first])
    kept = owners == np.arange(len(owners))
    kept[0] = False
    numbers = (np.cumsum(kept) * kept).astype(np.int32)
    return Objects(numbers[owners].take(labels), np.array(classes, objects.classes.dtype)[kept])


def plan_delete(labels: Array, frame: FrameIndex, point: Point) -> Correction:
    """The correction that deletes the object at a pixel."""
    return Correction(DELETE, frame, (_heart(*_object_at(labels, point)),))


def plan_merge(labels: Array, frame: FrameIndex, one: Point, other: Point) -> Correction:
    """The correction that joins two objects. They get the class of the first."""
    hearts = tuple(_heart(*_object_at(labels, point)) for point in (one, other))
    if hearts[0] == hearts[1]:
        raise ValueError("That is the same object. Click another one to merge it with.")
    return Correction(MERGE, frame, hearts)


def plan_cut(
    labels: Array, frame: FrameIndex, point: Point, spacing: Sequence[float] | None = None
) -> Correction:
    """The correction that splits an object in two, where it is narrowest near a pixel."""
    box, inside = _object_at(labels, point)
    sides = np.array(spacing or (1,) * labels.ndim, float)
    offsets = (np.argwhere(inside) - _within(box, point)) * sides
    normal, distance = _narrowest(offsets, sides)
    cut = (*(normal * sides).tolist(), float(normal * sides @ point + distance))
    pieces = _pieces(inside, box, cut)
    # The cut may cross the object elsewhere too: it counts only where it is nearest.
    along = pieces[inside]
    nearness = np.linalg.norm(offsets - normal * distance, axis=1)
    hearts = []
    for side in (along > 0, along < 0):
        if not side.any():
            raise ValueError("That object is too small to split.")
        hearts.append(_heart(box, pieces == along[side][nearness[side].argmin()]))
    return Correction(SPLIT, frame, tuple(hearts), cut)


def heart(labels: Array, label: int) -> Point:
    """A pixel deep inside an object."""
    return _heart(*_boxed(labels == label))


def _narrowest(offsets: Array, sides: Array) -> tuple[Array, float]:
    """The plane near the origin whose section is least, against the parts that it leaves."""
    ndim = len(sides)
    radius = (len(offsets) * sides.prod()) ** (1 / ndim) / 2
    offsets = offsets[np.random.default_rng(0).permutation(len(offsets))[:_MOST_SAMPLES]]
    best = np.inf, np.eye(ndim)[-1], 0.0
    for normal in _directions(ndim):
        depths = np.sort(offsets @ normal)
        reach = np.abs(normal * sides).sum()  # of a pixel; a thinner slab would count the grid
        places = np.arange(-radius, radius, sides.min() / 2)
        far, low, middle, high, beyond = (
            np.searchsorted(depths, places + reach * step) for step in (-1, -0.5, 0, 0.5, 1)
        )
        section, share = (high - low + beyond - far + 1) / reach, middle / len(depths)
        with np.errstate(divide="ignore"):
            costs = section / np.sqrt(share * (1 - share)) * (1 + (places / radius) ** 2 / 2)
        if costs.min() < best[0]:
            best = costs.min(), normal, float(places[costs.argmin()])
    return best[1:]


def _directions(ndim: int) -> Array:
    """Evenly over half a circle, or half a sphere."""
    steps = np.arange(_DIRECTIONS[ndim]) / _DIRECTIONS[ndim]
    if ndim == 2:
        return np.column_stack([np.sin(np.pi * steps), np.cos(np.pi * steps)])
    turns, widths = np.pi * (1 + 5**0.5) * np.arange(len(steps)), np.sqrt(1 - steps**2)
    return np.column_stack([steps, widths * np.sin(turns), widths * np.cos(turns)])


def _pieces(inside: Array, box: tuple[slice, ...], cut: Sequence[float]) -> Array:
    """The connected pieces that a cut leaves: numbered from 1 before it, and from -1 beyond."""
    grids = np.ogrid[box]
    beyond = sum(weight * grid for weight, grid in zip(cut, grids, strict=False)) > cut[-1]
    return scipy.ndimage.label(inside & ~beyond)[0] - scipy.ndimage.label(inside & beyond)[0]


def _grown(pieces: Array, seeds: Sequence[int], inside: Array) -> Array:
    """The second of two pieces, with the other pieces that hang on it."""
    from skimage.segmentation import watershed

    markers = (pieces == seeds[0]) + 2 * (pieces == seeds[1])
    return watershed(np.zeros(inside.shape, np.uint8), markers, mask=inside) == 2


def _object_at(labels: Array, point: Point) -> tuple[tuple[slice, ...], Array]:
    on_image = all(0 <= at < length for at, length in zip(point, labels.shape, strict=True))
    if not on_image or not labels[point]:
        raise ValueError("There is no object there. Click inside an outline.")
    return _boxed(labels == labels[point])


def _boxed(mask: Array) -> tuple[tuple[slice, ...], Array]:
    box = scipy.ndimage.find_objects(mask.view(np.uint8))[0]
    return box, mask[box]


def _within(box: tuple[slice, ...], point: Point) -> Point:
    return tuple(at - side.start for at, side in zip(point, box, strict=True))


def _heart(box: tuple[slice, ...], inside: Array) -> Point:
    """The pixel farthest from the outline, which stays inside when the outline moves."""
    depths = scipy.ndimage.distance_transform_cdt(np.pad(inside, 1), "taxicab")
    at = np.unravel_index(scipy.ndimage.uniform_filter(depths * 1.0, 3).argmax(), depths.shape)
    at = at if depths[at] else np.unravel_index(depths.argmax(), depths.shape)
    return tuple(int(i) - 1 + side.start for i, side in zip(at, box, strict=True))
