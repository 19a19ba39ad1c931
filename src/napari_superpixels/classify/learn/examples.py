"""Turns marked pixels into examples: the regions under them."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import scipy

from ...core.labels import PairCounts, majority
from ...core.typing import Array

_MOST_EXAMPLES = 1500  # of one class in one frame

Group = tuple[int, ...]  # classes that are kinds of one thing, such as positive and negative cells
Table = TypeVar("Table", bound=tuple[Array, ...])


class RegionExamples(NamedTuple):
    """A row for each marked region."""

    features: Array
    classes: Array
    pixels: Array  # how many were marked
    outlined: Array  # whether by an outline, and not by a scribble
    keys: Array  # its frame's key, plus the flat index of a marked pixel; 0 if that is unknown


class Marks(NamedTuple):
    """The marked pixels of one frame."""

    places: Array  # flat indices
    classes: Array


def joined(tables: Sequence[Table]) -> Table:
    """Named tuples of columns, one under the other."""
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))


def rows_of(table: Table, which: Array) -> Table:
    return type(table)(*(column[which] for column in table))


def examples_of(
    rows: Array, features: Array, marks: Marks, key: int = 0, outlined: bool = False
) -> RegionExamples:
    """Each marked region, with the class that most of its marked pixels have."""
    regions, classes, pixels = votes_of(rows, marks)
    places = np.zeros(len(features), np.int64)
    places[rows.ravel()[marks.places]] = marks.places
    kept = np.ones(len(regions), bool)
    for value in np.unique(classes):
        of_class = np.flatnonzero(classes == value)
        if len(of_class) > _MOST_EXAMPLES:
            kept[of_class] = _thinned(rows, regions[of_class], outlined)
    regions = regions[kept]
    columns = features[regions], classes[kept], pixels[kept], np.full(len(regions), outlined)
    return RegionExamples(*columns, key + places[regions])


def votes_of(rows: Array, marks: Marks) -> PairCounts:
    """The marked regions, the commonest class in each, and how many pixels have it."""
    votes = majority(rows.take(marks.places), marks.classes)
    return rows_of(votes, votes.groups > 0)


def _thinned(rows: Array, regions: Array, evenly: bool) -> Array:
    """Which regions to keep. Unless `evenly`, large filled areas give way to small corrections."""
    turns = np.random.default_rng(0).random(len(regions))
    if not evenly:
        chosen, strokes = np.zeros((2, rows.max() + 1), np.int32)
        chosen[regions] = 1
        strokes[rows] = scipy.ndimage.label(chosen.take(rows))[0]
        turns *= np.bincount(strokes[regions])[strokes[regions]]
    return turns < np.partition(turns, _MOST_EXAMPLES)[_MOST_EXAMPLES]
