"""The caller's arrays and method, checked, and the tasks that read the arrays' tiles."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import TaskRef

from ..core import METHODS
from ..core.image.boundaries import BoundaryScale
from ..core.image.source import open_source
from ..core.typing import Array
from ..files.lazy import as_dask
from .graph import TaskGraph
from .layout import Box, Index, Tiling

ALIGNED = ("mask", "depth", "boundaries")  # options with a value for each pixel

Pixels = dict[str, Array]  # "image", with channels last, and any of ALIGNED

_WAITING_BYTES = 2**27  # of chunks that are decoded, while some of their tiles are still to come
# Left to itself, dask would first copy a whole row of tiles into one block.
_RECHUNK: dict[str, Any] = {"method": "tasks", "threshold": 64, "block_size_limit": 2**25}


@dataclass(frozen=True)
class MethodCall:
    """A method with the options that are the same for every tile."""

    method: Callable[..., Array]
    options: Mapping[str, Any]
    boundary_scale: BoundaryScale | None = None  # of the whole map

    def __call__(self, pixels: Pixels, count: int) -> Array:
        arrays = dict(pixels)
        if self.boundary_scale:  # or the method would judge each tile's map by itself
            arrays["boundaries"] = self.boundary_scale.apply(arrays["boundaries"])
        return self.method(arrays.pop("image"), count, **arrays, **self.options)

    def shared(self, *names: str) -> dict[str, Any]:
        """Those of these options that are set."""
        return {name: self.options[name] for name in names if name in self.options}


def unwrap_method(method: Any) -> tuple[Callable[..., Array], dict[str, Any]]:
    """The function behind a name or a `functools.partial`, and the options bound to it."""
    if isinstance(method, functools.partial) and not method.args:
        return method.func, dict(method.keywords)
    if callable(method):
        return method, {}
    if isinstance(method, str) and method in METHODS:
        return METHODS[method], {}
    raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")


def as_array(name: str, array: Any, shape: tuple[int, ...] | None = None) -> Any:
    """Something with a shape that gives pixels when sliced. None of them is read."""
    if hasattr(array, "dims"):
        array = array.data  # xarray
    if not isinstance(getattr(array, "dtype", None), np.dtype):
        array = np.asarray(array)
    if any(math.isnan(length) for length in array.shape):
        raise ValueError(f"{name} has chunks of unknown size: call its compute_chunk_sizes()")
    if 0 in array.shape:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    if shape is not None and tuple(array.shape) != shape:
        raise ValueError(
            f"{name} has shape {array.shape}, but must have the image's spatial shape {shape}"
        )
    return array


def usable_pixels(pixels: Pixels) -> Array | None:
    """Which pixels get a label, or None if all do. Raises as the methods would on bad values."""
    source = open_source(pixels["image"], -1, pixels.get("mask"), pixels.get("depth"))
    return None if source.usable is None else source.usable.reshape(source.shape)


def cut_into_tiles(
    graph: TaskGraph, arrays: Mapping[str, Any], channel_axis: int | None, tiling: Tiling
) -> dict[Index, TaskRef]:
    """A task for each tile that gives its `Pixels`, in the order that decodes the fewest chunks.

    Tiles share the chunks that they cross, so a file of whole rows or planes is decoded once. If
    a row of tiles would hold too many chunks at a time, the image is read in several panels.
    """
    lazy = {
        name: _channels_last(array, channel_axis if name == "image" else None, tiling)
        for name, array in arrays.items()
    }
    panels = list(product(*_panel_sides(list(lazy.values()), tiling)))
    starts = [np.cumsum((0, *sides)).tolist() for sides in tiling.chunks]
    tiles = {}
    for panel in panels:
        box = tuple(slice(at[n.start], at[n.stop]) for at, n in zip(starts, panel, strict=True))
        chunks = [sides[n.start : n.stop] for sides, n in zip(tiling.chunks, panel, strict=True)]
        parts = [array[box].rechunk((*chunks, -1), **_RECHUNK) for array in lazy.values()]
        source = TaskGraph()
        blocks = source.copy(parts) if len(panels) > 1 else [source.adopt(part) for part in parts]
        for tile, *tile_blocks in zip(product(*panel), *blocks, strict=True):
            graph.take(source, tile_blocks)
            tiles[tile] = graph.add(_gather, list(lazy), *tile_blocks)
    return tiles


def _channels_last(array: Any, axis: int | None, tiling: Tiling) -> da.Array:
    chunks = None
    if not getattr(array, "chunks", None):  # any box of it is cheap to read
        chunks = list(tiling.chunks)
        if axis is not None:
            chunks.insert(axis, (array.shape[axis],))
    array = as_dask(array, chunks)
    return array[..., None] if axis is None else da.moveaxis(array, axis, -1)


def _panel_sides(arrays: list[da.Array], tiling: Tiling) -> list[list[range]]:
    """For each axis, the ranges of tiles that are read together. The first axis is not cut."""
    pixel_bytes = 0
    depth: float = tiling.chunks[0][0]
    allowed: float = _WAITING_BYTES
    for array in arrays:
        cuts = zip(array.chunks, tiling.chunks, strict=False)
        if any(not set(np.cumsum(stored)) >= set(np.cumsum(tiles)) for stored, tiles in cuts):
            pixel_bytes += array.itemsize * array.shape[-1]
            depth = max(depth, array.chunksize[0])
            allowed = max(allowed, 2 * array.itemsize * math.prod(array.chunksize))
    counts = list(tiling.counts[1:])
    while max(counts) > 1:
        sides = [n * lengths[0] for n, lengths in zip(counts, tiling.chunks[1:], strict=True)]
        if pixel_bytes * depth * math.prod(sides) <= allowed:
            break
        # A cut costs the chunks that lie across it, so cut where they are shortest.
        spans = [max(array.chunksize[i + 1] for array in arrays) for i in range(len(sides))]
        divisible = [i for i, count in enumerate(counts) if count > 1]
        axis = max(divisible, key=lambda i: sides[i] / spans[i])
        counts[axis] = math.ceil(counts[axis] / 2)
    return [
        [range(start, min(start + step, n)) for start in range(0, n, step)]
        for step, n in zip((tiling.counts[0], *counts), tiling.counts, strict=True)
    ]


def _gather(names: list[str], *blocks: Any) -> Pixels:
    pixels = dict(zip(names, map(np.asanyarray, blocks), strict=True))
    return {name: block if name == "image" else block[..., 0] for name, block in pixels.items()}


def read_box(array: Any, box: Box) -> Array:
    """A box of any array. It is read in this thread, which is one of many already."""
    part = array[tuple(slice(*span) for span in box)]
    return part.compute(scheduler="sync") if isinstance(part, da.Array) else np.asarray(part)
