"""A Labels layer from any tool with the picture under it, as 2-D or 3-D frames."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer

from ...core.labels import number
from ...core.metrics import guess_background
from ...core.regions.inputs import named_channels
from ...core.typing import Array
from ...files.axes import POSITION
from ...pipeline.picture import Picture, sliceable
from .families import channels_of, image_of, is_accessory, origin_of
from .geometry import LayerIndex, full_resolution, name_space, shape_of
from .metadata import AXES, RECORD, ZOOM, is_users
from .pictures import LayerImage, guess_letters, read_layers, roles_of
from .sources import field_of, provenance, raw_image


class LabelFrames:
    """Labels and their image, frame by frame. It holds no layer, so any thread may use it.

    A frame is known by its index into the labels. `letters` name the labels' axes.
    """

    def __init__(self, labels: Labels, letters: str, image: LayerImage | None = None) -> None:
        self.data, self.letters = full_resolution(labels), letters
        self.shape = tuple(self.data.shape)
        self._is_foreign = is_users(labels)
        self.picture, self._layout = read_layers(LayerImage([labels], roles_of(letters)))
        nothing, zoom = np.zeros((*self.picture.shape, 0)), labels.metadata.get(ZOOM)
        self.picture = replace(self.picture, pixels=nothing, channel_names=(), zoom=zoom)
        self.space_axes = tuple(self._layout.space)
        self.frame_axes = tuple(i for i in range(len(self.shape)) if i not in self.space_axes)
        if image is not None and image.inputs():
            self.picture = self._with_image(labels, image.with_depth_apart())

    def _with_image(self, labels: Labels, image: LayerImage) -> Picture:
        """The image's picture at the labels' pixel size, with the labels' axes."""
        bare, images, depth = self.picture, image.layers, image.depth
        if not images:
            under = read_layers(LayerImage([labels], roles_of(self.letters), depth=depth))[0]
            return replace(bare, depth=under.depth)
        letters, zoom = next(_matches(self.shape, self.letters, images[0], labels), (None, 1))
        if letters is None:
            raise ValueError(
                f"The image {images[0].name} has shape {shape_of(images[0])}, which "
                f"does not fit labels of shape {self.shape}. Choose the image that they divide."
            )
        image = replace(image, depth=None, axes=roles_of(letters), level=0)
        if zoom != 1:
            spacing = read_layers(image)[0].spacing or (1,)
            image = replace(image, pixel_size=spacing[-1] * zoom)
        self.as_in_image = read_layers(replace(image, depth=depth))  # with the image's own axes
        under = self.as_in_image[0]
        if under.frame_shape != bare.frame_shape:
            raise ValueError(f"No level of {images[0].name} has the shape of these labels.")
        sizes: dict[str, Any] = {
            name: _padded(getattr(under, name), len(bare.axes.lstrip("PT")))
            for name in ("spacing", "origin", "zoom")
        }
        has_pixel_size = bare.unit or (bare.spacing and not under.zoom)
        if has_pixel_size and not np.allclose(bare.spacing or 1, sizes["spacing"] or 0, 1e-9, 0):
            sizes |= {"spacing": bare.spacing, "unit": bare.unit, "origin": bare.origin}
        elif has_pixel_size:
            sizes |= {"unit": bare.unit or under.unit, "origin": bare.origin or sizes["origin"]}
        return replace(
            under,
            pixels=under.pixels.reshape(*bare.shape, -1),
            depth=None if under.depth is None else under.depth.reshape(bare.shape),
            mask=None if under.mask is None else under.mask.reshape(bare.shape),
            axes=bare.axes,
            **sizes,
        )

    def all(self) -> list[LayerIndex]:
        """Every frame, in the picture's order."""
        return [self._index(frame) for frame in self.picture.frames()]

    def at(self, point: Sequence[float]) -> LayerIndex:
        """The frame nearest to a point in data coordinates."""
        return self._index(self._layout.frame_at(point))

    def shown(self, viewer: ViewerModel, layer: Layer) -> LayerIndex:
        """The frame at which the sliders stand. `layer` is that of the labels."""
        return self.at(layer.world_to_data(viewer.dims.point))

    def _index(self, frame: tuple[int, ...]) -> LayerIndex:
        index: list[Any] = []
        for axis, entry in enumerate(self._layout.index(frame)):
            if axis in self.space_axes:
                index.append(slice(None))
            else:
                index.append(entry if isinstance(entry, int) else 0)  # a channel axis has length 1
        return tuple(index)

    def picture_at(self, frame: LayerIndex) -> Picture:
        order = self._layout.order[: -len(self.space_axes)]
        return self.picture.frame(tuple(frame[axis] for axis in order))

    def labels(self, frame: LayerIndex) -> Array:
        return np.asarray(self.data[frame])

    def all_labels(self) -> Any:
        """The labels with the picture's axes, and still lazy if they are."""
        order = self._layout.order
        others = [axis for axis in range(len(self.shape)) if axis not in order]
        return sliceable(self.data).transpose(*others, *order)[(0,) * len(others)]

    def background(self, labels: Any) -> int | None:
        """The label of a frame that is no region; None if another tool counted from 0."""
        return guess_background(np.asarray(labels)) if self._is_foreign else 0

    def regions(self, labels: Any) -> tuple[Any, Callable[[Array], Array]]:
        """A frame's labels with 0 as no region, and a function that gives the original ids."""
        if self.background(labels) == 0 or labels.all():
            return labels, lambda ids: ids
        codes, values = number(np.asarray(labels))
        return codes + 1, lambda ids: values[ids - 1]

    def channels(self, frame: LayerIndex, box: Any = (...,)) -> dict[str, Array]:
        """A frame's channels and depth by name, perhaps within a slice along each axis."""
        picture = self.picture_at(frame)
        pixels = np.asarray(picture.pixels[*box, :])
        depth = None if picture.depth is None else np.asarray(picture.depth[box])
        return named_channels(pixels, pixels.shape[:-1], -1, picture.channel_names, depth)


