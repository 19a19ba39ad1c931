"""The layers that the region tools share."""

from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, Container, Widget
from napari.components import ViewerModel
from napari.layers import Image, Labels
from psygnal import Signal

from ..common import (
    FRAME_AXES,
    ROLE,
    EditWatcher,
    LayerPicker,
    LayersPicker,
    frame_axes,
    full_resolution,
    placement,
    role,
)
from .frames import Frames


class Source(Container[Widget]):
    """Pickers for the superpixels, their images and the annotation."""

    stale = Signal()
    """The superpixels or the images are no longer what they were."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self._fitting: list[Image] = []
        self.superpixels = LayerPicker(
            viewer,
            Labels,
            accept=lambda layer: role(layer) in (None, "superpixels"),
            prefer=lambda layer: role(layer) == "superpixels",
            label="Superpixels",
            tooltip="Labels from this plugin or any other tool",
        )
        self.images = LayersPicker(
            viewer,
            Image,
            accept=lambda layer: role(layer) is None,
            label="Images",
            tooltip="Select several layers to use them as channels",
        )
        self.depth_layer = LayerPicker(
            viewer,
            Image,
            accept=lambda layer: role(layer) is None,
            optional=True,
            label="Depth",
            tooltip="A depth map, or an RGB-D layer. Depths of 0 are holes and are left out",
        )
        self.annotations = LayerPicker(
            viewer,
            Labels,
            accept=lambda layer: role(layer) in (None, "annotation"),
            prefer=lambda layer: role(layer) == "annotation",
            optional=True,
            label="Annotation",
            tooltip="Your classes. With none chosen, a layer is made when you start to annotate",
        )
        self.is_stack = CheckBox(
            text="First axis is time",
            tooltip="Treat each index of the first axis as a 2-D image of its own",
        )
        pickers = [self.superpixels, self.images, self.depth_layer, self.annotations]
        super().__init__(widgets=[*pickers, self.is_stack])
        self.margins = (0, 0, 0, 0)
        self._edits = EditWatcher(viewer, self.stale.emit)
        for widget in (self.images, self.depth_layer, self.is_stack):
            widget.changed.connect(lambda: self.stale.emit())
        self.superpixels.changed.connect(self._on_superpixels)
        viewer.layers.events.inserted.connect(self._choose_images, position="last")
        self._on_superpixels()

    def _on_superpixels(self) -> None:
        layer = self.superpixels.value
        self._edits.watch(layer)
        self.is_stack.visible = layer is not None and layer.ndim == 3
        self.is_stack.value = layer is not None and frame_axes(layer) == (0,)
        if not all(map(self._fits, self.images.value)):
            self.images.value = []
        self._choose_images()
        self.stale.emit()

    def _choose_images(self) -> None:
        """Take every image that fits, unless the user has chosen among them."""
        offered = self.images.choices
        if self.images.value in ([], [layer for layer in offered if layer in self._fitting]):
            self._fitting = [layer for layer in offered if self._fits(layer)]
            if self.images.value != self._fitting:
                self.images.value = self._fitting

    def _fits(self, image: Image) -> bool:
        return self.superpixels.value is not None and Frames.fit(self.superpixels.value, image)

    def superpixel_layer(self) -> Any:
        """The layer of superpixels."""
        if self.superpixels.value is None:
            raise ValueError("There are no superpixels yet. Segment an image, or open labels.")
        return self.superpixels.value

    def inputs(self) -> list[Any]:
        """The layers that a job must not outlive."""
        return [self.superpixels.value, *self.images.value, self.depth_layer.value]

    def frame_axes(self, layer: Labels) -> tuple[int, ...]:
        if layer is self.superpixels.value and layer.ndim == 3:
            recorded = frame_axes(layer)
            return (0,) if self.is_stack.value else () if recorded == (0,) else recorded
        return frame_axes(layer)

    def frames(self, layer: Labels | None = None, *, needs_image: bool = True) -> Frames:
        """The frames of the superpixels, or of another label layer, with the chosen images."""
        layer = self.superpixel_layer() if layer is None else layer
        if needs_image and not self.images.value and self.depth_layer.value is None:
            raise ValueError("Select the image that the superpixels divide, under Images.")
        return Frames(layer, self.frame_axes(layer), self.images.value, self.depth_layer.value)

    def point(self, layer: Labels) -> Any:
        """Where the viewer's sliders stand, in the layer's pixels."""
        return layer.world_to_data(self.viewer.dims.point)

    def annotation_layer(self) -> Any:
        """The chosen annotation, made now if there is none. It lives apart from the superpixels."""
        superpixels, layer = self.superpixel_layer(), self.annotations.value
        shape = tuple(full_resolution(superpixels).shape)
        if layer is None:
            layer = self.viewer.add_labels(
                np.zeros(shape, np.uint8),
                name="annotation",
                metadata={ROLE: "annotation", FRAME_AXES: self.frame_axes(superpixels)},
                **placement(superpixels),
            )
            layer.brush_size = 3
        if layer is superpixels:
            raise ValueError("The annotation must be another layer than the superpixels.")
        if tuple(layer.data.shape) != shape:
            raise ValueError(
                f"The annotation has shape {layer.data.shape} and the superpixels {shape}. "
                'Choose "none" under Annotation to start a new one.'
            )
        return layer
