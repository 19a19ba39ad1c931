"""Tells whether the user has changed a result layer: its pixels, points, name or table."""

import weakref
import zlib
from typing import Any

import numpy as np
from napari.layers import Labels, Layer

_MOST_BYTES_CHECKED = 2**28  # beyond this a checksum would stall the window


class Made:
    """A layer of ours, and whether it still is as we left it."""

    def __init__(self, layer: Layer, place: dict[str, Any]) -> None:
        self.layer, self.place, self._painted = weakref.ref(layer), place, False
        if isinstance(layer, Labels):
            layer.events.paint.connect(self._on_paint)
        self.seal()

    def _on_paint(self) -> None:
        self._painted = True

    def seal(self) -> None:
        self._sealed = self._state()

    @property
    def edited(self) -> bool:
        return self._painted or self._state() != self._sealed

    def _state(self) -> tuple[Any, ...]:
        layer: Any = self.layer()
        data = layer.data
        small = isinstance(data, np.ndarray) and data.nbytes <= _MOST_BYTES_CHECKED
        content = zlib.crc32(np.ascontiguousarray(data).data) if small else id(data)
        return layer.name, content, list(getattr(layer, "features", ()))
