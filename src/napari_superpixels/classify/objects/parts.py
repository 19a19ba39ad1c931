"""A mask as a graph: parts with their shapes and tones, and the borders between them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.grid.jit import kernel
from ...core.typing import Array

# Columns of a part's sums: its pixels, their tones, their three coordinates, and the nine products.
_PIXELS, _TONES, _PLACES, _PRODUCTS, _COLUMNS = 0, 1, 2, 5, 14


@dataclass(frozen=True, eq=False)
class Parts:
    """Part 0 is what lies outside the mask. A part that has joined another is left empty.

    Lengths are in grains. In 3-D an area is a volume, and a border's length is an area.
    """

    sides: Array  # of a pixel, along the axes that the image has
    sums: Array  # (parts, columns)
    peaks: Array  # the greatest height in each part
    pairs: Array  # (2, borders), the lower number first
    borders: Array  # (2, borders): the length, and that times the mean tone
    passes: Array  # the height of the highest way across each border

    @classmethod
    def of(cls, labels: Array, heights: Array, tone: Array, sizes: Array) -> "Parts":
        """From (z, y, x) labels, their heights, and the image's tone."""
        sides, count = np.where(np.isinf(sizes), 1, sizes), int(labels.max()) + 1
        sums, peaks = np.zeros((count, _COLUMNS)), np.zeros(count)
        _add_pixels(labels, heights, tone, sides, sums, peaks)
        columns = []
        for axis in range(3):
            meet = np.zeros(labels.shape, bool)
            here, there = ((slice(None),) * axis + (part,) for part in np.s_[:-1, 1:])
            np.not_equal(labels[here], labels[there], out=meet[here])
            ends = np.flatnonzero(meet) + np.array([[0], [math.prod(labels.shape[axis + 1 :])]])
            face, tones = sides.prod() / sides[axis], tone.take(ends).mean(axis=0)
            borders = face * np.stack([np.ones(len(tones)), tones])
            columns.append((labels.take(ends), borders, heights.take(ends).min(axis=0)))
        faces = (np.concatenate(column, axis=-1) for column in zip(*columns, strict=True))
        return cls(sides[np.isfinite(sizes)], sums, peaks, *_by_pair(count, *faces))

    def joined(self, owners: Array) -> "Parts":
        """With each part added to its owner, whose peak is no lower."""
        sums, moved = self.sums.copy(), np.flatnonzero(owners != np.arange(len(owners)))
        np.add.at(sums, owners[moved], sums[moved])
        sums[moved] = 0
        borders = _by_pair(len(owners), owners[self.pairs], self.borders, self.passes)
        return Parts(self.sides, sums, self.peaks, *borders)

    @cached_property
    def areas(self) -> Array:
        return self.sums[:, _PIXELS] * self.sides.prod()

    @cached_property
    def tones(self) -> Array:
        """The mean of each part."""
        return self.sums[:, _TONES] / np.maximum(self.sums[:, _PIXELS], 1)

    @cached_property
    def contrasts(self) -> Array:
        """How far each part's tone is above that along its rim; 0 if it has none."""
        contrasts, is_rim = np.zeros(len(self.peaks)), self.pairs[0] == 0
        parts, (lengths, tones) = self.pairs[1, is_rim], self.borders[:, is_rim]
        contrasts[parts] = self.tones[parts] - tones / lengths
        return contrasts

    def irregularity(self, *parts: Array) -> Array:
        """How unlike an ellipse these parts are, each alone or, given two arrays, pair by pair.

        It is the root of ln(the area of the ellipse with the same moments / the true area): 0 for
        an ellipse, 0.2 for a square or two discs that overlap a little, and at most 0.45.
        """
        sums, ndim = np.sum([self.sums[numbers] for numbers in parts], axis=0), len(self.sides)
        means = sums / sums[:, [_PIXELS]]
        centres = means[:, _PLACES:_PRODUCTS][:, -ndim:]
        moments = means[:, _PRODUCTS:].reshape(-1, 3, 3)[:, -ndim:, -ndim:]
        moments += np.diag(self.sides**2) / 12 - centres[:, :, None] * centres[:, None]
        ball = math.pi ** (ndim / 2) / math.gamma(ndim / 2 + 1) * (ndim + 2) ** (ndim / 2)
        ellipses = ball * np.sqrt(np.abs(np.linalg.det(moments)))
        return np.sqrt(np.log(np.clip(ellipses / (sums[:, _PIXELS] * self.sides.prod()), 1, 1.22)))


def _by_pair(count: int, pairs: Array, borders: Array, passes: Array) -> tuple[Array, Array, Array]:
    """One border for each two parts that meet."""
    apart = np.flatnonzero(pairs[0] != pairs[1])
    one, other = pairs[:, apart].astype(np.int64)
    keys, which = np.unique(
        np.minimum(one, other) * count + np.maximum(one, other), return_inverse=True
    )
    highest = np.zeros(len(keys), passes.dtype)
    np.maximum.at(highest, which, passes[apart])
    totals = np.array([np.bincount(which, row[apart], len(keys)) for row in borders], float)
    return np.array(np.divmod(keys, count)), totals, highest


@kernel
def _add_pixels(
    labels: Array, heights: Array, tone: Array, sides: Array, sums: Array, peaks: Array
) -> None:
    """A run of one label along x at a time, as only x changes within it."""
    depth, height, width = labels.shape
    for z in range(depth):
        for y in range(height):
            line, start = labels[z, y], 0
            while start < width:
                label, stop = line[start], start
                peak, tones = 0.0, 0.0
                while stop < width and line[stop] == label:
                    tones += tone[z, y, stop]
                    peak, stop = max(peak, heights[z, y, stop]), stop + 1
                if label > 0:
                    totals, pixels = sums[label], stop - start
                    totals[_PIXELS] += pixels
                    totals[_TONES] += tones
                    middle = (z * sides[0], y * sides[1], (start + stop - 1) / 2 * sides[2])
                    for i in range(3):
                        totals[_PLACES + i] += pixels * middle[i]
                        for j in range(3):
                            totals[_PRODUCTS + 3 * i + j] += pixels * middle[i] * middle[j]
                    totals[_COLUMNS - 1] += pixels * (pixels * pixels - 1) / 12 * sides[2] ** 2
                    peaks[label] = max(peaks[label], peak)
                start = stop
