"""Where the tiles lie, and the windows that straddle the cuts between them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations, pairwise, product
from typing import Any

import numpy as np

from ..core.grid.layout import Grid
from ..core.image.source import check_spacing

Index = tuple[int, ...]
Box = tuple[tuple[int, int], ...]  # start and stop along each axis

MAX_TILES = 100_000  # the plan for each takes some tens of kilobytes
_LEAST_PIXELS = 256  # in a tile,
_FEW_TILES = 64  # unless there are no more than these
_REACH = 3  # of a window to each side of its cut, in regions; with less, cuts show
_MOST_REACH = 2 / 3  # of a tile, to bound the memory


@dataclass(frozen=True)
class Window:
    """A box around a cut, or around the place where cuts cross."""

    box: Box
    across: tuple[int, ...]  # the axes along which it crosses a cut
    tiles: tuple[Index, ...]  # those that it overlaps


@dataclass(frozen=True)
class Tiling:
    """A grid of tiles over an image."""

    chunks: tuple[tuple[int, ...], ...]  # as in dask
    spacing: tuple[float, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(sum, self.chunks))

    @property
    def counts(self) -> tuple[int, ...]:
        """How many tiles lie along each axis."""
        return tuple(map(len, self.chunks))

    def boxes(self) -> dict[Index, Box]:
        """Every tile, in C order."""
        spans = [pairwise(np.cumsum((0, *sides)).tolist()) for sides in self.chunks]
        return dict(zip(np.ndindex(self.counts), product(*spans), strict=True))

    def pitch(self, pixels: float) -> float:
        """The physical side of a square or cube of this many pixels."""
        return _pitch(self.shape, self.spacing, pixels)

    def pixels(self, pitch: float) -> float:
        """The inverse of `pitch`."""
        sides = zip(self.spacing, self.shape, strict=True)
        return math.prod(min(max(pitch / step, 1), length) for step, length in sides)

    def narrowest(self) -> float:
        """The least physical distance between cuts."""
        axes = zip(self.chunks, self.spacing, strict=True)
        return min(sides[0] * step for sides, step in axes if len(sides) > 1)

    def windows(self, sizes: dict[Index, float], widening: float = 1) -> Iterator[Window]:
        """Faces, then edges, then corners, given the mean pixels in a region of each used tile.

        Along a cut, a window ends where its tiles do. The windows of edges and corners see to
        the regions that this leaves out.
        """
        boxes, ndim = self.boxes(), len(self.chunks)
        reach = {at: widening * _REACH * self.pitch(n) for at, n in sizes.items()}
        for axes in chain.from_iterable(combinations(range(ndim), n + 1) for n in range(ndim)):
            spans = [2 if axis in axes else 1 for axis in range(ndim)]  # of a window, in tiles
            firsts = np.ndindex(*(n + 1 - span for n, span in zip(self.counts, spans, strict=True)))
            # Neighbours may overlap. Taking every other one first keeps the waits short.
            for first in sorted(firsts, key=lambda at: [at[i] % 2 for i in axes]):
                around = product(*(range(at, at + spans[i]) for i, at in enumerate(first)))
                tiles = tuple(tile for tile in around if tile in reach)
                if len(tiles) < 2:
                    continue
                box = list(boxes[first])
                for axis in axes:
                    sides, (start, cut) = self.chunks[axis], box[axis]
                    wanted = max(reach[tile] for tile in tiles) / self.spacing[axis]
                    wide = math.ceil(min(wanted, _MOST_REACH * sides[0]))
                    box[axis] = max(cut - wide, start), cut + min(wide, sides[first[axis] + 1])
                yield Window(tuple(box), axes, tiles)


def plan_tiling(shape: tuple[int, ...], spacing: Any, most_pixels: int, tile: Any = None) -> Tiling:
    """Tiles of the given size or, by default, about cubes in space of up to `most_pixels`."""
    sizes = check_spacing(spacing, len(shape))
    spacing = tuple(float(f"{ratio:.5g}") for ratio in sizes / sizes.min())  # alike in any unit
    if tile is None:
        pitch = _pitch(shape, spacing, most_pixels)
        longest = [max(round(pitch / step), 1) for step in spacing]
        sides = [
            n if n <= side else _round_down(side) for n, side in zip(shape, longest, strict=True)
        ]
    else:
        sides = [min(n, side) for n, side in zip(shape, _check_tile(tile, len(shape)), strict=True)]
    count = math.prod(-(-n // side) for n, side in zip(shape, sides, strict=True))
    words = " x ".join(map(str, sides))
    if count > _FEW_TILES and math.prod(sides) < _LEAST_PIXELS:
        raise ValueError(
            f"a tile of {words} is too small: it must hold at least {_LEAST_PIXELS} pixels. "
            "Leave tile out to get a good size"
        )
    if count > MAX_TILES:
        cure = "Segment a part of it, or a coarser level" if tile is None else "Use a larger tile"
        raise ValueError(
            f"the image's {math.prod(shape):,} pixels make {count:,} tiles of {words}, but the "
            f"limit is {MAX_TILES:,} tiles. {cure}"
        )
    return Tiling(tuple(map(_cut, shape, sides)), spacing)


def dimensions(shape: tuple[int, ...]) -> int:
    """2 or 3. A volume of one slice is flat."""
    return 3 if sum(length > 1 for length in shape) == 3 else 2


def extent(box: Box) -> tuple[int, ...]:
    """The shape of a box."""
    return tuple(stop - start for start, stop in box)


def widened(box: Box, by: tuple[int, ...], shape: tuple[int, ...]) -> Box:
    """A box with margins, as far as the image goes."""
    sides = zip(box, by, shape, strict=True)
    return tuple((max(start - wide, 0), min(stop + wide, n)) for (start, stop), wide, n in sides)


def overlap(one: Box, other: Box) -> Box | None:
    """What two boxes share, if anything."""
    shared = tuple((max(a[0], b[0]), min(a[1], b[1])) for a, b in zip(one, other, strict=True))
    return shared if min(extent(shared)) > 0 else None


def within(inner: Box, outer: Box) -> tuple[slice, ...]:
    """The slices that take `inner` from an array that covers `outer`."""
    return tuple(slice(a - at, b - at) for (a, b), (at, _) in zip(inner, outer, strict=True))


def _pitch(shape: tuple[int, ...], spacing: tuple[float, ...], pixels: float) -> float:
    flat = 3 - len(shape)
    return Grid((1,) * flat + shape, spacing[:flat] + spacing).pitch(pixels)


def _round_down(side: int) -> int:
    """To 128, 192, 256, 384 and the like, which most files' chunks divide."""
    unit = 1 << max(side.bit_length() - 2, 0)
    return side // unit * unit


def _cut(length: int, side: int) -> tuple[int, ...]:
    whole, rest = divmod(length, side)
    if whole and rest <= side // 4:  # a thin last tile would hold only thin regions
        return (side,) * (whole - 1) + (side + rest,)
    return (side,) * whole + (rest,)


def _check_tile(tile: Any, ndim: int) -> list[int]:
    sides = np.asarray(tile)
    if sides.dtype.kind not in "iu" or sides.shape not in ((), (1,), (ndim,)) or (sides < 1).any():
        raise ValueError(
            f"tile must be a positive whole number of pixels, or {ndim} of them, not {tile!r}"
        )
    return np.broadcast_to(sides, ndim).tolist()
