"""Pickers that know the user's layers from this plugin's results."""

from napari.components import ViewerModel
from napari.layers import Image

from ..common import LayersPicker
from .metadata import role


def images_picker(viewer: ViewerModel) -> LayersPicker:
    """The user's own images, to be read together as channels."""
    return LayersPicker(
        viewer,
        Image,
        accept=lambda layer: role(layer) is None,
        label="Images",
        tooltip="Select several layers to use them as channels",
    )
