"""The learner for joins: which neighbouring parts are one object, and what is a speck.

Whole objects teach a logistic regression the weights of the measures. Other settings are tried on
the taught images. One makes an error where its objects differ from the taught ones, and where a
stroke does not lie whole in an object of its own.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, product
from typing import NamedTuple

import numpy as np
import scipy

from ...core.labels import PairCounts, count_pairs, majority
from ...core.progress import Progress, ignore
from ...core.typing import Array
from ..objects.splitting import Cues, JoinWeights, SplitRules, divide, is_object, join_parts
from .examples import Group, joined, rows_of

Strokes = tuple[Array, Array]  # the places of some scribbled pixels, and their strokes' numbers

# Where the cues are just the image's tone, shape has more to say.
ROUGH_RULES = SplitRules(cue_weight=1, joins=JoinWeights(bias=-0.4, ragged=11, seam=-4))
FINE_RULES = SplitRules(cue_weight=3, usual_contrast=0.35, by_middles=True, highest_rim=0.6)
FINE_BY_TONE = FINE_RULES._replace(
    cue_weight=0, by_middles=False, joins=ROUGH_RULES.joins._replace(bias=0.9, seam=0)
)

_CENTRAL = 0.5  # of an object's depth, which a stroke must reach to stand for it
_LONG = 0.8  # of that depth, which its length must be
_WHOLE = 0.8  # of a stroke, which must lie in one object
_CAUTION = 0.4  # a step from the default must save this times the root of the errors
# How far one would expect each weight to lie from its default, as a σ.
_LEEWAY = np.array(JoinWeights(1, 0.35, 4, 3, 0.3, 0.35, 1.5))
_FEWEST_NECKS = 3
_CASES_PER_FRAME = 100  # those of a crowded frame count as so many, or others would have no say


class Setting(NamedTuple):
    """A change to some rules."""

    cue: float = 1  # times their weight of the cues
    bias: float = 0  # added to their log odds of a join
    shape: float = 1  # times their weight of raggedness
    speck: float = 1  # times their size of a speck

    def of(self, rules: SplitRules) -> SplitRules:
        joins = rules.joins
        joins = joins._replace(bias=joins.bias + self.bias, ragged=joins.ragged * self.shape)
        cue_weight, speck = rules.cue_weight * self.cue, rules.speck * self.speck
        return rules._replace(cue_weight=cue_weight, speck=speck, joins=joins)

    @property
    def steps(self) -> float:
        """How far it is from no change. To split or drop more needs more evidence than to keep."""
        bias, speck = self.bias, np.log2(self.speck)
        return (self.cue - 1) / 2 + (1 - self.shape) + max(bias / 2, -bias) + max(2 * speck, -speck)


DRAFT_SETTINGS = [Setting(*x) for x in product((1, 2, 4), (-3, -1, 0, 1, 2, 4, 6), (1, 0))]
FINE_SETTINGS = [Setting(1, b, 1, s) for b, s in product((0, 1, 3), (0.25, 0.5, 1, 2))]


class JoinCases(NamedTuple):
    """A row for each pair of parts of which a taught frame tells whether they are one object."""

    classes: Array  # the first of their group
    measures: Array
    answers: Array
    weights: Array
    keys: Array  # of the frame

    @classmethod
    def none(cls) -> "JoinCases":
        whole, measures = np.zeros(0, np.int64), np.zeros((0, len(JoinWeights._fields)))
        return cls(whole, measures, np.zeros(0, bool), np.zeros(0), whole)


class Trials(NamedTuple):
    """A row for each group of classes in each taught frame."""

    classes: Array  # the first of the group
    errors: Array  # (rows, `FINE_SETTINGS`)
    keys: Array  # of the frame

    @classmethod
    def none(cls) -> "Trials":
        whole = np.zeros(0, np.int64)
        return cls(whole, np.zeros((0, len(FINE_SETTINGS))), whole)


class JoinLesson(NamedTuple):
    """The mask that a classifier gives a group in one frame, and what is known of its objects."""

    depths: Array  # its `distances`
    cues: Cues
    sizes: Array
    strokes: Strokes
    truth: Array | None = None
    key: int = 0


def learn_joins(
    lessons_for: Callable[[SplitRules], Iterable[JoinLesson]],
    defaults: tuple[SplitRules, SplitRules],
    group: Group,
    cases: JoinCases,
    trials: Trials,
) -> tuple[SplitRules, JoinCases, Trials]:
    """A group's rules, and the tables with its new rows. `defaults` go by middles, and by tone."""
    # Networks that have seen no objects touch do not know a neck, and the tone serves better.
    for rules in defaults:
        lessons = list(lessons_for(rules))
        all_cases = joined([cases, *(_cases_of(lesson, rules, group[0]) for lesson in lessons)])
        of_group = rows_of(all_cases, np.isin(all_cases.classes, group))
        if np.count_nonzero(~of_group.answers) >= _FEWEST_NECKS:
            break
    rules = rules._replace(joins=fit_joins(of_group, rules.joins))
    errors = np.array([try_settings(FINE_SETTINGS, lesson, rules) for lesson in lessons])
    keys = np.array([lesson.key for lesson in lessons])
    trials = joined([trials, Trials(np.full(len(keys), group[0]), errors, keys)])
    best = best_setting(FINE_SETTINGS, trials.errors[np.isin(trials.classes, group)].sum(axis=0))
    return best.of(rules), all_cases, trials


