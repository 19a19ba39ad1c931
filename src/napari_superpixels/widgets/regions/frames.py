"""A label layer and its images, as the 2-D or 3-D frames that the region functions take."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Image, Labels

from ...core.labels import Array, match_channel_axis, number
from ...core.metrics import guess_background
from ...core.regions.inputs import named_channels
from ..common import full_resolution, pixel_size, role

Index = tuple[Any, ...]


class Plane(NamedTuple):
    """One channel of a layer's data."""

    data: Any
    axis: int | None = None
    channel: int = 0
    label_axes: int = 0
    """1 if the labels have an axis in the place of the channels."""

    def read(self, frame: Index) -> Array:
        if self.axis is not None:
            frame = (*frame[: self.axis], self.channel, *frame[self.axis + self.label_axes :])
        return np.asarray(self.data[frame])


class Frames:
    """Holds arrays and no layer, so a worker thread may use it. It reads only what is asked for."""

    def __init__(
        self,
        labels: Labels,
        frame_axes: Sequence[int],
        images: Sequence[Image] = (),
        depth: Image | None = None,
    ) -> None:
        self.data = full_resolution(labels)
        self.shape = tuple(self.data.shape)
        self.frame_axes = tuple(frame_axes)
        self.space_axes = tuple(i for i in range(len(self.shape)) if i not in self.frame_axes)
        self.spacing, self.unit = pixel_size(labels, self.space_axes)
        self._is_foreign = role(labels) is None
        self.is_rgb = len(images) == 1 and images[0].rgb
        self._channels = {
            name: plane for image in images for name, plane in self._planes(image).items()
        }
        self._depth = None
        if depth is not None:
            # A depth layer of several channels is RGB-D, with depth last.
            name, self._depth = list(self._planes(depth).items())[-1]
            self._channels.pop(name, None)

    @classmethod
    def fit(cls, labels: Labels, image: Image) -> bool:
        """Whether the image has a value for each pixel of the labels."""
        try:
            cls(labels, (), [image])
        except ValueError:
            return False
        return True

    def _planes(self, image: Image) -> dict[str, Plane]:
        for data in image.data if image.multiscale else [image.data]:
            shape = tuple(data.shape)
            if not image.rgb and (axis := self._collapsed_axis(shape)) is not None:
                return {f"{image.name} {i}": Plane(data, axis, i, 1) for i in range(shape[axis])}
            try:
                axis = match_channel_axis(shape, self.shape) if not image.rgb else len(shape) - 1
            except ValueError:
                continue
            if axis is None:
                return {image.name: Plane(data)}
            if shape[:axis] + shape[axis + 1 :] == self.shape:
                names = "RGBA"[: shape[axis]] if image.rgb else range(shape[axis])
                return {
                    f"{image.name} {name}": Plane(data, axis, i) for i, name in enumerate(names)
                }
        raise ValueError(
            f"The image {image.name} has shape {full_resolution(image).shape}, which does not fit "
            f"labels of shape {self.shape}. Choose the image that the labels were made from."
        )

    def _collapsed_axis(self, shape: tuple[int, ...]) -> int | None:
        """The labels of a (Z, C, Y, X) image keep its axis of channels, one pixel long."""
        if len(shape) != len(self.shape):
            return None
        unlike = [axis for axis, length in enumerate(shape) if length != self.shape[axis]]
        fits = len(unlike) == 1 and self.shape[unlike[0]] == 1 and unlike[0] < len(shape) - 2
        return unlike[0] if fits else None

    def all(self) -> list[Index]:
        """The index of every frame."""
        lengths = [n if axis in self.frame_axes else 1 for axis, n in enumerate(self.shape)]
        return [self.at(pixel) for pixel in np.ndindex(*lengths)]

    def at(self, point: Sequence[float]) -> Index:
        """The index of the frame nearest to a point in data coordinates."""
        pixel = np.clip(np.rint(point), 0, np.subtract(self.shape, 1)).astype(int).tolist()
        return tuple(i if axis in self.frame_axes else slice(None) for axis, i in enumerate(pixel))

    def labels(self, frame: Index) -> Array:
        return np.asarray(self.data[frame])

    def background(self, labels: Array) -> int | None:
        """The label of a frame that is no region; None if another tool counted from 0."""
        return guess_background(labels) if self._is_foreign else 0

    def regions(self, frame: Index) -> tuple[Array, Callable[[Array], Array]]:
        """Labels in which 0 is no region, and a function that gives back the layer's own ids."""
        labels = self.labels(frame)
        if labels.all() or self.background(labels) == 0:
            return labels, lambda ids: ids
        codes, values = number(labels)
        return codes + 1, lambda ids: values[ids - 1]

    def channels(self, frame: Index) -> dict[str, Array]:
        return {name: plane.read(frame) for name, plane in self._channels.items()}

    def depth(self, frame: Index) -> Array | None:
        return None if self._depth is None else self._depth.read(frame)

    def channels_with_depth(self, frame: Index) -> dict[str, Array]:
        shape = np.broadcast_to(0, self.shape)[frame].shape
        return named_channels(self.channels(frame), shape, depth=self.depth(frame))

    def within(self, frame: Index, box: Sequence[slice]) -> Index:
        """The part of a frame that has a slice along each space axis."""
        sides = dict(zip(self.space_axes, box, strict=True))
        return tuple(sides.get(axis, entry) for axis, entry in enumerate(frame))
