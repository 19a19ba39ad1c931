"""Reading a layer's data and place in the world, and keeping result layers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

# Keys of `Layer.metadata`.
ROLE = "superpixels_role"
"""What this plugin made the layer as: "superpixels", "annotation", "objects", "mean"..."""
FRAME_AXES = "superpixels_frame_axes"
"""The axes of a label layer along which each index is an image of its own, such as time."""


def role(layer: Layer) -> str | None:
    """The layer's `ROLE`, or None for a layer from elsewhere."""
    return layer.metadata.get(ROLE)


def frame_axes(layer: Layer) -> tuple[int, ...]:
    """The axes that are not space: as recorded, else by their names, else all but the last 3."""
    if FRAME_AXES in layer.metadata:
        return tuple(layer.metadata[FRAME_AXES])
    names = [str(name).lower() for name in layer.axis_labels[:-2]]
    space = [i for i, name in enumerate(names) if name not in ("t", "time", "frame")][-1:]
    return tuple(i for i in range(len(names)) if i not in space)


def full_resolution(layer: Layer) -> Any:
    """The layer's finest data, still lazy if it is lazy. `np.asarray` would take the coarsest."""
    return layer.data[0] if getattr(layer, "multiscale", False) else layer.data


def placement(
    layer: Layer,
    axes: Sequence[int] | None = None,
    *,
    index: Sequence[float] | None = None,
    level: int = 0,
) -> dict[str, Any]:
    """Keyword arguments for `viewer.add_*` that lay a result exactly on `layer`.

    `axes` are those of the layer that the result has (all by default). `index` is the pixel at
    which the others were sliced, which matters only if a rotation or shear mixes them in.
    `level` is the level of a multiscale layer whose pixels the result has.
    """
    keep = list(range(layer.ndim) if axes is None else axes)
    factors = np.asarray(layer.downsample_factors[level] if level else np.ones(layer.ndim))
    result = {
        "scale": (layer.scale * factors)[keep],
        "units": tuple(layer.units[i] for i in keep),
        "axis_labels": tuple(layer.axis_labels[i] for i in keep),
    }
    if len(keep) == layer.ndim and not level:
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


class EditWatcher:
    """Calls back when a Labels layer's pixels may have changed, by undo and redo too."""

    def __init__(self, viewer: ViewerModel, callback: Callable[[], object]) -> None:
        self._viewer, self._callback = viewer, callback
        self._layer: Layer | None = None
        self._view = self._current_view()

    def watch(self, layer: Layer | None) -> None:
        """Watch this layer in place of the last, or none."""
        for old, connect in ((self._layer, "disconnect"), (layer, "connect")):
            if old is not None:
                getattr(old.events.paint, connect)(self._edited)
                getattr(old.events.data, connect)(self._edited)
                getattr(old.events.set_data, connect)(self._redrawn)
        self._layer, self._view = layer, self._current_view()

    def _current_view(self) -> tuple[object, ...]:
        dims = self._viewer.dims
        return dims.point, dims.order, dims.ndisplay

    def _edited(self) -> None:
        self._callback()

    def _redrawn(self) -> None:
        # Undo emits only this event, and so does moving through slices.
        before, self._view = self._view, self._current_view()
        if before == self._view and self._layer is not None and self._layer.editable:
            self._callback()


class LiveLayer:
    """One result layer that each new result replaces, until the user paints on it."""

    def __init__(self, viewer: ViewerModel, kind: str, role: str) -> None:
        self._viewer, self._kind, self._role = viewer, kind, role
        self._layer: Any = None
        self._painted = False

    @property
    def layer(self) -> Any:
        """The layer, or None if there is none or it was deleted."""
        return self._layer if self._layer in self._viewer.layers else None

    def show(self, data: Any, name: str, place: dict[str, Any], **style: Any) -> Any:
        """Show `data` at a `placement`. `style` is for a new layer. The selection stays."""
        layer = self.layer
        if layer is not None and not self._painted and layer.data.shape == data.shape:
            layer.data = data
            for key in ("scale", "rotate", "shear", "translate", "affine", "units"):
                if key in place:
                    setattr(layer, key, place[key])
            return layer
        if layer is not None:
            layer.visible = False
        selection = set(self._viewer.layers.selection)
        add = getattr(self._viewer, f"add_{self._kind}")
        self._layer = add(data, name=name, metadata={ROLE: self._role}, **place, **style)
        self._painted = False
        if self._kind == "labels":
            self._layer.events.paint.connect(self._on_paint)
        self._viewer.layers.selection = selection
        return self._layer

    def _on_paint(self, event: Any) -> None:
        self._painted |= event.source is self._layer
