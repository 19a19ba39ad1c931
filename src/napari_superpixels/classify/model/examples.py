"""Checks scribbles, and turns them into examples."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...core.grid.jit import Array
from ...core.labels import as_labels
from ...pipeline import Picture
from ...pipeline.picture import FrameIndex
from ..features.prepared import Prepared, in_passing
from .learner import Examples

_MOST_EXAMPLES = 1500  # of one class in one frame
_HIGHEST_CLASS = 2**31 - 1


class Lesson(NamedTuple):
    """A frame that has scribbles."""

    frame: Prepared
    places: Array  # flat indices
    marks: Array  # the class at each


def read_lessons(images: Any, scribbles: Any, options: dict[str, Any]) -> list[Lesson]:
    """The scribbled frames of `train`'s arguments. No image is read."""
    if not isinstance(images, list | tuple):
        images, scribbles = [images], scribbles if isinstance(scribbles, list) else [scribbles]
    if not isinstance(scribbles, list | tuple) or len(scribbles) != len(images):
        raise ValueError(f"scribbles must be a list with an entry for each of {len(images)} images")
    lessons = []
    for i, (image, marks) in enumerate(zip(images, scribbles, strict=True)):
        own = {name: _entry(name, value, i, len(images)) for name, value in options.items()}
        prepared = in_passing(image, **own)
        for index, plane in _frames(prepared.picture, marks):
            places, values = marked(plane, prepared.picture.frame_shape)
            if len(places):
                lessons.append(Lesson(prepared.frame(index), places, values))
    return lessons


def marked(scribbles: Any, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The flat index and the class of each scribbled pixel."""
    if np.shape(scribbles) != shape:
        raise ValueError(f"scribbles have shape {np.shape(scribbles)}, but their image has {shape}")
    flat = as_labels(scribbles, "scribbles").ravel()
    places = np.flatnonzero(flat != 0)
    marks = flat[places]
    if len(marks) and not 0 < int(marks.min()) <= int(marks.max()) <= _HIGHEST_CLASS:
        raise ValueError(
            f"scribbles must be 0 where unknown, or a class from 1 to {_HIGHEST_CLASS}"
        )
    return places, marks.astype(np.int64)


def examples_of(rows: Array, features: Array, places: Array, marks: Array) -> Examples:
    """Each scribbled region, with the class that most of its scribbled pixels have."""
    regions, classes, pixels = votes_of(rows, places, marks)
    kept = np.ones(len(regions), bool)
    for value in np.unique(classes):
        own = np.flatnonzero(classes == value)
        if len(own) > _MOST_EXAMPLES:
            kept[own] = _thinned(rows, regions[own])
    return Examples(features[regions[kept]], classes[kept], pixels[kept])


def votes_of(rows: Array, places: Array, marks: Array) -> tuple[Array, Array, Array]:
    """The scribbled regions, the commonest class in each, and how many pixels have it."""
    values, columns = np.unique(marks, return_inverse=True)
    base = max(len(values), 1)
    under = rows.ravel()[places].astype(np.int64)
    ballots, counts = np.unique((under * base + columns)[under > 0], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    regions, first = np.unique(ballots[order] // base, return_index=True)
    return regions, values[ballots[order][first] % base], counts[order][first]


def _thinned(rows: Array, regions: Array) -> Array:
    """Which regions to keep. Large filled areas give way, so that a small correction counts."""
    import scipy

    chosen = np.zeros(rows.max() + 1, bool)
    chosen[regions] = True
    strokes = np.zeros(len(chosen), np.int32)
    strokes[rows] = scipy.ndimage.label(chosen.take(rows))[0]
    stroke = strokes[regions]
    turn = np.random.default_rng(0).random(len(regions)) * np.bincount(stroke)[stroke]
    return turn < np.partition(turn, _MOST_EXAMPLES)[_MOST_EXAMPLES]


def _frames(picture: Picture, scribbles: Any) -> Iterator[tuple[FrameIndex, Any]]:
    if isinstance(scribbles, Mapping):
        frames = set(picture.frames())
        by_index = {k if isinstance(k, tuple) else (k,): v for k, v in scribbles.items()}
        if unknown := by_index.keys() - frames:
            raise ValueError(f"scribbles name frame {unknown.pop()}, which {picture.name} lacks")
        yield from sorted(by_index.items(), key=lambda item: item[0])
    elif scribbles is not None:
        scribbles = scribbles if hasattr(scribbles, "shape") else np.asarray(scribbles)
        if picture.frame_count == 1 and scribbles.shape == picture.frame_shape:
            yield picture.frames()[0], scribbles
        elif scribbles.shape == picture.shape:
            yield from ((index, scribbles[index]) for index in picture.frames())
        else:
            raise ValueError(
                f"scribbles have shape {scribbles.shape}, but {picture.name} has {picture.shape} "
                "apart from its channels"
            )


def _entry(name: str, value: Any, index: int, count: int) -> Any:
    """An option's value for one image, where it may be a list with one for each."""
    if name not in ("mask", "depth", "spacing") or not isinstance(value, list | tuple):
        return value
    if name == "spacing" and all(np.isscalar(side) for side in value):
        return value
    if len(value) != count:
        raise ValueError(f"{name} must be one for all images, or a list of {count}")
    return value[index]
