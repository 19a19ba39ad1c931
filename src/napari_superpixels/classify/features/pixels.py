"""Describes each pixel by filters of several widths.

All filters of all pixels would take hundreds of bytes a pixel. So the wide ones are kept on coarse
grids, and the features are put together for one strip of rows at a time.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core.grid.jit import inline, kernel
from ...core.typing import Array
from ..filters import (
    EVERY_PIXEL,
    Level,
    Strip,
    coarser,
    extremes,
    level_of,
    power_of_two,
    shape_count,
    shape_table,
    write_shapes,
)
from ..normalise.spec import FeatureSpec
from .guides import MOST_GUIDES, compressed

SCALES = (0.7, 1.4, 2.8, 5.6, 11.2, 22.4)  # σ of the filters, in grains
BRIEF_SCALES = (1.4, 4, 10)

_TEXTURES = {0.7: (2.8, 7), 2.8: (5.6, 14)}  # σ of a gradient, and of the windows that pool it
_WINDOWS = (4, 10, 25)  # from a pixel to the side of the box whose extremes it is set against
_CELLS = 1.4  # of a coarse grid, to a σ
_PIXELS_PER_STRIP = 8192


class _Shapes(NamedTuple):
    """The shapes of a level that has every pixel. They are computed when they are asked for."""

    level: Level

    @property
    def feature_count(self) -> int:
        return shape_count(self.level)

    def write(self, strip: Strip, width: int, out: Array) -> None:
        write_shapes(self.level, strip, out)


class _Table(NamedTuple):
    """(features, z, y, x) on a coarse grid. They are interpolated when they are asked for."""

    values: Array
    steps: Array

    @property
    def feature_count(self) -> int:
        return len(self.values)

    def write(self, strip: Strip, width: int, out: Array) -> None:
        lines = np.empty((3, width + int(self.steps[2])), np.float32)
        _enlarge(self.values, self.steps, *strip, width, lines, out)


class Filtered:
    """The features of one volume. If they are `detailed`, they include texture and extremes."""

    def __init__(self, volume: Array, sizes: Array, detailed: bool) -> None:
        level, levels = level_of(volume), {}
        for scale in SCALES if detailed else BRIEF_SCALES:
            levels[scale] = level = coarser(level, scale / sizes, _CELLS)
        base = levels[BRIEF_SCALES[0]]
        others = [level for level in levels.values() if level is not base]
        self._parts = [_shapes_of(level) for level in (base, *others)]
        self._shape_rows = len(levels) * shape_count(base)
        self._extreme_rows = 4 * len(_WINDOWS) if detailed else 0
        if detailed:
            self._parts += _extremes(base, sizes)
            for scale, windows in _TEXTURES.items():
                self._parts += _textures(levels[scale], sizes, windows)
        self.feature_count = sum(part.feature_count for part in self._parts)

    def write(self, strip: Strip, width: int, out: Array) -> None:
        """Into (features, pixels)."""
        row = 0
        for part in self._parts:
            part.write(strip, width, out[row : row + part.feature_count])
            row += part.feature_count
        _relate(out, self._parts[0].feature_count, self._shape_rows, self._extreme_rows)


class PixelFeatures(NamedTuple):
    """Those of a frame of this (z, y, x) shape."""

    shape: tuple[int, ...]
    sizes: Array  # of a pixel, in grains
    volumes: list[Filtered]

    @classmethod
    def of(cls, guides: Sequence[Array], sizes: Array, colour: bool) -> "PixelFeatures":
        """One or two guides are described in detail. Of more, their mean is, and each in brief."""
        detailed, brief = [compressed(guide) for guide in guides], []
        if colour:
            red, green, blue, *depth = detailed
            detailed, brief = [(red + green + blue) / 3], [red - green, blue - green, *depth]
        elif len(guides) > 2:
            detailed, brief = [np.mean(detailed, axis=0)], detailed
        volumes = [Filtered(volume, sizes, detailed=True) for volume in detailed]
        volumes += [Filtered(volume, sizes, detailed=False) for volume in brief]
        return cls(guides[0].shape, sizes, volumes)

    @property
    def feature_count(self) -> int:
        return sum(volume.feature_count for volume in self.volumes)

    @property
    def is_level(self) -> Array:
        """For each feature: is it a plain level? All others are 0 where the image is flat."""
        return np.concatenate([np.arange(volume.feature_count) == 0 for volume in self.volumes])

    def strips(self) -> list[Strip]:
        depth, height, width = self.shape
        rows = _rows_per_strip(width)
        tops = range(0, height, rows)
        return [Strip(z, top, min(top + rows, height)) for z in range(depth) for top in tops]

    def buffer(self) -> Array:
        """Room for the features of any strip. Rows of a power of two would jam the cache."""
        pixels = min(_rows_per_strip(self.shape[2]), self.shape[1]) * self.shape[2]
        return np.zeros((self.feature_count, 64 * (pixels // 64 + 1) + 32), np.float32)

    def write(self, strip: Strip, out: Array) -> None:
        """Into a `buffer`."""
        row = 0
        for volume in self.volumes:
            volume.write(strip, self.shape[2], out[row : row + volume.feature_count])
            row += volume.feature_count

    def at(self, places: Array) -> Array:
        """(places, features) for ascending flat indices."""
        rows, buffer = np.empty((len(places), self.feature_count), np.float32), self.buffer()
        height, width = self.shape[1:]
        for strip in self.strips():
            ends = (strip.z * height + np.array([strip.top, strip.bottom])) * width
            low, high = places.searchsorted(ends)
            if low < high:
                self.write(strip, buffer)
                rows[low:high] = buffer[:, places[low:high] - ends[0]].T
        return rows


def pixel_feature_count(spec: FeatureSpec) -> int:
    """How many features `PixelFeatures.of` gives."""
    guides = min(len(spec.channels) + spec.depth, MOST_GUIDES)
    textures = sum(map(len, _TEXTURES.values()))
    detailed = len(SCALES) * (spec.ndim + 2) + 4 * len(_WINDOWS) + 2 * textures
    if guides <= 2:
        return guides * detailed
    return detailed + (guides - spec.colour) * len(BRIEF_SCALES) * (spec.ndim + 2)


def _rows_per_strip(width: int) -> int:
    return max(_PIXELS_PER_STRIP // width, 1)


def _shapes_of(level: Level) -> _Shapes | _Table:
    return _Shapes(level) if (level.steps == 1).all() else _Table(shape_table(level), level.steps)


def _extremes(level: Level, sizes: Array) -> Iterator[_Table]:
    """For each window: the lowest and the highest value, the opening and the closing."""
    low = high = level.values
    steps = level.steps
    for window in _WINDOWS:
        strides = np.maximum(power_of_two(window / 2 / sizes) // steps, 1)
        (low, high), steps = extremes(low, high, strides // 2, strides), steps * strides
        radii = np.rint(window / sizes / steps - 0.25).astype(int)
        lowest, highest = extremes(low, high, radii, EVERY_PIXEL)
        closed, opened = extremes(highest, lowest, radii, EVERY_PIXEL)
        yield _Table(np.stack([lowest, highest, opened, closed]), steps)


def _textures(level: Level, sizes: Array, windows: Sequence[float]) -> Iterator[_Table]:
    """For each window: the roots of the two eigenvalues of the structure tensor in the plane."""
    steps = np.maximum(power_of_two(windows[0] / sizes / _CELLS), level.steps)
    strides = steps // level.steps
    sums = np.zeros((3, *(-(-np.array(level.values.shape) // strides))), np.float32)
    _add_gradients(level.values, strides, sums)
    sums *= np.float32((level.sigmas[2] / level.steps[2]) ** 2 / strides.prod())
    tensor = [Level(entry, steps, (strides - 1) * level.steps / 3) for entry in sums]
    for window in windows:
        tensor = [coarser(entry, window / sizes, _CELLS) for entry in tensor]
        yy, xy, xx = (entry.values for entry in tensor)
        mean, half_gap = (yy + xx) / 2, np.sqrt(((yy - xx) / 2) ** 2 + xy**2)
        eigenvalues = np.stack([mean + half_gap, mean - half_gap])
        yield _Table(np.sqrt(np.maximum(eigenvalues, 0)), tensor[0].steps)


@kernel
def _relate(features: Array, shapes: int, shape_rows: int, extreme_rows: int) -> None:
    """Set the other values against the first, so that they mean the same at any brightness."""
    base = features[0]
    for row in range(shapes, shape_rows, shapes):
        value = features[row]
        for x in range(len(base)):
            value[x] -= base[x]
    for row in range(shape_rows, shape_rows + extreme_rows, 4):
        low, high = features[row], features[row + 1]
        for x in range(len(base)):
            high[x] -= low[x]
            low[x] = (base[x] - low[x]) / (high[x] + np.float32(0.05))
        opened, closed = features[row + 2], features[row + 3]
        for x in range(len(base)):
            opened[x] -= base[x]
            closed[x] -= base[x]


@inline
def _stretch(
    front: Array, back: Array, share: np.float32, step: int, cells: Array, line: Array
) -> None:
    """One coarse row, between two slices, as a line of pixels."""
    count = len(front)
    for i in range(count):
        cells[i] = front[i] + (back[i] - front[i]) * share
    cells[count] = cells[count - 1]
    for phase in range(step):
        part = np.float32(phase / step)
        for i in range(count):
            line[np.uint64(i * step + phase)] = (
                cells[i] + (cells[np.uint64(i + 1)] - cells[i]) * part
            )


@kernel
def _enlarge(
    table: Array, steps: Array, z: int, top: int, bottom: int, width: int, lines: Array, out: Array
) -> None:
    """Linear interpolation along all three axes."""
    depth, height = table.shape[1], table.shape[2]
    near, share = z // steps[0], np.float32(z % steps[0] / steps[0])
    far = min(near + 1, depth - 1)
    for row in range(len(table)):
        front, back = table[row, near], table[row, far]
        upper, lower = lines[0], lines[1]
        j = top // steps[1]
        _stretch(front[j], back[j], share, steps[2], lines[2], lower)
        for y in range(top, bottom):
            if y == top or y % steps[1] == 0:
                upper, lower = lower, upper
                j = min(y // steps[1] + 1, height - 1)
                _stretch(front[j], back[j], share, steps[2], lines[2], lower)
            part, line = np.float32(y % steps[1] / steps[1]), out[row, (y - top) * width :]
            for x in range(width):
                line[x] = upper[x] + (lower[x] - upper[x]) * part


@kernel
def _add_gradients(values: Array, strides: Array, sums: Array) -> None:
    """Add the three products of the gradients along y and x to each cell of a coarser grid."""
    depth, height, width = values.shape
    for z in range(depth):
        for y in range(height):
            row = values[z, y]
            up, down = values[z, max(y - 1, 0)], values[z, min(y + 1, height - 1)]
            k, j = z // strides[0], y // strides[1]
            for i in range(sums.shape[3]):
                yy = xy = xx = np.float32(0)
                for x in range(i * strides[2], min((i + 1) * strides[2], width)):
                    gy, gx = down[x] - up[x], row[min(x + 1, width - 1)] - row[max(x - 1, 0)]
                    yy, xy, xx = yy + gy * gy, xy + gy * gx, xx + gx * gx
                sums[0, k, j, i] += yy
                sums[1, k, j, i] += xy
                sums[2, k, j, i] += xx
