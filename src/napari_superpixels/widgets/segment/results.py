"""Finished frames as layers. A new run takes the place of the last, unless the user changed it."""

import math
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points

from ...core.typing import Array
from ..layers.families import note_origin
from ..layers.geometry import LayerIndex, blank, within
from ..layers.live import LiveLayer, show_colours
from ..layers.metadata import AXES, RECORD, ROLE
from ..layers.pictures import result_metadata
from .request import CENTRES, DENSITY, DEPTH, MEAN, FinishedFrame, Request

LABELS = "superpixels"


class Results:
    """The layers of the last run on each image."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._last = weakref.WeakKeyDictionary[Layer, dict[str, LiveLayer]]()

    def adopt(self, image: Layer, labels: Labels) -> None:
        """Take labels from elsewhere as the last run on an image."""
        self._last[image] = {LABELS: LiveLayer(self._viewer, labels)}

    def give_way(self, image: Layer, labels: Labels) -> None:
        """Remove the last run's labels of an image in favour of these, unless they were changed."""
        live = self._last.get(image, {}).get(LABELS)
        if live is not None and live.layer is not labels:
            live.remove()

    def begin(self, request: Request) -> "Output":
        """Where a run's frames go. Nothing changes until the first of them arrives."""
        return Output(self._viewer, request, self._last.setdefault(request.image.layers[0], {}))


