"""Pictures of files, of folders of frames, and of plain arrays."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from ...core.image.axes import ChannelAxis, resolve_channel_axis
from ...files import ImageFile, image_stem, list_images, read_raw, vectors
from ...files.atomic import StrPath
from ...files.axes import SPATIAL, settle_axes
from ...files.lazy import LazyArray, Slices, as_dask
from ...files.raw import RawImage
from . import Picture, Provenance, file_shape, placement, sliceable
from .fields import FieldOfView, Pattern, fault_of, shared_values
from .maps import fit_depth, fit_map, map_values, on_tissue, with_map
from .reading import Reading, ReadingDefaults, join_channels, read_picture

_LOADED_BYTES = 2**26  # below this, being lazy costs more than it saves


def open_picture(
    source: StrPath | Sequence[StrPath],
    reading: Reading | None = None,
    *,
    series: int | str = 0,
    like: ReadingDefaults | None = None,
    **maps: StrPath | None,
) -> Picture:
    """The picture of a file, or of several as the frames of a movie.

    With a `reading.pattern`, files that differ only in its {channel}, {time} and {z} are one
    image; a lone file stands for all of them. `like` says how to read what `reading` leaves open.
    `maps` are the files of a `mask`, a `depth` map or `boundaries`.
    """
    reading, is_lone = reading or Reading(), isinstance(source, str | os.PathLike)
    paths = [Path(source)] if isinstance(source, str | os.PathLike) else list(map(Path, source))
    field = find_field(paths, reading.pattern, is_lone)
    if field is not None:
        name, stack, files = field.name, field.stack, list(field.files.values())
    elif is_lone:
        name, stack, files = paths[0].name, {}, [paths]
    else:
        name, stack, files = paths[0].resolve().parent.name, {"T": len(paths)}, [paths]
    parts: list[Picture] = []
    for planes in files:
        raw = stack_frames(planes, reading.axes, stack) if stack else open_raw(planes[0], series)
        reading = like.completed(reading, raw) if like and not parts else reading
        axes = settle_axes(raw, reading.axes, has_depth=maps.get("depth") is not None)
        parts.append(read_picture(raw, axes, reading, name if field else image_stem(name)))
    picture = as_channels(parts, field) if field and "" not in field.files else parts[0]
    provenance = Provenance(name, field.paths if field else tuple(paths))
    picture = with_channel_names(replace(picture, inputs={"source": provenance}), reading, like)
    for name, path in maps.items():
        if path is not None:
            picture = with_map_file(picture, name, Path(path))
    return on_tissue(picture) if reading.tissue else picture


def with_channel_names(picture: Picture, reading: Reading, like: ReadingDefaults | None) -> Picture:
    """The picture with the names in `reading.channels`, and with that reading as its own.

    A key is a channel's present name or, unless those are numbers, its position from 1.
    """
    names, wanted = picture.channel_names, reading.channels
    if wanted is None:
        usual = (like.reading.channels if like else None) or {}
        wanted = {old: new for old, new in usual.items() if old in names}
    by_key = {channel_key(name): name for name in names}
    if not all(map(str.isdigit, names)):
        by_key = {str(position): name for position, name in enumerate(names, 1)} | by_key
    if unknown := [key for key in wanted if channel_key(key) not in by_key]:
        raise ValueError(f"there is no channel {unknown[0]} to name; there are {', '.join(names)}")
    renamed = {by_key[channel_key(key)]: new for key, new in wanted.items()}
    new_names = tuple(renamed.get(name, name) for name in names)
    if len(set(map(str.casefold, new_names))) < len(set(map(str.casefold, names))):
        raise ValueError(f"each channel needs a name of its own, not {', '.join(new_names)}")
    reading = replace(reading, channels=renamed or None)
    return replace(picture, channel_names=new_names, reading=reading)


def channel_key(name: object) -> str:
    """A channel's name without what users leave out as they type it: capitals and leading zeros."""
    text = str(name)
    return str(int(text)) if text.isdecimal() else text.casefold()


def pattern_values(picture: Picture, pattern: str | None = None) -> dict[str, str]:
    """The well, the site and so on, as the names of a picture's files give them."""
    pattern = pattern or (picture.reading.pattern if picture.reading else None)
    if not (pattern and "source" in picture.inputs):
        return {}
    fields = Pattern(pattern).group(picture.inputs["source"].paths)
    return shared_values(field.values for field in fields)


