"""Whether a frame goes in tiles; its tiles and their halos; and patches that stand for it.

`tiled` and dask are slow to import, so they wait until a frame is large.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from ..core.grid.layout import Grid
from ..core.image.limits import fits_in_memory
from ..core.progress import Progress, ignore, stage
from ..core.typing import Array
from .picture import MAPS, FrameIndex, Picture, sliceable

if TYPE_CHECKING:
    from ..tiled.layout import Box, Tiling


TILE_PIXELS = 2**22  # for up to three channels
_MOST_HALO = {2: 0.2, 3: 0.25}  # of a default tile's side
_PATCHES, _READ_PATCHES, _TRIED_PATCHES = 64, 256, 1024
_PATCH_PIXELS = {2: 2**16, 3: 2**17}


@dataclass(frozen=True)
class Resources:
    """What a job may use for one picture."""

    workers: int | None = None  # threads; all cores by default
    tile: Sequence[int] | None = None  # to work in tiles even if all fits
    on_cluster: bool = False  # whether tiles go to the current dask client
    checkpoint: Path | None = None  # a folder for the tiles that are done

    def in_tiles(self, picture: Picture, scratch: int = 0) -> bool:
        """Whether the work on a frame goes in tiles. `scratch` is as for `fits`."""
        return bool(self.tile) or self.on_cluster or not fits(picture, scratch)

    def each_frame(
        self, picture: Picture, progress: Progress
    ) -> Iterator[tuple[FrameIndex, "Resources", Progress]]:
        """Each frame's index, with a checkpoint and a share of the progress of its own."""
        count = picture.frame_count
        for number, index in enumerate(picture.frames()):
            share = stage(progress, number / count, (number + 1) / count)
            yield index, self.for_part(str(number)), share

    def for_part(self, name: str) -> "Resources":
        """The same, with a checkpoint of its own."""
        return replace(self, checkpoint=self.checkpoint and self.checkpoint / name)

    def computing(self, here: bool) -> AbstractContextManager[object]:
        """In this block, lazy arrays are computed on any cluster or, with `here`, on this machine.

        What reads the outputs must stay here, as a cluster's workers need not see them.
        """
        if not self.on_cluster:
            return nullcontext()
        import dask

        return dask.config.set(scheduler="threads" if here else "dask.distributed")


def fits(picture: Picture, scratch: int = 0) -> bool:
    """Whether a frame fits in memory with its superpixels, and `scratch` more bytes a value."""
    channels = len(picture.channel_names) + (2 if scratch else 0)
    return fits_in_memory(picture.frame_shape, channels, picture.pixels.dtype.itemsize + scratch)


