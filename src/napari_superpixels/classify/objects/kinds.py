"""Gives each object one class, where several classes are kinds of one thing."""

import numpy as np

from ...core.typing import Array
from .basins import distances
from .splitting import Cues, SplitRules, divide, join_parts

_CORE = 1 / 3  # of a usual object's radius: nearer to the rim, a bright cell looks like a dim one
_SEVERAL = 2  # times a usual object, for a piece to hold more than one


def kinds_of_objects(
    mask: Array, regions: Array, probabilities: Array, cues: Cues, sizes: Array, rules: SplitRules
) -> tuple[Array, Array]:
    """For each pixel of `mask`: its object's kind, and 1 less that kind's margin.

    `probabilities` is (kinds, regions). An object's middle has most say. Only a piece that is large
    enough for several, and has the core of another kind in it, is left to its regions.
    """
    depths = distances(mask, sizes)
    pieces = join_parts(divide(depths, cues, sizes, rules), rules)
    objects, parts, depths, regions = pieces.labels[mask], pieces.parts, depths[mask], regions[mask]
    shares = probabilities / np.maximum(probabilities.sum(axis=0), 1e-9)
    count, ndim = len(parts.areas), len(parts.sides)
    votes = np.array([np.bincount(objects, depths**2 * row[regions], count) for row in shares])
    votes = votes / np.maximum(votes.sum(axis=0), 1e-9)
    second, first = np.sort(votes, axis=0)[-2:]
    kinds, uncertainty = votes.argmax(axis=0)[objects], (1 - (first - second))[objects]

    is_deep = depths > _CORE * rules.usual_area ** (1 / ndim) / 1.7
    ballots = shares.argmax(axis=0)[regions] * count + objects
    cores = np.bincount(ballots[is_deep], minlength=votes.size).reshape(votes.shape)
    has_core = cores * parts.sides.prod() > 0.7 * (1 - _CORE) ** ndim * rules.usual_area
    is_mixed = ((has_core.sum(axis=0) > 1) & (parts.areas > _SEVERAL * rules.usual_area))[objects]
    kinds[is_mixed] = (shares[:, regions[is_mixed]] * has_core[:, objects[is_mixed]]).argmax(axis=0)
    return kinds, uncertainty
