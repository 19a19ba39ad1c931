"""Each pixel goes to the nearest centre by Eq. 8 and 9, among those whose window holds it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...grid import scratch
from ...grid.derivatives import gradient_magnitude
from ...grid.jit import inline, kernel, unrolled
from ...grid.lanes import (
    LANES,
    Lanes,
    cast,
    greater,
    highest,
    lane,
    lesser,
    load,
    root,
    shift,
    spread,
    steps,
    store,
    where,
)  # fmt: skip
from ...grid.layout import Grid
from ...grid.pixels import place
from ...grid.pool import PIXELS_FOR_THREADS, spans
from ...image.scene import Scene
from ...typing import Array, Scalar

_FAR = 1 << 29


class Centres(NamedTuple):
    pixels: Array  # where paths start: a pixel of the cluster, near its mean position
    positions: Array  # (n, 3)
    colours: Array  # (n, features)
    spreads: Array  # the paper's ξ


class Weights(NamedTuple):
    """The weights of the spatial distance d_s in Eq. 9: of its plain term, and of that with η."""

    plain: float
    gradient: float


def gradient_sums(scene: Scene) -> Array:
    """The running sum of the Sobel magnitude in 8 bits, before each pixel. It wraps round.

    Unusable pixels count as the strongest edge.
    """
    slope = gradient_magnitude(scene.grid, scene.features, scene.usable, scene.pool)
    sums = slope.view(np.int32)
    _sum_levels(slope, scene.usable, sums)
    return sums


def assign(
    scene: Scene, gradient: Array, centres: Centres, windows: Array, reach: Array, weights: Weights
) -> tuple[Array, Array]:
    """Flat labels and distances. Usable pixels in no window get one more than the last label.

    `gradient` comes from `gradient_sums`. `reach` is that of the `windows`.
    """
    grid, count = scene.grid, len(centres.pixels)
    labels, best = scratch.empty(grid.size, np.int32), scratch.empty(grid.size, np.float32)
    scene.pool.split(partial(_reset, scene.usable, count + 1, labels, best), 0, grid.size)
    depth, height, width = map(min, (2 * reach[0] + 1).tolist(), grid.shape)

    def run(chosen: Array) -> None:
        costs = scratch.empty((depth * height + 1) * (width + LANES), np.int32)
        _assign(
            scene.features, unrolled(len(scene.features)), gradient, grid.plane, grid.row,
            grid.spacing, *centres[:3], windows, chosen, *weights, costs, best, labels,
        )  # fmt: skip

    for tasks in _apart(grid, centres.pixels, reach):
        scene.pool.map(run, tasks)
    labels[centres.pixels] = np.arange(1, count + 1, dtype=np.int32)  # so that no cluster empties
    return labels, best


def _apart(grid: Grid, pixels: Array, reach: Array) -> list[list[Array]]:
    """Centres in groups of tasks, such that no two tasks of a group touch the same pixel."""
    if grid.size < PIXELS_FOR_THREADS:
        return [[np.arange(len(pixels))]]
    sides = 2 * reach[0] + 1
    block, parity = np.zeros((2, len(pixels)), np.int64)
    places = grid.coordinates(pixels)
    # Where bands of whole rows are many enough, they are kinder to the cache.
    for axis in range(2 if grid.shape[1] // sides[1] >= 32 else 3):
        along = (places[:, axis] - grid.border[axis]) // sides[axis]
        block += along * grid.strides[axis]
        parity = 2 * parity + (along & 1)
    order = np.argsort(parity * grid.size + block, kind="stable")
    groups = []
    for group in np.split(order, np.flatnonzero(np.diff(parity[order])) + 1):
        bounds = np.flatnonzero(np.diff(block[group], prepend=-1, append=-1))
        work = len(group) * int(np.minimum(sides, grid.shape).prod())
        groups.append([group[bounds[a] : bounds[b]] for a, b in spans(0, len(bounds) - 1, work)])
    return groups


@kernel
def _sum_levels(slope: Array, usable: Array, sums: Array) -> None:
    before = spread(np.int32(0))
    for p in range(0, len(sums) - LANES, LANES):
        # An unnormalised 3 x 3 Sobel of 8-bit grey reads 8 × 2.55 for each unit of slope.
        levels = cast(lesser(load(slope, p) * (8 * 2.55) + 0.5, 255), np.int32)
        levels = where(load(usable, p), levels, 255)
        running = levels + shift(levels, 1, 0)
        running = running + shift(running, 2, 0)
        running = running + shift(running, 4, 0)
        running = running + shift(running, 8, 0) + before
        store(sums, p, running - levels, LANES)
        before = spread(lane(running, LANES - 1))


@kernel
def _reset(usable: Array, unreached: int, labels: Array, best: Array, low: int, high: int) -> None:
    for p in range(np.uint64(low), np.uint64(high)):
        labels[p] = unreached * usable[p]
        best[p] = np.float32(np.inf) if usable[p] else np.float32(-1)


@kernel
def _assign(
    features: Array,
    channels: tuple[int, ...],
    gradient: Array,
    plane: int,
    row: int,
    spacing: Array,
    pixels: Array,
    positions: Array,
    colours: Array,
    windows: Array,
    chosen: Array,
    plain_weight: float,
    gradient_weight: float,
    costs: Array,
    best: Array,
    labels: Array,
) -> None:
    f = np.float32
    step_z, step_y, step_x = f(spacing[0]), f(spacing[1]), f(spacing[2])
    for k in chosen:
        z0, y0, x0 = windows[k, 0, 0], windows[k, 0, 1], windows[k, 0, 2]
        depth, height, width = windows[k, 1, 0] - z0, windows[k, 1, 1] - y0, windows[k, 1, 2] - x0
        corner, line = z0 * plane + y0 * row + x0, (width + LANES - 1) & -LANES
        centre_level, shape = lane(_levels(gradient, pixels[k]), 0), (depth, height, width, line)
        most = _path_costs(gradient[corner:], plane, row, shape, pixels[k] - corner, costs)
        per_cost, colour = f(1) / f(max(most - centre_level, 1)), colours[k]
        from_z, from_y = f(z0 - positions[k, 0]), f(y0 - positions[k, 1])

        for x in range(0, width, LANES):
            off_x = (cast(steps(), f) + f(x0 + x - positions[k, 2])) * step_x
            for z in range(depth):
                for y in range(height):
                    p, q = corner + z * plane + y * row + x, (z * height + y) * line + x
                    off_z, off_y = (from_z + f(z)) * step_z, (from_y + f(y)) * step_y
                    spatial = root(off_x * off_x + (off_z * off_z + off_y * off_y))
                    squares = spread(f(0))
                    for channel in range(len(channels) or len(features)):
                        difference = load(features[channel], p) - colour[channel]
                        squares = squares + difference * difference
                    level = _levels(gradient, p)
                    unlike = greater(level - centre_level, centre_level - level)
                    # A path's cost counts both its ends in full, and its edges count them half.
                    twice_edges = cast(2 * load(costs, q) - level - centre_level, f)
                    eta = _exp(twice_edges * per_cost + cast(unlike, f) * (1 / 255))
                    distance = root(squares) + spatial * (plain_weight + gradient_weight * eta)
                    old = load(best, p)
                    store(labels, p, where(old <= distance, load(labels, p), k + 1), width - x)
                    store(best, p, lesser(distance, old), width - x)


@inline
def _exp(value: Lanes) -> Lanes:
    """exp on 0 to 2, to 1 part in 1,000."""
    part = value * (1 / 4)
    fourth = 1 + part * (1 + part * (1 / 2 + part * (1 / 6 + part * (1 / 24))))
    return (fourth * fourth) * (fourth * fourth)


@inline
def _levels(gradient: Array, p: int) -> Lanes:
    return load(gradient, p + 1) - load(gradient, p)


@inline
def _path_costs(
    gradient: Array, plane: int, row: int, shape: tuple[int, ...], source: int, costs: Array
) -> Scalar:
    """Fill `costs` with the least sum of levels along a face-connected path, both ends counted.

    One sweep outwards from the source's row finds every path that never turns back towards that
    row. `gradient` starts at the window's corner, and the window's rows are `line` long in `costs`.
    Returns the highest of twice a pixel's cost less its level.
    """
    depth, height, width, line = shape
    source_z, source_y, source_x = place(source, plane, row)
    origin, most = depth * height * line, spread(np.int32(0))
    costs[origin : origin + line] = _FAR  # a spare row, from which paths enter the source
    costs[origin + source_x] = 0
    for turn in range(2 * max(source_z, depth - 1 - source_z) + 1):
        dz = (turn >> 1) ^ -(turn & 1)  # 0, -1, 1, -2, 2 and so on
        z, inward = source_z + dz, -np.sign(dz) * height * line
        if not 0 <= z < depth:
            continue
        p, q = z * plane + source_y * row, (z * height + source_y) * line
        inner = q + inward if dz else origin
        _run_right(gradient, p, costs, q, inner, inner, width, line)
        most = greater(most, _run_left(gradient, p, costs, q, width, line))
        # The rows above and below take turns, so that neither waits for its own results.
        for away in range(1, max(source_y + 1, height - source_y)):
            has_above, has_below = away <= source_y, source_y + away < height
            above, below = q - away * line, q + away * line
            if has_above:
                other = above + (inward or line)
                _run_right(gradient, p - away * row, costs, above, above + line, other, width, line)
            if has_below:
                other = below + (inward or -line)
                _run_right(gradient, p + away * row, costs, below, below - line, other, width, line)
            if has_above:
                most = greater(most, _run_left(gradient, p - away * row, costs, above, width, line))
            if has_below:
                most = greater(most, _run_left(gradient, p + away * row, costs, below, width, line))
    return highest(most)


@inline
def _run_right(
    sums: Array, p: int, costs: Array, q: int, one: int, other: int, width: int, line: int
) -> None:
    """Enter the row at q from two others. Along it a path costs a difference of running sums."""
    least, base = spread(np.int32(_FAR)), sums[np.uint64(p)]
    for x in range(0, line, LANES):
        nearest = lesser(load(costs, one + x), load(costs, other + x))
        lowest = lesser(_running_minimum(nearest - (load(sums, p + x) - base), 1), least)
        found = lowest + (load(sums, p + x + 1) - base)
        store(costs, q + x, where(steps() < width - x, found, _FAR), LANES)
        least = spread(lane(lowest, LANES - 1))


@inline
def _run_left(sums: Array, p: int, costs: Array, q: int, width: int, line: int) -> Lanes:
    least, most, base = spread(np.int32(_FAR)), spread(np.int32(0)), sums[np.uint64(p)]
    for done in range(0, line, LANES):
        x = line - LANES - done
        before = load(sums, p + x) - base
        lowest = lesser(_running_minimum(load(costs, q + x) + before, -1), least)
        least, found = spread(lane(lowest, 0)), lowest - before
        store(costs, q + x, found, LANES)
        most = greater(most, where(steps() < width - x, 2 * found - _levels(sums, p + x), 0))
    return most


@inline
def _running_minimum(values: Lanes, way: int) -> Lanes:
    values = lesser(values, shift(values, way, _FAR))
    values = lesser(values, shift(values, 2 * way, _FAR))
    values = lesser(values, shift(values, 4 * way, _FAR))
    return lesser(values, shift(values, 8 * way, _FAR))
