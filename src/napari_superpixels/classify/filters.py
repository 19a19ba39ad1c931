"""Image filters on (z, y, x) float32 volumes. A wide filter works on a coarse grid."""

from typing import Any, NamedTuple

import numpy as np

from ..core.grid.jit import inline, kernel
from ..core.labels import run_starts
from ..core.typing import Array

EVERY_PIXEL = np.ones(3, int)  # as steps or strides

_REACH = 3.0  # of a Gaussian, in σ
_SAMPLES = 2**16  # enough for a median


class Level(NamedTuple):
    """Values at every `steps`-th pixel of an image."""

    values: Array
    steps: Array
    sigmas: Array  # of the blur so far, in the image's pixels


class Strip(NamedTuple):
    """Some rows of one slice."""

    z: int
    top: int
    bottom: int


def level_of(volume: Array) -> Level:
    """An image as the foot of a pyramid."""
    return Level(np.ascontiguousarray(volume, np.float32), EVERY_PIXEL, np.zeros(3))


def blur(volume: Array, sigmas: Array, strides: Array | None = None) -> Array:
    """A Gaussian filter that mirrors the image at its frame, and keeps every `strides`-th value."""
    volume = np.ascontiguousarray(volume, np.float32)
    for axis, sigma in enumerate(sigmas):
        length, stride = volume.shape[axis], 1 if strides is None else int(strides[axis])
        if length == 1 or (sigma < 0.3 and stride == 1):
            continue
        radius = int(_REACH * sigma + 0.5)
        weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / max(sigma, 1e-3)) ** 2)
        weights = (weights / weights.sum()).astype(np.float32)
        sources = np.pad(np.arange(length), radius, "symmetric")
        shape = list(volume.shape)
        shape[axis] = -(-length // stride)
        out = np.zeros(shape, np.float32)
        if axis == 2:
            lines = np.empty((2, len(sources)), np.float32)
            rows = volume.reshape(-1, length)
            _blur_along(rows, weights, sources, stride, lines, out.reshape(len(rows), -1))
        else:
            stack = volume.reshape(len(volume) if axis else 1, length, -1)
            _blur_across(stack, weights, sources, stride, out.reshape(len(stack), shape[axis], -1))
        volume = out
    return volume


def power_of_two(lengths: Array) -> Array:
    """The largest within each length, and at least 1."""
    return 2 ** np.log2(np.maximum(lengths, 1)).astype(int)


def coarse_steps(sizes: Array) -> Array:
    """Those of a grid with two or more cells across a region."""
    return power_of_two(2.5 / sizes)


def on_grid(values: Array, steps: Array) -> Array:
    """Every `steps`-th value along the last three axes."""
    return np.ascontiguousarray(values[..., :: steps[0], :: steps[1], :: steps[2]])


def coarser(level: Level, sigmas: Array, cells: float = 1.9) -> Level:
    """The level blurred on to `sigmas`, with from `cells` to twice as many cells to a σ."""
    steps = np.maximum(power_of_two(sigmas / cells), level.steps)
    more = np.sqrt(np.maximum(sigmas**2 - level.sigmas**2, 0)) / level.steps
    return Level(blur(level.values, more, steps // level.steps), steps, sigmas)


def resampled(level: Level, steps: Array) -> Array:
    """The level's values on a grid of larger steps."""
    return on_grid(level.values, steps // level.steps)


def cells_of(shape: tuple[int, ...], steps: Array) -> tuple[Array, ...]:
    """Along each axis of an image, the nearest cell of a grid with these steps."""
    return tuple(
        np.minimum((np.arange(length) + step // 2) // step, (length - 1) // step)
        for length, step in zip(shape, steps, strict=True)
    )


def shape_count(level: Level) -> int:
    """The shapes are the value, the slope, two curvatures in the plane, and in 3-D a third."""
    return 5 if level.sigmas[0] else 4


def write_shapes(level: Level, strip: Strip, out: Array, start: int = 0) -> None:
    """Into (shapes, pixels), from the pixel `start` on.

    Derivatives are taken per σ, so they do not depend on the pixel size.
    """
    scales = (level.sigmas / level.steps).astype(np.float32)
    _write_shapes(level.values, scales, *strip, start, out)


def shape_table(level: Level) -> Array:
    """(shapes, z, y, x) on the level's grid."""
    depth, height, width = level.values.shape
    table = np.empty((shape_count(level), level.values.size), np.float32)
    for z in range(depth):
        write_shapes(level, Strip(z, 0, height), table, z * height * width)
    return table.reshape(-1, depth, height, width)


def extremes(low: Array, high: Array, radii: Array, strides: Array) -> tuple[Array, Array]:
    """The lowest of `low` and the highest of `high` within `radii` of every `strides`-th cell."""
    for axis, (radius, stride) in enumerate(zip(radii, strides, strict=True)):
        if low.shape[axis] > 1 and (radius or stride > 1):
            centres = np.arange(0, low.shape[axis], stride)
            least, most = low.take(centres, axis), high.take(centres, axis)
            for shift in (*range(-radius, 0), *range(1, radius + 1)):
                np.minimum(least, low.take(centres + shift, axis, mode="clip"), out=least)
                np.maximum(most, high.take(centres + shift, axis, mode="clip"), out=most)
            low, high = least, most
    return low, high


def grown(values: Array, grains: float, sizes: Array) -> Array:
    """The highest value within this distance. `sizes` are those of a pixel."""
    return extremes(values, values, np.rint(grains / sizes).astype(int), EVERY_PIXEL)[1]


def sample(values: Array) -> Array:
    """An even sample. Its stride is odd, so that it does not keep to a few columns."""
    return values.reshape(-1)[:: values.size // _SAMPLES | 1]


class RegionMeans:
    """Averages over the regions of a label volume. Row 0 is for label 0."""

    def __init__(self, rows: Array) -> None:
        self._shape = rows.shape
        starts = run_starts(rows)
        self._regions = rows.ravel()[starts].astype(np.int32)
        self._lengths = np.diff(starts, append=rows.size).astype(np.int32)
        self.pixels = np.bincount(self._regions, self._lengths)

    def table(self, table: Array, steps: Array = EVERY_PIXEL) -> Array:
        """(columns, regions): the means of a (columns, z, y, x) table on a grid of these steps."""
        z, y, x = cells_of(self._shape, steps)
        sums = np.zeros((len(self.pixels), len(table)))
        running = np.zeros((len(x) + 1, len(table)))
        _add_runs(self._regions, self._lengths, table, z, y, x, running, sums)
        return sums.T / np.maximum(self.pixels, 1)

    def of(self, volume: Array) -> Array:
        """The means of a volume of the labels' shape."""
        return self.table(np.ascontiguousarray(volume[None], np.float32))[0]


@kernel
def _blur_across(stack: Array, weights: Array, sources: Array, stride: int, out: Array) -> None:
    for block in range(out.shape[0]):
        for i in range(out.shape[1]):
            total = out[block, i]
            for k in range(len(weights)):
                weight, values = weights[k], stack[block, sources[i * stride + k]]
                for x in range(len(total)):
                    total[x] += weight * values[x]


@kernel
def _blur_along(
    rows: Array, weights: Array, sources: Array, stride: int, lines: Array, out: Array
) -> None:
    padded, total = lines[0], lines[1]
    radius, width = len(weights) // 2, rows.shape[1]
    inner = padded[radius:]
    for row in range(len(rows)):
        for x in range(width):
            inner[x], total[x] = rows[row, x], 0
        for x in range(radius):
            padded[x], padded[-1 - x] = inner[sources[x]], inner[sources[-1 - x]]
        for k in range(len(weights)):
            weight, values = weights[k], padded[k:]
            for x in range(rows.shape[1]):
                total[x] += weight * values[x]
        for x in range(out.shape[1]):
            out[row, x] = total[x * stride]


@inline
def _shapes_at(
    rows: tuple[Array, Array, Array], xs: tuple[Any, ...], sy: float, sx: float, gz: float
) -> tuple[float, float, float]:
    """The slope and the two curvatures, from three rows and three places along them."""
    (up, row, down), (left, x, right) = rows, xs
    half, twice = np.float32(0.5), row[x] + row[x]
    gy, gx = (down[x] - up[x]) * sy, (row[right] - row[left]) * sx
    yy, xx = (down[x] + up[x] - twice) * sy * sy, (row[right] + row[left] - twice) * sx * sx
    xy = (down[right] - down[left] - up[right] + up[left]) * sx * sy * half
    gap = np.sqrt((xx - yy) * (xx - yy) + xy * xy)
    slope = half * np.sqrt(gz * gz + gy * gy + gx * gx)
    return slope, half * (xx + yy + gap), half * (xx + yy - gap)


@kernel
def _write_shapes(
    values: Array, scales: Array, z: int, top: int, bottom: int, start: int, out: Array
) -> None:
    depth, height, width = values.shape
    sz, sy, sx, one = scales[0], scales[1], scales[2], np.uint64(1)
    for y in range(top, bottom):
        row, at = values[z, y], start + (y - top) * width
        rows = values[z, max(y - 1, 0)], row, values[z, min(y + 1, height - 1)]
        front, back = values[max(z - 1, 0), y], values[min(z + 1, depth - 1), y]
        value, slope, more, less = out[0, at:], out[1, at:], out[2, at:], out[3, at:]
        for x in range(width):
            value[x] = row[x]
        for inner in range(width - 2):  # with no test for the frame, so that it vectorises
            i = np.uint64(inner) + one
            gz = (back[i] - front[i]) * sz
            slope[i], more[i], less[i] = _shapes_at(rows, (i - one, i, i + one), sy, sx, gz)
        for x in (0, width - 1):
            xs, gz = (max(x - 1, 0), x, min(x + 1, width - 1)), (back[x] - front[x]) * sz
            slope[x], more[x], less[x] = _shapes_at(rows, xs, sy, sx, gz)
        if len(out) > 4:
            across = out[4, at:]
            for x in range(width):
                across[x] = (back[x] + front[x] - row[x] - row[x]) * sz * sz


@kernel
def _add_runs(
    regions: Array,
    lengths: Array,
    table: Array,
    zs: Array,
    ys: Array,
    xs: Array,
    running: Array,
    sums: Array,
) -> None:
    """A run of one region along x adds the difference of two running sums."""
    run = 0
    for z in zs:
        for line in range(len(ys)):
            if line == 0 or ys[line] != ys[line - 1]:
                for column in range(len(table)):
                    cells, total = table[column, z, ys[line]], 0.0
                    for x in range(len(xs)):
                        total += cells[np.uint64(xs[x])]
                        running[x + 1, column] = total
            start = 0
            while start < len(xs):
                stop, region = start + lengths[run], regions[run]
                for column in range(sums.shape[1]):
                    sums[region, column] += running[stop, column] - running[start, column]
                start, run = stop, run + 1
