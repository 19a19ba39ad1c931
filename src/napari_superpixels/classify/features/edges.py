"""Moves the borders of a class from those of its regions onto the image's edges.

Scribbles keep clear of borders, so they cannot show just where one lies. Near a class's border,
each pixel is therefore set against the mean values on the two sides.
"""

from functools import cached_property

import numpy as np

from ...core.grid.jit import kernel
from ...core.typing import Array
from ..filters import blur, power_of_two

SIDES = 4.0  # σ of the window in which the two sides of a border are compared, in grains

_SHIFT = 0.1  # people outline a bright object this much of its edge's height below the middle
_PULL = 4.0  # on a clean edge


class Edges:
    """`values` are a frame's guides, a little smoothed, as (guides, z, y, x)."""

    def __init__(self, guides: list[Array], sizes: Array) -> None:
        self.sizes, self._steps = sizes, power_of_two(SIDES / 1.9 / sizes)
        self.values = np.stack([blur(guide, 0.7 / sizes) for guide in guides])

    def pull(self, margins: Array, inside: Array) -> None:
        """Raise the margins of a class at pixels that look like its `inside`, and lower others."""
        sides = self.windows(self.values, inside)
        slopes = np.zeros((len(sides) + 1, *sides.shape[1:]), np.float32)
        _compare_sides(sides, *self._overall, slopes)
        z, y, x = (np.arange(n) // step for n, step in zip(inside.shape, self._steps, strict=True))
        _pull(self.values, slopes, z, y, x, margins)

    def windows(self, values: Array, inside: Array) -> Array:
        """Round each cell of a coarse grid: the share of `inside`, then each mean times it."""
        steps = self._steps
        sums = np.zeros((1 + len(values), *(-(-np.array(inside.shape) // steps))), np.float32)
        _add_to_cells(values, inside, np.log2(steps).astype(np.int64), sums)
        sides = zip(inside.shape, steps, strict=True)
        z, y, x = np.ix_(*(np.minimum(n - np.arange(0, n, step), step) for n, step in sides))
        sums /= (z * y * x).astype(np.float32)
        return np.stack([blur(means, SIDES / self.sizes / steps) for means in sums])

    @cached_property
    def _overall(self) -> tuple[Array, Array]:
        """In the same windows: each guide's mean, and the variance of all together."""
        everywhere = np.ones(self.values.shape[1:], bool)
        means = self.windows(self.values, everywhere)[1:]
        squares = self.windows(np.einsum("c...,c...", self.values, self.values)[None], everywhere)
        return means, np.maximum(squares[1] - (means**2).sum(axis=0), 0)


@kernel
def _add_to_cells(values: Array, inside: Array, shifts: Array, sums: Array) -> None:
    shift = shifts[2]
    for z in range(inside.shape[0]):
        for y in range(inside.shape[1]):
            chosen, k, j = inside[z, y], z >> shifts[0], y >> shifts[1]
            cells = sums[0, k, j]
            for x in range(len(chosen)):
                cells[np.uint64(x >> shift)] += np.float32(chosen[x])
            for c in range(len(values)):
                cells, line = sums[c + 1, k, j], values[c, z, y]
                for x in range(len(chosen)):
                    cells[np.uint64(x >> shift)] += line[x] * np.float32(chosen[x])


@kernel
def _compare_sides(sides: Array, overall: Array, variance: Array, slopes: Array) -> None:
    """For each cell: a weight for each guide, and an offset, that give a pixel's height between
    the two sides from -½ to ½; and last, how cleanly those sides differ.
    """
    guides = len(overall)
    for z in range(variance.shape[0]):
        for y in range(variance.shape[1]):
            for x in range(variance.shape[2]):
                share = sides[0, z, y, x]
                mixed = share * (1 - share)
                if mixed < 0.002:
                    continue
                start, contrast, brighter = 0.0, 1e-12, 0.0
                for c in range(guides):
                    outside = (overall[c, z, y, x] - sides[c + 1, z, y, x]) / (1 - share)
                    step = sides[c + 1, z, y, x] / share - outside
                    slopes[c, z, y, x] = step
                    start += outside * step
                    contrast += step * step
                    brighter += step * abs(step)
                for c in range(guides):
                    slopes[c, z, y, x] /= contrast
                slopes[guides, z, y, x] = (_SHIFT * max(brighter, 0) - start) / contrast - 0.5
                explained = min(mixed * contrast / (variance[z, y, x] + 1e-6), 1)
                slopes[guides + 1, z, y, x] = _PULL * explained**2 * min(10 * mixed, 1)


@kernel
def _pull(guides: Array, slopes: Array, zs: Array, ys: Array, xs: Array, margins: Array) -> None:
    count = len(guides)
    for z in range(len(zs)):
        for y in range(len(ys)):
            k, j = zs[z], ys[y]
            for x in range(len(xs)):
                i = np.uint64(xs[x])
                strength = slopes[count + 1, k, j, i]
                if strength > 0:
                    height = slopes[count, k, j, i]
                    for c in range(count):
                        height += slopes[c, k, j, i] * guides[c, z, y, x]
                    margins[z, y, x] += strength * min(max(height, -0.5), 0.5)
