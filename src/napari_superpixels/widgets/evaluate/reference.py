"""What superpixels are judged against: the images, and a ground truth if there is one."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, Container, Widget
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer

from ...core.grid.jit import Array
from ...core.labels import colours_as_labels
from ..common import LayerPicker
from ..layers.families import channels_of, is_depth_map
from ..layers.frames import images_under
from ..layers.geometry import full_resolution
from ..layers.layout import Index
from ..layers.metadata import role
from ..layers.pickers import images_picker

TruthReader = Callable[[], tuple[list[Array], Array | None]]
"""Returns the truths, none or one, and the pixels to score. Any thread may call it."""

_USERS_ROLES = (None, "annotation", "carried", "classes", "objects", "figure")


def _is_named_truth(layer: Layer) -> bool:
    return bool(re.search("truth|(?<![a-z])gt(?![a-z])", layer.name.lower()))


class Reference(Container[Widget]):
    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self._suggested: list[Image] = []
        self._followed: Labels | None = None
        self.images = images_picker(viewer)
        self.truth = LayerPicker(
            viewer,
            (Labels, Image),  # napari opens most files of labels as images
            accept=lambda layer: role(layer) in _USERS_ROLES,
            prefer=_is_named_truth,
            optional=True,
            label="Ground truth",
            tooltip="The true segments: one value, or one colour, for each",
        )
        self.unlabelled = CheckBox(
            text="Its 0 means unlabelled",
            tooltip="Leave those pixels out. Otherwise 0 is a segment, such as the background",
        )
        super().__init__(widgets=[self.images, self.truth, self.unlabelled])
        self.margins = (0, 0, 0, 0)
        self.truth.changed.connect(self._on_truth)
        viewer.layers.events.inserted.connect(self._suggest_images, position="last")
        self._on_truth()

    def follow(self, labels: Labels | None) -> None:
        """Suggest the images that go with these superpixels."""
        self._followed = labels
        self._suggest_images()

    def reading(self) -> dict[str, Any]:
        """How the chosen images were read for the followed superpixels, as fields of `Choice`."""
        if self._followed is None:
            return {}
        images, _, reading = images_under(self.viewer, self._followed)
        return reading if set(images) == set(self.images.value) else {}

    def _on_truth(self) -> None:
        truth = self.truth.value
        self.unlabelled.enabled = truth is not None
        self.unlabelled.value = truth is not None and role(truth) in ("annotation", "carried")
        self._suggest_images()

    def _suggest_images(self) -> None:
        chosen, offered = self.images.value, self.images.choices
        if chosen and chosen != [layer for layer in offered if layer in self._suggested]:
            return  # the user's own choice
        images = [] if self._followed is None else images_under(self.viewer, self._followed)[0]
        others: list[Any] = [x for x in offered if x is not self.truth.value]
        if not images or self.truth.value in images:
            last = sorted(others, key=lambda layer: not is_depth_map(layer))[-1:]
            images = channels_of(self.viewer, last[0]) if last else []
        self._suggested = [layer for layer in others if layer in images]
        if chosen != self._suggested:
            self.images.value = self._suggested

    def truth_reader(self, shape: tuple[int, ...], frame: Index) -> TruthReader:
        """A reader of the truth for one frame of labels that have this shape."""
        layer, unlabelled = self.truth.value, self.unlabelled.value
        if layer is None:
            return lambda: ([], None)
        data, name, rgb = full_resolution(layer), layer.name, getattr(layer, "rgb", False)
        index = _truth_index(tuple(data.shape[: layer.ndim]), shape, frame)
        if index is None:
            raise ValueError(
                f"The ground truth {name} has shape {data.shape}, but the superpixels have "
                f"{shape}. Choose one with a value for each pixel."
            )

        def read() -> tuple[list[Array], Array | None]:
            truth = np.asarray(data[index])
            truth = colours_as_labels(truth, name) if rgb else truth
            if unlabelled and not truth.any():
                raise ValueError(f"The ground truth {name} has no labelled pixel here.")
            return [truth], truth != 0 if unlabelled else None

        return read


def _truth_index(truth: tuple[int, ...], labels: tuple[int, ...], frame: Index) -> Index | None:
    """A truth has every axis of the labels, or those longer than 1, or those of one frame."""
    every = range(len(labels))
    space = [axis for axis in every if isinstance(frame[axis], slice)]
    for axes in (every, [axis for axis in every if labels[axis] > 1 or axis in space], space):
        if truth == tuple(labels[axis] for axis in axes):
            return tuple(frame[axis] for axis in axes)
    return None
