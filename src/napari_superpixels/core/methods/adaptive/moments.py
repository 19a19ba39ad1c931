"""Each region's moments: all that a Gaussian model of it needs, in a form that adds up.

A row holds the size, the sums of physical z, y and x, the sum of each feature, and the sums of
products of features (the lower triangle, row by row).
"""

import numpy as np

from ...grid.jit import Array, kernel, summing_kernel
from ...grid.members import Members, find_members
from ...image.scene import Scene

_BATCH = 1024


def region_moments(scene: Scene, labels: Array, count: int) -> Array:
    """One row for each label from 0, whose own row is empty."""
    grid, channels = scene.grid, len(scene.features)
    members = find_members(grid, labels, count, scene.pool)
    moments = np.zeros((count + 1, 4 + channels * (channels + 3) // 2))

    def gather(low: int, high: int) -> None:
        pixels = np.empty(_BATCH + grid.row + 16, np.uint32)
        values = np.empty((channels, len(pixels)), np.float32)
        _gather(
            scene.features, members, grid.plane, grid.row, grid.spacing, low, high, pixels, values,
            moments,
        )  # fmt: skip

    scene.pool.split(gather, 0, count, grid.size)
    return moments


@kernel
def _gather(
    features: Array,
    members: Members,
    plane: int,
    row: int,
    spacing: Array,
    low: int,
    high: int,
    pixels: Array,
    values: Array,
    moments: Array,
) -> None:
    # Runs are short, so a batch of them is copied together and summed in long loops.
    for k in range(low, high):
        sums, held = moments[k + 1], np.uint64(0)
        size = sum_z = sum_y = twice_x = np.int64(0)
        for run in range(members.first[k], members.first[k + 1]):
            start = np.uint32(members.starts[run])
            length = np.int64(members.stops[run] - members.starts[run])
            rest = np.uint32(start % np.uint32(plane))
            size += length
            sum_z += length * np.int64(start // np.uint32(plane))
            sum_y += length * np.int64(rest // np.uint32(row))
            twice_x += length * (2 * np.int64(rest % np.uint32(row)) + length - 1)
            for base in range(0, length, 16):
                for i in range(16):
                    pixels[held + np.uint64(base + i)] = start + base + i
            held += np.uint64(length)
            if held >= _BATCH or run == members.first[k + 1] - 1:
                _add_batch(features, pixels[:held], values, sums[4:])
                held = np.uint64(0)
        sums[0], sums[1] = size, sum_z * spacing[0]
        sums[2], sums[3] = sum_y * spacing[1], twice_x * spacing[2] / 2


@summing_kernel
def _add_batch(features: Array, pixels: Array, values: Array, sums: Array) -> None:
    column = len(features)
    for one in range(len(features)):
        source, these = features[one], values[one]
        for i in range(len(pixels)):
            these[i] = source[pixels[i]]
        total = np.float32(0)
        for i in range(len(pixels)):
            total += these[i]
        sums[one] += total
        for other in range(one + 1):
            those, total = values[other], np.float32(0)
            for i in range(len(pixels)):
                total += these[i] * those[i]
            sums[column] += total
            column += 1
