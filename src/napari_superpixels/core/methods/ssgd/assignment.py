"""Each pixel goes to the nearest centre by Eq. 8 and 9, among those whose window holds it."""

from typing import NamedTuple

import numpy as np

from ...grid.derivatives import gradient_magnitude
from ...grid.jit import Array, Scalar, inline, kernel
from ...grid.layout import Grid
from ...grid.pool import PIXELS_PER_TASK, spans
from ...image.scene import Scene

_REACH = 1.15  # in region widths: a window of exactly 2S leaves gaps once centres have moved
_FAR = 1 << 30


class Centres(NamedTuple):
    pixels: Array  # where paths start: a pixel of the cluster, near its mean position
    positions: Array  # (n, 3)
    colours: Array  # (n, features)
    spreads: Array  # the paper's ξ


class Weights(NamedTuple):
    """Of the distance d_s in Eq. 9: alone, and multiplied by η."""

    plain: float
    gradient: float


class _Work(NamedTuple):
    gradient: Array
    cost: Array
    sums: Array  # (2, pixels) float32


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
    labels, best = np.empty(grid.size, np.int32), np.empty(grid.size, np.float32)
    scene.pool.split(
        lambda low, high: _reset(scene.usable[low:], count + 1, labels[low:high], best[low:]),
        0,
        grid.size,
    )
    largest = int(np.minimum(2 * _reach(grid, pitch) + 1, grid.shape).prod())
    spacing = grid.spacing.astype(np.float32)

    def run(chosen: Array) -> None:
        work = _Work(
            np.empty(largest, np.uint8),
            np.empty(largest, np.int32),
            np.empty((2, largest), np.float32),
        )
        _assign(
            scene.features, gradient, grid.strides, spacing, centres, windows, chosen, weights,
            sweeps, work, best, labels,
        )  # fmt: skip

    for tasks in _apart(grid, centres.pixels, pitch):
        scene.pool.map(run, tasks)
    labels[centres.pixels] = np.arange(1, count + 1)  # so that no cluster ever empties
    return labels, best


def _reach(grid: Grid, pitch: float) -> Array:
    return np.maximum(_REACH * pitch / grid.spacing + 0.5, 1).astype(np.int64)


def _apart(grid: Grid, pixels: Array, pitch: float) -> list[list[Array]]:
    """Centres in groups of tasks, such that no two tasks of a group touch the same pixel."""
    sides = 2 * _reach(grid, pitch) + 1
    if grid.size < 2 * PIXELS_PER_TASK:
        return [[np.arange(len(pixels))]]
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
    f, u = np.float32, np.uint64
    levels, cost, spatial, distance = work.gradient, work.cost, work.sums[0], work.sums[1]
    plain, by_gradient = f(weights.plain), f(weights.gradient)
    for k in chosen:
        z0, y0, x0 = windows[k, 0, 0], windows[k, 0, 1], windows[k, 0, 2]
        z1, y1, x1 = windows[k, 1, 0], windows[k, 1, 1], windows[k, 1, 2]
        height, width = y1 - y0, x1 - x0
        rows = (z1 - z0) * height
        pixel, place = centres.pixels[k], centres.positions[k]
        at_z, at_y, at_x = place[0], place[1], place[2]
        left, step = f((x0 - at_x) * spacing[2]), spacing[2]
        for line in range(rows):
            z, y = z0 + line // height, y0 + line % height
            start, local = u(z * strides[0] + y * strides[1] + x0), u(line * width)
            across = f(((z - at_z) * spacing[0]) ** 2 + ((y - at_y) * spacing[1]) ** 2)
            for x in range(u(width)):
                levels[local + x] = gradient[start + x]
                along = left + f(np.int32(x)) * step
                spatial[local + x] = across + along * along
                distance[local + x] = 0
            for channel in range(len(features)):
                values, colour = features[channel], centres.colours[k, channel]
                for x in range(u(width)):
                    distance[local + x] += (values[start + x] - colour) * (
                        values[start + x] - colour
                    )

        source = (pixel // strides[0] - z0) * height + pixel % strides[0] // strides[1] - y0
        source = source * width + pixel % strides[1] - x0
        _path_costs(levels, cost, rows, height, width, source, sweeps)
        own, highest = np.int32(levels[source]), np.int32(1)
        for i in range(rows * width):
            cost[i] = 2 * cost[i] - levels[i] - own  # twice the sum of the edges' costs
            highest = max(highest, cost[i])
        per_cost = f(1) / f(highest)
        for i in range(rows * width):
            unlike = abs(f(levels[i]) - f(own)) * f(1 / 255)
            eta = _exp(f(cost[i]) * per_cost + unlike)
            distance[i] = np.sqrt(distance[i]) + np.sqrt(spatial[i]) * (plain + by_gradient * eta)

        label = np.int32(k + 1)
        for line in range(rows):
            start = u((z0 + line // height) * strides[0] + (y0 + line % height) * strides[1] + x0)
            local = u(line * width)
            for x in range(u(width)):
                old, new, owner = best[start + x], distance[local + x], labels[start + x]
                labels[start + x] = owner ^ ((owner ^ label) & -np.int32(new < old))
                best[start + x] = min(old, new)


@inline
def _exp(value: Scalar) -> Scalar:
    """exp on 0 to 2, to 1 part in 1,000, in a form that vectorises."""
    f = np.float32
    part = value * f(1 / 4)
    root = f(1) + part * (f(1) + part * (f(1 / 2) + part * (f(1 / 6) + part * f(1 / 24))))
    root *= root
    return root * root


@inline
def _path_costs(
    levels: Array, cost: Array, rows: int, height: int, width: int, source: int, sweeps: int
) -> None:
    """The least sum of `levels` along a face-connected path from the source, both ends counted.

    Sweeps run outwards from the source's row and back in by turns. The first finds every path
    that never turns back towards that row, and each later one allows one more such turn.
    """
    u = np.uint64
    for i in range(rows * width):
        cost[i] = _FAR
    cost[source] = levels[source]
    depth, middle_z, middle_y = rows // height, source // width // height, source // width % height
    for sweep in range(sweeps):
        for turn_z in range(depth):
            z = _outwards(depth - 1 - turn_z if sweep & 1 else turn_z, middle_z, depth)
            for turn_y in range(height):
                y = _outwards(height - 1 - turn_y if sweep & 1 else turn_y, middle_y, height)
                here = u((z * height + y) * width)
                for axis in range(2 if depth > 1 else 1):
                    at, length = (z, depth) if axis else (y, height)
                    stride = width * height if axis else width
                    before = u(np.int64(here) + (-stride if at > 0 else stride))
                    after = u(np.int64(here) + (stride if at < length - 1 else -stride))
                    for x in range(u(width if length > 1 else 0)):
                        nearer = min(cost[before + x], cost[after + x])
                        cost[here + x] = min(cost[here + x], np.int32(nearer + levels[here + x]))
                last = here + u(width - 1)
                rightward, leftward = np.int64(cost[here]), np.int64(cost[last])
                for x in range(u(1), u(width)):
                    rightward = min(cost[here + x], rightward + levels[here + x])
                    cost[here + x] = rightward
                    leftward = min(cost[last - x], leftward + levels[last - x])
                    cost[last - x] = leftward


@inline
def _outwards(turn: int, middle: int, length: int) -> int:
    """From the middle up to the end, and then from the middle down to 0."""
    return middle + turn if middle + turn < length else length - 1 - turn
