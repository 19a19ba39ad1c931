"""Where a slide has tissue, from a thumbnail."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from ...files.lazy import LazyArray, Slices, as_dask
from .picture import Picture, arrange

_THUMBNAIL_SIDE = 1024
_GLASS = 0.93  # of white: anything darker in any colour is stained
_SPECK = 40  # pixels of the thumbnail


def on_tissue(picture: Picture) -> Picture:
    """The picture masked to its tissue: what is stained on glass, or bright on a dark field."""
    small = _thumbnail(picture)
    scanned = small[small.any(axis=-1)]  # scanners fill what they skip with black, or with white
    found = _stained(small) if picture.colour and is_bright_field(scanned) else _bright(small)
    found = scipy.ndimage.binary_closing(np.pad(found, 3, "edge"), iterations=3)[3:-3, 3:-3]
    found = ~_without_specks(~_without_specks(found))
    if not found.any():
        raise ValueError(f"no tissue shows in {picture.name}: give a mask, or segment all of it")
    plane = picture.shape[-2:]
    read = partial(_enlarged, scipy.ndimage.binary_dilation(found), plane)
    mask = np.broadcast_to(as_dask(LazyArray(read, plane, np.dtype(bool))), picture.shape)
    return replace(picture, mask=mask if picture.mask is None else mask & picture.mask)


def is_bright_field(colours: np.ndarray) -> bool:
    """Whether (n, 3) colours are those of stains on glass, and not those of fluorescence.

    Fluorescence is mostly black in some channel or, on a camera's offset, rises far above its
    usual level. Stains only take light away.
    """
    if not len(colours):
        return False
    darkest, usual, brightest = np.quantile(colours, [0.001, 0.5, 0.999], axis=0)
    is_black = np.median(colours.min(axis=-1)) <= 0.25 * np.quantile(colours, 0.99)
    glows = (brightest - usual > 3 * (usual - darkest)).any()
    return not (is_black or glows)


def _thumbnail(picture: Picture) -> np.ndarray:
    """A small (Y, X, C) copy of the middle slice and frame, from the pyramid if there is one."""
    pixels, raw = picture.pixels, picture.raw
    if raw is not None and picture.axes == "YX" and set(raw.axes) <= set("YXC"):
        for level in raw.levels:
            level = arrange(level, raw.axes or "YXC"[: raw.data.ndim], "YXC")
            if _THUMBNAIL_SIDE <= max(level.shape[:2]) < max(pixels.shape[:2]):
                pixels = level[..., : pixels.shape[-1]]
    plane = pixels[tuple(length // 2 for length in pixels.shape[:-3])]
    step = math.ceil(max(plane.shape[:2]) / _THUMBNAIL_SIDE)
    small = np.asarray(plane[step // 2 :: step, step // 2 :: step], np.float32)
    return np.nan_to_num(small, posinf=0, neginf=0)


def _stained(small: np.ndarray) -> np.ndarray:
    is_scanned = small.any(axis=-1)
    smooth = scipy.ndimage.median_filter(small, (3, 3, 1))
    scanned = smooth[is_scanned & (smooth != smooth.max()).any(axis=-1)]
    top = float(smooth.max())
    white = np.quantile(scanned, 0.98, axis=0) if len(scanned) else np.full(3, top)
    if white.min() < 0.85 * top or white.min() < 0.85 * white.max():  # no glass, but tissue
        white = np.full(3, top)
    return is_scanned & (smooth < _GLASS * white).any(axis=-1)


def _bright(small: np.ndarray) -> np.ndarray:
    from skimage.filters import threshold_otsu

    found = np.zeros(small.shape[:2], bool)
    for channel in np.moveaxis(small, -1, 0):
        smooth = scipy.ndimage.gaussian_filter(channel, 2)
        dark = np.quantile(smooth, 0.02)
        noise = max(np.median(np.abs(channel - smooth)), 1e-3 * np.ptp(smooth), 1e-30)
        level = np.arcsinh((smooth - dark) / noise)  # so that dim tissue counts beside bright
        found |= level > max(threshold_otsu(level), np.arcsinh(3))
    return found


def _without_specks(mask: np.ndarray) -> np.ndarray:
    pieces, _ = scipy.ndimage.label(mask)
    return mask & (np.bincount(pieces.ravel()) >= _SPECK * mask.size / _THUMBNAIL_SIDE**2)[pieces]


def _enlarged(small: np.ndarray, shape: tuple[int, ...], box: Slices) -> Any:
    rows, columns = (
        np.arange(part.start, part.stop) * side // length
        for part, side, length in zip(box, small.shape, shape, strict=True)
    )
    return small[rows][:, columns]
