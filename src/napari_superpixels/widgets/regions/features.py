"""Putting a region table into a Labels layer, so that hovering and clicking a row agree."""

import weakref

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels
from psygnal import Signal

from ...core.typing import Array
from ..layers.geometry import pixel_size
from ..layers.label_frames import LabelFrames
from ..layers.live import EditWatcher, content

OUR_COLUMNS = "superpixels_columns"
MAX_PADDING_CELLS = 10_000_000


class Measurement:
    """Keeps a layer's features those of the frame shown, until its pixels or their size change.

    It lasts as long as the layer, whichever layer a dock turns to meanwhile.
    """

    withdrawn = Signal(object)

    def __init__(
        self,
        viewer: ViewerModel,
        layer: Labels,
        frames: LabelFrames,
        tables: list[dict[str, Array]],
    ) -> None:
        self._viewer, self._layer, self._frames = viewer, weakref.ref(layer), frames
        self._tables = dict(zip(map(str, frames.all()), tables, strict=True))
        self._state, self._shown = (content(layer), pixel_size(layer)), ""
        self.rows_pick_labels = True
        if layer in _measurements:
            _measurements[layer]._tables = {}
        _measurements[layer] = self
        self._edits = EditWatcher(viewer, self._check)
        self._edits.watch(layer)
        for event in (layer.events.scale, layer.events.units, layer.events.affine):
            event.connect(self._check)
        layer.events.paint.connect(self._withdraw)  # it comes before the pixels change
        viewer.dims.events.point.connect(self._show)
        self._show()

    def _show(self) -> None:
        if (layer := self._layer()) is not None and self._tables and layer in self._viewer.layers:
            frame = str(self._frames.at(layer.world_to_data(self._viewer.dims.point)))
            if frame != self._shown:
                self._shown = frame
                self.rows_pick_labels = set_features(layer, self._tables[frame])

    def _check(self) -> None:
        layer = self._layer()
        if (
            layer is not None
            and self._tables
            and (content(layer), pixel_size(layer)) != self._state
        ):
            self._withdraw()

    def _withdraw(self) -> None:
        if (layer := self._layer()) is not None and self._tables:
            self._tables = {}
            rest = layer.features.drop(columns=layer.metadata.pop(OUR_COLUMNS, []), errors="ignore")
            layer.features = rest if set(rest) - {"index"} else {}
            self.withdrawn.emit(self)


_measurements = weakref.WeakKeyDictionary[Labels, Measurement]()


def set_features(layer: Labels, table: dict[str, Array]) -> bool:
    """Replace the columns measured before, and keep those that came from elsewhere.

    Hovering finds a label by the column `index`, but napari's table takes a row's position for
    its label. So there is a row for every number from 0, unless the labels are too sparse for
    that; then the result is False, and only hovering is right.
    """
    old = layer.features
    foreign = old.drop(columns=["index", *layer.metadata.get(OUR_COLUMNS, [])], errors="ignore")
    foreign.index = old.get("index", old.index).to_numpy()
    measured = type(old)(table, index=table["label"])
    ids = np.union1d(table["label"], foreign.index if foreign.shape[1] else []).astype(np.int64)
    padding = int(ids.max(initial=0)) - len(ids)
    dense = bool(ids.min(initial=0) >= 0 and padding * len(table) <= MAX_PADDING_CELLS)
    if dense:
        ids = np.arange(ids.max(initial=0) + 1)
    measured = measured.reindex(ids).assign(label=ids)
    clashes = {name: f"{name} (earlier)" for name in foreign if name in table}
    foreign = foreign.rename(columns=clashes)
    merged = measured.join(foreign[~foreign.index.duplicated()]).assign(index=ids)
    layer.metadata[OUR_COLUMNS] = list(table)
    layer.features = merged.reset_index(drop=True)
    return dense
