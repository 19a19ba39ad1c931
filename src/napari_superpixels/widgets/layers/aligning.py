"""Layers that lie over the image, read on the image's own pixels: rasters, shapes and points."""

from typing import Any

import numpy as np
from napari.layers import Image, Layer, Points, Shapes
from scipy import ndimage
from skimage.draw import polygon2mask

from ...core.typing import Array
from ...files.lazy import LazyArray, Slices
from ...pipeline.picture import Picture, sliceable
from ...pipeline.picture.maps import fit_depth, map_values
from ...pipeline.picture.reading import on_pixels_of
from .geometry import Layout, conversion, full_resolution, pixels_to_world, shape_of
from .metadata import role
from .sources import file_of, raw_image

_ELLIPSE_VERTICES = 180


def map_of(name: str, source: Any, image: Layer, layout: Layout, picture: Picture) -> Any:
    """A mask, depth map or boundary map, as an array that broadcasts to the picture.

    An array, or a layer of the image's size that was never moved or scaled, matches the image
    pixel for pixel. Any other layer counts where napari shows it.
    """
    if isinstance(source, Shapes):
        return LazyArray(_Inside(source, image, layout), picture.shape, np.dtype(bool))
    values = _values(name, source)
    is_array = not isinstance(source, Layer)
    unmoved = is_array or np.allclose(pixels_to_world(source), np.eye(source.ndim + 1))
    axes = _matching_axes(tuple(values.shape), layout)
    if axes is not None and (unmoved or _lies_on(source, image)):
        return _rearranged(values, axes, layout, picture)
    if name == "depth" and unmoved and values.ndim >= 2:  # it may be a smaller map of this view
        axes = [axis for axis in range(image.ndim) if axis != layout.channel][-values.ndim :]
        values = values[tuple(layout.fixed.get(axis, slice(None)) for axis in axes)]
        return fit_depth(picture, name, values)
    if is_array or source.ndim > image.ndim or (unmoved and name != "mask"):
        raise ValueError(
            f"{name} has shape {values.shape}, which does not fit the image's {layout.full_shape}"
        )
    read = _Resampled(values, _between(image, layout.zoom, source), layout)
    return LazyArray(read, picture.shape, values.dtype)


def seeds_of(source: Any, image: Layer, layout: Layout) -> Any:
    """Starting centres along the picture's axes."""
    if not isinstance(source, Points):
        return source
    if not len(source.data):
        raise ValueError(f"the seeds layer {source.name} has no points: add some")
    pixels = _to_image(source.data, source, image, layout)
    if np.isnan(pixels[:, layout.space]).any():
        raise ValueError(
            f"the seeds in {source.name} have {source.ndim} coordinates, too few for this "
            "image: put them in a new Points layer"
        )
    for axis, column in _slices(pixels, list(layout.fixed)).items():
        pixels[column != layout.fixed[axis]] = np.nan
    return pixels[~np.isnan(pixels[:, layout.space]).any(axis=1)][:, layout.order]


def _lies_on(layer: Layer, image: Layer) -> bool:
    if file_of(layer) is not None and role(layer) is None and not layer.translate.any():
        return True  # the file of a mask seldom repeats its image's place on the stage
    identity = np.eye(image.ndim + 1)[-layer.ndim - 1 : -1]
    return np.allclose(_between(image, 1, layer), identity)


def _values(name: str, source: Any) -> Any:
    if not isinstance(source, Layer):
        return sliceable(source if hasattr(source, "shape") else np.asarray(source))
    if not isinstance(source, Image):
        return sliceable(full_resolution(source))
    raw, found = raw_image(source), file_of(source)
    if found and found[0].palette is not None:  # napari shows the palette's colours, or ignores it
        raw = found[0] if tuple(found[0].data.shape[: source.ndim]) == shape_of(source) else raw
    return map_values(raw, name, f"{name} {source.name}")


def _matching_axes(shape: tuple[int, ...], layout: Layout) -> list[int] | None:
    """The image's axes that an array of this shape has, at the finest level or the chosen one."""
    every = list(range(len(layout.shape)))
    without_channel = [axis for axis in every if axis != layout.channel]
    thin = tuple(1 if axis == layout.channel else n for axis, n in enumerate(layout.shape))
    for axes in (without_channel[-len(shape) :], every[-len(shape) :], layout.space):
        for lengths in (layout.shape, layout.full_shape, thin):
            if len(shape) >= 2 and shape == tuple(lengths[axis] for axis in axes):
                return axes
    return None


