"""The outlines of labels of any size, read a block at a time.

An outline along pixel edges is fixed by its corners alone: along a row or a column of the lattice,
a label's corners pair off into edges. So corners can be gathered block by block, and joined later.

A first pass notes where each label ends. In the second, a label's corners wait until then, so
memory holds one block, the unfinished outlines, and two numbers a label.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...core.grid.jit import kernel
from ...core.progress import Progress
from ...core.typing import Array

_SIDE = 1024  # of a block, unless the stored chunks are larger
_BLOCK_PIXELS = 2**24
_STRIP_PIXELS = 2**16  # searched for corners at once
_BATCH_CORNERS = 2**18  # joined at once; below it, a plane comes out in the order of its labels

Plane = tuple[int, ...]
PlaneKey = tuple[bool, Plane]  # False for a plane's nuclei, which so sort before its labels

# Where a corner's two edges go; and whether, with the label on the right, the level one leaves it.
EAST, SOUTH, LEAVES_LEVEL = 1, 2, 4


class Rings(NamedTuple):
    """Some labels of one plane. Their rings are not closed, and holes follow their outer ring."""

    plane: Plane
    of_nuclei: bool
    labels: Array
    points: Array
    """x and y of the corners of all rings."""
    ring_starts: Array
    """Where each ring starts in `points`, and where the last ends."""
    is_hole: Array
    label_starts: Array
    """The first ring of each label, and the number of rings."""


def trace(labels: Any, progress: Progress, nuclei: Any = None) -> Iterator[Rings]:
    """Outline every label of every plane once. The planes are the last two axes.

    `nuclei` count where they have the id of the label. So none ends after its label, and each is
    given before it.
    """
    height, width = labels.shape[-2:]
    depth, rows, columns = _block_shape(labels)
    kinds = [True] if nuclei is None else [False, True]
    total, done = 2 * len(kinds) * math.prod(labels.shape), 0
    for planes in _slabs(labels.shape[:-2], depth):
        plane_keys = list(itertools.product(kinds, planes))
        blocks: Any = _blocks(labels, nuclei, planes, rows, columns)
        whole = rows >= height and columns >= width
        first_pass = list(blocks) if whole else blocks
        ends: dict[PlaneKey, _Ends] = defaultdict(_Ends)
        for number, (plane_key, corners, pixels) in enumerate(_strips(first_pass, plane_keys)):
            ends[plane_key].note(corners[:, 0], number)
            done += pixels
            progress(min(done / total, 0.99))
        waiting: dict[int, list[Array]] = defaultdict(list)
        ready: dict[PlaneKey, list[Array]] = defaultdict(list)
        held = 0
        second_pass = first_pass if whole else _blocks(labels, nuclei, planes, rows, columns)
        for number, (plane_key, corners, pixels) in enumerate(_strips(second_pass, plane_keys)):
            last = ends[plane_key].of(corners[:, 0])
            order = np.argsort(last, kind="stable")
            strips, firsts = np.unique(last[order], return_index=True)
            for end, ending in zip(strips.tolist(), np.split(order, firsts)[1:], strict=True):
                waiting[end].append(corners[ending])
            finished = waiting.pop(number, [])
            ready[plane_key] += finished
            held += sum(map(len, finished))
            if held > _BATCH_CORNERS:
                yield from _join_all(ready)
                held = 0
            done += pixels
            progress(min(done / total, 0.99))
        yield from _join_all(ready)


class _Ends:
    """The last strip in which each label of a plane has a corner."""

    def __init__(self) -> None:
        self._parts = [np.empty((0, 2), np.int64)]
        self._fresh = 0

    def note(self, labels: Array, strip: int) -> None:
        found = np.unique(labels)
        self._parts.append(np.column_stack([found, np.full(len(found), strip)]))
        self._fresh += len(found)
        if self._fresh > len(self._parts[0]) + _BATCH_CORNERS:
            self._merge()

    def of(self, labels: Array) -> Array:
        if len(self._parts) > 1:
            self._merge()
        known, strips = self._parts[0].T
        return strips[np.searchsorted(known, labels)]

    def _merge(self) -> None:
        rows = np.concatenate(self._parts)
        self._parts.clear()
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        is_last = np.ones(len(rows), bool)
        is_last[:-1] = rows[1:, 0] != rows[:-1, 0]
        self._parts, self._fresh = [np.asfortranarray(rows[is_last])], 0


def _block_shape(labels: Any) -> tuple[int, int, int]:
    """Whole stored chunks, as far as they fit in a block."""
    stored = getattr(labels, "chunks", None) or (1, 1)  # dask lists the side of every chunk
    depth, *sides = (1, *(int(np.max(side)) for side in stored))[-3:]
    rows, columns = (
        min(side * math.ceil(_SIDE / side), length)
        for side, length in zip(sides, labels.shape[-2:], strict=True)
    )
    rows = min(rows, max(1, _BLOCK_PIXELS // columns))
    return max(1, min(depth, _BLOCK_PIXELS // (rows * columns))), rows, columns


def _slabs(leading: tuple[int, ...], depth: int) -> Iterator[list[Plane]]:
    """The planes that are read together."""
    if not leading:
        yield [()]
        return
    for *outer, first in itertools.product(*map(range, leading[:-1]), range(0, leading[-1], depth)):
        yield [(*outer, z) for z in range(first, min(first + depth, leading[-1]))]


def _blocks(
    labels: Any, nuclei: Any, planes: list[Plane], rows: int, columns: int
) -> Iterator[tuple[int, int, Array]]:
    """Blocks with the row above and the column to the left, and zeros all round the image."""
    height, width = labels.shape[-2:]
    key = (*planes[0][:-1], slice(planes[0][-1], planes[-1][-1] + 1)) if planes[0] else ()
    dtype = np.dtype(labels.dtype).newbyteorder("=")
    depth = len(planes) * (1 if nuclei is None else 2)
    above = np.zeros((depth, width), dtype)
    for y in range(0, height, rows):
        left: Any = 0
        for x in range(0, width, columns):
            box = (*key, slice(y, y + rows), slice(x, x + columns))
            pixels = np.asarray(labels[box])
            h, w = pixels.shape[-2:]
            if nuclei is not None:
                inner = pixels * (np.asarray(nuclei[box]) == pixels)
                pixels = np.reshape([inner, pixels], (depth, h, w))
            block = np.zeros((depth, h + 1 + (y + h == height), w + 1 + (x + w == width)), dtype)
            block[:, 1 : h + 1, 1 : w + 1] = pixels
            block[:, 0, 1 : w + 1], block[:, :, 0] = above[:, x : x + w], left
            above[:, x : x + w], left = block[:, h, 1 : w + 1], block[:, :, w].copy()
            yield y, x, block


def _strips(blocks: Any, plane_keys: list[PlaneKey]) -> Iterator[tuple[PlaneKey, Array, int]]:
    """For each few rows: their plane, their corners, and about how many pixels they have."""
    buffer = np.empty((0, 4), np.int64)
    for y, x, block in blocks:
        rows = max(1, _STRIP_PIXELS // block.shape[2])
        for plane_key, pixels in zip(plane_keys, block, strict=True):
            for top in range(0, len(pixels) - 1, rows):
                strip = pixels[top : top + rows + 1].astype(np.int64)
                while (count := find_corners(strip, buffer)) > len(buffer):
                    buffer = np.empty((2 * count, 4), np.int64)
                corners = buffer[:count] + np.array([0, y + top, x, 0])
                yield plane_key, corners, (strip.shape[0] - 1) * (strip.shape[1] - 1)


def _join_all(ready: dict[PlaneKey, list[Array]]) -> Iterator[Rings]:
    for plane_key in sorted(ready):
        if parts := ready.pop(plane_key):
            yield _join(plane_key, *np.concatenate(parts).T)


def _join(plane_key: PlaneKey, label: Array, y: Array, x: Array, kind: Array) -> Rings:
    """Rings from all the corners of some labels."""
    order = np.lexsort((kind & EAST, x, y, label))
    label, y, x, kind = label[order], y[order], x[order], kind[order]
    count = len(label)
    down = np.lexsort((kind & SOUTH, y, x, label))
    following = np.empty(count, np.int64)
    following[down] = down[np.arange(count) ^ 1]
    level = np.flatnonzero(kind & LEAVES_LEVEL)
    following[level] = level ^ 1
    place = np.arange(count)
    place[1:] -= (x[1:] == x[:-1]) & (y[1:] == y[:-1]) & (label[1:] == label[:-1])

    ring_of, rank = np.full(count, -1), np.empty(count, np.int64)
    rings = follow_rings(following, place, ring_of, rank, np.empty((2, count), np.int64))
    shell_of = np.full(rings, -1)
    find_shells(x, kind, ring_of, shell_of, np.empty(x.max(), np.int64))

    # Rings are numbered label by label, so this keeps each label's together.
    is_hole = shell_of != np.arange(rings)
    by_shell = np.lexsort((is_hole, shell_of))
    starts = np.append(0, np.cumsum(np.bincount(ring_of)[by_shell]))
    at = starts[np.argsort(by_shell)][ring_of] + rank
    points, owner = np.empty((count, 2), np.int64), np.empty(count, np.int64)
    points[at, 0], points[at, 1], owner[at] = x, y, label
    ids, firsts = np.unique(owner[starts[:-1]], return_index=True)
    is_labels, plane = plane_key
    label_starts = np.append(firsts, rings)
    return Rings(plane, not is_labels, ids, points, starts, is_hole[by_shell], label_starts)


@kernel
def find_corners(pixels: Array, corners: Array) -> int:
    """Count the corners between the pixels, and fill `corners` with label, y, x and kind.

    Pixels that touch only at a point get a corner each. Rows that do not fit are only counted.
    """
    count = 0
    for y in range(pixels.shape[0] - 1):
        for x in range(pixels.shape[1] - 1):
            a, b, c, d = pixels[y, x], pixels[y, x + 1], pixels[y + 1, x], pixels[y + 1, x + 1]
            if (a == b and c == d) or (a == c and b == d):
                continue
            for kind in range(4):
                row, column = kind >> 1, kind & 1
                here, facing = pixels[y + row, x + column], pixels[y + 1 - row, x + 1 - column]
                beside, over = pixels[y + row, x + 1 - column], pixels[y + 1 - row, x + column]
                convex = here != beside and here != over
                concave = here != facing and beside == facing and over == facing
                for turn in range(2):
                    label = facing if turn else here
                    if label != 0 and (concave if turn else convex):
                        if count < len(corners):
                            level = LEAVES_LEVEL if (row == column) != (turn == 1) else 0
                            corners[count, 0], corners[count, 1] = label, y
                            corners[count, 2], corners[count, 3] = x, kind + level
                        count += 1
    return count


@kernel
def follow_rings(following: Array, place: Array, ring_of: Array, rank: Array, work: Array) -> int:
    """Give each corner its ring and its rank in it, and count the rings. `ring_of` starts at -1.

    A walk that comes to a `place` again is cut there, since a valid ring never touches itself.
    """
    stack, depth_at = work[0], work[1]
    depth_at[:] = -1
    rings = 0
    for first in range(len(following)):
        if ring_of[first] >= 0:
            continue
        corner, depth = first, 0
        while True:
            earlier = depth_at[place[corner]]
            if earlier >= 0:
                for i in range(earlier, depth):
                    ring_of[stack[i]], rank[stack[i]] = rings, i - earlier
                    depth_at[place[stack[i]]] = -1
                rings += 1
                depth = earlier
                if corner == first:
                    break
            stack[depth], depth_at[place[corner]] = corner, depth
            depth += 1
            corner = following[corner]
    return rings


@kernel
def find_shells(x: Array, kind: Array, ring_of: Array, shell_of: Array, above: Array) -> None:
    """The outer ring around each ring, from corners in reading order. `shell_of` starts at -1.

    A ring's first edge is its top. Over a hole's top lie the label's pixels, up to an edge of the
    same piece, which `above` remembers for each column.
    """
    for west in range(0, len(x), 2):
        is_top = kind[west] & LEAVES_LEVEL
        ring = ring_of[west if is_top else west + 1]
        if shell_of[ring] < 0:
            shell_of[ring] = ring if is_top else above[x[west]]
        if is_top:
            above[x[west] : x[west + 1]] = shell_of[ring]
