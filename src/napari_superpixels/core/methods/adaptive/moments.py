"""Each region's moments: all that a Gaussian model of it needs, in a form that adds up.

A row holds the size, the sums of physical z, y and x, the sum of each feature, and the sums of
products of features (the lower triangle, row by row).
"""

import numpy as np

from ...grid.jit import inline, kernel, unrolled
from ...grid.lanes import LANES, load, spread, store, total
from ...grid.members import Members, find_members
from ...image.scene import Scene
from ...typing import Array

_BATCH = 1024


def region_moments(scene: Scene, labels: Array, count: int) -> Array:
    """One row for each label from 0, whose own row is empty."""
    grid, channels = scene.grid, len(scene.features)
    members = find_members(grid, labels, count, scene.pool)
    moments = np.zeros((count + 1, 4 + channels * (channels + 3) // 2))

    def gather(low: int, high: int) -> None:
        values = np.empty((channels, _BATCH + grid.row + 2 * LANES), np.float32)
        _gather(
            scene.features, unrolled(channels), members, grid.plane, grid.row, grid.spacing, low,
            high, values, moments,
        )  # fmt: skip

    scene.pool.split(gather, 0, count, grid.size)
    return moments


@kernel
def _gather(
    features: Array,
    channels: tuple[int, ...],
    members: Members,
    plane: int,
    row: int,
    spacing: Array,
    low: int,
    high: int,
    values: Array,
    moments: Array,
) -> None:
    # Runs are short, so a batch of them is copied together and summed in long loops.
    count = len(channels) or len(features)
    for k in range(low, high):
        sums, held, end = moments[k + 1], 0, np.uint64(members.first[k + 1])
        size = sum_z = sum_y = twice_x = np.int64(0)
        for run in range(np.uint64(members.first[k]), end):
            start = np.int64(members.starts[run])
            length = members.stops[run] - start
            z, rest = divmod(np.uint32(start), np.uint32(plane))
            y, x = divmod(rest, np.uint32(row))
            size += length
            sum_z += length * np.int64(z)
            sum_y += length * np.int64(y)
            twice_x += length * (2 * np.int64(x) + length - 1)
            for i in range(0, length, LANES):
                for channel in range(count):
                    store(values[channel], held + i, load(features[channel], start + i), LANES)
            held += length
            if held >= _BATCH or run + np.uint64(1) == end:
                _add_batch(values, count, held, sums[4:])
                held = 0
        sums[0], sums[1] = size, sum_z * spacing[0]
        sums[2], sums[3] = sum_y * spacing[1], twice_x * spacing[2] / 2


@inline
def _add_batch(values: Array, count: int, held: int, sums: Array) -> None:
    zeros, column = spread(np.float32(0)), count
    for one in range(count):
        store(values[one], held, zeros, LANES)
    for one in range(count):
        added = zeros
        for i in range(0, held, LANES):
            added = added + load(values[one], i)
        sums[one] += total(added)
        for other in range(one + 1):
            added = zeros
            for i in range(0, held, LANES):
                added = added + load(values[one], i) * load(values[other], i)
            sums[column] += total(added)
            column += 1
