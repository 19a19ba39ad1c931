"""Which image to segment, and how to read it. Only the rows that a layer needs are shown."""

import html
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, PushButton
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points, Shapes
from psygnal import Signal

from ..common import LayerPicker, LayersPicker, role
from .forms import Form
from .roles import (
    DEPTH,
    FOURTH_CHANNELS,
    ROLES,
    SPACE,
    channel_count,
    file_axes,
    guess_fourth_channel,
    guess_roles,
    source_file,
)
from .storage import file_placement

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


def _is_named_depth(layer: Any) -> bool:
    return _is_plain(layer) and DEPTH in layer.name.lower()


class ImageForm(Form):
    """The image's rows. `more` holds the rows for other layers, to be folded away."""

    edited = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._guess: tuple[str, ...] = ()
        self._watched: Any = None
        self._filling = self._has_fourth = False
        self.image = LayerPicker(
            viewer, Image, accept=_is_data, prefer=lambda layer: not _is_named_depth(layer),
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
        self.calibrate = PushButton(text="Use the file's pixel size", label="")
        super().__init__([self.image, self.level, self.fourth, self.current_slice, self.calibrate])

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
            (Labels, Shapes), "Mask", "Segment only where it is painted, or inside its shapes",
            lambda layer: role(layer) != "superpixels",
        )  # fmt: skip
        self.seeds = picker(
            Points, "Seeds", "One superpixel grows from each point", lambda layer: True
        )
        self.boundaries = picker(
            (Image, Labels), "Boundaries", "Membrane probabilities, say. For the adaptive method"
        )
        self.more = Form([self.channels, self.depth_map, self.mask, self.seeds, self.boundaries])

        self.image.changed.connect(self._on_image)
        self.depth_map.changed.connect(self._on_layer_changed)
        self.calibrate.clicked.connect(self._calibrate)
        for widget in (self.level, self.fourth, self.current_slice, *self.more):
            widget.changed.connect(self._tell)
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")
        self._on_image()

    def values(self) -> dict[str, Any]:
        """These rows as fields of `Settings`."""
        image = self.image.value
        return {
            "layers": () if image is None else (image, *self.channels.value),
            "axes": self._roles() or None,
            "current_slice": bool(self.axes) and self.current_slice.value,
            "level": self.level.value or 0,
            "fourth_channel": self.fourth.value if self._has_fourth else None,
            "depth": self.depth_map.value,
            "mask": self.mask.value,
            "seeds": self.seeds.value,
            "boundaries": self.boundaries.value if self.boundaries.enabled else None,
        }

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
        self._watched = image
        self.channels.value = []
        self.channels.reset_choices()
        self._show_axes(())
        self.depth_map.value = next(filter(self._is_depth, reversed(self._viewer.layers)), None)
        self._on_layer_changed()
        if self.level.choices:
            self.level.value = 0
        self.current_slice.value = False
        self._filling = False
        self._tell()

    def _is_depth(self, layer: Any) -> bool:
        image = self.image.value
        return (
            isinstance(layer, Image | Labels)
            and _is_named_depth(layer)
            and image is not None
            and layer is not image
            and tuple(layer.data.shape) == tuple(image.data.shape[: image.ndim])
        )

    def _on_inserted(self, event: Any) -> None:
        if self.depth_map.value is None and self._is_depth(event.value):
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
            guess = guess_roles(image, has_depth=self.depth_map.value is not None)
        if guess != self._guess and (self._roles() == self._guess or len(guess) != len(self.axes)):
            self._show_axes(guess)
        self.current_slice.visible = bool(guess)
        self._show_fourth(again=filling)
        self._offer_calibration()
        self._filling = filling
        self._tell()

    def _show_axes(self, roles: tuple[str, ...]) -> None:
        for box in self.axes:
            self.remove(box)
        image, self._guess, self.axes = self.image.value, roles, []
        for axis, value in enumerate(roles):
            name = str(image.axis_labels[axis])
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
        image, roles = self.image.value, self._roles() or (SPACE, SPACE)
        had_fourth = not again and self._has_fourth
        self._has_fourth = image is not None and channel_count(image, roles) == 4
        self.fourth.visible = self._has_fourth
        if self._has_fourth and not had_fourth:
            self.fourth.value = guess_fourth_channel(image, roles)

    def _offer_calibration(self) -> None:
        image = self.image.value
        file = source_file(image) if image is not None and (image.scale == 1).all() else None
        self.calibrate.visible = offered = bool(file and file.spacing and file_axes(image, file))
        if file and file.spacing and offered:
            sizes = " × ".join(f"{size:.4g}" for size in file.spacing)
            self.calibrate.tooltip = (
                f"Set the layer's scale to {sizes} {html.escape(file.unit or '')}"
            )

    def _calibrate(self) -> None:
        image = self.image.value
        file, step = source_file(image), self._viewer.dims.current_step
        for layer in self._viewer.layers if file else ():
            is_sibling = isinstance(layer, Image) and layer.source.path == image.source.path
            if file and is_sibling and (axes := file_axes(layer, file)):
                for name, value in file_placement(file, axes).items():
                    setattr(layer, name, value)
        self._viewer.dims.current_step = step
        self._viewer.reset_view()
