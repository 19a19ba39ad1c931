"""A user's corrections of single objects. They hold on any later result, and they teach."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from ..core.typing import Array
from ..files.archive import Archive, array_entries, require

Point = tuple[int, ...]

MERGE, SPLIT, DELETE, ADD, ACCEPT = "merge", "split", "delete", "add", "accept"
_POINTS = {MERGE: 2, SPLIT: 2, DELETE: 1, ADD: 0, ACCEPT: 0}


class Objects(NamedTuple):
    """One frame's objects, numbered from 1, and the class of each in that order."""

    labels: Array
    classes: Array


class Outlines(NamedTuple):
    """Some objects of a frame, in little memory."""

    runs: Array  # (n, 3): the first flat index, the length and the object's number, from 1
    classes: Array  # of each object

    @classmethod
    def of(cls, objects: Objects, chosen: Sequence[int] | None = None) -> "Outlines":
        """Those with the `chosen` numbers, in that order; or all."""
        ids = np.arange(1, len(objects.classes) + 1) if chosen is None else np.array(chosen, int)
        numbers = np.zeros(len(objects.classes) + 1, np.int32)
        numbers[ids] = np.arange(1, len(ids) + 1)
        flat = numbers.take(objects.labels.ravel())
        starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
        runs = np.column_stack([starts, np.diff(starts, append=len(flat)), flat[starts]])
        return cls(runs[runs[:, 2] > 0], objects.classes[ids - 1].astype(np.int64))

    def pixels(self) -> tuple[Array, Array]:
        """The flat index of each pixel, and its object's number."""
        starts, lengths, numbers = self.runs.T
        places = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        return places + np.arange(len(places)), np.repeat(numbers, lengths)


@dataclass(frozen=True, eq=False)
class Correction:
    """What must hold of the objects at `points`: they are one, or two, or not there at all.

    So one that a later result already meets changes nothing.

    Attributes
    ----------
    cut
        Of a split, a plane: a pixel p is on the second point's side if `cut[:-1] @ p > cut[-1]`.
    outlines
        The objects that it made or deleted. They teach, and they stand in where a later result has
        no object at a point. Those that are added or accepted take the place of the model's.
    """

    action: str
    frame: tuple[int, ...]
    points: tuple[Point, ...] = ()
    cut: tuple[float, ...] = ()
    outlines: Outlines | None = None


class CorrectedImage(NamedTuple):
    """The corrections of one image, and its shape without channels."""

    shape: tuple[int, ...] = ()
    corrections: tuple[Correction, ...] = ()


def corrected(objects: Objects, corrections: Sequence[Correction]) -> Objects:
    """One frame's objects after its corrections, in order, numbered without gaps."""
    if not corrections:
        return objects
    labels, classes = objects.labels.copy(), [0, *objects.classes.tolist()]
    for correction in corrections:
        action, points, outlines = correction.action, correction.points, correction.outlines
        found = [labels[point] for point in points]
        if action == DELETE:
            labels[labels == found[0]] = 0
        elif outlines is not None and not (found and all(found)):
            if action == ACCEPT:
                labels[...] = 0
            _paint(labels, outlines, len(classes) - 1)
            classes += outlines.classes.tolist()
        elif action == MERGE and all(found):
            labels[labels == found[1]] = found[0]
        elif action == SPLIT and found[0] == found[1] != 0:
            box, inside = boxed(labels == found[0])
            pieces = cut_pieces(inside, box, correction.cut)
            seeds = [pieces[within(box, point)] for point in points]
            labels[box][_grown(pieces, seeds, inside)] = len(classes)
            classes.append(classes[found[0]])
    kept = np.bincount(labels.ravel(), minlength=len(classes)) > 0
    kept[0] = False
    numbers = (np.cumsum(kept) * kept).astype(np.int32)
    return Objects(numbers.take(labels), np.array(classes, np.int64)[kept])


def as_examples(corrections: Sequence[Correction], shape: tuple[int, ...]) -> tuple[Objects, Array]:
    """What one frame's corrections teach: objects, and the mask in which nothing else is one."""
    labels, known, classes = np.zeros(shape, np.int32), np.zeros(shape, bool), list[int]()
    for correction in corrections:
        if (outlines := correction.outlines) is None:
            continue
        if correction.action == ACCEPT:
            labels[...], known[...] = 0, True
        places = outlines.pixels()[0]
        _paint(labels, outlines, len(classes))
        classes += outlines.classes.tolist()
        known.flat[places] = True
        if correction.action == DELETE:
            labels.flat[places] = 0
    return Objects(labels, np.array(classes, np.int64)), known


