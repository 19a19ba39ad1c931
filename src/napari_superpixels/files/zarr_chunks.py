"""Reads and writes the chunks of a plain, local zarr array, at the speed of their codec.

zarr takes each chunk through an event loop, two more threads and several copies. That adds half to
the time of reading, and more where chunks are small.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ..core.grid.pool import Pool

Slices = tuple[slice, ...]
Part = tuple[Path, Slices, Slices]  # a chunk's file, and what it shares with a box, in each


@dataclass(frozen=True)
class ChunkFiles:
    """A zarr array whose files each hold one chunk, in C order, under one compressor."""

    array: Any
    codec: Any
    dtype: np.dtype  # with the byte order of the files

    @classmethod
    def of(cls, array: Any) -> "ChunkFiles | None":
        """None for any other array, which is left to its own library."""
        zarr = sys.modules.get("zarr")  # slow to import, and imported already if this is one of its
        if not zarr or type(array) is not zarr.Array or array.dtype.kind not in "biuf":
            return None
        is_local = type(array.store) is zarr.storage.LocalStore
        if not is_local or array.shards or array.filters or len(array.compressors) != 1:
            return None
        [codec] = array.compressors
        if array.metadata.zarr_format == 2:
            return cls(array, codec, array.dtype) if array.metadata.order == "C" else None
        stored, codec = array.serializer.to_dict(), codec.to_dict()
        is_little = stored.get("configuration", {}).get("endian", "little") == "little"
        if stored["name"] != "bytes" or not is_little or codec["name"] not in ("zstd", "gzip"):
            return None
        codec = zarr.registry.get_numcodec({"id": codec["name"], **codec["configuration"]})
        return cls(array, codec, array.dtype.newbyteorder("<"))

    def __getitem__(self, box: Slices) -> np.ndarray:
        """Each slice has a start, a stop inside the array and no step."""
        block = np.empty([span.stop - span.start for span in box], self.array.dtype)
        for file, in_chunk, in_box in self._parts(box):
            block[in_box] = self._load(file)[in_chunk]
        return block

    def __setitem__(self, box: Slices, block: np.ndarray) -> None:
        """No other thread may write to the same chunks, and nothing read them, meanwhile."""

        def write(part: Part) -> None:
            file, in_chunk, in_box = part
            chunk = block[in_box]
            if chunk.shape != self.array.chunks:
                chunk = self._load(file).copy()
                chunk[in_chunk] = block[in_box]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(self.codec.encode(np.ascontiguousarray(chunk, self.dtype)))

        Pool().for_pixels(block.size).map(write, list(self._parts(box)))

    def _load(self, file: Path) -> np.ndarray:
        array = self.array
        try:
            stored = file.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return np.broadcast_to(np.array(array.fill_value or 0, array.dtype), array.chunks)
        return np.frombuffer(self.codec.decode(stored), self.dtype).reshape(array.chunks)

    def _parts(self, box: Slices) -> Iterator[Part]:
        folder = self.array.store.root / self.array.path
        axes = [
            list(_meetings(span, side)) for span, side in zip(box, self.array.chunks, strict=True)
        ]
        for meeting in product(*axes):
            index, in_chunk, in_box = zip(*meeting, strict=True)
            yield folder / self.array.metadata.encode_chunk_key(index), in_chunk, in_box


def _meetings(span: slice, side: int) -> Iterator[tuple[int, slice, slice]]:
    """Along one axis: each chunk's number, and where the span meets it, in it and in the span."""
    for number in range(span.start // side, -(-span.stop // side)):
        first = number * side
        low, high = max(span.start, first), min(span.stop, first + side)
        yield number, slice(low - first, high - first), slice(low - span.start, high - span.start)
