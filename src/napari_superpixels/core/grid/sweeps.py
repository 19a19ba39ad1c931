"""Geodesic Voronoi cells by raster sweeps.

A pixel's key holds its distance in the high 32 bits and its seed's label in the low 32, so one
`min` updates both. A sweep takes each row's keys from the rows before it, which vectorises, and
then runs along the row both ways. Repeated until nothing changes, this is exact.
"""

import numpy as np

from .edges import Graph
from .jit import Array, inline, kernel
from .layout import Grid
from .pool import PIXELS_PER_TASK, Pool

FAR = 1 << 62


def sweep_keys(graph: Graph, seeds: Array, pitch: float, rounds: int, pool: Pool) -> Array:
    """Keys after `rounds` down-and-up sweeps. Unreached pixels have label `len(seeds) + 1`."""
    grid = graph.grid
    keys = np.empty(grid.size, np.int64)
    pool.split(lambda low, high: keys[low:high].fill(FAR + len(seeds) + 1), 0, grid.size)
    keys[seeds] = np.arange(1, len(seeds) + 1)

    def sweep(tile: tuple[int, int, int, int]) -> None:
        _sweep_tile(keys, graph.lengths, grid.offsets, grid.plane, grid.row, *tile)

    groups = _tile_groups(grid, pitch)
    for _ in range(rounds):
        for tiles in groups:
            pool.map(sweep, tiles)
    if rounds == 1:  # the first tiles have not yet heard from the seeds in the others
        for tiles in groups[-2::-1]:
            pool.map(sweep, tiles)
    return keys


def key_labels(keys: Array, usable: Array, pool: Pool) -> Array:
    """The labels in keys, with 0 on unusable pixels."""
    labels = np.empty(len(keys), np.int32)
    pool.split(lambda low, high: _labels(keys[low:], usable[low:], labels[low:high]), 0, len(keys))
    return labels


def _tile_groups(grid: Grid, pitch: float) -> list[list[tuple[int, int, int, int]]]:
    # A cell spans at most two tiles along an axis, so few rounds carry it across.
    depth = min(max(int(1.5 * pitch / grid.spacing[0]), 8), grid.shape[0])
    height = max(int(1.5 * pitch / grid.spacing[1]), PIXELS_PER_TASK // (depth * grid.row), 8)
    return grid.tiles(depth, height)


@kernel
def _labels(keys: Array, usable: Array, labels: Array) -> None:
    for i in range(len(labels)):
        labels[i] = np.int32(keys[i]) * usable[i]


@kernel
def _sweep_tile(
    keys: Array,
    lengths: Array,
    offsets: Array,
    plane: int,
    row: int,
    z0: int,
    z1: int,
    y0: int,
    y1: int,
) -> None:
    width, height = row - 2, y1 - y0
    rows = (z1 - z0) * height
    for turn in range(2 * rows):
        down = turn < rows
        index = turn if down else 2 * rows - 1 - turn
        start = (z0 + index // height) * plane + (y0 + index % height) * row + 1
        here = keys[start : start + width]
        # After the step along the row, offsets come in threes that lead to one other row.
        for edge in range(1, len(offsets), 3):
            other = start - offsets[edge + 1] if down else start + offsets[edge + 1]
            if down:
                left, right = lengths[edge + 2, start:], lengths[edge, start:]
                middle = lengths[edge + 1, start:]
            else:
                left, right = lengths[edge, other - 1 :], lengths[edge + 2, other + 1 :]
                middle = lengths[edge + 1, other:]
            _take_from_row(here, keys[other - 1 :], left, middle, right)
        _run_along_row(here, lengths[0, start:])


@inline
def _take_from_row(here: Array, there: Array, left: Array, middle: Array, right: Array) -> None:
    for x in range(len(here)):
        here[x] = min(
            min(here[x], there[x] + (np.int64(left[x]) << 32)),
            min(
                there[x + 1] + (np.int64(middle[x]) << 32),
                there[x + 2] + (np.int64(right[x]) << 32),
            ),
        )


@inline
def _run_along_row(here: Array, lengths: Array) -> None:
    # Each direction is a chain of dependent steps; in one loop the two overlap in the CPU.
    end = len(here) - 1
    rightward, leftward = here[0], here[end]
    for x in range(1, end + 1):
        rightward = min(here[x], rightward + (np.int64(lengths[x]) << 32))
        here[x] = rightward
        back = np.uint64(end - x)
        leftward = min(here[back], leftward + (np.int64(lengths[back + np.uint64(1)]) << 32))
        here[back] = leftward
