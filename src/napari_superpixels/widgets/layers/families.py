"""Which layers belong to one image: its channels, its depth map and its results."""

import re
import weakref
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer

from ...core.methods.filling.method import is_smaller_view
from ...pipeline.picture.reading import DEPTH
from .geometry import shape_of
from .metadata import FILE, is_users
from .pictures import LayerImage
from .sources import membership

_TRUTH = "(ground.?)?truths?|(?<![a-z])gt(?![a-z])"
_MASK = "(?<![a-z])(masks?|annotations?)(?![a-z])"
_ANNOTATION = f"{_TRUTH}|{_MASK}|(?<![a-z])(labels|scribbles)(?![a-z])"

# For each result: its image without the layers, and weak references to its channels and depth.
_origins = weakref.WeakKeyDictionary[Layer, tuple[LayerImage, list[Any], Any]]()


def open_images(viewer: ViewerModel) -> list[LayerImage]:
    """Each image in the viewer. A truth or mask is none if an image of its shape is open."""
    images: list[LayerImage] = []
    taken, shapes = set[Layer](), set[tuple[int, ...]]()
    for layer in sorted(_users_images(viewer), key=is_accessory):
        if layer not in taken and not (
            _is_called(layer, _ANNOTATION) and shape_of(layer) in shapes
        ):
            images.append(image_of(viewer, layer))
            taken.update(images[-1].inputs())
            if not is_accessory(layer):
                shapes.add(shape_of(layer))
    return images


def topmost_image(viewer: ViewerModel, besides: Layer | None = None) -> LayerImage:
    """The image that a dock takes until the user chooses another; it may have no layers."""
    layers = [layer for layer in reversed(_users_images(viewer)) if layer is not besides]
    layers.sort(key=lambda layer: (is_accessory(layer), not layer.visible))
    return image_of(viewer, layers[0]) if layers else LayerImage()


def image_of(viewer: ViewerModel, layer: Image) -> LayerImage:
    """The image that a layer is part of, with all its channels and its depth map."""
    channels = channels_of(viewer, layer)
    return LayerImage(channels, depth=_depth_of(viewer, channels))


def channels_of(viewer: ViewerModel, image: Image) -> list[Image]:
    """The layers that were opened as the channels of one image, this one among them."""
    layers = _users_images(viewer)
    if image not in layers:
        return [image]
    alike = [layer for layer in layers if shape_of(layer) == shape_of(image)]
    if (member := membership(image)) is not None:
        return _channels_by_file(alike, image, member.image)
    # Splitting an array leaves no link but this: napari adds all the channels to the first.
    runs: list[list[Image]] = []
    for layer in alike:
        if layer.source != image.source:
            continue
        is_added = layer.blending == "additive" and not layer.rgb and membership(layer) is None
        if runs and runs[-1][0].blending == "translucent_no_depth" and is_added:
            runs[-1].append(layer)
        else:
            runs.append([layer])
    return next(run for run in runs if image in run)


def _channels_by_file(layers: Sequence[Image], image: Image, source: Hashable) -> list[Image]:
    """The layers that are channels of one file or field, and were opened with `image`."""
    ranks = {}
    for layer in layers:
        if (member := membership(layer)) is not None and member.image == source:
            ranks[layer] = member.rank
    runs: list[list[Image]] = [[]]
    for layer, rank in ranks.items():
        if rank in map(ranks.get, runs[-1]):  # the image is open twice
            runs.append([])
        runs[-1].append(layer)
    return sorted(next(run for run in runs if image in run), key=ranks.__getitem__)


def in_reading_order(viewer: ViewerModel, layers: Sequence[Image]) -> list[Image]:
    """Chosen layers in the order in which they are read: the first one's family, then the rest."""
    if not layers:
        return []
    family = [channel for channel in channels_of(viewer, layers[0]) if channel in layers]
    return family + [layer for layer in layers if layer not in family]


def is_accessory(layer: Layer) -> bool:
    """Whether its name or folder says that it belongs to an image: a depth map, truth or mask."""
    return _is_depth_map(layer) or _is_called(layer, _ANNOTATION)


def is_mask(layer: Layer) -> bool:
    """Whether its name or folder says that it is a mask, and no truth."""
    return is_users(layer) and _is_called(layer, _MASK) and not is_truth(layer)


def is_truth(layer: Layer) -> bool:
    return is_users(layer) and _is_called(layer, _TRUTH)


def note_origin(result: Layer, image: LayerImage) -> None:
    """Remember what a result was made from and how that was read, without keeping it alive."""
    kept = ("axes", "level", "fourth_channel", "convert2lab")
    reading = LayerImage(**{name: getattr(image, name) for name in kept})
    depth = weakref.ref(image.depth) if isinstance(image.depth, Layer) else lambda: None
    _origins[result] = reading, [weakref.ref(layer) for layer in image.layers], depth


def origin_of(viewer: ViewerModel, result: Layer) -> LayerImage:
    """The image that a result was made from, as far as it is still open."""
    reading, channels, depth = _origins.get(result, (LayerImage(), [], lambda: None))
    layers = [reference() for reference in channels if reference() in viewer.layers]
    if not layers:
        return LayerImage()
    return replace(reading, layers=layers, depth=depth() if depth() in viewer.layers else None)


def owner_of(viewer: ViewerModel, layer: Layer) -> Layer:
    """The first layer of the image that a result was made from; for any other layer, itself."""
    layers = origin_of(viewer, layer).layers
    return layers[0] if layers else layer


def _depth_of(viewer: ViewerModel, channels: Sequence[Image]) -> Layer | None:
    """The nearest depth map of their view, unless it is nearer to another image of their shape."""
    first, images = channels[0], _users_images(viewer)
    if first not in images or _is_depth_map(first):
        return None
    rasters: list[Any] = [layer for layer in viewer.layers if isinstance(layer, Image | Labels)]
    maps = [layer for layer in rasters if _is_depth_map(layer) and _shows_view_of(layer, first)]
    alike = [layer for layer in images if shape_of(layer) == shape_of(first)]
    others = [layer for layer in alike if layer not in channels and not is_accessory(layer)]
    in_order = [layer for layer in rasters if layer in (*channels, *maps, *others)]

    def gap(depth: Layer, images: Sequence[Layer]) -> int:
        gaps = (abs(in_order.index(depth) - in_order.index(image)) for image in images)
        return min(gaps, default=len(in_order))

    nearer = [depth for depth in maps if gap(depth, channels) <= gap(depth, others)]
    alone = [depth for depth in nearer if len(channels_of(viewer, depth)) == 1]
    return min(reversed(alone), key=lambda depth: gap(depth, channels), default=None)


def _shows_view_of(depth_map: Layer, image: Layer) -> bool:
    """Whether a depth map has an image's shape, or is a smaller one of the same view."""
    depth, full = shape_of(depth_map), shape_of(image)
    return depth == full or (depth[:-2] == full[:-2] and is_smaller_view(depth[-2:], full[-2:]))


def _users_images(viewer: ViewerModel) -> list[Image]:
    return [layer for layer in viewer.layers if isinstance(layer, Image) and is_users(layer)]


def _is_depth_map(layer: Layer) -> bool:
    return is_users(layer) and _is_called(layer, DEPTH) and not getattr(layer, "rgb", False)


def _is_called(layer: Layer, words: str) -> bool:
    """Whether the layer's name has one of these words, or its file's folder is just that."""
    path = layer.metadata.get(FILE, {}).get("path") or layer.source.path or ""
    folder = Path(path).parent.name
    return bool(re.search(words, layer.name.lower()) or re.fullmatch(words, folder.lower()))
