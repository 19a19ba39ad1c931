"""How a layer's axes divide it into frames, and where each frame lies in the result."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.components import Dims
from napari.layers import Image, Layer

from ..common import pixel_size, placement
from .roles import CHANNEL, EACH, ROLES, SPACE, TIME

Index = tuple[Any, ...]
"""An entry for each axis of the layer: a slice for space and channels, else a number."""


class Layout:
    """A layer's geometry at one level. It keeps no layer, so a worker thread may use it.

    With `dims`, only the slice that the viewer shows is a frame.
    """

    def __init__(
        self, layer: Image, roles: Sequence[str], level: int = 0, dims: Dims | None = None
    ) -> None:
        _check_roles(layer, roles)
        levels = len(layer.level_shapes)
        if isinstance(level, bool) or level not in range(levels):
            raise ValueError(f"level must be 0 to {levels - 1} for {layer.name}, not {level!r}")
        self.roles, self.level = tuple(roles), level
        self.shape = tuple(int(n) for n in layer.level_shapes[level][: layer.ndim])
        self.to_world = pixels_to_world(layer, level)
        self.channel = roles.index(CHANNEL) if CHANNEL in roles else None
        self.fixed = {} if dims is None else self._hidden_axes(dims)

        def axes(role: str) -> tuple[int, ...]:
            return tuple(i for i, x in enumerate(roles) if x == role and i not in self.fixed)

        self.space, self.each = axes(SPACE), axes(EACH)
        self.time = next(iter(axes(TIME)), None)
        if len(self.space) not in (2, 3):
            raise ValueError(
                f'2 or 3 axes must have the role "space"{"" if dims is None else " and be on show"}'
                f", not {len(self.space)}: change the axes' roles"
            )
        self.spatial_shape = tuple(self.shape[axis] for axis in self.space)
        sizes, self.unit = pixel_size(layer, self.space)
        factors = layer.downsample_factors[level][list(self.space)]
        self.spacing = tuple(float(x) for x in sizes * factors)

        # napari lines layers up by their last axes. So only a leading channel axis can be left
        # out of a result; any other stays, one pixel long and as thick as all the channels.
        self.kept = tuple(range(self.channel == 0, layer.ndim))
        self.result_shape = tuple(1 if i == self.channel else self.shape[i] for i in self.kept)
        self.image_placement = placement(layer, level=level)
        self.placement = placement(layer, self.kept, level=level)
        if self.channel:
            scale, count = self.placement["scale"], self.shape[self.channel]
            self.placement["translate"][self.channel] += scale[self.channel] * (count - 1) / 2
            scale[self.channel] *= count

    def _hidden_axes(self, dims: Dims) -> dict[int, int]:
        ndim = len(self.shape)
        shown = [axis - (dims.ndim - ndim) for axis in dims.displayed]
        pixel = np.linalg.solve(self.to_world, [*dims.point[-ndim:], 1])
        return {
            axis: int(np.clip(np.rint(pixel[axis]), 0, self.shape[axis] - 1))
            for axis, role in enumerate(self.roles)
            if role != CHANNEL and not (role == SPACE and axis in shown)
        }

    def series(self) -> list[list[Index]]:
        """Every frame, grouped into runs through time. Without time each run has one frame."""
        times = (
            [{}] if self.time is None else [{self.time: t} for t in range(self.shape[self.time])]
        )
        return [
            [self._index(dict(zip(self.each, place, strict=True)) | time) for time in times]
            for place in itertools.product(*(range(self.shape[axis]) for axis in self.each))
        ]

    def _index(self, place: dict[int, int]) -> Index:
        place = self.fixed | place
        return tuple(place.get(axis, slice(0, n)) for axis, n in enumerate(self.shape))

    @property
    def frame_count(self) -> int:
        axes = self.each if self.time is None else (*self.each, self.time)
        return math.prod(self.shape[axis] for axis in axes)

    @property
    def frame_axes(self) -> tuple[int, ...]:
        """The result's axes that are not space, with time first."""
        axes = [axis for axis in self.kept if axis not in self.space]
        return tuple(map(self.kept.index, sorted(axes, key=lambda i: self.roles[i] != TIME)))

    def target(self, frame: Index) -> Index:
        """Where a frame's labels go in the result."""
        return tuple(0 if axis == self.channel else frame[axis] for axis in self.kept)

    def within(self, frame: Index, window: Sequence[slice]) -> Index:
        """The part of a frame that has a slice along each space axis."""
        parts = dict(zip(self.space, window, strict=True))
        return tuple(parts.get(axis, entry) for axis, entry in enumerate(frame))

    def count_for(self, diameter: float, pixels: int) -> int:
        """How many discs or balls of this diameter have the size of that many pixels."""
        size = math.pi * (diameter**2 / 4 if len(self.space) == 2 else diameter**3 / 6)
        return max(round(min(pixels * math.prod(self.spacing) / size, pixels)), 1)

    def diameter_for(self, count: int) -> float:
        """The diameter that gives this count on a whole frame."""
        size = math.prod(self.spatial_shape) * math.prod(self.spacing) / count / math.pi
        return math.sqrt(4 * size) if len(self.space) == 2 else math.cbrt(6 * size)


def pixels_to_world(layer: Layer, level: int = 0) -> Any:
    """The homogeneous matrix from the pixels of a level to the world."""
    factors = np.asarray(layer.downsample_factors[level] if level else np.ones(layer.ndim))
    first = (factors - 1) / 2
    origin = np.asarray(layer.data_to_world(first))
    matrix = np.eye(layer.ndim + 1)
    matrix[:-1, -1] = origin
    for axis, step in enumerate(np.diag(factors)):
        matrix[:-1, axis] = layer.data_to_world(first + step) - origin
    return matrix


def _check_roles(layer: Image, roles: Sequence[str]) -> None:
    if len(roles) != layer.ndim or not set(roles) <= set(ROLES):
        raise ValueError(
            f"axes must give one of {ROLES} for each of the {layer.ndim} axes of {layer.name}"
            f"{' (its colours are no axis)' * layer.rgb}, not {roles!r}"
        )
    for role in (CHANNEL, TIME):
        if roles.count(role) > 1:
            raise ValueError(f'only one of the axes can have the role "{role}"')
    if layer.rgb and CHANNEL in roles:
        raise ValueError(
            f'the colours of {layer.name} are its channels, so none of its axes can be "channel"'
        )
