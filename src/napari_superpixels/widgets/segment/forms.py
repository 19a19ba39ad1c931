"""The Segment widget's rows: what to segment, and with which method, size and options."""

from dataclasses import replace
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, LineEdit, SpinBox
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points, Shapes
from psygnal import Signal

from ... import core
from ...core.options import CENTROID, INIT, N_SEGMENTS, RNG, SEARCH, Option, tuning_options
from ...pipeline.segmenting.recipe import METHOD, Recipe
from ..common.forms import Fold, Form, Note, side_by_side
from ..common.pickers import LayerPicker
from ..layers.chooser import ImageChooser
from ..layers.metadata import is_users, role
from ..layers.pictures import LayerImage
from .request import CENTRES, DENSITY, DEPTH, MEAN

COUNT, DIAMETER = "count", "diameter"
_LARGEST = 2**31 - 1
_METHODS_HELP = (
    "imslic: the fastest; small regions where the image is busy\n"
    "ssgd: regions of about equal size\n"
    "adaptive: the most accurate; has a live count slider"
)
_EXTRAS = {
    MEAN: ("Mean colour", "The image with each superpixel in its mean value"),
    CENTRES: ("Centres", 'As Points, or as Tracks if an axis has the role "time"'),
    DENSITY: ("Content density", "What IMSLIC shares out equally: 1 where the image is flat"),
    DEPTH: ("Filled depth", "The depth map, with its holes filled along the image's edges"),
}
_PUBLISHED = (INIT, CENTROID, SEARCH, RNG)


class InputsForm(ImageChooser):
    """The image, the part of it, and the layers that guide the method."""

    edited = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer, only_doubts=False)
        self.level = ComboBox(label="Level", tooltip="The level of the multiscale layer to segment")
        self.current_slice = CheckBox(
            text="Current slice only", tooltip="Segment only what the viewer shows now"
        )
        self.mask = LayerPicker(
            viewer,
            (Labels, Shapes, Image),
            accept=lambda layer: role(layer) != "superpixels",
            optional=True,
            label="Mask",
            tooltip="Segment only what is painted or enclosed",
        )
        self.tissue = CheckBox(text="Tissue only", tooltip="Leave out a slide's empty background")
        self.seeds = LayerPicker(
            viewer,
            Points,
            optional=True,
            label="Seeds",
            tooltip="One superpixel grows from each point",
        )
        self.boundaries = LayerPicker(
            viewer,
            (Image, Labels),
            accept=_is_map,
            optional=True,
            label="Boundaries",
            tooltip="Membrane probabilities, say. For the adaptive method",
        )
        guides = [self.mask, self.tissue, self.seeds, self.boundaries]
        self.rows.append(self.level)
        self.append(self.current_slice)
        self.more.extend(guides)

        for widget in (self.level, self.current_slice, *guides):
            widget.changed.connect(lambda: self.edited.emit())
        self.choice.switched.connect(self._forget_last_image)
        self.choice.changed.connect(self._on_image)
        self._on_image()

    def chosen(self) -> LayerImage:
        """What these rows say."""
        return replace(
            self.image,
            current_slice=len(self.axes) > 0 and self.current_slice.value,
            level=self.level.value or 0,
            mask=self.mask.value,
            seeds=self.seeds.value,
            boundaries=self.boundaries.value if self.boundaries.enabled else None,
        )

    def _forget_last_image(self) -> None:
        for picker in (self.mask, self.seeds, self.boundaries):
            picker.show_choice(None)
        with self.level.changed.blocked(), self.current_slice.changed.blocked():
            self.level.choices, self.current_slice.value = [], False

    def _on_image(self) -> None:
        layer = self.choice.layer
        shapes = [] if layer is None else [shape[: layer.ndim] for shape in layer.level_shapes]
        with self.level.changed.blocked():
            self.level.choices = [
                (f"{level}: {' × '.join(map(str, shape))}", level)
                for level, shape in enumerate(shapes)
            ]
        self.level.visible = len(shapes) > 1
        self.current_slice.visible = len(self.axes) > 0
        self.edited.emit()


