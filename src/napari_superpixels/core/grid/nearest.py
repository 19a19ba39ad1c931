"""The exact Euclidean distance transform, with the pixel that each distance leads to.

After Maurer, Qi and Raghavan, IEEE TPAMI 25(2), 2003: one pass along each axis. It reckons with
differences of position only, so a crop gives the same numbers as the whole.
"""

import math

import numpy as np

from ..typing import Array
from .jit import kernel


def nearest_pixels(marked: Array, sides: Array, reach: float = math.inf) -> tuple[Array, Array]:
    """For each pixel, the squared distance to the nearest marked one, and that one's flat index.

    `sides` is the pixel size along each axis. Beyond `reach` the distance is infinite, and the
    index means nothing.
    """
    squares = np.full(marked.shape, np.inf, np.float32)
    np.copyto(squares, 0, where=marked)
    nearest = np.arange(marked.size, dtype=np.int32).reshape(marked.shape)
    for axis, length in enumerate(marked.shape):
        if length > 1:
            lines = math.prod(marked.shape[:axis]), length, -1
            places, heights = np.empty((2, length), np.int64), np.empty(length)
            weight, most = float(sides[axis]) ** 2, float(reach) ** 2
            _pass(squares.reshape(lines), nearest.reshape(lines), weight, most, places, heights)
    return squares, nearest


@kernel
def _pass(
    squares: Array, nearest: Array, weight: float, most: float, places: Array, heights: Array
) -> None:
    """Along the middle axis, in place: list the parabolas that are lowest somewhere, then read."""
    at, owners, last = places[0], places[1], squares.shape[1] - 1
    for block in range(squares.shape[0]):
        for column in range(squares.shape[2]):
            line, sources, count = squares[block, :, column], nearest[block, :, column], 0
            for i in range(len(line)):
                height = np.float64(line[i])
                # One that is marked, between two that are, is the nearest to no other.
                if height == np.inf or (0 < i < last and line[i - 1] + height + line[i + 1] == 0):
                    continue
                while count > 1:
                    a, b = at[count - 1] - at[count - 2], i - at[count - 1]
                    sag = (a + b) * heights[count - 1] - b * heights[count - 2] - a * height
                    if sag <= weight * a * b * (a + b):
                        break
                    count -= 1
                at[count], owners[count], heights[count] = i, sources[i], height
                count += 1
            k = 0
            for i in range(len(line) if count else 0):
                if line[i] == 0:
                    continue
                least = heights[k] + weight * (i - at[k]) ** 2
                while k + 1 < count:
                    other = heights[k + 1] + weight * (i - at[k + 1]) ** 2
                    if other >= least:
                        break
                    k, least = k + 1, other
                line[i], sources[i] = least if least <= most else np.inf, owners[k]
