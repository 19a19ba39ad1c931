"""What all writers of labels share: where labels lie on their image, and copying them by blocks."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr

from ...core.progress import Progress
from ..axes import SPATIAL
from ..lazy import Slices
from ..raw import RawImage
from ..units import in_unit, unit_symbol
from . import FileFormat, format_of

BLOCK_PIXELS = 2**25
TILE = 512
_WAITING_PIXELS = 2**22
_LEAST_SIDE = 32
_LEAST_CHUNK_PIXELS = 2**14
_MOST_CHUNK_PIXELS = 2**21


@dataclass(frozen=True)
class Metadata:
    """The checked arguments of `write_labels`."""

    axes: str
    sizes: dict[str, float]  # by axis letter; empty if unknown
    origins: dict[str, float]  # the same
    unit: str | None
    time_step: tuple[float, str | None] | None
    record: dict[str, Any]
    like: RawImage | None

    def image_of(self, format: FileFormat) -> RawImage | None:
        """The image that was labelled, if it is from a file of this format."""
        path = self.like and self.like.path
        return self.like if path and path.exists() and format_of(path) is format else None


class Sampling(NamedTuple):
    """Label `i` along an axis has its centre at the image's pixel `offset + i * stride`."""

    stride: float = 1.0
    offset: float = 0.0


def label_shape(image: RawImage) -> tuple[int, ...]:
    """The shape of labels that have one id for each of the image's pixels."""
    return tuple(n for axis, n in zip(image.axes, image.data.shape, strict=True) if axis != "C")


def _lengths(axes: str, shape: tuple[int, ...], ignored: str) -> list[int]:
    return [n for axis, n in zip(axes, shape, strict=True) if axis not in ignored and n > 1]


def place(shape: tuple[int, ...], metadata: Metadata, image: RawImage) -> dict[str, Sampling]:
    """How labels sample the image along each spatial axis. Equal shapes mean the same pixels."""
    placed = dict.fromkeys(SPATIAL, Sampling())
    for ignored in ("C", "CT"):  # an iterator's frames are not counted yet
        of_image = _lengths(image.axes, image.data.shape, ignored)
        if _lengths(metadata.axes, shape, ignored) == of_image:
            return placed
    for axis, count in zip(metadata.axes, shape, strict=True):
        i = image.axes.find(axis) if axis != "Z" or "Z" in image.axes else image.axes.find("?")
        if axis == "T" or (i < 0 and count == 1):
            continue
        length = image.data.shape[i] if i >= 0 else 1
        size, unit = image.lengths.get(i, (1.0, None))
        # In pixels of the image. Where either has no unit, they are taken to share one.
        pixels = in_unit(1 / size, metadata.unit, unit) if unit_symbol(unit) else None
        pixels = pixels or 1 / size
        stride = metadata.sizes[axis] * pixels if metadata.sizes else length / count
        offset = (stride - 1) / 2
        if metadata.origins:
            offset = metadata.origins[axis] * pixels - image.origins.get(i, 0.0) / size
        if i < 0 or offset < -stride or offset + (count - 1) * stride > length - 1 + stride:
            raise ValueError(
                f"labels of shape {shape} with this spacing and origin do not lie on {image.path}, "
                f"of shape {image.data.shape}; write them as .tif or .ome.zarr, without like="
            )
        placed[axis] = Sampling(stride, offset)
    return placed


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
    if block.dtype.kind == "i" and block.min() < 0:
        raise ValueError(f"labels must not be negative, but hold {block.min()}")
    if not np.can_cast(block.dtype, dtype) and int(block.max()) > np.iinfo(dtype).max:
        raise ValueError(
            f"labels hold the id {block.max()}, too large for this file's {dtype}; write 64-bit "
            "labels to OME-Zarr (.ome.zarr)"
        )
    return block.astype(dtype, copy=False)


