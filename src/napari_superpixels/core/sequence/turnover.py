"""Which carried regions retire, where new ones start, and each one's seed.

The guide is the method's own result for the frame alone. A guide region that holds no carried
seed is a place for a new region, and one that holds two has a region to spare.
"""

from typing import NamedTuple

import numpy as np

from ..grid.jit import kernel
from ..grid.lanes import LANES, cast, highest, load, spread, steps, total, where
from ..grid.members import Members, find_members, member_sizes
from ..grid.neighbours import find_contacts
from ..grid.pixels import place
from ..image.scene import Scene
from ..methods.seeding import islands_without
from ..typing import Array

_STRETCH = 10.0  # a region's width counts as this much difference in the features

_COLLAPSED = 0.2  # of its size at birth


class RegionFit(NamedTuple):
    """Each region's size, mean and seed, in the row of its label."""

    sizes: Array
    means: Array  # of z, y and x, weighted, and then of the features
    seeds: Array  # each one's most typical pixel


def fit_regions(scene: Scene, labels: Array, looks: Array, last: int, count: int) -> RegionFit:
    """Measure labels 1 to `last`. The frame's `count` of regions sets the weight of position.

    A seed is near its region's centre, and like its mean of `looks`. So where the flow falls
    short, the seed still lands on what the region used to show.
    """
    grid, channels = scene.grid, len(looks)
    members = find_members(grid, labels, last, scene.pool)
    sizes = np.append(0, member_sizes(members))
    fit = RegionFit(sizes, np.zeros((last + 1, 3 + channels)), np.zeros(last + 1, np.int64))
    weights = grid.spacing * _STRETCH / scene.pitch(count)

    def find(low: int, high: int) -> None:
        look = np.empty(channels, np.float32)
        _fit(members, scene.features, looks, grid.plane, grid.row, weights, low, high, look, fit)

    scene.pool.split(find, 0, last, grid.size)
    return fit


@kernel
def _fit(
    members: Members,
    features: Array,
    looks: Array,
    plane: int,
    row: int,
    weights: Array,
    low: int,
    high: int,
    look: Array,
    fit: RegionFit,
) -> None:
    f, (first, starts, stops) = np.float32, members
    for k in range(low, high):
        mean, size = fit.means[k + 1], max(fit.sizes[k + 1], 1)
        for run in range(first[k], first[k + 1]):
            length, (z, y, x) = stops[run] - starts[run], place(starts[run], plane, row)
            mean[0] += length / size * weights[0] * z
            mean[1] += length / size * weights[1] * y
            mean[2] += length / size * weights[2] * (x + (length - 1) / 2)
        for channel in range(len(features)):
            now = before = spread(f(0))
            for run in range(first[k], first[k + 1]):
                for p in range(starts[run], stops[run], LANES):
                    now = now + where(steps() < stops[run] - p, load(features[channel], p), 0)
                    before = before + where(steps() < stops[run] - p, load(looks[channel], p), 0)
            mean[3 + channel], look[channel] = total(now) / size, total(before) / size

        least, pixels = spread(f(np.inf)), spread(np.int32(0))
        for run in range(first[k], first[k + 1]):
            z, y, x = place(starts[run], plane, row)
            away = (z * weights[0] - mean[0]) ** 2 + (y * weights[1] - mean[1]) ** 2
            for p in range(starts[run], stops[run], LANES):
                along = cast(steps() + (x + p - starts[run]), f) * weights[2] - mean[2]
                misfit = along * along + away
                for channel in range(len(features)):
                    change = load(features[channel], p) - look[channel]
                    misfit = misfit + change * change
                better = (misfit < least) & (steps() < stops[run] - p)
                least, pixels = where(better, misfit, least), where(better, steps() + p, pixels)
        fit.seeds[k + 1] = highest(where(0 - least == highest(0 - least), pixels, 0))


class Turnover(NamedTuple):
    survivors: Array  # their carried labels
    seeds: Array  # the survivors', and then those of the new regions
    upset: Array  # carried labels that retire or give up room


def no_turnover(
    scene: Scene, old: RegionFit, count: int, birth_sizes: Array, changed: Array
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
    scene: Scene, carried: Array, old: RegionFit, guide: Array, birth_sizes: Array, changed: Array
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
    survivors = np.setdiff1d(present, dying[:deaths])
    born = np.append(born[:needed], born[optional])
    upset = np.concatenate([dying[:deaths], carried[born]])
    return Turnover(survivors, np.concatenate([old.seeds[survivors], born]), upset)


def _births(
    scene: Scene, carried: Array, guide: Array, old: RegionFit, new: RegionFit
) -> tuple[Array, Array, Array]:
    """Seeds for new regions, best first, and two measures of the squared error that each removes.

    The first counts position and features, and the second the features alone.
    """
    is_free = new.sizes > 0
    is_free[guide[old.seeds]] = False
    free = np.flatnonzero(is_free)
    seeds = new.seeds[free]
    errors = new.sizes[free, None] * (new.means[free] - old.means[carried[seeds]]) ** 2
    gains = errors.sum(axis=1)
    bare = islands_without(scene, old.seeds)
    if len(bare):
        islands, first = np.unique(scene.islands[seeds], return_index=True)
        gains[first[np.isin(islands, bare)]] = np.inf
    order = np.argsort(-gains, kind="stable")
    return seeds[order], gains[order], errors[order, 3:].sum(axis=1)


def _retirements(
    scene: Scene, carried: Array, guide: Array, old: RegionFit, collapsed: Array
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
