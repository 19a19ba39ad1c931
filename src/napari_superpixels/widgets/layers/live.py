"""Result layers that the next result replaces unless the user changed them, and noticing edits."""

import weakref
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer

from ...pipeline.picture import sliceable
from .families import note_origin, owner_of
from .geometry import Transforms, follow, full_resolution, transforms_of
from .looks import outline_style, show_as_outlines
from .metadata import ROLE, role
from .pictures import LayerImage, read_layers
from .writer import prefer_our_writer

_MOST_BYTES_CHECKED = 2**28  # beyond this a checksum would stall the window


def checksum(data: Any) -> int:
    """A number that changes with a layer's data. Large or lazy data counts only if replaced."""
    small = isinstance(data, np.ndarray) and data.nbytes <= _MOST_BYTES_CHECKED
    return zlib.crc32(np.ascontiguousarray(data).data) if small else id(data)


def add_result(
    viewer: ViewerModel,
    kind: str,
    data: Any,
    leader: Layer,
    metadata: dict[str, Any],
    place: Callable[[Layer], Transforms] = transforms_of,
    **style: Any,
) -> Any:
    """Add a layer of a kind such as "labels", which lies at `place(leader)` from now on."""
    prefer_our_writer()
    is_superpixels = metadata[ROLE] == "superpixels"
    style = (outline_style() if is_superpixels else {}) | style | place(leader)
    layer = Layer.create(data, {"metadata": metadata, **style}, kind)
    if is_superpixels:
        show_as_outlines(viewer, layer)
    viewer.add_layer(layer)
    follow(layer, leader, place)
    return layer


def show_colours(viewer: ViewerModel, image: LayerImage) -> None:
    """Add the colours of an RGB-D layer alone, once. napari takes its depth for opacity."""
    layer = image.layers[0]
    shown = [owner_of(viewer, other) for other in viewer.layers if role(other) == "colour"]
    if not layer.rgb or layer.data.shape[-1] != 4 or layer in shown:
        return
    with suppress(ValueError):  # its axes are in doubt, which the docks say
        alone = LayerImage([layer], image.axes, fourth_channel=image.fourth_channel)
        picture = read_layers(alone)[0]
        if picture.depth is not None:
            rows = np.asarray(picture.pixels[picture.frames()[0]][:64])
            top = float(np.nan_to_num(rows, posinf=0).max())
            white = 1 if top <= 1 and rows.dtype.kind == "f" else max(top, 255)
            style: Any = {"rgb": True, "contrast_limits": (0, white)}
            style["name"] = f"{layer.name} colour"
            rgb = sliceable(full_resolution(layer))[..., :3]
            note_origin(add_result(viewer, "image", rgb, layer, {ROLE: "colour"}, **style), image)


class LiveLayer:
    """One result layer. If its pixels, name or table were changed, the next result spares it."""

    def __init__(self, viewer: ViewerModel, layer: Layer | None = None) -> None:
        self._viewer = viewer
        self._reference: Callable[[], Any] = lambda: None
        if layer is not None:
            self._take(layer)

    @property
    def layer(self) -> Any:
        """The layer, or None if there is none or it was deleted."""
        layer = self._reference()
        return layer if layer is not None and layer in self._viewer.layers else None

    def show(
        self,
        kind: str,
        data: Any,
        leader: Layer,
        metadata: dict[str, Any],
        place: Callable[[Layer], Transforms] = transforms_of,
        *,
        reuse: bool = True,
        **style: Any,
    ) -> Any:
        """Show data as `add_result` does, in the same layer if it fits and `reuse` allows."""
        old = self.layer
        are_arrays = old is not None and {type(data), type(old.data)} == {np.ndarray}
        if reuse and are_arrays and old.data.shape == data.shape and self._is_untouched():
            old.data, old.metadata = data, metadata
            follow(old, leader, place)
            self.seal()
            return old
        if not self.remove() and old is not None:
            old.visible = False  # two sets of outlines cannot be read
        self._take(add_result(self._viewer, kind, data, leader, metadata, place, **style))
        return self.layer

    def remove(self) -> bool:
        """Delete the layer unless the user changed it; whether that happened."""
        if removable := self.layer is not None and self._is_untouched():
            self._viewer.layers.remove(self.layer)
        return removable

    def hide(self) -> None:
        if self.layer is not None:
            self.layer.visible = False

    def spare(self) -> None:
        """Never replace the present layer."""
        self._spared = True

    def seal(self) -> None:
        """Note the layer's state as ours, so that only later changes count as the user's."""
        self._sealed = self._state()

    def _take(self, layer: Layer) -> None:
        self._reference, self._spared = weakref.ref(layer), False
        if isinstance(layer, Labels):
            layer.events.paint.connect(self._on_paint)
        self.seal()

    def _on_paint(self, event: Any) -> None:
        self._spared |= event.source is self._reference()

    def _is_untouched(self) -> bool:
        return not self._spared and self._state() == self._sealed

    def _state(self) -> tuple[Any, ...]:
        if (layer := self._reference()) is None:
            return ()
        return layer.name, checksum(layer.data), list(getattr(layer, "features", ()))


class EditWatcher:
    """Calls back when a Labels layer's pixels may have changed, by undo and redo too."""

    def __init__(self, viewer: ViewerModel, callback: Callable[[], object]) -> None:
        self._viewer, self._callback = viewer, callback
        self._layer: Callable[[], Any] = lambda: None
        self._view = self._current_view()

    def watch(self, layer: Layer | None) -> None:
        """Watch this layer in place of the last, or none. It is not kept alive by that."""
        for old, connect in ((self._layer(), "disconnect"), (layer, "connect")):
            if old is not None:
                getattr(old.events.paint, connect)(self._edited)
                getattr(old.events.data, connect)(self._edited)
                getattr(old.events.set_data, connect)(self._redrawn)
        self._layer = (lambda: None) if layer is None else weakref.ref(layer)
        self._view = self._current_view()

    def _current_view(self) -> tuple[object, ...]:
        dims = self._viewer.dims
        return dims.point, dims.order, dims.ndisplay, getattr(self._layer(), "contour", None)

    def _edited(self) -> None:
        self._callback()

    def _redrawn(self) -> None:
        # Undo emits only this event, and so do a move through slices and new outlines.
        before, self._view = self._view, self._current_view()
        if before == self._view and getattr(self._layer(), "editable", False):
            self._callback()
