"""Checks what `train` is given, frame by frame, and records which images taught a model."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..core.labels import as_labels
from ..core.typing import Array
from ..pipeline import Picture
from ..pipeline.picture import FrameIndex
from .learn.examples import Marks
from .normalise.spec import FeatureSpec, as_volume
from .prepared import Prepared, as_prepared

_HIGHEST_CLASS = 2**31 - 1


class Lesson(NamedTuple):
    """An image that taught a model."""

    name: str  # never a path
    scribbled: int  # pixels
    outlined: int  # objects
    fingerprints: tuple[str, ...]  # of the frames that were marked


class MarkedFrame(NamedTuple):
    """A frame with its scribbles and outlines. Arrays of its shape are (z, y, x)."""

    frame: Prepared
    image: int  # its place in the list that was given
    scribbles: Marks
    outlines: Array | None  # objects numbered from 1, with none missing
    complete: Array | None  # where a 0 in `outlines` is background; None if nobody said

    def lesson(self, spec: FeatureSpec) -> Lesson:
        picture = self.frame.picture
        return Lesson(
            picture.name if picture.inputs else f"image {self.image + 1}",
            len(self.scribbles.places),
            0 if self.outlines is None else int(self.outlines.max()),
            (self.frame.whole.fingerprint(spec),),
        )


def read_frames(
    images: Any, scribbles: Any, outlines: Any, outlined: Any, options: dict[str, Any]
) -> list[MarkedFrame]:
    """The frames of `train`'s arguments that teach something. No image is read."""
    given = {"scribbles": scribbles, "outlines": outlines, "outlined": outlined}
    if not isinstance(images, list | tuple):
        images = [images]
        given = {name: x if isinstance(x, list) else [x] for name, x in given.items()}
    for name, entries in given.items():
        if entries is None or (name == "outlined" and isinstance(entries, bool | np.bool_)):
            given[name] = [entries] * len(images)
        elif not isinstance(entries, list | tuple) or len(entries) != len(images):
            raise ValueError(
                f"{name} must be a list with an entry for each of {len(images)} images"
            )
    frames = []
    for i, image in enumerate(images):
        of_image = {name: _option(name, value, i, len(images)) for name, value in options.items()}
        prepared = as_prepared(image, **of_image)
        picture, shape = prepared.picture, prepared.picture.frame_shape
        strokes, objects, masks = (_by_frame(picture, x[i], name) for name, x in given.items())
        for index in sorted(strokes.keys() | objects.keys()):
            marks = marked(strokes.get(index, np.zeros(shape, np.uint8)), shape)
            numbered, complete = _outlines(objects.get(index), masks.get(index), shape)
            if len(marks.places) or numbered is not None:
                frames.append(MarkedFrame(prepared.frame(index), i, marks, numbered, complete))
    return frames


def marked(scribbles: Any, shape: tuple[int, ...]) -> Marks:
    """Checks the scribbles of one frame."""
    flat = _labels(scribbles, shape, "scribbles").ravel()
    places = np.flatnonzero(flat != 0)
    marks = flat[places]
    if len(marks) and not 0 < int(marks.min()) <= int(marks.max()) <= _HIGHEST_CLASS:
        raise ValueError(
            f"scribbles must be 0 where unknown, or a class from 1 to {_HIGHEST_CLASS}"
        )
    return Marks(places, marks.astype(np.int64))


def merged_lessons(lessons: Iterable[Lesson]) -> tuple[Lesson, ...]:
    """One for each image, where its frames or parts came one by one."""
    merged: list[Lesson] = []
    for new in lessons:
        for i, old in enumerate(merged):
            if old.name == new.name or set(old.fingerprints) & set(new.fingerprints):
                merged[i] = Lesson(
                    old.name,
                    old.scribbled + new.scribbled,
                    old.outlined + new.outlined,
                    tuple(dict.fromkeys(old.fingerprints + new.fingerprints)),
                )
                break
        else:
            merged.append(new)
    return tuple(merged)


def _outlines(outlines: Any, outlined: Any, shape: tuple[int, ...]) -> tuple[Any, Any]:
    """A frame's `MarkedFrame.outlines` and `complete`; both None if they say nothing."""
    if outlines is None:
        return None, None
    labels = as_volume(_labels(outlines, shape, "outlines"))
    if labels.min() < 0:
        raise ValueError("outlines must be 0, or an object's number from 1")
    if np.ndim(outlined):
        outlined = as_volume(_labels(outlined, shape, "outlined")) != 0
    complete = None if outlined is None else np.broadcast_to(outlined, labels.shape)
    inside = labels > 0
    if not inside.any() and (complete is None or not complete.any()):
        return None, None
    numbered = np.zeros(labels.shape, np.int32)
    numbered[inside] = np.unique(labels[inside], return_inverse=True)[1] + 1
    return numbered, complete


def _labels(values: Any, shape: tuple[int, ...], name: str) -> Array:
    if np.shape(values) != shape:
        raise ValueError(f"the shape of {name} is {np.shape(values)}, but the image's is {shape}")
    return as_labels(values, name)


def _by_frame(picture: Picture, entry: Any, name: str) -> dict[FrameIndex, Any]:
    """One image's entry of the argument `name`, for each frame that has a part of it."""
    frames = picture.frames()
    if entry is None:
        return {}
    if name == "outlined" and isinstance(entry, bool | np.bool_):
        return dict.fromkeys(frames, entry)
    if isinstance(entry, Mapping):
        by_index = {k if isinstance(k, tuple) else (k,): v for k, v in entry.items()}
        if unknown := by_index.keys() - set(frames):
            raise ValueError(f"{name} name frame {unknown.pop()}, which {picture.name} lacks")
        return by_index
    entry = entry if hasattr(entry, "shape") else np.asarray(entry)
    if picture.frame_count == 1 and entry.shape == picture.frame_shape:
        return {frames[0]: entry}
    if entry.shape != picture.shape:
        raise ValueError(
            f"the shape of {name} is {entry.shape}, but {picture.name} has {picture.shape} apart "
            "from its channels"
        )
    return {index: entry[index] for index in frames}


def _option(name: str, value: Any, index: int, count: int) -> Any:
    """An option's value for one image, where it may be a list with one for each."""
    if name not in ("mask", "depth", "spacing") or not isinstance(value, list | tuple):
        return value
    if name == "spacing" and all(np.isscalar(side) for side in value):
        return value
    if len(value) != count:
        raise ValueError(f"{name} must be one for all images, or a list of {count}")
    return value[index]
