"""Each pixel goes to the nearest centre by Eq. 8 and 9, among those whose window holds it."""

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
)
from ...grid.layout import Grid
from ...grid.pool import PIXELS_FOR_THREADS, spans
from ...image.scene import Scene
from ...typing import Array, Scalar

_REACH = 1.15  # in region widths: a window of exactly 2S leaves gaps once centres have moved
_FAR = 1 << 29
_OUTSIDE = 1 << 22


class Centres(NamedTuple):
    pixels: Array  # where paths start: a pixel of the cluster, near its mean position
    positions: Array  # (n, 3)
    colours: Array  # (n, features)
    spreads: Array  # the paper's ξ


class Weights(NamedTuple):
    """The weights of the spatial distance d_s in Eq. 9: of its plain term, and of that with η."""

    plain: float
    gradient: float


class _Work(NamedTuple):
    """One window, in rows of whole lanes."""

    levels: Array
    running: Array  # the sum of the levels along the row, up to and with each pixel
    cost: Array


def gradient_map(scene: Scene) -> Array:
    """The Sobel magnitude in 8 bits. Unusable pixels count as the strongest edge."""
    slope = gradient_magnitude(scene.grid, scene.features, scene.usable, scene.pool)
    levels = np.empty(len(slope), np.uint8)
    scene.pool.split(
        lambda low, high: _quantise(slope[low:], scene.usable[low:], levels[low:high]),
        0,
        len(slope),
    )
    return levels


def search_windows(grid: Grid, pixels: Array, pitch: float) -> Array:
    """The 2S window around each pixel, as (n, 2, 3) bounds."""
    return grid.boxes(grid.coordinates(pixels), _reach(grid, pitch))


