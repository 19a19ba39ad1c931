"""Noticing that a TIFF has been cut short."""

import struct

import numpy as np
import tifffile

from .pixels import check_planes

_DESCRIPTION_TAG = 270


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
