"""A layer's place in the world, and results that keep to it."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

Transforms = dict[str, Any]

_TRANSFORMS = ("scale", "rotate", "shear", "translate", "affine", "units")


def full_resolution(layer: Layer) -> Any:
    """The layer's finest data, still lazy if it is lazy. `np.asarray` would take the coarsest."""
    return layer.data[0] if getattr(layer, "multiscale", False) else layer.data


def transforms_of(
    layer: Layer,
    axes: Sequence[int] | None = None,
    *,
    index: Sequence[float] | None = None,
    zoom: Any = 1,
) -> Transforms:
    """Keyword arguments for `viewer.add_*` that lay a result exactly on `layer`.

    `axes` are those of the layer that the result has (all by default). `index` is the pixel at
    which the others were sliced, which matters only if a rotation or shear mixes them in.
    `zoom` is how many of the layer's pixels one of the result spans, along each axis.
    """
    keep = list(range(layer.ndim) if axes is None else axes)
    factors = np.ones(layer.ndim) * zoom
    result = {
        "scale": (layer.scale * factors)[keep],
        "units": tuple(layer.units[i] for i in keep),
        "axis_labels": tuple(layer.axis_labels[i] for i in keep),
    }
    if len(keep) == layer.ndim and (factors == 1).all():
        copied = {name: np.array(getattr(layer, name)) for name in ("translate", "rotate", "shear")}
        return {**result, **copied, "affine": layer.affine.affine_matrix.copy()}
    # Part of a rotation is no rotation, so all that is not scale or shift goes into the affine.
    start = np.zeros(layer.ndim) if index is None else np.array(index, float)
    start[keep] = ((factors - 1) / 2)[keep]
    linear = (_linear_part(layer) * factors)[np.ix_(keep, keep)] / result["scale"]
    origin = np.asarray(layer.data_to_world(start))[keep]
    affine = np.eye(len(keep) + 1)
    affine[:-1, :-1] = linear
    return {**result, "translate": np.linalg.solve(linear, origin), "affine": affine}


def pixel_size(layer: Layer, axes: Sequence[int] | None = None) -> tuple[tuple[float, ...], str]:
    """The pixel's size along `axes`, in the unit of the last one, and that unit's name."""
    keep = list(range(layer.ndim) if axes is None else axes)
    unit = layer.units[keep[-1]]
    factors = [(1 * u).to(unit).magnitude if u.is_compatible_with(unit) else 1 for u in layer.units]
    steps = np.linalg.norm(_linear_part(layer) * np.array(factors)[:, None], axis=0)
    return tuple(steps[keep].tolist()), str(unit)


def _linear_part(layer: Layer) -> Any:
    shear = np.asarray(layer.shear)
    if shear.ndim == 1:  # napari keeps only the entries above the diagonal
        entries, shear = shear, np.eye(layer.ndim)
        shear[np.triu_indices(layer.ndim, 1)] = entries
    return layer.affine.linear_matrix @ layer.rotate @ shear @ np.diag(layer.scale)


def pixels_to_world(layer: Layer, zoom: Any = 1) -> Any:
    """The homogeneous matrix from pixels, each spanning `zoom` of the layer's, to the world."""
    factors = np.ones(layer.ndim) * zoom
    matrix = np.eye(layer.ndim + 1)
    matrix[:-1, :-1] = _linear_part(layer) * factors
    matrix[:-1, -1] = layer.data_to_world((factors - 1) / 2)
    return matrix


def first_index_shown(viewer: ViewerModel, layer: Layer) -> int:
    """Where the slider stands along a layer's first axis."""
    point = np.pad(viewer.dims.point, (max(layer.ndim - viewer.dims.ndim, 0), 0))
    place = layer.world_to_data(point)[0]
    return int(np.clip(round(place), 0, full_resolution(layer).shape[0] - 1))


def go_to_frame(viewer: ViewerModel, layer: Layer, index: Sequence[Any]) -> None:
    """Move the sliders to those entries of an index into a layer that are numbers."""
    pixel = [0 if isinstance(entry, slice) else entry for entry in index]
    point = layer.data_to_world(pixel + [0] * (layer.ndim - len(pixel)))
    for axis, entry in enumerate(index):
        if not isinstance(entry, slice):
            viewer.dims.set_point(axis + viewer.dims.ndim - layer.ndim, point[axis])


def bring_into_view(viewer: ViewerModel, layer: Layer, size: Sequence[int] | None = None) -> None:
    """Fill the canvas with a layer, or with its first pixels up to `size` along the last axes."""
    # napari's own fit_to_view fails for a layer with fewer axes than the viewer has.
    dims, (low, high) = viewer.dims, np.array(layer.extent.world)
    if size is not None:
        last = slice(-len(size), None)
        high[last] = low[last] + layer.extent.step[last] * np.subtract(size, 1)
    shown = [axis - dims.ndim for axis in dims.displayed if axis >= dims.ndim - layer.ndim]
    camera, sides = viewer.scene.camera, (high - low + layer.extent.step)[shown][-2:]
    if len(sides) == 2:
        camera.center = tuple(((low + high) / 2)[shown])
        camera.zoom = 0.95 * np.min(viewer.canvas.size / sides)


def follow(
    layer: Layer, leader: Layer, place: Callable[[Layer], Transforms] = transforms_of
) -> None:
    """Keep a layer at `place(leader)`, also when the leader is later scaled or moved."""
    _followers[layer] = _Follower(layer, leader, place)


class _Follower:
    """Moves a layer whenever its leader moves. It keeps neither alive."""

    def __init__(self, layer: Layer, leader: Layer, place: Callable[[Layer], Transforms]) -> None:
        self._layer, self._leader, self._place = weakref.ref(layer), weakref.ref(leader), place
        self._shape = full_resolution(leader).shape
        for name in _TRANSFORMS:
            getattr(leader.events, name).connect(self._move)
        self._move()

    def _move(self) -> None:
        layer, leader = self._layer(), self._leader()
        if layer is None or leader is None or full_resolution(leader).shape != self._shape:
            return
        place, now = self._place(leader), transforms_of(layer)
        for name in _TRANSFORMS:
            if name in place and not np.array_equal(place[name], now[name]):
                setattr(layer, name, place[name])


_followers: "weakref.WeakKeyDictionary[Layer, _Follower]" = weakref.WeakKeyDictionary()
