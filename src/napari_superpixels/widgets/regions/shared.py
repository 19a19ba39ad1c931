"""The layers that the region tools share."""

from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, Container, Widget
from napari.components import ViewerModel
from napari.layers import Image, Labels
from psygnal import Signal

from ...files.axes import POSITION
from ..common import LayerPicker
from ..layers.families import making, note_making
from ..layers.frames import Frames, images_under, label_letters
from ..layers.geometry import full_resolution
from ..layers.live import EditWatcher, add_result
from ..layers.metadata import AXES, inherited, role
from ..layers.pickers import images_picker


class SharedLayers(Container[Widget]):
    """Pickers for the superpixels, their images and the annotation."""

    stale = Signal()
    """The superpixels or the images are no longer what they were."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self._suggested: tuple[list[Image], Any] = [], None
        self.superpixels = LayerPicker(
            viewer,
            Labels,
            accept=lambda layer: role(layer) in (None, "superpixels"),
            prefer=lambda layer: role(layer) == "superpixels",
            label="Superpixels",
            tooltip="Labels from this plugin or any other tool",
        )
        self.images = images_picker(viewer)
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
        before = self.images.value
        self._choose_images(again=True)
        self.is_stack.visible = layer is not None and layer.ndim == 3
        self.is_stack.value = layer is not None and self._own_letters(layer)[0] in "TP"
        if before and self.images.value != before:  # what was drawn belongs to the other image
            drawn = [x for x in self.annotations.choices if x and role(x) == "annotation"]
            own = [x for x in drawn if making(self.viewer, x)[0] == self.images.value]
            self.annotations.value = own[-1] if own else None
        self.stale.emit()

    def _choose_images(self, *_: Any, again: bool = False) -> None:
        """Take the image under the superpixels, unless the user has chosen one for them."""
        if again or not self.images.value or self._is_as_suggested():
            layer = self.superpixels.value
            images, depth = images_under(self.viewer, layer)[:2] if layer else ([], None)
            images = [image for image in self.images.choices if image in images]
            self._suggested = images, depth if depth in self.depth_layer.choices else None
            self.images.value, self.depth_layer.value = self._suggested

    def _is_as_suggested(self) -> bool:
        return (self.images.value, self.depth_layer.value) == self._suggested

    def superpixel_layer(self) -> Any:
        """The layer of superpixels."""
        if self.superpixels.value is None:
            raise ValueError("There are no superpixels yet. Segment an image, or open labels.")
        return self.superpixels.value

    def inputs(self) -> list[Any]:
        """The layers that a job must not outlive."""
        return [self.superpixels.value, *self.images.value, self.depth_layer.value]

    def _own_letters(self, layer: Labels) -> str:
        return label_letters(layer, next(iter(self.images.value), None))

    def letters(self, layer: Labels) -> str:
        """A letter for each axis of a Labels layer."""
        own = self._own_letters(layer)
        if layer is not self.superpixels.value or layer.ndim != 3:
            return own
        if self.is_stack.value == (own[0] in "T" + POSITION):
            return own
        return "TYX" if self.is_stack.value else "ZYX"

    def labels_alone(self, layer: Labels) -> Frames:
        """The frames of a Labels layer, with no image."""
        return Frames(layer, self.letters(layer))

    def frames(self, layer: Labels | None = None, *, needs_image: bool = True) -> Frames:
        """The frames of the superpixels, or of another Labels layer, with their image."""
        layer = self.superpixel_layer() if layer is None else layer
        images, depth, reading = images_under(self.viewer, layer)
        if not self._is_as_suggested():
            chosen, depth = self.images.value, self.depth_layer.value
            if set(chosen) != set(images):
                images, reading = chosen, {}
        if needs_image and not images and depth is None:
            raise ValueError("Select the image that the superpixels divide, under Images.")
        return Frames(layer, self.letters(layer), images, depth, reading)

    def add_labels(self, data: Any, like: Labels, role: str, **style: Any) -> Any:
        """A new layer with the pixels, place and image of another."""
        metadata = inherited(like, role) | {AXES: self.letters(like)}
        layer = add_result(self.viewer, "labels", data, like, metadata, **style)
        self.same_image(layer, like)
        return layer

    def same_image(self, layer: Labels, like: Labels) -> None:
        images, depth, reading = images_under(self.viewer, like)
        note_making(layer, images, depth, **reading)

    def point(self, layer: Labels) -> Any:
        """Where the viewer's sliders stand, in the layer's pixels."""
        return layer.world_to_data(self.viewer.dims.point)

    def annotation_layer(self) -> Any:
        """The chosen annotation, made now if there is none. It lives apart from the superpixels."""
        superpixels, layer = self.superpixel_layer(), self.annotations.value
        shape = tuple(full_resolution(superpixels).shape)
        if layer is None:
            data = np.zeros(shape, np.uint8)
            layer = self.add_labels(data, superpixels, "annotation", name="annotation")
            self.annotations.value = layer
            layer.brush_size = 3
        if layer is superpixels:
            raise ValueError("The annotation must be another layer than the superpixels.")
        if tuple(layer.data.shape) != shape:
            raise ValueError(
                f"The annotation has shape {layer.data.shape} and the superpixels {shape}. "
                'Choose "none" under Annotation to start a new one.'
            )
        return layer
