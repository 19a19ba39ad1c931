"""A layer's place in the world, and where a picture's axes and frames lie in it."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import zarr
from napari.components import ViewerModel
from napari.layers import Layer

from ...core.image.limits import memory_limit
from ...files.axes import POSITION
from ...pipeline.picture import FrameIndex, Picture, sliceable

Transforms = dict[str, Any]

_TRANSFORMS = ("scale", "rotate", "shear", "translate", "affine", "units")


def full_resolution(layer: Layer) -> Any:
    """The layer's finest data, still lazy if it is lazy. `np.asarray` would take the coarsest."""
    return layer.data[0] if getattr(layer, "multiscale", False) else layer.data


def shape_of(layer: Layer) -> tuple[int, ...]:
    """The layer's finest shape, without an axis of colours."""
    return tuple(full_resolution(layer).shape[: layer.ndim])


def transforms_of(layer: Layer, axes: Sequence[int] | None = None, zoom: Any = 1) -> Transforms:
    """Keyword arguments for `viewer.add_*` that lay a result exactly on `layer`.

    `axes` are those of the layer that the result has (all by default). `zoom` is how many of the
    layer's pixels one of the result spans, along each axis.
    """
    keep = list(range(layer.ndim) if axes is None else axes)
    result = {
        "scale": (layer.scale * zoom)[keep],
        "units": tuple(layer.units[i] for i in keep),
        "axis_labels": tuple(layer.axis_labels[i] for i in keep),
    }
    if len(keep) == layer.ndim and np.all(zoom == 1):
        copied = {name: np.array(getattr(layer, name)) for name in ("translate", "rotate", "shear")}
        return {**result, **copied, "affine": layer.affine.affine_matrix.copy()}
    # Part of a rotation is no rotation, so all that is not scale or shift goes into the affine.
    to_world, affine = pixels_to_world(layer, zoom), np.eye(len(keep) + 1)
    affine[:-1, :-1] = linear = to_world[np.ix_(keep, keep)] / result["scale"]
    return {**result, "translate": np.linalg.solve(linear, to_world[keep, -1]), "affine": affine}


def pixel_size(layer: Layer, axes: Sequence[int] | None = None) -> tuple[tuple[float, ...], str]:
    """The pixel's size along `axes`, in the unit of the last one, and that unit's name."""
    keep = list(range(layer.ndim) if axes is None else axes)
    unit = layer.units[keep[-1]]
    factors = [conversion(axis_unit, unit) for axis_unit in layer.units]
    steps = np.linalg.norm(_linear_part(layer) * np.array(factors)[:, None], axis=0)
    return tuple(steps[keep].tolist()), str(unit)


def conversion(unit: Any, to: Any) -> float:
    """The factor from one unit to another; 1 if they measure different things."""
    return (1 * unit).to(to).magnitude if unit.is_compatible_with(to) else 1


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
    return int(np.clip(round(place), 0, shape_of(layer)[0] - 1))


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
        self._shape = shape_of(leader)
        for name in _TRANSFORMS:
            getattr(leader.events, name).connect(self._move)
        self._move()

    def _move(self) -> None:
        layer, leader = self._layer(), self._leader()
        if layer is None or leader is None or shape_of(leader) != self._shape:
            return
        place, now = self._place(leader), transforms_of(layer)
        for name in _TRANSFORMS:
            if name in place and not np.array_equal(place[name], now[name]):
                setattr(layer, name, place[name])


_followers: "weakref.WeakKeyDictionary[Layer, _Follower]" = weakref.WeakKeyDictionary()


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
        self.full_shape = shape_of(layer)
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
        pads = {axis: (at, self.shape[axis] - at - 1) for axis, at in self.fixed.items()}
        return np.pad(labels, [pads.get(axis, (0, 0)) for axis in self.kept]) if pads else labels


def within(index: LayerIndex, shape: tuple[int, ...]) -> LayerIndex:
    """The index of a frame's first pixels, up to this shape."""
    lengths = iter(shape)
    return tuple(slice(0, next(lengths)) if isinstance(entry, slice) else entry for entry in index)


def in_layer(indices: tuple[Any, ...], frame: LayerIndex) -> tuple[Any, ...]:
    """The indices of some pixels of a frame, as indices into the whole layer."""
    spatial = iter(indices)
    return tuple(
        next(spatial) if isinstance(entry, slice) else np.full(len(indices[0]), entry)
        for entry in frame
    )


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
