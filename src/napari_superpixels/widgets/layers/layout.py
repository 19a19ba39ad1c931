"""Where a picture's axes and frames lie in a layer, and in a result over it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import zarr
from napari.layers import Layer

from ...core.image.limits import memory_limit
from ...files.axes import POSITION
from ...pipeline.picture import FrameIndex, Picture, sliceable
from .geometry import Transforms, full_resolution, transforms_of

LayerIndex = tuple[Any, ...]
"""An entry for each axis of a layer: a slice, or a number."""


class Layout:
    """Maps a picture's axes to a layer's. It holds no layer, so any thread may use it.

    `letters` name the layer's axes. Those in `fixed` are held at a pixel, and the picture has none.
    """

    def __init__(
        self, layer: Layer, letters: str, fixed: Mapping[int, int], picture: Picture
    ) -> None:
        self.letters, self.fixed = letters, dict(fixed)
        self.channel = letters.index("C") if "C" in letters else None
        free = [i for i in range(len(letters)) if i != self.channel and i not in fixed]
        self.order = sorted(free, key=lambda i: "PTZYX".index(letters[i]))  # as in the picture
        self.space = self.order[-len(picture.space) :]
        self.full_shape = tuple(full_resolution(layer).shape[: len(letters)])
        shape, self.zoom = np.array(self.full_shape), np.ones(len(letters))
        shape[self.order] = picture.shape
        if picture.zoom:
            self.zoom[self.order[-len(picture.zoom) :]] = picture.zoom
        self.shape = tuple(shape.tolist())
        # napari lines layers up by their last axes. So only a leading channel axis can be left
        # out of a result; any other stays, one pixel long and as thick as all the channels.
        self.kept = tuple(range(1 if self.channel == 0 else 0, len(letters)))
        self.result_shape = tuple(1 if i == self.channel else self.shape[i] for i in self.kept)
        self.result_axes = letters[self.kept[0] :]

    def place(self, image: Layer) -> Transforms:
        """What lays a result on the image."""
        place = transforms_of(image, self.kept, zoom=self.zoom)
        if self.channel:
            scale, count = place["scale"], self.shape[self.channel]
            place["translate"][self.channel] += scale[self.channel] * (count - 1) / 2
            scale[self.channel] *= count
        return place

    def place_with_channels(self, image: Layer) -> Transforms:
        return transforms_of(image, zoom=self.zoom)

    def index(self, entries: tuple[Any, ...]) -> LayerIndex:
        """The layer's index for entries along the picture's first axes, such as a frame's."""
        chosen = self.fixed | dict(zip(self.order, entries, strict=False))
        return tuple(chosen.get(axis, slice(0, n)) for axis, n in enumerate(self.shape))

    def target(self, frame: FrameIndex) -> LayerIndex:
        """Where a frame's labels go in the result."""
        index = self.index(frame)
        return tuple(0 if axis == self.channel else index[axis] for axis in self.kept)

    def frame_at(self, pixel: Any) -> FrameIndex:
        """The frame nearest to a point in the layer's pixels."""
        nearest = np.clip(np.rint(pixel), 0, np.subtract(self.shape, 1)).astype(int)
        return tuple(nearest[self.order[: -len(self.space)]].tolist())

    def to_result(self, labels: Any) -> Any:
        """All of a picture's labels, or a coarser copy of them, with the axes of the result."""
        frames = [self.shape[axis] for axis in self.order[: -len(self.space)]]
        shape = (*frames, *labels.shape[-len(self.space) :])
        if self.order == list(self.kept) and tuple(labels.shape) == shape:
            return labels
        labels = sliceable(labels).reshape(shape).transpose(np.argsort(self.order).tolist())
        labels = labels[tuple(slice(None) if axis in self.order else None for axis in self.kept)]
        at = [self.fixed.get(axis) for axis in self.kept]
        pads = [
            (0, 0) if i is None else (i, n - i - 1)
            for i, n in zip(at, self.result_shape, strict=True)
        ]
        return np.pad(labels, pads) if self.fixed else labels


def within(index: LayerIndex, shape: tuple[int, ...]) -> LayerIndex:
    """The index of a frame's first pixels, up to this shape."""
    lengths = iter(shape)
    return tuple(slice(0, next(lengths)) if isinstance(entry, slice) else entry for entry in index)


def name_space(letters: str, fixed: Mapping[int, int] | tuple[()] = ()) -> str:
    """The letters with the free axes of space called (Z), Y and X in order, and fixed ones P."""
    space = [i for i, letter in enumerate(letters) if letter in "ZYX" and i not in fixed]
    if len(space) not in (2, 3):
        wanted = 'have the role "space" and be on show' if fixed else 'have the role "space"'
        raise ValueError(f"2 or 3 axes must {wanted}, not {len(space)}: change the axes' roles")
    named = dict.fromkeys(fixed, POSITION) | dict(zip(space, "ZYX"[-len(space) :], strict=True))
    return "".join(named.get(axis, letter) for axis, letter in enumerate(letters))


def blank(shape: tuple[int, ...], dtype: Any) -> Any:
    """Zeros to fill frame by frame. What memory might not hold is kept compressed."""
    if np.prod(shape, dtype=float) * np.dtype(dtype).itemsize < min(memory_limit() / 8, 2**33):
        return np.zeros(shape, dtype)
    wide = [axis for axis, length in enumerate(shape) if length > 4][-2:]
    chunks = [min(n, 1024) if axis in wide else 1 for axis, n in enumerate(shape)]
    return zarr.create_array({}, shape=shape, chunks=tuple(chunks), dtype=dtype, fill_value=0)
