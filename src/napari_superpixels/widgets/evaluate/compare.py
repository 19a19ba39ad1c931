"""The Compare tab: every method over a range of counts, plotted; a click shows that result."""

import itertools
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, ComboBox, Container, LineEdit, Widget
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from napari.components import ViewerModel
from napari.utils.theme import get_theme

from ... import core
from ...comparison import Row, plot_against_count, summarise
from ...comparison.contenders import suited
from ...comparison.plots import PLOT_FORMATS, axis_title, plotted_keys, save_plot
from ...comparison.runs import Plan, as_columns, compare, group, mean_figures
from ...core.progress import Progress
from ...files import write_csv
from ...pipeline.tiles import fits
from ..common import BackgroundTask
from ..common.forms import Form, ask_path, side_by_side, single_shot
from ..layers.families import note_origin
from ..layers.geometry import blank
from ..layers.live import LiveLayer
from ..layers.metadata import RECORD, ROLE, role
from ..layers.pictures import read_layers, result_metadata
from .reference import Reference

COUNTS = "100, 200, 400, 800"
_PICK_INCHES = 0.2
_DRAW_MS = 1000  # between drawings while it runs: one takes longer than most runs


class Trial:
    """One comparison, on the reference as that is now. A worker thread may call `run`."""

    def __init__(self, reference: Reference) -> None:
        self._image = reference.image.with_depth_apart()
        if not self._image.layers:
            raise ValueError("Select the image to compare the methods on, under Image.")
        self._picture, self._layout = picture, layout = read_layers(self._image)
        if not fits(picture):
            raise ValueError(f"{picture.name} is too large for memory. Compare on a crop.")
        point = self._image.layers[0].world_to_data(reference.viewer.dims.point)
        targets = list(map(layout.target, picture.frames()))
        shown = layout.target(layout.frame_at(point))
        self._frames = reference.cases(picture, layout.result_shape, targets, shown)
        self._labels: dict[tuple[str, int, str], bytes] = {}  # compressed, so all can be kept
        self.rows: list[Row] = []

    def run(self, methods: list[str], counts: list[int], progress: Progress) -> Iterator[list[Row]]:
        """The runs of each frame together, so that every mean is over the same frames."""
        cases = filter(None, (frame.read() for frame in self._frames))
        if (first := next(cases, None)) is None:
            raise ValueError("The ground truth has no labelled pixel here.")
        plan, rows = Plan([suited(name, first) for name in methods], counts), []

        def report(part: float) -> None:
            progress((len(self._labels) // len(plan) + part) / len(self._frames))

        for row, labels in compare(itertools.chain([first], cases), plan, progress=report):
            packed = zlib.compress(np.ascontiguousarray(labels, np.int32).data, 1)
            self._labels[row["method"], row["n_segments"], row["image"]] = packed
            rows.append(row)
            if len(rows) == len(plan) or len(self._frames) == 1:
                yield rows
                rows = []

    def describe(self) -> str:
        count = len(group(self.rows, "image"))
        means = f"Each point is the mean of {count} frames. " if count > 1 else ""
        return f"{means}Click a point to see it."

    def with_means(self) -> list[Row]:
        """The rows and, if there are several frames, the mean of each method and count."""
        means = [
            {"method": method, "image": "mean", "n_segments": count} | mean_figures(rows)
            for (method, count), rows in group(self.rows, "method", "n_segments").items()
            if len(rows) > 1
        ]
        return [*self.rows, *means]

    def show(self, live: LiveLayer, method: str, n_segments: int) -> Any:
        """Show the labels of one method and count over the image."""
        image, layout = self._image.layers[0], self._layout
        data = blank(layout.result_shape, np.int32)
        for frame in self._frames:
            if packed := self._labels.get((method, n_segments, frame.picture.name)):
                labels = np.frombuffer(zlib.decompress(packed), np.int32)
                data[frame.unpadded] = labels.reshape(frame.picture.shape)
        metadata = result_metadata(image, layout, self._picture)
        metadata |= {ROLE: "superpixels", RECORD: {"method": method, "n_segments": n_segments}}
        name = f"{method} {n_segments}"
        layer = live.show("labels", data, image, metadata, layout.place, reuse=False, name=name)
        note_origin(layer, self._image)
        return layer


class Compare(Container[Widget]):
    """The tab. `trial` holds the last comparison."""

    def __init__(self, reference: Reference) -> None:
        self._reference, self._viewer = reference, reference.viewer
        self.trial: Trial | None = None
        self._chosen: tuple[str, int] | None = None
        self._result = LiveLayer(self._viewer)
        self.counts = LineEdit(
            value=COUNTS, label="Counts", tooltip="The numbers of superpixels to ask for"
        )
        self.methods = {name: CheckBox(text=name, value=True) for name in (*core.METHODS, "slic")}
        self.job = job = BackgroundTask(self._viewer)
        self.run = job.button("Compare", self._compare)
        self.metric = ComboBox(choices=self._metrics, tooltip="The figure to plot")
        self.export = job.button("Save as CSV…", self._ask_for_table)
        self.export_plots = job.button("Save all plots…", self._ask_for_plots)
        self.plot = Plot(self._viewer, self.choose)
        methods = side_by_side(*self.methods.values())
        exports = side_by_side(self.export, self.export_plots)
        widgets = [Form([self.counts]), methods, self.run, job, self.metric]
        super().__init__(widgets=[*widgets, exports], labels=False)
        self.native.layout().insertWidget(len(widgets), self.plot, stretch=1)

        self._drawing = single_shot(self.native, self._draw)
        self.metric.changed.connect(self._draw)
        self._draw()

    @property
    def rows(self) -> list[Row]:
        """The finished runs, as `comparison.compare` describes them."""
        return [] if self.trial is None else self.trial.rows

    def _metrics(self, _: Any = None) -> list[tuple[str, str]]:
        keys = plotted_keys(self.rows) if self.rows else []
        # Without a truth, explained variation is the nearest thing to accuracy.
        first = "asa" if "asa" in keys else "explained_variation"
        keys.sort(key=lambda key: key != first)
        return [(axis_title(key), key) for key in keys]

    def _compare(self) -> None:
        counts = _parse_counts(self.counts.value)
        methods = [name for name, box in self.methods.items() if box.value]
        if not methods:
            raise ValueError("Tick at least one method.")
        trial = Trial(self._reference)

        def add(rows: list[Row]) -> None:
            trial.rows += rows
            if trial is not self.trial:  # the last one stays until this has something to show
                self.trial, self._chosen = trial, None
                with self.metric.changed.blocked():
                    if self.metric.choices != tuple(key for _, key in self._metrics()):
                        self.metric.choices = []  # or magicgui keeps the old order
                        self.metric.choices = self._metrics
            if not self._drawing.isActive():
                self._drawing.start(_DRAW_MS)

        def finish() -> None:
            self._draw()
            self.job.say(trial.describe())

        self.job.start(
            partial(trial.run, methods, counts),
            add,
            on_end=finish,
            message="Comparing…",
            layers=[*self._reference.image.inputs(), self._reference.truth.value],
        )

    def _draw(self) -> None:
        self._drawing.stop()
        self.metric.enabled = self.export.enabled = self.export_plots.enabled = bool(self.rows)
        self.plot.show_rows(self.rows, self.metric.value if self.rows else "", self._chosen)

    def choose(self, point: Row) -> None:
        """Show the run with this ``method`` and ``n_segments``, in place of the last one shown."""
        assert self.trial is not None
        self._chosen = point["method"], point["n_segments"]
        layer = self.trial.show(self._result, *self._chosen)
        for other in self._viewer.layers:  # two sets of outlines cannot be read
            if role(other) == "superpixels":
                other.visible = other is layer
        self._draw()

    def _ask_for_table(self) -> None:
        if path := ask_path(self.native, "comparison.csv"):
            self.save(path, overwrite=True)

    def _ask_for_plots(self) -> None:
        if path := ask_path(self.native, "comparison.png", *PLOT_FORMATS[1:]):
            self.save_plots(path, overwrite=True)

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Write a row for each run and, after several frames, their means, as CSV."""
        assert self.trial is not None
        write_csv(path, as_columns(self.trial.with_means()), overwrite=overwrite)
        self.job.say(f"Saved {path.name}.")

    def save_plots(self, path: Path, *, overwrite: bool = False) -> None:
        """Write a panel for each metric and for the time, as PNG, SVG or PDF."""
        save_plot(plot_against_count(self.rows), path, overwrite)
        self.job.say(f"Saved {path.name}.")


def _parse_counts(text: str) -> list[int]:
    words = re.findall(r"[^\s,;]+", text)
    if not words or not all(re.fullmatch("[1-9][0-9]{0,8}", word) for word in words):
        raise ValueError(f"Counts must be whole numbers of 1 or more, such as {COUNTS}.")
    return sorted(set(map(int, words)))


class Plot(FigureCanvasQTAgg):
    def __init__(self, viewer: ViewerModel, on_pick: Callable[[Row], object]) -> None:
        super().__init__(Figure(figsize=(3.2, 3)))  # the size that it asks of the dock
        self._viewer, self._on_pick = viewer, on_pick
        self._drawn: tuple[Sequence[Row], str, tuple[str, int] | None] = ([], "", None)
        self.setMinimumSize(260, 240)
        self.mpl_connect("button_press_event", self._on_click)
        self.mpl_connect("resize_event", self._redraw)  # the legend's columns follow the width
        viewer.events.theme.connect(self._redraw)
        self._redraw()

    def show_rows(self, rows: Sequence[Row], key: str, chosen: tuple[str, int] | None) -> None:
        """Plot `key`, with a ring around the chosen method and count."""
        self._drawn = rows, key, chosen
        self._redraw()

    def _redraw(self, _: Any = None) -> None:
        (rows, key, chosen), theme = self._drawn, get_theme(self._viewer.theme)
        ink, figure = theme.text.as_hex(), self.figure
        figure.clear()
        if rows:
            (axes,) = plot_against_count(rows, [key], figure).axes
            for point in summarise(rows):
                if (point["method"], point["n_segments"]) == chosen:
                    axes.scatter(point["count"], point[key], 150, "none", edgecolors=ink)
            axes.set_facecolor("none")
            axes.tick_params(which="both", colors=ink, labelsize="small")
            axes.spines[:].set_color(ink)
            for text in figure.findobj(Text):
                text.set(color=ink, fontsize="small")
        figure.set_facecolor(theme.background.as_hex())
        self.draw_idle()

    def _on_click(self, event: Any) -> None:
        rows, key, _ = self._drawn
        if event.inaxes is not None:
            points = summarise(rows)
            values = [(point["count"], point[key]) for point in points]
            places = event.inaxes.transData.transform(values)
            distances = np.hypot(*(places - (event.x, event.y)).T)
            if distances.min() <= _PICK_INCHES * self.figure.dpi:
                self._on_pick(points[distances.argmin()])
