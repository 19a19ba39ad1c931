"""A TIFF's stored samples, at once or block by block, and whether all of them are there."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import zarr
from zarr.storage import WrapperStore

from ..lazy import as_dask
from .ome_xml import open_tiff
from .reading import (
    Opener,
    check_planes,
    check_size,
    file_pixels,
    is_lazy,
    mapped_chunks,
    open_mapped,
)

POSITIONS = "RM"  # tifffile's letters for the places on a stage and the tiles of a mosaic
_DESCRIPTION_TAG = 270


def tiff_samples(
    path: Path,
    tiff: tifffile.TiffFile,
    index: int,
    level: int,
    place: dict[str, int],
    lazy: bool | None,
) -> Any:
    """One level of one series at one place, in the shape that tifffile and so napari give it."""
    series = tiff.series[index].levels[level]
    check_size(series.shape)
    if place:
        whole = as_dask(_lazy(path, series, index, level))
        part = whole[tuple(place.get(axis, slice(None)) for axis in series.axes)]
        return part if is_lazy(lazy, part.nbytes) else np.asarray(part)
    if is_lazy(lazy, series.nbytes):
        return _lazy(path, series, index, level)
    data = series.asarray()
    return data.astype(data.dtype.newbyteorder("="), copy=False)


def _lazy(path: Path, series: tifffile.TiffPageSeries, index: int, level: int) -> Any:
    page = series.keyframe
    opener: Opener
    if series.dataoffset is not None and not series.is_multifile and series.transform is None:
        dtype = series.dtype.newbyteorder(page.parent.byteorder)
        opener = partial(open_mapped, dtype=dtype, offset=series.dataoffset, shape=series.shape)
        path = Path(page.parent.filehandle.path)
        axes = series.axes if "X" in series.axes else "YX".rjust(series.ndim)[-series.ndim :]
        chunks = mapped_chunks(axes, series.shape)
        chunks = [
            page.samplesperpixel if a == "S" else n for a, n in zip(axes, chunks, strict=True)
        ]
    else:
        opener = partial(_decode, index=index, level=level)
        sides = {
            "Y": page.tilelength or page.rowsperstrip or page.imagelength,
            "X": page.tilewidth or page.imagewidth,
            "S": page.samplesperpixel,
        }
        chunks = [sides.get(axis, 1) for axis in series.axes]
    return file_pixels(path, opener, series.shape, series.dtype, chunks, lazy=True)


@contextmanager
def _decode(path: Path, index: int, level: int) -> Iterator[Any]:
    with open_tiff(path) as tiff:
        store = _Ranges(tiff.aszarr(series=index, level=level))
        yield zarr.open_array(store, mode="r").__getitem__


class _Ranges(WrapperStore[Any]):
    """A store that serves the byte ranges that zarr asks for, from tifffile's whole chunks."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        chunk = await super().get(key, prototype)
        if chunk is None or byte_range is None:
            return chunk
        return chunk[byte_range.start : byte_range.end]


def check_pages(tiff: tifffile.TiffFile) -> None:
    """Raise ValueError for a cut-off file, of which tifffile would silently lose slices."""
    if not tiff.pages or _chain_is_broken(tiff) or _lost_description(tiff):
        raise ValueError("the file is truncated or corrupt")
    check_planes((tiff.imagej_metadata or {}).get("images", 1))
    if _lost_imagej_planes(tiff):
        raise ValueError("the file is truncated")


def check_series(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> None:
    """Raise ValueError unless all the pixels of this image are there."""
    if not series.is_multifile and series.dataoffset is not None:
        if series.dataoffset + series.nbytes > tiff.filehandle.size:
            raise ValueError("the file is truncated")
        return
    for page in series:
        if page is None:
            raise ValueError("planes are missing: the file is truncated, or one of its set is gone")
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends) > page.parent.filehandle.size:
            raise ValueError("the file is truncated")


def _chain_is_broken(tiff: tifffile.TiffFile) -> bool:
    """Whether the last readable page points on to one beyond the end of the file."""
    file, layout = tiff.filehandle, tiff.tiff
    len(tiff.pages)  # walks the chain
    file.seek(tiff.pages.next_page_offset or 0)
    pointer = file.read(layout.offsetsize)
    if len(pointer) < layout.offsetsize:
        return True
    return struct.unpack(layout.offsetformat, pointer)[0] + layout.tagnosize > file.size


def _lost_description(tiff: tifffile.TiffFile) -> bool:
    """Whether the first page lists a description that is unreadable. OME puts it last of all."""
    file, layout, page = tiff.filehandle, tiff.tiff, tiff.pages.first
    file.seek(page.offset)
    (count,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    codes = np.frombuffer(file.read(count * layout.tagsize), f"{tiff.byteorder}u2")
    listed = np.count_nonzero(codes[:: layout.tagsize // 2] == _DESCRIPTION_TAG)
    return bool(listed > len(page.tags.getall(_DESCRIPTION_TAG) or ()))


def _lost_imagej_planes(tiff: tifffile.TiffFile) -> bool:
    """Whether a stack with a single page header, as ImageJ saves large ones, ends too soon."""
    page, planes = tiff.pages.first, (tiff.imagej_metadata or {}).get("images", 1)
    if len(tiff.pages) > 1 or not page.is_contiguous or page.offset > page.dataoffsets[0]:
        return False
    # Exactly one plane is a slice that another program saved with the stack's old description.
    return page.nbytes < tiff.filehandle.size - page.dataoffsets[0] < planes * page.nbytes
