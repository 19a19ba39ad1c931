"""The pixels of each label, as runs along rows. Work on regions splits by label from here."""

from functools import partial
from typing import NamedTuple

import numpy as np

from .jit import Array, kernel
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
    parts = spans(0, grid.size // grid.row, min(grid.size, most_parts * PIXELS_PER_TASK))
    tallies = np.zeros((len(parts), count + 1), np.int32)

    def find(part: int) -> Array:
        low, high = (line * grid.row for line in parts[part])
        changes = np.empty((2, high - low + 1), np.int32)
        return changes[:, : _find_changes(labels, low, high, changes, tallies[part])].copy()

    found = pool.map(find, range(len(parts)))
    first = np.empty(count + 1, np.int64)
    total = _reserve(tallies, first)
    members = Members(first, np.empty(total, np.int32), np.empty(total, np.int32))
    pool.map(
        lambda part: _place_runs(found[part], tallies[part], members.starts, members.stops),
        range(len(parts)),
    )
    return members


def member_sizes(members: Members) -> Array:
    """How many pixels each label has."""
    before = np.concatenate([[0], np.cumsum(members.stops - members.starts)])
    return np.diff(before[members.first])


def member_pixels(members: Members) -> Array:
    """The flat index of every labelled pixel, label by label."""
    lengths = members.stops - members.starts
    return np.repeat(members.stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())


def mean_positions(grid: Grid, members: Members, weights: Array, pool: Pool) -> Array:
    """The weighted mean coordinates of each label's pixels."""
    means = np.empty((len(members.first) - 1, 3))
    pool.split(
        lambda low, high: _means(members, weights, grid.plane, grid.row, low, high, means),
        0,
        len(means),
        grid.size,
    )
    return means


def move_anchors(
    grid: Grid,
    labels: Array,
    members: Members,
    islands: Array,
    targets: Array,
    anchors: Array,
    pool: Pool,
) -> Array:
    """For each label, its pixel nearest the target coordinates, on its old anchor's island."""
    moved = anchors.copy()
    nearest = partial(_nearest, labels, members, islands, grid.plane, grid.row, grid.spacing)
    pool.split(partial(nearest, targets, moved), 0, len(moved), 8 * len(moved))
    return moved


@kernel
def _find_changes(labels: Array, low: int, high: int, changes: Array, tally: Array) -> int:
    """List where each run starts and its label, label 0 included, and tally the runs."""
    part, places, owners = labels[low:high], changes[0], changes[1]
    count, previous = np.uint64(0), 0  # each row begins and ends in the border, which is 0
    for i in range(len(part)):
        places[count] = low + i
        count += np.uint64(part[i] != previous)
        previous = part[i]
    for run in range(count):
        owners[run] = labels[np.uint32(places[run])]
        tally[np.uint32(owners[run])] += 1
    return int(np.int64(count))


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
def _place_runs(changes: Array, cursor: Array, starts: Array, stops: Array) -> None:
    for run in range(changes.shape[1] - 1):
        label = np.uint32(changes[1, run])
        if label:
            slot = np.uint32(cursor[label])
            starts[slot], stops[slot] = changes[0, run], changes[0, run + 1]
            cursor[label] += 1


@kernel
def _means(
    members: Members, weights: Array, plane: int, row: int, low: int, high: int, means: Array
) -> None:
    for k in range(low, high):
        total = sum_z = sum_y = sum_x = 0.0
        for run in range(members.first[k], members.first[k + 1]):
            start = np.uint32(members.starts[run])
            z, rest = start // np.uint32(plane), np.uint32(start % np.uint32(plane))
            y, x = rest // np.uint32(row), rest % np.uint32(row)
            weight = moment = 0.0
            for p in range(start, np.uint32(members.stops[run])):
                weight += weights[p]
                moment += weight  # counts each pixel once for each step to the run's end
            total += weight
            sum_z += weight * z
            sum_y += weight * y
            sum_x += weight * (x + members.stops[run] - members.starts[run]) - moment
        means[k, 0], means[k, 1], means[k, 2] = sum_z / total, sum_y / total, sum_x / total


@kernel
def _nearest(
    labels: Array,
    members: Members,
    islands: Array,
    plane: int,
    row: int,
    spacing: Array,
    targets: Array,
    anchors: Array,
    low: int,
    high: int,
) -> None:
    for k in range(low, high):
        home = islands[anchors[k]] if len(islands) else 0
        goal_z, goal_y, goal_x = targets[k, 0], targets[k, 1], targets[k, 2]
        column = int(goal_x + 0.5)
        under = int(goal_z + 0.5) * plane + int(goal_y + 0.5) * row + column
        if labels[under] == k + 1 and (not len(islands) or islands[under] == home):
            anchors[k] = under
            continue
        least = np.inf
        for run in range(members.first[k], members.first[k + 1]):
            start = members.starts[run]
            if len(islands) and islands[start] != home:
                continue
            left = start % row
            x = min(max(column, left), left + members.stops[run] - start - 1)
            gap = ((start // plane - goal_z) * spacing[0]) ** 2
            gap += ((start % plane // row - goal_y) * spacing[1]) ** 2
            gap += ((x - goal_x) * spacing[2]) ** 2
            if gap < least:
                least, anchors[k] = gap, start + x - left
