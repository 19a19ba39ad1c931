"""Masks, depth maps, boundary maps and seeds, laid on a picture; and the mask of its tissue."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from ... import core
from ...core.image.depth import is_known
from ...core.methods.filling.method import is_smaller_view
from ...files.formats.reading import read_planes
from ...files.lazy import LazyArray, Slices, as_dask
from ...files.marks import paint_of, read_mask
from ...files.raw import RawImage
from ...files.seeds import Seeds
from . import Picture, Provenance, arrange, sliceable
from .reading import on_pixels_of, without_depth_nodata, without_nodata

_THUMBNAIL_SIDE = 1024
_GLASS = 0.93  # of white: anything darker in any colour is stained
_SPECK = 40  # pixels of the thumbnail


def with_map(picture: Picture, name: str, array: Any, provenance: Provenance) -> Picture:
    """The picture with a map of its `shape`, or of a shape that broadcasts to that."""
    array = sliceable(array)
    if name == "mask":
        array = (array != 0) & np.isfinite(array) if array.dtype.kind != "b" else array
        array = array if picture.mask is None else array & picture.mask
    elif name == "depth" and picture.depth is not None:
        raise ValueError(
            f"depth is given twice, as {provenance.name} and as a channel of {picture.name}: drop "
            'one, or read the fourth channel as "alpha" or "channel"'
        )
    arrays: dict[str, Any] = {name: np.broadcast_to(array, picture.shape)}
    return replace(picture, inputs={**picture.inputs, name: provenance}, **arrays)


def fit_map(picture: Picture, name: str, array: Any) -> Any:
    """An array as one that broadcasts to the picture. Its shape decides which axes it has.

    It may leave out leading axes, and it may have the pixels of the full image.
    """
    array = sliceable(array)
    if array.ndim > 2 and array.shape[-1] == 1 < picture.shape[-1]:
        array = array[..., 0]  # a last axis for one channel, as networks write it
    array = array[tuple(0 if length == 1 else slice(None) for length in array.shape[:-2])]
    long = [i for i, length in enumerate(picture.shape) if length > 1 or picture.axes[i] in "YX"]
    axes = long[-array.ndim :]
    wanted = tuple(picture.shape[axis] for axis in axes)
    if array.shape != wanted and picture.zoom and len(wanted) == array.ndim > 1:
        zoom = ((1,) * array.ndim + picture.zoom)[-array.ndim :]
        if (np.abs(np.divide(array.shape, zoom) - wanted) < 1).all():
            array = on_pixels_of(picture, array)
    if array.shape != wanted or array.ndim < 2:
        shapes = [str(tuple(picture.shape[i] for i in long[n:])) for n in range(len(long) - 1)]
        raise ValueError(
            f"{name} has shape {array.shape}, but the image needs {' or '.join(shapes)}"
        )
    return array[tuple(slice(None) if i in axes else None for i in range(len(picture.shape)))]


def fit_depth(picture: Picture, name: str, depth: Any) -> Any:
    """`fit_map` for depth. A smaller map of the same view is enlarged along the image's edges."""
    depth = sliceable(depth)
    plane, small_plane = picture.shape[-2:], tuple(depth.shape[-2:])
    zoom = (picture.zoom or (1, 1))[-2:]
    full_plane = tuple(round(length * step) for length, step in zip(plane, zoom, strict=True))
    is_full_size = depth.ndim < 2 or (np.abs(np.divide(small_plane, zoom) - plane) < 1).all()
    if small_plane == plane or is_full_size:
        return fit_map(picture, name, depth)
    if not is_smaller_view(small_plane, full_plane):
        raise ValueError(
            f"{name} has shape {depth.shape}, but the image needs {plane}, or a smaller map with "
            "the same ratio of height to width: crop both to the same view"
        )
    if not is_smaller_view(small_plane, plane):  # the picture is read at a coarser size still
        zoom = tuple(np.divide(small_plane, plane))
        return fit_map(picture, name, on_pixels_of(replace(picture, zoom=zoom), depth))
    height, width = small_plane
    small_picture = replace(picture, pixels=picture.pixels[..., :height, :width, :], zoom=None)
    depth = np.broadcast_to(fit_map(small_picture, name, depth), small_picture.shape)
    read = partial(_read_enlarged, picture.pixels, picture.colour, depth)
    enlarged = LazyArray(read, picture.shape, np.dtype(np.float32))
    if picture.axes == "YX":
        return np.asarray(enlarged)
    return as_dask(enlarged, (*[1] * (len(picture.axes) - 2), *plane))


