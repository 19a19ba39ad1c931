"""The distance map of a mask, and its hills."""

import numpy as np

from ...core.grid.jit import inline, kernel
from ...core.grid.nearest import nearest_pixels
from ...core.typing import Array

_FAVOUR = 1.55  # squared, it is 1 / tan(22.5°)


def distances(mask: Array, sizes: Array) -> Array:
    """From each pixel of a (z, y, x) mask to the nearest one outside. The frame is not outside."""
    sides = np.where(np.isinf(sizes), 1, sizes)
    squares = nearest_pixels(~mask, sides)[0]
    return np.sqrt(np.minimum(squares, np.square(sides * mask.shape).sum(), out=squares), squares)


def hills(heights: Array, sizes: Array) -> Array:
    """Label each pixel of positive height, from 1, by the peak that its way uphill ends on."""
    labels, uphill = np.zeros(heights.shape, np.int32), np.empty(heights.size, np.int64)
    _climb(heights, (1 / sizes).astype(np.float32), uphill, labels.reshape(-1))
    _follow(uphill, labels.reshape(-1))
    return labels


@inline
def _steeper(
    flat: Array, at: int, step: int, exists: bool, nearness: float, best: int, slope: float
) -> tuple[int, float]:
    if exists:
        rise = (flat[at + step] - flat[at]) * nearness
        # On a plateau the way leads on through memory, so that it cannot go round in a circle.
        if rise > slope or (rise == 0 and best == at and step > 0):
            return at + step, rise
    return best, slope


@kernel
def _climb(heights: Array, nearness: Array, uphill: Array, labels: Array) -> None:
    depth, height, width = heights.shape
    flat = heights.reshape(heights.size)
    count = 0
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                at = (z * height + y) * width + x
                best, slope = at, 0.0
                if flat[at] > 0:
                    # Favouring x and y in turn lets a way of face steps run along a diagonal.
                    favour = np.float32(_FAVOUR if (x + y) % 2 else 1 / _FAVOUR)
                    for step, before, after, near in (
                        (1, x, width - 1 - x, nearness[2] * favour),
                        (width, y, height - 1 - y, nearness[1] / favour),
                        (width * height, z, depth - 1 - z, nearness[0]),
                    ):
                        best, slope = _steeper(flat, at, -step, before > 0, near, best, slope)
                        best, slope = _steeper(flat, at, step, after > 0, near, best, slope)
                    if best == at:
                        count += 1
                        labels[at] = count
                uphill[at] = best


@kernel
def _follow(uphill: Array, labels: Array) -> None:
    for start in range(len(labels)):
        end = start
        while labels[end] == 0 and uphill[end] != end:
            end = uphill[end]
        at = start
        while at != end:
            labels[at] = labels[end]
            at = uphill[at]
