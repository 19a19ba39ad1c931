"""Image layers, and the layers over them, as a picture."""

from dataclasses import replace
from typing import Any

import numpy as np
from napari.components import Dims
from napari.layers import Image, Labels, Layer

from ...files import image_stem
from ...files.axes import POSITION, are_valid, guess_axes
from ...files.lazy import as_dask
from ...files.raw import RawImage, distinct_names
from ...pipeline.picture import MAPS, Picture, Provenance, sliceable
from ...pipeline.picture.maps import with_map, with_seeds
from ...pipeline.picture.opening import as_channels, with_channel_names
from ...pipeline.picture.reading import Reading, join_channels, pixel_spacing, read_picture
from .aligning import map_of, seeds_of
from .channels import all_channels, field_of, given_name, pattern_of
from .geometry import full_resolution
from .layer_image import SIDE_INPUTS, LayerImage
from .layout import Layout, name_space
from .metadata import AXES, FILE, TRUE_SIZE, ZOOM
from .sources import FilePart, file_of, part_of_file, provenance, raw_image


def read_layers(image: LayerImage, dims: Dims | None = None) -> tuple[Picture, Layout]:
    """The picture, and how it lies in the first layer. A lazy layer stays lazy.

    If the layers are all of their files, its `reading` is what `open_picture` needs to give it.
    """
    first, letters = image.layers[0], image.letters()
    fixed = _hidden_axes(first, letters, dims) if dims and image.current_slice else {}
    letters = name_space(letters, fixed)
    for layer in image.layers:
        shapes = [
            tuple(full_resolution(channel).shape[: channel.ndim]) for channel in (first, layer)
        ]
        if shapes[0] != shapes[1] or (getattr(layer, "rgb", False) and "C" in letters):
            raise ValueError(
                f"layers that are channels of one image must have one shape, but {first.name} has "
                f"{shapes[0]} and {layer.name} has {tuple(layer.data.shape)}"
            )
    picture = _picture(image, letters, fixed)
    layout = Layout(first, letters, fixed, picture)
    for name, source in image.side_inputs().items():
        if isinstance(source, Layer) and not isinstance(source, SIDE_INPUTS[name]):
            kinds = " or ".join(kind.__name__ for kind in SIDE_INPUTS[name])
            raise TypeError(f"{name} must be a layer of type {kinds}, which {source.name} is not")
        if name in MAPS:
            origin = provenance(source) if isinstance(source, Image | Labels) else None
            origin = origin or Provenance(getattr(source, "name", None) or "an array")
            picture = with_map(picture, name, map_of(name, source, first, layout, picture), origin)
        else:
            picture = with_seeds(picture, seeds_of(source, first, layout))
    return picture, layout


def reading_for(picture: Picture, image: LayerImage, axes: str, file: RawImage) -> Reading:
    """What must be said of a file with these axes, beyond what it says, to read it as `picture`."""
    is_obvious = guess_axes(file, has_depth=image.depth is not None) == (axes, True)
    stated, unit = pixel_spacing(file, axes, Reading())
    full_size = np.divide(picture.spacing or 1, picture.zoom or 1)
    is_stated = picture.unit == unit and np.allclose(full_size, stated or 1, rtol=1e-9, atol=0)
    ndim = len(picture.axes.lstrip("PT"))
    return Reading(
        axes=None if is_obvious else axes,
        spacing=None
        if is_stated
        else [float(f"{size:.10g}") for size in full_size * np.ones(ndim)],
        unit=None if is_stated else picture.unit,
        fourth_channel=image.fourth_channel,
        convert2lab=image.convert2lab,
        per_frame=POSITION in picture.axes and picture.frame_count > 1,
        pixel_size=picture.spacing[-1] if picture.zoom and picture.spacing else None,
    )


def result_metadata(image: Layer, layout: Layout, picture: Picture) -> dict[str, Any]:
    """What labels over an image need to know of it when they are measured or saved alone."""
    metadata: dict[str, Any] = {AXES: layout.result_axes}
    if picture.raw is not None and picture.raw.path is not None and not layout.fixed:
        metadata[FILE] = {"path": str(picture.raw.path), "series": picture.raw.series}
    if picture.zoom:
        metadata[ZOOM] = picture.zoom
    if picture.spacing:
        axes = [layout.kept.index(axis) for axis in layout.order[-len(picture.spacing) :]]
        lengths = {i: (size, picture.unit) for i, size in zip(axes, picture.spacing, strict=True)}
        if picture.time_step and "T" in layout.result_axes:
            lengths[layout.result_axes.index("T")] = picture.time_step
        origins = dict(zip(axes, picture.origin or (), strict=False))
        scale = layout.place(image)["scale"].tolist()
        metadata[TRUE_SIZE] = {"scale": scale, "lengths": lengths, "origins": origins}
    return metadata


def _hidden_axes(image: Layer, letters: str, dims: Dims) -> dict[int, int]:
    shown = [axis - (dims.ndim - image.ndim) for axis in dims.displayed]
    pixel, shape = image.world_to_data(dims.point), full_resolution(image).shape
    return {
        axis: int(np.clip(np.rint(pixel[axis]), 0, shape[axis] - 1))
        for axis, letter in enumerate(letters)
        if letter != "C" and not (letter in "ZYX" and axis in shown)
    }