def map_frame(
    function: Callable[..., Array],
    frame: Picture,
    halo: tuple[int, ...],
    resources: Resources,
    scratch: int = 0,
    **labels: Any,
) -> Any:
    """The labels that `function(part of the frame, **parts of labels)` gives, as a lazy array.

    Each tile comes with `halo` pixels around it, up to `widest_halo`. `scratch` is as for `fits`.
    """
    from ..tiled.halos import map_tiles

    def with_halo(pixels: int) -> Picture:
        return crop(frame, tuple((0, side * 3 // 2) for side in cube_sides(frame, pixels)))

    pixels = TILE_PIXELS * 3 // max(len(frame.channel_names), 3)
    while not fits(with_halo(pixels), scratch):
        pixels //= 2
    blank = replace(frame, pixels=None, mask=None, depth=None, boundaries=None, raw=None)
    return map_tiles(
        partial(_on_part, function, blank),
        {"image": frame.pixels, **frame.maps(), **labels},
        frame_tiling(frame, pixels, resources.tile),
        tuple(map(min, halo, widest_halo(frame))),
        resources.checkpoint,
    )


def label_frame(
    find: Callable[[Picture, Array], Array],
    frame: Picture,
    classes: Any,
    values: tuple[int, ...],
    resources: Resources,
    progress: Progress,
) -> tuple[Any, int]:
    """A frame's objects as a lazy array that reads the checkpoint, and their count.

    `find` numbers the objects in a part of the frame and of `classes`. They lie in the classes
    with these `values`.
    """
    from ..tiled.joining import label_tiles
    from ..tiled.reading import read_box

    def in_window(window: "Box") -> Array:
        part = read_box(classes, window)
        return _with_cut_pieces(find(crop(frame, window), part), part, values, window, frame.shape)

    assert resources.checkpoint is not None
    tiling, margin = frame_tiling(frame, TILE_PIXELS), widest_halo(frame)
    return label_tiles(in_window, tiling, margin, resources.checkpoint, resources.workers, progress)


def count_pieces(mask: Any) -> int:
    """How many connected pieces a frame's mask has. It may be lazy."""
    if isinstance(mask, np.ndarray):
        return int(scipy.ndimage.label(mask)[1]) if mask.any() else 0
    from ..tiled.joining import find_pieces, island_sizes

    pieces = [find_pieces(block, block.shape) for [block] in blocks(mask)]
    return len(island_sizes(pieces, _plain_tiling(mask.shape)))


def blocks(*arrays: Any) -> Iterator[list[Array]]:
    """The same parts of a frame's arrays, in memory, one part after the other."""
    arrays = tuple(map(sliceable, arrays))
    if all(isinstance(array, np.ndarray) for array in arrays):
        yield list(arrays)
        return
    from ..tiled.reading import read_box

    for box in _plain_tiling(arrays[0].shape).boxes().values():
        yield [read_box(array, box) for array in arrays]


def sample_boxes(frame: Picture) -> list["Box"]:
    """Small boxes from all over a frame, in a random order; or one, if the frame is not large."""
    ndim = len(frame.shape)
    if math.prod(frame.shape) <= _PATCHES * _PATCH_PIXELS[ndim]:
        return [tuple((0, length) for length in frame.shape)]
    sides = cube_sides(frame, _PATCH_PIXELS[ndim])
    counts = np.maximum(np.floor_divide(frame.shape, sides), 1)
    tried = min(counts.prod(), _TRIED_PATCHES)
    places = np.random.default_rng(0).choice(counts.prod(), tried, replace=False)
    starts = (np.column_stack(np.unravel_index(places, counts)) * sides).tolist()
    return [tuple((a, a + n) for a, n in zip(at, sides, strict=True)) for at in starts]


def sample_patches(frame: Picture, progress: Progress = ignore) -> list[Picture]:
    """Patches in memory that stand for a frame: not masked out, and not constant."""
    parts = [crop(frame, box) for box in sample_boxes(frame)]
    if len(parts) == 1:
        return [frame.loaded()]
    from dask.base import compute

    if frame.mask is not None:
        [inside] = compute([part.mask.any() for part in parts])
        parts = list(compress(parts, inside)) or parts
    patches: list[Picture] = []
    for start in range(0, min(len(parts), _READ_PATCHES), _PATCHES):
        progress(len(patches) / _PATCHES)
        group = parts[start : start + _PATCHES]
        # Together, so that a chunk with several of them is decoded once.
        [arrays] = compute([{"pixels": part.pixels, **part.maps()} for part in group])
        group = [replace(part, **loaded) for part, loaded in zip(group, arrays, strict=True)]
        patches += filter(_varies, group)
        if len(patches) >= _PATCHES / 2:
            break
    return patches[:_PATCHES] or group[:1]


def crop(frame: Picture, box: "Box") -> Picture:
    """A part of a frame. Nothing is read."""
    key = tuple(slice(*span) for span in box)
    maps: dict[str, Any] = {name: array[key] for name, array in frame.maps().items()}
    return replace(frame, pixels=frame.pixels[key], **maps)


def frame_tiling(frame: Picture, most_pixels: int, tile: Any = None) -> "Tiling":
    """Tiles of these sides or, by default, about cubes in space."""
    from ..tiled.layout import plan_tiling

    return plan_tiling(frame.frame_shape, frame.spacing, most_pixels, tile)


def widest_halo(frame: Picture, tile_pixels: int | None = None) -> tuple[int, ...]:
    """Along each axis, how many pixels around a tile are worth reading with it."""
    sides = cube_sides(frame, tile_pixels or TILE_PIXELS)
    return tuple(math.ceil(_MOST_HALO[len(sides)] * side) for side in sides)


def cube_sides(frame: Picture, pixels: int) -> list[int]:
    """The sides of about a cube in space with this many pixels, as far as the frame goes."""
    spacing, flat = frame.spacing or (1.0,) * len(frame.shape), 3 - len(frame.shape)
    pitch = Grid((1,) * flat + frame.shape, spacing[:flat] + spacing).pitch(pixels)
    return [min(max(round(pitch / x), 2), n) for x, n in zip(spacing, frame.shape, strict=True)]


def _plain_tiling(shape: tuple[int, ...]) -> "Tiling":
    from ..tiled.layout import plan_tiling

    return plan_tiling(tuple(shape), None, TILE_PIXELS)


def _varies(patch: Picture) -> bool:
    values = patch.pixels.reshape(-1, patch.pixels.shape[-1])
    return bool((np.fmin.reduce(values) < np.fmax.reduce(values)).any())


def _on_part(function: Callable[..., Array], blank: Picture, arrays: Mapping[str, Any]) -> Array:
    rest = dict(arrays)
    maps = {name: rest.pop(name) for name in MAPS if name in rest}
    part = replace(blank, pixels=rest.pop("image"), **maps)
    if part.mask is not None and not part.mask.any():
        return np.zeros(part.shape, np.int32)
    return function(part, **rest)


def _with_cut_pieces(
    objects: Array, classes: Array, values: tuple[int, ...], window: "Box", shape: tuple[int, ...]
) -> Array:
    """What is too small to be an object, but runs out of the window, may be part of one."""
    cuts = [
        (axis, side)
        for axis, (span, length) in enumerate(zip(window, shape, strict=True))
        for side in (0, -1)
        if 0 < span[side] < length
    ]
    for value in values if cuts else ():
        pieces, count = scipy.ndimage.label((classes == value) & (objects == 0))
        leaves = np.zeros(count + 1, bool)
        for axis, side in cuts:
            leaves[pieces.take(side, axis)] = True
        leaves[0] = False
        numbers = np.where(leaves, np.cumsum(leaves) + objects.max(), 0).astype(np.int32)
        objects += numbers.take(pieces)
    return objects