def _read_enlarged(pixels: Any, colour: bool, depth: Any, box: Slices) -> Any:
    def read_plane(index: tuple[int, ...], part: Slices) -> Any:
        return _enlarged(np.asarray(pixels[index]), colour, np.asarray(depth[index]))[part]

    return read_planes(read_plane, len(box) - 2, np.float32, box)


def _enlarged(image: Any, colour: bool, depth: Any) -> Any:
    """Holes stay holes, since made-up depth must draw no border and enter no mean."""
    known, (height, width) = is_known(depth), image.shape[:2]
    if not known.any():
        return np.zeros((height, width))
    rows = np.arange(height) * depth.shape[0] // height
    columns = np.arange(width) * depth.shape[1] // width
    filled = core.fill_depth(image, depth, channel_axis=-1, convert2lab=colour)
    return np.where(known[np.ix_(rows, columns)], filled, 0)


def map_values(raw: RawImage, name: str, title: str) -> Any:
    """One value for each pixel of a map that may be saved in colour, or with transparency."""
    if name == "mask":
        return read_mask(raw, title)
    paint = paint_of(raw)
    if paint is None and name == "depth":
        return depth_values(raw)
    if paint is None:
        return without_nodata(sliceable(raw.data)[..., None], raw.nodata)[..., 0]
    colour, _ = paint
    if (colour != colour[..., :1]).any():
        raise ValueError(f"{title} is in colour: save the values as one channel")
    return colour[..., 0]


def depth_values(raw: RawImage) -> Any:
    """A file's depth. No-data becomes 0, and so does a hole that calibration would hide."""
    depth = sliceable(raw.data)
    if raw.samples is not None and raw.samples.shape == depth.shape and raw.palette is None:
        stored = sliceable(raw.samples)
        if stored.dtype.kind in "iu":
            depth = np.where(stored == np.iinfo(stored.dtype).max, 0, depth)
    return without_depth_nodata(depth, raw.nodata)


def with_seeds(picture: Picture, points: Any) -> Picture:
    """The picture with seeds, in its pixels. They may leave out the axes of frames."""
    points, ndim = np.asarray(points), len(picture.space)
    if points.dtype.kind not in "iuf" or points.ndim != 2 or not len(points):
        raise ValueError(f"seeds must be an (n, {ndim}) array of pixel coordinates, with n over 0")
    if not ndim <= points.shape[1] <= len(picture.axes):
        raise ValueError(
            f"seeds have {points.shape[1]} coordinates, but the image needs {ndim}: "
            f"{', '.join(picture.space.lower())}"
        )
    seeds = np.full((len(points), len(picture.axes)), np.nan)
    seeds[:, -points.shape[1] :] = points.round(6)  # through a layer's transform and back
    for column in seeds[:, :-ndim].T:
        column[:] = np.rint(column) if np.ptp(np.rint(column)) > 0 else np.nan
    return replace(picture, seeds=seeds)


def with_seed_file(picture: Picture, seeds: Seeds) -> Picture:
    """The picture with a file's seeds, which refer to the full image."""
    frame = picture.frame(picture.frames()[0])
    zoom = np.array(frame.zoom or (1,) * len(frame.shape))
    spacing = frame.spacing and (frame.spacing / zoom).tolist()
    points = seeds.in_pixels(np.rint(frame.shape * zoom).astype(int).tolist(), spacing, frame.unit)
    return with_seeds(picture, (points - (zoom - 1) / 2) / zoom)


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
    read = partial(_read_tissue, scipy.ndimage.binary_dilation(found), plane)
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


def _read_tissue(small: np.ndarray, shape: tuple[int, ...], box: Slices) -> Any:
    rows, columns = (
        np.arange(part.start, part.stop) * side // length
        for part, side, length in zip(box, small.shape, shape, strict=True)
    )
    return small[rows][:, columns]