def _is_map(layer: Any) -> bool:
    return is_users(layer) and not getattr(layer, "rgb", False)


class MethodForm(Form):
    """The method's rows. `more` holds its options, and `extras_form` the extra layers.

    `published` is a fold with the options that give IMSLIC as its paper has it.
    """

    edited = Signal()

    def __init__(self) -> None:
        self.method = ComboBox(
            choices=list(core.METHODS), value=METHOD, label="Method", tooltip=_METHODS_HELP
        )
        self.size_by = ComboBox(
            choices=(COUNT, DIAMETER),
            tooltip="How many superpixels there are, or how wide a typical one is",
        )
        self.n_segments = _editor(N_SEGMENTS)
        self.diameter = FloatSpinBox(min=0, max=1e12, tooltip="In the unit of the pixel size")
        self.diameter.native.setDecimals(4)
        self.diameter.visible = False
        self.size_row = side_by_side(self.size_by, self.n_segments, self.diameter, label="Size")
        super().__init__([self.method, self.size_row])

        options = {
            option.name: option
            for method in core.METHODS.values()
            for option in tuning_options(method)
        }
        self.editors = {name: _editor(option) for name, option in options.items()}
        self.weights = LineEdit(
            label="channel weights",
            tooltip="A number for each channel, such as 1, 1, 0.5, in the order of the layers",
        )
        self.weights.native.setPlaceholderText("equal")
        usual = [self.editors[name] for name in options if options[name] not in _PUBLISHED]
        self.more = Form([*usual, self.weights])
        about = Note("The paper's IMSLIC is random, lmds and window. It is far slower.")
        rows = Form([self.editors[option.name] for option in _PUBLISHED])
        self.published = Fold("Published variant", Form([about, rows], labels=False))
        self.extras = {
            key: CheckBox(text=text, tooltip=tooltip) for key, (text, tooltip) in _EXTRAS.items()
        }
        self.extras_form = Form(list(self.extras.values()), labels=False)

        self.method.changed.connect(self._show_options)
        self.size_by.changed.connect(self._show_size)
        for widget in (self.method, *self.editors.values(), self.weights, *self.extras_form):
            widget.changed.connect(lambda: self.edited.emit())
        self._show_options()

    def chosen_extras(self) -> tuple[str, ...]:
        return tuple(key for key, box in self.extras.items() if box.value)

    def recipe(self) -> Recipe:
        """What these rows say. Options at their defaults are left out."""
        options = {}
        for option in tuning_options(core.METHODS[self.method.value]):
            if self.editors[option.name].value != option.default:
                options[option.name] = self.editors[option.name].value
        if words := self.weights.value.replace(",", " ").split():
            try:
                options["channel_weights"] = [float(word) for word in words]
            except ValueError:
                raise ValueError("channel weights must be numbers, such as 1, 1, 0.5") from None
        diameter = self.diameter.value if self.size_by.value == DIAMETER else None
        return Recipe(self.method.value, self.n_segments.value, diameter, options)

    def _show_options(self) -> None:
        offered = [option.name for option in tuning_options(core.METHODS[self.method.value])]
        for name, editor in self.editors.items():
            editor.visible = name in offered
        self.published.visible = CENTROID.name in offered

    def _show_size(self) -> None:
        self.n_segments.visible = self.size_by.value == COUNT
        self.diameter.visible = self.size_by.value == DIAMETER


def _editor(option: Option) -> Any:
    label = option.name.replace("_", " ")
    common = {"value": option.default, "label": label, "tooltip": option.help}
    if option.choices:
        return ComboBox(choices=option.choices, **common)
    if isinstance(option.default, bool):
        return CheckBox(**common)
    if isinstance(option.default, int):
        return SpinBox(min=int(option.low), max=int(min(option.high, _LARGEST)), **common)
    return FloatSpinBox(min=option.low, max=min(option.high, 1e6), **common)
