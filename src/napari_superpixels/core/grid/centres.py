"""Where each label's middle is, and its pixel nearest to a place."""

import numpy as np

from ..typing import Array, Scalar
from .jit import inline, kernel
from .layout import Grid
from .pixels import place

_STRIDE = 5


def mean_positions(grid: Grid, labels: Array, weights: Array, count: int) -> Array:
    """The weighted mean coordinates of labels 1 to `count`. One more label may occur."""
    means = np.empty((count, 3))
    _means(labels, weights, grid.padded, np.zeros((count + 2, 4)), means)
    return means


def move_anchors(
    grid: Grid, labels: Array, islands: Array, targets: Array, anchors: Array, stride: float = 1.0
) -> tuple[Array, float]:
    """For each label, its pixel nearest the target coordinates, on its old anchor's island.

    Each anchor must have its own label. A `stride` above 1 aims that many times as far from the
    anchor. Also returns the mean physical length of the moves.
    """
    moved = np.empty_like(anchors)
    shift = _nearest(labels, islands, grid.padded, grid.spacing, targets, anchors, stride, moved)
    return moved, shift


@kernel
def _means(
    labels: Array, weights: Array, padded: tuple[int, ...], sums: Array, means: Array
) -> None:
    depth, height, row = padded
    for z in range(depth):
        for y in range(height):
            start = (z * height + y) * row
            # In strides, since neighbours share a label, and each would wait for the other's sums.
            for first in range(_STRIDE):
                for x in range(first, row, _STRIDE):
                    p = np.uint64(start + x)
                    label, weight = np.uint32(labels[p]), np.float64(weights[p])
                    sums[label, 0] += weight
                    sums[label, 2] += weight * y
                    sums[label, 3] += weight * x
                    if depth > 1:
                        sums[label, 1] += weight * z
    for k in range(len(means)):
        for axis in range(3):
            means[k, axis] = sums[k + 1, axis + 1] / sums[k + 1, 0]


@kernel
def _nearest(
    labels: Array,
    islands: Array,
    padded: tuple[int, ...],
    spacing: Array,
    targets: Array,
    anchors: Array,
    stride: float,
    moved: Array,
) -> float:
    _, height, row = padded
    travelled = 0.0
    for k in range(len(anchors)):
        old = np.uint32(anchors[k])
        home = islands[old] if len(islands) else 0
        was = place(old, height * row, row)
        goal = (
            _aim(was[0], targets[k, 0], stride, padded[0]),
            _aim(was[1], targets[k, 1], stride, height),
            _aim(was[2], targets[k, 2], stride, row),
        )
        best: Scalar = was
        under = int(goal[0] + 0.5), int(goal[1] + 0.5), int(goal[2] + 0.5)
        p = (under[0] * height + under[1]) * row + under[2]
        if labels[p] == k + 1 and (not len(islands) or islands[p] == home):
            best = under
        else:
            # Nothing beyond the old anchor can be nearest, so a box of that reach holds it.
            least = _squared_gap(was, goal, spacing)
            reach = np.sqrt(least)
            for z in _within(goal[0], reach / spacing[0], padded[0]):
                for y in _within(goal[1], reach / spacing[1], height):
                    for x in _within(goal[2], reach / spacing[2], row):
                        p = (z * height + y) * row + x
                        if labels[p] == k + 1 and (not len(islands) or islands[p] == home):
                            gap = _squared_gap((z, y, x), goal, spacing)
                            if gap < least:
                                least, best = gap, (z, y, x)
        moved[k] = (best[0] * height + best[1]) * row + best[2]
        travelled += np.sqrt(_squared_gap(best, was, spacing))
    return travelled / len(anchors)


@inline
def _aim(start: Scalar, target: float, stride: float, length: int) -> Scalar:
    return min(max(target + (stride - 1) * (target - start), 0.0), length - 1.0)


@inline
def _within(middle: float, reach: float, length: int) -> range:
    return range(int(max(middle - reach, 0)), int(min(middle + reach + 1, length)))


@inline
def _squared_gap(one: Scalar, other: Scalar, spacing: Array) -> float:
    z, y = (one[0] - other[0]) * spacing[0], (one[1] - other[1]) * spacing[1]
    x = (one[2] - other[2]) * spacing[2]
    return float(z * z + y * y + x * x)
