"""The method, the size of the superpixels, and the method's own options."""

from typing import Any

from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, LineEdit, SpinBox
from psygnal import Signal

from ... import core
from ...core.options import CENTROID, INIT, N_SEGMENTS, RNG, SEARCH, Option, tuning_options
from ...pipeline.segmenting.recipe import METHOD, Recipe
from ..common import Fold, Form, Note, side_by_side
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
