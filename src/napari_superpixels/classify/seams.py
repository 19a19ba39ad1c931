"""The objects of classes that need not fit in memory: none is cut or counted twice at a seam.

Each tile finds objects in a window that reaches well beyond it. Two pixels that face each other
across a seam are of one object if the window of either side says so. An object that fits in the
windows comes out as in the whole image, and a larger one is joined up from its parts.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import scipy

from ..core.grid.jit import Array
from ..core.progress import Progress
from ..pipeline import Picture
from ..tiled.checkpoint import Entry, load, run_folder
from ..tiled.graph import TaskGraph
from ..tiled.layout import Box, Index, widened, within
from ..tiled.reading import read_box
from ..tiled.running import run
from ..tiled.runs import Runs, pack
from .tiles import frame_layout, margins

_TILE_PIXELS = 2**22
_MARGIN = {2: 0.2, 3: 0.25}  # of a tile's side


def objects_in_tiles(
    find: Callable[[Array], Array],
    values: tuple[int, ...],
    classes: Any,
    frame: Picture,
    checkpoint: Path,
    before: int,
    workers: int | None,
    progress: Progress,
) -> tuple[da.Array, int]:
    """A frame's objects, as a lazy array that reads `checkpoint`, and their count.

    `find` numbers the objects in a part of `classes`, which are of those with these `values`.
    The first object is number `before` + 1.
    """
    layout = frame_layout(frame, _TILE_PIXELS)
    margin = margins(frame, _TILE_PIXELS, _MARGIN[len(frame.shape)])
    boxes, graph = layout.boxes(), TaskGraph()
    graph.folder = folder = run_folder(checkpoint, layout.chunks, margin)
    assert folder is not None
    names = {at: f"objects-{number}" for number, at in enumerate(boxes)}

    def in_tile(box: Box) -> Entry:
        window = widened(box, margin, frame.shape)
        part = read_box(classes, window)
        return _entry(_with_stubs(find(part), part, values, window, frame.shape), box, window)

    seams = _Seams(list(boxes))
    tasks = [graph.keep(names[at], in_tile, box) for at, box in boxes.items()]
    run(graph, tasks, seams.receive, progress, workers)
    numbers, count = seams.numbers(before)
    read = partial(_read_tile, {at: (folder / f"{names[at]}.npz", numbers[at]) for at in boxes})
    meta = np.empty((0,) * len(margin), np.int32)
    name = f"objects-{folder}"
    return da.map_blocks(read, name=name, chunks=layout.chunks, meta=meta), count


def _with_stubs(
    objects: Array, classes: Array, values: tuple[int, ...], window: Box, shape: tuple[int, ...]
) -> Array:
    """What is too small to be an object, but runs out of the window, may be part of one."""
    cuts = [
        (axis, side)
        for axis, (span, length) in enumerate(zip(window, shape, strict=True))
        for side in (0, -1)
        if 0 < span[side] < length
    ]
    for value in values if cuts else ():
        pieces, count = scipy.ndimage.label((classes == value) & (objects == 0))
        leaves = np.zeros(count + 1, bool)
        for axis, side in cuts:
            leaves[pieces.take(side, axis)] = True
        leaves[0] = False
        objects += ((np.cumsum(leaves) + objects.max()) * leaves).astype(np.int32).take(pieces)
    return objects


def _entry(objects: Array, box: Box, window: Box) -> Entry:
    """The tile's objects from 1, and at each face their numbers, negated where they go on."""
    key = within(box, window)
    runs = pack(objects[key], box)
    present = np.zeros(objects.max() + 1, bool)
    present[runs.ids] = True
    present[0] = False
    numbers = (np.cumsum(present) * present).astype(np.int32)
    entry = {**runs.renumbered(numbers).as_entry(), "count": present.sum()}
    for axis, span in enumerate(key):
        faces = (("low", span.start, span.start - 1), ("high", span.stop - 1, span.stop))
        for side, inner, outer in faces:
            if 0 <= outer < objects.shape[axis]:
                own, other = (objects[(*key[:axis], at, *key[axis + 1 :])] for at in (inner, outer))
                entry[f"{side}{axis}"] = np.where(own == other, -numbers[own], numbers[own])
    return entry


class _Seams:
    """Collects which objects of neighbouring tiles are one. A face waits only for its twin."""

    def __init__(self, tiles: list[Index]) -> None:
        self._tiles = tiles
        self._counts = np.zeros(len(tiles), np.int64)
        self._waiting: dict[tuple[Index, int], tuple[int, Array]] = {}
        self._links: list[tuple[int, int, Array]] = []

    def receive(self, number: int, entry: Entry) -> None:
        self._counts[number], at = entry["count"], self._tiles[number]
        for axis in range(len(at)):
            for side, step in (("low", -1), ("high", 0)):
                if (face := entry.get(f"{side}{axis}")) is None:
                    continue
                seam = ((*at[:axis], at[axis] + step, *at[axis + 1 :]), axis)
                if seam not in self._waiting:
                    self._waiting[seam] = number, face
                    continue
                other, twin = self._waiting.pop(seam)
                joined = (face != 0) & (twin != 0) & ((face < 0) | (twin < 0))
                pairs = np.unique(np.abs([face[joined], twin[joined]]), axis=1)
                self._links.append((number, other, pairs))

    def numbers(self, before: int) -> tuple[dict[Index, Array], int]:
        """For each tile, its objects' numbers in the whole frame; and how many there are."""
        starts = np.concatenate([[0], np.cumsum(self._counts)])
        links = [pairs - 1 + starts[[one, other], None] for one, other, pairs in self._links]
        ends = np.hstack([np.empty((2, 0), int), *links])
        graph = scipy.sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (starts[-1],) * 2)
        count, groups = scipy.sparse.csgraph.connected_components(graph, directed=False)
        own = np.split(groups + before + 1, starts[1:-1])
        return {at: np.insert(x, 0, 0) for at, x in zip(self._tiles, own, strict=True)}, count


def _read_tile(tiles: dict[Index, tuple[Path, Array]], block_id: Index) -> Array:
    path, numbers = tiles[block_id]
    return Runs.of(load(path)).renumbered(numbers).unpack()
