"""Face-connected pieces of labels, and the repair that leaves each label in one piece."""

from typing import NamedTuple

import numpy as np

from ..typing import Array, Scalar
from .jit import inline, kernel
from .layout import Grid
from .members import Members, find_members
from .pool import Pool


class _Groups(NamedTuple):
    """Labels, and after them the orphan pieces, as they are joined together."""

    parent: Array
    sums: Array  # size, then the sum of each feature
    choice: Array
    cost: Array


def label_pieces(grid: Grid, labels: Array, count: int, pool: Pool) -> Array:
    """Renumber in place so that each piece has its own label; returns the label each had."""
    members, roots = _find_pieces(grid, labels, count, pool)
    is_root = roots == np.arange(len(roots))
    origins = members.first.searchsorted(is_root.nonzero()[0], side="right")
    if len(origins) != count or (members.first[1:] == members.first[:-1]).any():
        _paint(members.starts, members.stops, is_root.cumsum()[roots], labels)
    return origins


def connect(
    grid: Grid, labels: Array, anchors: Array, features: Array, islands: Array, pool: Pool
) -> None:
    """Make each label one piece, in place, keeping all `len(anchors)` of them.

    A label keeps its largest piece on its anchor's island. The other pieces are orphans, as are
    pixels labelled `len(anchors) + 1`; each joins the neighbour whose mean features are nearest.
    Every island must hold an anchor.
    """
    count = len(anchors)
    labels[anchors] = np.arange(1, count + 1)
    members, roots = _find_pieces(grid, labels, count + 1, pool)
    sizes = np.zeros(len(roots), np.int32)
    pool.split(
        lambda low, high: _keep(members, islands, anchors, low, high, sizes, roots),
        0,
        count,
        grid.size,
    )
    orphans = (roots >= 0).nonzero()[0]
    if not len(orphans):
        return
    heads = orphans[roots[orphans] == orphans]
    sizes[heads] = np.arange(count + 1, count + 1 + len(heads))  # reused, for the pieces' numbers
    starts, stops = members.starts[orphans], members.stops[orphans]
    pieces = sizes[roots[orphans]].astype(np.int64)
    _paint(starts, stops, pieces, labels)
    total = count + 1 + len(heads)
    groups = _Groups(
        np.arange(total, dtype=np.int32),
        np.zeros((total, len(features) + 1), np.float32),
        np.zeros(total, np.int32),
        np.zeros(total, np.float32),
    )
    _adopt(labels, features, members, grid.faces, starts, stops, pieces, count, groups)
    _paint(starts, stops, pieces, labels)


def _find_pieces(grid: Grid, labels: Array, count: int, pool: Pool) -> tuple[Members, Array]:
    """The labels' runs, and for each the first run of its piece."""
    members = find_members(grid, labels, count, pool)
    roots = np.empty(len(members.starts), np.int32)
    pool.split(lambda low, high: _link(members, grid.faces, low, high, roots), 0, count, grid.size)
    return members, roots


@inline
def _root(parent: Array, node: int) -> Scalar:
    at = np.uint32(node)
    while np.uint32(parent[at]) != at:
        parent[at] = parent[np.uint32(parent[at])]
        at = np.uint32(parent[at])
    return np.int64(at)


@kernel
def _link(members: Members, faces: Array, low: int, high: int, roots: Array) -> None:
    starts, stops = members.starts, members.stops
    for k in range(low, high):
        begin, end = members.first[k], members.first[k + 1]
        for run in range(begin, end):
            roots[run] = run
        for face in faces[1:]:
            # Walk the runs against themselves, shifted by a row or by a slice.
            earlier = later = begin
            while later < end:
                a, b = np.uint64(earlier), np.uint64(later)
                if starts[a] + face < stops[b] and starts[b] < stops[a] + face:
                    one, other = _root(roots, earlier), _root(roots, later)
                    roots[np.uint64(max(one, other))] = min(one, other)
                ends_first = stops[a] + face <= stops[b]
                earlier += ends_first
                later += not ends_first
        for run in range(begin, end):
            roots[run] = roots[roots[run]]


