"""Layers that lie over the image, read on the image's own pixels: rasters, shapes and points."""

from typing import Any

import numpy as np
from napari.layers import Layer, Points, Shapes
from scipy import ndimage
from skimage.draw import polygon2mask

from ...core.grid.jit import Array
from .layout import Index, Layout, pixels_to_world

_ELLIPSE_VERTICES = 180


class Raster:
    """A depth map, mask or boundary map. It reads only the part that a frame needs.

    An array, or a layer of the image's size that was never moved or scaled, matches the image
    pixel for pixel. Any other layer counts where napari shows it.
    """

    def __init__(self, name: str, source: Any, image: Layer, layout: Layout) -> None:
        self._layout = layout
        is_layer = isinstance(source, Layer)
        if not is_layer:
            levels = [source if hasattr(source, "shape") else np.asarray(source)]
        elif getattr(source, "rgb", False):
            raise ValueError(f"{name} needs one value a pixel, but {source.name} is in colour")
        else:
            levels = list(source.data) if source.multiscale else [source.data]
        # The coarsest level that is still as fine as the image.
        level = max(i for i, x in enumerate(levels) if not i or x.shape[-1] >= layout.shape[-1])
        self._data = levels[level]
        self.dtype = np.dtype(self._data.dtype)
        unmoved = not is_layer or np.allclose(pixels_to_world(source), np.eye(source.ndim + 1))
        axes = _matching_axes(tuple(levels[0].shape), image, layout)
        if axes is not None and unmoved:
            steps = np.divide(self._data.shape, [layout.shape[axis] for axis in axes])
            self._matrix = np.eye(image.ndim + 1)[axes] * steps[:, None]
            self._matrix[:, -1] = (steps - 1) / 2
        elif is_layer and source.ndim <= image.ndim and not (unmoved and name != "mask"):
            self._matrix = _between(image, layout, source, level)
        else:
            raise ValueError(
                f"{name} has shape {tuple(levels[0].shape)}, which does not fit the image's "
                f"{tuple(image.level_shapes[0][: image.ndim].tolist())}"
            )

    def read(self, frame: Index) -> Array:
        """The values on a frame, or part of one; 0 beyond the layer's edge."""
        layout, linear = self._layout, self._matrix[:, :-1]
        start = np.array([x.start if isinstance(x, slice) else x for x in frame])
        size = np.array([x.stop - x.start if isinstance(x, slice) else 1 for x in frame])
        if layout.channel is not None and not linear[:, layout.channel].any():
            size[layout.channel] = 1
        origin, reach = linear @ start + self._matrix[:, -1], linear * (size - 1)
        low = np.floor(origin + np.minimum(reach, 0).sum(axis=1) + 0.5)
        high = np.floor(origin + np.maximum(reach, 0).sum(axis=1) + 0.5) + 1
        low, high = (np.clip(x, 0, self._data.shape).astype(int) for x in (low, high))
        part = np.asarray(self._data[tuple(map(slice, low, high))])
        same_shape = size[size > 1].tolist() == [n for n in part.shape if n != 1]
        if same_shape and np.allclose(linear[:, size > 1], np.eye(len(low))[:, high - low > 1]):
            values = part.reshape(size)
        elif not part.size:
            values = np.zeros(size, self.dtype)
        else:
            part = part.astype(np.float32) if part.dtype == np.float16 else part
            values = ndimage.affine_transform(
                part, linear, origin - low, tuple(size), order=0, mode="grid-constant"
            )
        if layout.channel is not None and size[layout.channel] > 1:
            values = values.max(axis=layout.channel)  # a mask painted on one channel serves all
        return values.reshape(size[list(layout.space)])


def _matching_axes(shape: tuple[int, ...], image: Layer, layout: Layout) -> list[int] | None:
    """The image's axes that an array of this shape has, at the finest level or the chosen one."""
    every = list(range(image.ndim))
    without_channel = [axis for axis in every if axis != layout.channel]
    for axes in (without_channel[-len(shape) :], every[-len(shape) :], list(layout.space)):
        for lengths in (layout.shape, image.level_shapes[0]):
            if len(shape) >= 2 and shape == tuple(lengths[axis] for axis in axes):
                return axes
    return None


def _between(image: Layer, layout: Layout, other: Layer, level: int = 0) -> Array:
    """The matrix from the image's homogeneous pixel coordinates to another layer's pixels."""
    rows = layout.to_world[-other.ndim - 1 :] * _unit_factors(image, other)[:, None]
    return np.linalg.solve(pixels_to_world(other, level), rows)[:-1]


def _unit_factors(image: Layer, other: Layer) -> Array:
    pairs = zip(image.units[-other.ndim :], other.units[-image.ndim :], strict=True)
    factors = [(1 * a).to(b).magnitude if a.is_compatible_with(b) else 1 for a, b in pairs]
    return np.array([*factors, 1])


