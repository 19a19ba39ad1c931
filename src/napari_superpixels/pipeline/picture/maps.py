"""Masks, depth maps, boundary maps and seeds, as users save them, laid on a picture."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...files.marks import paint_of, read_mask
from ...files.raw import RawImage
from ...files.seeds import Seeds
from .picture import Picture, Provenance, sliceable
from .resolution import on_pixels_of, without_nodata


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


def map_values(raw: RawImage, name: str, title: str) -> Any:
    """One value for each pixel of a map that may be saved in colour, or with transparency."""
    if name == "mask":
        return read_mask(raw, title)
    if (paint := paint_of(raw)) is None:
        return without_nodata(sliceable(raw.data)[..., None], raw.nodata)[..., 0]
    colour, _ = paint
    if (colour != colour[..., :1]).any():
        raise ValueError(f"{title} is in colour: save the values as one channel")
    return colour[..., 0]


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
