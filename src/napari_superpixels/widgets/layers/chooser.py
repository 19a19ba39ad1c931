"""The image that a dock works on, and the rows with which every dock asks for it."""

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
from ...pipeline.picture.reading import FOURTH_CHANNELS, guess_last_channel
from ..common.forms import Form, Note
from ..common.pickers import LayerPicker, LayersPicker
from .families import image_of, in_reading_order, is_accessory, topmost_image
from .geometry import first_index_shown, name_space
from .metadata import is_users, role
from .pictures import EACH, ROLES, LayerImage, roles_of
from .sources import all_channels, provenance, raw_image
from .writer import prefer_our_writer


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


_ROLES_HELP = (
    "space: superpixels extend along this axis\n"
    "channel: its values are one pixel's channels\n"
    "time: superpixels keep their ids along it\n"
    "one result each: every index is segmented alone"
)
_FOURTH_HELP = (
    "alpha: transparent pixels are left out\n"
    "depth: the distance of each pixel of a colour image\n"
    "channel: one of four alike, which are not colour"
)
_asked = weakref.WeakSet[Layer]()  # the layers whose axes were in doubt


def superpixels_picker(viewer: ViewerModel, optional: bool = False) -> LayerPicker:
    return LayerPicker(
        viewer,
        Labels,
        accept=lambda layer: role(layer) in (None, "superpixels"),
        prefer=lambda layer: role(layer) == "superpixels",
        optional=optional,
        label="Superpixels",
        tooltip="Labels from this plugin or any other tool",
    )


class ImageChooser(Form):
    """The rows of an `ImageChoice`. Only those that the image needs are shown.

    A dock adds rows of its own to `rows`, and to `more`, which it folds away. With `only_doubts`,
    the axes get rows only where they are in doubt.
    """

    def __init__(self, viewer: ViewerModel, *, only_doubts: bool = True) -> None:
        prefer_our_writer()
        self.viewer = viewer
        self._fourth_guess: str | None = None
        # The pickers hear of a new layer first, so that they offer it when the choice turns to it.
        self.layer = LayerPicker(viewer, Image, accept=is_users, label="Image")
        self.channels = LayersPicker(
            viewer,
            Image,
            accept=is_users,
            label="Channels",
            tooltip="The layers that are the image's channels. Ctrl+click selects several",
        )
        self.depth_map = LayerPicker(
            viewer,
            (Image, Labels),
            accept=is_users,
            optional=True,
            label="Depth",
            tooltip="A depth map, in any unit. 0 and NaN are holes",
        )
        self.choice = ImageChoice(viewer)
        self.fourth = ComboBox(choices=FOURTH_CHANNELS, label="4th channel", tooltip=_FOURTH_HELP)
        self.axes = AxesForm(only_doubts=only_doubts)
        self.rows = Form([self.layer, self.fourth])
        self.more = Form([self.channels, self.depth_map])
        self.file_shown = Note()
        super().__init__([self.rows, self.file_shown, self.axes], labels=False)

        self.layer.chosen.connect(self.choice.choose_layer)
        self.channels.chosen.connect(lambda layers: self.choice.change(layers=layers))
        self.depth_map.chosen.connect(lambda layer: self.choice.change(depth=layer))
        self.fourth.changed.connect(self._on_fourth)
        self.axes.edited.connect(lambda: self.choice.change(axes=self.axes.roles))
        self.choice.changed.connect(self._show_choice)
        viewer.dims.events.point.connect(self._name_the_file)
        self._show_choice()

    @property
    def image(self) -> LayerImage:
        return self.choice.image

    def _on_fourth(self, meaning: str) -> None:
        self.choice.change(fourth_channel=None if meaning == self._fourth_guess else meaning)

    def _name_the_file(self) -> None:
        """Say which file of a stack is on show."""
        layer, text = self.choice.layer, ""
        paths = () if layer is None else provenance(layer).paths
        if len(paths) > 1 and len(paths) == layer.data.shape[0]:
            number = first_index_shown(self.viewer, layer)
            text = f"Showing {paths[number].name}, {number + 1} of {len(paths)}"
        self.file_shown.value = text
        self.file_shown.native.setHidden(not text)

    def _show_choice(self) -> None:
        image = self.image
        self._name_the_file()
        if image.layers and self.layer.value not in image.layers:
            self.layer.show_choice(image.layers[0])
        self.channels.show_choice(image.layers)
        self.depth_map.show_choice(image.depth)
        self.axes.show_image(image)
        self._fourth_guess = _guess_fourth(image)
        self.fourth.visible = self._fourth_guess is not None
        if self._fourth_guess is not None:
            with self.fourth.changed.blocked():
                self.fourth.value = image.fourth_channel or self._fourth_guess
        elif image.fourth_channel is not None:
            self.choice.change(fourth_channel=None)


def _guess_fourth(image: LayerImage) -> str | None:
    """What the last of four channels seems to hold; None if there are not four."""
    if image.layers:
        raw = all_channels(image.layers) or raw_image(image.layers[0])
        with suppress(ValueError):  # reading the image says what is wrong with the roles
            letters = image.letters().ljust(raw.data.ndim, "C")
            if "C" in letters and raw.data.shape[letters.index("C")] == 4:
                return guess_last_channel(raw, name_space(letters))
    return None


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
        """Fill in the rows. Answers that the user has begun to give stay."""
        suggested = self._suggestion(image)
        is_same_layer = list(image.layers[:1]) == list(self._image.layers[:1])
        is_shown = is_same_layer and suggested in (self._suggested, self._values())
        self._image, self._suggested = image, suggested
        if is_shown:
            return
        self.clear()
        for axis, axis_role in enumerate(suggested):
            self.append(self._row(image.layers[0], axis, axis_role))
        self.visible = bool(suggested)

    def _row(self, layer: Layer, axis: int, axis_role: str) -> ComboBox:
        name = str(layer.axis_labels[axis])
        if name.lstrip("-").isdigit():
            name = str(axis + 1)
        choices = [("one result each" if value == EACH else value, value) for value in ROLES]
        box = ComboBox(
            choices=choices if axis_role else [("choose…", ""), *choices],
            value=axis_role,
            label=f"Axis {html.escape(name[:12])} ({layer.data.shape[axis]})",
            tooltip=_ROLES_HELP,
        )
        box.changed.connect(self._on_role)
        return box

    def _values(self) -> tuple[str, ...]:
        return tuple(box.value for box in self if isinstance(box, ComboBox))

    def _suggestion(self, image: LayerImage) -> tuple[str, ...]:
        """A role for each axis, and "" for one in doubt."""
        if not image.layers or image.layers[0].ndim <= 2:
            return ()
        first, guess = image.layers[0], image.guess()
        if not guess.sure:
            _asked.add(first)
        if self._only_doubts and first not in _asked:
            return ()
        if image.axes or guess.sure:
            return tuple(image.axes or roles_of(guess.axes))
        roles, stated = list(roles_of(guess.axes)), raw_image(first).axes
        for axis, letter in enumerate(guess.axes):
            if stated[axis] == UNKNOWN and letter not in "YX" and first.data.shape[axis] > 1:
                roles[axis] = ""
        return tuple(roles)

    def _on_role(self) -> None:
        if self.roles and self._image.layers[0] in _asked:
            with suppress(ValueError):  # reading the image says what is wrong with the roles
                letters = name_space(replace(self._image, axes=self.roles).letters())
                for layer in self._image.layers:
                    if layer.ndim == len(letters):
                        layer.axis_labels = tuple(letters.lower())
        self.edited.emit()
