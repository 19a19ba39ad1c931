"""The layers that the region tools share."""

import weakref
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer

from ...files.axes import POSITION
from ...files.marks import read_marks
from ..common.forms import Fold
from ..common.pickers import LayerPicker
from ..layers.chooser import ImageChooser, superpixels_picker
from ..layers.families import is_mask, is_truth, note_origin
from ..layers.geometry import shape_of
from ..layers.label_frames import LabelFrames, image_under, label_letters
from ..layers.live import add_result
from ..layers.metadata import AXES, RECORD, inherited, is_users, role
from ..layers.pictures import LayerImage
from ..layers.sources import raw_image


class SharedLayers(ImageChooser):
    """The image, its superpixels and its annotation. Choosing one brings the others."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self._passed_over = weakref.WeakSet[Layer]()  # masks that the user chose not to go on in
        self.superpixels = superpixels_picker(viewer, optional=True)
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
        self.annotations.chosen.connect(self._on_annotation_chosen)
        self.layer.chosen.connect(self._on_image_chosen)
        self.choice.switched.connect(lambda: self.annotations.show_choice(None))
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")
        viewer.layers.events.removed.connect(self._on_removed, position="last")
        if self.superpixels.value is None:
            self.superpixels.show_choice(next(iter(self._all_superpixels()), None))
        self._on_superpixels()

    def turn_to(self, image: LayerImage) -> None:
        """Work on another image, with the superpixels that it has, if any."""
        self.choice.choose(image)
        self.superpixels.value = self._images_superpixels()

    def _all_superpixels(self) -> list[Labels]:
        """The layers that may be superpixels, from the top."""
        layers = [layer for layer in reversed(self.superpixels.choices) if layer is not None]
        return [layer for layer in layers if not (is_mask(layer) or is_truth(layer))]

    def _images_superpixels(self) -> Labels | None:
        return next(filter(self._lies_on_image, self._all_superpixels()), None)

    def _lies_on_image(self, labels: Labels) -> bool:
        under = image_under(self.viewer, labels).layers
        return not set(under).isdisjoint(self.image.layers) or not (under or self.image.layers)

    def _on_inserted(self, event: Any) -> None:
        if self.superpixels.value is None and event.value in self._all_superpixels():
            self.superpixels.value = event.value

    def _on_removed(self) -> None:
        if self.superpixels.value is None:
            self.superpixels.value = self._images_superpixels()

    def _on_image_chosen(self) -> None:
        layer = self.superpixels.value
        if layer is None or not is_users(layer):  # only the user knows what others' labels divide
            self.turn_to(self.image)

    def _on_annotation_chosen(self, layer: Labels | None) -> None:
        if layer is None:
            self._passed_over |= set(self.viewer.layers)

    def _on_superpixels(self) -> None:
        layer = self.superpixels.value
        self.choice.follows_new_images = layer is None
        if layer is not None and (image := image_under(self.viewer, layer)).layers:
            self.choice.choose(image)
        self.is_stack.visible = layer is not None and layer.ndim == 3
        self.is_stack.value = layer is not None and self._guess_letters(layer)[0] in "TP"
        if self.annotations.value is None and layer is not None:
            self.annotations.show_choice(self._earlier_mask(layer, Labels))

    def superpixel_layer(self) -> Any:
        """The layer of superpixels."""
        if self.superpixels.value is None:
            raise ValueError("There are no superpixels yet. Segment an image, or open labels.")
        return self.superpixels.value

    def inputs(self) -> list[Any]:
        """The layers that a job must not outlive."""
        return [self.superpixels.value, *self.image.inputs()]

    def _guess_letters(self, layer: Labels) -> str:
        return label_letters(layer, self.choice.layer)

    def letters(self, layer: Labels) -> str:
        """A letter for each axis of a Labels layer."""
        letters = self._guess_letters(layer)
        if layer is not self.superpixels.value or layer.ndim != 3:
            return letters
        if self.is_stack.value == (letters[0] in "T" + POSITION):
            return letters
        return "TYX" if self.is_stack.value else "ZYX"

    def labels_alone(self, layer: Labels) -> LabelFrames:
        """The frames of a Labels layer, with no image."""
        return LabelFrames(layer, self.letters(layer))

    def frames(self, layer: Labels | None = None, *, needs_image: bool = True) -> LabelFrames:
        """The frames of the superpixels, or of another Labels layer, with their image."""
        layer = self.superpixel_layer() if layer is None else layer
        is_of_image = layer is self.superpixels.value or self._lies_on_image(layer)
        image = self.image if is_of_image else image_under(self.viewer, layer)
        if needs_image and not image.inputs():
            raise ValueError("Select the image that the superpixels divide, under Image.")
        return LabelFrames(layer, self.letters(layer), image)

    def add_labels(self, data: Any, like: Labels, role: str, **style: Any) -> Any:
        """A new layer with the pixels, place and image of another."""
        metadata = inherited(like, role) | {AXES: self.letters(like)}
        image = self.image if like is self.superpixels.value else image_under(self.viewer, like)
        layer = add_result(self.viewer, "labels", data, like, metadata, **style)
        note_origin(layer, image)
        return layer

    def annotation_layer(self) -> Any:
        """The chosen annotation; else a mask of this image that is open; else a new layer."""
        superpixels, layer = self.superpixel_layer(), self.annotations.value
        shape = shape_of(superpixels)
        if layer is None:
            layer = self._earlier_mask(superpixels, (Labels, Image))
        if not isinstance(layer, Labels):
            layer = self.new_annotation(layer)
        self.annotations.show_choice(layer)
        if layer is superpixels:
            raise ValueError("The annotation must be another layer than the superpixels.")
        if shape_of(layer) != shape:
            raise ValueError(
                f"The annotation has shape {layer.data.shape} and the superpixels {shape}. "
                'Choose "none" under Annotation to start a new one.'
            )
        return layer

    def new_annotation(self, mask: Image | None = None) -> Any:
        """Make a blank annotation, or one in place of a mask that napari opened as an image."""
        superpixels, name = self.superpixel_layer(), "annotation"
        data = np.zeros(shape_of(superpixels), np.uint8)
        if mask is not None:
            marks = np.asarray(read_marks(raw_image(mask), mask.name).marks).astype(int)
            data = marks.astype(np.min_scalar_type(max(marks.max(), 1)))
            name, mask.visible = f"{mask.name} annotation", False
        layer = self.add_labels(data, superpixels, "annotation", name=name, opacity=0.5)
        layer.brush_size = 3
        self.annotations.show_choice(layer)
        return layer

    def _earlier_mask(self, superpixels: Labels, kinds: Any) -> Any:
        """The topmost annotation or mask of the image, or None."""
        is_masked = "mask" in superpixels.metadata.get(RECORD, {})  # that mask is no annotation
        for layer in reversed(self.viewer.layers):
            if (
                isinstance(layer, kinds)
                and (role(layer) == "annotation" or (is_mask(layer) and not is_masked))
                and layer not in (superpixels, *self.image.inputs(), *self._passed_over)
                and shape_of(layer) == shape_of(superpixels)
                and self._lies_on_image(layer)
            ):
                return layer
        return None
