"""Geodesic Voronoi cells by raster sweeps.

A sweep lets each row's pixels take shorter paths from the rows before it, and then runs along the
row both ways. Repeated until nothing changes, this is exact.
"""

import numpy as np

from . import scratch
from .edges import PixelGraph
from .jit import Array, Scalar, inline, kernel
from .lanes import LANES, Lanes, cast, lane, lesser, load, shift, spread, steps, store, where
from .layout import Grid, Tile
from .pool import PIXELS_PER_TASK, Pool

FAR = 1 << 30


def sweep_cells(
    graph: PixelGraph, usable: Array, seeds: Array, pitch: float, pool: Pool, rounds: int = 1
) -> tuple[Array, Array]:
    """Labels and distances after `rounds` down-and-up sweeps.

    Unreached pixels have the label `len(seeds) + 1`, and unusable ones 0.
    """
    grid = graph.grid
    labels, distances = scratch.empty(grid.size, np.int32), scratch.empty(grid.size, np.int32)

    def reset(low: int, high: int) -> None:
        _reset(usable[low:], len(seeds) + 1, labels[low:high], distances[low:])

    def sweep(tile: Tile) -> None:
        _sweep(labels, distances, usable, graph.lengths, grid.offsets, grid.plane, grid.row, tile)

    pool.split(reset, 0, grid.size, grid.size // 4)
    labels[seeds], distances[seeds] = np.arange(1, len(seeds) + 1), 0
    groups = _tile_groups(grid, pitch)
    # The first tiles have not heard from the seeds in the others, so they run once more.
    for tiles in groups * rounds + groups[-2::-1]:
        pool.map(sweep, tiles)
    return labels, distances


def _tile_groups(grid: Grid, pitch: float) -> list[list[Tile]]:
    # A cell spans at most two tiles along an axis, so one round carries it across.
    depth = min(max(int(2 * pitch / grid.spacing[0]), 8), grid.shape[0])
    height = max(int(3 * pitch / grid.spacing[1]), PIXELS_PER_TASK // (depth * grid.row), 8)
    return grid.tiles(grid.shape[0] if grid.size < 2 * PIXELS_PER_TASK else depth, height)


@kernel
def _reset(usable: Array, unreached: int, labels: Array, distances: Array) -> None:
    for i in range(len(labels)):
        labels[i], distances[i] = unreached * usable[i], FAR


@kernel
def _sweep(
    labels: Array,
    distances: Array,
    usable: Array,
    lengths: Array,
    offsets: Array,
    plane: int,
    row: int,
    tile: Tile,
) -> None:
    z0, z1, y0, y1 = tile
    width, height, along = row - 2, y1 - y0, lengths[0]
    rows = (z1 - z0) * height
    for turn in range(2 * rows):
        down = turn < rows
        index = turn if down else 2 * rows - 1 - turn
        start = (z0 + index // height) * plane + (y0 + index % height) * row + 1
        stop = start + width
        nearest, owner = np.int32(FAR), np.int32(0)
        for p in range(start, stop, LANES):
            distance, label = load(distances, p), load(labels, p)
            for edge in range(1, len(offsets)):
                q = p - offsets[edge] if down else p + offsets[edge]
                through = load(distances, q) + cast(load(lengths[edge], max(p, q)), np.int32)
                distance, label = _nearer(distance, label, through, load(labels, q))
            distance, label = _run(distance, label, load(along, p), 1, nearest, owner)
            nearest, owner = lane(distance, LANES - 1), lane(label, LANES - 1)
            store(distances, p, distance, stop - p)
            store(labels, p, label, stop - p)
        nearest = np.int32(FAR)
        for p in range(start + (width - 1) // LANES * LANES, start - 1, -LANES):
            distance = where(steps() < stop - p, load(distances, p), FAR)
            distance, label = _run(
                distance, load(labels, p), load(along, p + 1), -1, nearest, owner
            )
            nearest, owner = lane(distance, 0), lane(label, 0)
            inside = load(usable, p)  # no path leaves the mask for longer than its row
            store(distances, p, where(inside, distance, FAR), stop - p)
            store(labels, p, where(inside, label, 0), stop - p)


@inline
def _run(
    distance: Lanes, label: Lanes, lengths: Lanes, way: int, before: Scalar, owner: Scalar
) -> tuple[Lanes, Lanes]:
    """Take the paths that run one way along the lanes, from them or from the pixel before them."""
    lengths = cast(lengths, np.int32)
    distance, label, lengths = _leap(distance, label, lengths, way)
    distance, label, lengths = _leap(distance, label, lengths, 2 * way)
    distance, label, lengths = _leap(distance, label, lengths, 4 * way)
    distance, label, lengths = _leap(distance, label, lengths, 8 * way)
    return _nearer(distance, label, lengths + before, spread(owner))


@inline
def _leap(distance: Lanes, label: Lanes, lengths: Lanes, by: int) -> tuple[Lanes, Lanes, Lanes]:
    """Take the paths from `by` lanes back, whose lengths these are, and double the reach."""
    through = shift(distance, by, FAR) + lengths
    distance, label = _nearer(distance, label, through, shift(label, by, 0))
    return distance, label, lengths + shift(lengths, by, 0)


@inline
def _nearer(distance: Lanes, label: Lanes, other: Lanes, its_label: Lanes) -> tuple[Lanes, Lanes]:
    return lesser(other, distance), where(other < distance, its_label, label)
