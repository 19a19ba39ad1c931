"""Bilateral filtering of the texture-rich windows (§2.2, Eq. 4 to 7)."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from ...grid.jit import Array, inline, kernel
from ...image.scene import Scene

GREY_LEVELS = 2.55  # for each unit of the features


class Filter(NamedTuple):
    threshold: int
    size: int
    sigma_color: float
    sigma_spatial: float


def smooth_texture(scene: Scene, windows: Array, settings: Filter) -> Scene:
    """The scene with its pixels filtered in each window that has enough grey levels."""
    grid = scene.grid
    textured = grid.zeros(np.bool_)

    def mark(low: int, high: int) -> None:
        _mark_textured(
            scene.features[0], scene.usable, grid.strides, windows[low:high],
            settings.threshold, np.empty(256, np.bool_), textured,
        )  # fmt: skip

    scene.pool.split(mark, 0, len(windows), grid.size)
    return replace(scene, features=bilateral(scene, textured, settings))


def bilateral(scene: Scene, where: Array, settings: Filter) -> Array:
    """The features, filtered at the pixels in `where` over a disc or ball of usable pixels."""
    grid = scene.grid
    reach = np.minimum(settings.size // 2 // grid.spacing, np.subtract(grid.shape, 1)).astype(int)
    moves = np.array(list(product(*(range(-r, r + 1) for r in reach))))
    squares = ((moves * grid.spacing) ** 2).sum(axis=1)
    inside = (squares <= (settings.size // 2) ** 2) & (squares > 0)
    closeness = np.exp(-squares[inside] / (2 * settings.sigma_spatial**2)).astype(np.float32)
    falloff = (GREY_LEVELS / settings.sigma_color) ** 2 / 2
    layout = np.array([*grid.shape, grid.first, grid.plane])
    filtered = np.zeros_like(scene.features)

    def run(low: int, high: int) -> None:
        work = np.empty((2, grid.row), np.float32)
        _filter(
            scene.features, scene.usable, where, layout, moves[inside], closeness, falloff,
            low, high, work, filtered,
        )  # fmt: skip

    scene.pool.split(run, 0, grid.shape[0] * grid.shape[1], grid.size)
    return filtered


@kernel
def _mark_textured(
    grey: Array,
    usable: Array,
    strides: Array,
    windows: Array,
    threshold: int,
    seen: Array,
    textured: Array,
) -> None:
    for window in windows:
        (z0, y0, x0), (z1, y1, x1) = window[0], window[1]
        seen[:] = False
        for z in range(z0, z1):
            for y in range(y0, y1):
                start = z * strides[0] + y * strides[1]
                for p in range(np.uint64(start + x0), np.uint64(start + x1)):
                    if usable[p]:
                        level = np.int32(grey[p] * np.float32(GREY_LEVELS) + np.float32(0.5))
                        seen[np.uint8(min(max(level, 0), 255))] = True
        levels = 0
        for level in range(256):
            levels += seen[level]
        for z in range(z0, z1 if levels >= threshold else z0):
            for y in range(y0, y1):
                start = z * strides[0] + y * strides[1]
                textured[start + x0 : start + x1] = True


@kernel
def _filter(
    features: Array,
    usable: Array,
    where: Array,
    layout: Array,
    moves: Array,
    closeness: Array,
    falloff: float,
    low: int,
    high: int,
    work: Array,
    out: Array,
) -> None:
    depth, height, width, first, plane = layout
    weights, total = work[0], work[1]
    for line in range(low, high):
        z, y = line // height, line % height
        start = first + z * plane + y * (width + 2)
        wanted, chosen = 0, where[start:]
        for x in range(width):
            wanted += chosen[x]
        total[:] = 1
        # `out` first gathers the weighted differences from the middle pixel.
        for tap in range(len(moves) if wanted else 0):
            dz, dy, dx = moves[tap]
            if not (0 <= z + dz < depth and 0 <= y + dy < height):
                continue
            left, count = max(-dx, 0), width - abs(dx)
            at = start + left
            other = at + dz * plane + dy * (width + 2) + dx
            weights[:] = 0
            for values in features:
                here, there = values[at:], values[other:]
                for x in range(count):
                    weights[x] += (there[x] - here[x]) * (there[x] - here[x])
            has_other, sums, near = usable[other:], total[left:], closeness[tap]
            for x in range(count):
                weights[x] = _decay(weights[x] * np.float32(falloff)) * near * np.float32(has_other[x])
                sums[x] += weights[x]
            for channel in range(len(features)):
                here, there, result = features[channel, at:], features[channel, other:], out[channel, at:]
                for x in range(count):
                    result[x] += weights[x] * (there[x] - here[x])
        inside = usable[start:]
        for channel in range(len(features)):
            here, result = features[channel, start:], out[channel, start:]
            for x in range(width):
                result[x] = here[x] + result[x] / total[x] * np.float32(chosen[x] & inside[x])


@inline
def _decay(value: float) -> float:
    """exp(-value), to 2e-4, in a form that vectorises."""
    f = np.float32
    part = min(value, f(32)) * f(1 / 8)
    root = f(1) / (f(1) + part * (f(1) + part * (f(1 / 2) + part * f(1 / 6))))
    root *= root
    root *= root
    return root * root
