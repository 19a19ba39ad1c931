"""The classes of a frame that need not fit in memory, a tile at a time.

Each tile is classified with a halo of the image around it. The tiles that are classified lie one
halo before those that are read, so that only rims, and never whole tiles, wait for a neighbour.
"""

import math
import uuid
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, product
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from dask.base import compute
from dask.task_spec import Alias

from ..core.grid.jit import Array
from ..core.progress import Progress, ignore
from ..pipeline import Picture
from ..tiled.checkpoint import Entry, run_folder
from ..tiled.graph import TaskGraph
from ..tiled.inputs import Pixels
from ..tiled.layout import Box, Index, Tiling, extent, overlap, plan_tiling, widened, within
from ..tiled.reading import cut_into_tiles
from ..tiled.runs import Runs, pack, paint
from .features.exposure import Exposure
from .job import fits
from .model.model import Model

_TILE_PIXELS = 2**22  # for up to three channels
_MOST_HALO = 0.25  # of a default tile's side. Only the fringe of the widest filter is beyond it
_PATCHES, _READ_PATCHES, _TRIED_PATCHES = 64, 256, 1024
_PATCH_PIXELS = {2: 2**16, 3: 2**17}


def classes_in_tiles(
    model: Model,
    frame: Picture,
    tile: Any = None,
    checkpoint: Path | None = None,
    progress: Progress = ignore,
) -> da.Array:
    """A frame's classes as a lazy array, for `tiled.store`. Only a sample is read at once.

    Tiles that are done are kept in `checkpoint`, a folder for this model and this frame alone.
    """
    model.spec.match(frame)
    levels = model.fit_levels(sample_patches(frame, progress))
    most = _TILE_PIXELS * 3 // max(len(frame.channel_names), 3)
    while not fits(crop(frame, tuple((0, n) for n in margins(frame, most, 1 + 2 * _MOST_HALO)))):
        most //= 2
    layout = frame_layout(frame, most, tile)
    halo = tuple(map(min, model.halo(frame.spacing, frame.unit), margins(frame, most, _MOST_HALO)))
    graph = TaskGraph()
    graph.folder = run_folder(checkpoint, repr(levels), layout.chunks, halo)
    read = cut_into_tiles(graph, {"image": frame.pixels, **frame.maps()}, len(frame.shape), layout)
    blank = replace(frame, pixels=None, mask=None, depth=None, boundaries=None, raw=None)
    boxes = layout.boxes()
    cores = {at: _shifted(box, halo, frame.shape) for at, box in boxes.items()}
    done = {}
    for number, (at, core) in enumerate(cores.items()):
        if min(extent(core)) > 0:
            window = widened(core, halo, frame.shape)
            shared = {other: overlap(window, boxes[other]) for other in _under(window, layout)}
            pieces = [graph.add(_cut, read[x], boxes[x], box) for x, box in shared.items()]
            arguments = (model, levels, blank, core, window, pieces)
            done[at] = graph.keep(f"classes-{number}", _classify, *arguments)
    name = f"classes-{uuid.uuid4().hex}"
    for at, box in boxes.items():
        near = _under(widened(box, halo, frame.shape), layout)
        block = graph.add(_paint, box, [done[x] for x in near if overlap(box, cores[x])])
        graph.tasks[(name, *at)] = Alias((name, *at), block.key)
    return da.Array(graph.tasks, name, layout.chunks, meta=np.empty((0,) * len(halo), np.int32))


