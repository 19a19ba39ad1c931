"""Regions as points in position and features, each with its most typical pixel."""

from typing import NamedTuple

import numpy as np

from ..grid.jit import summing_kernel
from ..grid.members import Members, find_members, member_sizes
from ..image.scene import Scene
from ..typing import Array

_STRETCH = 10.0  # a region's width counts as this much difference in the features


class RegionMeans(NamedTuple):
    """Each region's size, mean and seed, in the row of its label."""

    sizes: Array
    means: Array  # of z, y and x, weighted, and then of the features
    seeds: Array  # each one's most typical pixel


def fit_regions(scene: Scene, labels: Array, looks: Array, last: int, count: int) -> RegionMeans:
    """Measure labels 1 to `last`. The frame's `count` of regions sets the weight of position.

    A seed is near its region's centre, and like its mean of `looks`. So where the flow falls
    short, the seed still lands on what the region used to show.
    """
    grid, channels = scene.grid, len(looks)
    members = find_members(grid, labels, last, scene.pool)
    sizes = np.append(0, member_sizes(members))
    fit = RegionMeans(sizes, np.zeros((last + 1, 3 + channels)), np.zeros(last + 1, np.int64))
    weights = grid.spacing * _STRETCH / scene.pitch(count)

    def find(low: int, high: int) -> None:
        look, misfits = np.empty(channels, np.float32), np.empty(grid.row, np.float32)
        layout = grid.plane, grid.row
        _fit(members, scene.features, looks, layout, weights, low, high, look, misfits, fit)

    scene.pool.split(find, 0, last, grid.size)
    return fit


@summing_kernel
def _fit(
    members: Members,
    features: Array,
    looks: Array,
    layout: tuple[int, int],
    weights: Array,
    low: int,
    high: int,
    look: Array,
    misfits: Array,
    fit: RegionMeans,
) -> None:
    plane, row = layout
    for k in range(low, high):
        mean, size = fit.means[k + 1], max(fit.sizes[k + 1], 1)
        look[:] = 0
        for run in range(members.first[k], members.first[k + 1]):
            start, stop = members.starts[run], members.stops[run]
            share = (stop - start) / size
            mean[0] += share * weights[0] * (start // plane)
            mean[1] += share * weights[1] * (start % plane // row)
            mean[2] += share * weights[2] * (start % row + (stop - start - 1) / 2)
            for channel in range(len(features)):
                now, before = features[channel, start:stop], looks[channel, start:stop]
                total = earlier = np.float32(0)
                for i in range(len(now)):
                    total += now[i]
                    earlier += before[i]
                mean[3 + channel] += total / size
                look[channel] += earlier / size

        least = np.inf
        for run in range(members.first[k], members.first[k + 1]):
            start, stop = members.starts[run], members.stops[run]
            away = (start // plane * weights[0] - mean[0]) ** 2
            away += (start % plane // row * weights[1] - mean[1]) ** 2
            if away >= least:
                continue
            left = start % row * weights[2] - mean[2]
            for i in range(stop - start):
                misfits[i] = away + (left + i * weights[2]) ** 2
            for channel in range(len(features)):
                now = features[channel, start:stop]
                for i in range(len(now)):
                    misfits[i] += (now[i] - look[channel]) * (now[i] - look[channel])
            for i in range(stop - start):
                if misfits[i] < least:
                    least, fit.seeds[k + 1] = misfits[i], start + i