def find_field(paths: list[Path], pattern: str | None, is_lone: bool) -> FieldOfView | None:
    """The files by channel, if the pattern joins files. Several fields are one movie."""
    if pattern is None or not (parsed := Pattern(pattern)).joins_files:
        return None
    if not (fields := parsed.group(paths)):
        raise ValueError(f"the pattern {pattern} does not match {image_stem(paths[0])}")
    if is_lone:
        beside = parsed.group(list_images(paths[0].parent))
        fields = [field for field in beside if paths[0] in field.paths] or fields
    first = fields[0]
    channels = list(dict.fromkeys(channel for field in fields for channel in field.files))
    for field in fields:
        if fault := fault_of(field, channels):
            raise ValueError(fault)
        if field.stack != first.stack:
            raise ValueError(f"{field.name} and {first.name} have different numbers of files")
    if len(fields) == 1:
        return first
    return first._replace(
        name=first.paths[0].resolve().parent.name,
        files={name: [path for field in fields for path in field.files[name]] for name in channels},
        stack={"T": 1} | first.stack | {"T": len(fields) * first.stack.get("T", 1)},
    )


def as_channels(parts: list[Picture], field: FieldOfView) -> Picture:
    """One channel from each file. One that was exported in a false colour counts by brightness."""
    names = [paths[0].name for paths in field.files.values()]
    for name, part in zip(names, parts, strict=True):
        if part.shape != parts[0].shape:
            raise ValueError(
                f"the channels differ in size: {name} has shape {part.shape}, and {names[0]} "
                f"{parts[0].shape}"
            )
        if len(part.channel_names) > 1 and not part.colour:
            raise ValueError(
                f"{name} has several channels itself: drop {{channel}} from the pattern"
            )
    pixels = [x.pixels.max(axis=-1, keepdims=True) if x.colour else x.pixels for x in parts]
    masks = [part.mask for part in parts if part.mask is not None]
    return replace(
        parts[0],
        pixels=np.concatenate(pixels, axis=-1),
        channel_names=tuple(field.files),
        colour=False,
        mask=reduce(np.logical_and, masks) if masks else None,
    )


def open_raw(path: Path, series: int | str = 0) -> RawImage:
    """A file's image: in memory if that is small, else lazy."""
    raw = read_raw(path, series=series, lazy=True)
    if np.prod(raw.data.shape, dtype=float) * raw.data.dtype.itemsize <= _LOADED_BYTES:
        raw.data = np.asarray(raw.data[...])
    return raw


def stack_frames(
    paths: Sequence[Path], axes: str | None = None, stack: Mapping[str, int] | None = None
) -> RawImage:
    """Files of one shape along new first axes, with the letters and lengths in `stack`.

    By default that is one axis of time. `axes` takes the place of all the letters.
    """
    stack = stack or {"T": len(paths)}
    first = read_raw(paths[0], lazy=True)
    shape, dtype = tuple(first.data.shape), first.data.dtype
    read = partial(_read_frames, [path.resolve() for path in paths], shape, dtype)
    data = as_dask(LazyArray(read, (len(paths), *shape), dtype), (1, *as_dask(first.data).chunks))
    raw = replace(
        first,
        data=data.reshape((*stack.values(), *shape), merge_chunks=False),
        lengths={axis + len(stack): length for axis, length in first.lengths.items()},
        origins={axis + len(stack): origin for axis, origin in first.origins.items()},
        levels=[],
        samples=None,
    )
    raw.axes = settle_axes(raw, axes or "".join(stack) + settle_axes(first))
    return raw


