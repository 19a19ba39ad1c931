"""Copying labels into a zarr array a block at a time."""

import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import zarr

BLOCK_PIXELS = 2**25
TILE = 512

Progress = Callable[[float], object]


def id_dtype(dtype: np.dtype, widest: type[np.integer]) -> np.dtype:
    """The type in which to store ids: 32 bits or more, which napari opens as a Labels layer."""
    if dtype.kind not in "biu":
        raise TypeError(f"labels must be integers, not {dtype}")
    if np.can_cast(dtype, np.int32):
        return np.dtype(np.int32)
    return np.dtype(np.uint32 if np.can_cast(dtype, np.uint32) else widest)


def as_ids(block: Any, dtype: np.dtype) -> np.ndarray:
    """The block as `dtype`; ValueError if that would change an id."""
    block = np.asarray(block)
    if block.dtype.kind not in "biu":
        raise TypeError(f"labels must be integers, not {block.dtype}")
    if block.min() < 0:
        raise ValueError(f"labels must not be negative, but hold {block.min()}")
    if int(block.max()) > np.iinfo(dtype).max:
        raise ValueError(
            f"labels hold the id {block.max()}, too large for this file's {dtype}; write 64-bit "
            "labels to OME-Zarr (.ome.zarr)"
        )
    return block.astype(dtype, copy=False)


class Frames:
    """An iterator of frames, with the shape and type of the first."""

    def __init__(self, frames: Iterator[Any]) -> None:
        first = next(frames, None)
        if first is None:
            raise ValueError("labels holds no frames")
        self.shape = (1, *first.shape)  # so far
        self.dtype = first.dtype
        self.frames = itertools.chain(iter([first]), frames)


def store_labels(
    labels: Any, folder: Path, axes: str, dtype: np.dtype, depth: int, progress: Progress
) -> Any:
    """Write an array or `Frames` to a new zarr array, with `depth` slices in each chunk.

    Labels with a method `deliver(write, progress)` call `write(slices, block)` in their own order.
    """
    sides = {"T": 1, "Z": depth, "Y": TILE, "X": TILE}
    target = zarr.create_array(
        folder,
        shape=labels.shape,
        dtype=dtype,
        chunks=tuple(min(sides[axis], n) for axis, n in zip(axes, labels.shape, strict=True)),
        dimension_names=list(axes.lower()),
    )
    if hasattr(labels, "deliver"):
        labels.deliver(lambda key, block: target.__setitem__(key, as_ids(block, dtype)), progress)
        return target
    if not isinstance(labels, Frames):
        _copy(labels, target, (), progress)
        return target
    for i, frame in enumerate(labels.frames):
        if frame.shape != target.shape[1:]:
            raise ValueError(f"frame {i} of labels has shape {frame.shape}, not {target.shape[1:]}")
        target.resize((i + 1, *frame.shape))
        _copy(frame, target, (i,), lambda _: progress(0.0))  # the total is unknown
    return target


def _copy(source: Any, target: Any, frame: tuple[int, ...], progress: Progress) -> None:
    steps = _block_shape(source, target.chunks[len(frame) :])
    starts = [range(0, n, step) for n, step in zip(source.shape, steps, strict=True)]
    total = math.prod(map(len, starts))
    for done, corner in enumerate(itertools.product(*starts), 1):
        key = tuple(slice(start, start + step) for start, step in zip(corner, steps, strict=True))
        target[(*frame, *key)] = as_ids(source[key], target.dtype)
        progress(done / total)


def _block_shape(source: Any, default: tuple[int, ...]) -> list[int]:
    """Whole chunks of the source, so that none is computed twice, up to the memory budget."""
    chunks = getattr(source, "chunks", None) or default
    block = [max(side) if isinstance(side, tuple) else side for side in chunks]  # dask lists all
    for axis in reversed(range(len(block))):
        room = max(1, BLOCK_PIXELS // math.prod(block))
        block[axis] = min(block[axis] * room, source.shape[axis])
    return block
