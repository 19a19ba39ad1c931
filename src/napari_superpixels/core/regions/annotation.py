"""Giving classes to whole regions, and turning classes into objects."""

from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..labels import as_labels, majority, require_shape, require_spatial
from ..progress import Progress, reporter
from ..typing import Array
from .inputs import number_regions

Indices = tuple[Array, ...]

FIRST_REACH = 32


class RegionPiece(NamedTuple):
    """A connected piece of a region: a box around it, and its pixels within that box."""

    box: tuple[slice, ...]
    inside: Array

    def indices(self, part: Array | None = None) -> Indices:
        """Where its pixels, or those that `part` marks in the box, lie in the whole image."""
        local = np.nonzero(self.inside if part is None else part)
        return tuple(index + side.start for index, side in zip(local, self.box, strict=True))

    def holds(self, pixel: Array) -> bool:
        local = pixel - [side.start for side in self.box]
        return bool(((local >= 0) & (local < self.inside.shape)).all() and self.inside[*local])


def check_point(point: ArrayLike, ndim: int) -> Array:
    position = np.asarray(point, float)
    if position.shape != (ndim,) or not np.isfinite(position).all():
        raise ValueError(f"a point must be {ndim} finite pixel coordinates, not {point!r}")
    return position


def piece_at(labels: Any, pixel: Array, background: int | None = 0) -> RegionPiece | None:
    """The piece of a region that holds this pixel; None on the background or off the image.

    A window grows until the piece fits, so the cost is that of the piece, not of the image,
    and there is no index that editing the labels could make stale.
    """
    shape = np.array(labels.shape)
    if (pixel < 0).any() or (pixel >= shape).any():
        return None
    label = np.asarray(labels[tuple(pixel.tolist())])
    if label == background:
        return None
    corners_too = np.ones((3,) * len(shape))
    low, high = np.maximum(pixel - FIRST_REACH, 0), np.minimum(pixel + FIRST_REACH, shape)
    while True:
        window = np.asarray(labels[tuple(map(slice, low.tolist(), high.tolist()))])
        pieces, _ = scipy.ndimage.label(window == label, corners_too)
        inside = pieces == pieces[*(pixel - low)]
        (tight,) = scipy.ndimage.find_objects(inside.view(np.uint8))
        start, stop = low + [s.start for s in tight], low + [s.stop for s in tight]
        cut_low, cut_high = (start == low) & (low > 0), (stop == high) & (high < shape)
        if not (cut_low.any() or cut_high.any()):
            return RegionPiece(tuple(map(slice, start.tolist(), stop.tolist())), inside[tight])
        width = high - low
        low, high = np.maximum(low - cut_low * width, 0), np.minimum(high + cut_high * width, shape)


class Stroke:
    """A path drawn across labels, which yields each region once as the path reaches it.

    Only the surroundings of the path are read, so `labels` may be huge or lazy. Of a label
    that lies in separate pieces, only the pieces on the path count. `background` is the
    label that is no region; None for labels that count from 0.
    """

    def __init__(self, labels: Any, *, background: int | None = 0) -> None:
        require_spatial(tuple(labels.shape))
        self._labels, self._background = labels, background
        self._last: Array | None = None
        self._reached: list[RegionPiece] = []

    def extend(self, point: ArrayLike) -> list[Indices]:
        """Draw a straight line on to `point`; return the pixels of each region newly reached."""
        end = check_point(point, len(self._labels.shape))
        start, self._last = end if self._last is None else self._last, end
        line = np.linspace(start, end, int(np.ceil(np.abs(end - start).max())) + 1)
        pixels = np.rint(line).astype(int)
        before = len(self._reached)
        for pixel in pixels[((pixels >= 0) & (pixels < self._labels.shape)).all(axis=1)]:
            if any(piece.holds(pixel) for piece in reversed(self._reached)):
                continue
            if (piece := piece_at(self._labels, pixel, self._background)) is not None:
                self._reached.append(piece)
        return [piece.indices() for piece in self._reached[before:]]


def fill_regions(annotation: Array, labels: ArrayLike, points: ArrayLike, value: int) -> None:
    """Set `annotation` to `value`, in place, in every region on a path.

    Parameters
    ----------
    annotation : array of int
        Classes, of the labels' shape.
    labels : (Y, X) or (Z, Y, X) array of int
    points : (ndim,) or (n, ndim) array
        A click, or the corners of a path, in pixel coordinates.
    value : int
        The class; 0 erases.
    """
    array = as_labels(labels, "labels")
    require_shape(annotation, array.shape, "annotation")
    stroke = Stroke(array)
    reached = [indices for point in np.atleast_2d(points) for indices in stroke.extend(point)]
    for indices in reached:
        annotation[indices] = value


def carry_annotation(
    labels: Any, annotation: ArrayLike, frame: int, *, progress: Progress | None = None
) -> Array:
    """Carry the annotation of one frame to all frames, through ids that persist in time.

    Parameters
    ----------
    labels : (T, Y, X) or (T, Z, Y, X) array of int
    annotation : array of int
        The classes of one frame. Each region takes the value that covers most of it, 0 included.
    frame : int
        The frame that `annotation` belongs to.
    progress : callable, optional
        Called with the fraction done; raising from it cancels.

    Returns
    -------
    array
        Classes for every frame; 0 for regions that the annotated frame lacks.
    """
    if not -len(labels) <= frame < len(labels):
        raise ValueError(f"frame={frame} is not one of the {len(labels)} frames of labels")
    report = reporter(progress)
    source, classes = as_labels(labels[frame], "labels"), as_labels(annotation, "annotation")
    require_shape(classes, source.shape, "annotation")
    ids, winners, _ = majority(source, classes)
    carried = np.empty((len(labels), *classes.shape), classes.dtype)
    for time in range(len(labels)):
        report(time / len(labels))
        target = number_regions(labels[time])
        _, here, there = np.intersect1d(target.ids, ids, return_indices=True)
        lookup = np.zeros(len(target.ids), classes.dtype)
        lookup[here] = winners[there]
        lookup[0] = 0
        carried[time] = lookup[target.rows]
    return carried


def objects(classes: ArrayLike, value: int, *, min_pixels: int = 1) -> Array:
    """Number the face-connected regions of one class `1..n`, ready for `region_table`.

    Parameters
    ----------
    classes : (Y, X) or (Z, Y, X) array of int
    value : int
        The class.
    min_pixels : int
        Smaller objects are left out.
    """
    array = as_labels(classes, "classes")
    pieces, _ = scipy.ndimage.label(array == value)
    keep = np.bincount(pieces.ravel()) >= min_pixels
    keep[0] = False
    return (np.cumsum(keep) * keep).astype(np.int32)[pieces]
