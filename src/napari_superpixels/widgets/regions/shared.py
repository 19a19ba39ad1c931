"""The layers that the region tools share."""

from typing import Any

import numpy as np
from magicgui.widgets import CheckBox
from napari.components import ViewerModel
from napari.layers import Labels

from ...files.axes import POSITION
from ..common import Fold, LayerPicker
from ..layers.chooser import ImageChooser, superpixels_picker
from ..layers.families import note_origin, origin_of
from ..layers.geometry import full_resolution
from ..layers.label_frames import LabelFrames, image_under, label_letters
from ..layers.live import add_result
from ..layers.metadata import AXES, inherited, role


class SharedLayers(ImageChooser):
    """Pickers for the superpixels, their image and the annotation."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.superpixels = superpixels_picker(viewer)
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
        self.rows.extend([self.superpixels, self.annotations])
        self.extend([self.is_stack, Fold("Channels and depth", self.more)])
        self.superpixels.changed.connect(self._on_superpixels)
        self._on_superpixels()

    def _on_superpixels(self) -> None:
        layer, before = self.superpixels.value, self.image.layers
        self.choice.follows_new_images = layer is None
        if layer is not None and (image := image_under(self.viewer, layer)).layers:
            self.choice.choose(image)
        self.is_stack.visible = layer is not None and layer.ndim == 3
        self.is_stack.value = layer is not None and self._own_letters(layer)[0] in "TP"
        if before and self.image.layers != before:  # what was drawn belongs to the other image
            drawn = [x for x in self.annotations.choices if x and role(x) == "annotation"]
            own = [x for x in drawn if origin_of(self.viewer, x).layers == self.image.layers]
            self.annotations.value = own[-1] if own else None

    def superpixel_layer(self) -> Any:
        """The layer of superpixels."""
        if self.superpixels.value is None:
            raise ValueError("There are no superpixels yet. Segment an image, or open labels.")
        return self.superpixels.value

    def inputs(self) -> list[Any]:
        """The layers that a job must not outlive."""
        return [self.superpixels.value, *self.image.inputs()]

    def _own_letters(self, layer: Labels) -> str:
        return label_letters(layer, self.choice.layer)

    def letters(self, layer: Labels) -> str:
        """A letter for each axis of a Labels layer."""
        own = self._own_letters(layer)
        if layer is not self.superpixels.value or layer.ndim != 3:
            return own
        if self.is_stack.value == (own[0] in "T" + POSITION):
            return own
        return "TYX" if self.is_stack.value else "ZYX"

    def labels_alone(self, layer: Labels) -> LabelFrames:
        """The frames of a Labels layer, with no image."""
        return LabelFrames(layer, self.letters(layer))

    def frames(self, layer: Labels | None = None, *, needs_image: bool = True) -> LabelFrames:
        """The frames of the superpixels, or of another Labels layer, with their image."""
        layer = self.superpixel_layer() if layer is None else layer
        image = self.image
        under = image_under(self.viewer, layer)
        if layer is not self.superpixels.value and set(under.layers).isdisjoint(image.layers):
            image = under
        if needs_image and not image.inputs():
            raise ValueError("Select the image that the superpixels divide, under Image.")
        return LabelFrames(layer, self.letters(layer), image)

    def add_labels(self, data: Any, like: Labels, role: str, **style: Any) -> Any:
        """A new layer with the pixels, place and image of another."""
        metadata = inherited(like, role) | {AXES: self.letters(like)}
        layer = add_result(self.viewer, "labels", data, like, metadata, **style)
        note_origin(layer, image_under(self.viewer, like))
        return layer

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
