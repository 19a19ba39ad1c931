"""The distance map of a mask, its hills, and the passes between them."""

from typing import NamedTuple

import numpy as np

from ...core.grid.jit import Array, inline, kernel

_FAVOUR = 1.55  # squared, it is 1 / tan(22.5°)


class Hills(NamedTuple):
    """A mask divided among the peaks of a height map."""

    labels: Array  # from 1; 0 outside the mask
    peaks: Array  # each label's height
    pairs: Array  # (n, 2) labels that share a face, the highest pass first
    passes: Array  # the height of the highest way between each pair


def distances(mask: Array, sizes: Array) -> Array:
    """From each pixel of a (z, y, x) mask to the nearest one outside. The frame is not outside."""
    far = np.float32(np.square(sizes * mask.shape).sum())
    squares = mask * far
    for axis in (2, 1, 0):
        if (length := mask.shape[axis]) > 1:
            lines = squares.reshape(int(np.prod(mask.shape[:axis])), length, -1)
            work = np.empty((2, length + 1))
            _lower_envelope(lines, float(sizes[axis]) ** 2, np.empty(length, np.int64), work)
    return np.sqrt(squares, out=squares)


def hills(heights: Array, sizes: Array) -> Hills:
    """Give each pixel of positive height to the peak that its way uphill ends on."""
    labels = np.zeros(heights.shape, np.int32)
    uphill = np.empty(heights.size, np.int64)
    count = _climb(heights, (1 / sizes).astype(np.float32), uphill, labels.reshape(-1))
    peaks = np.zeros(count + 1, np.float32)
    _follow(uphill, heights.reshape(-1), labels.reshape(-1), peaks)
    del uphill
    keys, levels = [], []
    for axis in range(3):
        here, there = ((slice(None),) * axis + (part,) for part in (slice(-1), slice(1, None)))
        one, other = labels[here], labels[there]
        meet = np.nonzero((one != other) & (one > 0) & (other > 0))
        one, other = one[meet].astype(np.int64), other[meet].astype(np.int64)
        keys.append(np.minimum(one, other) * (count + 1) + np.maximum(one, other))
        levels.append(np.minimum(heights[here][meet], heights[there][meet]))
    key, level = np.concatenate(keys), np.concatenate(levels)
    order = np.argsort(-level, kind="stable")
    order = order[np.sort(np.unique(key[order], return_index=True)[1])]
    return Hills(labels, peaks, np.column_stack(np.divmod(key[order], count + 1)), level[order])


@kernel
def _lower_envelope(lines: Array, weight: float, sites: Array, work: Array) -> None:
    """Felzenszwalb and Huttenlocher's transform along the middle axis, in place."""
    starts, values = work[0], work[1]
    length = lines.shape[1]
    for block in range(lines.shape[0]):
        for column in range(lines.shape[2]):
            line = lines[block, :, column]
            low = 0
            while low < length:
                if line[low] == 0:
                    low += 1
                    continue
                high = low
                while high < length and line[high] > 0:
                    high += 1
                # Nothing beyond the zeros at the ends of a run can be nearer than they are.
                top = -1
                for i in range(max(low - 1, 0), min(high + 1, length)):
                    values[i] = line[i]
                    start = -1.0
                    while top >= 0:
                        j = sites[top]
                        start = ((values[i] - values[j]) / (weight * (i - j)) + i + j) / 2
                        if start > starts[top]:
                            break
                        top -= 1
                    top += 1
                    sites[top], starts[top] = i, start
                for i in range(high - 1, low - 1, -1):
                    while top > 0 and starts[top] > i:
                        top -= 1
                    line[i] = values[sites[top]] + weight * (i - sites[top]) ** 2
                low = high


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
def _climb(heights: Array, nearness: Array, uphill: Array, labels: Array) -> int:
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
    return count


@kernel
def _follow(uphill: Array, heights: Array, labels: Array, peaks: Array) -> None:
    for start in range(len(labels)):
        if heights[start] > 0:
            end = start
            while labels[end] == 0:
                end = uphill[end]
            peaks[labels[end]] = max(peaks[labels[end]], heights[end])
            at = start
            while labels[at] == 0:
                labels[at] = labels[end]
                at = uphill[at]
