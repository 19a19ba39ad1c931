"""The rows with which a dock asks for an image, for its axes, and for superpixels."""

import html
import weakref
from contextlib import suppress
from dataclasses import replace
from typing import Any

from magicgui.widgets import ComboBox
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from psygnal import Signal

from ...files.raw import UNKNOWN
from ..common import Form, LayerPicker, LayersPicker
from .families import in_reading_order, topmost_image
from .layer_image import EACH, ROLES, LayerImage, roles_of
from .layout import name_space
from .metadata import role
from .sources import raw_image
from .writer_order import prefer_our_writer

_ROLES_HELP = (
    "space: superpixels extend along this axis\n"
    "channel: its values are one pixel's channels\n"
    "time: superpixels keep their ids along it\n"
    "one result each: every index is segmented alone"
)
_asked = weakref.WeakSet[Layer]()  # the layers whose axes were in doubt


def is_users(layer: Layer) -> bool:
    """Whether a layer is no result of this plugin."""
    return role(layer) is None


def superpixels_picker(viewer: ViewerModel) -> LayerPicker:
    return LayerPicker(
        viewer,
        Labels,
        accept=lambda layer: role(layer) in (None, "superpixels"),
        prefer=lambda layer: role(layer) == "superpixels",
        label="Superpixels",
        tooltip="Labels from this plugin or any other tool",
    )


class ImagePicker(Form):
    """Rows for an image's channels and depth. They follow `suggestion` until the user sets them."""

    def __init__(self, viewer: ViewerModel) -> None:
        prefer_our_writer()
        self.viewer = viewer
        self._suggested: tuple[set[Layer], Any] = set(), None
        self.images = LayersPicker(
            viewer,
            Image,
            accept=is_users,
            label="Images",
            tooltip="Select several layers to use them as channels",
        )
        self.depth_layer = LayerPicker(
            viewer,
            (Image, Labels),
            accept=is_users,
            optional=True,
            label="Depth",
            tooltip="A depth map, or an RGB-D layer. Depths of 0 are holes",
        )
        super().__init__([self.images, self.depth_layer])
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")

    def suggestion(self) -> LayerImage:
        """The image to take. A dock that knows better overrides this."""
        return topmost_image(self.viewer)

    @property
    def is_as_suggested(self) -> bool:
        layers, depth = self._suggested
        depth = depth if depth in self.depth_layer.choices else None
        return (set(self.images.value), self.depth_layer.value) == (
            layers & set(self.images.choices),
            depth,
        )

    def suggest(self, *, overrule: bool = False) -> None:
        """Show the suggestion: unless the user has chosen another image, or even then."""
        if overrule or not self.images.value or self.is_as_suggested:
            image = self.suggestion()
            layers = [layer for layer in self.images.choices if layer in image.layers]
            self._suggested = (
                set(layers),
                image.depth if image.depth in self.depth_layer.choices else None,
            )
            if self.images.value != layers:
                self.images.value = layers
            self.depth_layer.value = self._suggested[1]

    def image(self, usual: LayerImage | None = None) -> LayerImage:
        """The chosen image, read as `usual` or the suggested one if it has the same layers."""
        usual, chosen = usual or self.suggestion(), self.images.value
        if set(chosen) != set(usual.layers):
            usual = LayerImage(in_reading_order(self.viewer, chosen))
        return replace(usual, depth=self.depth_layer.value)

    def _on_inserted(self) -> None:
        self.suggest()


class AxesForm(Form):
    """A row for each axis of an image with more than two. Where they are in doubt, it is blank.

    The answer goes into the layers' axis labels, so that no other dock asks again. With
    `only_doubts`, an image that never was in doubt gets no rows.
    """

    edited = Signal()

    def __init__(self, *, only_doubts: bool = False) -> None:
        super().__init__()
        self._only_doubts, self._image = only_doubts, LayerImage()
        self._suggested: tuple[str, ...] = ()
        self.visible = False

    @property
    def roles(self) -> tuple[str, ...] | None:
        """The chosen roles; None if there are no rows, or one is blank."""
        roles = self._values()
        return roles if roles and all(roles) else None

    def show_image(self, image: LayerImage) -> None:
        """Fill in the rows. Roles that the user has set stay as long as the layer does."""
        suggested = self._suggestion(image)
        is_same = list(image.layers[:1]) == list(self._image.layers[:1]) and len(suggested) == len(
            self
        )
        is_edited = self._values() != self._suggested
        self._image, before, self._suggested = image, self._suggested, suggested
        if is_same and (is_edited or suggested == before):
            return
        self.clear()
        for axis, value in enumerate(suggested):
            first = image.layers[0]
            name = str(first.axis_labels[axis])
            name = str(axis + 1) if name.lstrip("-").isdigit() else name
            choices = [("one result each" if x == EACH else x, x) for x in ROLES]
            box = ComboBox(
                choices=[("choose…", ""), *choices] if not value else choices,
                value=value,
                label=f"Axis {html.escape(name[:12])} ({first.data.shape[axis]})",
                tooltip=_ROLES_HELP,
            )
            box.changed.connect(self._on_role)
            self.append(box)
        self.visible = bool(suggested)

    def _values(self) -> tuple[str, ...]:
        return tuple(box.value for box in self if isinstance(box, ComboBox))

    def _suggestion(self, image: LayerImage) -> tuple[str, ...]:
        if not image.layers or (first := image.layers[0]).ndim <= 2:
            return ()
        guess = image.guess()
        if guess.sure:
            return () if self._only_doubts and first not in _asked else roles_of(guess.axes)
        _asked.add(first)
        stated = zip(raw_image(first).axes, guess.axes, first.data.shape, strict=False)
        doubts = [own == UNKNOWN and letter not in "YX" and n > 1 for own, letter, n in stated]
        return tuple("" if x else y for x, y in zip(doubts, roles_of(guess.axes), strict=True))

    def _on_role(self) -> None:
        if self.roles and self._image.layers[0] in _asked:
            with suppress(ValueError):  # reading the image says what is wrong with the roles
                letters = name_space(replace(self._image, axes=self.roles).letters())
                for layer in [x for x in self._image.layers if x.ndim == len(letters)]:
                    layer.axis_labels = tuple(letters.lower())
        self.edited.emit()
