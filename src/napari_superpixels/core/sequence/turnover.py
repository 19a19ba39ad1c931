"""Which carried regions retire, where new ones start, and each one's seed.

The guide is the method's own result for the frame alone. A guide region that holds no carried
seed is a place for a new region, and one that holds two has a region to spare.
"""

from typing import NamedTuple

import numpy as np

from ..grid.neighbours import find_contacts
from ..image.scene import Scene
from ..methods.seeding import islands_without
from ..typing import Array
from .typical import RegionMeans, fit_regions

_COLLAPSED = 0.2  # of its size at birth


class Turnover(NamedTuple):
    survivors: Array  # their carried labels
    seeds: Array  # the survivors', and then those of the new regions
    upset: Array  # carried labels that retire or give up room


def no_turnover(
    scene: Scene, old: RegionMeans, count: int, birth_sizes: Array, changed: Array
) -> Turnover | None:
    """The plan that keeps every carried region, or None if one may have to start or retire."""
    if (
        changed[1:].any()
        or count != len(birth_sizes)
        or old.sizes.sum() < scene.pixels
        or (old.sizes[1:] < _COLLAPSED * birth_sizes).any()
        or len(islands_without(scene, old.seeds[1:]))
    ):
        return None
    return Turnover(np.arange(1, count + 1), old.seeds[1:], np.zeros(0, int))


def plan_turnover(
    scene: Scene, carried: Array, old: RegionMeans, guide: Array, birth_sizes: Array, changed: Array
) -> Turnover | None:
    """A plan with as many regions as the guide has, or None if too few can start or retire."""
    count = int(guide.max())
    new = fit_regions(scene, guide, scene.features, count, count)
    present = np.flatnonzero(old.sizes)
    collapsed = old.sizes < _COLLAPSED * np.append(0, birth_sizes)
    dying, costs = _retirements(scene, carried, guide, old, collapsed)
    born, gains, worths = _births(scene, carried, guide, old, new)
    worths *= changed[carried[born]]

    # Regions that left or collapsed are replaced in any case, others only by something better.
    spare = count - len(present)
    most = min(len(dying), len(born) - spare)
    deaths = max(int(np.isinf(gains).sum()) - spare, -spare, min(int((costs < 0).sum()), most), 0)
    if deaths > most:
        return None
    needed = spare + deaths
    optional = needed + np.argsort(-worths[needed:], kind="stable")[: most - deaths]
    optional = optional[worths[optional] > costs[deaths:most]]
    deaths += len(optional)
    survivors, born = (
        np.setdiff1d(present, dying[:deaths]),
        np.append(born[:needed], born[optional]),
    )
    upset = np.concatenate([dying[:deaths], carried[born]])
    return Turnover(survivors, np.concatenate([old.seeds[survivors], born]), upset)


def _births(
    scene: Scene, carried: Array, guide: Array, old: RegionMeans, new: RegionMeans
) -> tuple[Array, Array, Array]:
    """Seeds for new regions, best first, and two measures of the squared error that each removes.

    The first counts position and features, and the second the features alone.
    """
    free = np.setdiff1d(np.flatnonzero(new.sizes), guide[old.seeds])
    seeds = new.seeds[free]
    errors = new.sizes[free, None] * (new.means[free] - old.means[carried[seeds]]) ** 2
    gains = errors.sum(axis=1)
    if len(bare := islands_without(scene, old.seeds)):
        islands, first = np.unique(scene.islands[seeds], return_index=True)
        gains[first[np.isin(islands, bare)]] = np.inf
    order = np.argsort(-gains, kind="stable")
    return seeds[order], gains[order], errors[order, 3:].sum(axis=1)


def _retirements(
    scene: Scene, carried: Array, guide: Array, old: RegionMeans, collapsed: Array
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
