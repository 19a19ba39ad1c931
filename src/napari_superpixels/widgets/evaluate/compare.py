"""The Compare tab: every method over a range of counts, plotted; a click shows that result."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, ComboBox, Container, LineEdit, Widget

from ... import comparison, core
from ...comparison import Row
from ...files import write_csv
from ...files.atomic import atomic_output
from ..common import BackgroundTask, Form, ask_path, side_by_side
from ..layers.live import LiveLayer
from ..layers.metadata import role
from .plot import Plot
from .reference import Reference
from .shown_frame import ShownFrame

COUNTS = "100, 200, 400, 800"


class Compare(Container[Widget]):
    """The tab. `rows` holds the finished runs, as `comparison.compare` describes them."""

    def __init__(self, reference: Reference) -> None:
        self._reference, self._viewer = reference, reference.viewer
        self.rows: list[Row] = []
        self._packed: list[bytes] = []
        self._chosen: Row | None = None
        self._result = LiveLayer(self._viewer)
        self.counts = LineEdit(
            value=COUNTS, label="Counts", tooltip="The numbers of superpixels to ask for"
        )
        self.methods = {name: CheckBox(text=name, value=True) for name in (*core.METHODS, "slic")}
        self.job = job = BackgroundTask(self._viewer)
        self.run = job.button("Compare", self._compare)
        self.metric = ComboBox(choices=self._metrics, tooltip="The figure to plot")
        self.export = job.button("Save as CSV…", lambda: self._ask("comparison.csv"))
        self.export_plots = job.button("Save all plots…", lambda: self._ask("comparison.png"))
        self.plot = Plot(self._viewer, self.choose)
        methods, exports = (
            side_by_side(*self.methods.values()),
            side_by_side(self.export, self.export_plots),
        )
        widgets = [Form([self.counts]), methods, self.run, job, self.metric]
        super().__init__(widgets=[*widgets, exports], labels=False)
        self.native.layout().insertWidget(len(widgets), self.plot, stretch=1)

        self.metric.changed.connect(self._draw)
        self._draw()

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
        subject = ShownFrame(reference)
        rows, packed = list[Row](), list[bytes]()

        def work(progress: Any) -> Iterator[tuple[Row, bytes]]:
            case = subject.read()
            plan = comparison.Plan([comparison.suited(name, case) for name in methods], counts)
            for row, labels in comparison.compare([case], plan, progress=progress):
                # Labels shrink so well that every result can be kept for a click.
                yield row, zlib.compress(np.ascontiguousarray(labels, np.int32).data, 1)

        def add(result: tuple[Row, bytes]) -> None:
            rows.append(result[0])
            packed.append(result[1])
            if len(rows) == 1:  # the last comparison stays until this one has something to show
                self.rows, self._packed, self._subject, self._chosen = rows, packed, subject, None
                with self.metric.changed.blocked():
                    if self.metric.choices != tuple(key for _, key in self._metrics()):
                        self.metric.choices = []  # or magicgui keeps the old order
                        self.metric.choices = self._metrics
            self._draw()

        frame = "This is the frame shown. " * (subject.picture.frame_count > 1)
        self.job.start(
            work,
            add,
            on_end=lambda: self.job.say(f"{frame}Click a point to see that result."),
            message="Comparing…",
            layers=[*reference.image.inputs(), reference.truth.value],
        )

    def _draw(self) -> None:
        self.metric.enabled = self.export.enabled = self.export_plots.enabled = bool(self.rows)
        self.plot.show_rows(self.rows, self.metric.value if self.rows else "", self._chosen)

    def choose(self, point: Row) -> None:
        """Show the run with this ``method`` and ``n_segments``, in place of the last one shown."""
        runs = [(row["method"], row["n_segments"]) for row in self.rows]
        number = runs.index((point["method"], point["n_segments"]))
        self._chosen = row = self.rows[number]
        labels = np.frombuffer(zlib.decompress(self._packed[number]), np.int32)
        layer = self._subject.show(self._result, labels, row)
        for other in self._viewer.layers:  # two sets of outlines cannot be read
            if role(other) == "superpixels":
                other.visible = other is layer
        self._draw()

    def _ask(self, name: str) -> None:
        if path := ask_path(self.native, name):
            (self.save if name.endswith(".csv") else self.save_plots)(path, overwrite=True)

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Write one row a run, as CSV."""
        write_csv(path, comparison.as_columns(self.rows), overwrite=overwrite)
        self.job.say(f"Saved {path.name}.")

    def save_plots(self, path: Path, *, overwrite: bool = False) -> None:
        """Write a picture with a panel for each metric and for the time."""
        with atomic_output(path, overwrite) as draft:
            comparison.plot_against_count(self.rows).savefig(draft, format=path.suffix[1:])
        self.job.say(f"Saved {path.name}.")


def _parse_counts(text: str) -> list[int]:
    words = re.findall(r"[^\s,;]+", text)
    if not words or not all(re.fullmatch("[1-9][0-9]{0,8}", word) for word in words):
        raise ValueError(f"Counts must be whole numbers of 1 or more, such as {COUNTS}.")
    return sorted(set(map(int, words)))
