"""The one internal shape: a flat volume with a border of unusable pixels around it.

The border lets kernels reach any neighbour by adding an offset, with no test for the edge.
A 2-D image is a volume one slice deep, with no border above or below.
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..typing import Array
from . import scratch
from .jit import kernel
from .lanes import LANES
from .pixels import place

Tile = tuple[int, int, int, int]  # z0, z1, y0, y1: whole rows, the upper bounds past the end


class Patch(NamedTuple):
    """Flat arrays for a part of a grid: (z, y, x) lies at `z * plane + y * row + x - origin`."""

    values: Array
    plane: int
    origin: int


class Grid:
    """Where pixels lie in flat arrays. Coordinates are (z, y, x) and count the border."""

    def __init__(self, shape: Sequence[int], spacing: Sequence[float] | Array = (1, 1, 1)) -> None:
        self.shape = tuple(int(length) for length in shape)
        self.spacing = np.array(spacing, float)
        self.ndim = 2 if self.shape[0] == 1 else 3
        self.border = (self.ndim - 2, 1, 1)
        self.padded = tuple(n + 2 * pad for n, pad in zip(self.shape, self.border, strict=True))
        self.end = math.prod(self.padded)
        self.size = self.end + 2 * LANES  # so that lanes may start at any pixel's neighbour
        self.row = self.padded[2]
        self.plane = self.padded[1] * self.row
        self.strides = np.array([self.plane, self.row, 1])
        # Each pair of neighbours once, by rising offset: 4 moves in 2-D and 13 in 3-D.
        self.moves = _forward_moves(self.ndim)
        self.offsets = self.moves @ self.strides
        # Apart from the first, the moves go in threes to these (z, y) steps away.
        self.earlier_rows = tuple(map(tuple, self.moves[1::3, :2].tolist()))
        self.move_lengths = np.sqrt(self.moves**2 @ self.spacing**2)
        self.faces = self.strides[::-1][: self.ndim].copy()
        self.face_steps = self.spacing[::-1][: self.ndim].copy()  # their physical lengths
        self.pixel_size = float(self.face_steps.prod())
        self.is_isotropic = len(set(self.face_steps.tolist())) == 1
        # Between these flat indices lie all real pixels, and every pixel has all neighbours.
        self.first = int(self.offsets[-1])
        self.layout = (*self.shape, self.first, self.plane)  # for kernels that walk row by row
        self.last = self.end - self.first
        self.whole = self.border[0], self.border[0] + self.shape[0], 1, 1 + self.shape[1]

    def zeros(self, dtype: DTypeLike, *leading: int) -> Array:
        """A flat array of zeros, or a stack of them."""
        return scratch.zeros((*leading, self.size), dtype)

    def framed(self, count: int) -> Array:
        """`count` float32 arrays for a caller who writes every real pixel: the border is 0."""
        flat = scratch.empty((count, self.size), np.float32)
        _clear_border(self.layout, flat)
        return flat

    def patch(self, tile: Tile, count: int, dtype: DTypeLike) -> Patch:
        """`count` unset arrays for a tile, with room for lanes at its last pixel."""
        z0, z1, y0, y1 = tile
        plane = (y1 - y0) * self.row
        values = scratch.empty((count, (z1 - z0) * plane + 2 * LANES), dtype)
        return Patch(values, plane, z0 * plane + y0 * self.row)

    def inner(self, flat: Array) -> Array:
        """A (..., z, y, x) view of a flat array, without the border."""
        volume = flat[..., : self.end].reshape(flat.shape[:-1] + self.padded)
        return volume[..., self.whole[0] : self.whole[1], 1:-1, 1:-1]

    def embed(self, values: Array, dtype: DTypeLike, *leading: int) -> Array:
        """A flat, bordered copy of an array with this grid's pixels, or of a stack of them."""
        flat = self.zeros(dtype, *leading)
        self.inner(flat)[...] = values.reshape(leading + self.shape)
        return flat

    def coordinates(self, pixels: Array) -> Array:
        """(n, 3) coordinates of flat indices."""
        places = np.empty((len(pixels), 3), np.int64)
        _coordinates(np.array(pixels, np.int64), self.plane, self.row, places)
        return places

    def boxes(self, pixels: Array, reaches: Array) -> Array:
        """(n, 2, 3) bounds, the upper one past the end, of what is within reach of each pixel.

        `reaches` has a row of z, y and x for each pixel, or one for all.
        """
        boxes = np.empty((len(pixels), 2, 3), np.int64)
        _boxes(pixels, reaches, self.border, self.padded, boxes)
        return boxes

    def mean_length(self, shifts: Array) -> float:
        """The mean physical length of (n, 3) shifts in pixels."""
        return float(np.sqrt(shifts**2 @ self.spacing**2).sum()) / len(shifts)

    def pitch(self, pixels_per_region: float) -> float:
        """The papers' S: the physical side of a cube that holds this many pixels.

        Along an axis the cube spans at least one pixel and at most the image, so thin
        images and thick slices widen or narrow it along the others.
        """
        return _pitch(self, pixels_per_region)

    def tiles(self, depth: int, height: int, within: Tile | None = None) -> list[list[Tile]]:
        """Tiles of at least this depth and height, in groups within which no two touch."""
        return _tiles(within or self.whole, depth, height)


