"""Bilateral filtering of the texture-rich windows (§2.2, Eq. 4 to 7)."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ...grid.jit import inline, kernel, unrolled
from ...grid.lanes import LANES, Lanes, cast, highest, lesser, load, spread, steps, store, where
from ...image.scene import Scene
from ...typing import Array

GREY_LEVELS = 2.55  # for each unit of the features


class Filter(NamedTuple):
    threshold: int
    size: int
    sigma_color: float
    sigma_spatial: float


def smooth_texture(scene: Scene, windows: Array, settings: Filter) -> None:
    """Filter the scene's features, in place, in each window that has enough grey levels."""
    grid = scene.grid
    textured, grey = grid.zeros(np.bool_), np.empty(grid.size, np.uint16)
    scene.pool.split(
        lambda low, high: _grey_levels(scene.features[0, low:], scene.usable[low:], grey[low:high]),
        0,
        grid.size,
    )

    def mark(low: int, high: int) -> None:
        _mark_textured(
            grey, grid.strides, windows[low:high],
            settings.threshold, np.empty(257, np.bool_), textured,
        )  # fmt: skip

    scene.pool.split(mark, 0, len(windows), grid.size)
    filtered = bilateral(scene, textured, settings)
    scene.pool.split(
        lambda low, high: np.copyto(scene.features[:, low:high], filtered[:, low:high]),
        0,
        grid.size,
    )


def bilateral(scene: Scene, chosen: Array, settings: Filter) -> Array:
    """The features, filtered at the pixels in `chosen` over a disc or ball of usable pixels."""
    grid = scene.grid
    reach = np.minimum(settings.size // 2 // grid.spacing, np.subtract(grid.shape, 1)).astype(int)
    moves = np.array(list(product(*(range(-r, r + 1) for r in reach))))
    squares = ((moves * grid.spacing) ** 2).sum(axis=1)
    inside = (squares <= (settings.size // 2) ** 2) & (squares > 0)
    closeness = np.exp(-squares[inside] / (2 * settings.sigma_spatial**2)).astype(np.float32)
    falloff = (GREY_LEVELS / settings.sigma_color) ** 2 / 2
    filtered = grid.zeros(np.float32, len(scene.features))

    def run(low: int, high: int) -> None:
        sums = np.empty(len(scene.features) * LANES, np.float32)
        _filter(
            scene.features, unrolled(len(scene.features)), scene.usable, chosen, grid.layout,
            moves[inside], closeness, falloff, low, high, sums, filtered,
        )  # fmt: skip

    scene.pool.split(run, 0, grid.shape[0] * grid.shape[1], grid.size)
    return filtered


@kernel
def _grey_levels(values: Array, usable: Array, grey: Array) -> None:
    """0 to 255, and 256 for an unusable pixel."""
    f = np.float32
    for i in range(len(grey)):
        level = min(max(values[i] * f(GREY_LEVELS) + f(0.5), f(0)), f(255))
        grey[i] = np.int32(level if usable[i] else f(256))


@kernel
def _mark_textured(
    grey: Array,
    strides: Array,
    windows: Array,
    threshold: int,
    occurs: Array,
    textured: Array,
) -> None:
    for k in range(len(windows)):
        z0, y0, x0 = windows[k, 0, 0], windows[k, 0, 1], windows[k, 0, 2]
        z1, y1, x1 = windows[k, 1, 0], windows[k, 1, 1], windows[k, 1, 2]
        for level in range(257):
            occurs[level] = False
        for z in range(z0, z1):
            for y in range(y0, y1):
                start = z * strides[0] + y * strides[1]
                for p in range(np.uint64(start + x0), np.uint64(start + x1)):
                    occurs[grey[p]] = True
        levels = 0
        for level in range(256):
            levels += occurs[level]
        for z in range(z0, z1 if levels >= threshold else z0):
            for y in range(y0, y1):
                start = z * strides[0] + y * strides[1]
                for p in range(np.uint64(start + x0), np.uint64(start + x1)):
                    textured[p] = True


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
    sums: Array,
    out: Array,
) -> None:
    depth, height, width, first, plane = layout
    count, f = len(channels) or len(features), np.float32
    for line in range(low, high):
        z, y = divmod(line, height)
        for x in range(0, width, LANES):
            p = first + z * plane + y * (width + 2) + x
            wanted, total = load(chosen, p) & load(usable, p), spread(f(1))
            for channel in range(count):  # of the weighted differences from the middle pixel
                store(sums, channel * LANES, spread(f(0)), LANES)
            for tap in range(len(moves) if highest(cast(wanted, np.int32)) else 0):
                dz, dy, dx = moves[tap, 0], moves[tap, 1], moves[tap, 2]
                if not (0 <= z + dz < depth and 0 <= y + dy < height and x + dx < width):
                    continue
                q, squares = p + dz * plane + dy * (width + 2) + dx, spread(f(0))
                for channel in range(count):
                    rise = load(features[channel], q) - load(features[channel], p)
                    squares = squares + rise * rise
                in_row = (steps() > -1 - x - dx) & (steps() < width - x - dx)
                weight = (
                    where(in_row & load(usable, q), _decay(squares * falloff), 0) * closeness[tap]
                )
                total = total + weight
                for channel in range(count):
                    rise = load(features[channel], q) - load(features[channel], p)
                    at = channel * LANES
                    store(sums, at, load(sums, at) + weight * rise, LANES)
            for channel in range(count):
                change = where(wanted, load(sums, channel * LANES) / total, 0)
                store(out[channel], p, load(features[channel], p) + change, width - x)


@inline
def _decay(value: Lanes) -> Lanes:
    """exp(-value), to 2e-4."""
    part = lesser(value, 32) * (1 / 8)
    root = 1 / (1 + part * (1 + part * (1 / 2 + part * (1 / 6))))
    root = root * root
    root = root * root
    return root * root
