"""Which image to segment, and how to read it. Only the rows that a layer needs are shown."""

from contextlib import suppress
from typing import Any

from magicgui.widgets import CheckBox, ComboBox
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points, Shapes
from psygnal import Signal

from ...pipeline.picture.reading import FOURTH_CHANNELS, guess_last_channel
from ..common import Form, LayerPicker, LayersPicker
from ..layers.channels import all_channels
from ..layers.families import image_of, in_reading_order, is_accessory
from ..layers.layer_image import LayerImage
from ..layers.layout import name_space
from ..layers.metadata import role
from ..layers.pickers import AxesForm, is_users
from ..layers.sources import raw_image


def _is_plain(layer: Any) -> bool:
    return is_users(layer) and not getattr(layer, "rgb", False)


class ImageForm(Form):
    """The image's rows. `more` holds the rows for other layers, to be folded away."""

    edited = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._watched: Any = None
        self._filling = False
        self._fourth_guess: str | None = None
        self.image = LayerPicker(
            viewer,
            Image,
            accept=is_users,
            prefer=lambda layer: layer.visible and not is_accessory(layer),
            label="Image",
            tooltip="The layer to segment",
        )
        self.level = ComboBox(label="Level", tooltip="The level of the multiscale layer to segment")
        self.fourth = ComboBox(
            choices=FOURTH_CHANNELS,
            label="4th channel",
            tooltip="alpha: transparent pixels are left out\n"
            "depth: the distance of each pixel of a colour image\n"
            "channel: one of four alike, which are not colour",
        )
        self.axes = AxesForm()
        self.current_slice = CheckBox(
            text="Current slice only", tooltip="Segment only what the viewer shows now"
        )
        rows = [Form([self.image, self.level, self.fourth]), self.axes, self.current_slice]
        super().__init__(rows, labels=False)

        def picker(kinds: Any, label: str, tooltip: str, accept: Any = _is_plain) -> LayerPicker:
            return LayerPicker(
                viewer, kinds, accept=accept, optional=True, label=label, tooltip=tooltip
            )

        self.channels = LayersPicker(
            viewer,
            Image,
            accept=lambda layer: is_users(layer) and layer is not self.image.value,
            label="Channels",
            tooltip="Other layers that are channels of the same image. Ctrl+click selects several",
        )
        self.depth_map = picker((Image, Labels), "Depth", "In any unit; 0 and NaN are holes")
        self.mask = picker(
            (Labels, Shapes, Image),
            "Mask",
            "Segment only what is painted or enclosed",
            lambda layer: role(layer) != "superpixels",
        )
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
        self.channels.changed.connect(self._on_layer_changed)
        self.axes.edited.connect(self._on_layer_changed)
        for widget in (self.level, self.fourth, self.current_slice, *self.more):
            widget.changed.connect(self._tell)
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")
        self._on_image()

    def chosen(self) -> LayerImage:
        """What these rows say."""
        fourth = self.fourth.value if self._fourth_guess else None
        layers = [] if self.image.value is None else [self.image.value, *self.channels.value]
        return LayerImage(
            in_reading_order(self._viewer, layers),
            axes=self.axes.roles,
            current_slice=len(self.axes) > 0 and self.current_slice.value,
            level=self.level.value or 0,
            fourth_channel=None if fourth == self._fourth_guess else fourth,
            depth=self.depth_map.value,
            mask=self.mask.value,
            seeds=self.seeds.value,
            boundaries=self.boundaries.value if self.boundaries.enabled else None,
        )

    def _tell(self) -> None:
        if not self._filling:
            self.edited.emit()

    def _on_image(self) -> None:
        image, self._filling = self.image.value, True
        for layer, change in ((self._watched, "disconnect"), (image, "connect")):
            for name in ("data", "scale", "units", "axis_labels") if layer is not None else ():
                getattr(getattr(layer.events, name), change)(self._on_layer_changed)
        family = LayerImage() if image is None else image_of(self._viewer, image)
        if self._watched not in family.layers:
            self.mask.value = self.seeds.value = self.boundaries.value = None  # another image's
        self._watched = image
        self.channels.reset_choices()
        self.channels.value = [layer for layer in family.layers if layer is not image]
        self.depth_map.value = family.depth
        self._on_layer_changed()
        if self.level.choices:
            self.level.value = 0
        self.current_slice.value = False
        self._filling = False
        self._tell()

    def _on_inserted(self, event: Any) -> None:
        if (image := self.image.value) is None or event.value is image:
            return
        family = image_of(self._viewer, image)
        if event.value in family.layers:
            self.channels.value = [*self.channels.value, event.value]
        elif self.depth_map.value is None and family.depth is event.value:
            self.depth_map.value = event.value

    def _on_layer_changed(self) -> None:
        """Read the layer again, but keep what the user has set."""
        image, is_new, self._filling = self.image.value, self._filling, True
        shapes = [] if image is None else [x[: image.ndim] for x in image.level_shapes]
        self.level.choices = [(f"{i}: {' × '.join(map(str, x))}", i) for i, x in enumerate(shapes)]
        self.level.visible = len(shapes) > 1
        self.axes.show_image(self.chosen())
        self.current_slice.visible = len(self.axes) > 0
        guess = _guess_fourth(self.chosen())
        if guess and (is_new or guess != self._fourth_guess):
            self.fourth.value = guess
        self._fourth_guess, self.fourth.visible = guess, guess is not None
        self._filling = is_new
        self._tell()


def _guess_fourth(image: LayerImage) -> str | None:
    """What the last of four channels seems to hold; None if there are not four."""
    if image.layers:
        raw = all_channels(image.layers) or raw_image(image.layers[0])
        with suppress(ValueError):  # the summary says what is wrong with the roles
            letters = image.letters().ljust(raw.data.ndim, "C")
            if "C" in letters and raw.data.shape[letters.index("C")] == 4:
                return guess_last_channel(raw, name_space(letters))
    return None