@lru_cache(16)
def shared_grid(shape: tuple[int, ...], spacing: tuple[float, ...]) -> Grid:
    """One grid for all images, frames or tiles of a shape, since small ones are soon done."""
    return Grid(shape, spacing)


@lru_cache(64)
def _pitch(grid: Grid, pixels_per_region: float) -> float:
    axes = list(zip(grid.spacing.tolist(), grid.shape, strict=True))
    # Between two of these sides the pixels grow as a power of the side.
    sides = sorted({side for step, n in axes for side in (step, step * n)})
    for low, high in pairwise(sides):
        pixels = math.prod(min(max(high / step, 1), n) for step, n in axes)
        if pixels >= pixels_per_region:
            growing = sum(step <= low < step * n for step, n in axes)
            side = high * (pixels_per_region / pixels) ** (1 / growing) if growing else low
            return float(max(side, low))
    return float(sides[-1])


@lru_cache(64)
def _tiles(whole: Tile, depth: int, height: int) -> list[list[Tile]]:
    groups: dict[tuple[int, int], list[Tile]] = {}
    z0, z1, y0, y1 = whole
    along_z, along_y = _even_cuts(z0, z1 - z0, depth), _even_cuts(y0, y1 - y0, height)
    for (i, slices), (j, rows) in product(enumerate(along_z), enumerate(along_y)):
        groups.setdefault((i % 2, j % 2), []).append((*slices, *rows))
    return list(groups.values())


@cache
def _forward_moves(ndim: int) -> Array:
    steps = product((0, 1) if ndim == 3 else (0,), (-1, 0, 1), (-1, 0, 1))
    return np.array([step for step in steps if step > (0, 0, 0)])


def _even_cuts(start: int, length: int, least: int) -> list[tuple[int, int]]:
    count = max(1, length // max(least, 1))
    if count > 4:
        count -= count % 4  # so that two threads get equal shares of both groups
    return [(start + length * i // count, start + length * (i + 1) // count) for i in range(count)]


@kernel
def _clear_border(layout: tuple[int, ...], arrays: Array) -> None:
    depth, height, width, first, plane = layout
    for flat in arrays:
        cleared = 0
        for z in range(depth):
            for y in range(height):
                start = first + z * plane + y * (width + 2)
                flat[cleared:start], cleared = 0, start + width
        flat[cleared:] = 0


@kernel
def _coordinates(pixels: Array, plane: int, row: int, places: Array) -> None:
    for i in range(len(pixels)):
        places[i, 0], places[i, 1], places[i, 2] = place(pixels[i], plane, row)


@kernel
def _boxes(
    pixels: Array, reaches: Array, border: tuple[int, ...], padded: tuple[int, ...], boxes: Array
) -> None:
    for k in range(len(boxes)):
        rest = pixels[k]
        for axis in range(2, -1, -1):
            rest, centre = divmod(rest, padded[axis])
            reach = reaches[min(k, len(reaches) - 1), axis]
            boxes[k, 0, axis] = max(centre - reach, border[axis])
            boxes[k, 1, axis] = min(centre + reach + 1, padded[axis] - border[axis])
