"""What the tabs that score a layer share: a button, a table that knows when it is stale, a CSV."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from magicgui.widgets import Container, Widget
from napari.layers import Labels

from ...core.metrics import Metric
from ...files import write_csv
from ..common import BackgroundTask, Form, LayerPicker, ask_path, side_by_side
from ..layers.live import EditWatcher, LiveLayer
from .reference import Reference
from .tables import ScoreTable


class ScoringTab(Container[Widget]):
    """Scores the layer in `picker` against the reference. `scores` holds the figures on show."""

    def __init__(
        self,
        reference: Reference,
        picker: LayerPicker,
        glossary: Mapping[str, Metric],
        error_layers: Sequence[LiveLayer],
    ) -> None:
        self._reference, self._viewer = reference, reference.viewer
        self._picker, self._glossary, self._error_layers = picker, glossary, error_layers
        self.scores: dict[str, float] = {}
        self.job = BackgroundTask(self._viewer)
        self.run = self.job.button("Evaluate", self._evaluate)
        self.export = self.job.button("Save as CSV…", self._ask)
        self.table = ScoreTable(glossary)
        self.rows = Form([picker])
        widgets = [self.rows, side_by_side(self.run, self.export), self.job]
        super().__init__(widgets=widgets, labels=False)
        self.native.layout().insertWidget(2, self.table)
        self.native.layout().addStretch(1)

        self._edits = [EditWatcher(self._viewer, self._outdate) for _ in range(2)]
        reference.unlabelled.changed.connect(self._outdate)
        picker.changed.connect(self._on_layers)
        reference.truth.changed.connect(self._on_layers)
        self._on_layers()

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Write the scores on show as CSV."""
        write_csv(path, self._columns(), overwrite=overwrite)
        self.job.say(f"Saved {path.name}.")

    def _evaluate(self) -> None:
        raise NotImplementedError

    def _columns(self) -> dict[str, list[Any]]:
        metrics = [self._glossary[key] for key in self.scores]
        return {
            "key": list(self.scores),
            "metric": [metric.title for metric in metrics],
            "value": list(self.scores.values()),
            "better": [metric.better for metric in metrics],
            "meaning": [metric.meaning for metric in metrics],
        }

    def _show(self, columns: Mapping[str, dict[str, float]], notes: Sequence[str]) -> None:
        """Show sets of scores under their headings. The first becomes `scores`."""
        self.scores = next(iter(columns.values()))
        self.table.show_scores(columns)
        self.table.setEnabled(True)
        self.export.enabled = True
        self.job.say(" ".join(notes))

    def _on_layers(self) -> None:
        truth = self._reference.truth.value
        others = [layer for layer in self._picker.choices if layer is not truth]
        if truth is not None and self._picker.value is truth and others:
            self._picker.value = others[-1]
        self._edits[0].watch(self._picker.value)
        self._edits[1].watch(truth if isinstance(truth, Labels) else None)
        self._outdate()

    def _outdate(self) -> None:
        self.job.cancel()
        if self.table.rowCount() and self.table.isEnabled():
            self.table.setEnabled(False)
            self.job.say("These scores are out of date. Press Evaluate.")
        self.export.enabled = False
        for live in self._error_layers:
            live.hide()

    def _ask(self) -> None:
        if path := ask_path(self.native, "scores.csv"):
            self.save(path, overwrite=True)