def _to_image(coordinates: Any, other: Layer, image: Layer, layout: Layout) -> Array:
    """A layer's coordinates in the image's pixels, with NaN along the axes that it lacks."""
    shared = min(other.ndim, image.ndim)
    points = np.pad(np.asarray(coordinates, float), ((0, 0), (0, 1)), constant_values=1)
    world = (points @ pixels_to_world(other).T)[:, -shared - 1 :] / _unit_factors(image, other)
    pixels = np.full((len(points), image.ndim), np.nan)
    to_world = layout.to_world[-shared - 1 :, -shared - 1 :]
    pixels[:, -shared:] = np.linalg.solve(to_world, world.T).T[:, :-1]
    return pixels


def _slices(pixels: Array, axes: list[int]) -> dict[int, Array]:
    """Each row's slice along those of `axes` on which the rows are not all on the same slice."""
    columns = {axis: np.rint(pixels[:, axis]) for axis in axes}
    return {axis: column for axis, column in columns.items() if np.ptp(column) > 0}


class Outlines:
    """The inside of a Shapes layer's shapes, as a mask.

    Shapes that are all on one slice reach through the stack. Otherwise each keeps to its own.
    """

    dtype = np.dtype(bool)

    def __init__(self, shapes: Shapes, image: Layer, layout: Layout) -> None:
        self._layout = layout
        self._polygons = [
            _to_image(_ellipse(corners) if kind == "ellipse" else corners, shapes, image, layout)
            for corners, kind in zip(shapes.data, shapes.shape_type, strict=True)
            if kind not in ("line", "path")
        ]
        if not self._polygons:
            raise ValueError(
                f"the mask {shapes.name} encloses nothing: draw a rectangle, ellipse or polygon"
            )
        extents = np.nan_to_num([np.ptp(polygon, axis=0) for polygon in self._polygons])
        self._plane = np.flatnonzero((extents > 1e-3).any(axis=0)).tolist()
        if len(self._plane) != 2 or not set(self._plane) <= set(layout.space):
            raise ValueError(f"draw all the shapes of the mask {shapes.name} in one view of space")
        others = [i for i in range(image.ndim) if i not in (*self._plane, layout.channel)]
        self._slices = _slices(np.array([polygon[0] for polygon in self._polygons]), others)

    def read(self, frame: Index) -> Array:
        """The mask of a frame, or part of one."""
        spans = [
            np.arange(x.start, x.stop) if isinstance(x, slice) else np.array([x]) for x in frame
        ]
        space, plane = self._layout.space, self._plane
        mask = np.zeros([len(spans[axis]) for axis in space], bool)
        for number, polygon in enumerate(self._polygons):
            here = {axis: spans[axis] == column[number] for axis, column in self._slices.items()}
            if all(x.any() for x in here.values()):
                corners = polygon[:, plane] - [spans[axis][0] for axis in plane]
                inside = polygon2mask([len(spans[axis]) for axis in plane], corners)
                index = tuple(here[i].argmax() if i in here else slice(None) for i in space)
                through = [n for n, i in enumerate(space) if i not in plane and i not in here]
                mask[index] |= np.expand_dims(inside, through)
        return mask


def _ellipse(box: Array) -> Array:
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTICES, endpoint=False)[:, None]
    sides = np.cos(angles) * (box[1] - box[0]) + np.sin(angles) * (box[3] - box[0])
    return box.mean(axis=0) + sides / 2


class Seeds:
    """Starting centres. Points that are all on one frame serve every frame."""

    def __init__(self, source: Any, image: Layer, layout: Layout) -> None:
        self._space, self._slices = list(layout.space), {}
        if not isinstance(source, Points):
            self._points = np.asarray(source)
            return
        if not len(source.data):
            raise ValueError(f"the seeds layer {source.name} has no points: add some")
        pixels = _to_image(source.data, source, image, layout)
        self._points = pixels[:, self._space]
        if np.isnan(self._points).any():
            raise ValueError(
                f"the seeds in {source.name} have {source.ndim} coordinates, too few for this "
                "image: put them in a new Points layer"
            )
        others = [i for i in range(image.ndim) if i not in (*layout.space, layout.channel)]
        self._slices = _slices(pixels, others)

    def read(self, frame: Index) -> Array:
        """The seeds of a frame, in the order of the points."""
        if not self._slices:
            return self._points
        here = np.all([column == frame[axis] for axis, column in self._slices.items()], axis=0)
        if not here.any():
            place = ", ".join(str(frame[axis]) for axis in self._slices)
            raise ValueError(f"there are no seeds on slice {place}: add points there")
        return self._points[here]