def assign(
    scene: Scene, gradient: Array, centres: Centres, pitch: float, weights: Weights, sweeps: int
) -> tuple[Array, Array]:
    """Flat labels and distances. Usable pixels in no window get one more than the last label."""
    grid, count = scene.grid, len(centres.pixels)
    windows = search_windows(grid, centres.pixels, pitch)
    labels, best = scratch.empty(grid.size, np.int32), scratch.empty(grid.size, np.float32)
    scene.pool.split(
        lambda low, high: _reset(scene.usable[low:], count + 1, labels[low:high], best[low:]),
        0,
        grid.size,
    )
    depth, height, width = np.minimum(2 * _reach(grid, pitch) + 1, grid.shape).tolist()
    spacing = grid.spacing.astype(np.float32)

    def run(chosen: Array) -> None:
        work = _Work(*scratch.empty((3, depth * height * -(-width // LANES) * LANES), np.int32))
        _assign(
            scene.features, unrolled(len(scene.features)), gradient, grid.strides, spacing, centres,
            windows, chosen, weights, sweeps, work, best, labels,
        )  # fmt: skip

    for tasks in _apart(grid, centres.pixels, pitch):
        scene.pool.map(run, tasks)
    labels[centres.pixels] = np.arange(1, count + 1)  # so that no cluster ever empties
    return labels, best


def _reach(grid: Grid, pitch: float) -> Array:
    return np.maximum(_REACH * pitch / grid.spacing + 0.5, 1).astype(np.int64)


def _apart(grid: Grid, pixels: Array, pitch: float) -> list[list[Array]]:
    """Centres in groups of tasks, such that no two tasks of a group touch the same pixel."""
    if grid.size < PIXELS_FOR_THREADS:
        return [[np.arange(len(pixels))]]
    sides = 2 * _reach(grid, pitch) + 1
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
def _quantise(slope: Array, usable: Array, levels: Array) -> None:
    for i in range(len(levels)):
        # An unnormalised 3 x 3 Sobel of 8-bit grey reads 8 × 2.55 for each unit of slope.
        level = min(slope[i] * np.float32(8 * 2.55) + np.float32(0.5), np.float32(255))
        levels[i] = np.int32(level) if usable[i] else 255


@kernel
def _reset(usable: Array, unreached: int, labels: Array, best: Array) -> None:
    for i in range(len(labels)):
        labels[i] = unreached * usable[i]
        best[i] = np.float32(np.inf) if usable[i] else np.float32(-1)


@kernel
def _assign(
    features: Array,
    channels: tuple[int, ...],
    gradient: Array,
    strides: Array,
    spacing: Array,
    centres: Centres,
    windows: Array,
    chosen: Array,
    weights: Weights,
    sweeps: int,
    work: _Work,
    best: Array,
    labels: Array,
) -> None:
    f, (levels, _, costs) = np.float32, work
    plane, image_row = strides[0], strides[1]
    step_z, step_y, step_x = spacing[0], spacing[1], spacing[2]
    for k in chosen:
        z0, y0, x0 = windows[k, 0, 0], windows[k, 0, 1], windows[k, 0, 2]
        depth, height, width = windows[k, 1, 0] - z0, windows[k, 1, 1] - y0, windows[k, 1, 2] - x0
        corner, row = z0 * plane + y0 * image_row + x0, (width + LANES - 1) & -LANES
        for z in range(depth):
            for y in range(height):
                start = corner + z * plane + y * image_row
                _copy_row(gradient, start, width, (z * height + y) * row, work)
        source_z, rest = divmod(np.uint32(centres.pixels[k] - corner), np.uint32(plane))
        source_y, source_x = divmod(rest, np.uint32(image_row))
        source: Scalar = np.int64(source_z), np.int64(source_y), np.int64(source_x)
        centre_level = np.int32(gradient[centres.pixels[k]])
        most = _path_costs(work, (depth, height, row), source, sweeps)
        per_cost, colour = f(1) / f(max(most - int(centre_level), 1)), centres.colours[k]
        place = centres.positions[k, 0], centres.positions[k, 1], centres.positions[k, 2]

        for x in range(0, width, LANES):
            off_x = (cast(steps(), f) + f(x0 + x - place[2])) * step_x
            for z in range(depth):
                for y in range(height):
                    p, q = corner + z * plane + y * image_row + x, (z * height + y) * row + x
                    off_z, off_y = f(z0 + z - place[0]) * step_z, f(y0 + y - place[1]) * step_y
                    spatial = root(off_x * off_x + (off_z * off_z + off_y * off_y))
                    squares = spread(f(0))
                    for channel in range(len(channels) or len(features)):
                        difference = load(features[channel], p) - colour[channel]
                        squares = squares + difference * difference
                    rise = load(levels, q) - centre_level
                    unlike = cast(greater(rise, 0 - rise), f) * (1 / 255)
                    # A path's cost counts both its ends in full, and its edges count them half.
                    twice_edges = 2 * load(costs, q) - load(levels, q) - centre_level
                    eta = _exp(cast(twice_edges, f) * per_cost + unlike)
                    distance = root(squares) + spatial * (weights.plain + weights.gradient * eta)
                    old, owners = load(best, p), load(labels, p)
                    store(labels, p, where(old <= distance, owners, k + 1), width - x)
                    store(best, p, lesser(distance, old), width - x)


@inline
def _exp(value: Lanes) -> Lanes:
    """exp on 0 to 2, to 1 part in 1,000."""
    part = value * (1 / 4)
    fourth = 1 + part * (1 + part * (1 / 2 + part * (1 / 6 + part * (1 / 24))))
    return (fourth * fourth) * (fourth * fourth)


@inline
def _copy_row(gradient: Array, start: int, width: int, line: int, work: _Work) -> None:
    """Copy one row of a window, padded with levels so high that no path goes through them."""
    before = spread(np.int32(0))
    for x in range(0, width, LANES):
        levels = where(steps() < width - x, cast(load(gradient, start + x), np.int32), _OUTSIDE)
        running = levels + shift(levels, 1, 0)
        running = running + shift(running, 2, 0)
        running = running + shift(running, 4, 0)
        running = running + shift(running, 8, 0) + before
        before = spread(lane(running, LANES - 1))
        store(work.levels, line + x, levels, LANES)
        store(work.running, line + x, running, LANES)
        store(work.cost, line + x, spread(np.int32(_FAR)), LANES)


@inline
def _path_costs(work: _Work, shape: tuple[int, ...], source: tuple[int, ...], sweeps: int) -> int:
    """The least sum of levels along a face-connected path from the source, both ends counted.

    Sweeps run outwards from the source's row and back in by turns. The first finds every path
    that never turns back towards that row, and each later one allows one more such turn.
    Returns the highest of twice a pixel's cost less its level.
    """
    levels, running, cost = work
    depth, height, row = shape
    start = (source[0] * height + source[1]) * row + source[2]
    cost[start] = levels[start]
    slices = 2 * max(source[0], depth - 1 - source[0]) + 1
    rows = 2 * max(source[1], height - 1 - source[1]) + 1
    far = most = spread(np.int32(_FAR))
    for sweep in range(sweeps):
        most = spread(np.int32(0))
        for turn_z in range(slices):
            z = source[0] + _outwards(slices - 1 - turn_z if sweep & 1 else turn_z)
            below, above = height * row * (z > 0), height * row * (z < depth - 1)
            for turn_y in range(rows if 0 <= z < depth else 0):
                y = source[1] + _outwards(rows - 1 - turn_y if sweep & 1 else turn_y)
                if not 0 <= y < height:
                    continue
                line, up, down = (z * height + y) * row, row * (y > 0), row * (y < height - 1)
                # Along a row, a path costs a difference of running sums: only a minimum is left.
                least = far
                for p in range(line, line + row, LANES):
                    nearest = lesser(load(cost, p - up), load(cost, p + down))
                    nearest = lesser(nearest, lesser(load(cost, p - below), load(cost, p + above)))
                    here, sums = lesser(load(cost, p), nearest + load(levels, p)), load(running, p)
                    lowest = lesser(_running_minimum(here - sums, 1), least)
                    least = spread(lane(lowest, LANES - 1))
                    store(cost, p, lowest + sums, LANES)
                least = far
                for p in range(line + row - LANES, line - 1, -LANES):
                    level = load(levels, p)
                    sums = load(running, p) - level
                    lowest = lesser(_running_minimum(load(cost, p) + sums, -1), least)
                    least, found = spread(lane(lowest, 0)), lowest - sums
                    store(cost, p, found, LANES)
                    most = greater(most, where(level < _OUTSIDE, 2 * found - level, 0))
    return highest(most)


@inline
def _running_minimum(values: Lanes, way: int) -> Lanes:
    values = lesser(values, shift(values, way, _FAR))
    values = lesser(values, shift(values, 2 * way, _FAR))
    values = lesser(values, shift(values, 4 * way, _FAR))
    return lesser(values, shift(values, 8 * way, _FAR))


@inline
def _outwards(turn: int) -> int:
    """0, -1, 1, -2, 2 and so on. A row then need not wait for the one just before it."""
    return (turn >> 1) ^ -(turn & 1)
