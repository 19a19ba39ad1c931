"""From an image's classes to its objects, their table, and the count and share of each class."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..core.progress import Progress, ignore
from ..pipeline import Picture
from ..pipeline.measure import Table, frame_tables, join_frames, region_table
from ..pipeline.picture import sliceable
from .model.model import Model

_BLOCK_PIXELS = 2**22


def counted_classes(model: Model, chosen: Sequence[int | str] | None = None) -> tuple[int, ...]:
    """The values of the classes that become objects: by default all but the background."""
    values = map(model.value_of, chosen) if chosen else set(model.names) - {model.background}
    return tuple(sorted(set(values)))


def find_objects(
    model: Model,
    frame: Picture,
    classes: np.ndarray,
    counted: Sequence[int] | None = None,
    **options: Any,
) -> np.ndarray:
    """One frame's objects, numbered class after class. `options` are those of `Model.objects`."""
    objects = np.zeros(classes.shape, np.int32)
    for value in counted_classes(model, counted):
        if (classes == value).any():
            own = model.objects(classes, value, spacing=frame.spacing, unit=frame.unit, **options)
            np.add(own, objects.max(), out=objects, where=own > 0)
    return objects


def object_table(
    model: Model,
    picture: Picture,
    classes: Any,
    objects: Any,
    progress: Progress = ignore,
    *,
    in_tiles: bool = False,
    workers: int | None = None,
) -> Table:
    """The table that `pipeline.measure` gives, with each object's class before its label."""
    classes = sliceable(classes).reshape(picture.shape)
    frames = iter(picture.frames())

    def with_classes(frame: Picture, labels: Any, report: Progress) -> Table:
        table = region_table(frame, labels, report, in_tiles=in_tiles, workers=workers)
        values = _commonest(classes[next(frames)], sliceable(labels), table["label"])
        return {"class": np.array([model.names.get(v, "") for v in values.tolist()], str), **table}

    return join_frames(picture, frame_tables(picture, objects, with_classes, progress))


def summary_table(
    model: Model, picture: Picture, classes: Any, table: Table, counted: Sequence[int]
) -> Table:
    """A row for each frame. `table` is the `object_table` of the classes `counted`."""
    rows = join_frames(picture, frame_tables(picture, classes, partial(_shares, model), ignore))
    del rows["label"]
    places = [name for name in rows if name.startswith("frame")]
    frame = np.zeros(len(table["label"]), np.intp)
    for name in places:
        frame = frame * (rows[name].max() + 1) + table[name]
    counts = {
        f"count_{name}": np.bincount(frame[table["class"] == name], minlength=picture.frame_count)
        for name in map(model.names.__getitem__, counted)
    }
    return {**{name: rows[name] for name in places}, **counts, **rows}


def _shares(model: Model, frame: Picture, classes: Any, progress: Progress) -> Table:
    pixels = np.zeros(len(model.classes))
    for [block] in _blocks(sliceable(classes)):
        pixels += [np.count_nonzero(block == value) for value in model.classes]
    size, total = "area" if len(frame.shape) == 2 else "volume", pixels.sum()
    row = {
        f"{size}_fraction_{model.names[value]}": count / total if total else math.nan
        for value, count in zip(model.classes, pixels, strict=True)
    }
    row |= {size: total * math.prod(frame.spacing or ()), "label": 0}
    return {name: np.array([value]) for name, value in row.items()}


def _commonest(classes: Any, objects: Any, labels: np.ndarray) -> np.ndarray:
    """The class of most of each object's pixels: objects may have been edited since."""
    ballots, weights = [], []
    for values, ids in _blocks(classes, objects):
        starts = np.flatnonzero(np.r_[True, (ids[1:] != ids[:-1]) | (values[1:] != values[:-1])])
        lengths, inside = np.diff(starts, append=len(ids)), ids[starts] != 0
        rows = labels.searchsorted(ids[starts[inside]])
        own, which = np.unique(rows << 32 | values[starts[inside]], return_inverse=True)
        ballots.append(own)
        weights.append(np.bincount(which, lengths[inside]))
    own, which = np.unique(np.concatenate(ballots), return_inverse=True)
    own = own[np.argsort(-np.bincount(which, np.concatenate(weights)), kind="stable")]
    return own[np.unique(own >> 32, return_index=True)[1]] & 0xFFFFFFFF


def _blocks(*arrays: Any) -> Any:
    """The same parts of arrays of one shape, flattened, one after the other."""
    if all(isinstance(array, np.ndarray) for array in arrays):
        yield [array.ravel() for array in arrays]
        return
    from ..tiled.layout import plan_tiling

    shape = tuple(arrays[0].shape)
    for box in plan_tiling(shape, (1,) * len(shape), _BLOCK_PIXELS).boxes().values():
        key = tuple(slice(*span) for span in box)
        yield [np.asarray(array[key]).ravel() for array in arrays]
