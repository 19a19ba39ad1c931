"""Bilateral filtering of the texture-rich windows (§2.2, Eq. 4 to 7)."""

from dataclasses import replace
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from ...grid import scratch
from ...grid.jit import inline, kernel, unrolled
from ...grid.lanes import (
    LANES,
    Lanes,
    any_true,
    greater,
    highest,
    lesser,
    load,
    spread,
    steps,
    store,
    where,
)  # fmt: skip
from ...grid.layout import Grid
from ...image.scene import Scene
from ...typing import Array

GREY_LEVELS = 2.55  # for each unit of the features


class Filter(NamedTuple):
    threshold: int
    size: int
    sigma_color: float
    sigma_spatial: float


def smooth_texture(scene: Scene, windows: Array, settings: Filter) -> Scene:
    """The scene, filtered in each window that has enough grey levels."""
    grid, pool = scene.grid, scene.pool
    textured, grey = grid.zeros(np.bool_), scratch.empty(grid.size, np.uint16)
    pool.split(partial(_grey_levels, scene.features[0], scene.usable, grey), 0, grid.size)

    def mark(low: int, high: int) -> int:
        occurs, chosen = np.empty(257, np.bool_), windows[low:high]
        return _mark_textured(grey, grid.strides, chosen, settings.threshold, occurs, textured)

    if not any(pool.split(mark, 0, len(windows), grid.size)):
        return scene
    return replace(scene, features=bilateral(scene, textured, settings))


def bilateral(scene: Scene, chosen: Array, settings: Filter) -> Array:
    """The features, filtered at the pixels in `chosen` over a disc or ball of usable pixels."""
    grid, features = scene.grid, scene.features
    moves, closeness = _taps(grid, settings)
    falloff = (GREY_LEVELS / settings.sigma_color) ** 2 / 2
    filtered = grid.framed(len(features))

    def run(low: int, high: int) -> None:
        weights = np.empty(len(moves) * LANES, np.float32)
        offsets, in_use = np.empty((2, len(moves)), np.int64)
        _filter(
            features, unrolled(len(features)), scene.usable, chosen, grid.layout, moves, closeness,
            falloff, low, high, weights, offsets, in_use, filtered,
        )  # fmt: skip

    scene.pool.split(run, 0, grid.shape[0] * grid.shape[1], grid.size)
    return filtered


@lru_cache(16)
def _taps(grid: Grid, settings: Filter) -> tuple[Array, Array]:
    """The moves to the other pixels within the filter, and their weights by distance."""
    reach = np.minimum(settings.size // 2 // grid.spacing, np.subtract(grid.shape, 1)).astype(int)
    moves = np.array(list(product(*(range(-r, r + 1) for r in reach))))
    squares = ((moves * grid.spacing) ** 2).sum(axis=1)
    inside = (squares <= (settings.size // 2) ** 2) & (squares > 0)
    closeness = np.exp(-squares[inside] / (2 * settings.sigma_spatial**2))
    return moves[inside], closeness.astype(np.float32)


@kernel
def _grey_levels(values: Array, usable: Array, grey: Array, low: int, high: int) -> None:
    """0 to 255, and 256 for an unusable pixel."""
    f = np.float32
    for p in range(np.uint64(low), np.uint64(high)):
        level = min(max(values[p] * f(GREY_LEVELS) + f(0.5), f(0)), f(255))
        grey[p] = np.int32(level if usable[p] else f(256))


@kernel
def _mark_textured(
    grey: Array, strides: Array, windows: Array, threshold: int, occurs: Array, textured: Array
) -> int:
    """Returns how many of the windows are textured."""
    count = 0
    for k in range(len(windows)):
        if _has_levels(grey, strides, windows[k], threshold, occurs):
            (z0, y0, x0), (z1, y1, x1) = windows[k, 0], windows[k, 1]
            count += 1
            for z in range(z0, z1):
                for y in range(y0, y1):
                    start = z * strides[0] + y * strides[1]
                    textured[start + x0 : start + x1] = True
    return count


@inline
def _has_levels(grey: Array, strides: Array, window: Array, least: int, occurs: Array) -> bool:
    (z0, y0, x0), (z1, y1, x1) = window[0], window[1]
    darkest, brightest = spread(np.uint16(256)), spread(np.uint16(0))
    for z in range(z0, z1):
        for y in range(y0, y1):
            for x in range(x0, x1, LANES):  # pixels beyond the window only widen this range
                levels = load(grey, z * strides[0] + y * strides[1] + x)
                darkest, brightest = lesser(darkest, levels), greater(brightest, levels)
    if highest(brightest) + highest(256 - darkest) - 255 < least:
        return False
    occurs[:] = False
    for y in range(y0, y1):
        for z in range(z0, z1):
            start = z * strides[0] + y * strides[1]
            for p in range(np.uint64(start + x0), np.uint64(start + x1)):
                occurs[grey[p]] = True
        if (y1 - y) % 4 == 1:
            found = np.int16(0)
            for level in range(256):
                found = np.int16(found + occurs[level])
            if found >= least:
                return True
    return False


@kernel
def _filter(
    features: Array,
    channels: tuple[int, ...],
    usable: Array,
    chosen: Array,
    layout: tuple[int, ...],
    moves: Array,
    closeness: Array,
    falloff: float,
    low: int,
    high: int,
    weights: Array,
    offsets: Array,
    in_use: Array,
    out: Array,
) -> None:
    depth, height, width, first, plane = layout
    count, f = len(channels) or len(features), np.float32
    for line in range(low, high):
        z, y = divmod(line, height)
        taps = 0
        for tap in range(len(moves)):
            dz, dy, dx = moves[tap, 0], moves[tap, 1], moves[tap, 2]
            offsets[taps], in_use[taps] = dz * plane + dy * (width + 2) + dx, tap
            taps += 0 <= z + dz < depth and 0 <= y + dy < height
        for x in range(0, width, LANES):
            p = first + z * plane + y * (width + 2) + x
            wanted, total = load(chosen, p) & load(usable, p), spread(f(1))
            needed = np.uint64(taps if any_true(wanted) else 0)
            for tap in range(needed):
                q, squares, move = p + offsets[tap], spread(f(0)), np.uint64(in_use[tap])
                for channel in range(count):
                    rise = load(features[channel], q) - load(features[channel], p)
                    squares = squares + rise * rise
                counted = wanted & load(usable, q)
                if not LANES <= x <= width - 2 * LANES:  # a move may leave the row
                    column = steps() + (x + moves[move, 2])
                    counted = counted & (column > -1) & (column < width)
                weight = where(counted, _decay(squares * falloff) * closeness[move], 0)
                store(weights, tap * np.uint64(LANES), weight, LANES)
                total = total + weight
            for channel in range(count):
                middle, change = load(features[channel], p), spread(f(0))
                for tap in range(needed):
                    rise = load(features[channel], p + offsets[tap]) - middle
                    change = change + load(weights, tap * np.uint64(LANES)) * rise
                store(out[channel], p, middle + change / total, width - x)


@inline
def _decay(value: Lanes) -> Lanes:
    """exp(-value), to 3e-4."""
    part = lesser(value, 32) * (1 / 32)
    root = 1 - part * (1 - part * (1 / 2))
    for _ in range(5):
        root = root * root
    return root
