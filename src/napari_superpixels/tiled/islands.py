"""The islands of a mask, from the pieces into which the tiles cut them."""

import math
from collections.abc import Mapping

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..core.grid.jit import Array
from .checkpoint import Entry
from .layout import Box, Index, extent
from .runs import Runs, pack


def find_pieces(usable: Array | None, shape: tuple[int, ...]) -> Entry:
    """The sizes of a tile's pieces, and the runs of their numbers along its faces."""
    if usable is None:
        pieces, sizes = np.broadcast_to(np.int32(1), shape), np.array([math.prod(shape)])
    else:
        pieces, count = ndimage.label(usable)
        runs = pack(pieces, ())
        sizes = np.bincount(runs.ids, runs.lengths, count + 1)[1:].astype(np.int64)
    ends = (np.moveaxis(pieces, axis, 0)[end] for axis in range(len(shape)) for end in (0, -1))
    faces = np.concatenate([face.ravel() for face in ends])
    return {"sizes": sizes} | pack(faces, ((0, len(faces)),)).as_entry()


def island_sizes(pieces: Mapping[Index, Entry], boxes: Mapping[Index, Box]) -> Array:
    """The pixels in each island of the whole."""
    sizes = [each["sizes"] for each in pieces.values()]
    firsts = dict(zip(pieces, np.cumsum([0, *map(len, sizes)]).tolist(), strict=False))
    links = [np.zeros((2, 0), np.int64)]
    for tile in pieces:
        for axis in range(len(tile)):
            after = (*tile[:axis], tile[axis] + 1, *tile[axis + 1 :])
            if after in pieces:
                one = _face(pieces[tile], boxes[tile], 2 * axis + 1)
                other = _face(pieces[after], boxes[after], 2 * axis)
                new = np.append(True, (np.diff(one) != 0) | (np.diff(other) != 0))
                at = new & (one > 0) & (other > 0)
                links.append(np.stack([one[at] + firsts[tile], other[at] + firsts[after]]) - 1)
    pairs, all_sizes = np.concatenate(links, axis=1), np.concatenate(sizes)
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(all_sizes),) * 2)
    return np.bincount(connected_components(graph, directed=False)[1], all_sizes).astype(np.int64)


def _face(pieces: Entry, box: Box, number: int) -> Array:
    shape = extent(box)
    areas = [math.prod(shape) // side for side in shape for _ in range(2)]
    return Runs.of(pieces).unpack()[sum(areas[:number]) : sum(areas[: number + 1])]
