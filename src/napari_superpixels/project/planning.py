"""From a user's click or stroke on the objects to a correction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from .. import core
from ..classify.corrections import (
    ADD,
    DELETE,
    MERGE,
    SPLIT,
    Correction,
    Objects,
    Outlines,
    Point,
    boxed,
    corrected,
    cut_pieces,
    within,
)
from ..core.typing import Array
from ..pipeline.picture import FrameIndex, Picture
from ..pipeline.tiles import crop

_MOST_SAMPLES = 50_000  # of an object's pixels, to choose its cut by
_DIRECTIONS = {2: 36, 3: 150}
_USUAL_RADIUS = 10  # pixels, where there is no object yet to tell
_REACH = 2.0  # of an object that is added by a click, in usual radii


def plan_delete(objects: Objects, frame: FrameIndex, point: Point) -> Correction:
    """The correction that deletes the object at a pixel."""
    inside = _deepest_pixel(*_object_at(objects.labels, point))
    return Correction(
        DELETE, frame, (inside,), outlines=Outlines.of(objects, [objects.labels[point]])
    )


def plan_merge(objects: Objects, frame: FrameIndex, one: Point, other: Point) -> Correction:
    """The correction that joins two objects. They get the class of the first."""
    anchors = tuple(_deepest_pixel(*_object_at(objects.labels, point)) for point in (one, other))
    if anchors[0] == anchors[1]:
        raise ValueError("That is the same object. Click another one to merge it with.")
    return _with_outlines(objects, Correction(MERGE, frame, anchors))


def plan_cut(
    objects: Objects, frame: FrameIndex, point: Point, spacing: Sequence[float] | None = None
) -> Correction:
    """The correction that splits an object in two, where it is narrowest near a pixel."""
    box, inside = _object_at(objects.labels, point)
    sides = np.array(spacing or (1,) * len(point), float)
    offsets = (np.argwhere(inside) - within(box, point)) * sides
    normal, distance = _narrowest(offsets, sides)
    cut = (*(normal * sides).tolist(), float(normal * sides @ point + distance))
    pieces = cut_pieces(inside, box, cut)
    # The cut may cross the object elsewhere too: it counts only where it is nearest.
    along = pieces[inside]
    nearness = np.linalg.norm(offsets - normal * distance, axis=1)
    anchors = []
    for side in (along > 0, along < 0):
        if not side.any():
            raise ValueError("That object is too small to split.")
        anchors.append(_deepest_pixel(box, pieces == along[side][nearness[side].argmin()]))
    return _with_outlines(objects, Correction(SPLIT, frame, tuple(anchors), cut))


def plan_add(
    objects: Objects, image: Picture, frame: FrameIndex, path: Sequence[Point], value: int
) -> Correction:
    """The correction that adds an object of a class to one frame of an `image`.

    It lies within a drawn outline or, for a path of one point, reaches to the edges around that.
    """
    shape = objects.labels.shape
    if len(set(path)) < 3:
        inside = _around(objects, image, path[0])
    elif len(shape) == 3:
        raise ValueError("In a volume, click the middle of an object to add it.")
    else:
        from skimage.draw import polygon2mask

        inside = polygon2mask(shape, path)
    if image.mask is not None:
        inside &= np.asarray(image.mask)
    if not inside.any():
        raise ValueError("That outline encloses nothing of the image.")
    added = Objects(inside.view(np.uint8), np.array([value]))
    return Correction(ADD, frame, outlines=Outlines.of(added))


def inner_pixel(labels: Array, label: int) -> Point:
    """A pixel deep inside an object."""
    return _deepest_pixel(*boxed(labels == label))


def _with_outlines(objects: Objects, correction: Correction) -> Correction:
    after = corrected(objects, [correction])
    made = list(dict.fromkeys(int(after.labels[point]) for point in correction.points))
    return replace(correction, outlines=Outlines.of(after, made))


def _around(objects: Objects, image: Picture, point: Point) -> Array:
    """A seed at the point competes with the other objects, and with all that is far from it."""
    labels, ndim = objects.labels, len(point)
    if not all(0 <= at < length for at, length in zip(point, labels.shape, strict=True)):
        raise ValueError("Click inside the image.")
    if labels[point]:
        raise ValueError("There is an object there already. Draw an outline to replace it.")
    sides = np.array(image.spacing or (1.0,) * ndim)
    sizes = np.bincount(labels.ravel())[1:] * sides.prod()
    radius = _USUAL_RADIUS * sides.min()
    if len(sizes):
        radius = (np.median(sizes) * ndim / 2 / np.pi) ** (1 / ndim)
    half = np.ceil(_REACH * radius / sides).astype(int) + 2
    starts = np.maximum(point - half, 0)
    stops = np.minimum(point + half + 1, labels.shape)
    spans = tuple(zip(starts.tolist(), stops.tolist(), strict=True))
    box = tuple(slice(*span) for span in spans)
    along_axes = zip(np.ogrid[box], point, sides, strict=True)
    away = np.sqrt(sum(((grid - at) * side) ** 2 for grid, at, side in along_axes))
    seeds = np.where((away > _REACH * radius) | (labels[box] > 0), 2, away <= radius / 4)
    part = crop(image, spans).loaded()
    inside = np.zeros(labels.shape, bool)
    inside[box] = core.grow(seeds, part.pixels, spacing=sides, channel_axis=-1) == 1
    return inside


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
    turns = np.pi * (1 + 5**0.5) * np.arange(len(steps))
    widths = np.sqrt(1 - steps**2)
    return np.column_stack([steps, widths * np.sin(turns), widths * np.cos(turns)])


def _object_at(labels: Array, point: Point) -> tuple[tuple[slice, ...], Array]:
    on_image = all(0 <= at < length for at, length in zip(point, labels.shape, strict=True))
    if not on_image or not labels[point]:
        raise ValueError("There is no object there. Click inside an outline.")
    return boxed(labels == labels[point])


def _deepest_pixel(box: tuple[slice, ...], inside: Array) -> Point:
    """The pixel farthest from the outline, which stays inside when the outline moves."""
    depths = scipy.ndimage.distance_transform_cdt(np.pad(inside, 1), "taxicab")
    at = np.unravel_index(scipy.ndimage.uniform_filter(depths * 1.0, 3).argmax(), depths.shape)
    at = at if depths[at] else np.unravel_index(depths.argmax(), depths.shape)
    return tuple(int(i) - 1 + side.start for i, side in zip(at, box, strict=True))
