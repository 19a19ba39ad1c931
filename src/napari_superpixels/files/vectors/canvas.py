"""Shapes as one table of edges, from which any box of pixels can be painted."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core.grid.jit import kernel
from ...core.typing import Array
from ..lazy import Slices
from .shapes import PixelGrid, Shape

_FARTHEST = 1e12  # in pixels
_DOT = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_DISC = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / 2

_CELL = 512  # polygons up to this size are filed under the square in which they start
_FOOTPRINT_SIDE = 128

Bucket = tuple[int, ...]  # frame, slice, and the square's row and column; -1 is every one


class Canvas(NamedTuple):
    """Polygons in the order of painting."""

    axes: str
    edges: Array
    """x and y of both ends."""
    spans: Array
    """Each polygon's first edge, the one after its last, and the number of its shape."""
    boxes: Array
    """Each polygon's pixels: top, left, bottom and right."""
    buckets: dict[Bucket, Array]

    def reaches(self, shape: Sequence[int]) -> bool:
        """Whether any polygon's box has a pixel of an image of this height and width."""
        return bool((self.boxes[:, :2].clip(0) < np.minimum(self.boxes[:, 2:], shape)).all(1).any())

    def footprint(self, is_chosen: Array, shape: Sequence[int]) -> Array:
        """On a coarse grid over an image, the squares that the chosen shapes might reach."""
        side = math.ceil(max(shape) / _FOOTPRINT_SIDE)
        reached = np.zeros((_FOOTPRINT_SIDE, _FOOTPRINT_SIDE), bool)
        for top, left, bottom, right in self.boxes[is_chosen[self.spans[:, 2]]].clip(0).tolist():
            rows = slice(top // side, math.ceil(bottom / side))
            reached[rows, left // side : math.ceil(right / side)] = True
        return reached

    def paint(self, values: Array, box: Slices) -> Array:
        """The pixels of a box, with each shape's value. Shapes whose value is 0 are left out."""
        top, left = box[-2].start, box[-1].start
        out = np.zeros([span.stop - span.start for span in box], values.dtype)
        height, width = out.shape[-2:]
        flips = np.empty((height, width + 1), np.uint8)
        near = [range(max(s.start // _CELL - 1, 0), (s.stop - 1) // _CELL + 1) for s in box[-2:]]
        cells = [(-1, -1), *itertools.product(*near)]
        for index in np.ndindex(out.shape[:-2]):
            at = {a: span.start + i for a, span, i in zip(self.axes, box, index, strict=False)}
            planes = itertools.product((at.get("T", 0), -1), (at.get("Z", 0), -1))
            keys = (plane + cell for plane in planes for cell in cells)
            found = [self.buckets[key] for key in keys if key in self.buckets]
            if not found:
                continue
            rows = np.sort(np.concatenate(found), kind="stable")
            boxes = (self.boxes[rows] - [top, left] * 2).clip(0, [height, width] * 2)
            has_pixels = (boxes[:, :2] < boxes[:, 2:]).all(axis=1)
            is_shown = has_pixels & (values[self.spans[rows, 2]] != 0)
            spans = self.spans[rows[is_shown]]
            spans[:, 2] = values[spans[:, 2]]
            fill_edges(self.edges, spans, boxes[is_shown], top, left, flips, out[index])
        return out


def make_canvas(shapes: Sequence[Shape], axes: str, grid: PixelGrid) -> Canvas:
    rings: list[Array] = []
    rows = []  # for each polygon: its first ring, its shape, whether it is a line's, its plane
    for number, shape in enumerate(shapes):
        plane = (-1 if shape.t is None else shape.t, -1 if shape.z is None else shape.z)
        for polygon in shape.polygons:
            rows.append((len(rings), number, False, *plane))
            rings += polygon
        for line in shape.lines:
            for ring in _stroke(_checked(line), shape.width, grid.scale):
                rows.append((len(rings), number, True, *plane))
                rings.append(ring)
    if not rings:
        return Canvas(axes, np.empty((0, 4)), np.empty((0, 3), int), np.empty((0, 4), int), {})

    points = (_checked(np.concatenate(rings)) - grid.offset) / grid.scale
    starts = np.cumsum([0, *map(len, rings)])
    following = np.arange(1, len(points) + 1)
    following[starts[1:] - 1] = starts[:-1]
    table = np.array(rows, np.int64)
    first = starts[table[:, 0]]
    spans = np.column_stack([first, np.append(first[1:], len(points)), table[:, 1]])
    low, high = (ends.reduceat(points, first)[:, ::-1] for ends in (np.minimum, np.maximum))
    boxes = np.floor(np.hstack([low, high + 1e-7]) + 0.5).astype(np.int64)

    order = np.lexsort((-(high - low).prod(axis=1), table[:, 2]))
    spans, boxes = spans[order], boxes[order]
    small = (boxes[:, 2:] - boxes[:, :2] <= _CELL).all(axis=1, keepdims=True)
    keys = np.hstack([table[order, 3:], np.where(small, boxes[:, :2].clip(0) // _CELL, -1)])
    filed = np.lexsort(keys.T)
    groups = np.split(filed, np.flatnonzero(np.diff(keys[filed], axis=0).any(axis=1)) + 1)
    buckets = {tuple(keys[group[0]].tolist()): group for group in groups}
    return Canvas(axes, np.hstack([points, points[following]]), spans, boxes, buckets)


def _checked(points: Array) -> Array:
    if not (np.abs(points) < _FARTHEST).all():
        raise ValueError("a coordinate is missing, or too large to be a number of pixels")
    return points


def _stroke(line: Array, width: float, pixel: Array) -> Iterator[Array]:
    """Polygons that cover a line. It is at least a pixel of the result wide, so it has no gaps."""
    across = np.fmax(min(width, _FARTHEST), pixel)
    steps = np.diff(line, axis=0) / pixel
    lengths = np.hypot(*steps.T)
    if not lengths.any():
        yield line[0] + _DOT * pixel
    for i in np.flatnonzero(lengths):
        along = steps[i] / lengths[i] / 2
        start, stop = line[i] - along * pixel, line[i + 1] + along * pixel
        side = along[::-1] * (1, -1) * across
        yield np.array([start + side, stop + side, stop - side, start - side])
        if i and (across > pixel).any():
            yield line[i] + _DISC * across


@kernel
def fill_edges(
    edges: Array, spans: Array, boxes: Array, top: int, left: int, flips: Array, out: Array
) -> None:
    """Paint polygons by the even-odd rule into `out`, whose first pixel is at `top`, `left`.

    A row of `spans` has a polygon's range of `edges` and its value; one of `boxes`, its pixels in
    `out`. A centre on the outline is inside at the right and the bottom, as in ImageJ.
    """
    for i in range(len(spans)):
        y0, x0, y1, x1 = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
        flips[y0:y1, x0 : x1 + 1] = 0
        for edge in range(spans[i, 0], spans[i, 1]):
            xa, ya, xb, yb = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
            start = max(math.floor(min(ya, yb) + 0.5) - top, y0)
            for y in range(start, min(math.floor(max(ya, yb) + 0.5) - top, y1)):
                crossing = xa + (y + top + 0.5 - ya) * (xb - xa) / (yb - ya)
                flips[y, min(max(math.floor(crossing + 0.5 + 1e-8) - left, x0), x1)] ^= 1
        for y in range(y0, y1):
            inside = 0
            for x in range(x0, x1):
                inside ^= flips[y, x]
                if inside:
                    out[y, x] = spans[i, 2]
