"""Geodesic Voronoi cells by raster sweeps.

A sweep lets each row's pixels take shorter paths from the rows before it, and then runs along the
row both ways. Repeated until nothing changes, this is exact.
"""

from functools import lru_cache, partial

import numpy as np

from ..typing import Array, Scalar
from . import scratch
from .edges import PixelGraph
from .jit import inline, kernel
from .lanes import (
    LANES,
    Lanes,
    any_true,
    cast,
    lane,
    lesser,
    load,
    shift,
    spread,
    steps,
    store,
    where,
)
from .layout import Grid, Patch, Tile
from .pool import PIXELS_FOR_THREADS, PIXELS_PER_TASK

FAR = 1 << 30
_BARRED = 1 << 25  # the length of a step that is not allowed; a lane of them must not overflow

Rows = tuple[tuple[int, int], ...]  # as `Grid.earlier_rows`


def sweep_cells(
    graph: PixelGraph, seeds: Array, pitch: float, rounds: int = 1
) -> tuple[Array, Array]:
    """Labels and distances after `rounds` down-and-up sweeps.

    Unreached pixels have the label `len(seeds) + 1`, and unusable ones 0.
    """
    grid, usable, pool = graph.grid, graph.usable, graph.pool
    labels, distances = scratch.empty(grid.size, np.int32), scratch.empty(grid.size, np.int32)

    def sweep(again: bool, tile: Tile) -> None:
        lengths, line = graph.around(tile, again), np.empty(2 * grid.row + 3 * LANES, np.int32)
        rows = grid.earlier_rows
        _sweep(labels, distances, usable, lengths, rows, grid.plane, grid.row, tile, line)

    pool.split(partial(_reset, usable, seeds, labels, distances), 0, grid.size, grid.size // 4)
    groups = _tile_groups(grid, pitch, PIXELS_PER_TASK)
    # The first tiles have not heard from the seeds in the others, so they run once more.
    turns = groups * rounds + groups[-2::-1]
    for turn, tiles in enumerate(turns, 1):
        pool.map(partial(sweep, tiles in turns[turn:]), tiles)
    return labels, distances


def search_boxes(
    graph: PixelGraph, zones: Array, seeds: Array, boxes: Array
) -> tuple[Array, Array]:
    """Exact labels and distances, where each seed's paths stay in its box and in its zone.

    `zones` is a flat int32 label image, 0 where not usable. `boxes` is (n, 2, 3): the first and
    one past the last coordinate.
    """
    grid = graph.grid
    labels, distances, work = scratch.empty((3, grid.size), np.int32)
    _reset(graph.usable, seeds, labels, distances, 0, grid.size)
    work.fill(FAR)
    _search_boxes(
        labels, distances, zones, Patch(graph.keep(), grid.plane, 0), grid.earlier_rows, grid.row,
        seeds, boxes, work,
    )  # fmt: skip
    return labels, distances


@lru_cache(16)
def _tile_groups(grid: Grid, pitch: float, least_pixels: int) -> list[list[Tile]]:
    # A cell spans at most two tiles along an axis, so one round carries it across.
    depth = min(max(int(2 * pitch / grid.spacing[0]), 8), grid.shape[0])
    height = max(int(3 * pitch / grid.spacing[1]), least_pixels // (depth * grid.row), 8)
    # Tiles cost half as many sweeps again, which a small image of few cells does not repay.
    if grid.ndim == 2 and grid.size < PIXELS_FOR_THREADS and grid.shape[1] < 16 * pitch:
        height = grid.shape[1]
    return grid.tiles(grid.shape[0] if grid.size < 2 * least_pixels else depth, height)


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
    rows: Rows,
    plane: int,
    row: int,
    tile: Tile,
    line: Array,
) -> None:
    """`line` holds a row between its two runs, on whole cache lines, which saves a fifth."""
    z0, z1, y0, y1 = tile
    line = line[-np.int64(line.ctypes.data // line.itemsize) % LANES :]
    along, far = lengths.values[0], spread(np.int32(FAR))
    for way in (1, -1):
        for z in range(z0, z1):
            for y in range(y0, y1):
                at_z, at_y = (z, y) if way > 0 else (z0 + z1 - 1 - z, y0 + y1 - 1 - y)
                start = at_z * plane + at_y * row + 1
                local = at_z * (lengths.plane - plane) - lengths.origin  # from p to its lengths
                p, stop, nearest, owner = start, start + row - 2, far, far
                while p < stop:
                    distance, label = _from_rows(
                        labels, distances, lengths, rows, plane, row, p, local, way
                    )
                    step = cast(load(along, p + local), np.int32)
                    distance, label = _run(distance, label, step, 1, nearest, owner)
                    nearest, owner = spread(lane(distance, 15)), spread(lane(label, 15))
                    store(line, 2 * (p - start), distance, LANES)
                    store(line, 2 * (p - start) + LANES, label, LANES)
                    p += LANES
                nearest = far
                while p > start:
                    p -= LANES
                    distance = where(steps() < stop - p, load(line, 2 * (p - start)), FAR)
                    label = load(line, 2 * (p - start) + LANES)
                    step = cast(load(along, p + local + 1), np.int32)
                    distance, label = _run(distance, label, step, -1, nearest, owner)
                    nearest, owner = spread(lane(distance, 0)), spread(lane(label, 0))
                    inside = load(usable, p)  # no path leaves the mask for longer than its row
                    store(distances, p, where(inside, distance, FAR), stop - p)
                    store(labels, p, where(inside, label, 0), stop - p)


@kernel
def _search_boxes(
    labels: Array,
    distances: Array,
    zones: Array,
    lengths: Patch,
    rows: Rows,
    row: int,
    seeds: Array,
    boxes: Array,
    work: Array,
) -> None:
    """`work` holds one seed's distances at a time, and is `FAR` outside its box."""
    for k in range(len(seeds)):
        low, high = boxes[k, 0], boxes[k, 1]
        box = low[0], high[0], low[1], high[1], low[2], high[2]
        zone, way = zones[seeds[k]], 1
        work[seeds[k]], line = 0, seeds[k] - seeds[k] % row
        _run_row(work, zones, zone, lengths.values[0], line + low[2], line + high[2])
        _sweep_box(work, zones, zone, lengths, rows, row, box, -1)
        while _sweep_box(work, zones, zone, lengths, rows, row, box, way):
            way = -way
        for z in range(low[0], high[0]):
            for y in range(low[1], high[1]):
                start = z * lengths.plane + y * row
                stop = start + high[2]
                for p in range(start + low[2], stop, LANES):
                    found = load(work, p)  # beyond the box it is far, and changes nothing
                    distance, label = _nearer(
                        load(distances, p), load(labels, p), found, spread(np.int32(k + 1))
                    )
                    store(distances, p, distance, LANES)
                    store(labels, p, label, LANES)
                    store(work, p, spread(np.int32(FAR)), LANES)


@inline
def _sweep_box(
    distances: Array,
    zones: Array,
    zone: Scalar,
    lengths: Patch,
    rows: Rows,
    row: int,
    box: tuple[int, ...],
    way: int,
) -> bool:
    """One sweep without labels. Returns whether any path has become shorter."""
    z0, z1, y0, y1, x0, x1 = box
    plane, changed = lengths.plane, False
    for z in range(z0, z1):
        for y in range(y0, y1):
            at_z, at_y = (z, y) if way > 0 else (z0 + z1 - 1 - z, y0 + y1 - 1 - y)
            start = at_z * plane + at_y * row + x0
            stop, gained = start + x1 - x0, False
            for p in range(start, stop, LANES):
                old = load(distances, p)
                new, _ = _from_rows(zones, distances, lengths, rows, plane, row, p, 0, way)
                shorter = (new < old) & (load(zones, p) == zone) & (steps() < stop - p)
                if any_true(shorter):
                    store(distances, p, where(shorter, new, old), LANES)
                    gained = True
            if gained:  # in later sweeps, few rows change
                _run_row(distances, zones, zone, lengths.values[0], start, stop)
                changed = True
    return changed


@inline
def _run_row(
    distances: Array, zones: Array, zone: Scalar, along: Array, start: int, stop: int
) -> None:
    """Take the paths that run along a part of a row, both ways."""
    far = spread(np.int32(FAR))
    for way in (1, -1):
        nearest, chunks = far, (stop - start + LANES - 1) // LANES
        for chunk in range(chunks):
            p = start + LANES * (chunk if way > 0 else chunks - 1 - chunk)
            inside = (load(zones, p) == zone) & (steps() < stop - p)
            step = where(inside, cast(load(along, p + (way < 0)), np.int32), _BARRED)
            distance, _ = _run(load(distances, p), far, step, way, nearest, far)
            nearest = spread(lane(distance, 15 if way > 0 else 0))
            store(distances, p, where(distance < _BARRED, distance, FAR), LANES)


@inline
def _from_rows(
    labels: Array,
    distances: Array,
    lengths: Patch,
    rows: Rows,
    plane: int,
    row: int,
    p: int,
    local: int,
    way: int,
) -> tuple[Lanes, Lanes]:
    """Take the paths over the three edges to each row that the sweep has passed."""
    distance, label = load(distances, p), load(labels, p)
    for i in range(len(rows)):
        dz, dy = rows[i]
        middle = p - way * (dz * plane + dy * row)
        # An edge's length is kept at its later end.
        later = p + local + (way < 0) * (dz * lengths.plane + dy * row)
        for dx in range(-1, 2):
            length = load(lengths.values[np.uint64(3 * i + 2 + dx)], later + (way < 0) * dx)
            through = load(distances, middle - way * dx) + cast(length, np.int32)
            distance, label = _nearer(distance, label, through, load(labels, middle - way * dx))
    return distance, label


@inline
def _run(
    distance: Lanes, label: Lanes, lengths: Lanes, way: int, before: Lanes, owner: Lanes
) -> tuple[Lanes, Lanes]:
    """Take the paths that run one way along the lanes, from them or from the pixel before them."""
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