class PyramidLevel(NamedTuple):
    """A copy of the labels that takes every so many pixels, from the first."""

    strides: tuple[int, ...]
    shape: tuple[int, ...]

    @classmethod
    def of(cls, shape: Sequence[int], strides: Sequence[int]) -> "PyramidLevel":
        """The level that covers labels of this shape."""
        return cls(tuple(strides), tuple(-(-n // s) for n, s in zip(shape, strides, strict=True)))


class FrameStream:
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
    sides: Mapping[str, int],
    progress: Progress,
    coarser: Sequence[PyramidLevel] = (),
    **layout: Any,
) -> Any:
    """Write an array or frames to the new zarr array `folder`/0, in chunks of at most `sides`.

    The `coarser` levels become 1, 2 and so on.
    Labels with a method `deliver(write, progress)` call `write(slices, block)` in their own order.
    """
    layout = {"compressors": {"name": "zstd", "configuration": {"level": 1}}, **layout}
    layout["config"] = {"write_empty_chunks": True}  # to look for them costs more than they do
    grows = isinstance(labels, FrameStream)
    writers = []
    for i, level in enumerate([PyramidLevel.of(labels.shape, [1] * len(axes)), *coarser]):
        chunks = _chunks(labels, axes, level, sides)
        writers.append(_LevelWriter(folder / str(i), level, chunks, grows, dtype, layout))

    def write(key: Slices, block: Any) -> None:
        block = as_ids(block, dtype)
        for writer in writers:
            writer.write(key, block)

    finest = writers[0].array
    if hasattr(labels, "deliver"):
        labels.deliver(write, progress)
    elif isinstance(labels, FrameStream):
        for i, frame in enumerate(labels.frames):
            if frame.shape != finest.shape[1:]:
                raise ValueError(
                    f"frame {i} of labels has shape {frame.shape}, not {finest.shape[1:]}"
                )
            for writer in writers:
                writer.array.resize((i + 1, *writer.array.shape[1:]))
            for key, _ in _blocks(frame, finest.chunks[1:]):
                write((slice(i, i + 1), *key), np.asarray(frame[key])[None])
                progress(0.0)  # the total is unknown
    else:
        for key, done in _blocks(labels, finest.chunks):
            write(key, labels[key])
            progress(done)
    for writer in writers:
        writer.finish()
    return finest


def staged(
    labels: Any, draft: Path, axes: str, dtype: np.dtype, progress: Progress
) -> tuple[Any, Progress]:
    """Labels that are cheap to read by planes, and the progress of what remains to be done.

    Writing planes would compute a 3-D chunk once for each of its slices, and a header needs the
    number of frames first.
    """
    if isinstance(labels, np.ndarray):
        return labels, progress
    folder = draft.with_name(f"{draft.name}.blocks")
    stored = store_labels(
        labels, folder, axes, dtype, {"Y": TILE, "X": TILE}, lambda f: progress(0.9 * f)
    )
    return stored, lambda f: progress(0.9 + 0.1 * f)


def in_file_order(
    labels: Any, dtype: np.dtype, sides: Sequence[int], progress: Progress
) -> Iterator[tuple[tuple[Any, ...], np.ndarray]]:
    """The index and the ids of each piece of each plane, row by row."""
    *leading, height, width = labels.shape
    rows, columns = sides
    starts = [*map(range, leading), range(0, height, rows), range(0, width, columns)]
    total = math.prod(map(len, starts))
    for done, (*plane, y, x) in enumerate(itertools.product(*starts)):
        progress(done / total)
        key = (*plane, slice(y, y + rows), slice(x, x + columns))
        yield key, as_ids(labels[key], dtype)


def _chunks(
    labels: Any, axes: str, level: PyramidLevel, most: Mapping[str, int]
) -> tuple[int, ...]:
    """Chunks that divide a tile of the labels, if they can: one in two tiles is written twice."""
    plain = [min(most.get(axis, 1), n) for axis, n in zip(axes, level.shape, strict=True)]
    sides, tiles = list(plain), getattr(labels, "chunks", None) or ()
    tiles = () if math.prod(level.shape) <= _WAITING_PIXELS else tiles
    for i, (tile, stride) in enumerate(zip(tiles, level.strides, strict=False)):
        if isinstance(tile, tuple) and len(tile) > 1 and tile[0] % stride == 0:  # as in dask
            sides[i] = max(n for n in range(1, plain[i] + 1) if tile[0] // stride % n == 0)
    if min(sides[-2:]) < min(_LEAST_SIDE, *plain[-2:]) or math.prod(sides) < _LEAST_CHUNK_PIXELS:
        sides = plain
    while axes[-3:] == "ZYX" and math.prod(sides) > _MOST_CHUNK_PIXELS and sides[-3] > 1:
        sides[-3] = max(n for n in range(1, sides[-3]) if sides[-3] % n == 0)
    return tuple(sides)


class _LevelWriter:
    """A small level waits in memory, so that each of its chunks is encoded once."""

    def __init__(
        self, folder: Path, level: PyramidLevel, chunks: Any, grows: bool, dtype: Any, layout: Any
    ) -> None:
        self.strides, shape = level
        self.array: Any = zarr.create_array(
            folder, shape=shape, chunks=chunks, dtype=dtype, **layout
        )
        waits = math.prod(shape) <= _WAITING_PIXELS and not grows
        self.target = np.zeros(shape, dtype) if waits else self.array

    def write(self, key: Slices, block: np.ndarray) -> None:
        source, target = [], []
        along_axes = zip(key, block.shape, self.strides, self.array.shape, strict=True)
        for span, n, step, room in along_axes:
            first, last = -(-span.start // step), min(-(-(span.start + n) // step), room)
            if last <= first:
                return
            source.append(slice(first * step - span.start, last * step - span.start, step))
            target.append(slice(first, last))
        self.target[tuple(target)] = block[tuple(source)]

    def finish(self) -> None:
        if self.target is not self.array:
            self.array[...] = self.target


def _blocks(source: Any, chunks: tuple[int, ...]) -> Iterator[tuple[Slices, float]]:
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
