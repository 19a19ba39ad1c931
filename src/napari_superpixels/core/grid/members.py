"""The pixels of each label, as runs along rows. Work on regions splits by label from here."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..typing import Array
from . import scratch
from .jit import kernel
from .lanes import LANES, list_where, load, steps
from .layout import Grid
from .pool import PIXELS_PER_TASK, Pool, spans


class Members(NamedTuple):
    """Label k + 1 has the runs `first[k]` to `first[k + 1]`, in raster order."""

    first: Array
    starts: Array
    stops: Array


def find_members(grid: Grid, labels: Array, count: int, pool: Pool) -> Members:
    """Group the runs of labels 1 to `count`."""
    # A counting sort. Each part keeps a tally of its own, so parts are few when labels are many.
    most_parts = max(grid.size // (16 * count), 4)
    parts = spans(1, grid.end // grid.row, min(grid.size, most_parts * PIXELS_PER_TASK))
    tallies = np.zeros((len(parts), count + 1), np.int32)

    def find(part: int) -> Array:
        low, high = parts[part][0] * grid.row, parts[part][1] * grid.row
        places = scratch.empty(high - low + LANES, np.int32)
        return places[: _find_changes(labels, low, high, places, tallies[part])].copy()

    found = pool.map(find, range(len(parts)))
    first = np.empty(count + 1, np.int64)
    total = _reserve(tallies, first)
    members = Members(first, np.empty(total, np.int32), np.empty(total, np.int32))
    pool.map(
        lambda part: _place_runs(labels, found[part], tallies[part], members.starts, members.stops),
        range(len(parts)),
    )
    return members


def member_sizes(members: Members) -> Array:
    """How many pixels each label has."""
    before = np.concatenate([[0], np.cumsum(members.stops - members.starts)])
    return np.diff(before[members.first])


def look_up(table: Array, indices: Array, pool: Pool) -> Array:
    """`table[..., indices]` for flat int32 indices, which numpy would first copy to 64 bits."""
    found = scratch.empty((*table.shape[:-1], len(indices)), table.dtype)
    for row in range(len(table)) if table.ndim > 1 else [...]:
        pool.split(partial(_look_up, table[row], indices, found[row]), 0, len(indices))
    return found


@kernel
def _look_up(table: Array, indices: Array, found: Array, low: int, high: int) -> None:
    for i in range(np.uint64(low), np.uint64(high)):
        found[i] = table[np.uint32(indices[i])]


@kernel
def _find_changes(labels: Array, low: int, high: int, places: Array, tally: Array) -> int:
    """List where each run starts, those of label 0 included, and tally the runs."""
    count = 0  # each row begins and ends in the border, which is 0
    for p in range(low, high, LANES):
        changed = (load(labels, p) != load(labels, p - 1)) & (steps() < high - p)
        count = list_where(changed, p, places, count)
    for run in range(count):
        tally[np.uint32(labels[np.uint32(places[run])])] += 1
    return count


@kernel
def _reserve(tallies: Array, first: Array) -> int:
    """Turn each tally into the first slot for those runs."""
    total = first[0] = 0
    for label in range(1, len(first)):
        for part in range(len(tallies)):
            runs, tallies[part, label] = tallies[part, label], total
            total += runs
        first[label] = total
    return total


@kernel
def _place_runs(labels: Array, places: Array, cursor: Array, starts: Array, stops: Array) -> None:
    for run in range(len(places) - 1):
        label = np.uint32(labels[np.uint32(places[run])])
        if label:
            slot = np.uint32(cursor[label])
            starts[slot], stops[slot] = places[run], places[run + 1]
            cursor[label] += 1
