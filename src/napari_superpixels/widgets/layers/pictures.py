"""Image layers, and the layers over them, as a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.components import Dims
from napari.layers import Image, Labels, Layer, Points, Shapes

from ...files import image_stem
from ...files.axes import POSITION, Guess, are_valid, guess_axes
from ...files.lazy import as_dask
from ...files.raw import RawImage, distinct_names
from ...pipeline.picture import MAPS, Picture, Provenance, sliceable
from ...pipeline.picture.maps import with_map, with_seeds
from ...pipeline.picture.opening import as_channels, with_channel_names
from ...pipeline.picture.reading import DEPTH, Reading, join_channels, pixel_spacing, read_picture
from .aligning import map_of, seeds_of
from .geometry import Layout, name_space, shape_of
from .metadata import AXES, FILE, TRUE_SIZE, ZOOM
from .sources import (
    FilePart,
    all_channels,
    field_of,
    file_of,
    given_name,
    part_of_file,
    pattern_of,
    provenance,
    raw_image,
)

SPACE, CHANNEL, TIME, EACH = ROLES = ("space", "channel", "time", "each")
_LETTER_OF_ROLE = dict(zip(ROLES, "XCT" + POSITION, strict=True))

SIDE_INPUTS: dict[str, tuple[type[Layer], ...]] = {
    "mask": (Labels, Shapes, Image),
    "depth": (Image, Labels),  # napari opens a 32-bit depth file as Labels
    "boundaries": (Image, Labels),
    "seeds": (Points,),
}


@dataclass(frozen=True, eq=False)
class LayerImage:
    """The layers that are an image's channels, if any. `add_superpixels` describes the rest."""

    layers: Sequence[Any] = ()
    axes: Sequence[str] | None = None
    current_slice: bool = False
    level: int = 0
    pixel_size: float | None = None
    fourth_channel: str | None = None
    convert2lab: bool | None = None
    depth: Any = None
    mask: Any = None
    seeds: Any = None
    boundaries: Any = None

    def side_inputs(self) -> dict[str, Any]:
        """The layers or arrays that are given beside the image, by argument."""
        sides = {name: getattr(self, name) for name in SIDE_INPUTS}
        return {name: side for name, side in sides.items() if side is not None}

    def inputs(self) -> list[Layer]:
        """Every layer that is read."""
        sides = [side for side in self.side_inputs().values() if isinstance(side, Layer)]
        return [*self.layers, *sides]

    def with_depth_apart(self) -> "LayerImage":
        """The same with no layer as both channel and depth. An RGB-D layer becomes the first."""
        depth, layers = self.depth, [layer for layer in self.layers if layer is not self.depth]
        raw = raw_image(depth) if isinstance(depth, Image) else None
        if raw and dict(zip(guess_axes(raw).axes, raw.data.shape, strict=True)).get("C") == 4:
            return replace(self, layers=[depth, *layers], depth=None, fourth_channel=DEPTH)
        return replace(self, layers=layers)

    def guess(self) -> Guess:
        """The axes' letters as the first layer and its shape suggest them."""
        return guess_letters(self.layers[0], has_depth=self.depth is not None)

    def letters(self) -> str:
        """A letter for each axis of the layers. ValueError if their roles are wrong or in doubt."""
        first = self.layers[0]
        if self.axes is None:
            if (guess := self.guess()).sure:
                return guess.axes
            raise ValueError(
                f"The axes of {first.name}, of shape {tuple(first.data.shape)}, could be channels, "
                "slices or time. Say which: in the Axis rows of a dock, or in the console as in "
                f"axes={roles_of(guess.axes)}."
            )
        roles, rgb = list(self.axes), getattr(first, "rgb", False)
        if len(roles) != first.ndim or not set(roles) <= set(ROLES):
            note = " (its colours are no axis)" if rgb else ""
            raise ValueError(
                f"axes must give one of {ROLES} for each of the {first.ndim} axes of {first.name}"
                f"{note}, not {self.axes!r}"
            )
        for role in (CHANNEL, TIME):
            if roles.count(role) > 1:
                raise ValueError(f'only one of the axes can have the role "{role}"')
        if rgb and CHANNEL in roles:
            raise ValueError(
                f'the colours of {first.name} are its channels, so no axis can be "channel"'
            )
        return "".join(_LETTER_OF_ROLE[role] for role in roles)


