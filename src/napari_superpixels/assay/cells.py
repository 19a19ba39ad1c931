"""A cell round each object."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import core
from ..core.typing import Array
from ..pipeline import tiles
from ..pipeline.picture import Picture, sliceable
from ..pipeline.tiles import Resources, fits
from .settings import Assay

if TYPE_CHECKING:
    from ..tiled.layout import Box

_LARGEST_WINDOW = 8  # in default tiles
_WIDENING = 1.5
_LEAST_HALO = 16  # pixels: `grow` judges a pixel by its surroundings
_SCRATCH = 8  # bytes for each value of a window, as for `fits`


def grow_cells(
    picture: Picture, objects: Any, *, expand: float | None = None, body: Any = None
) -> Any:
    """The cells of a picture's objects, with the same ids. They are lazy if a frame is large.

    Parameters
    ----------
    objects : array of int
        Of the picture's shape.
    expand : float, optional
        Each cell reaches this far round its object, in the unit of the pixel size.
    body : array of bool, optional
        In its place: the cells fill this mask, and their borders follow the image.
    """
    if not Assay(expand, None if body is None else "body").has_cells:
        raise ValueError("give expand or body, to say what the cells are")
    objects = sliceable(objects).reshape(picture.shape)
    body = None if body is None else sliceable(body).reshape(picture.shape)
    frames = [
        frame_cells(picture.frame(i), objects[i], expand, None if body is None else body[i])
        for i in picture.frames()
    ]
    return np.stack(frames).reshape(picture.shape)


def frame_cells(
    frame: Picture,
    objects: Any,
    expand: float | None,
    body: Any,
    resources: Resources | None = None,
) -> Any:
    """`grow_cells` of one frame."""
    resources = resources or Resources()
    if not resources.in_tiles(frame):
        if body is None:
            return _rings(frame.loaded(), np.asarray(objects), expand)
        return _bodies(frame.loaded(), np.asarray(objects), np.asarray(body))
    from ..tiled.halos import map_boxes

    tiling = tiles.frame_tiling(frame, tiles.TILE_PIXELS, resources.tile)
    tile_sides = [sides[0] for sides in tiling.chunks]
    if expand is None:
        patches = [patch.pixels for patch in tiles.sample_patches(frame)]
        rows = np.concatenate([pixels.reshape(-1, *pixels.shape[-2:]) for pixels in patches])
        scaling = core.fit_scaling(rows, channel_axis=-1, convert2lab=False)
        halo = tuple(max(by, _LEAST_HALO) for by in tiles.widest_halo(frame, math.prod(tile_sides)))
        in_tile = partial(_bodies_in_tile, frame, objects, body, scaling, halo)
        return map_boxes(in_tile, tiling, resources.checkpoint)
    # Two tiles agree on a ring if both see all objects that could compete for it.
    sizes = frame.spacing or (1.0,) * len(frame.shape)
    halo = tuple(math.ceil(3 * expand / size) + 1 for size in sizes)
    window = zip(tile_sides, halo, frame.shape, strict=True)
    if not _is_affordable(frame, tuple((0, min(side + 2 * by, n)) for side, by, n in window)):
        raise ValueError(f"expand is too wide, at {expand:g}, for an image that goes in tiles")
    in_tile = partial(_rings_in_tile, frame, objects, expand, halo)
    return map_boxes(in_tile, tiling, resources.checkpoint)


def _rings_in_tile(
    frame: Picture, objects: Any, expand: float, halo: tuple[int, ...], tile: "Box"
) -> Array:
    from ..tiled.layout import widened, within
    from ..tiled.reading import read_box

    window = widened(tile, halo, frame.shape)
    cells = _rings(tiles.crop(frame, window), read_box(objects, window), expand)
    return cells[within(tile, window)]


def _bodies_in_tile(
    frame: Picture, objects: Any, body: Any, scaling: Any, halo: tuple[int, ...], tile: "Box"
) -> Array:
    """A tile's cells, grown in a window that widens until nothing outside it matters.

    A rival stands for all objects outside: it grows from the sides of the window. Where it does
    not reach the tile, none of them would.
    """
    from ..tiled.layout import widened, within
    from ..tiled.reading import read_box

    while True:
        window = widened(tile, halo, frame.shape)
        seeds = read_box(objects, window).astype(np.int64)
        in_body = read_box(body, window) != 0
        rival = seeds.max() + 1
        halo = tuple(math.ceil(_WIDENING * by) for by in halo)
        if _is_affordable(frame, widened(tile, halo, frame.shape)):
            seeds[_cut_sides(window, frame.shape) & in_body & (seeds == 0)] = rival
        part = tiles.crop(frame, window).loaded()
        cells = _bodies(part, seeds, in_body, scaling)[within(tile, window)]
        if not (cells == rival).any():
            return cells


def _rings(frame: Picture, objects: Array, expand: float | None) -> Array:
    return core.grow(objects, distance=expand, mask=frame.mask, spacing=frame.spacing)


def _bodies(frame: Picture, objects: Array, body: Array, scaling: Any = None) -> Array:
    mask = (body != 0) | (objects != 0)
    return core.grow(
        objects, frame.pixels, mask=mask, spacing=frame.spacing, channel_axis=-1, scaling=scaling
    )


def _is_affordable(frame: Picture, window: "Box") -> bool:
    part = tiles.crop(frame, window)
    return math.prod(part.shape) <= _LARGEST_WINDOW * tiles.TILE_PIXELS and fits(part, _SCRATCH)


def _cut_sides(window: "Box", shape: tuple[int, ...]) -> Array:
    """The pixels of a window next to which the frame goes on."""
    sides = np.zeros([stop - start for start, stop in window], bool)
    for axis, (start, stop) in enumerate(window):
        along = np.moveaxis(sides, axis, 0)
        along[0] |= start > 0
        along[-1] |= stop < shape[axis]
    return sides
