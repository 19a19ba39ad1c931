"""A picture at a coarser pixel size, and maps of the full image on its pixels."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...files.lazy import as_dask
from .picture import Picture


def at_pixel_size(
    picture: Picture, levels: Sequence[Any], size: Any, nodata: float | None
) -> Picture:
    """The picture as near to that pixel size as its pyramid and whole blocks allow.

    Values of `nodata` become NaN, before any are averaged.
    """
    if size is None:
        return replace(picture, pixels=without_nodata(picture.pixels, nodata))
    if not (isinstance(size, numbers.Real) and 0 < float(size) < math.inf):
        raise ValueError(f"pixel_size must be a positive number, not {size!r}")
    ndim = 2 + ("Z" in picture.axes)
    spacing = np.array(picture.spacing or (1.0,) * ndim)
    wanted = float(size) / spacing[-1]
    choices = []
    for number, level in enumerate((picture.pixels, *levels)):
        zoom = np.divide(picture.shape[-ndim:], level.shape[-ndim - 1 : -1])
        block = int(np.clip(round(wanted / zoom[-1]), 1, min(level.shape[-3:-1])))
        miss = max(abs(math.log(zoom[-1] * block / wanted)), 0.05)  # any near one will do
        choices.append((miss, -number, block, zoom, level))
    _, _, block, zoom, pixels = min(choices, key=lambda choice: choice[:2])
    pixels = without_nodata(pixels, nodata)
    if block > 1:
        pixels = _block_means(pixels, block)
        zoom[-2:] *= block
    if (zoom == 1).all():
        return replace(picture, pixels=pixels)
    origin = np.add(picture.origin or 0, spacing * (zoom - 1) / 2)
    return replace(
        picture,
        pixels=pixels,
        spacing=tuple(float(f"{step:.12g}") for step in spacing * zoom),
        origin=tuple(origin.tolist()),
        zoom=tuple(zoom.tolist()),
    )


def without_nodata(pixels: Any, nodata: float | None) -> Any:
    """The pixels with NaN for a file's mark of missing ones. Channels are last."""
    if nodata is None or math.isnan(nodata):
        return pixels
    if pixels.dtype.kind == "f":
        missing = pixels == pixels.dtype.type(nodata)
    else:  # one channel of a colour may well have the value that marks black
        missing = (pixels == nodata).all(axis=-1, keepdims=True)
    return np.where(missing, np.float32(np.nan), pixels)


def without_depth_nodata(depth: Any, nodata: float | None) -> Any:
    """Depth with 0 for a file's mark of missing pixels. It keeps its type, whose top is a hole."""
    if nodata is None:
        return depth
    return np.where(
        depth == (depth.dtype.type(nodata) if depth.dtype.kind == "f" else nodata), 0, depth
    )


def on_pixels_of(picture: Picture, array: Any) -> Any:
    """A map of the full image at the picture's pixel size: the value under each pixel's centre."""
    zoom = picture.zoom or ()
    for axis in range(-min(len(zoom), array.ndim), 0):
        if zoom[axis] != 1 and array.shape[axis] > 1:
            centres = ((np.arange(picture.shape[axis]) + 0.5) * zoom[axis]).astype(int)
            array = np.take(array, centres.clip(max=array.shape[axis] - 1), axis)
    return array


def _block_means(pixels: Any, block: int) -> Any:
    import dask.array as da

    blocks = dict.fromkeys((pixels.ndim - 3, pixels.ndim - 2), block)
    exact = np.result_type(pixels.dtype, np.float32)
    return da.coarsen(np.mean, as_dask(pixels).astype(exact), blocks, trim_excess=True)
