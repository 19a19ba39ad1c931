"""The image that a dock works on, and how it follows the layers. It needs no window."""

from dataclasses import replace
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image, Layer
from psygnal import Signal

from .families import image_of, in_reading_order, is_accessory, is_users, topmost_image
from .layer_image import LayerImage


class ImageChoice:
    """Which layers are the image, and how they are read. `image` may have no layers.

    A channel or depth map that is opened later joins the image. Another image that is opened
    takes its place, unless `follows_new_images` is off.
    """

    changed = Signal()
    """The image has other layers, pixels or pixel sizes, or is read in another way."""
    switched = Signal()
    """It is another image. This comes before `changed`."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self.image = LayerImage()
        self.follows_new_images = True
        self.choose(topmost_image(viewer))
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")
        viewer.layers.events.removed.connect(self._on_removed, position="last")

    @property
    def layer(self) -> Any:
        """The image's first layer, or None."""
        return self.image.layers[0] if self.image.layers else None

    def choose(self, image: LayerImage) -> None:
        """Work on this image."""
        is_another = set(image.layers).isdisjoint(self.image.layers)
        self._watch("disconnect")
        self.image = image
        self._watch("connect")
        if is_another:
            self.switched.emit()
        self.changed.emit()

    def choose_layer(self, layer: Image) -> None:
        """Work on the image that a layer is part of, with its channels and its depth map."""
        self.choose(image_of(self.viewer, layer))

    def change(self, **fields: Any) -> None:
        """Set some fields of the image, such as its `layers`, `depth` or `axes`."""
        if "layers" in fields:
            fields["layers"] = in_reading_order(self.viewer, fields["layers"])
        self.choose(replace(self.image, **fields))

    def leave_out(self, layer: Layer | None) -> None:
        """A layer serves as something else, such as the truth: do not take it for the image."""
        if layer not in self.image.layers:
            return
        rest = [channel for channel in self.image.layers if channel is not layer]
        if rest:
            self.change(layers=rest)
        else:
            self.choose(topmost_image(self.viewer, besides=layer))

    def _watch(self, connect: str) -> None:
        if self.layer is not None:
            events = self.layer.events
            for event in (events.data, events.scale, events.units, events.axis_labels):
                getattr(event, connect)(self._on_layer_changed)

    def _on_layer_changed(self, event: Any) -> None:
        axes = self.image.axes
        if event.type == "axis_labels" or len(axes or ()) != self.layer.ndim:
            self.image = replace(self.image, axes=None)
        self.changed.emit()

    def _on_inserted(self, event: Any) -> None:
        layer = event.value
        if layer in self.image.inputs() or not is_users(layer):
            return
        if self.layer is None:
            self.choose(topmost_image(self.viewer))
            return
        family = image_of(self.viewer, self.layer)
        if layer in family.layers:
            self.change(layers=[*self.image.layers, layer])
        elif family.depth is layer and self.image.depth is None:
            self.change(depth=layer)
        elif self.follows_new_images and _is_new_image(layer):
            self.choose_layer(layer)

    def _on_removed(self, event: Any) -> None:
        if event.value is self.image.depth:
            self.change(depth=None)
        self.leave_out(event.value)


def _is_new_image(layer: Layer) -> bool:
    return isinstance(layer, Image) and layer.visible and not is_accessory(layer)
