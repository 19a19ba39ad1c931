"""The Measure tab: a table of regions in the layer's features, as colours and as CSV."""

import weakref
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox, Container, Widget
from napari.components import ViewerModel
from napari.layers import Labels
from psygnal import Signal

from ...core.progress import Progress
from ...core.regions import value_image
from ...core.typing import Array
from ...files import write_csv
from ...pipeline.measure import (
    Table,
    frame_tables,
    join_frames,
    neighbour_table,
    region_table,
    unit_name,
)
from ..common import BackgroundTask
from ..common.forms import Form, ask_path, single_shot
from ..common.pickers import LayerPicker
from ..layers.geometry import pixel_size
from ..layers.label_frames import LabelFrames
from ..layers.live import EditWatcher, LiveLayer, checksum
from ..layers.metadata import ROLE, role
from .shared import SharedLayers

RENEW_MS = 300
NO_COLUMN = "none"
OUR_COLUMNS = "superpixels_columns"
MAX_PADDING_CELLS = 10_000_000


class Measurement:
    """Keeps a layer's features those of the frame shown, until its pixels or their size change.

    It lasts as long as the layer, whichever layer a dock turns to meanwhile.
    """

    withdrawn = Signal(object)

    def __init__(
        self, viewer: ViewerModel, layer: Labels, frames: LabelFrames, tables: list[Table]
    ) -> None:
        self._viewer, self._layer, self._frames = viewer, weakref.ref(layer), frames
        self._tables = dict(zip(map(str, frames.all()), tables, strict=True))
        self._state, self._shown = (checksum(layer.data), pixel_size(layer)), ""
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
            frame = str(self._frames.shown(self._viewer, layer))
            if frame != self._shown:
                self._shown = frame
                self.rows_pick_labels = set_features(layer, self._tables[frame])

    def _check(self) -> None:
        layer = self._layer() if self._tables else None
        if layer is not None and (checksum(layer.data), pixel_size(layer)) != self._state:
            self._withdraw()

    def _withdraw(self) -> None:
        if (layer := self._layer()) is not None and self._tables:
            self._tables = {}
            rest = layer.features.drop(columns=layer.metadata.pop(OUR_COLUMNS, []), errors="ignore")
            layer.features = rest if set(rest) - {"index"} else {}
            self.withdrawn.emit(self)


_measurements = weakref.WeakKeyDictionary[Labels, Measurement]()


