"""The caller's arrays, checked and cut into tiles, and the method that is to be run on them."""

import functools
import math
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import TaskRef

from ..core import METHODS
from ..core.grid.jit import Array
from ..core.image.source import open_source
from .graph import Graph
from .layout import Index, Layout

ALIGNED = ("mask", "depth", "boundaries")  # options with a value for each pixel

Pixels = dict[str, Array]  # "image", with channels last, and any of ALIGNED


@dataclass(frozen=True)
class Call:
    """A method with the options that are the same for every tile."""

    method: Callable[..., Array]
    options: Mapping[str, Any]
    strongest_boundary: float = 0

    def __call__(self, pixels: Pixels, count: int) -> Array:
        arrays = dict(pixels)
        if self.strongest_boundary > 1:  # the method would scale each tile by its own highest
            arrays["boundaries"] = np.divide(arrays["boundaries"], self.strongest_boundary)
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


def stored_chunks(array: Any, channel_axis: int | None) -> list[int] | None:
    """The spatial sides of the array's chunks, if it has any."""
    chunks = getattr(array, "chunks", None)
    if not chunks:
        return None
    sides = [max(side) if isinstance(side, tuple) else side for side in chunks]  # dask lists all
    return [side for axis, side in enumerate(sides) if axis != channel_axis]


def cut_into_tiles(
    graph: Graph, arrays: Mapping[str, Any], channel_axis: int | None, layout: Layout
) -> dict[Index, TaskRef]:
    """A task for each tile that gives its `Pixels`."""
    blocks = {}
    for name, array in arrays.items():
        axis = channel_axis if name == "image" else None
        chunks = list(layout.chunks)
        if axis is not None:
            chunks.insert(axis, (array.shape[axis],))
        if isinstance(array, da.Array):
            lazy = array.rechunk(tuple(chunks), method="tasks")
        else:
            lazy = da.from_array(
                _Reader(array),
                tuple(chunks),
                name=f"read-{uuid.uuid4().hex}",
                asarray=False,
                meta=np.empty((0,) * len(chunks), array.dtype),
            )
        blocks[name] = graph.adopt(lazy)
    return {
        tile: graph.add(_gather, channel_axis, list(blocks), *(each[i] for each in blocks.values()))
        for i, tile in enumerate(np.ndindex(layout.counts))
    }


def usable_pixels(pixels: Pixels) -> Array | None:
    """Which pixels get a label, or None if all do. Raises as the methods would on bad values."""
    source = open_source(pixels["image"], -1, pixels.get("mask"), pixels.get("depth"))
    return None if source.usable is None else source.usable.reshape(source.shape)


def _gather(channel_axis: int | None, names: list[str], *blocks: Any) -> Pixels:
    pixels = dict(zip(names, map(np.asanyarray, blocks), strict=True))
    image = pixels["image"]
    pixels["image"] = (
        image[..., None] if channel_axis is None else np.moveaxis(image, channel_axis, -1)
    )
    return pixels


class _Reader:
    """Hides an array from dask, which would copy a memory-mapped one whole."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self.shape, self.dtype, self.ndim = tuple(array.shape), array.dtype, len(array.shape)

    def __getitem__(self, key: Any) -> Any:
        # zarr would take the chunks of a folder that a worker cannot see for blank.
        folder = getattr(getattr(self.array, "store", None), "root", None)
        if isinstance(folder, Path) and not folder.exists():
            raise FileNotFoundError(f"{folder} is not there: use a path that all workers can see")
        return self.array[key]
