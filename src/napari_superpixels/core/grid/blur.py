"""A Gaussian blur over the usable pixels, one tile at a time."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..typing import Array
from .jit import inline, kernel
from .lanes import LANES, Lanes, cast, load, spread, store
from .layout import Grid, Patch, Tile
from .pool import Pool

_REACH = 2.0  # in σ
_VALUES_PER_TILE = 2**17


class Blur(NamedTuple):
    """A blur's physical σ, and the share of each pixel's own value that it keeps."""

    sigma: float = 0.0
    kept: float = 0.0
    axes: str = "zyx"


@lru_cache(64)
def blur_taps(blur: Blur, grid: Grid) -> tuple[Array, ...]:
    """The weights along z, y and x, which need not add up to 1."""
    taps = []
    for name, step, length in zip("zyx", grid.spacing.tolist(), grid.shape, strict=True):
        sigma = blur.sigma / step if length > 1 and name in blur.axes else 0
        reach = int(_REACH * sigma + 0.3)
        taps.append(np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(sigma, 0.1)) ** 2))
    return tuple(weights.astype(np.float32) for weights in taps)


def blurred(grid: Grid, features: Array, usable: Array, sigma: float, pool: Pool) -> Array:
    """The blurred features of the whole grid, 0 where a pixel is not usable."""
    # Slices are blurred in a pass of their own, or a wide blur would take too many taps.
    for axes in ("yx", "z")[: grid.ndim - 1]:
        features = _blurred(grid, features, usable, Blur(sigma, axes=axes), pool)
    return features


def _blurred(grid: Grid, features: Array, usable: Array, blur: Blur, pool: Pool) -> Array:
    result = grid.zeros(np.float32, len(features))
    is_masked = bool(np.count_nonzero(usable) < math.prod(grid.shape))

    def fill(tile: Tile) -> None:
        z0, z1, y0, y1 = tile
        values, plane, origin = blurred_tile(grid, features, usable, blur, tile, is_masked)
        for z in range(z0, z1):
            rows = slice(z * grid.plane + y0 * grid.row, z * grid.plane + y1 * grid.row)
            start = z * plane + y0 * grid.row - origin
            in_patch = slice(start, start + (y1 - y0) * grid.row)
            np.copyto(result[:, rows], values[:, in_patch], where=usable[rows])

    pool.map(fill, cached_tiles(grid, len(features)))
    return result


@lru_cache(64)
def cached_tiles(grid: Grid, n_features: int, within: Tile | None = None) -> list[Tile]:
    """Tiles whose blurred features stay in the processor's cache."""
    rows = _VALUES_PER_TILE // (n_features * grid.row)
    depth = min(max(math.isqrt(rows), 8), grid.shape[0])
    return [tile for tiles in grid.tiles(depth, max(rows // depth, 16), within) for tile in tiles]


def blurred_tile(
    grid: Grid, features: Array, usable: Array, blur: Blur, tile: Tile, is_masked: bool
) -> Patch:
    """The blurred features of a tile, the rows before and after it and any slice before it.

    Pixels that are not usable hold arbitrary values.
    """
    z0, z1, y0, y1 = tile
    tile = z0 - grid.border[0], z1, y0 - 1, y1 + 1
    patch = grid.patch(tile, len(features), np.float32)
    along_z, along_y, along_x = blur_taps(blur, grid)
    lines = np.zeros((4, grid.row + len(along_x) + 2 * LANES), np.float32)
    taps = len(along_z) * (len(along_y) + 1)
    _blur(
        features, usable, is_masked, grid.padded, tile, along_z, along_y, along_x, blur.kept,
        np.empty(taps, np.int64), np.empty((taps, 2), np.float32), lines, patch.values,
    )  # fmt: skip
    return patch


@kernel
def _blur(
    features: Array,
    usable: Array,
    is_masked: bool,
    padded: tuple[int, ...],
    tile: Tile,
    along_z: Array,
    along_y: Array,
    along_x: Array,
    kept: float,
    starts: Array,
    weights: Array,
    lines: Array,
    out: Array,
) -> None:
    """Two rows at a time, which share most of what they read.

    Two of the `lines` hold their sums down the columns, and two the factors that the mask gives.
    """
    z0, z1, y0, y1 = tile
    depth, height, row = padded
    reach_z, reach_y, reach_x = len(along_z) // 2, len(along_y) // 2, len(along_x) // 2
    for z in range(z0, z1):
        for y in range(y0, y1, 2):
            taps, rows = 0, min(y1 - y, 2)
            for other_z in range(max(z - reach_z, 0), min(z + reach_z + 1, depth)):
                for other_y in range(max(y - reach_y, 0), min(y + reach_y + 2, height)):
                    starts[taps] = (other_z * height + other_y) * row
                    for i in range(2):
                        tap = other_y - y - i + reach_y
                        weight = along_y[tap] if 0 <= tap < len(along_y) else np.float32(0)
                        weights[taps, i] = along_z[other_z - z + reach_z] * weight
                    taps += 1
            # With no mask, rows away from the frame have the same factors as those before.
            if is_masked or y == y0 or y <= reach_y + 2 or y + reach_y >= height - 2:
                _down(usable, starts[:taps], weights, row, lines, reach_x)
                for i in range(rows):
                    for x in range(0, row, 2 * LANES):
                        mask, next_mask = _across(lines[i], x, along_x)
                        store(lines[2 + i], x, (1 - kept) / mask, LANES)
                        store(lines[2 + i], x + LANES, (1 - kept) / next_mask, LANES)
            for channel in range(len(features)):
                _down(features[channel], starts[:taps], weights, row, lines, reach_x)
                for i in range(rows):
                    sharp, shares = features[channel, (z * height + y + i) * row :], lines[2 + i]
                    blurred = out[channel, ((z - z0) * (y1 - y0) + y + i - y0) * row :]
                    for x in range(0, row, 2 * LANES):
                        sums, next_sums = _across(lines[i], x, along_x)
                        store(blurred, x, load(sharp, x) * kept + sums * load(shares, x), LANES)
                        at = x + LANES
                        next_sums = load(sharp, at) * kept + next_sums * load(shares, at)
                        store(blurred, at, next_sums, LANES)


@inline
def _down(values: Array, starts: Array, weights: Array, row: int, lines: Array, at: int) -> None:
    # Two sets of lanes at once halve the work of looping over the taps.
    for x in range(0, row, 2 * LANES):
        upper = next_upper = lower = next_lower = spread(np.float32(0))
        for tap in range(len(starts)):
            first = cast(load(values, starts[tap] + x), np.float32)
            second = cast(load(values, starts[tap] + x + LANES), np.float32)
            upper, next_upper = (
                upper + first * weights[tap, 0],
                next_upper + second * weights[tap, 0],
            )
            lower, next_lower = (
                lower + first * weights[tap, 1],
                next_lower + second * weights[tap, 1],
            )
        store(lines[0], at + x, upper, row - x)
        store(lines[1], at + x, lower, row - x)
        if row - x > LANES:
            store(lines[0], at + x + LANES, next_upper, row - x - LANES)
            store(lines[1], at + x + LANES, next_lower, row - x - LANES)


@inline
def _across(line: Array, x: int, taps: Array) -> tuple[Lanes, Lanes]:
    first = second = spread(np.float32(0))
    for tap in range(len(taps)):
        first = first + load(line, x + tap) * taps[tap]
        second = second + load(line, x + tap + LANES) * taps[tap]
    return first, second