def store_corrections(
    corrections: Sequence[Correction], name: str
) -> tuple[list[Any], dict[str, bytes]]:
    """Corrections as plain values, and the entries of a zip that start with `name`."""
    plain, arrays = [], dict[str, Array]()
    for number, correction in enumerate(corrections):
        plain.append({x: getattr(correction, x) for x in ("action", "frame", "points", "cut")})
        if correction.outlines is not None:
            arrays |= {f"{name}/{number}-{x}": y for x, y in correction.outlines._asdict().items()}
    return plain, array_entries(arrays)


def read_corrections(
    plain: Sequence[Any], archive: Archive, name: str, frames: Sequence[int], shape: Sequence[int]
) -> tuple[Correction, ...]:
    """The inverse of `store_corrections`, for an image with these frames and this shape of each."""
    corrections = []
    for number, entry in enumerate(plain):
        action, cut, outlines = entry["action"], tuple(map(float, entry["cut"])), None
        require(len(entry["points"]) == _POINTS[action], "bad correction")
        require(len(cut) == (len(shape) + 1) * (action == SPLIT), "bad cut")
        if f"{name}/{number}-runs.npy" in archive.names:
            outlines = Outlines(*(archive.array(f"{name}/{number}-{x}") for x in Outlines._fields))
            starts, lengths, ids = outlines.runs.T
            ends = np.append(0, starts + lengths)
            fits = (
                (starts >= ends[:-1]).all() and ends[-1] <= math.prod(shape) and (lengths > 0).all()
            )
            is_whole = all(array.dtype.kind == "i" for array in outlines)
            require(
                is_whole and fits and ((ids > 0) & (ids <= len(outlines.classes))).all(),
                "bad outlines",
            )
        points = tuple(checked_index(point, shape) for point in entry["points"])
        corrections.append(
            Correction(action, checked_index(entry["frame"], frames), points, cut, outlines)
        )
    return tuple(corrections)


def checked_index(entries: Any, shape: Sequence[int]) -> tuple[int, ...]:
    """A stored index into an array of this shape."""
    pairs = zip(entries, shape, strict=True)
    require(all(type(at) is int and 0 <= at < n for at, n in pairs), "a place is off its image")
    return tuple(entries)


def cut_pieces(inside: Array, box: tuple[slice, ...], cut: Sequence[float]) -> Array:
    """The connected pieces that a cut leaves: numbered from 1 before it, and from -1 beyond."""
    grids = np.ogrid[box]
    beyond = sum(weight * grid for weight, grid in zip(cut, grids, strict=False)) > cut[-1]
    return scipy.ndimage.label(inside & ~beyond)[0] - scipy.ndimage.label(inside & beyond)[0]


def boxed(mask: Array) -> tuple[tuple[slice, ...], Array]:
    """The box around a mask's pixels, and the mask in it."""
    box = scipy.ndimage.find_objects(mask.view(np.uint8))[0]
    return box, mask[box]


def within(box: tuple[slice, ...], point: Point) -> Point:
    """A pixel's place in a box."""
    return tuple(at - side.start for at, side in zip(point, box, strict=True))


def _paint(labels: Array, outlines: Outlines, before: int) -> None:
    """Add objects, numbered from `before` + 1. One that they mostly cover gives way altogether."""
    places, numbers = outlines.pixels()
    sizes = np.bincount(labels.ravel())
    covered = np.bincount(labels.flat[places], minlength=len(sizes))
    labels[(2 * covered > sizes).take(labels)] = 0
    labels.flat[places] = numbers + before


def _grown(pieces: Array, seeds: Sequence[int], inside: Array) -> Array:
    """The second of two pieces, with the other pieces that hang on it."""
    from skimage.segmentation import watershed

    markers = (pieces == seeds[0]) + 2 * (pieces == seeds[1])
    return watershed(np.zeros(inside.shape, np.uint8), markers, mask=inside) == 2
