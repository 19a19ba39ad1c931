"""Pictures of files, of folders of frames, and of plain arrays."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...core.image.axes import ChannelAxis, resolve_channel_axis
from ...files import ImageFile, image_stem, vectors
from ...files.atomic import StrPath
from ...files.axes import SPATIAL, settle_axes
from ...files.lazy import LazyArray, Slices, as_dask
from ...files.raw import RawImage
from ...files.read import read_raw
from .maps import fit_map, map_values, with_map
from .picture import Picture, Provenance, sliceable
from .placement import file_shape, placement
from .reading import Reading, join_channels, read_picture
from .tissue import on_tissue

_LOADED_BYTES = 2**26  # below this, being lazy costs more than it saves


def open_picture(
    source: StrPath | Sequence[StrPath],
    reading: Reading | None = None,
    *,
    series: int | str = 0,
    **maps: StrPath | None,
) -> Picture:
    """The picture of a file, or of several as the frames of a movie.

    `maps` are the files of a `mask`, a `depth` map or `boundaries`.
    """
    reading = reading or Reading()
    has_depth = maps.get("depth") is not None
    if isinstance(source, str | os.PathLike):
        paths: tuple[Path, ...] = (Path(source),)
        raw, shown = open_raw(paths[0], series), paths[0]
        axes = settle_axes(raw, reading.axes, has_depth=has_depth)
    else:
        paths = tuple(map(Path, source))
        raw, shown = stack_frames(paths, reading.axes), paths[0].resolve().parent
        axes = raw.axes
    picture = read_picture(raw, axes, reading, image_stem(shown))
    picture = replace(picture, inputs={"source": Provenance(shown.name, paths)})
    for name, path in maps.items():
        if path is not None:
            picture = with_map_file(picture, name, Path(path))
    return on_tissue(picture) if reading.tissue else picture


def open_raw(path: Path, series: int | str = 0) -> RawImage:
    """A file's image: in memory if that is small, else lazy."""
    raw = read_raw(path, series=series, lazy=True)
    if np.prod(raw.data.shape, dtype=float) * raw.data.dtype.itemsize <= _LOADED_BYTES:
        raw.data = np.asarray(raw.data[...])
    return raw


def stack_frames(paths: Sequence[Path], axes: str | None = None) -> RawImage:
    """Files of one shape along a new first axis, which is time unless `axes` says otherwise."""
    first = read_raw(paths[0], lazy=True)
    shape, dtype = tuple(first.data.shape), first.data.dtype
    read = partial(_read_frames, [path.resolve() for path in paths], shape, dtype)
    data = as_dask(LazyArray(read, (len(paths), *shape), dtype), (1, *as_dask(first.data).chunks))
    lengths = {axis + 1: length for axis, length in first.lengths.items()}
    origins = {axis + 1: origin for axis, origin in first.origins.items()}
    raw = replace(first, data=data, lengths=lengths, origins=origins, levels=[], samples=None)
    raw.axes = settle_axes(raw, axes or "T" + settle_axes(first))
    return raw


def with_map_file(picture: Picture, name: str, path: Path) -> Picture:
    """The picture with the mask, depth or boundaries in a file."""
    title = f"{name} {path}"
    if name == "mask" and path.suffix.lower() in vectors.SUFFIXES:
        array = sliceable(open_drawing(path, picture).mask).reshape(picture.shape)
    else:
        array = fit_map(picture, title, map_values(open_raw(path), name, title))
    return with_map(picture, name, array, Provenance(path.name, (path,)))


def open_drawing(path: Path, picture: Picture) -> vectors.Drawing:
    """Shapes that were drawn on the full image in QuPath or Fiji, on the picture's pixels."""
    scale = picture.zoom and picture.zoom[-2:]
    return vectors.read_vectors(path, file_shape(picture), placement(picture)["axes"], scale=scale)


