"""Bilateral filtering of the texture-rich windows (§2.2, Eq. 4 to 7)."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ...grid.jit import Array, Scalar, inline, kernel
from ...image.scene import Scene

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


def bilateral(scene: Scene, where: Array, settings: Filter) -> Array:
    """The features, filtered at the pixels in `where` over a disc or ball of usable pixels."""
    grid = scene.grid
    reach = np.minimum(settings.size // 2 // grid.spacing, np.subtract(grid.shape, 1)).astype(int)
    moves = np.array(list(product(*(range(-r, r + 1) for r in reach))))
    squares = ((moves * grid.spacing) ** 2).sum(axis=1)
    inside = (squares <= (settings.size // 2) ** 2) & (squares > 0)
    closeness = np.exp(-squares[inside] / (2 * settings.sigma_spatial**2)).astype(np.float32)
    falloff = (GREY_LEVELS / settings.sigma_color) ** 2 / 2
    layout = (*grid.shape, grid.first, grid.plane)
    filtered = grid.zeros(np.float32, len(scene.features))

    def run(low: int, high: int) -> None:
        work = np.empty((2, grid.row), np.float32)
        _filter(
            scene.features, scene.usable, where, layout, moves[inside], closeness, falloff,
            low, high, work, filtered,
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
    seen: Array,
    textured: Array,
) -> None:
    for k in range(len(windows)):
        z0, y0, x0 = windows[k, 0, 0], windows[k, 0, 1], windows[k, 0, 2]
        z1, y1, x1 = windows[k, 1, 0], windows[k, 1, 1], windows[k, 1, 2]
        for level in range(257):
            seen[level] = False
        for z in range(z0, z1):
            for y in range(y0, y1):
                start = z * strides[0] + y * strides[1]
                for p in range(np.uint64(start + x0), np.uint64(start + x1)):
                    seen[grey[p]] = True
        levels = 0
        for level in range(256):
            levels += seen[level]
        for z in range(z0, z1 if levels >= threshold else z0):
            for y in range(y0, y1):
                start = z * strides[0] + y * strides[1]
                for p in range(np.uint64(start + x0), np.uint64(start + x1)):
                    textured[p] = True


@kernel
def _filter(
    features: Array,
    usable: Array,
    where: Array,
    layout: tuple[int, ...],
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
        for x in range(width):
            total[x] = 1
        # `out` first gathers the weighted differences from the middle pixel.
        for tap in range(len(moves) if wanted else 0):
            dz, dy, dx = moves[tap, 0], moves[tap, 1], moves[tap, 2]
            if not (0 <= z + dz < depth and 0 <= y + dy < height):
                continue
            left, count = max(-dx, 0), width - abs(dx)
            at = start + left
            other = at + dz * plane + dy * (width + 2) + dx
            for x in range(count):
                weights[x] = 0
            for channel in range(len(features)):
                here, there = features[channel, at:], features[channel, other:]
                for x in range(count):
                    weights[x] += (there[x] - here[x]) * (there[x] - here[x])
            has_other, sums, near = usable[other:], total[left:], closeness[tap]
            for x in range(count):
                weights[x] = (
                    _decay(weights[x] * np.float32(falloff)) * near * np.float32(has_other[x])
                )
                sums[x] += weights[x]
            for channel in range(len(features)):
                here, there, result = (
                    features[channel, at:],
                    features[channel, other:],
                    out[channel, at:],
                )
                for x in range(count):
                    result[x] += weights[x] * (there[x] - here[x])
        inside = usable[start:]
        for channel in range(len(features)):
            here, result = features[channel, start:], out[channel, start:]
            for x in range(width):
                result[x] = here[x] + result[x] / total[x] * np.float32(chosen[x] & inside[x])


@inline
def _decay(value: Scalar) -> Scalar:
    """exp(-value), to 2e-4, in a form that vectorises."""
    f = np.float32
    part = min(value, f(32)) * f(1 / 8)
    root = f(1) / (f(1) + part * (f(1) + part * (f(1 / 2) + part * f(1 / 6))))
    root *= root
    root *= root
    return root * root
