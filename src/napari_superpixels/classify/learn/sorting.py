"""Gives each object one class, where several classes are kinds of one thing."""

import numpy as np

from ...core.typing import Array
from ..features.description import Described
from ..objects.basins import distances
from ..objects.rules import ObjectRules
from ..objects.splitting import divide, join_parts

_CORE = 1 / 3  # of a usual object's radius: nearer to the rim, a bright cell looks like a dim one
_SEVERAL = 1.5  # times a large taught object, for a piece to hold more than one


def sorted_whole(
    mask: Array, described: Described, probabilities: Array, rules: ObjectRules
) -> tuple[Array, Array]:
    """For each pixel of `mask`: its object's kind, and 1 less that kind's lead.

    `probabilities` is (kinds, regions). An object's middle has most say. Only a piece that is large
    enough for several, and has the core of another kind in it, is left to its regions.
    """
    sizes, rows = described.sizes, described.rows[mask]
    pieces = join_parts(divide(mask, np.zeros(mask.shape, np.float32), sizes, rules), rules)
    objects, parts = pieces.labels[mask], pieces.parts
    depths = distances(mask, np.where(np.isinf(sizes), 1, sizes))[mask]
    shares = probabilities / np.maximum(probabilities.sum(axis=0), 1e-9)
    count, ndim = len(parts.areas), len(parts.sides)
    votes = np.array([np.bincount(objects, depths**2 * each[rows], count) for each in shares])
    votes = votes / np.maximum(votes.sum(axis=0), 1e-9)

    own = shares.argmax(axis=0)[rows]
    deep = depths > _CORE * rules.usual ** (1 / ndim) / 1.7
    cores = np.bincount((own * count + objects)[deep], minlength=votes.size).reshape(votes.shape)
    present = cores * parts.sides.prod() > 0.7 * (1 - _CORE) ** ndim * rules.usual
    mixed = (present.sum(axis=0) > 1) & (parts.areas > _SEVERAL * rules.large)
    second, first = np.sort(votes, axis=0)[-2:]
    kinds, doubt = votes.argmax(axis=0)[objects], (1 - (first - second))[objects]
    left = mixed[objects]
    kinds[left] = (shares[:, rows[left]] * present[:, objects[left]]).argmax(axis=0)
    return kinds, doubt
