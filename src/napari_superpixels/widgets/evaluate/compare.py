"""The Compare tab: every method over a range of counts, plotted; a click shows that result."""

import re
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, Container, LineEdit, Widget

from ... import comparison, core
from ...comparison import Row
from ...comparison.plots import PLOT_FORMATS
from ...files import write_csv
from ..common import BackgroundTask, Form, ask_path, side_by_side
from ..layers.live import LiveLayer
from ..layers.metadata import role
from .plot import Plot
from .reference import Reference
from .trial import Trial

COUNTS = "100, 200, 400, 800"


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

        self.metric.changed.connect(self._draw)
        self._draw()

    @property
    def rows(self) -> list[Row]:
        """The finished runs, as `comparison.compare` describes them."""
        return [] if self.trial is None else self.trial.rows

    def _metrics(self, _: Any = None) -> list[tuple[str, str]]:
        keys = comparison.plotted_keys(self.rows) if self.rows else []
        # Without a truth, explained variation is the nearest thing to accuracy.
        first = "asa" if "asa" in keys else "explained_variation"
        keys.sort(key=lambda key: key != first)
        return [(comparison.axis_title(key), key) for key in keys]

    def _compare(self) -> None:
        counts = _parse_counts(self.counts.value)
        methods = [name for name, box in self.methods.items() if box.value]
        if not methods:
            raise ValueError("Tick at least one method.")
        reference = self._reference
        trial = Trial(reference)

        def add(runs: list[Any]) -> None:
            trial.add(runs)
            if trial is not self.trial:  # the last one stays until this has something to show
                self.trial, self._chosen = trial, None
                with self.metric.changed.blocked():
                    if self.metric.choices != tuple(key for _, key in self._metrics()):
                        self.metric.choices = []  # or magicgui keeps the old order
                        self.metric.choices = self._metrics
            self._draw()

        self.job.start(
            lambda progress: trial.run(methods, counts, progress),
            add,
            on_end=lambda: self.job.say(f"{trial.extent()} Click a point to see it.".strip()),
            message="Comparing…",
            layers=[*reference.image.inputs(), reference.truth.value],
        )

    def _draw(self) -> None:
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
        write_csv(path, comparison.as_columns(self.trial.with_means()), overwrite=overwrite)
        self.job.say(f"Saved {path.name}.")

    def save_plots(self, path: Path, *, overwrite: bool = False) -> None:
        """Write a panel for each metric and for the time, as PNG, SVG or PDF."""
        comparison.save_plot(comparison.plot_against_count(self.rows), path, overwrite)
        self.job.say(f"Saved {path.name}.")


def _parse_counts(text: str) -> list[int]:
    words = re.findall(r"[^\s,;]+", text)
    if not words or not all(re.fullmatch("[1-9][0-9]{0,8}", word) for word in words):
        raise ValueError(f"Counts must be whole numbers of 1 or more, such as {COUNTS}.")
    return sorted(set(map(int, words)))
