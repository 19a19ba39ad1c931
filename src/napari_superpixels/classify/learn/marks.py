"""All that is marked on one frame: scribbles, outlines and corrections alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from ...core.labels import majority
from ...core.typing import Array
from ..features.regions import FrameRegions, close_looks
from ..filters import grown
from ..normalise.spec import FeatureSpec, as_volume
from ..prepared import Prepared
from .examples import Marks, RegionExamples, Table, examples_of, joined, rows_of
from .regions import balanced, fit_regression

_RIM = 2.0  # grains round an outlined object that are taken to be outside it
_UNMARKED = 0.5  # things like the outlined objects, for each of those, that are too many
_SAMPLE = 3000  # regions on each side, for finding them


class PartlyOutlined(ValueError):
    """Some images hold unmarked things like the outlined ones. `images` has their indices."""

    def __init__(self, message: str, images: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.images = tuple(images)


class OutlinedObjects(NamedTuple):
    """One frame's, as (z, y, x) arrays."""

    objects: Array  # numbered from 1
    classes: Array  # of each number; the background for 0
    complete: Array  # where 0 is background

    @property
    def known(self) -> Array:
        return self.complete | (self.objects > 0)


@dataclass(frozen=True, eq=False)
class TaughtFrame:
    """A frame with its marks. A scribble overrules an outline."""

    frame: Prepared
    spec: FeatureSpec
    scribbles: Marks
    outlines: OutlinedObjects | None = None

    @cached_property
    def key(self) -> int:
        return self.frame.key(self.spec)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """As (z, y, x)."""
        return as_volume(np.broadcast_to(0, self.frame.picture.frame_shape)).shape

    @property
    def is_complete(self) -> bool:
        """Whether all its objects are outlined."""
        return self.outlines is not None and bool(self.outlines.complete.all())

    @cached_property
    def marks(self) -> Marks:
        """Each marked pixel, once."""
        return joined([self.scribbles, self._outline_marks])

    @cached_property
    def strokes(self) -> Array:
        """For each scribbled pixel, the number of its stroke, from 1."""
        numbers = np.zeros(len(self.scribbles.places), int)
        for value in np.unique(self.scribbles.classes):
            is_of_class, mask = self.scribbles.classes == value, np.zeros(self.shape, bool)
            places = self.scribbles.places[is_of_class]
            mask.flat[places] = True
            strokes = scipy.ndimage.label(mask, np.ones((3, 3, 3)))[0]
            numbers[is_of_class] = numbers.max() + strokes.take(places)
        return numbers

    def stroke_at(self, places: Array) -> Array:
        """The number of the stroke on each of these pixels, or 0."""
        numbers = np.zeros(self.shape, np.int32)
        numbers.flat[self.scribbles.places] = self.strokes
        return numbers.take(places)

    def holds(self, keys: Array) -> Array:
        """Which of these keys are of its pixels."""
        return (keys >= self.key) & (keys < self.key + np.prod(self.shape))

    def examples(self, regions: FrameRegions) -> RegionExamples:
        """Outlines count in the regions that no scribble touches."""
        rows, features = regions.rows, regions.features
        is_free = np.ones(len(features), bool)
        is_free[rows.take(self.scribbles.places)] = False
        marks = rows_of(self._outline_marks, is_free[rows.take(self._outline_marks.places)])
        scribbled = examples_of(rows, features, self.scribbles, self.key)
        return joined([scribbled, examples_of(rows, features, marks, self.key, outlined=True)])

    @cached_property
    def _outline_marks(self) -> Marks:
        if self.outlines is None:
            return rows_of(self.scribbles, np.zeros(0, int))
        known = self.outlines.known
        known.flat[self.scribbles.places] = False
        places = np.flatnonzero(known)
        return Marks(places, self.outlines.classes[self.outlines.objects.take(places)])


def not_marked_again(table: Table, frames: Sequence[TaughtFrame]) -> Table:
    """Older rows, whose last column is their key, without those that would now count twice."""
    keys = table[-1]
    is_kept = np.ones(len(keys), bool)
    for frame in frames:
        held = np.flatnonzero(frame.holds(keys))
        is_kept[held] &= ~np.isin(keys[held] - frame.key, frame.marks.places)
    return rows_of(table, is_kept)


def of_other_frames(table: Table, frames: Sequence[TaughtFrame]) -> Table:
    """Older rows, whose last column is their key, without any of these frames."""
    is_kept = np.ones(len(table[-1]), bool)
    for frame in frames:
        is_kept &= ~frame.holds(table[-1])
    return rows_of(table, is_kept)


def object_classes(objects: Array, scribbles: Marks, usual: int, background: int) -> Array:
    """For each number: the class that is scribbled on most of that object, else the `usual` one."""
    on_objects = rows_of(scribbles, scribbles.classes != background)
    votes = majority(objects.take(on_objects.places), on_objects.classes)
    classes = np.full(objects.max() + 1, usual)
    classes[votes.groups] = votes.values
    classes[0] = background
    return classes


def look_alikes(regions: FrameRegions, spec: FeatureSpec, objects: Array) -> tuple[Array, bool]:
    """Where unmarked regions may be objects too, and whether plainly many of them are."""
    rows, looks, rng = regions.rows, close_looks(regions.features, spec), np.random.default_rng(0)
    share = np.bincount(rows[objects > 0], minlength=len(looks)) / regions.pixels.clip(1)
    marked, unmarked = np.flatnonzero(share[1:] > 0.5) + 1, np.flatnonzero(share[1:] == 0) + 1
    if not len(marked) or not len(unmarked):
        return np.zeros(rows.shape, bool), False
    ones = rng.permutation(marked)[:_SAMPLE]

    def odds_against(others: Array) -> Array:
        chosen = np.concatenate([ones, rng.permutation(others)[:_SAMPLE]])
        classes = (np.arange(len(chosen)) < len(ones)).astype(int)
        weights = balanced(np.ones(len(chosen)), classes)
        regression = fit_regression(looks[chosen], classes, weights, stiffness=0.1 * len(chosen))
        return np.diff(regression.log_odds(looks))[:, 0]

    odds = odds_against(unmarked)
    is_typical = odds > np.median(odds[marked])
    found, outlined = (regions.pixels[x[is_typical[x]]].sum() for x in (unmarked, marked))
    # The look-alikes blur that line, so it is drawn again against what plainly differs.
    differing = unmarked[odds[unmarked] <= np.quantile(odds[marked], 0.05)]
    rim = np.intersect1d(unmarked, rows[grown(objects > 0, _RIM, regions.sizes)])
    if len(others := np.union1d(differing, rim)):
        odds = odds_against(others)
    alike = odds > np.quantile(odds[marked], 0.05)
    return alike.take(rows), bool(found > max(_UNMARKED, 3 / objects.max()) * outlined)
