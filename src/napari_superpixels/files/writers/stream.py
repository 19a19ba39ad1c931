"""Copying labels into zarr arrays, a block at a time."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ..lazy import Box

BLOCK_PIXELS = 2**25
TILE = 512
_WAITING_PIXELS = 2**22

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
    labels: Any,
    folder: Path,
    axes: str,
    dtype: np.dtype,
    depth: int,
    progress: Progress,
    strides: Sequence[Sequence[int]] = (),
    **layout: Any,
) -> Any:
    """Write an array or `Frames` to the new zarr array `folder`/0, with `depth` slices a chunk.

    Each of `strides` adds a coarser level, 1, 2 and so on, that takes every so many pixels.
    Labels with a method `deliver(write, progress)` call `write(slices, block)` in their own order.
    """
    sides = [{"T": 1, "Z": depth, "Y": TILE, "X": TILE}[axis] for axis in axes]
    layout = layout or {"dimension_names": list(axes.lower())}
    levels = [
        _Level(folder / str(i), labels, stride, sides, dtype=dtype, **layout)
        for i, stride in enumerate([[1] * len(axes), *strides])
    ]

    def write(key: Box, block: Any) -> None:
        block = as_ids(block, dtype)
        for level in levels:
            level.write(key, block)

    finest = levels[0].array
    if hasattr(labels, "deliver"):
        labels.deliver(write, progress)
    elif isinstance(labels, Frames):
        for i, frame in enumerate(labels.frames):
            if frame.shape != finest.shape[1:]:
                raise ValueError(
                    f"frame {i} of labels has shape {frame.shape}, not {finest.shape[1:]}"
                )
            for level in levels:
                level.array.resize((i + 1, *level.array.shape[1:]))
            for key, _ in _blocks(frame, finest.chunks[1:]):
                write((slice(i, i + 1), *key), np.asarray(frame[key])[None])
                progress(0.0)  # the total is unknown
    else:
        for key, done in _blocks(labels, finest.chunks):
            write(key, labels[key])
            progress(done)
    for level in levels:
        level.finish()
    return finest


class _Level:
    """Every so many pixels of the labels. A small level waits in memory, to be encoded once."""

    def __init__(
        self, folder: Path, labels: Any, stride: Sequence[int], sides: list[int], **layout: Any
    ) -> None:
        shape = tuple(-(-n // step) for n, step in zip(labels.shape, stride, strict=True))
        chunks = tuple(map(min, sides, shape))
        self.stride = stride
        self.array: Any = zarr.create_array(folder, shape=shape, chunks=chunks, **layout)
        waits = math.prod(shape) <= _WAITING_PIXELS and not isinstance(labels, Frames)
        self.target = np.zeros(shape, self.array.dtype) if waits else self.array

    def write(self, key: Box, block: np.ndarray) -> None:
        starts = [(span.start, step) for span, step in zip(key, self.stride, strict=True)]
        part = block[tuple(slice(-start % step, None, step) for start, step in starts)]
        corner = [-(-start // step) for start, step in starts]
        if part.size:
            self.target[tuple(map(slice, corner, np.add(corner, part.shape).tolist()))] = part

    def finish(self) -> None:
        if self.target is not self.array:
            self.array[...] = self.target


def _blocks(source: Any, chunks: tuple[int, ...]) -> Iterator[tuple[Box, float]]:
    """Boxes that cover the source, each with the fraction that is done after it."""
    steps = _block_shape(source, chunks)
    starts = [range(0, n, step) for n, step in zip(source.shape, steps, strict=True)]
    total = math.prod(map(len, starts))
    for done, corner in enumerate(itertools.product(*starts), 1):
        key = tuple(slice(start, start + step) for start, step in zip(corner, steps, strict=True))
        yield key, done / total


def _block_shape(source: Any, default: tuple[int, ...]) -> list[int]:
    """Whole chunks of the source, so that none is computed twice, up to the memory budget."""
    chunks = getattr(source, "chunks", None) or default
    block = [max(side) if isinstance(side, tuple) else side for side in chunks]  # dask lists all
    for axis in reversed(range(len(block))):
        room = max(1, BLOCK_PIXELS // math.prod(block))
        block[axis] = min(block[axis] * room, source.shape[axis])
    return block