def _cases_of(lesson: JoinLesson, rules: SplitRules, value: int) -> JoinCases:
    """Join the parts of a mask as the truth says, and note each pair as it was last asked."""
    depths, cues, sizes, _, truth, key = lesson
    assert truth is not None
    pieces = divide(depths, cues, sizes, rules)
    votes, within = majority(pieces.hills, truth), np.zeros(len(pieces.owners), int)
    within[votes.groups] = votes.values
    asked: dict[tuple[int, int], Array] = {}

    def judge(lower: Array, higher: Array, measures: Array) -> Array:
        is_told = (within[lower] > 0) & (within[higher] > 0)
        pairs = zip(lower[is_told].tolist(), higher[is_told].tolist(), strict=True)
        asked.update(zip(pairs, measures[is_told], strict=True))
        odds = (measures * rules.joins).sum(axis=1)
        told = np.where(within[lower] == within[higher], 1 + scipy.special.expit(odds), -1)
        return np.where(is_told, told, odds)

    join_parts(pieces, rules, judge=judge)
    if not asked:
        return JoinCases.none()
    answers = np.array([within[lower] == within[higher] for lower, higher in asked])
    weight = min(_CASES_PER_FRAME / len(asked), 1.0)
    classes, weights, keys = (np.full(len(asked), x) for x in (value, weight, key))
    return JoinCases(classes, np.array([*asked.values()]), answers, weights, keys)


def fit_joins(cases: JoinCases, default: JoinWeights) -> JoinWeights:
    """The likeliest weights, by Newton's method. With few cases they stay near the `default`."""
    measures, weights = cases.measures, np.array(default)
    for _ in range(20):
        chances = scipy.special.expit(measures @ weights)
        slope = measures.T @ (cases.weights * (chances - cases.answers))
        slope += (weights - default) / _LEEWAY**2
        # A floor under the variance keeps a step from overshooting.
        variances = cases.weights * np.maximum(chances * (1 - chances), 0.05)
        weights -= np.linalg.solve(
            (measures.T * variances) @ measures + np.diag(_LEEWAY**-2), slope
        )
    return JoinWeights(*weights.tolist())


def central_strokes(
    objects: Array, depths: Array, sizes: Array, places: Array, strokes: Array
) -> Array:
    """For the pixels of some strokes: does its stroke stand for the object that it is in?

    It does if it reaches the middle, and is not much shorter than the object is deep. A dab that
    mends a rim or a hole says nothing about the size of objects, or about how they join.
    """
    if not len(places):
        return np.zeros(0, bool)
    deepest, inside = np.full(objects.max() + 1, 1e-6, np.float32), objects > 0
    np.maximum.at(deepest, objects[inside], depths[inside])
    pixels, squares = np.bincount(strokes)[strokes], sizes.min() ** 2
    for along, side in zip(np.unravel_index(places, objects.shape), sizes, strict=True):
        if np.isfinite(side):  # a line is √12 times as long as the σ of its points
            offsets = side * (along - np.bincount(strokes, along)[strokes] / pixels)
            squares += 12 * np.bincount(strokes, offsets**2)[strokes] / pixels
    under = objects.take(places)
    is_central = depths.take(places) >= _CENTRAL * deepest[under]
    is_long = np.sqrt(squares) >= _LONG * deepest[under]
    return (under > 0) & np.isin(strokes, strokes[(under > 0) & is_central & is_long])


def try_settings(
    settings: Sequence[Setting], lesson: JoinLesson, rules: SplitRules, report: Progress = ignore
) -> Array:
    """The errors of each setting."""
    depths, cues, sizes, strokes, truth, _ = lesson
    errors: list[float] = []
    tried = (setting.of(rules) for setting in settings)
    for cue_weight, same_hills in groupby(tried, lambda rules: rules.cue_weight):
        divided = divide(depths, cues, sizes, rules._replace(cue_weight=cue_weight))
        by_stroke = count_pairs(divided.hills.take(strokes[0]), strokes[1])
        by_object = None if truth is None else count_pairs(divided.hills, truth)
        for joins, same_parts in groupby(same_hills, lambda rules: rules.joins):
            report(len(errors) / len(settings))
            _, owners, parts = join_parts(
                divided, rules._replace(cue_weight=cue_weight, joins=joins)
            )
            for final in same_parts:
                objects = owners * is_object(parts, final)[owners]
                wrong = 0 if by_object is None else _object_errors(objects, by_object)
                errors.append(wrong + _stroke_errors(objects, by_stroke))
    return np.array(errors, float)


def best_setting(settings: Sequence[Setting], errors: Array) -> Setting:
    """That with the fewest errors, if it is clearly better than a smaller change."""
    steps = np.array([setting.steps for setting in settings])
    return settings[int(np.argmin(errors + _CAUTION * np.sqrt(max(errors.min(), 1)) * steps))]


def _object_errors(objects: Array, overlaps: PairCounts) -> float:
    """Found and true objects with no match. `objects` has each hill's; `overlaps` are of hills."""
    found, true, shared = count_pairs(objects[overlaps.groups], overlaps.values, overlaps.counts)
    found_pixels, true_pixels = np.bincount(found, shared), np.bincount(true, shared)
    unions = found_pixels[found] + true_pixels[true] - shared
    matches = np.count_nonzero((found > 0) & (true > 0) & (2 * shared > unions))
    true_count = np.count_nonzero(true_pixels[1:])
    wrong = np.count_nonzero(found_pixels[1:]) + true_count - 2 * matches
    return float(wrong * _CASES_PER_FRAME / np.maximum(2 * true_count, _CASES_PER_FRAME))


def _stroke_errors(objects: Array, overlaps: PairCounts) -> int:
    """Strokes that are cut, that are left out, or that lie in the object of another."""
    strokes, under, pixels = majority(overlaps.values, objects[overlaps.groups], overlaps.counts)
    is_cut = pixels < _WHOLE * np.bincount(overlaps.values, overlaps.counts)[strokes]
    return int(np.count_nonzero(is_cut) + len(under) - np.count_nonzero(np.unique(under)))
