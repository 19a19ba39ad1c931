"""A mask as a graph: parts with their shapes and tones, and the borders between them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.grid.jit import kernel
from ...core.typing import Array

# Columns of a part's sums: its pixels, their tones, their squares, the pixels on the frame, the
# three coordinates, and their nine products.
_PIXELS, _TONES, _SQUARES, _FRAME, _PLACES, _PRODUCTS = 0, 1, 2, 3, slice(4, 7), slice(7, 16)


@dataclass(frozen=True, eq=False)
class Parts:
    """Part 0 is what lies outside the mask. A part that has joined another is left empty.

    Lengths are in grains. In 3-D an area is a volume, and a border's length is an area.
    """

    sides: Array  # of a pixel, along the axes that the image has
    sums: Array  # (parts, 16)
    peaks: Array  # the radius of the largest disc in each part
    pairs: Array  # (2, borders), the lower number first
    borders: Array  # (3, borders): the length; times that, the mean tone and the step in tone
    passes: Array  # half the width of the widest way across each border

    @classmethod
    def of(cls, labels: Array, heights: Array, tone: Array, sizes: Array) -> "Parts":
        """From (z, y, x) labels, their distance map, and the image's tone."""
        sides, count = np.where(np.isinf(sizes), 1, sizes), int(labels.max()) + 1
        sums, peaks = np.zeros((count, 16)), np.full(count, 1e-3)
        _add_pixels(labels, heights, tone, sides, sums, peaks)
        columns = []
        for axis, stride in enumerate(np.divide(labels.strides, labels.itemsize).astype(int)):
            meet = np.zeros(labels.shape, bool)
            here, there = ((slice(None),) * axis + (part,) for part in np.s_[:-1, 1:])
            np.not_equal(labels[here], labels[there], out=meet[here])
            ends = np.flatnonzero(meet) + np.array([[0], [stride]])
            face, (one, other) = sides.prod() / sides[axis], tone.take(ends)
            borders = face * np.stack([np.ones(len(one)), (one + other) / 2, abs(one - other)])
            columns.append((labels.take(ends), borders, np.minimum(*heights.take(ends))))
        faces = (np.concatenate(each, axis=-1) for each in zip(*columns, strict=True))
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
        return self._mean(_TONES)

    @property
    def textures(self) -> Array:
        """The σ of each part's tone."""
        return np.sqrt(np.maximum(self._mean(_SQUARES) - self.tones**2, 0))

    @property
    def at_frame(self) -> Array:
        """How many of each part's pixels lie on the image's frame."""
        return self.sums[:, _FRAME]

    @cached_property
    def outlines(self) -> Array:
        """The length of all borders of each part."""
        return np.bincount(self.pairs.ravel(), np.tile(self.borders[0], 2), len(self.peaks)) + 1e-9

    @cached_property
    def rims(self) -> Array:
        """(3, parts): each one's border with the outside, as in `borders`."""
        rims, outer = np.zeros((3, len(self.peaks))), self.pairs[0] == 0
        rims[:, self.pairs[1, outer]] = self.borders[:, outer]
        return rims

    @property
    def contrasts(self) -> Array:
        """How far each part's tone is above that along its rim; 0 if it has none."""
        lengths, tones, _ = self.rims
        return np.where(lengths > 0, self.tones - tones / np.maximum(lengths, 1e-9), 0)

    def irregularity(self, *parts: Array) -> Array:
        """How unlike an ellipse these parts are, each alone or, given two arrays, pair by pair.

        It is the root of ln(the area of the ellipse with the same moments / the true area): 0 for
        an ellipse, 0.2 for a square or two discs that overlap a little, and at most 0.45.
        """
        sums, ndim = np.sum([self.sums[each] for each in parts], axis=0), len(self.sides)
        pixels = np.maximum(sums[:, _PIXELS], 1)
        centres = sums[:, _PLACES][:, -ndim:] / pixels[:, None]
        moments = sums[:, _PRODUCTS].reshape(-1, 3, 3)[:, -ndim:, -ndim:] / pixels[:, None, None]
        moments += np.diag(self.sides**2) / 12 - centres[:, :, None] * centres[:, None]
        ball = math.pi ** (ndim / 2) / math.gamma(ndim / 2 + 1) * (ndim + 2) ** (ndim / 2)
        ratios = ball * np.sqrt(np.abs(np.linalg.det(moments))) / (pixels * self.sides.prod())
        return np.sqrt(np.log(np.clip(ratios, 1, 1.22)))

    def _mean(self, column: int) -> Array:
        return self.sums[:, column] / np.maximum(self.sums[:, _PIXELS], 1)


def _by_pair(count: int, pairs: Array, borders: Array, passes: Array) -> tuple[Array, Array, Array]:
    """One border for each two parts that meet."""
    apart = np.flatnonzero(pairs[0] != pairs[1])
    one, other = pairs[:, apart].astype(np.int64)
    keys, which = np.unique(
        np.minimum(one, other) * count + np.maximum(one, other), return_inverse=True
    )
    highest = np.zeros(len(keys), passes.dtype)
    np.maximum.at(highest, which, passes[apart])
    totals = np.array([np.bincount(which, each[apart], len(keys)) for each in borders], float)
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
            is_outer = y == 0 or y == height - 1 or (depth > 1 and (z == 0 or z == depth - 1))
            while start < width:
                label, stop = line[start], start
                peak, tones, squares = 0.0, 0.0, 0.0
                while stop < width and line[stop] == label:
                    value = tone[z, y, stop]
                    tones, squares = tones + value, squares + value * value
                    peak, stop = max(peak, heights[z, y, stop]), stop + 1
                if label > 0:
                    own, pixels = sums[label], stop - start
                    ends = int(start == 0) + int(stop == width)
                    own[_PIXELS] += pixels
                    own[_TONES] += tones
                    own[_SQUARES] += squares
                    own[_FRAME] += pixels if is_outer else ends
                    middle = (z * sides[0], y * sides[1], (start + stop - 1) / 2 * sides[2])
                    for i in range(3):
                        own[4 + i] += pixels * middle[i]
                        for j in range(3):
                            own[7 + 3 * i + j] += pixels * middle[i] * middle[j]
                    own[15] += pixels * (pixels * pixels - 1) / 12 * sides[2] ** 2
                    peaks[label] = max(peaks[label], peak)
                start = stop
