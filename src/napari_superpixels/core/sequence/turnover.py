"""Which carried regions retire, where new ones start, and each one's seed."""

from typing import NamedTuple

import numpy as np

from ..grid.jit import Array
from ..grid.members import find_members, member_pixels, member_sizes
from ..grid.neighbours import find_contacts
from ..image.scene import Scene
from ..methods.seeding import island_centres, islands_without
from .motion import T

_COLLAPSED = 0.2  # of its size at birth


class Turnover(NamedTuple):
    survivors: Array  # their carried labels
    seeds: Array  # the survivors', and then those of the new regions
    upset: Array  # carried labels that retire or give up room


class _Fit(NamedTuple):
    """Regions as points in features and position. Rows count from label 0."""

    pixels: Array  # label by label
    first: Array  # where each label begins in `pixels`
    sizes: Array
    means: Array
    misfits: Array  # of `pixels`: the squared distance from the mean


def plan_turnover(
    scene: Scene, carried: Array, birth_sizes: Array, changed: Array, count: int
) -> Turnover | None:
    """Seeds for exactly `count` regions, or None if the carried ones cannot supply them."""
    fit = _fit(scene, carried, len(birth_sizes), count)
    present = np.flatnonzero(fit.sizes)
    seeds = np.zeros(len(fit.sizes), np.int64)
    seeds[present] = _most_typical(fit, present)
    errors = np.zeros(len(fit.sizes))
    errors[present] = np.add.reduceat(fit.misfits, fit.first[present])
    born = island_centres(scene, islands_without(scene, seeds[present]))

    collapsed = fit.sizes < _COLLAPSED * np.append(0, birth_sizes)
    dying, costs, heirs = _retirements(scene, carried, fit, seeds, collapsed)
    parents = np.setdiff1d(np.flatnonzero((fit.sizes > 1) & ~collapsed), heirs[costs < 0])
    parents = parents[np.argsort(-errors[parents] * (1 + changed[parents]), kind="stable")]

    spare = count - len(present) - len(born)
    deaths = max(-spare, 0)
    # Go on while a region has collapsed, or splitting a changed one gains far more than it costs.
    while deaths < len(dying) and spare + deaths < len(parents):
        parent = parents[spare + deaths]
        if costs[deaths] >= 0 and not (
            changed[parent] and errors[parent] > T["swap"] * costs[deaths]
        ):
            break
        deaths += 1
    dying = dying[:deaths]
    parents = parents[~np.isin(parents, dying)][: spare + len(dying)]
    if len(dying) < deaths or len(parents) < spare + deaths:
        return None
    survivors = np.setdiff1d(present, dying)
    children = np.array([_outlying(fit, parent, seeds[parent]) for parent in parents], np.int64)
    return Turnover(
        survivors,
        np.concatenate([seeds[survivors], born, children]),
        np.concatenate([dying, parents]),
    )


def _fit(scene: Scene, carried: Array, labels: int, count: int) -> _Fit:
    members = find_members(scene.grid, carried, labels, scene.pool)
    pixels, sizes = member_pixels(members), np.append(0, member_sizes(members))
    first, present = np.cumsum(sizes) - sizes, sizes > 0
    weights = scene.grid.spacing * np.sqrt(T["pw"]) / scene.pitch(count)
    places = np.unravel_index(pixels, scene.grid.padded)
    means, misfits = np.zeros((len(sizes), len(scene.features) + 3)), np.zeros(len(pixels))
    for column in range(means.shape[1]):
        values = (
            places[column] * weights[column] if column < 3 else scene.features[column - 3, pixels]
        )
        means[present, column] = np.add.reduceat(values, first[present]) / sizes[present]
        misfits += (values - np.repeat(means[:, column], sizes)) ** 2
    return _Fit(pixels, first, sizes, means, misfits)


def _most_typical(fit: _Fit, present: Array) -> Array:
    least = np.minimum.reduceat(fit.misfits, fit.first[present])
    best = np.flatnonzero(fit.misfits == np.repeat(least, fit.sizes[present]))
    return fit.pixels[best[np.searchsorted(best, fit.first[present])]]


def _outlying(fit: _Fit, label: int, seed: int) -> int:
    """A pixel that its region explains badly, though not the worst, which may be a speck."""
    own = slice(fit.first[label], fit.first[label] + fit.sizes[label])
    others = fit.pixels[own] != seed
    order = np.argsort(fit.misfits[own][others], kind="stable")
    return int(fit.pixels[own][others][order[int(T["pct"] * len(order))]])


def _retirements(
    scene: Scene, carried: Array, fit: _Fit, seeds: Array, collapsed: Array
) -> tuple[Array, Array, Array]:
    """Regions that a neighbour could take over, cheapest first, with that cost and neighbour.

    A collapsed region's cost is negative. No neighbour named here is itself among the regions.
    """
    pairs = find_contacts(scene.grid, carried, None, scene.pool).pairs.T
    if len(scene.islands):
        pairs = pairs[:, scene.islands[seeds[pairs[0]]] == scene.islands[seeds[pairs[1]]]]
    small, large = np.where(fit.sizes[pairs[0]] <= fit.sizes[pairs[1]], pairs, pairs[::-1])
    costs = ((fit.means[small] - fit.means[large]) ** 2).sum(axis=1)
    costs /= 1 / fit.sizes[small] + 1 / fit.sizes[large]
    costs[collapsed[small]] = -1
    chosen, taken = [], set()
    for index in np.argsort(costs, kind="stable").tolist():
        if small[index] not in taken and large[index] not in taken:
            taken |= {small[index], large[index]}
            chosen.append(index)
    return small[chosen], costs[chosen], large[chosen]
