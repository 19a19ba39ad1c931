"""The one kind of lazy array: a function that reads a box. Rearranging it is dask's job."""

import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Slices = tuple[slice, ...]

_CHUNK_BYTES = 2**24
_CHUNK_SIDE = 2048  # that of a tile, so that no chunk waits in memory for a second one
_LEAST_CHUNK_BYTES = 2**18
_MAX_CHUNKS = 2**22


@dataclass(frozen=True, eq=False)
class LazyArray:
    """Gives NumPy arrays when sliced. It can go to another process if `read` can.

    `read` gets a slice for each axis, with a start, a stop and no step. `chunks` are the sides of
    the blocks that are cheapest to read.
    """

    read: Callable[[Slices], Any]
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...] | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        key = key if isinstance(key, tuple) else (key,)
        at = next((i for i, index in enumerate(key) if index is Ellipsis), len(key))
        given = (*key[:at], *key[at + 1 :])
        if len(given) > self.ndim:
            raise IndexError(f"too many indices for an image of shape {self.shape}")
        key = (*given[:at], *[slice(None)] * (self.ndim - len(given)), *given[at:])
        spans = [range(length)[index] for length, index in zip(self.shape, key, strict=True)]
        if any(isinstance(span, range) and not span for span in spans):
            return np.zeros([len(span) for span in spans if isinstance(span, range)], self.dtype)
        ends = [(x[0], x[-1]) if isinstance(x, range) else (x, x) for x in spans]
        block = np.asanyarray(self.read(tuple(slice(min(x), max(x) + 1) for x in ends)))
        return block[tuple(slice(None, None, x.step) if isinstance(x, range) else 0 for x in spans)]


def as_dask(array: Any, chunks: Sequence[Any] | None = None) -> Any:
    """Any array as a dask array, by default in blocks of whole stored chunks. Nothing is read."""
    import dask.array as da  # slow to import, and small images never need it

    if isinstance(array, da.Array):
        return array if chunks is None else array.rechunk(tuple(chunks), method="tasks")
    shape, dtype = tuple(array.shape), np.dtype(array.dtype)
    if chunks is None:
        chunks = _default_chunks(shape, dtype.itemsize, getattr(array, "chunks", None))
    return da.from_array(
        LazyArray(partial(_read, array), shape, dtype),  # or dask would copy a mapped array whole
        tuple(chunks),
        name=f"read-{uuid.uuid4().hex}",
        asarray=False,
        fancy=False,
        meta=np.empty((0,) * len(shape), dtype),
    )


def sliceable(array: Any) -> Any:
    """An array that can be sliced and transposed without being read: NumPy's, or dask's."""
    if hasattr(array, "dims"):
        array = array.data  # xarray
    return array if isinstance(array, np.ndarray) else as_dask(array)


def _default_chunks(shape: tuple[int, ...], itemsize: int, stored: Any) -> list[int]:
    """Stored chunks, doubled within the plane. Planes are joined only where they are tiny."""
    plane = [axis for axis, length in enumerate(shape) if length > 4][-2:]
    if not stored:
        stored = [1 if plane and axis <= plane[-1] else n for axis, n in enumerate(shape)]
    sides = [max(min(side, length), 1) for side, length in zip(stored, shape, strict=True)]
    for axes, most in ((plane, _CHUNK_BYTES), (range(len(shape)), _LEAST_CHUNK_BYTES)):
        while 2 * itemsize * math.prod(sides) <= most:
            short = [i for i in axes if sides[i] < shape[i] and 2 * sides[i] <= _CHUNK_SIDE]
            if not short:
                break
            axis = min(reversed(short), key=sides.__getitem__)
            sides[axis] = min(2 * sides[axis], shape[axis])
    if math.prod(-(-n // side) for n, side in zip(shape, sides, strict=True)) > _MAX_CHUNKS:
        raise ValueError(
            f"the image is too large: its shape is {shape}, and the limit is {_MAX_CHUNKS:,} "
            f"blocks of {tuple(sides)}. Use a part of it, or a coarser level"
        )
    return sides


def _read(array: Any, box: Slices) -> Any:
    # zarr would take the chunks of a folder that a worker cannot see for blank.
    folder = getattr(getattr(array, "store", None), "root", None)
    if isinstance(folder, Path) and not folder.exists():
        raise FileNotFoundError(f"{folder} is not there: use a path that all workers can see")
    return array[box]
