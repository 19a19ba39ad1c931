"""The answers that outlines give to the questions that make objects.

Where they do not tell, the plain rules are taken to be right: someone who corrects a few errors
has let the rest stand.
"""

import numpy as np
import scipy

from ...core.typing import Array
from ..objects.rules import JOIN_MEASURES, ObjectRules, Odds
from ..objects.splitting import Pieces, join_parts
from .classifier import Lead
from .evidence import Cases
from .examples import joined, rows_of
from .outlines import RIM, Outlines, commonest, grown

_BORDER_CASES = 6000  # pixels from one frame
_SEAM, _GAP = 1.4, 3  # grains between two objects
_AT_SEAMS = 3.5  # the weight of a pixel there, on which the count depends
_LET_STAND = 0.5  # the weight of a case that the outlines do not tell
_APART = 2  # the weight of two parts that are two objects, which is the rarer answer
_COVERS = 0.4  # of an outlined object, for a found one to be real
_UNKNOWN = -1  # as an object's number, and as a place


def border_cases(outlines: Outlines, lead: Lead, sizes: Array) -> Cases:
    """Is a pixel inside an object of the group? Only where all around is known."""
    objects = outlines.objects
    inside = np.isin(outlines.classes, lead.group).take(objects)
    trusted = np.where(objects > 0, outlines.traced(sizes).take(objects), outlines.complete)
    known = ~grown(~trusted, RIM, sizes) & (trusted & inside).any()
    near = next(lead.measures)
    places = np.random.default_rng(0).permutation(np.flatnonzero(known & (near >= 1)))
    places = places[:_BORDER_CASES]
    table = np.column_stack([near.take(places), *(each.take(places) for each in lead.measures)])
    seams, gaps = (outlines.between(width, sizes).take(places) for width in (_SEAM, _GAP))
    answers = inside.take(places) & ~seams  # a seam is taught as a gap
    weights = np.where(gaps & ~answers, _AT_SEAMS, 1)
    plain = lead.plain.take(places)
    return Cases.of(lead.group[0], plain, table, answers, weights, outlines.key + places)


def object_cases(
    outlines: Outlines, value: int, pieces: Pieces, rules: ObjectRules
) -> tuple[Cases, Cases]:
    """Which of a class's `pieces` are one object, and which objects are real?"""
    mask, count = pieces.hills > 0, len(pieces.owners)
    truth = np.where(outlines.complete | (outlines.objects > 0), outlines.objects, _UNKNOWN)
    places, known = np.zeros(count, np.int64), np.flatnonzero(mask & (truth != _UNKNOWN))
    places[pieces.hills.take(known)] = known
    within = commonest(pieces.hills[mask], truth[mask] + 1, count)[0] - 1
    asked, pairs = [Cases.none(JOIN_MEASURES)], [np.zeros(0, np.int64)]

    def judge(thin: Array, thick: Array, odds: Odds) -> Array:
        low, high = np.sort([within[thin], within[thick]], axis=0)
        told = high > 0
        answers = np.where(told, low == high, odds.plain > 0)
        weights = np.where(told, np.where(answers, 1, _APART), _LET_STAND) * (low != 0)
        keys = np.where(told, places[np.where(within[thin] > 0, thin, thick)], _UNKNOWN)
        table = odds.plain, odds.measures, answers, weights * odds.stakes, outlines.key + keys
        asked.append(Cases.of(value, *table))
        pairs.append(thin * count + thick)
        return np.where(answers, 1 + scipy.special.expit(odds.plain), -1)

    pieces = join_parts(pieces, rules, judge)
    last_asked = -1 - np.unique(np.concatenate(pairs)[::-1], return_index=True)[1]

    which = np.flatnonzero(pieces.parts.areas > 0)
    odds = rules.real_odds(pieces.parts, which)
    numbers, shared = (x[which] for x in commonest(pieces.labels[mask], truth[mask] + 1, count))
    numbers -= 1
    covered = shared / np.bincount(outlines.objects.ravel())[np.maximum(numbers, 0)].clip(1)
    told = numbers != _UNKNOWN
    answers = np.where(told, (numbers > 0) & (covered > _COVERS), odds.plain > 0)
    weights, keys = np.where(told, 1, _LET_STAND), np.where(told, places[which], _UNKNOWN)
    reals = Cases.of(value, odds.plain, odds.measures, answers, weights, outlines.key + keys)
    return rows_of(joined(asked), last_asked), reals
