"""The image to segment, the part of it, and the layers that guide the method."""

from dataclasses import replace
from typing import Any

from magicgui.widgets import CheckBox, ComboBox
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points, Shapes
from psygnal import Signal

from ..common import LayerPicker
from ..layers.chooser import ImageChooser
from ..layers.families import is_users
from ..layers.layer_image import LayerImage
from ..layers.metadata import role


class InputsForm(ImageChooser):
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
