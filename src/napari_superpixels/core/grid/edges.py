"""The pixel graph: the length of the edge to each of a pixel's 8 or 26 neighbours."""

import math
from typing import NamedTuple

import numpy as np

from ..typing import Array
from . import scratch
from .blur import Blur, blur_taps, blurred_tile, cached_tiles
from .jit import kernel, unrolled
from .lanes import LANES, cast, greater, lesser, load, root, spread, store, where
from .layout import Grid, Patch, Tile
from .pool import Pool

WALL = 65_535  # the length of an edge that touches an unusable pixel
_LONGEST = 60_000
_KEPT_BYTES = 2**24  # more lengths are measured again when needed, which beats fresh memory


class EdgeMetric(NamedTuple):
    """How long an edge is, where its step is `stretch` times its physical length.

    With a `contrast` it is step + Δ² / contrast, where Δ is the difference in the features.
    With none it is √(step² + Δ²).
    """

    stretch: float
    contrast: float = 0.0
    blur: Blur = Blur()
    extras: Array | float = 0.0  # added to the length of each of the grid's moves


class PixelGraph:
    """Edge `e` of pixel p joins it to `p - grid.offsets[e]`. Lengths are whole `units`."""

    def __init__(
        self, grid: Grid, features: Array, usable: Array, metric: EdgeMetric, pool: Pool
    ) -> None:
        self.grid, self.usable, self.pool = grid, usable, pool
        self._features, self._metric = features, metric
        self._is_masked = bool(np.count_nonzero(usable) < math.prod(grid.shape))
        steps = metric.stretch * grid.move_lengths
        # Fine enough to tell a diagonal from a straight step, yet with room for a strong edge.
        shortest = min(steps.tolist())
        units = min(max(16 / shortest, 32 if metric.contrast else 128), 1024, 4096 / shortest)
        self.units = units  # for each unit of the features
        self._steps = np.minimum(steps * units, _LONGEST).astype(np.float32)
        self._added = np.full(len(steps), metric.extras * units + 0.5, np.float32)  # to round
        self._whole: Patch | None = None
        self._parts: dict[Tile, Patch] = {}
        if 2 * len(steps) * grid.size <= _KEPT_BYTES:
            self.keep()

    def keep(self) -> Array:
        """The (edges, pixels) lengths of the whole grid, which are measured only once."""
        if self._whole is None:
            grid = self.grid
            whole = Patch(scratch.empty((len(self._steps), grid.size), np.uint16), grid.plane, 0)
            tiles = cached_tiles(grid, len(self._features))
            self.pool.map(lambda tile: self._measure(tile, whole), tiles)
            self._whole = whole
        return self._whole.values

    def around(self, tile: Tile, again: bool = False) -> Patch:
        """The lengths of all edges that touch a tile, which may be asked for `again`."""
        if self._whole is not None:
            return self._whole
        patch = self._parts.pop(tile, None) or self._measure_around(tile)
        if again and len(self._parts) * patch.values.nbytes < _KEPT_BYTES:
            self._parts[tile] = patch
        return patch

    def _measure_around(self, tile: Tile) -> Patch:
        (z0, z1, y0, y1), grid = tile, self.grid
        deep = grid.border[0]
        patch = grid.patch((z0, z1 + deep, y0 - 1, y1 + 1), len(self._steps), np.uint16)
        inside = z0, min(z1, grid.shape[0]) + deep, max(y0 - deep, 1), min(y1, grid.shape[1]) + 1
        for part in cached_tiles(grid, len(self._features), inside):
            self._measure(part, patch)
        return patch

    def _measure(self, tile: Tile, lengths: Patch) -> None:
        grid, metric = self.grid, self._metric
        values = Patch(self._features, grid.plane, 0)
        if max(map(len, blur_taps(metric.blur, grid))) > 1:
            values = blurred_tile(
                grid, self._features, self.usable, metric.blur, tile, self._is_masked
            )
        gain = self.units / metric.contrast if metric.contrast else self.units**2
        _measure(
            values, unrolled(len(self._features)), self.usable, grid.earlier_rows, grid.plane,
            grid.row, tile, self._steps, self._added, gain, metric.contrast > 0, lengths,
        )  # fmt: skip


def add_tolls(graph: PixelGraph, tolls: Array, pool: Pool) -> None:
    """Lengthen each edge by the mean of its two ends' tolls, given in feature units."""
    grid, lengths = graph.grid, graph.keep()
    pool.split(
        lambda low, high: _add_tolls(tolls, grid.offsets, graph.units, low, high, lengths),
        grid.first,
        grid.last,
    )


@kernel
def _measure(
    features: Patch,
    channels: tuple[int, ...],
    usable: Array,
    rows: tuple[tuple[int, int], ...],
    plane: int,
    row: int,
    tile: Tile,
    steps: Array,
    added: Array,
    gain: float,
    squared: bool,
    lengths: Patch,
) -> None:
    z0, z1, y0, y1 = tile
    values, count, zeros = features.values, (y1 - y0) * row - 2, spread(np.float32(0))
    for z in range(z0, z1):
        for i in range(-1, len(rows)):  # the edge along the row, and then three to each other row
            dz, dy = rows[i] if i >= 0 else (0, 0)
            for done in range(0, count, LANES):
                at = y0 * row + 1 + done
                p, here = z * plane + at, z * features.plane + at - features.origin
                there, target = here - dz * features.plane - dy * row, z * lengths.plane + at
                right = middle = left = zeros
                for channel in range(len(channels) or len(values)):
                    centre = load(values[channel], here)
                    rise = centre - load(values[channel], there - 1)
                    left = left + rise * rise
                    if i >= 0:
                        rise = centre - load(values[channel], there)
                        fall = centre - load(values[channel], there + 1)
                        middle, right = middle + rise * rise, right + fall * fall
                for dx in range(-1 if i >= 0 else 1, 2):
                    edge = np.uint64(3 * i + 2 + dx)
                    squares, step = (
                        (left if dx > 0 else right if dx else middle) * gain,
                        steps[edge],
                    )
                    length = squares + step if squared else root(squares + step * step)
                    length = lesser(greater(length + added[edge], 1), _LONGEST)
                    inside = load(usable, p) & load(usable, p - dz * plane - dy * row - dx)
                    length = cast(cast(where(inside, length, WALL), np.int32), np.uint16)
                    store(lengths.values[edge], target - lengths.origin, length, count - done)


@kernel
def _add_tolls(
    tolls: Array, offsets: Array, units: float, low: int, high: int, lengths: Array
) -> None:
    for edge in range(len(offsets)):
        here, there, out = tolls[low:], tolls[low - offsets[edge] :], lengths[edge, low:]
        for i in range(high - low):
            out[i] = max(out[i], min(out[i] + (here[i] + there[i]) * units / 2, _LONGEST))
