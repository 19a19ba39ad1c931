"""Any function of a neighbourhood, on arrays that need not fit in memory."""

import uuid
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.task_spec import Alias, TaskRef

from ..core.typing import Array
from .graph import NamedArrays, TaskGraph, run_folder
from .layout import Box, Index, Tiling, extent, overlap, widened, within
from .reading import Pixels, cut_into_tiles
from .runs import Runs, pack, paint


class WindowPart(NamedTuple):
    """The part of a tile that a window needs."""

    pixels: Pixels
    box: Box


def map_tiles(
    function: Callable[[Pixels], Array],
    arrays: Mapping[str, Any],
    tiling: Tiling,
    halo: tuple[int, ...],
    checkpoint: Path | None = None,
) -> da.Array:
    """Lazy labels, which `function` gives for each tile with a halo of the arrays around it.

    `arrays["image"]` has its channels last. Finished tiles are kept in `checkpoint`, a folder for
    this function and these arrays alone. The tiles that are worked on lie one halo before those
    that are read, so that only margins, and never whole tiles, wait for a neighbour.
    """
    shape, boxes, graph = tiling.shape, tiling.boxes(), TaskGraph()
    graph.folder = run_folder(checkpoint, tiling.chunks, halo)
    read = cut_into_tiles(graph, arrays, len(shape), tiling)
    cores = {at: _shifted(box, halo, shape) for at, box in boxes.items()}
    done = {}
    for number, (at, core) in enumerate(cores.items()):
        if min(extent(core)) > 0:
            window = widened(core, halo, shape)
            margins = [graph.add(margin, read[x], boxes[x], window) for x in _under(window, tiling)]
            done[at] = graph.keep(f"tile-{number}", _apply, function, core, window, margins)
    blocks = {}
    for at, box in boxes.items():
        near = _under(widened(box, halo, shape), tiling)
        blocks[at] = graph.add(assemble, box, [done[x] for x in near if overlap(box, cores[x])])
    return lazy_labels(graph, blocks, tiling)


def map_boxes(
    function: Callable[[Box], Array], tiling: Tiling, checkpoint: Path | None = None
) -> da.Array:
    """Like `map_tiles`, for a function that reads as much around a tile's box as it needs."""
    graph, blocks = TaskGraph(), {}
    graph.folder = run_folder(checkpoint, tiling.chunks)
    for number, (at, box) in enumerate(tiling.boxes().items()):
        runs = graph.keep(f"box-{number}", _apply_to_box, function, box)
        blocks[at] = graph.add(assemble, box, [runs])
    return lazy_labels(graph, blocks, tiling)


def lazy_labels(graph: TaskGraph, blocks: Mapping[Index, TaskRef], tiling: Tiling) -> da.Array:
    """The array whose tiles these tasks give."""
    name = f"labels-{uuid.uuid4().hex}"
    graph.tasks |= {(name, *at): Alias((name, *at), block.key) for at, block in blocks.items()}
    meta = np.empty((0,) * len(tiling.chunks), np.int32)
    return da.Array(graph.tasks, name, tiling.chunks, meta=meta)


def margin(pixels: Pixels, tile: Box, window: Box) -> WindowPart:
    """A copy, which lets go of the rest of the tile."""
    box = overlap(tile, window)
    assert box is not None
    return WindowPart(
        {name: array[within(box, tile)].copy() for name, array in pixels.items()}, box
    )


def window_pixels(window: Box, margins: list[WindowPart]) -> Pixels:
    """The arrays in a window, which are 0 where no margin covers it."""
    pixels = {}
    for name, sample in margins[0].pixels.items():
        pixels[name] = np.zeros(extent(window) + sample.shape[len(window) :], sample.dtype)
        for part in margins:
            pixels[name][within(part.box, window)] = np.ma.filled(part.pixels[name], 0)
    return pixels


def assemble(box: Box, layers: list[NamedArrays]) -> Array:
    """The labels in a box, where the runs of each entry cover those before it."""
    return paint(box, map(Runs.of, layers))


def _apply(
    function: Callable[[Pixels], Array], core: Box, window: Box, margins: list[WindowPart]
) -> NamedArrays:
    return pack(function(window_pixels(window, margins))[within(core, window)], core).as_entry()


def _apply_to_box(function: Callable[[Box], Array], box: Box) -> NamedArrays:
    return pack(function(box), box).as_entry()


def _shifted(box: Box, halo: tuple[int, ...], shape: tuple[int, ...]) -> Box:
    sides = zip(box, halo, shape, strict=True)
    return tuple((max(a - by, 0), b if b == n else max(b - by, 0)) for (a, b), by, n in sides)


def _under(box: Box, tiling: Tiling) -> Iterator[Index]:
    """The tiles that a box overlaps. All but the last along an axis are of one size."""
    spans = (
        range(min(start // sides[0], len(sides) - 1), min((stop - 1) // sides[0] + 1, len(sides)))
        for (start, stop), sides in zip(box, tiling.chunks, strict=True)
    )
    return product(*spans)
