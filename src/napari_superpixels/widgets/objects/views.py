"""A project's images as layers, and layers as its images."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer

from ...files.axes import guess_axes
from ...files.raw import RawImage, distinct_names
from ...pipeline import Picture
from ...pipeline.picture.opening import open_raw
from ...project import working_pixel_size
from ...project.images import source_paths
from ..layers.file_layers import file_placement, image_layers
from ..layers.geometry import Layout
from ..layers.metadata import AXES, FILE
from ..layers.pictures import LayerImage, read_layers, roles_of
from ..layers.reader import open_image
from ..layers.sources import bare_name, field_of


@dataclass(frozen=True, eq=False)
class View:
    """The layers of one image, how they are read, and how its picture lies in the first."""

    choice: LayerImage
    layout: Layout
    channel_names: tuple[str, ...]  # as the layers last gave them

    @property
    def image(self) -> Image:
        return self.choice.layers[0]


def read_view(choice: LayerImage) -> tuple[View, Picture]:
    """The image of these layers, at a pixel size that is quick enough to teach on."""
    choice = replace(choice, pixel_size=None)
    picture, layout = read_layers(choice)
    if size := working_pixel_size(picture, choice.layers[0].multiscale):
        choice = replace(choice, pixel_size=size)
        picture, layout = read_layers(choice)
    names = picture.channel_names
    are_layer_names = len(names) > 1 and names == tuple(layer.name for layer in choice.layers)
    if picture.reading is None and are_layer_names:
        short = [bare_name(layer).removeprefix(title(choice)).strip() for layer in choice.layers]
        names = distinct_names(short if len(set(short)) == len(short) else [], len(short))
    return View(choice, layout, names), replace(picture, name=title(choice), channel_names=names)


def title(choice: LayerImage) -> str:
    """The name of an image: that of its layer, or what the layers of its channels share."""
    if field := field_of(choice.layers):
        return field.name
    names = [bare_name(layer).split(" ") for layer in choice.layers]
    shared = [words[0] for words in zip(*names, strict=False) if len(set(words)) == 1]
    shared_name = " ".join(shared).removesuffix(" channel") if len(names) > 1 else ""
    return shared_name or choice.layers[0].name


def with_time(view: View, is_time: bool) -> LayerImage:
    """The same layers, with their one axis beyond the plane as time or as slices."""
    letters = view.layout.letters
    letters = letters.replace("Z", "T") if is_time else letters.replace("T", "Z")
    return replace(view.choice, axes=roles_of(letters))


def add_layers(viewer: ViewerModel, picture: Picture) -> LayerImage:
    """Put an image into the viewer: from its file if it has one, for the sake of its pyramid."""
    paths, raw, reading = source_paths(picture), None, picture.reading
    is_field = reading and reading.pattern and len(paths) == len(picture.channel_names) > 1
    if reading and is_field and not picture.zoom and all(path.exists() for path in paths):
        series = picture.raw.series if picture.raw else 0
        layers = open_image(
            viewer, paths[0], series, pattern=reading.pattern, channels=reading.channels
        )
        if given := list(reading.spacing or ()):
            for layer in layers:
                layer.scale = (*layer.scale[: -len(given)], *given)
                layer.units = (*layer.units[: -len(given)], *[reading.unit or "pixel"] * len(given))
        return LayerImage(layers)
    if len(paths) == 1 and paths[0].exists() and picture.raw is not None:
        raw = open_raw(paths[0], picture.raw.series)
        letters = guess_axes(raw).axes
        if picture.axes in ("TYX", "ZYX"):  # the user may have said which
            letters = re.sub("[TZ]", picture.axes[0], letters)
        raw.axes = letters
        if set(raw.axes) - {"C"} != set(picture.axes):
            raw = None
    zoom = picture.zoom if raw else None
    raw = raw or _as_raw(picture)
    sizes = np.divide(picture.spacing, zoom or 1).tolist() if picture.spacing else []
    for letter, size in zip(picture.axes.lstrip("PT"), sizes, strict=False):
        raw.lengths = {**raw.lengths, raw.axes.index(letter): (size, picture.unit)}
    layers = [Layer.create(*layer_data) for layer_data in image_layers(raw, picture.name)]
    for layer in layers:
        if raw.path is None:
            del layer.metadata[FILE]
        viewer.add_layer(layer)
    choice = LayerImage(layers)
    if picture.depth is not None and read_view(choice)[1].depth is None:
        place = file_placement(picture, picture.axes) | {"metadata": {AXES: picture.axes}}
        depth = viewer.add_image(picture.depth, name=f"{picture.name} depth", rgb=False, **place)
        depth.visible = False
        choice = replace(choice, depth=depth)
    return choice


def _as_raw(picture: Picture) -> RawImage:
    grey = len(picture.channel_names) == 1
    names: list[Any] = [] if grey or picture.colour else list(picture.channel_names)
    data, axes = (picture.pixels[..., 0], "") if grey else (picture.pixels, "C")
    return RawImage(data, picture.axes + axes, rgb=picture.colour, channel_names=names)
