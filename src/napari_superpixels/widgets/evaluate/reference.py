"""What superpixels are judged against: the images, and a ground truth if there is one."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from magicgui.widgets import CheckBox
from napari.components import ViewerModel
from napari.layers import Image, Labels

from ...comparison.cases import Case, case_of
from ...comparison.runs import blame
from ...core.labels import colours_as_labels
from ...core.typing import Array
from ...pipeline.picture import FrameIndex, Picture
from ..common import Fold, LayerPicker, side_by_side
from ..layers.chooser import ImageChooser
from ..layers.families import is_truth
from ..layers.geometry import full_resolution
from ..layers.label_frames import image_under
from ..layers.layout import LayerIndex, within
from ..layers.metadata import MATCHED, role
from ..layers.stacks import scene_at

TruthReader = Callable[[], tuple[list[Array], Array | None] | None]
"""Returns the truths, none or one, and the pixels to score; or None if the truth leaves this frame
out. Any thread may call it."""

_USERS_ROLES = (None, "annotation", "carried", "classes", "objects", "figure")


class FrameCase(NamedTuple):
    """A frame to score, not yet read. Any thread may read it."""

    target: LayerIndex  # of the frame in the labels
    picture: Picture  # without the padding that a stack of several sizes has
    read_truth: TruthReader

    @property
    def own_part(self) -> LayerIndex:
        return within(self.target, self.picture.shape)

    def read(self) -> Case | None:
        """None if the truth leaves this frame out."""
        with blame(self.picture.name):
            if (read := self.read_truth()) is None:
                return None
            truths, scored = read
            box = tuple(map(slice, self.picture.shape))
            scored = None if scored is None else scored[box]
            return case_of(self.picture.loaded(), [truth[box] for truth in truths], scored)


class Reference(ImageChooser):
    """Pickers for the image and the ground truth."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.truth = LayerPicker(
            viewer,
            (Labels, Image),  # napari opens most files of labels as images
            accept=lambda layer: role(layer) in _USERS_ROLES,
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
        self,
        picture: Picture,
        shape: tuple[int, ...],
        indices: Mapping[FrameIndex, LayerIndex],
        shown: LayerIndex,
    ) -> list[FrameCase]:
        """The frames to score. `indices` place each of a picture's in labels of this shape."""
        return [
            FrameCase(index, scene_at(picture, frame), self.truth_reader(shape, index))
            for frame, index in indices.items()
            if index == shown or not self.one_frame.value
        ]

    def truth_reader(self, shape: tuple[int, ...], frame: LayerIndex) -> TruthReader:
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

        matched = layer.metadata.get(MATCHED)  # the files of a folder of truths
        if matched is not None and isinstance(index[0], int) and not matched["files"][index[0]]:
            return lambda: None

        def read() -> tuple[list[Array], Array | None] | None:
            truth = np.asarray(data[index])
            truth = colours_as_labels(truth, name) if rgb else truth
            if unlabelled and not truth.any():
                return None
            return [truth], truth != 0 if unlabelled else None

        return read


def _truth_index(
    truth: tuple[int, ...], labels: tuple[int, ...], frame: LayerIndex
) -> LayerIndex | None:
    """The index of a frame in a truth that has the labels' axes, the long ones, or a frame's."""
    every = range(len(labels))
    space = [axis for axis in every if isinstance(frame[axis], slice)]
    for axes in (every, [axis for axis in every if labels[axis] > 1 or axis in space], space):
        if truth == tuple(labels[axis] for axis in axes):
            return tuple(frame[axis] for axis in axes)
    return None
