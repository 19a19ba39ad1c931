"""What superpixels are judged against: the images, and a ground truth if there is one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from magicgui.widgets import CheckBox
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer

from ...comparison.cases import Case, blame, case_of
from ...core.labels import colours_as_labels
from ...core.typing import Array
from ...pipeline.picture import Picture
from ..common.forms import Fold, side_by_side
from ..common.pickers import LayerPicker
from ..layers.chooser import ImageChooser
from ..layers.families import is_truth
from ..layers.geometry import LayerIndex, full_resolution, shape_of, within
from ..layers.label_frames import image_under
from ..layers.metadata import MATCHED, role
from ..layers.scenes import scene_at

_TRUTH_ROLES = (None, "annotation", "carried", "classes", "objects", "figure")


class FrameCase(NamedTuple):
    """A frame to score, not yet read. Any thread may read it."""

    target: LayerIndex  # of the frame in the labels
    picture: Picture  # without the padding that a stack of several sizes has
    read_truth: Callable[[LayerIndex], Array | None] | None
    zero_is_unlabelled: bool

    @property
    def unpadded(self) -> LayerIndex:
        return within(self.target, self.picture.shape)

    def read(self) -> Case | None:
        """None if there is a truth, but it leaves this frame out."""
        with blame(self.picture.name):
            if self.read_truth is None:
                return case_of(self.picture.loaded(), [])
            truth = self.read_truth(self.unpadded)
            if truth is None or (self.zero_is_unlabelled and not truth.any()):
                return None
            scored = truth != 0 if self.zero_is_unlabelled else None
            return case_of(self.picture.loaded(), [truth], scored)


class Reference(ImageChooser):
    """Pickers for the image and the ground truth."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.truth = LayerPicker(
            viewer,
            (Labels, Image),  # napari opens most files of labels as images
            accept=lambda layer: role(layer) in _TRUTH_ROLES,
            prefer=is_truth,
            optional=True,
            label="Ground truth",
            tooltip="The true segments: one value, or one colour, for each",
        )
        self.unlabelled = CheckBox(
            text="Its 0 means unlabelled",
            tooltip="Leave those pixels out. Otherwise 0 is a segment, such as the background",
        )
        self.one_frame = CheckBox(
            text="This frame only", tooltip="Otherwise every frame is scored, and their mean"
        )
        self.rows.append(self.truth)
        self.append(side_by_side(self.unlabelled, self.one_frame))
        self.append(Fold("Channels, depth and options", self.more))
        viewer.dims.events.ndim.connect(self._offer_one_frame)
        self._offer_one_frame()
        self.truth.changed.connect(self._on_truth)
        self._on_truth()

    def follow(self, labels: Labels | None) -> None:
        """Choose the image that goes with these superpixels."""
        if labels is not None and (image := image_under(self.viewer, labels)).layers:
            self.choice.choose(image)
            self.choice.leave_out(self.truth.value)

    def _offer_one_frame(self) -> None:
        self.one_frame.visible = self.viewer.dims.ndim > 2

    def _on_truth(self) -> None:
        truth = self.truth.value
        self.unlabelled.enabled = truth is not None
        self.unlabelled.value = truth is not None and role(truth) in ("annotation", "carried")
        self.choice.leave_out(truth)

    def cases(
        self, picture: Picture, shape: tuple[int, ...], targets: list[LayerIndex], shown: LayerIndex
    ) -> list[FrameCase]:
        """The frames to score. `targets` place each of a picture's in labels of this shape."""
        truth = self.truth.value
        read_truth = None if truth is None else _truth_reader(truth, shape, shown)
        return [
            FrameCase(target, scene_at(picture, frame), read_truth, self.unlabelled.value)
            for frame, target in zip(picture.frames(), targets, strict=True)
            if target == shown or not self.one_frame.value
        ]


def _truth_reader(
    layer: Layer, shape: tuple[int, ...], any_frame: LayerIndex
) -> Callable[[LayerIndex], Array | None]:
    """A reader of a truth that has the axes of labels of this shape, their long ones, or space."""
    data, name, is_rgb = full_resolution(layer), layer.name, getattr(layer, "rgb", False)
    matched = layer.metadata.get(MATCHED)  # the files of a folder of truths
    every = list(range(len(shape)))
    space = [axis for axis in every if isinstance(any_frame[axis], slice)]
    long = [axis for axis in every if shape[axis] > 1 or axis in space]
    for axes in (every, long, space):
        if shape_of(layer) == tuple(shape[axis] for axis in axes):
            break
    else:
        raise ValueError(
            f"The ground truth {name} has shape {data.shape}, but the labels have {shape}. "
            "Choose one with a value for each pixel."
        )

    def read(frame: LayerIndex) -> Array | None:
        index = tuple(frame[axis] for axis in axes)
        if matched is not None and isinstance(index[0], int) and not matched["files"][index[0]]:
            return None
        truth = np.asarray(data[index])
        return colours_as_labels(truth, name) if is_rgb else truth

    return read
