"""The pixel graph: the length of the edge to each of a pixel's 8 or 26 neighbours."""

from typing import NamedTuple

import numpy as np

from . import scratch
from .blur import Blur, blurred_tile, cached_tiles
from .jit import Array, kernel, unrolled
from .lanes import LANES, cast, greater, lesser, load, root, spread, store, where
from .layout import Grid, Tile
from .pool import Pool

WALL = 65_535  # the length of an edge that touches an unusable pixel
_LONGEST = 60_000


class PixelGraph(NamedTuple):
    """`lengths[e, p]` joins pixel p to pixel `p - grid.offsets[e]`, in whole units."""

    grid: Grid
    lengths: Array
    units: float  # for each unit of the features


class EdgeMetric(NamedTuple):
    """How long an edge is, where its step is `stretch` times its physical length.

    With a `contrast` it is step + Δ² / contrast, where Δ is the difference in the features.
    With none it is √(step² + Δ²).
    """

    stretch: float
    contrast: float = 0.0
    blur: Blur = Blur()
    extras: Array | float = 0.0  # added to the length of each of the grid's moves


def build_graph(
    grid: Grid, features: Array, usable: Array, metric: EdgeMetric, pool: Pool
) -> PixelGraph:
    """The graph of the features, which are blurred a tile at a time."""
    steps = metric.stretch * grid.move_lengths
    # Fine enough to tell a diagonal from a straight step, yet with room for a strong edge.
    shortest = float(steps.min())
    units = min(max(16 / shortest, 32 if metric.contrast else 128), 1024, 4096 / shortest)
    steps = np.minimum(steps * units, _LONGEST).astype(np.float32)
    added = np.full(len(steps), metric.extras * units + 0.5, np.float32)  # the half is for rounding
    gain = units / metric.contrast if metric.contrast else units**2
    lengths = scratch.empty((len(steps), grid.size), np.uint16)

    def measure(tile: Tile) -> None:
        values, plane = blurred_tile(grid, features, usable, metric.blur, tile)
        _measure(
            values, unrolled(len(values)), plane, usable, grid.moves, grid.plane, grid.row, tile,
            steps, added, gain, metric.contrast > 0, lengths,
        )  # fmt: skip

    pool.map(measure, cached_tiles(grid, len(features)))
    return PixelGraph(grid, lengths, units)


def add_tolls(graph: PixelGraph, tolls: Array, pool: Pool) -> None:
    """Lengthen each edge by the mean of its two ends' tolls, given in feature units."""
    grid = graph.grid
    pool.split(
        lambda low, high: _add_tolls(tolls, grid.offsets, graph.units, low, high, graph.lengths),
        grid.first,
        grid.last,
    )


@kernel
def _measure(
    values: Array,
    channels: tuple[int, ...],
    tile_plane: int,
    usable: Array,
    moves: Array,
    plane: int,
    row: int,
    tile: Tile,
    steps: Array,
    added: Array,
    gain: float,
    squared: bool,
    lengths: Array,
) -> None:
    z0, z1, y0, y1 = tile
    for z in range(z0, z1):
        for y in range(y0, y1):
            start = z * plane + y * row
            local = (z - z0 + (z0 > 0)) * tile_plane + (y - y0 + 1) * row
            for edge in range(len(moves)):
                in_plane = moves[edge, 1] * row + moves[edge, 2]
                other = start - moves[edge, 0] * plane - in_plane
                local_other = local - moves[edge, 0] * tile_plane - in_plane
                step, extra, out = steps[edge], added[edge], lengths[edge]
                for x in range(1, row - 1, LANES):
                    squares = spread(np.float32(0))
                    for channel in range(len(channels) or len(values)):
                        these = values[channel]
                        rise = load(these, local + x) - load(these, local_other + x)
                        squares = squares + rise * rise
                    squares = squares * gain
                    length = (squares + step if squared else root(squares + step * step)) + extra
                    length = lesser(greater(length, 1), _LONGEST)
                    length = where(load(usable, start + x) & load(usable, other + x), length, WALL)
                    store(out, start + x, cast(cast(length, np.int32), np.uint16), row - 1 - x)


@kernel
def _add_tolls(
    tolls: Array, offsets: Array, units: float, low: int, high: int, lengths: Array
) -> None:
    for edge in range(len(offsets)):
        here, there, out = tolls[low:], tolls[low - offsets[edge] :], lengths[edge, low:]
        for i in range(high - low):
            out[i] = max(out[i], min(out[i] + (here[i] + there[i]) * units / 2, _LONGEST))