@kernel
def _keep(
    members: Members,
    islands: Array,
    anchors: Array,
    low: int,
    high: int,
    sizes: Array,
    roots: Array,
) -> None:
    """Set the roots of each label's largest piece to -1."""
    starts, stops = members.starts, members.stops
    for k in range(low, high):
        begin, end = members.first[k], members.first[k + 1]
        highest = 0
        for run in range(np.uint64(begin), np.uint64(end)):
            highest = max(highest, roots[run])
        largest, most = begin, 0  # most labels are in one piece, and skip the next loop
        for run in range(begin, begin if highest == begin else end):
            root = np.uint32(roots[run])
            sizes[root] += stops[run] - starts[run]
            at_home = not len(islands) or islands[starts[run]] == islands[anchors[k]]
            if sizes[root] > most and at_home:
                largest, most = np.int64(root), sizes[root]
        for run in range(np.uint64(begin), np.uint64(end)):
            roots[run] = -1 if roots[run] == largest else roots[run]


@inline
def _add_run(features: Array, start: int, stop: int, sums: Array) -> None:
    sums[0] += stop - start
    for channel in range(len(features)):
        sums[channel + 1] += (stop - start) * features[channel, (np.int64(start) + stop) >> 1]


@inline
def _estimate(features: Array, members: Members, k: int, sums: Array) -> None:
    """A label's features, from a sample of its runs. Most labels touch no orphan, and need none."""
    begin, end = members.first[k], members.first[k + 1]
    for run in range(begin, end, 1 + (end - begin) // 16):
        _add_run(features, members.starts[run], members.stops[run], sums)


@kernel
def _paint(starts: Array, stops: Array, values: Array, labels: Array) -> None:
    for run in range(len(starts)):
        for p in range(np.uint32(starts[run]), np.uint32(stops[run])):
            labels[p] = values[run]


@kernel
def _adopt(
    labels: Array,
    features: Array,
    members: Members,
    faces: Array,
    starts: Array,
    stops: Array,
    pieces: Array,
    count: int,
    groups: _Groups,
) -> None:
    """Replace each entry of `pieces` with the label that it joins.

    In each round every orphan joins its most similar neighbour, label or orphan. That at least
    halves their number, and never joins two labels.
    """
    parent, sums, choice, cost = groups
    for run in range(len(starts)):
        _add_run(features, starts[run], stops[run], sums[pieces[run]])
    joined = True
    while joined:
        for run in range(len(starts)):
            group = pieces[run] = _root(parent, pieces[run])
            if group <= count:
                continue
            previous = 0
            for side in range(2 * len(faces)):
                step = faces[side >> 1] if side & 1 else -faces[side >> 1]
                for p in range(starts[run] + step, stops[run] + step):
                    label = labels[np.uint64(p)]
                    if label == 0 or label == previous:
                        continue
                    previous, other = label, _root(parent, label)
                    if other != group:
                        if sums[other, 0] == 0:
                            _estimate(features, members, other - 1, sums[other])
                        gap = _gap(sums[group], sums[other])
                        if choice[group] == 0 or gap < cost[group]:
                            choice[group], cost[group] = other, gap
        joined = False
        for group in range(count + 1, len(parent)):
            if choice[group]:
                one, other = _root(parent, group), _root(parent, choice[group])
                keeper, joiner = min(one, other), max(one, other)
                if keeper != joiner and joiner > count:
                    parent[joiner], joined = keeper, True
                    if keeper > count:
                        for column in range(sums.shape[1]):
                            sums[keeper, column] += sums[joiner, column]
                choice[group] = 0


@inline
def _gap(one: Array, other: Array) -> Scalar:
    total = np.float32(0)
    for column in range(1, len(one)):
        difference = one[column] / one[0] - other[column] / other[0]
        total += difference * difference
    return total