def _rearranged(values: Any, axes: list[int], layout: Layout, picture: Picture) -> Any:
    is_full_size = values.shape[-1] != layout.shape[axes[-1]]
    if layout.channel in axes:  # a mask painted on one channel serves all
        values = values.max(axis=axes.index(layout.channel))
    axes = [axis for axis in axes if axis != layout.channel]
    values = values[tuple(layout.fixed.get(axis, slice(None)) for axis in axes)]
    free = [axis for axis in axes if axis not in layout.fixed]
    values = values.transpose([free.index(axis) for axis in layout.order if axis in free])
    values = values[tuple(slice(None) if axis in free else None for axis in layout.order)]
    return on_pixels_of(picture, values) if is_full_size else values


class _Resampled:
    """Reads a box of the picture from a layer that lies anywhere; 0 beyond that layer's edge."""

    def __init__(self, values: Any, matrix: Array, layout: Layout) -> None:
        self._values, self._matrix, self._layout = values, matrix, layout

    def __call__(self, box: Slices) -> Array:
        layout, linear = self._layout, self._matrix[:, :-1]
        index = layout.index(box)
        start = np.array([entry.start if isinstance(entry, slice) else entry for entry in index])
        stop = [entry.stop if isinstance(entry, slice) else entry + 1 for entry in index]
        size = stop - start
        if layout.channel is not None and not linear[:, layout.channel].any():
            size[layout.channel] = 1
        origin, reach = linear @ start + self._matrix[:, -1], linear * (size - 1)
        low = np.floor(origin + np.minimum(reach, 0).sum(axis=1) + 0.5)
        high = np.floor(origin + np.maximum(reach, 0).sum(axis=1) + 0.5) + 1
        low, high = (np.clip(end, 0, self._values.shape).astype(int) for end in (low, high))
        part = np.asarray(self._values[tuple(map(slice, low, high))])
        values = np.zeros(size, part.dtype)
        if part.size:
            part = part.astype(np.float32) if part.dtype == np.float16 else part
            values[...] = ndimage.affine_transform(
                part, linear, origin - low, tuple(size), order=0, mode="grid-constant"
            )
        others = tuple(axis for axis in range(len(size)) if axis not in layout.order)
        return values.max(axis=others).transpose(np.argsort(np.argsort(layout.order)))


def _between(image: Layer, zoom: Any, other: Layer) -> Array:
    """The matrix from the image's homogeneous pixel coordinates to another layer's pixels."""
    rows = pixels_to_world(image, zoom)[-other.ndim - 1 :] * _unit_factors(image, other)[:, None]
    return np.linalg.solve(pixels_to_world(other), rows)[:-1]


def _unit_factors(image: Layer, other: Layer) -> Array:
    pairs = zip(image.units[-other.ndim :], other.units[-image.ndim :], strict=True)
    return np.array([*(conversion(ours, theirs) for ours, theirs in pairs), 1])


def _to_image(coordinates: Any, other: Layer, image: Layer, layout: Layout) -> Array:
    """A layer's coordinates in the image's pixels, with NaN along the axes that it lacks."""
    shared = min(other.ndim, image.ndim)
    points = np.pad(np.asarray(coordinates, float), ((0, 0), (0, 1)), constant_values=1)
    world = (points @ pixels_to_world(other).T)[:, -shared - 1 :] / _unit_factors(image, other)
    pixels = np.full((len(points), image.ndim), np.nan)
    to_world = pixels_to_world(image, layout.zoom)[-shared - 1 :, -shared - 1 :]
    pixels[:, -shared:] = np.linalg.solve(to_world, world.T).T[:, :-1]
    return pixels


def _slices(pixels: Array, axes: list[int]) -> dict[int, Array]:
    """Each row's slice along those of `axes` on which the rows are not all on the same slice."""
    columns = {axis: np.rint(pixels[:, axis]) for axis in axes}
    return {axis: column for axis, column in columns.items() if np.ptp(column) > 0}


class _Inside:
    """Reads a box of the mask that a Shapes layer's shapes enclose.

    Shapes that are all on one slice reach through the stack. Otherwise each keeps to its own.
    """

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

    def __call__(self, box: Slices) -> Array:
        order, plane = self._layout.order, self._plane
        index = self._layout.index(box)
        spans = [np.r_[entry] for entry in index]
        mask = np.zeros([len(spans[axis]) for axis in order], bool)
        for number, polygon in enumerate(self._polygons):
            here = {axis: spans[axis] == column[number] for axis, column in self._slices.items()}
            if all(hits.any() for hits in here.values()):
                corners = polygon[:, plane] - [spans[axis][0] for axis in plane]
                inside = polygon2mask([len(spans[axis]) for axis in plane], corners)
                inside = np.expand_dims(inside, [n for n, i in enumerate(order) if i not in plane])
                for axis in set(here) & set(order):
                    inside = inside & here[axis].reshape([-1 if i == axis else 1 for i in order])
                mask |= inside
        return mask


def _ellipse(box: Array) -> Array:
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTICES, endpoint=False)[:, None]
    sides = np.cos(angles) * (box[1] - box[0]) + np.sin(angles) * (box[3] - box[0])
    return box.mean(axis=0) + sides / 2