def _picture(image: LayerImage, letters: str, fixed: dict[int, int]) -> Picture:
    """The picture of the channels alone, with its names, its source and its reading."""
    layers, first = image.layers, image.layers[0]
    whole, field = all_channels(layers), field_of(layers)
    raws = [raw_image(layer) for layer in layers] if whole is None else [whole]
    parts = _read(raws, letters, fixed, image)
    source, found, part = provenance(first), file_of(first), part_of_file(first)
    picture, keys = parts[0], []
    if field is not None:
        source = Provenance(source.name if len(source.paths) > 1 else field.name, field.paths)
        picture = as_channels(
            [replace(channel, pixels=as_dask(channel.pixels)) for channel in parts], field
        )
        picture, keys = replace(picture, name=source.name), list(field.files)
    elif whole is not None:
        picture = replace(picture, name=image_stem(source.name))
        keys = list(distinct_names(whole.channel_names, len(layers)))
    elif len(layers) > 1:
        picture = join_channels(parts, [_channel_name(layer) for layer in layers])
        picture, part = replace(picture, colour=bool(image.convert2lab)), None
    elif part and part.is_one_of_several:
        picture, part = replace(picture, channel_names=(_channel_name(first),)), None
    picture = replace(picture, inputs={"source": source}, raw=found and found[0])
    if part is None:
        return picture

    noted = first.metadata.get(FILE, {})
    renamed = {key: given_name(layer) for key, layer in zip(keys, layers, strict=False)}
    names = {key: new for key, new in renamed.items() if new and key in picture.channel_names}
    reading = None if fixed else _reading_of_files(picture, image, letters, part)
    said: dict[str, Any] = {"pattern": pattern_of(first) if field else noted.get("pattern")}
    said["channels"] = noted.get("channels", {}) | names
    picture = with_channel_names(picture, replace(reading or Reading(), **said), None)
    return picture if reading else replace(picture, reading=None)


def _reading_of_files(
    picture: Picture, image: LayerImage, letters: str, part: FilePart
) -> Reading | None:
    """The reading that gives this picture from its files; None if no reading could."""
    file, paths = part.as_opened, part.provenance.paths
    named = dict(zip(part.axes, letters.replace(POSITION, "T"), strict=False))
    axes = "".join(named.get(axis, "C") for axis in range(file.data.ndim))
    return reading_for(picture, image, axes, file) if paths and are_valid(axes) else None


def _read(
    raws: list[RawImage], letters: str, fixed: dict[int, int], image: LayerImage
) -> list[Picture]:
    """A picture of each, with the pixel size and place of the first."""
    layer = image.layers[0]
    levels = len(getattr(layer, "level_shapes", [()]))
    if isinstance(image.level, bool) or image.level not in range(levels):
        raise ValueError(f"level must be 0 to {levels - 1} for {layer.name}, not {image.level!r}")

    def read(raw: RawImage, reading: Reading) -> Picture:
        raw = replace(raw, lengths=dict(raws[0].lengths), origins=raws[0].origins)
        if (layer.scale != 1).any() or str(layer.units[-1]) != "pixel":  # 1 is a size too, then
            for axis in (i for i, letter in enumerate(letters) if letter in "ZYX"):
                raw.lengths.setdefault(axis, (1, str(layer.units[-1])))
        named = letters.ljust(raw.data.ndim, "C")
        free = "".join(letter for axis, letter in enumerate(named) if axis not in fixed)
        return read_picture(_held(raw, fixed), free, reading, layer.name)

    size = image.pixel_size
    if image.level and size is None:
        spacing = read(raws[0], Reading()).spacing or (1,)
        size = spacing[-1] * layer.downsample_factors[image.level][letters.index("X")]
    reading = Reading(fourth_channel=image.fourth_channel, pixel_size=size)
    if len(raws) == 1:
        return [read(raws[0], replace(reading, convert2lab=image.convert2lab))]
    return [read(raws[0], reading), *(read(raw, Reading(pixel_size=size)) for raw in raws[1:])]


def _held(raw: RawImage, fixed: dict[int, int]) -> RawImage:
    """The image without the fixed axes."""
    if not fixed:
        return raw
    shape = raw.data.shape
    data, *levels = (
        sliceable(level)[
            tuple(
                fixed[i] * length // shape[i] if i in fixed else slice(None)
                for i, length in enumerate(level.shape)
            )
        ]
        for level in (raw.data, *raw.levels)
    )
    free = [axis for axis in range(len(shape)) if axis not in fixed]
    lengths = {i: raw.lengths[axis] for i, axis in enumerate(free) if axis in raw.lengths}
    origins = {i: raw.origins[axis] for i, axis in enumerate(free) if axis in raw.origins}
    axes = "".join(raw.axes[axis] for axis in free)
    return replace(
        raw, data=data, levels=levels, lengths=lengths, origins=origins, axes=axes, palette=None
    )


def _channel_name(layer: Layer) -> str:
    part = part_of_file(layer)
    if part is None or part.channel is None:
        return layer.name
    return given_name(layer) or part.channel_name
