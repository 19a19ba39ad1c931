"""A TIFF's stored samples as meaningful pixels, at once or block by block."""

import weakref
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import zarr
from zarr.storage import WrapperStore


@dataclass(frozen=True, eq=False)
class Colours:
    """How to turn a block of stored samples into pixels, with any colours in the last axis."""

    sample_axis: int | None = None
    palette: np.ndarray | None = None
    cmyk: bool = False

    def __call__(self, block: np.ndarray) -> np.ndarray:
        block = block.astype(block.dtype.newbyteorder("="), copy=False)
        if self.palette is not None:
            return np.take(self.palette, block, axis=0)
        if self.sample_axis is not None:
            block = np.moveaxis(block, self.sample_axis, -1)
        if not self.cmyk:
            return block
        full = np.iinfo(block.dtype).max
        light = (full - block[..., :4]).astype(np.float32)
        return np.rint(light[..., :3] * (light[..., 3:] / full)).astype(block.dtype)


class LazyTiff:
    """A TIFF's pixels, read when sliced. It pickles as a path, so other processes can read it."""

    def __init__(self, path: Path, series: tifffile.TiffPageSeries, colours: Colours) -> None:
        self._path = path.resolve()
        self._colours = colours
        self._stored_shape = series.shape
        self._stored_dtype = series.dtype.newbyteorder(series.keyframe.parent.byteorder)
        self._offset = None if series.is_multifile else series.dataoffset
        self._kept = [i for i in range(series.ndim) if i != colours.sample_axis]
        pixel = colours(
            np.zeros(
                [1 if i in self._kept else n for i, n in enumerate(series.shape)], series.dtype
            )
        )
        self.shape = (*(series.shape[i] for i in self._kept), *pixel.shape[len(self._kept) :])
        self.dtype = pixel.dtype
        self.ndim = len(self.shape)

    def __getitem__(self, key: Any) -> np.ndarray:
        key = self._one_per_axis(key)
        stored_key = [slice(None)] * len(self._stored_shape)
        afterwards: list[int | slice] = []
        for axis, index in zip(self._kept, key, strict=False):
            chosen = range(self._stored_shape[axis])[index]
            if isinstance(chosen, int):  # keep the axis until the colours are converted
                stored_key[axis] = slice(chosen, chosen + 1)
                afterwards.append(0)
            else:  # zarr cannot step backwards
                forward = chosen if chosen.step > 0 else chosen[::-1]
                start, stop = (forward.start, forward.stop) if forward else (0, 0)
                stored_key[axis] = slice(start, stop, forward.step)
                afterwards.append(slice(None, None, 1 if chosen.step > 0 else -1))
        block = self._colours(self._read(tuple(stored_key)))
        return block[(*afterwards, *key[len(self._kept) :])]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_decoder"}

    def _one_per_axis(self, key: Any) -> tuple[Any, ...]:
        key = key if isinstance(key, tuple) else (key,)
        at = next((i for i, index in enumerate(key) if index is Ellipsis), len(key))
        given = (*key[:at], *key[at + 1 :])
        if len(given) > self.ndim:
            raise IndexError(f"too many indices for an image of shape {self.shape}")
        return (*given[:at], *[slice(None)] * (self.ndim - len(given)), *given[at:])

    def _read(self, key: tuple[slice, ...]) -> np.ndarray:
        try:
            if self._offset is None:
                return np.asarray(self._decoder[key])
            # Mapped afresh each time, so that the pages read do not pile up in this process.
            mapped = np.memmap(
                self._path, self._stored_dtype, "r", self._offset, self._stored_shape
            )
            return np.array(mapped[key])
        except (RuntimeError, ValueError) as error:
            raise ValueError(f"cannot read {self._path}: {error}") from error

    @cached_property
    def _decoder(self) -> Any:
        tiff = tifffile.TiffFile(self._path)
        weakref.finalize(self, tiff.close)
        return zarr.open_array(_Ranges(tiff.aszarr(series=0, level=0)), mode="r")


class _Ranges(WrapperStore[Any]):
    """zarr asks for a range of a chunk's bytes, but tifffile serves only whole chunks."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        chunk = await super().get(key, prototype)
        if chunk is None or byte_range is None:
            return chunk
        return chunk[byte_range.start : byte_range.end]
