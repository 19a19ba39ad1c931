"""Sobel derivatives of the features, and the two things that the methods make of them."""

from functools import lru_cache

import numpy as np

from ..typing import Array
from .jit import kernel, unrolled
from .lanes import LANES, greater, load, root, spread, store, where
from .layout import Grid
from .pool import Pool


def area_elements(grid: Grid, features: Array, usable: Array, stretch: float, pool: Pool) -> Array:
    """√det(JᵀJ) of the map to (stretch × position, features), as a multiple of a flat pixel's."""
    return _run(grid, features, usable, _sobel(grid, stretch), True, pool)


def gradient_magnitude(grid: Grid, features: Array, usable: Array, pool: Pool) -> Array:
    """√trace(JᵀJ) of the features, for each step along the finest axis."""
    return _run(grid, features, usable, _sobel(grid, 1 / min(grid.spacing)), False, pool)


def _run(grid: Grid, features: Array, usable: Array, taps: Array, area: bool, pool: Pool) -> Array:
    out, offsets, channels = (
        grid.framed(1)[0],
        tuple(grid.offsets.tolist()),
        unrolled(len(features)),
    )

    def run(low: int, high: int) -> None:
        _derive(features, channels, usable, offsets, taps, area, low, high, out)

    pool.split(run, grid.first, grid.last)
    return out


@lru_cache(16)
def _sobel(grid: Grid, stretch: float) -> Array:
    """Sobel's weights, which are what IMSLIC's averaging at the corners of a pixel amounts to."""
    smoothing = 2.0 ** (grid.ndim - np.abs(grid.moves).sum(axis=1, keepdims=True))
    taps = grid.moves * smoothing / (2 * 4 ** (grid.ndim - 1))
    return (taps * (1 / (stretch * grid.spacing))).astype(np.float32)


@kernel
def _derive(
    features: Array,
    channels: tuple[int, ...],
    usable: Array,
    offsets: tuple[int, ...],
    taps: Array,
    area: bool,
    low: int,
    high: int,
    out: Array,
) -> None:
    zeros = spread(np.float32(0))
    for p in range(low, high, LANES):
        zz = yy = xx = zy = zx = yx = zeros
        for channel in range(len(channels) or len(features)):
            values, dz, dy, dx = features[channel], zeros, zeros, zeros
            here = load(values, p)
            for edge in range(len(offsets)):
                ahead, behind = p + offsets[edge], p - offsets[edge]
                rise = where(load(usable, ahead), load(values, ahead), here)
                rise = rise - where(load(usable, behind), load(values, behind), here)
                dy, dx = dy + taps[edge, 1] * rise, dx + taps[edge, 2] * rise
                if len(offsets) > 4:
                    dz = dz + taps[edge, 0] * rise
            zz, yy, xx = zz + dz * dz, yy + dy * dy, xx + dx * dx
            zy, zx, yx = zy + dz * dy, zx + dz * dx, yx + dy * dx
        square = zz + yy + xx
        if area:
            a, b, c = 1 + zz, 1 + yy, 1 + xx
            determinant = a * (b * c - yx * yx) - zy * (zy * c - yx * zx) + zx * (zy * yx - b * zx)
            # Rounding can eat a small determinant; it is never below 1 + trace.
            square = greater(determinant, 1 + square)
        store(out, p, where(load(usable, p), root(square), 0), high - p)
