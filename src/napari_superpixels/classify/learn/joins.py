"""The learner for joins: it tries settings on the taught images, and keeps the best.

A setting makes an error where its objects differ from the taught ones, and where a stroke does not
lie whole in an object of its own.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from ...core.labels import PairCounts, count_pairs, majority
from ...core.typing import Array
from ..objects.splitting import Cues, SplitRules, divide, is_object, join_parts

ROUGH_RULES = SplitRules(cue_weight=1)  # where the cues are just the image's tone
FINE_CUE_WEIGHT = 4  # where the learner for pixels gives them

_CUE_WEIGHTS = (0, 1, 2, 4)
_JOIN_BIASES = (-2, -1, 0, 1, 2, 4)
_ROUNDNESS = (1, 0)
_SPECKS = (0.02, 0.08, 0.16, 0.3)
SETTINGS = np.array(list(product(_CUE_WEIGHTS, _JOIN_BIASES, _ROUNDNESS, _SPECKS)))

_CENTRAL = 0.5  # of an object's depth, which a stroke must reach to stand for it
_WHOLE = 0.8  # of a stroke, which must lie in one object
_CAUTION = 0.3  # a step from the default must save this times the root of the errors
STROKE_WEIGHT = 1.0


class Trials(NamedTuple):
    """A row for each group of classes in each taught frame."""

    classes: Array  # the first of the group
    errors: Array  # (rows, settings)
    keys: Array  # of the frame

    @classmethod
    def none(cls) -> "Trials":
        whole = np.zeros(0, np.int64)
        return cls(whole, np.zeros((0, len(SETTINGS)), np.float32), whole)


def central_strokes(objects: Array, depths: Array, places: Array, strokes: Array) -> Array:
    """For the pixels of some strokes: is it in an object, and does its stroke reach the middle?

    A dab that mends a rim says nothing about the size of objects, or about how they join.
    """
    deepest, inside = np.full(objects.max() + 1, 1e-6, np.float32), objects > 0
    np.maximum.at(deepest, objects[inside], depths[inside])
    under = objects.take(places)
    reaches = (under > 0) & (depths.take(places) >= _CENTRAL * deepest[under])
    return (under > 0) & np.isin(strokes, strokes[reaches])


def try_settings(
    depths: Array,
    cues: Cues,
    sizes: Array,
    rules: SplitRules,
    strokes: tuple[Array, Array],
    truth: Array | None = None,
) -> Array:
    """The errors of each of `SETTINGS` on a mask, whose `distances` are `depths`.

    `strokes` are the places of the scribbled pixels, and the number of each one's stroke.
    """
    errors = []
    for cue_weight in _CUE_WEIGHTS:
        divided = divide(depths, cues, sizes, rules._replace(cue_weight=cue_weight))
        by_stroke = count_pairs(divided.hills.take(strokes[0]), strokes[1])
        by_object = None if truth is None else count_pairs(divided.hills, truth)
        for bias, roundness in product(_JOIN_BIASES, _ROUNDNESS):
            tried = _with_setting(rules, (cue_weight, bias, roundness, rules.speck))
            _, owners, parts = join_parts(divided, tried)
            for speck in _SPECKS:
                objects = owners * is_object(parts, tried._replace(speck=speck))[owners]
                wrong = 0 if by_object is None else _object_errors(objects, by_object)
                errors.append(wrong + STROKE_WEIGHT * _stroke_errors(objects, by_stroke))
    return np.array(errors, np.float32)


def best_rules(rules: SplitRules, errors: Array) -> SplitRules:
    """`rules` with the setting that has the fewest errors, if that is clearly better."""
    cue_weights, biases, roundness, specks = SETTINGS.T
    steps = np.abs(cue_weights - rules.cue_weight) / 2 + np.abs(biases) + (1 - roundness)
    steps += np.abs(np.log2(specks / rules.speck))
    scores = errors + _CAUTION * np.sqrt(max(errors.min(), 1)) * steps
    return _with_setting(rules, SETTINGS[scores.argmin()])


def _with_setting(rules: SplitRules, setting: Array | tuple[float, ...]) -> SplitRules:
    cue_weight, bias, roundness, speck = map(float, setting)
    return rules._replace(
        cue_weight=cue_weight, join_bias=rules.join_bias + bias, roundness=roundness, speck=speck
    )


def _object_errors(objects: Array, overlaps: PairCounts) -> int:
    """Found and true objects with no match. `objects` has each hill's, and `overlaps` are of hills."""
    found, true, shared = count_pairs(objects[overlaps.groups], overlaps.values, overlaps.counts)
    found_pixels, true_pixels = np.bincount(found, shared), np.bincount(true, shared)
    unions = found_pixels[found] + true_pixels[true] - shared
    matches = np.count_nonzero((found > 0) & (true > 0) & (2 * shared > unions))
    return np.count_nonzero(found_pixels[1:]) + np.count_nonzero(true_pixels[1:]) - 2 * matches


def _stroke_errors(objects: Array, overlaps: PairCounts) -> int:
    """Strokes that are cut, that are left out, or that lie in the object of another."""
    strokes, under, pixels = majority(overlaps.values, objects[overlaps.groups], overlaps.counts)
    is_cut = pixels < _WHOLE * np.bincount(overlaps.values, overlaps.counts)[strokes]
    return np.count_nonzero(is_cut) + len(under) - np.count_nonzero(np.unique(under))