def guess_letters(layer: Layer, *, has_depth: bool = False) -> Guess:
    """A letter for each axis of a layer."""
    guess = guess_axes(raw_image(layer), has_depth=has_depth)
    return Guess(guess.axes[: layer.ndim], guess.sure)


def roles_of(letters: str) -> tuple[str, ...]:
    return tuple({"C": CHANNEL, "T": TIME, POSITION: EACH}.get(letter, SPACE) for letter in letters)


def read_layers(image: LayerImage, dims: Dims | None = None) -> tuple[Picture, Layout]:
    """The picture, and how it lies in the first layer. A lazy layer stays lazy.

    If the layers are all of their files, its `reading` is what `open_picture` needs to give it.
    """
    first, letters = image.layers[0], image.letters()
    fixed = _hidden_axes(first, letters, dims) if dims and image.current_slice else {}
    letters = name_space(letters, fixed)
    for layer in image.layers:
        if shape_of(layer) != shape_of(first) or (getattr(layer, "rgb", False) and "C" in letters):
            raise ValueError(
                f"layers that are channels of one image must have one shape, but {first.name} has "
                f"{shape_of(first)} and {layer.name} has {tuple(layer.data.shape)}"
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
    """What the user must add to a file with these axes, to read it as `picture`."""
    is_obvious = guess_axes(file, has_depth=image.depth is not None) == (axes, True)
    stated, unit = pixel_spacing(file, axes, Reading())
    full_size = np.divide(picture.spacing or 1, picture.zoom or 1)
    is_stated = picture.unit == unit and np.allclose(full_size, stated or 1, rtol=1e-9, atol=0)
    ndim = len(picture.axes.lstrip("PT"))
    spacing = [float(f"{size:.10g}") for size in full_size * np.ones(ndim)]
    return Reading(
        axes=None if is_obvious else axes,
        spacing=None if is_stated else spacing,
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
    pixel, shape = image.world_to_data(dims.point), shape_of(image)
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
    stated: dict[str, Any] = {"pattern": pattern_of(first) if field else noted.get("pattern")}
    stated["channels"] = noted.get("channels", {}) | names
    picture = with_channel_names(picture, replace(reading or Reading(), **stated), None)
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
        return read_picture(_without_axes(raw, named, fixed), free, reading, layer.name)

    size = image.pixel_size
    if image.level and size is None:
        spacing = read(raws[0], Reading()).spacing or (1,)
        size = spacing[-1] * layer.downsample_factors[image.level][letters.index("X")]
    reading = Reading(fourth_channel=image.fourth_channel, pixel_size=size)
    if len(raws) == 1:
        return [read(raws[0], replace(reading, convert2lab=image.convert2lab))]
    return [read(raws[0], reading), *(read(raw, Reading(pixel_size=size)) for raw in raws[1:])]


def _without_axes(raw: RawImage, letters: str, fixed: dict[int, int]) -> RawImage:
    """The image without the fixed axes."""
    if not fixed:
        return raw
    shape = raw.data.shape

    def sliced(level: Any) -> Any:
        at = {axis: pixel * level.shape[axis] // shape[axis] for axis, pixel in fixed.items()}
        return sliceable(level)[tuple(at.get(axis, slice(None)) for axis in range(len(shape)))]

    data, *levels = map(sliced, (raw.data, *raw.levels))
    free = [axis for axis in range(len(shape)) if axis not in fixed]
    lengths = {i: raw.lengths[axis] for i, axis in enumerate(free) if axis in raw.lengths}
    origins = {i: raw.origins[axis] for i, axis in enumerate(free) if axis in raw.origins}
    axes = "".join(raw.axes[axis] for axis in free)
    raw = replace(raw, data=data, levels=levels, lengths=lengths, origins=origins, palette=None)
    mask_axes = [axis for axis, letter in enumerate(letters) if letter != "C"]
    if raw.mask is not None and raw.mask.shape == tuple(shape[axis] for axis in mask_axes):
        raw.mask = sliceable(raw.mask)[tuple(fixed.get(axis, slice(None)) for axis in mask_axes)]
    return replace(raw, axes=axes)


def _channel_name(layer: Layer) -> str:
    part = part_of_file(layer)
    if part is None or part.channel is None:
        return layer.name
    return given_name(layer) or part.channel_name