def with_map_file(picture: Picture, name: str, path: Path) -> Picture:
    """The picture with the mask, depth or boundaries in a file."""
    title = f"{name} {path}"
    if name == "mask" and vectors.is_drawing(path):
        array = sliceable(open_drawing(path, picture).mask).reshape(picture.shape)
    else:
        fit = fit_depth if name == "depth" else fit_map
        array = fit(picture, title, map_values(open_raw(path), name, title))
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
    pattern: str | None = None,
    channels: Mapping[str, str] | None = None,
    like: ReadingDefaults | None = None,
    **maps: Any,
) -> Picture:
    """A picture of an array, a dict of channels by name, an `ImageFile` or a path.

    `axes`, such as "TYX", takes the place of `channel_axis`. `maps` are arrays or files for a
    `mask`, a `depth` map or `boundaries`. A `Picture` is returned as it is, with any maps added.
    `pattern`, `channels` and `like` are for a path, as in `open_picture`.
    """
    reading = Reading(axes, spacing, unit, fourth_channel, convert2lab)
    maps = {name: values for name, values in maps.items() if values is not None}
    if isinstance(image, Picture):
        picture = image
    elif isinstance(image, ImageFile):
        raw = replace(read_raw(image.path, series=image.series, lazy=True), data=image.data)
        picture = read_picture(raw, settle_axes(raw, axes or image.axes), reading, image.path.name)
    elif isinstance(image, str | os.PathLike):
        reading = replace(reading, pattern=pattern, channels=channels)
        picture = _picture_of_path(Path(image), reading, channel_axis, "depth" in maps, like)
    elif isinstance(image, Mapping):
        if len({np.shape(channel) for channel in image.values()}) != 1:
            raise ValueError("image must hold one or more channels, all of one shape")
        options: dict[str, Any] = {"axes": axes, "spacing": spacing, "unit": unit}
        parts = [as_picture(channel, channel_axis=None, **options) for channel in image.values()]
        picture = join_channels(parts, list(map(str, image)))
        channel_names = channel_names or list(map(str, image))
    else:
        picture = _picture_of_array(image, reading, channel_axis, "depth" in maps, channel_names)
    if like and like.zoom != 1 and picture.spacing is None:
        full_size = (like.reading.pixel_size or like.zoom) / like.zoom
        picture = replace(picture, spacing=(full_size,) * len(picture.space), unit=like.unit)
    if channel_names is not None and len(channel_names) == len(picture.channel_names):
        picture = replace(picture, channel_names=tuple(channel_names))
    elif channel_names is not None and len(channel_names) != len(picture.channel_names) + 1:
        raise ValueError(f"channel_names must be {len(picture.channel_names)} names")
    for name, values in maps.items():
        if isinstance(values, str | os.PathLike):
            picture = with_map_file(picture, name, Path(values))
        else:
            fit = fit_depth if name == "depth" else fit_map
            array = fit(picture, name, values if hasattr(values, "shape") else np.array(values))
            picture = with_map(picture, name, array, Provenance("an array"))
    return picture


def _picture_of_path(
    path: Path,
    reading: Reading,
    channel_axis: ChannelAxis,
    has_depth: bool,
    like: ReadingDefaults | None,
) -> Picture:
    if reading.axes is None and (channel_axis != "auto" or has_depth):
        raw = read_raw(path, lazy=True)
        raw.axes = _with_channel_axis(raw, channel_axis, None)
        reading = replace(reading, axes=settle_axes(raw, has_depth=has_depth))
    taught = like.reading.pattern if like else None
    if reading.pattern is None and taught and Pattern(taught).match(path):
        reading = replace(reading, pattern=taught)
    return open_picture(path, reading, like=like)


def _picture_of_array(
    array: Any,
    reading: Reading,
    channel_axis: ChannelAxis,
    has_depth: bool,
    channel_names: Sequence[str] | None,
) -> Picture:
    raw = RawImage(sliceable(array if hasattr(array, "shape") else np.asarray(array)))
    if raw.data.dtype.kind not in "biuf" or 0 in raw.data.shape or raw.data.ndim < 2:
        raise ValueError(
            f"image must be real numbers along 2 or more axes, not {raw.data.dtype} of shape "
            f"{raw.data.shape}"
        )
    raw.axes = _with_channel_axis(raw, channel_axis, reading.axes)
    raw.channel_names = list(channel_names or ())
    return read_picture(raw, settle_axes(raw, reading.axes, has_depth=has_depth), reading, "image")


def _read_frames(paths: list[Path], shape: tuple[int, ...], dtype: Any, box: Slices) -> Any:
    frames = []
    for path in paths[box[0]]:
        data = read_raw(path, lazy=True).data
        if (tuple(data.shape), data.dtype) != (shape, dtype):
            raise ValueError(
                f"the files of a movie or volume must be alike, but {path.name} is {data.dtype} "
                f"of shape {data.shape}, and {paths[0].name} {dtype} of shape {shape}"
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
