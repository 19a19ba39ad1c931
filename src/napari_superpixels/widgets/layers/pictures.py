"""Image layers, and the layers over them, as a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.components import Dims
from napari.layers import Image, Labels, Layer, Points, Shapes

from ...files import image_stem
from ...files.axes import POSITION, Guess, guess_axes
from ...files.raw import RawImage
from ...pipeline.picture import MAPS, Picture, Provenance, sliceable
from ...pipeline.picture.maps import with_map, with_seeds
from ...pipeline.picture.reading import Reading, join_channels, read_picture
from .geometry import full_resolution
from .layout import Layout, name_space
from .metadata import AXES, FILE, TRUE_SIZE, ZOOM
from .overlays import map_of, seeds_of
from .sources import all_channels, file_of, part_of_file, provenance, raw_image

SPACE, CHANNEL, TIME, EACH = ROLES = ("space", "channel", "time", "each")
_LETTER_OF_ROLE = dict(zip(ROLES, "XCT" + POSITION, strict=True))

_KINDS: dict[str, tuple[type[Layer], ...]] = {
    "mask": (Labels, Shapes, Image),
    "depth": (Image, Labels),  # napari opens a 32-bit depth file as Labels
    "boundaries": (Image, Labels),
    "seeds": (Points,),
}


@dataclass(frozen=True, eq=False)
class Choice:
    """Which layers make the image, and how to read them. `add_superpixels` describes each."""

    layers: Sequence[Any]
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

    def overlays(self) -> dict[str, Any]:
        """The layers or arrays that are given beside the image, by argument."""
        return {name: getattr(self, name) for name in _KINDS if getattr(self, name) is not None}

    def inputs(self) -> list[Layer]:
        """Every layer that is read."""
        return [*self.layers, *(x for x in self.overlays().values() if isinstance(x, Layer))]


def guess_letters(layer: Layer, *, has_depth: bool = False) -> Guess:
    """A letter for each axis of a layer."""
    guess = guess_axes(raw_image(layer), has_depth=has_depth)
    return Guess(guess.axes[: layer.ndim], guess.sure)


def roles_of(letters: str) -> tuple[str, ...]:
    return tuple({"C": CHANNEL, "T": TIME, POSITION: EACH}.get(letter, SPACE) for letter in letters)


def read_layers(choice: Choice, dims: Dims | None = None) -> tuple[Picture, Layout]:
    """The picture, and how it lies in the first layer. A lazy layer stays lazy."""
    image = choice.layers[0]
    letters = letters_of(image, choice.axes, has_depth=choice.depth is not None)
    fixed = _hidden_axes(image, letters, dims) if dims and choice.current_slice else {}
    letters = name_space(letters, fixed)
    for layer in choice.layers:
        shapes = [tuple(full_resolution(x).shape[: x.ndim]) for x in (image, layer)]
        if shapes[0] != shapes[1] or (getattr(layer, "rgb", False) and "C" in letters):
            raise ValueError(
                f"layers that are channels of one image must have one shape, but {image.name} has "
                f"{shapes[0]} and {layer.name} has {tuple(layer.data.shape)}"
            )
    whole = all_channels(choice.layers)
    raws = [raw_image(layer) for layer in choice.layers] if whole is None else [whole]
    picture = _read(raws, letters, fixed, choice)
    found = file_of(image)
    picture = replace(picture, inputs={"source": provenance(image)}, raw=found and found[0])
    if whole is not None:  # no one channel's name is that of the image
        picture = replace(picture, name=image_stem(picture.inputs["source"].name))
    layout = Layout(image, letters, fixed, picture)
    for name, source in choice.overlays().items():
        if isinstance(source, Layer) and not isinstance(source, _KINDS[name]):
            kinds = " or ".join(kind.__name__ for kind in _KINDS[name])
            raise TypeError(f"{name} must be a layer of type {kinds}, which {source.name} is not")
        if name in MAPS:
            origin = provenance(source) if isinstance(source, Image | Labels) else None
            origin = origin or Provenance(getattr(source, "name", None) or "an array")
            picture = with_map(picture, name, map_of(name, source, image, layout, picture), origin)
        else:
            picture = with_seeds(picture, seeds_of(source, image, layout))
    return picture, layout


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


def letters_of(image: Layer, axes: Sequence[str] | None, *, has_depth: bool = False) -> str:
    """A letter for each of these roles, checked; without any, the guess."""
    if axes is None:
        return guess_letters(image, has_depth=has_depth).axes
    roles, rgb = list(axes), getattr(image, "rgb", False)
    if len(roles) != image.ndim or not set(roles) <= set(ROLES):
        raise ValueError(
            f"axes must give one of {ROLES} for each of the {image.ndim} axes of {image.name}"
            f"{' (its colours are no axis)' * rgb}, not {axes!r}"
        )
    for role in (CHANNEL, TIME):
        if roles.count(role) > 1:
            raise ValueError(f'only one of the axes can have the role "{role}"')
    if rgb and CHANNEL in roles:
        raise ValueError(
            f'the colours of {image.name} are its channels, so none of its axes can be "channel"'
        )
    return "".join(_LETTER_OF_ROLE[role] for role in roles)


def _hidden_axes(image: Layer, letters: str, dims: Dims) -> dict[int, int]:
    shown = [axis - (dims.ndim - image.ndim) for axis in dims.displayed]
    pixel, shape = image.world_to_data(dims.point), full_resolution(image).shape
    return {
        axis: int(np.clip(np.rint(pixel[axis]), 0, shape[axis] - 1))
        for axis, letter in enumerate(letters)
        if letter != "C" and not (letter in "ZYX" and axis in shown)
    }


def _read(raws: list[RawImage], letters: str, fixed: dict[int, int], choice: Choice) -> Picture:
    image = choice.layers[0]
    levels = len(getattr(image, "level_shapes", [()]))
    if isinstance(choice.level, bool) or choice.level not in range(levels):
        raise ValueError(f"level must be 0 to {levels - 1} for {image.name}, not {choice.level!r}")

    def read(raw: RawImage, reading: Reading) -> Picture:
        raw = replace(raw, lengths=dict(raws[0].lengths), origins=raws[0].origins)
        if (image.scale != 1).any() or str(image.units[-1]) != "pixel":  # 1 is a size too, then
            for axis in (i for i, letter in enumerate(letters) if letter in "ZYX"):
                raw.lengths.setdefault(axis, (1, str(image.units[-1])))
        named = letters.ljust(raw.data.ndim, "C")
        free = "".join(letter for axis, letter in enumerate(named) if axis not in fixed)
        return read_picture(_held(raw, fixed), free, reading, image.name)

    size = choice.pixel_size
    if choice.level and size is None:
        spacing = read(raws[0], Reading()).spacing or (1,)
        size = spacing[-1] * image.downsample_factors[choice.level][letters.index("X")]
    first = Reading(fourth_channel=choice.fourth_channel, pixel_size=size)
    if len(raws) == 1:
        picture = read(raws[0], replace(first, convert2lab=choice.convert2lab))
    else:
        pictures = [read(raws[0], first), *(read(x, Reading(pixel_size=size)) for x in raws[1:])]
        picture = join_channels(pictures, [_channel_name(layer) for layer in choice.layers])
        picture = replace(picture, colour=bool(choice.convert2lab))
    part = part_of_file(image)
    if len(choice.layers) == 1 and part and part.is_one_of_several:
        return replace(picture, channel_names=(part.channel_name,))
    return picture


def _held(raw: RawImage, fixed: dict[int, int]) -> RawImage:
    """The image without the fixed axes."""
    if not fixed:
        return raw
    shape = raw.data.shape
    data, *levels = (
        sliceable(level)[
            tuple(
                fixed[i] * n // shape[i] if i in fixed else slice(None)
                for i, n in enumerate(level.shape)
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
    return layer.name if part is None or part.channel is None else part.channel_name
