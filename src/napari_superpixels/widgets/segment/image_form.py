"""Which image to segment, and how to read it. Only the rows that a layer needs are shown."""

import html
from contextlib import suppress
from typing import Any

from magicgui.widgets import CheckBox, ComboBox
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points, Shapes
from psygnal import Signal

from ...pipeline.picture.reading import FOURTH_CHANNELS, guess_last_channel
from ..common import Form, LayerPicker, LayersPicker
from ..layers.families import channels_of, depth_of, is_depth_map
from ..layers.layout import name_space
from ..layers.metadata import role
from ..layers.pictures import ROLES, Choice, guess_letters, letters_of, roles_of
from ..layers.sources import all_channels, raw_image

_ROLE_NAMES = {"each": "one result each"}
_ROLES_HELP = (
    "space: superpixels extend along this axis\n"
    "channel: its values are one pixel's channels\n"
    "time: superpixels keep their ids along it\n"
    "one result each: every index is segmented alone"
)


def _is_data(layer: Any) -> bool:
    return role(layer) is None


def _is_plain(layer: Any) -> bool:
    return _is_data(layer) and not getattr(layer, "rgb", False)


class ImageForm(Form):
    """The image's rows. `more` holds the rows for other layers, to be folded away."""

    edited = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._guess: tuple[str, ...] = ()
        self._watched: Any = None
        self._filling, self._sure = False, True
        self._fourth_guess: str | None = None
        self.image = LayerPicker(
            viewer, Image, accept=_is_data, prefer=lambda x: x.visible and not is_depth_map(x),
            label="Image", tooltip="The layer to segment",
        )  # fmt: skip
        self.level = ComboBox(label="Level", tooltip="The level of the multiscale layer to segment")
        self.fourth = ComboBox(
            choices=FOURTH_CHANNELS,
            label="4th channel",
            tooltip="alpha: transparent pixels are left out\n"
            "depth: the distance of each pixel of a colour image\n"
            "channel: one of four alike, which are not colour",
        )
        self.axes: list[ComboBox] = []
        self.current_slice = CheckBox(
            text="Current slice only", tooltip="Segment only what the viewer shows now"
        )
        super().__init__([self.image, self.level, self.fourth, self.current_slice])

        def picker(kinds: Any, label: str, tooltip: str, accept: Any = _is_plain) -> LayerPicker:
            return LayerPicker(
                viewer, kinds, accept=accept, optional=True, label=label, tooltip=tooltip
            )

        self.channels = LayersPicker(
            viewer,
            Image,
            accept=lambda layer: _is_data(layer) and layer is not self.image.value,
            label="Channels",
            tooltip="Other layers that are channels of the same image. Ctrl+click selects several",
        )
        self.depth_map = picker((Image, Labels), "Depth", "In any unit; 0 and NaN are holes")
        self.mask = picker(
            (Labels, Shapes, Image), "Mask", "Segment only what is painted or enclosed",
            lambda layer: role(layer) != "superpixels",
        )  # fmt: skip
        self.seeds = picker(
            Points, "Seeds", "One superpixel grows from each point", lambda layer: True
        )
        self.boundaries = picker(
            (Image, Labels), "Boundaries", "Membrane probabilities, say. For the adaptive method"
        )
        self.tissue = CheckBox(text="Tissue only", tooltip="Leave out a slide's empty background")
        rows = [self.channels, self.depth_map, self.mask, self.tissue, self.seeds, self.boundaries]
        self.more = Form(rows)

        self.image.changed.connect(self._on_image)
        self.depth_map.changed.connect(self._on_layer_changed)
        self.channels.changed.connect(lambda: self._show_fourth(again=False))
        for widget in (self.level, self.fourth, self.current_slice, *self.more):
            widget.changed.connect(self._tell)
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")
        self._on_image()

    def choice(self) -> Choice:
        """What these rows say."""
        fourth = self.fourth.value if self._fourth_guess else None
        return Choice(
            self._layers(),
            self._roles() or None,
            bool(self.axes) and self.current_slice.value,
            self.level.value or 0,
            fourth_channel=None if fourth == self._fourth_guess else fourth,
            depth=self.depth_map.value,
            mask=self.mask.value,
            seeds=self.seeds.value,
            boundaries=self.boundaries.value if self.boundaries.enabled else None,
        )

    def doubt(self) -> str:
        """A sentence if the roles of the axes are no more than a guess."""
        is_guess = self.axes and not self._sure and self._roles() == self._guess
        return " The roles of the axes are a guess: check them." if is_guess else ""

    def _layers(self) -> list[Any]:
        """In the file's order of channels, or else in that of the layer list."""
        if (image := self.image.value) is None:
            return []
        chosen = [image, *self.channels.value]
        family = [layer for layer in channels_of(self._viewer, image) if layer in chosen]
        return family + [layer for layer in chosen if layer not in family]

    def _roles(self) -> tuple[str, ...]:
        return tuple(box.value for box in self.axes)

    def _tell(self) -> None:
        if not self._filling:
            self.edited.emit()

    def _on_image(self) -> None:
        image, self._filling = self.image.value, True
        for layer, change in ((self._watched, "disconnect"), (image, "connect")):
            for name in ("data", "scale", "units", "axis_labels") if layer is not None else ():
                getattr(getattr(layer.events, name), change)(self._on_layer_changed)
        if self._watched not in (channels_of(self._viewer, image) if image else ()):
            self.mask.value = self.seeds.value = self.boundaries.value = None  # another image's
        self._watched = image
        self.channels.reset_choices()
        layers = [] if image is None else channels_of(self._viewer, image)
        self.channels.value = [layer for layer in layers if layer is not image]
        self._show_axes(())
        self.depth_map.value = depth_of(self._viewer, layers)
        self._on_layer_changed()
        if self.level.choices:
            self.level.value = 0
        self.current_slice.value = False
        self._filling = False
        self._tell()

    def _on_inserted(self, event: Any) -> None:
        if (image := self.image.value) is None or event.value is image:
            return
        family = channels_of(self._viewer, image)
        if event.value in family:
            self.channels.value = [*self.channels.value, event.value]
        elif self.depth_map.value is None and depth_of(self._viewer, family) is event.value:
            self.depth_map.value = event.value

    def _on_layer_changed(self) -> None:
        """Read the layer again, but keep roles that the user has set."""
        image, filling, self._filling = self.image.value, self._filling, True
        shapes = [] if image is None else [x[: image.ndim] for x in image.level_shapes]
        levels = [(f"{i}: {' × '.join(map(str, x))}", i) for i, x in enumerate(shapes)]
        self.level.choices = levels
        self.level.visible = len(levels) > 1
        guess: tuple[str, ...] = ()
        if image is not None and image.ndim > 2:
            letters, self._sure = guess_letters(image, has_depth=self.depth_map.value is not None)
            guess = roles_of(letters)
        if guess != self._guess and (self._roles() == self._guess or len(guess) != len(self.axes)):
            self._show_axes(guess)
        self.current_slice.visible = bool(guess)
        self._show_fourth(again=filling)
        self._filling = filling
        self._tell()

    def _show_axes(self, roles: tuple[str, ...]) -> None:
        for box in self.axes:
            self.remove(box)
        image, self._guess, self.axes = self.image.value, roles, []
        for axis, value in enumerate(roles):
            name = str(image.axis_labels[axis])
            name = str(axis + 1) if name.lstrip("-").isdigit() else name
            box = ComboBox(
                choices=[(_ROLE_NAMES.get(x, x), x) for x in ROLES],
                value=value,
                label=f"Axis {html.escape(name[:12])} ({image.data.shape[axis]})",
                tooltip=_ROLES_HELP,
            )
            box.changed.connect(self._on_role)
            self.insert(self.index(self.fourth), box)
            self.axes.append(box)

    def _on_role(self) -> None:
        self._show_fourth(again=False)
        self._tell()

    def _show_fourth(self, *, again: bool) -> None:
        guess, layers = None, self._layers()
        if layers and (len(self.axes) == layers[0].ndim or not self.axes):
            raw = all_channels(layers) or raw_image(layers[0])
            with suppress(ValueError):  # the summary says what is wrong with the roles
                letters = letters_of(layers[0], self._roles() or None).ljust(raw.data.ndim, "C")
                if "C" in letters and raw.data.shape[letters.index("C")] == 4:
                    guess = guess_last_channel(raw, name_space(letters))
        if guess and (again or guess != self._fourth_guess):
            self.fourth.value = guess
        self._fourth_guess, self.fourth.visible = guess, guess is not None
