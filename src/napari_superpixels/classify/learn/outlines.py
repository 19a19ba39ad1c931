"""A frame's outlines: which were drawn, what they mark, and whether some objects lack one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.typing import Array
from ..features.description import Described, close_looks
from ..features.filters import EVERY_PIXEL, extremes
from ..features.spec import FeatureSpec
from .examples import Marks
from .learner import balanced, fit_line

RIM = 2.0  # grains round an outlined object that are taken to be outside it

_UNMARKED = 0.5  # things like the outlined objects, for each of those, that are too many
_SAMPLE = 3000  # regions on each side, for finding them


class PartlyOutlined(ValueError):
    """Some images hold unmarked things like the outlined ones. `images` has their indices."""

    def __init__(self, message: str, images: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.images = tuple(images)


class Outlines(NamedTuple):
    """One frame's, as (z, y, x) arrays.

    An object that is all that `complete` covers there is what a correction made of a found object,
    whose outer border nobody checked.
    """

    objects: Array  # numbered from 1
    classes: Array  # of each number; the background for 0
    complete: Array  # where 0 is background
    key: int  # of the frame

    def traced(self, sizes: Array) -> Array:
        """For each number: is the background round it known, so that it shows where borders lie?"""
        rim = (self.objects == 0) & grown(self.objects > 0, RIM, sizes)
        beside, count = grown(self.objects, RIM, sizes)[rim], len(self.classes)
        known, pixels = (np.bincount(beside, each, count) for each in (self.complete[rim], None))
        traced = np.where(pixels > 0, known > pixels / 2, self.complete.all())
        traced[0] = True
        return traced

    def drawn(self, sizes: Array) -> Array:
        """For each number: is it traced, or drawn with nothing said about its surroundings?"""
        beyond = np.bincount(self.objects[~self.complete], minlength=len(self.classes))
        return self.traced(sizes) | (2 * beyond > np.bincount(self.objects.ravel()))

    def marks(self, sizes: Array) -> tuple[Marks, Marks]:
        """What the user drew; and what corrections made, in which a seam is background."""
        inside, is_corrected = self.objects > 0, ~self.drawn(sizes).take(self.objects)
        if not (self.traced(sizes)[1:].any() or self.complete.all()):
            is_corrected |= self.complete & ~inside  # it was deleted
        drawn = np.flatnonzero((inside | self.complete) & ~is_corrected)
        corrected, parted = np.flatnonzero(is_corrected), self.objects * ~self.between(RIM, sizes)
        return (
            Marks(drawn, self.classes[self.objects.take(drawn)]),
            Marks(corrected, self.classes[parted.take(corrected)]),
        )

    def between(self, grains: float, sizes: Array) -> Array:
        """Where two objects are within this distance."""
        others = np.where(self.objects > 0, self.objects, 2**31 - 1)
        low, high = extremes(others, self.objects, np.rint(grains / sizes).astype(int), EVERY_PIXEL)
        return low < high


def object_classes(objects: Array, scribbles: Marks, usual: int, background: int) -> Array:
    """For each number: the class that is scribbled on most of that object, else the `usual` one."""
    own = scribbles.classes != background
    under = objects.ravel()[scribbles.places[own]]
    classes, pixels = commonest(under, scribbles.classes[own], objects.max() + 1)
    return np.concatenate([[background], np.where(pixels > 0, classes, usual)[1:]])


def look_alikes(described: Described, spec: FeatureSpec, objects: Array) -> tuple[Array, bool]:
    """Where unmarked regions may be objects too, and whether plainly many of them are."""
    rows, features, rng = (
        described.rows,
        close_looks(described.features, spec),
        np.random.default_rng(0),
    )
    share = np.bincount(rows[objects > 0], minlength=len(features)) / described.pixels.clip(1)
    marked, unmarked = np.flatnonzero(share[1:] > 0.5) + 1, np.flatnonzero(share[1:] == 0) + 1
    if not len(marked) or not len(unmarked):
        return np.zeros(rows.shape, bool), False
    ones = rng.permutation(marked)[:_SAMPLE]

    def odds_against(others: Array) -> Array:
        chosen = np.concatenate([ones, rng.permutation(others)[:_SAMPLE]])
        classes = (np.arange(len(chosen)) < len(ones)).astype(int)
        weights = balanced(np.ones(len(chosen)), classes)
        line = fit_line(features[chosen], classes, weights, stiffness=0.1 * len(chosen))
        return np.diff(line.log_odds(features))[:, 0]

    odds = odds_against(unmarked)
    typical = odds > np.median(odds[marked])
    found, outlined = (described.pixels[each[typical[each]]].sum() for each in (unmarked, marked))
    # The look-alikes blur that line, so it is drawn again against what plainly differs.
    differing = unmarked[odds[unmarked] <= np.quantile(odds[marked], 0.05)]
    rim = np.intersect1d(unmarked, rows[grown(objects > 0, RIM, described.sizes)])
    if len(others := np.union1d(differing, rim)):
        odds = odds_against(others)
    alike = odds > np.quantile(odds[marked], 0.05)
    return alike.take(rows), bool(found > max(_UNMARKED, 3 / objects.max()) * outlined)


def commonest(groups: Array, values: Array, count: int) -> tuple[Array, Array]:
    """For each of `count` groups: its commonest value, none being negative, and how often it is."""
    base = int(values.max(initial=0)) + 1
    ballots, counts = np.unique(groups.astype(np.int64) * base + values, return_counts=True)
    order = np.argsort(counts, kind="stable")
    winners, times = np.zeros((2, count), np.int64)
    winners[ballots[order] // base] = ballots[order] % base
    times[ballots[order] // base] = counts[order]
    return winners, times


def grown(values: Array, grains: float, sizes: Array) -> Array:
    """The highest value within this distance."""
    return extremes(values, values, np.rint(grains / sizes).astype(int), EVERY_PIXEL)[1]
