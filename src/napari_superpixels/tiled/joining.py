"""Pieces that the tiles cut, joined again: none is cut or counted twice at a seam."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import scipy

from ..core.progress import Progress
from ..core.typing import Array
from .graph import NamedArrays, TaskGraph, load, run_folder
from .halos import lazy_labels
from .layout import Box, Index, Tiling, widened, within
from .running import run
from .runs import Runs, pack


class Seams:
    """Collects which pieces of neighbouring tiles are one.

    A tile's entry has the `sizes` of its pieces, and their numbers along each face, negated where
    the tile holds that they go on. Two that face each other are one if either side says so.
    """

    def __init__(self, tiling: Tiling) -> None:
        self._tiles = list(np.ndindex(tiling.counts))
        self._sizes = [np.zeros(0, np.int64)] * len(self._tiles)
        self._waiting: dict[tuple[Index, int], tuple[int, Runs]] = {}
        self._links: list[tuple[int, int, Array]] = []

    def receive(self, number: int, entry: NamedArrays) -> None:
        """Take in one tile. A face is kept only until its twin comes."""
        self._sizes[number], at = entry["sizes"], self._tiles[number]
        for axis in range(len(at)):
            for side in (0, 1):
                ids, lengths = (entry[f"{name}{axis}{side}"] for name in ("ids", "lengths"))
                seam = ((*at[:axis], at[axis] + side, *at[axis + 1 :]), axis)
                if seam not in self._waiting:
                    self._waiting[seam] = number, Runs((), ids, lengths)
                    continue
                other, runs = self._waiting.pop(seam)
                face, twin = np.repeat(ids, lengths), np.repeat(runs.ids, runs.lengths)
                new = np.append(True, (np.diff(face) != 0) | (np.diff(twin) != 0))
                joined = new & (face != 0) & (twin != 0) & ((face < 0) | (twin < 0))
                self._links.append((number, other, np.abs([face[joined], twin[joined]])))

    def join(self) -> tuple[list[Array], Array]:
        """For each tile, the index of the whole that each piece is of; and the wholes' sizes."""
        starts = np.cumsum([0, *map(len, self._sizes)])
        links = [pairs - 1 + starts[[one, other], None] for one, other, pairs in self._links]
        ends = np.hstack([np.empty((2, 0), int), *links])
        graph = scipy.sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (starts[-1],) * 2)
        wholes = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
        sizes = np.bincount(wholes, np.concatenate(self._sizes)).astype(np.int64)
        return np.split(wholes, starts[1:-1]), sizes


def find_pieces(inside: Array | None, shape: tuple[int, ...]) -> NamedArrays:
    """For `Seams`, the connected pieces of a mask in one tile. None is a full mask."""
    if inside is None:
        pieces, sizes = np.broadcast_to(np.int32(1), shape), np.array([math.prod(shape)])
    else:
        pieces, count = scipy.ndimage.label(inside)
        runs = pack(pieces, ())
        sizes = np.bincount(runs.ids, runs.lengths, count + 1)[1:].astype(np.int64)
    faces = _faces(len(shape), lambda axis, side: -np.moveaxis(pieces, axis, 0)[-side])
    return {"sizes": sizes} | faces


def island_sizes(pieces: Sequence[NamedArrays], tiling: Tiling) -> Array:
    """The pixels in each island of a mask, from `find_pieces` of each tile."""
    seams = Seams(tiling)
    for number, entry in enumerate(pieces):
        seams.receive(number, entry)
    return seams.join()[1]


def label_tiles(
    find: Callable[[Box], Array],
    tiling: Tiling,
    margin: tuple[int, ...],
    checkpoint: Path,
    workers: int | None,
    progress: Progress,
) -> tuple[da.Array, int]:
    """Objects from 1, as a lazy array that reads `checkpoint`; and their count.

    `find` numbers the objects in a window that reaches `margin` beyond a tile. An object that fits
    in the windows comes out as in the whole image, and a larger one is joined up from its parts.
    """
    boxes, graph, seams = tiling.boxes(), TaskGraph(), Seams(tiling)
    graph.folder = folder = run_folder(checkpoint, tiling.chunks, margin)
    assert folder is not None
    in_tile = partial(_objects_in_tile, find, margin, tiling.shape)
    tasks = [graph.keep(f"objects-{i}", in_tile, box) for i, box in enumerate(boxes.values())]
    run(graph, tasks, seams.receive, progress, workers)
    wholes, sizes = seams.join()
    graph = TaskGraph()
    blocks = {
        at: graph.add(_read_tile, folder / f"objects-{i}.npz", np.append(0, wholes[i] + 1))
        for i, at in enumerate(boxes)
    }
    return lazy_labels(graph, blocks, tiling), len(sizes)


def _faces(ndim: int, face: Callable[[int, int], Array]) -> NamedArrays:
    entry: NamedArrays = {}
    for axis, side in np.ndindex(ndim, 2):
        runs = pack(face(axis, side).ravel(), ())
        entry |= {f"ids{axis}{side}": runs.ids, f"lengths{axis}{side}": runs.lengths}
    return entry


def _objects_in_tile(
    find: Callable[[Box], Array], margin: tuple[int, ...], shape: tuple[int, ...], box: Box
) -> NamedArrays:
    window = widened(box, margin, shape)
    objects, key = find(window), within(box, window)
    runs = pack(objects[key], box)
    sizes = np.bincount(runs.ids, runs.lengths, objects.max() + 1).astype(np.int64)
    sizes[0] = 0
    numbers = np.where(sizes > 0, np.cumsum(sizes > 0), 0).astype(np.int32)

    def face(axis: int, side: int) -> Array:
        inner = (key[axis].start, key[axis].stop - 1)[side]
        outer = np.clip(inner + (-1, 1)[side], 0, objects.shape[axis] - 1)
        inside, beyond = (objects[(*key[:axis], at, *key[axis + 1 :])] for at in (inner, outer))
        return np.where(inside == beyond, -numbers[inside], numbers[inside])

    pieces = {"sizes": sizes[sizes > 0]} | _faces(len(box), face)
    return runs.renumbered(numbers).as_entry() | pieces


def _read_tile(path: Path, numbers: Array) -> Array:
    return Runs.of(load(path)).renumbered(numbers).unpack()
