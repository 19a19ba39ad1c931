"""The pixel graph: the length of the edge to each of a pixel's 8 or 26 neighbours."""

from typing import NamedTuple

import numpy as np

from .jit import Array, kernel
from .layout import Grid
from .pool import Pool

WALL = 65_535  # the length of an edge that touches an unusable pixel
_LONGEST = 60_000
_BLOCK = 2000


class Graph(NamedTuple):
    """`lengths[e, p]` joins pixel p to pixel `p - grid.offsets[e]`, in whole units."""

    grid: Grid
    lengths: Array
    units: float  # for each unit of the features


def build_graph(
    grid: Grid,
    features: Array,
    usable: Array,
    stretch: float,
    pool: Pool,
    extras: Array | float = 0,
) -> Graph:
    """Edge lengths ‖Φ(p) − Φ(q)‖, where Φ is the features and `stretch` times the position.

    `extras` is added to the lengths of each of the grid's moves.
    """
    steps = stretch * np.sqrt(((grid.moves * grid.spacing) ** 2).sum(axis=1))
    # Fine enough to tell a diagonal from a straight step, yet with room for a strong edge.
    units = float(min(np.clip(16 / steps.min(), 128, 1024), 4096 / steps.min()))
    squared_steps = np.minimum((steps * units) ** 2, _LONGEST**2).astype(np.float32)
    added = np.full(len(steps), extras * units + 0.5, np.float32)  # the half is for rounding
    lengths = np.empty((len(steps), grid.size), np.uint16)

    def measure(low: int, high: int) -> None:
        total = np.empty(_BLOCK, np.float32)
        _measure(
            features, usable, grid.offsets, squared_steps, added, units, low, high, total, lengths
        )

    pool.split(measure, grid.first, grid.size)
    return Graph(grid, lengths, units)


def add_tolls(graph: Graph, tolls: Array, pool: Pool) -> None:
    """Lengthen each edge by the mean of its two ends' tolls, given in feature units."""
    grid = graph.grid
    pool.split(
        lambda low, high: _add_tolls(tolls, grid.offsets, graph.units, low, high, graph.lengths),
        grid.first,
        grid.size,
    )


@kernel
def _measure(
    features: Array,
    usable: Array,
    offsets: Array,
    squared_steps: Array,
    added: Array,
    units: float,
    low: int,
    high: int,
    total: Array,
    lengths: Array,
) -> None:
    squared_units = np.float32(units * units)
    for start in range(low, high, _BLOCK):
        count = min(_BLOCK, high - start)
        for edge in range(len(offsets)):
            other = start - offsets[edge]
            for i in range(count):
                total[i] = 0
            for channel in range(len(features)):
                here, there = features[channel, start:], features[channel, other:]
                for i in range(count):
                    total[i] += (here[i] - there[i]) * (here[i] - there[i])
            open_here, open_there, out = usable[start:], usable[other:], lengths[edge, start:]
            squared_step, extra = squared_steps[edge], added[edge]
            for i in range(count):
                length = np.sqrt(total[i] * squared_units + squared_step) + extra
                length = min(max(length, np.float32(1)), np.float32(_LONGEST))
                out[i] = np.int32(length if open_here[i] & open_there[i] else np.float32(WALL))


@kernel
def _add_tolls(
    tolls: Array, offsets: Array, units: float, low: int, high: int, lengths: Array
) -> None:
    for edge in range(len(offsets)):
        here, there, out = tolls[low:], tolls[low - offsets[edge] :], lengths[edge, low:]
        for i in range(high - low):
            out[i] = max(out[i], min(out[i] + (here[i] + there[i]) * units / 2, _LONGEST))
