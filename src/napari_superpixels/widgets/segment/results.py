"""Finished frames as layers. A new run takes the place of the last, unless the user changed it."""

import math
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer

from ...core.grid.jit import Array
from ..common import FRAME_AXES, ROLE
from .compute import Piece
from .edits import Made
from .lazy import blank
from .looks import RECORD, add_labels, refresh_quickly
from .plan import Plan
from .settings import CENTRES, DENSITY, MEAN, Settings


class Results:
    """The layers of the last run on each image."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._last: weakref.WeakKeyDictionary[Layer, dict[str, Made]] = weakref.WeakKeyDictionary()

    def adopt(self, image: Image, labels: Labels) -> None:
        """Take labels from elsewhere as the last run on an image."""
        self._last[image] = {"labels": Made(labels, {})}

    def begin(self, settings: Settings, plan: Plan) -> "Output":
        """Where a run's frames go. Nothing changes until the first of them arrives."""
        image = getattr(settings.layers[0], "__wrapped__", settings.layers[0])
        return Output(self._viewer, settings, plan, self._last.setdefault(image, {}))


class Output:
    """The layers of one run."""

    def __init__(
        self, viewer: ViewerModel, settings: Settings, plan: Plan, made: dict[str, Made]
    ) -> None:
        self._viewer, self._settings, self._plan, self._made = viewer, settings, plan, made
        self._layout = plan.layout
        self._layers: dict[str, Any] = {}
        self._centres: list[Array] = []
        self.frames_done = 0

    @property
    def labels(self) -> Labels:
        return self._layers["labels"]

    @property
    def deleted(self) -> bool:
        return "labels" in self._layers and self.labels not in self._viewer.layers

    def add(self, piece: Piece) -> None:
        """Show one more frame."""
        layout, target = self._layout, self._layout.target(piece.frame)
        if piece.white is not None and not self.frames_done:
            self._add_colour(piece.white)
        for number, mean in enumerate(piece.means):
            self._add_mean(number, piece, mean)
        if piece.density is not None:
            limits = (0, max(float(np.quantile(piece.density, 0.99)), 1))
            style = {"colormap": "magma", "contrast_limits": limits}
            self._fill(DENSITY, layout.result_shape, target, piece.density, layout.placement, style)
        self._fill("labels", layout.result_shape, target, piece.labels, layout.placement, {})
        if piece.centres is not None:
            rows = np.zeros((len(piece.centres), 1 + len(target)))
            rows[:, 1:] = [0 if isinstance(entry, slice) else entry for entry in target]
            rows[:, [0, *(1 + layout.kept.index(axis) for axis in layout.space)]] = piece.centres
            self._centres.append(rows)
        self.frames_done += 1

    def redraw(self, piece: Piece, record: dict[str, Any]) -> None:
        """Overwrite the frame that `add` showed. It spares napari the work of new data."""
        self.labels.data[self._layout.target(piece.frame)] = piece.labels
        self.labels.metadata[RECORD] = record
        refresh_quickly(self.labels)
        self._made["labels"].seal()

    def show_levels(self, levels: list[Any], record: dict[str, Any]) -> None:
        """Show a whole result that lies on disk, with its coarser levels."""
        data = levels if len(levels) > 1 else levels[0]
        self._put("labels", data, self._layout.placement, self._new_labels)
        self.labels.metadata[RECORD] |= record
        self.labels.editable = False
        self.frames_done = self._layout.frame_count

    def close(self) -> None:
        """End the run, finished or not: add the centres, and drop extras that are out of date."""
        if (
            not self.frames_done
            or self.deleted
            or self._settings.layers[0] not in self._viewer.layers
        ):
            return
        if self._centres and len(rows := np.concatenate(self._centres)):
            self._add_centres(rows)
        for key in set(self._made) - set(self._layers):
            if (layer := self._replaceable(key)) is not None:
                self._viewer.layers.remove(layer)
        if self.frames_done < self._layout.frame_count:
            self.labels.metadata[RECORD]["frames_done"] = self.frames_done
        if self._layout.frame_count > 1:
            for key, layer in self._layers.items():
                if layer in self._viewer.layers:
                    self._made[key].seal()

    def _add_colour(self, white: float) -> None:
        """napari takes depth for opacity, which leaves nothing to see under the outlines."""
        rgbd = self._plan.arrays[0]
        if isinstance(rgbd, np.ndarray) or hasattr(rgbd, "dask"):  # slicing these copies nothing
            options = {"name": f"{self._plan.name} colour", "metadata": {ROLE: "colour"}}
            style = {"rgb": True, "contrast_limits": (0, white), **self._layout.image_placement}
            add = self._viewer.add_image
            self._put("colour", rgbd[..., :3], {}, lambda data: add(data, **options, **style))

    def _add_mean(self, number: int, piece: Piece, mean: Array) -> None:
        source, layout = self._settings.layers[number], self._layout
        shape, index = list(layout.shape), list(piece.frame)
        if source.rgb:
            shape.append(mean.shape[-1])
        elif layout.channel is None:
            mean = mean[..., 0]
        else:
            shape[layout.channel], index[layout.channel] = mean.shape[-1], slice(None)
            mean = np.moveaxis(mean, -1, sum(axis < layout.channel for axis in layout.space))
        copied = ("rgb", "colormap", "contrast_limits", "gamma")
        style = {name: getattr(source, name) for name in copied}
        style |= {
            "name": f"{source.name} mean",
            "blending": "additive" if number else "translucent",
        }
        if piece.white is not None and not number:
            style["contrast_limits"] = (0, piece.white)
        place = layout.image_placement
        self._fill(f"{MEAN} {number}", tuple(shape), tuple(index), mean, place, style)

    def _fill(
        self,
        key: str,
        shape: tuple[int, ...],
        index: tuple[Any, ...],
        values: Array,
        place: dict[str, Any],
        style: dict[str, Any],
    ) -> None:
        if key in self._layers:
            layer = self._layers[key]
            layer.data[index] = values
            if self._on_show(layer, index):
                layer.refresh()
            return
        data = values.reshape(shape) if values.size == math.prod(shape) else None
        if data is None:
            data = blank(shape, values.dtype)
            data[index] = values

        def new_image(data: Any) -> Image:
            options = {"name": f"{self._plan.name} {key}", "rgb": False, **style, **place}
            return self._viewer.add_image(data, metadata={ROLE: key.split()[0]}, **options)

        self._put(key, data, place, self._new_labels if key == "labels" else new_image)

    def _on_show(self, layer: Layer, index: tuple[Any, ...]) -> bool:
        dims = self._viewer.dims
        point, offset = layer.world_to_data(dims.point), dims.ndim - layer.ndim
        return all(
            isinstance(entry, slice) or axis + offset in dims.displayed or abs(entry - at) < 1
            for axis, (entry, at) in enumerate(zip(index, point, strict=True))
        )

    def _new_labels(self, data: Any) -> Labels:
        name, layout = f"{self._plan.name} superpixels", self._layout
        return add_labels(self._viewer, data, name, {}, layout.frame_axes, layout.placement)

    def _add_centres(self, rows: Array) -> None:
        layout, viewer = self._layout, self._viewer
        options: dict[str, Any] = {
            "name": f"{self._plan.name} centres",
            "metadata": {ROLE: CENTRES},
        }
        options |= layout.placement
        # napari's tracks have time first, then two or three more axes.
        if layout.time == layout.kept[0] and len(layout.kept) <= 4:
            self._put(CENTRES, rows, {}, lambda data: viewer.add_tracks(data, **options))
            return
        per_frame = len(rows) / self.frames_done
        side = (math.prod(layout.spatial_shape) / per_frame) ** (1 / len(layout.space))
        options |= {"features": {"label": rows[:, 0].astype(int)}, "size": max(side / 6, 1)}
        self._put(CENTRES, rows[:, 1:], {}, lambda data: viewer.add_points(data, **options))

    def _put(self, key: str, data: Any, place: dict[str, Any], new: Callable[[Any], Any]) -> None:
        """Put data into the last run's layer if it fits there, else into a new layer."""
        layers, old = self._viewer.layers, self._replaceable(key)
        if old is not None and key == "labels" and self._fits(old, data, place):
            layer = old
            layer.data = data
            self._made[key].seal()
        else:
            if old is not None:
                layers.remove(old)
            elif key == "labels" and (kept := self._present(key)) is not None:
                kept.visible = False  # two sets of outlines cannot be read
            # napari gives a plugin short-lived proxies, which a weak reference would lose.
            layer = getattr(added := new(data), "__wrapped__", added)
            self._made[key] = Made(layer, place)
        if key == "labels":
            layer.metadata[RECORD] = dict(self._plan.record)
            if not layer.visible:  # setting it redraws
                layer.visible = True
            below = max(map(layers.index, [layer, *self._layers.values()]))
            layers.move(layers.index(layer), below + 1)
        self._layers[key] = layer

    def _fits(self, old: Any, data: Any, place: dict[str, Any]) -> bool:
        return (
            isinstance(data, np.ndarray)
            and isinstance(old.data, np.ndarray)
            and old.data.shape == data.shape
            and old.metadata[FRAME_AXES] == self._layout.frame_axes
            and all(
                np.array_equal(x, self._made["labels"].place.get(k, [])) for k, x in place.items()
            )
        )

    def _present(self, key: str) -> Any:
        layer = self._made[key].layer() if key in self._made else None
        return layer if layer is not None and layer in self._viewer.layers else None

    def _replaceable(self, key: str) -> Any:
        layer = self._present(key)
        if layer is None or self._made[key].edited or layer in self._settings.inputs():
            return None
        return layer
