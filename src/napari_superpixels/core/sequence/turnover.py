"""Which carried regions retire, where new ones start, and each one's seed.

The guide is the method's own result for the frame alone. A guide region that holds no carried
seed is a place for a new region, and one that holds two has a region to spare.
"""

from typing import NamedTuple

import numpy as np

from ..grid.jit import Array
from ..grid.members import find_members, member_pixels, member_sizes
from ..grid.neighbours import find_contacts
from ..image.scene import Scene
from ..methods.seeding import islands_without

_COLLAPSED = 0.2  # of its size at birth
_STRETCH = 10.0  # a region's width counts as this much difference in the features


class Turnover(NamedTuple):
    survivors: Array  # their carried labels
    seeds: Array  # the survivors', and then those of the new regions
    upset: Array  # carried labels that retire or give up room


class _Fit(NamedTuple):
    """Regions as points in position and features. Rows count from label 0."""

    sizes: Array
    means: Array
    seeds: Array  # each one's most typical pixel


def plan_turnover(
    scene: Scene, carried: Array, guide: Array, birth_sizes: Array, changed: Array, count: int
) -> Turnover | None:
    """Seeds for exactly `count` regions, or None if the carried ones cannot supply them."""
    old, new = _fit(scene, carried, len(birth_sizes), count), _fit(scene, guide, count, count)
    present = np.flatnonzero(old.sizes)
    collapsed = old.sizes < _COLLAPSED * np.append(0, birth_sizes)
    dying, costs = _retirements(scene, carried, guide, old, collapsed)
    born, gains = _births(scene, carried, guide, old, new, changed)

    spare = count - len(present)
    deaths = max(int(np.isinf(gains).sum()) - spare, -spare, 0)
    while deaths < min(len(dying), len(born) - spare) and (
        costs[deaths] < 0 or gains[spare + deaths] > costs[deaths]
    ):
        deaths += 1
    if deaths > min(len(dying), len(born) - spare):
        return None
    survivors, born = np.setdiff1d(present, dying[:deaths]), born[: spare + deaths]
    upset = np.concatenate([dying[:deaths], carried[born]])
    return Turnover(survivors, np.concatenate([old.seeds[survivors], born]), upset)


def _fit(scene: Scene, labels: Array, last: int, count: int) -> _Fit:
    members = find_members(scene.grid, labels, last, scene.pool)
    pixels, sizes = member_pixels(members), np.append(0, member_sizes(members))
    present = sizes > 0
    first = (np.cumsum(sizes) - sizes)[present]
    weights = scene.grid.spacing * _STRETCH / scene.pitch(count)
    places = np.unravel_index(pixels, scene.grid.padded)
    columns = [place * np.float32(weight) for place, weight in zip(places, weights, strict=True)]
    columns += [values[pixels] for values in scene.features]
    means, misfits = np.zeros((len(sizes), len(columns))), np.zeros(len(pixels))
    for index, values in enumerate(columns):
        means[present, index] = np.add.reduceat(values, first, dtype=float) / sizes[present]
        misfits += (values - np.repeat(means[:, index], sizes)) ** 2
    best = np.flatnonzero(misfits == np.repeat(np.minimum.reduceat(misfits, first), sizes[present]))
    seeds = np.zeros(len(sizes), np.int64)
    seeds[present] = pixels[best[np.searchsorted(best, first)]]
    return _Fit(sizes, means, seeds)


def _births(
    scene: Scene, carried: Array, guide: Array, old: _Fit, new: _Fit, changed: Array
) -> tuple[Array, Array]:
    """Seeds for new regions, best first, and the squared error that each would remove."""
    free = np.setdiff1d(np.flatnonzero(new.sizes), guide[old.seeds])
    seeds = new.seeds[free]
    hosts = carried[seeds]
    gains = new.sizes[free] * ((new.means[free] - old.means[hosts]) ** 2).sum(axis=1)
    gains *= changed[hosts]
    if len(bare := islands_without(scene, old.seeds)):
        islands, first = np.unique(scene.islands[seeds], return_index=True)
        gains[first[np.isin(islands, bare)]] = np.inf
    order = np.argsort(-gains, kind="stable")
    return seeds[order], gains[order]


def _retirements(
    scene: Scene, carried: Array, guide: Array, old: _Fit, collapsed: Array
) -> tuple[Array, Array]:
    """Regions that a neighbour, itself not among them, could take over, and the error it adds.

    They come cheapest first: the collapsed at -1, and at infinity those that the guide keeps.
    """
    pairs = find_contacts(scene.grid, carried, None, scene.pool).pairs.T
    if len(scene.islands):
        islands = scene.islands[old.seeds[pairs]]
        pairs = pairs[:, islands[0] == islands[1]]
    small, large = np.where(old.sizes[pairs[0]] <= old.sizes[pairs[1]], pairs, pairs[::-1])
    errors = ((old.means[small] - old.means[large]) ** 2).sum(axis=1)
    errors /= 1 / old.sizes[small] + 1 / old.sizes[large]
    to_spare = guide[old.seeds[small]] == guide[old.seeds[large]]
    costs = np.where(collapsed[small], -1, np.where(to_spare, errors, np.inf))
    chosen: list[int] = []
    taken: set[int] = set()
    for index in np.lexsort((errors, costs)).tolist():
        if small[index] not in taken and large[index] not in taken:
            taken |= {small[index], large[index]}
            chosen.append(index)
    return small[chosen], costs[chosen]