def as_picture(
    image: Any,
    *,
    axes: str | None = None,
    channel_axis: ChannelAxis = "auto",
    channel_names: Sequence[str] | None = None,
    convert2lab: bool | None = None,
    fourth_channel: str | None = None,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
    **maps: Any,
) -> Picture:
    """A picture of an array, a dict of channels by name, an `ImageFile` or a path.

    `axes`, such as "TYX", takes the place of `channel_axis`. `maps` are arrays or files for a
    `mask`, a `depth` map or `boundaries`. A `Picture` is returned as it is, with any maps added.
    """
    reading = Reading(axes, spacing, unit, fourth_channel, convert2lab)
    maps = {name: values for name, values in maps.items() if values is not None}
    if isinstance(image, Picture):
        picture = image
    elif isinstance(image, ImageFile):
        raw = replace(read_raw(image.path, series=image.series, lazy=True), data=image.data)
        picture = read_picture(raw, settle_axes(raw, axes or image.axes), reading, image.path.name)
    elif isinstance(image, str | os.PathLike):
        raw = open_raw(Path(image))
        raw.axes = _with_channel_axis(raw, channel_axis, axes)
        settled = settle_axes(raw, axes, has_depth="depth" in maps)
        picture = read_picture(raw, settled, reading, image_stem(image))
    elif isinstance(image, Mapping):
        if len({np.shape(channel) for channel in image.values()}) != 1:
            raise ValueError("image must hold one or more channels, all of one shape")
        options: dict[str, Any] = {"axes": axes, "spacing": spacing, "unit": unit}
        parts = [as_picture(x, channel_axis=None, **options) for x in image.values()]
        picture = join_channels(parts, list(map(str, image)))
        channel_names = channel_names or list(map(str, image))
    else:
        raw = RawImage(sliceable(image if hasattr(image, "shape") else np.asarray(image)))
        if raw.data.dtype.kind not in "biuf" or 0 in raw.data.shape or raw.data.ndim < 2:
            raise ValueError(
                f"image must be real numbers along 2 or more axes, not {raw.data.dtype} of shape "
                f"{raw.data.shape}"
            )
        raw.axes = _with_channel_axis(raw, channel_axis, axes)
        raw.channel_names = list(channel_names or ())
        settled = settle_axes(raw, axes, has_depth="depth" in maps)
        picture = read_picture(raw, settled, reading, "image")
    if channel_names is not None and len(channel_names) == len(picture.channel_names):
        picture = replace(picture, channel_names=tuple(channel_names))
    elif channel_names is not None and len(channel_names) != len(picture.channel_names) + 1:
        raise ValueError(f"channel_names must be {len(picture.channel_names)} names")
    for name, values in maps.items():
        if isinstance(values, str | os.PathLike):
            picture = with_map_file(picture, name, Path(values))
        else:
            array = fit_map(picture, name, values if hasattr(values, "shape") else np.array(values))
            picture = with_map(picture, name, array, Provenance("an array"))
    return picture


def _read_frames(paths: list[Path], shape: tuple[int, ...], dtype: Any, box: Slices) -> Any:
    frames = []
    for path in paths[box[0]]:
        data = read_raw(path, lazy=True).data
        if (tuple(data.shape), data.dtype) != (shape, dtype):
            raise ValueError(
                f"the frames of a movie must be alike, but {path.name} is {data.dtype} of shape "
                f"{data.shape}, and {paths[0].name} {dtype} of shape {shape}"
            )
        frames.append(np.asarray(data[box[1:]]))
    return np.stack(frames)


def _with_channel_axis(raw: RawImage, channel_axis: ChannelAxis, axes: str | None) -> str:
    if channel_axis == "auto" or axes is not None:
        return raw.axes
    shape = tuple(raw.data.shape)
    axis = resolve_channel_axis(shape, channel_axis)
    space = SPATIAL[-(len(shape) - (axis is not None)) :]
    return space if axis is None else f"{space[:axis]}C{space[axis:]}"
