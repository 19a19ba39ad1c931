"""Geodesic Voronoi cells by raster sweeps.

A sweep lets each row's pixels take shorter paths from the rows before it, and then runs along the
row both ways. Repeated until nothing changes, this is exact.
"""

from functools import partial

import numpy as np

from ..typing import Array
from . import scratch
from .edges import PixelGraph
from .jit import inline, kernel
from .lanes import LANES, Lanes, cast, lane, lesser, load, shift, spread, steps, store, where
from .layout import Grid, Patch, Tile
from .pool import PIXELS_PER_TASK

FAR = 1 << 30


def sweep_cells(
    graph: PixelGraph, seeds: Array, pitch: float, rounds: int = 1
) -> tuple[Array, Array]:
    """Labels and distances after `rounds` down-and-up sweeps.

    Unreached pixels have the label `len(seeds) + 1`, and unusable ones 0.
    """
    grid, usable, pool = graph.grid, graph.usable, graph.pool
    labels, distances = scratch.empty(grid.size, np.int32), scratch.empty(grid.size, np.int32)

    def sweep(tile: Tile) -> None:
        lengths = graph.around(tile)
        _sweep(labels, distances, usable, lengths, grid.moves, grid.plane, grid.row, tile)

    pool.split(partial(_reset, usable, seeds, labels, distances), 0, grid.size, grid.size // 4)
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
def _reset(
    usable: Array, seeds: Array, labels: Array, distances: Array, low: int, high: int
) -> None:
    unreached = np.int32(len(seeds) + 1)
    for p in range(np.uint64(low), np.uint64(high)):
        labels[p], distances[p] = unreached if usable[p] else np.int32(0), FAR
    for k in range(len(seeds)):
        if low <= seeds[k] < high:
            labels[seeds[k]], distances[seeds[k]] = k + 1, 0


@kernel
def _sweep(
    labels: Array,
    distances: Array,
    usable: Array,
    lengths: Patch,
    moves: Array,
    plane: int,
    row: int,
    tile: Tile,
) -> None:
    z0, z1, y0, y1 = tile
    along, far = lengths.values[0], spread(np.int32(FAR))
    for way in (1, -1):
        for z in range(z0, z1):
            for y in range(y0, y1):
                at_z, at_y = (z, y) if way > 0 else (z0 + z1 - 1 - z, y0 + y1 - 1 - y)
                start = at_z * plane + at_y * row + 1
                local = at_z * (lengths.plane - plane) - lengths.origin  # from p to its lengths
                p, stop, nearest, owner = start, start + row - 2, far, far
                while p < stop:
                    distance, label = load(distances, p), load(labels, p)
                    for first in range(1, len(moves), 3):  # three edges to each earlier row
                        slices, rows = moves[first, 0], moves[first, 1] * row
                        middle = p - way * (slices * plane + rows)
                        later = p + local + (way < 0) * (slices * lengths.plane + rows)
                        for dx in range(-1, 2):
                            length = load(
                                lengths.values[np.uint64(first + 1 + dx)], later + (way < 0) * dx
                            )
                            q = middle - way * dx
                            through = load(distances, q) + cast(length, np.int32)
                            distance, label = _nearer(distance, label, through, load(labels, q))
                    distance, label = _run(
                        distance, label, load(along, p + local), 1, nearest, owner
                    )
                    nearest, owner = spread(lane(distance, 15)), spread(lane(label, 15))
                    store(distances, p, distance, stop - p)
                    store(labels, p, label, stop - p)
                    p += LANES
                nearest = far
                while p > start:
                    p -= LANES
                    distance = where(steps() < stop - p, load(distances, p), FAR)
                    distance, label = _run(
                        distance, load(labels, p), load(along, p + local + 1), -1, nearest, owner
                    )
                    nearest, owner = spread(lane(distance, 0)), spread(lane(label, 0))
                    inside = load(usable, p)  # no path leaves the mask for longer than its row
                    store(distances, p, where(inside, distance, FAR), stop - p)
                    store(labels, p, where(inside, label, 0), stop - p)


@inline
def _run(
    distance: Lanes, label: Lanes, lengths: Lanes, way: int, before: Lanes, owner: Lanes
) -> tuple[Lanes, Lanes]:
    """Take the paths that run one way along the lanes, from them or from the pixel before them."""
    lengths = cast(lengths, np.int32)
    distance, label, lengths = _leap(distance, label, lengths, way)
    distance, label, lengths = _leap(distance, label, lengths, 2 * way)
    distance, label, lengths = _leap(distance, label, lengths, 4 * way)
    distance, label, lengths = _leap(distance, label, lengths, 8 * way)
    return _nearer(distance, label, lengths + before, owner)


@inline
def _leap(distance: Lanes, label: Lanes, lengths: Lanes, by: int) -> tuple[Lanes, Lanes, Lanes]:
    """Take the paths from `by` lanes back, whose lengths these are, and double the reach."""
    through = shift(distance, by, FAR) + lengths
    distance, label = _nearer(distance, label, through, shift(label, by, 0))
    return distance, label, lengths + shift(lengths, by, 0)


@inline
def _nearer(distance: Lanes, label: Lanes, other: Lanes, its_label: Lanes) -> tuple[Lanes, Lanes]:
    return lesser(other, distance), where(other < distance, its_label, label)