class Measure(Container[Widget]):
    def __init__(self, source: SharedLayers) -> None:
        self._source, self._viewer = source, source.viewer
        self._tables: list[Table] = []
        self._measurement: Measurement | None = None
        self.colours = LiveLayer(self._viewer)
        self.regions = LayerPicker(
            self._viewer,
            Labels,
            prefer=lambda layer: role(layer) in ("superpixels", "objects", "figure"),
            label="Regions",
            tooltip="Superpixels, objects or any other labels",
        )
        self.colour_by = ComboBox(
            label="Colour by", choices=lambda _: [NO_COLUMN, *next(iter(self._tables), [])]
        )
        self.job = job = BackgroundTask(self._viewer)
        self.run = job.button("Measure", self._measure)
        self.show_table = job.button("Show the table", self._open_table)
        self.export = job.button("Save the table as CSV…", lambda: self._ask(neighbours=False))
        self.export_neighbours = job.button(
            "Save the neighbours as CSV…", lambda: self._ask(neighbours=True)
        )
        form = Form([self.regions, self.colour_by])
        outputs = [self.show_table, self.export, self.export_neighbours]
        super().__init__(widgets=[form, self.run, *outputs, job], labels=False)

        self.regions.changed.connect(self._on_regions)
        self.colour_by.changed.connect(job.guard(self._colour))
        self._renewal = single_shot(self.native, job.guard(self._measure))
        self._on_regions()

    def _on_regions(self) -> None:
        self.job.cancel()
        self._renewal.stop()
        self._measurement = None
        self._set_tables([])

    def _set_tables(self, tables: list[Table]) -> None:
        self._tables = tables
        with self.colour_by.changed.blocked():
            self.colour_by.reset_choices()
        self.colour_by.enabled = self.show_table.enabled = bool(tables)

    def _frames_now(self) -> LabelFrames:
        if self.regions.value is None:
            raise ValueError("There are no regions yet. Segment an image, or open labels.")
        return self._source.frames(self.regions.value, needs_image=False)

    def _measure(self) -> None:
        frames, layer = self._frames_now(), self.regions.value

        def show(tables: list[Table]) -> None:
            self._frames = frames
            self._set_tables(tables)
            self._measurement = Measurement(self._viewer, layer, frames, tables)
            self._measurement.withdrawn.connect(self._on_withdrawn)
            count, unit = sum(len(table["label"]) for table in tables), unit_name(frames.picture)
            notes = [f"Measured {count} regions."]
            if unit != "unknown":
                notes.append(f"Lengths are in {unit}s.")
            if not self._measurement.rows_pick_labels:
                notes.append("These labels are too far apart for a click on a row to pick one.")
            self.job.say(" ".join(notes))

        self.job.start(
            lambda progress: _tables(frames, region_table, progress),
            show,
            on_end=self._colour,
            message="Measuring…",
            layers=[layer, *self._source.image.layers],
        )

    def _on_withdrawn(self, measurement: Measurement) -> None:
        if measurement is self._measurement:
            self.colours.hide()
            self._tables = []
            self._renewal.start(RENEW_MS)

    def _open_table(self) -> None:
        self._viewer.layers.selection.active = self.regions.value
        if (window := getattr(self._viewer, "window", None)) is not None:
            window.add_plugin_dock_widget("napari", "Features table widget")

    def _colour(self) -> None:
        column, layer, tables = self.colour_by.value, self.regions.value, self._tables
        if column == NO_COLUMN or not tables:
            self.colours.hide()
            return
        frames = self._frames
        values = np.concatenate([table[column] for table in tables]).astype(float)
        values = values[np.isfinite(values)]
        if values.size == 0:
            raise ValueError(f"The column {column} has no values.")

        def work(progress: Progress) -> Array:
            image = np.empty(frames.shape, np.float32)
            for done, (frame, table) in enumerate(zip(frames.all(), tables, strict=True)):
                progress(done / len(tables))
                image[frame] = value_image(frames.labels(frame), table["label"], table[column])
            return image

        def show(image: Array) -> None:
            low, high = values.min(), values.max()
            limits = (low, high if high > low else low + max(abs(low), 1))
            style: Any = {"rgb": False, "colormap": "viridis", "contrast_limits": limits}
            colours = self.colours.show(
                "image", image, layer, {ROLE: "colours"}, name=column, **style
            )
            colours.name, colours.visible, colours.colorbar.visible = column, True, True
            colours.contrast_limits_range = colours.contrast_limits = limits
            self.colours.seal()

        self.job.start(work, show, message="Colouring…", layers=[layer])

    def _ask(self, *, neighbours: bool) -> None:
        self._frames_now()  # complain before the dialog, not after it
        if path := ask_path(self.native, "neighbours.csv" if neighbours else "regions.csv"):
            self.save(path, neighbours=neighbours, overwrite=True)

    def save(self, path: Path, *, neighbours: bool = False, overwrite: bool = False) -> None:
        """Write a CSV of all frames, measured afresh so that it is never out of date."""
        frames = self._frames_now()

        def write(progress: Progress) -> None:
            tables = _tables(frames, neighbour_table if neighbours else region_table, progress)
            progress(1)
            write_csv(path, join_frames(frames.picture, tables), overwrite=overwrite)

        self.job.save(path, write)


def _tables(frames: LabelFrames, table: Any, progress: Progress) -> list[Table]:
    def with_original_ids(picture: Any, labels: Any, report: Any) -> Table:
        labels, original_ids = frames.regions(labels)
        columns = table(picture, labels, report)
        for column in {"label", "neighbour"} & set(columns):
            columns[column] = original_ids(columns[column])
        return columns

    return frame_tables(frames.picture, frames.all_labels(), with_original_ids, progress)


def set_features(layer: Labels, table: Table) -> bool:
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
