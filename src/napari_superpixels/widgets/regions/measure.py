"""The Measure tab: a table of regions in the layer's features, as colours and as CSV."""

from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox, Container, PushButton, Widget
from napari.layers import Labels

from ...core.labels import Array
from ...core.regions import adjacency, region_table, value_image
from ..common import Job, LayerPicker, LiveLayer, placement, role
from .features import set_features
from .frames import Frames
from .saving import ask_path
from .source import Source

Table = dict[str, Array]

NO_COLUMN = "none"


class Measure(Container[Widget]):
    def __init__(self, source: Source) -> None:
        self._source, self._viewer = source, source.viewer
        self._tables: list[Table] = []
        self._shown: int | None = None
        self.colours = LiveLayer(self._viewer, "image", "colours")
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
        self.run = PushButton(text="Measure")
        self.show_table = PushButton(text="Show the table")
        self.export = PushButton(text="Save the table as CSV…")
        self.export_neighbours = PushButton(text="Save the neighbours as CSV…")
        self.job = Job(self._viewer)
        form: Container[Widget] = Container(widgets=[self.regions, self.colour_by])
        form.margins = (0, 0, 0, 0)
        outputs = [self.show_table, self.export, self.export_neighbours]
        super().__init__(widgets=[form, self.run, *outputs, self.job], labels=False)

        self.regions.changed.connect(self._on_regions)
        self.run.clicked.connect(self.job.guard(self._measure))
        self.colour_by.changed.connect(self.job.guard(self._colour))
        self.show_table.clicked.connect(self._open_table)
        self.export.clicked.connect(self.job.guard(lambda: self._ask(neighbours=False)))
        self.export_neighbours.clicked.connect(self.job.guard(lambda: self._ask(neighbours=True)))
        self._viewer.dims.events.point.connect(self._show_features)
        self._on_regions()

    def _on_regions(self) -> None:
        self.job.cancel()
        self._set_tables([])

    def _set_tables(self, tables: list[Table]) -> None:
        self._tables, self._shown = tables, None
        with self.colour_by.changed.blocked():
            self.colour_by.reset_choices()
        self.colour_by.enabled = self.show_table.enabled = bool(tables)

    def _frames_now(self) -> Frames:
        if self.regions.value is None:
            raise ValueError("There are no regions yet. Segment an image, or open labels.")
        return self._source.frames(self.regions.value, needs_image=False)

    def _measure(self) -> None:
        frames = self._frames_now()

        def show(tables: list[Table]) -> None:
            self._frames = frames
            self._set_tables(tables)
            count = sum(len(table["label"]) for table in tables)
            self.job.say(f"Measured {count} regions. Lengths are in {frames.unit}s.")
            self._show_features()

        self.job.start(
            lambda progress: _measure(frames, progress),
            show,
            on_end=self._colour,
            message="Measuring…",
            layers=[self.regions.value, *self._source.images.value],
        )

    def _show_features(self) -> None:
        """Ids recur from frame to frame, so the layer's features are those of the frame shown."""
        if self._tables:
            layer = self.regions.value
            number = self._frames.all().index(self._frames.at(self._source.point(layer)))
            if number != self._shown:
                self._shown = number
                if not set_features(layer, self._tables[number]):
                    self.job.say("These labels are too far apart for a click on a row to pick one.")

    def _open_table(self) -> None:
        self._viewer.layers.selection.active = self.regions.value
        if (window := getattr(self._viewer, "window", None)) is not None:
            window.add_plugin_dock_widget("napari", "Features table widget")

    def _colour(self) -> None:
        column, layer, tables = self.colour_by.value, self.regions.value, self._tables
        if column == NO_COLUMN or not tables:
            if self.colours.layer is not None:
                self.colours.layer.visible = False
            return
        frames = self._frames
        values = np.concatenate([table[column] for table in tables]).astype(float)
        values = values[np.isfinite(values)]
        if values.size == 0:
            raise ValueError(f"The column {column} has no values.")

        def work(progress: Any) -> Array:
            image = np.empty(frames.shape, np.float32)
            for done, (frame, table) in enumerate(zip(frames.all(), tables, strict=True)):
                progress(done / len(tables))
                image[frame] = value_image(frames.labels(frame), table["label"], table[column])
            return image

        def show(image: Array) -> None:
            low, high = values.min(), values.max()
            limits = (low, high if high > low else low + max(abs(low), 1))
            style = {"rgb": False, "colormap": "viridis", "contrast_limits": limits}
            colours = self.colours.show(image, column, placement(layer), **style)
            colours.name, colours.visible, colours.colorbar.visible = column, True, True
            colours.contrast_limits_range = colours.contrast_limits = limits

        self.job.start(work, show, message="Colouring…", layers=[layer])

    def _ask(self, *, neighbours: bool) -> None:
        self._frames_now()  # complain before the dialog, not after it
        if path := ask_path(self.native, "neighbours.csv" if neighbours else "regions.csv"):
            self.save(path, neighbours=neighbours, overwrite=True)

    def save(self, path: Path, *, neighbours: bool = False, overwrite: bool = False) -> None:
        """Write a CSV of all frames, measured afresh so that it is never out of date."""
        frames = self._frames_now()

        def work(progress: Any) -> int:
            from ...files import write_csv

            tables = (_neighbours if neighbours else _measure)(frames, progress)
            columns = _join(frames, tables)
            progress(1)
            write_csv(path, columns, overwrite=overwrite)
            return len(columns["unit"])

        self.job.start(
            work,
            lambda rows: self.job.say(f"Saved {rows} rows to {path.name}."),
            message="Saving…",
        )


def _measure(frames: Frames, progress: Any) -> list[Table]:
    every, tables = frames.all(), list[Table]()
    for frame in every:
        labels, own_ids = frames.regions(frame)
        table = region_table(
            labels,
            frames.channels_with_depth(frame),
            spacing=frames.spacing,
            progress=lambda fraction: progress((len(tables) + fraction) / len(every)),
        )
        tables.append(table | {"label": own_ids(table["label"])})
    return tables


def _neighbours(frames: Frames, progress: Any) -> list[Table]:
    every, tables = frames.all(), list[Table]()
    for frame in every:
        progress(len(tables) / len(every))
        labels, own_ids = frames.regions(frame)
        pairs, lengths = adjacency(labels, spacing=frames.spacing)
        pairs = own_ids(pairs)
        tables.append({"label": pairs[:, 0], "neighbour": pairs[:, 1], "border": lengths})
    return tables


def _join(frames: Frames, tables: list[Table]) -> Table:
    """The frames' tables as one, with the frame of each row and the unit of length."""
    rows = [len(table["label"]) for table in tables]
    columns = {}
    for axis in frames.frame_axes:
        name = "frame" if len(frames.frame_axes) == 1 else f"frame_axis_{axis}"
        columns[name] = np.repeat([frame[axis] for frame in frames.all()], rows)
    columns |= {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    return {**columns, "unit": np.full(sum(rows), frames.unit)}
