"""What the tabs that score a layer share: a button, a table that knows when it is stale, a CSV."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from magicgui.widgets import Container, Widget
from napari.layers import Labels

from ...core.metrics import Metric
from ...files import write_csv
from ..common import BackgroundTask, Form, LayerPicker, ask_path
from ..layers.live import EditWatcher, LiveLayer
from .reference import Reference
from .score_table import ScoreTable


class ScoringTab(Container[Widget]):
    """Scores the layer in `picker` against the reference. `scores` holds the figures on show."""

    def __init__(
        self,
        reference: Reference,
        picker: LayerPicker,
        options: Sequence[Any],
        glossary: Mapping[str, Metric],
        error_layers: Sequence[LiveLayer],
    ) -> None:
        self._reference, self._viewer = reference, reference.viewer
        self._picker, self._error_layers = picker, error_layers
        self.scores: dict[str, float] = {}
        self.job = BackgroundTask(self._viewer)
        self.run = self.job.button("Evaluate", self._evaluate)
        self.export = self.job.button("Save as CSV…", self._ask)
        self.table = ScoreTable(glossary)
        widgets = [Form([picker, *options]), self.run, self.job, self.export]
        super().__init__(widgets=widgets, labels=False)
        self.native.layout().insertWidget(3, self.table, stretch=1)

        self._edits = [EditWatcher(self._viewer, self._outdate) for _ in range(2)]
        for choice in (*options, reference.unlabelled):
            choice.changed.connect(self._outdate)
        picker.changed.connect(self._on_layers)
        reference.truth.changed.connect(self._on_layers)
        self._on_layers()

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Write the scores on show as CSV."""
        write_csv(path, self.table.columns(self.scores), overwrite=overwrite)
        self.job.say(f"Saved {path.name}.")

    def _evaluate(self) -> None:
        raise NotImplementedError

    def _show(self, scores: dict[str, float], notes: Sequence[str]) -> None:
        self.scores = scores
        self.table.show_scores(scores)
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
        if self.scores and self.table.isEnabled():
            self.table.setEnabled(False)
            self.job.say("These scores are out of date. Press Evaluate.")
        self.export.enabled = False
        for live in self._error_layers:
            live.hide()

    def _ask(self) -> None:
        if path := ask_path(self.native, "scores.csv"):
            self.save(path, overwrite=True)