def sample_patches(frame: Picture, progress: Progress = ignore) -> list[Picture]:
    """Patches from all over a frame that stand for it: not masked out, and not constant."""
    ndim = len(frame.shape)
    if math.prod(frame.shape) <= _PATCHES * _PATCH_PIXELS[ndim]:
        return [frame.loaded()]
    sides = _cube_sides(frame, _PATCH_PIXELS[ndim])
    counts = np.maximum(np.floor_divide(frame.shape, sides), 1)
    places = np.random.default_rng(0).choice(
        counts.prod(), min(counts.prod(), _TRIED_PATCHES), replace=False
    )
    starts = (np.column_stack(np.unravel_index(places, counts)) * sides).tolist()
    boxes = [tuple((a, a + n) for a, n in zip(at, sides, strict=True)) for at in starts]
    parts = [crop(frame, box) for box in boxes]
    if frame.mask is not None:
        [inside] = compute([part.mask.any() for part in parts])
        parts = list(compress(parts, inside)) or parts
    patches: list[Picture] = []
    for start in range(0, min(len(parts), _READ_PATCHES), _PATCHES):
        progress(len(patches) / _PATCHES)
        group = parts[start : start + _PATCHES]
        # Together, so that a chunk with several of them is decoded once.
        [arrays] = compute([{"pixels": part.pixels, **part.maps()} for part in group])
        group = [replace(part, **own) for part, own in zip(group, arrays, strict=True)]
        patches += filter(_varies, group)
        if len(patches) >= _PATCHES / 2:
            break
    return patches[:_PATCHES] or group[:1]


def crop(frame: Picture, box: Box) -> Picture:
    """A part of a frame. Nothing is read."""
    key = tuple(slice(*span) for span in box)
    maps: dict[str, Any] = {name: array[key] for name, array in frame.maps().items()}
    return replace(frame, pixels=frame.pixels[key], **maps)


def frame_layout(frame: Picture, most_pixels: int, tile: Any = None) -> Tiling:
    """Tiles of these sides or, by default, about cubes in space."""
    sizes = np.array(frame.spacing or (1.0,) * len(frame.shape))
    spacing = tuple(float(f"{ratio:.5g}") for ratio in sizes / sizes.min())  # alike in any unit
    tile = tile[0] if np.shape(tile) == (1,) else tile
    return plan_tiling(frame.shape, spacing, most_pixels, tile)


def margins(frame: Picture, tile_pixels: int, share: float) -> tuple[int, ...]:
    """Along each axis, this share of the side of a default tile."""
    return tuple(math.ceil(share * side) for side in _cube_sides(frame, tile_pixels))


def _varies(patch: Picture) -> bool:
    values = patch.pixels.reshape(-1, patch.pixels.shape[-1])
    return bool((np.fmin.reduce(values) < np.fmax.reduce(values)).any())


def _cube_sides(frame: Picture, pixels: int) -> list[int]:
    """The sides of about a cube in space with this many pixels, as far as the frame goes."""
    whole = Tiling(tuple((n,) for n in frame.shape), frame.spacing or (1.0,) * len(frame.shape))
    sides = zip(whole.spacing, frame.shape, strict=True)
    return [min(max(round(whole.pitch(pixels) / step), 2), n) for step, n in sides]


def _shifted(box: Box, halo: tuple[int, ...], shape: tuple[int, ...]) -> Box:
    sides = zip(box, halo, shape, strict=True)
    return tuple((max(a - by, 0), b if b == n else max(b - by, 0)) for (a, b), by, n in sides)


def _under(box: Box, layout: Tiling) -> Iterator[Index]:
    """The tiles that a box overlaps. All but the last along an axis are of one size."""
    spans = (
        range(min(start // own[0], len(own) - 1), min((stop - 1) // own[0] + 1, len(own)))
        for (start, stop), own in zip(box, layout.chunks, strict=True)
    )
    return product(*spans)


def _cut(pixels: Pixels, box: Box, part: Box) -> tuple[Box, Pixels]:
    return part, {name: block[within(part, box)].copy() for name, block in pixels.items()}


def _classify(
    model: Model,
    levels: Exposure,
    blank: Picture,
    core: Box,
    window: Box,
    pieces: list[tuple[Box, Pixels]],
) -> Entry:
    arrays: dict[str, Any] = {
        name: np.empty(extent(window) + block.shape[len(window) :], block.dtype)
        for name, block in pieces[0][1].items()
    }
    for box, pixels in pieces:
        for name, block in pixels.items():
            arrays[name][within(box, window)] = block
    key = within(core, window)
    if "mask" in arrays and not arrays["mask"][key].any():
        return pack(np.zeros(extent(core), np.int32), core).as_entry()
    picture = replace(blank, pixels=arrays.pop("image"), **arrays)
    return pack(model.predict(picture, levels=levels, workers=1).classes[key], core).as_entry()


def _paint(box: Box, entries: list[Entry]) -> Array:
    return paint(box, map(Runs.of, entries))
