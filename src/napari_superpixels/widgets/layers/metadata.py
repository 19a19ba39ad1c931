"""What this plugin notes in `Layer.metadata`. All of it is plain data."""

from typing import Any, TypeVar

from napari.layers import Layer

Wrapped = TypeVar("Wrapped")
LayerData = tuple[Any, dict[str, Any], str]
"""A layer as a reader gives it: its data, its arguments and its kind."""

ROLE = "superpixels_role"
"""What this plugin made the layer as: "superpixels", "annotation", "objects", "mean"..."""
RECORD = "superpixels"
"""The method and options of a result."""
AXES = "superpixels_axes"
"""A letter for each axis of a result. C is an axis of channels, kept one pixel long."""
FILE = "superpixels_file"
"""The path and series of the image, and for a layer from our reader, its part of them."""
CLASSES = "superpixels_classes"
"""For a layer of classes: the colour of each by its name, in the order of their values from 1.
It is empty for shapes that have no class."""
MATCHED = "superpixels_matched"
"""For a stack of depth maps or truths: their "folder", and "files" by scene, None if lacking."""
ZOOM = "superpixels_zoom"
"""For a result at a coarser pixel size: `Picture.zoom`."""
TRUE_SIZE = "superpixels_true_size"
"""The pixel size of a result whose image has one only in its file, while its scale is this."""


def role(layer: Layer) -> str | None:
    """The layer's `ROLE`, or None for a layer from elsewhere."""
    return layer.metadata.get(ROLE)


def is_users(layer: Layer) -> bool:
    """Whether a layer is no result of this plugin."""
    return role(layer) is None


def inherited(layer: Layer, role: str) -> dict[str, Any]:
    """The metadata of a new layer that has the pixels of these labels."""
    keys = {AXES, FILE, TRUE_SIZE, ZOOM} & set(layer.metadata)
    return {**{key: layer.metadata[key] for key in keys}, ROLE: role}


def unwrapped(item: Wrapped) -> Wrapped:
    """A viewer or layer itself. napari hands plugins proxies, which have no lasting identity."""
    return getattr(item, "__wrapped__", item)