class Output:
    """The layers of one run."""

    def __init__(self, viewer: ViewerModel, request: Request, live: dict[str, LiveLayer]) -> None:
        self._viewer, self._request, self._live = viewer, request, live
        self._layout, self._image = request.layout, request.image.layers[0]
        self._layers: dict[str, Any] = {}
        self._centres: list[Array] = []
        self.frames_done = 0
        self.path: Path | None = None
        self._earlier = self._earlier_frames()
        for result in live.values():
            if result.layer in request.image.inputs():
                result.spare()

    def _earlier_frames(self) -> dict[str, Any]:
        """The last run's layers, if this run is of one slice and so leaves their others alone."""
        layers = {key: live.layer for key, live in self._live.items() if live.layer is not None}
        if not self._layout.fixed or LABELS not in layers:
            return {}
        old_axes, new_axes = layers[LABELS].metadata.get(AXES, ""), self._layout.result_axes
        is_same_view = all(old_axes.find(letter) == new_axes.find(letter) for letter in "YX")
        is_same_size = layers[LABELS].data.shape == self._layout.result_shape
        return layers if is_same_view and is_same_size else {}

    @property
    def labels(self) -> Labels:
        return self._layers[LABELS]

    @property
    def deleted(self) -> bool:
        return LABELS in self._layers and self.labels not in self._viewer.layers

    def add(self, done: FinishedFrame) -> None:
        """Show one more frame, or a whole result that lies on disk."""
        self._request, layout = done.request, self._layout
        if done.path is not None:
            levels = [layout.to_result(level) for level in done.labels]
            self._put_labels(levels if len(levels) > 1 else levels[0])
            self.labels.editable, self.path = False, done.path
            self.frames_done = done.request.picture.frame_count
            return
        target = within(layout.target(done.frame), done.labels.shape)
        if not self.frames_done:
            show_colours(self._viewer, done.request.image)
        if done.mean is not None:
            self._add_means(done)
        if done.density is not None:
            limits = (0.0, max(float(np.quantile(done.density, 0.99)), 1))
            style: Any = {"colormap": "magma", "contrast_limits": limits, "rgb": False}
            self._fill(DENSITY, target, done.density, **style)
        if done.depth is not None:
            limits = (float(done.depth.min()), float(np.nextafter(done.depth.max(), np.inf)))
            name = f"{done.request.picture.name} filled depth"
            self._fill(DEPTH, target, done.depth, name=name, contrast_limits=limits, rgb=False)
        self._fill(LABELS, target, done.labels)
        if done.centres is not None:
            rows = np.zeros((len(done.centres), 1 + len(target)))
            rows[:, 1:] = [0 if isinstance(entry, slice) else entry for entry in target]
            rows[:, [0, *(1 + layout.kept.index(axis) for axis in layout.space)]] = done.centres
            self._centres.append(rows)
        self.frames_done += 1

    def redraw(self, done: FinishedFrame) -> None:
        """Overwrite the frame that `add` showed. It spares napari the work of new data."""
        self.labels.data[self._layout.target(done.frame)] = done.labels
        self.labels.metadata[RECORD] = done.request.record
        self.labels.refresh(thumbnail=False, extent=False)
        self._live[LABELS].seal()

    def close(self) -> None:
        """End the run, finished or not: add the centres, and drop extras that are out of date."""
        if not self.frames_done or self.deleted or self._image not in self._viewer.layers:
            return
        if self._centres and len(rows := np.concatenate(self._centres)):
            self._add_centres(np.concatenate([*self._earlier_centres(rows), rows]))
        for key, live in self._live.items():
            if key not in self._layers:
                live.remove()
            elif self._request.picture.frame_count > 1:
                live.seal()
        if self.frames_done < self._request.picture.frame_count:
            self.labels.metadata[RECORD]["frames_done"] = self.frames_done

    def _earlier_centres(self, rows: Array) -> list[Array]:
        """The rows of the last run's centres that lie on other slices than these."""
        if (layer := self._earlier.get(CENTRES)) is None:
            return []
        earlier = layer.data  # that of tracks starts with the ids
        if isinstance(layer, Points):
            earlier = np.column_stack([layer.features["label"], layer.data])
        columns = [1 + self._layout.kept.index(axis) for axis in self._layout.fixed]
        return [earlier[(np.rint(earlier[:, columns]) != rows[0, columns]).any(axis=1)]]

    def _add_means(self, done: FinishedFrame) -> None:
        assert done.mean is not None
        layout, rest = self._layout, done.mean
        sources = self._request.image.layers
        for number, source in enumerate(sources):
            rgb = source.rgb and done.mean.shape[-1] > len(sources)  # not a stain's false colour
            shape, index = list(layout.shape), list(layout.index(done.frame))
            for axis, length in zip(layout.space, done.labels.shape, strict=True):
                index[axis] = slice(0, length)
            count = 1 if layout.channel is None else shape[layout.channel]
            mean, rest = np.split(rest, [3 if rgb else count], axis=-1)
            if not mean.size:  # that layer is the depth
                continue
            if rgb:
                shape.append(mean.shape[-1])
            elif layout.channel is None:
                mean = mean[..., 0]
            else:
                shape[layout.channel], index[layout.channel] = mean.shape[-1], slice(None)
                mean = np.moveaxis(mean, -1, sum(axis < layout.channel for axis in layout.space))
            style = {key: getattr(source, key) for key in ("colormap", "contrast_limits", "gamma")}
            if rgb and source.data.shape[-1] == 4:  # its limits may be those of its depth
                style["contrast_limits"] = (0, 1 if mean.max() <= 1 else max(mean.max(), 255))
            style |= {"rgb": rgb, "name": f"{source.name} mean", "shape": tuple(shape)}
            style["blending"] = "additive" if number else "translucent"
            place = layout.place_with_channels
            self._fill(f"{MEAN} {number}", tuple(index), mean, place=place, **style)

    def _fill(self, key: str, index: LayerIndex, values: Array, **style: Any) -> None:
        """Put a frame into a layer, which the first frame makes."""
        layout = self._layout
        if (layer := self._layers.get(key)) is not None:
            layer.data[index] = values
            if self._is_shown(layer, index):
                layer.refresh()
            return
        shape = style.pop("shape", layout.result_shape)
        if values.size == math.prod(shape):
            data = values.reshape(shape)
        else:
            data, earlier = blank(shape, values.dtype), self._earlier.get(key)
            if earlier is not None and earlier.data.shape == shape:
                for number in range(shape[0]):  # it may be too large to hold at once
                    data[number] = earlier.data[number]
            data[index] = values
        if key == LABELS:
            self._put_labels(data)
        else:
            self._put(key, "image", data, **style)

    def _is_shown(self, layer: Layer, index: LayerIndex) -> bool:
        dims = self._viewer.dims
        point, offset = layer.world_to_data(dims.point), dims.ndim - layer.ndim
        return all(
            isinstance(entry, slice) or axis + offset in dims.displayed or abs(entry - at) < 1
            for axis, (entry, at) in enumerate(zip(index, point, strict=True))
        )

    def _add_centres(self, rows: Array) -> None:
        layout, picture = self._layout, self._request.picture
        # napari's tracks have time first, then two or three more axes.
        if picture.is_movie and layout.result_axes[0] == "T" and len(layout.kept) <= 4:
            self._put(CENTRES, "tracks", rows)
            return
        per_frame = sum(map(len, self._centres)) / self.frames_done
        side = (math.prod(picture.frame_shape) / per_frame) ** (1 / len(layout.space))
        style = {"features": {"label": rows[:, 0].astype(int)}, "size": max(side / 6, 1)}
        self._put(CENTRES, "points", rows[:, 1:], **style)

    def _put_labels(self, data: Any) -> None:
        request, layers = self._request, self._viewer.layers
        metadata = result_metadata(self._image, self._layout, request.picture)
        metadata[RECORD] = dict(request.record)
        if self._earlier:
            metadata[RECORD]["other_frames"] = "from an earlier run"
        layer = self._put(LABELS, "labels", data, metadata)
        note_origin(layer, request.image)
        if not layer.visible:  # setting it redraws
            layer.visible = True
        layers.move(layers.index(layer), max(map(layers.index, self._layers.values())) + 1)

    def _put(self, key: str, kind: str, data: Any, metadata: Any = None, **style: Any) -> Any:
        live = self._live.setdefault(key, LiveLayer(self._viewer))
        metadata = {**(metadata or {}), ROLE: key.split()[0]}
        style.setdefault("name", f"{self._request.picture.name} {key}")
        style.setdefault("place", self._layout.place)
        layer = live.show(kind, data, self._image, metadata, reuse=key == LABELS, **style)
        self._layers[key] = layer
        return layer
