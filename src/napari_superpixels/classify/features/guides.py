"""A frame's channels as the steps after the regions see them: scaled, and a little smoothed."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.grid.jit import kernel
from ...core.typing import Array
from .description import compressed, guides_of, scaled_channels
from .filters import blur, power_of_two
from .light import Levels
from .spec import ChannelStack

SIDES = 4.0  # σ of the window in which the two sides of a border are compared, in grains


class Tone(NamedTuple):
    """A mix of the guides that is about 0 on the background and 1 in a class."""

    weights: Array
    offset: float

    @classmethod
    def between(cls, background: Array, objects: Array) -> "Tone":
        """From the guides' levels in the two."""
        step = objects - background
        weights = step / max(step @ step, 0.01)  # classes that differ in texture alone have no step
        return cls(weights.astype(np.float32), -float(background @ weights))

    def of(self, levels: Array) -> Array:
        """`levels` has the guides along its first axis."""
        return compressed(np.einsum("c,c...", self.weights, levels) + np.float32(self.offset))


class Guides:
    """`values` is (guides, z, y, x). Means over windows lie on a grid of `steps`."""

    def __init__(self, frame: ChannelStack, levels: Levels) -> None:
        self.sizes, self.steps = frame.sizes, power_of_two(SIDES / 1.9 / frame.sizes)
        guides = guides_of(scaled_channels(frame, levels), frame)
        self.values = np.stack([blur(guide, 0.7 / frame.sizes) for guide in guides])

    def around(self, inside: Array) -> Array:
        """In a window round each cell: the share of `inside`, then each guide's mean times it."""
        return self._windows(self.values, inside)

    @cached_property
    def overall(self) -> tuple[Array, Array]:
        """In the same windows: each guide's mean, and the variance of all together."""
        everywhere = np.ones(self.values.shape[1:], bool)
        means = self._windows(self.values, everywhere)[1:]
        squares = self._windows(np.einsum("c...,c...", self.values, self.values)[None], everywhere)
        return means, np.maximum(squares[1] - (means**2).sum(axis=0), 0)

    def _windows(self, values: Array, inside: Array) -> Array:
        shape = -(-np.array(inside.shape) // self.steps)
        sums = np.zeros((1 + len(values), *shape), np.float32)
        _add_to_cells(values, inside, np.log2(self.steps).astype(np.int64), sums)
        sides = zip(inside.shape, self.steps, strict=True)
        z, y, x = np.ix_(*(np.minimum(n - np.arange(0, n, step), step) for n, step in sides))
        sums /= (z * y * x).astype(np.float32)
        return np.stack([blur(each, SIDES / self.sizes / self.steps) for each in sums])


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