def label_letters(labels: Labels, image: Image | None = None) -> str:
    """A letter for each axis: as recorded or named, else as in the image, else by its place."""
    shape = shape_of(labels)
    if len(recorded := labels.metadata.get(AXES, "")) == len(shape):
        return recorded
    named = raw_image(labels).axes
    if image is not None and "?" in named[:-2]:
        theirs = zip(guess_letters(image).axes, shape_of(image), strict=False)
        long = [letter for letter, length in theirs if letter != "C" and length > 1]
        if len(long) == sum(length > 1 for length in shape):
            return name_space("".join(long.pop(0) if length > 1 else POSITION for length in shape))
    letters = ["T" if letter == "T" else POSITION for letter in named[:-2]] + ["Y", "X"]
    space = [
        axis
        for axis, letter in enumerate(named[:-2])
        if letter in "ZYX" or (letter == "?" and shape[axis] > 1)
    ]
    for axis, letter in zip(reversed(space), "ZT", strict=False):
        letters[axis] = letter if letter not in letters else POSITION
    return "".join(letters)


def image_under(viewer: ViewerModel, labels: Labels) -> LayerImage:
    """The image that labels were made from, or else the nearest that they fit; or none."""
    if (origin := origin_of(viewer, labels)).layers:
        return origin
    layers = list(viewer.layers)
    at = layers.index(labels) if labels in layers else len(layers)
    by_distance = [*reversed(layers[:at]), *layers[at:]]
    images = [layer for layer in by_distance if isinstance(layer, Image) and is_users(layer)]
    shape, letters = shape_of(labels), label_letters(labels)
    nearest = [image for image in images if any(_matches(shape, letters, image, labels))]
    source = labels.metadata.get(RECORD, {}).get("source")

    def is_source(layer: Image) -> bool:
        field = field_of(channels_of(viewer, layer)) if source else None
        return source == (field.name if field else provenance(layer).name)

    nearest.sort(key=lambda layer: (not is_source(layer), is_accessory(layer)))
    return image_of(viewer, nearest[0]) if nearest else LayerImage()


def _padded(values: tuple[float, ...] | None, ndim: int) -> tuple[float, ...] | None:
    """The last `ndim` values, with that of X standing in for a Z that only the labels have."""
    return values and (values[-1], *values)[-ndim:]


def _matches(
    shape: tuple[int, ...], letters: str, image: Layer, labels: Labels
) -> Iterator[tuple[str, float]]:
    """The image's letters, and how many of its pixels one of the labels' spans, for each fit."""
    long_axes = [
        (letter, length)
        for letter, length in zip(letters, shape, strict=True)
        if length > 1 or letter in "YX"
    ]
    full = shape_of(image)
    guess = guess_letters(image).axes.find("C")
    channels = [-1] if getattr(image, "rgb", False) else [guess, -1, *range(image.ndim)]
    zoom = labels.scale[-1] / image.scale[-1]
    coarser = [tuple(level[: image.ndim]) for level in getattr(image, "level_shapes", [])[1:]]
    for channel in dict.fromkeys(channels):
        plane = [axis for axis in range(image.ndim) if axis != channel][-2:]
        axes = [
            axis
            for axis, length in enumerate(full)
            if axis != channel and (length > 1 or axis in plane)
        ]
        named = dict(zip(axes, (letter for letter, _ in long_axes), strict=False)) | {channel: "C"}
        blocks = tuple(
            length // round(max(zoom, 1)) if axis in plane else length
            for axis, length in enumerate(full)
        )
        for level in (full, *coarser, blocks):
            if [level[axis] for axis in axes] == [length for _, length in long_axes]:
                found = "".join(named.get(axis, POSITION) for axis in range(image.ndim))
                yield found, full[plane[-1]] / level[plane[-1]]
