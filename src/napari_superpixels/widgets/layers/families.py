"""Which layers belong to one image: its channels, its depth map and its results."""

import weakref
from collections.abc import Sequence
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer

from ...pipeline.picture.reading import is_named_depth
from .geometry import full_resolution
from .metadata import role
from .sources import part_of_file

# For each result: the layers that it was made from, by argument, and how they were read.
_makings: "weakref.WeakKeyDictionary[Layer, tuple[list[Any], Any, dict[str, Any]]]"
_makings = weakref.WeakKeyDictionary()


def channels_of(viewer: ViewerModel, image: Image) -> list[Image]:
    """The layers that were opened as the channels of one image, this one among them."""
    alike = [
        layer
        for layer in viewer.layers
        if isinstance(layer, Image) and role(layer) is None and not layer.rgb
        if _shape(layer) == _shape(image) and layer.source == image.source
    ]
    if image not in alike:
        return [image]
    if (part := part_of_file(image)) is not None and part.channel is not None:
        nearest: dict[Any, Image] = {}  # a file may be open twice
        for layer in sorted(alike, key=lambda x: abs(alike.index(x) - alike.index(image) + 0.1)):
            other = part_of_file(layer)
            if other and other.channel is not None and other.file.series == part.file.series:
                nearest.setdefault(other.channel, layer)
        return [nearest[channel] for channel in sorted(nearest)]
    # Splitting an array leaves no link but this: napari adds all the channels to the first.
    runs: list[list[Image]] = []
    for layer in alike:
        if runs and layer.blending == "additive" and runs[-1][0].blending == "translucent_no_depth":
            runs[-1].append(layer)
        else:
            runs.append([layer])
    return next(run for run in runs if image in run)


def depth_of(viewer: ViewerModel, images: Sequence[Image]) -> Layer | None:
    """The layer of their shape with "depth" in its name, unless it is nearer to another image."""
    layers = [x for x in viewer.layers if role(x) is None and isinstance(x, Image | Labels)]
    if not images or images[0] not in layers or is_depth_map(images[0]):
        return None
    alike = [x for x in layers if _shape(x) == _shape(images[0])]
    others = [x for x in alike if isinstance(x, Image) and not is_depth_map(x) and x not in images]

    def gap(depth: Layer, candidates: Sequence[Layer]) -> int:
        return min(
            (abs(alike.index(depth) - alike.index(x)) for x in candidates), default=len(alike)
        )

    own = [x for x in images if x in alike]
    maps = [x for x in alike if is_depth_map(x) and x not in images]
    maps = [x for x in maps if gap(x, own) <= gap(x, others) and len(channels_of(viewer, x)) == 1]
    return min(reversed(maps), key=lambda depth: gap(depth, own), default=None)


def is_depth_map(layer: Layer) -> bool:
    return not getattr(layer, "rgb", False) and is_named_depth(layer.name)


def note_making(result: Layer, images: Sequence[Layer], depth: Any = None, **reading: Any) -> None:
    """Remember what a result was made from, for as long as it lives."""
    held = weakref.ref(depth) if isinstance(depth, Layer) else lambda: None
    _makings[result] = [weakref.ref(image) for image in images], held, reading


def making(viewer: ViewerModel, result: Layer) -> tuple[list[Image], Any, dict[str, Any]]:
    """The images and depth layer of a result that are still open, and how they were read."""
    references, held, reading = _makings.get(result, ([], lambda: None, {}))
    images = [image for each in references if (image := each()) in viewer.layers]
    return images, held() if held() in viewer.layers else None, reading if images else {}


def _shape(layer: Layer) -> tuple[int, ...]:
    return tuple(full_resolution(layer).shape[: layer.ndim])
