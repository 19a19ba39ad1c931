"""Sobel derivatives of the features, and the two things that the methods make of them."""

import numpy as np

from .jit import Array, inline, kernel
from .layout import Grid
from .pool import Pool

_BLOCK = 400


def area_elements(grid: Grid, features: Array, usable: Array, stretch: float, pool: Pool) -> Array:
    """√det(JᵀJ) of the map to (stretch × position, features), as a multiple of a flat pixel's."""
    return _run(grid, features, usable, 1 / (stretch * grid.spacing), True, pool)


def gradient_magnitude(grid: Grid, features: Array, usable: Array, pool: Pool) -> Array:
    """√trace(JᵀJ) of the features, for each step along the finest axis."""
    return _run(grid, features, usable, grid.spacing.min() / grid.spacing, False, pool)


def _run(grid: Grid, features: Array, usable: Array, gain: Array, area: bool, pool: Pool) -> Array:
    # Sobel's weights are what IMSLIC's averaging at the corners of a pixel amounts to.
    smoothing = 2.0 ** (grid.ndim - np.abs(grid.moves).sum(axis=1, keepdims=True))
    taps = (grid.moves * smoothing * gain / (2 * 4 ** (grid.ndim - 1))).astype(np.float32)
    out = grid.zeros(np.float32)

    def run(low: int, high: int) -> None:
        work = np.empty((9, _BLOCK), np.float32)
        _derive(features, usable, grid.offsets, taps, area, low, high, work, out)

    pool.split(run, grid.first, grid.last)
    return out


@kernel
def _derive(
    features: Array,
    usable: Array,
    offsets: Array,
    taps: Array,
    area: bool,
    low: int,
    high: int,
    work: Array,
    out: Array,
) -> None:
    dz, dy, dx = work[0], work[1], work[2]
    zz, yy, xx, zy, zx, yx = work[3], work[4], work[5], work[6], work[7], work[8]
    one = np.float32(1)
    for start in range(low, high, _BLOCK):
        count = min(_BLOCK, high - start)
        for i in range(count):
            zz[i] = yy[i] = xx[i] = zy[i] = zx[i] = yx[i] = 0
        for channel in range(len(features)):
            for i in range(count):
                dz[i] = dy[i] = dx[i] = 0
            for edge in range(len(offsets)):
                _add_tap(features[channel], usable, start, count, offsets[edge], taps[edge], work)
            for i in range(count):
                zz[i] += dz[i] * dz[i]
                yy[i] += dy[i] * dy[i]
                xx[i] += dx[i] * dx[i]
            for i in range(count if area else 0):
                zy[i] += dz[i] * dy[i]
                zx[i] += dz[i] * dx[i]
                yx[i] += dy[i] * dx[i]
        result, inside = out[start:], usable[start:]
        for i in range(count):
            a, b, c = one + zz[i], one + yy[i], one + xx[i]
            determinant = (
                a * (b * c - yx[i] * yx[i])
                - zy[i] * (zy[i] * c - yx[i] * zx[i])
                + zx[i] * (zy[i] * yx[i] - b * zx[i])
            )
            trace = zz[i] + yy[i] + xx[i]
            # Rounding can eat a small determinant; it is never below 1 + trace.
            square = max(determinant, one + trace) if area else trace
            result[i] = np.sqrt(square) * np.float32(inside[i])


@inline
def _add_tap(
    values: Array, usable: Array, start: int, count: int, offset: int, tap: Array, work: Array
) -> None:
    here, ahead, behind = values[start:], values[start + offset :], values[start - offset :]
    has_ahead, has_behind = usable[start + offset :], usable[start - offset :]
    dz, dy, dx = work[0], work[1], work[2]
    along_z, along_y, along_x = tap[0], tap[1], tap[2]
    for i in range(count):
        rise = (ahead[i] - here[i]) * np.float32(has_ahead[i])
        rise += (here[i] - behind[i]) * np.float32(has_behind[i])
        dz[i] += along_z * rise
        dy[i] += along_y * rise
        dx[i] += along_x * rise
