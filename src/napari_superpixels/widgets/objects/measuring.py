"""The part of the dock that says what to measure: cells, what to count, stains and the rules."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal
from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import (
    QDoubleSpinBox,
    QFileDialog,
    QFormLayout,
    QLabel,
    QLineEdit,
    QSizePolicy,
    QWidget,
)

from ... import classify
from ...assay import Assay
from ...assay.measuring import kept_rows, with_calls
from ...assay.rule import CALL_COLOURS, Comparison, Rule, call_names
from ...classify.batch.report import histogram
from ...pipeline.measure import Table
from ...pipeline.picture.fields import Pattern
from ...project import SUFFIX
from ...project.classes import is_background
from ..common.forms import ChoiceBox, row
from .results import in_order_of_interest
from .workspace import Workspace

_RING, _ANOTHER_MODEL = 0, 1  # unlike any name of a class
_RING_PIXELS = 4
_HEIGHT, _FOOT = 92, 16  # of the histogram, in pixels
_OF_CELLS = ("ratio_", "cytoplasm_", "cell_")
_STAINS = {None: "None", "hdab": "H-DAB", "he": "H&E"}


class MeasurePanel:
    """It edits the project's `assay`."""

    changed = Signal()
    """The objects are to be measured again."""
    called = Signal()
    """Only a rule has changed."""

    def __init__(self, workspace: Workspace, guard: Callable[[Callable[[], object]], Any]) -> None:
        self._workspace = workspace
        self._table: Table = {}
        self._shown: tuple[Table, str | None, Table] = ({}, None, {})
        self.cells = ChoiceBox(guard(self._on_cells), "A cytoplasm round each object")
        self.width = QDoubleSpinBox()
        self.width.setRange(0.01, 1e6)
        self.width.setDecimals(2)
        self.width.setKeyboardTracking(False)
        self.width.setToolTip("How far the ring reaches")
        self.count = ChoiceBox(guard(self._on_count), "Objects to count in each cell")
        self.stains = ChoiceBox(guard(self._on_stains), "Measure each stain's optical density")
        self.column = ChoiceBox(
            guard(self._on_column), "The measurement that makes a cell positive"
        )
        self.comparison = ChoiceBox(guard(self._on_rule), "Above or below the threshold")
        self.comparison.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.threshold = QLineEdit()
        self.threshold.setFixedWidth(64)
        self.rest_of_rule = QLabel()
        self.rest_of_rule.setTextFormat(Qt.TextFormat.PlainText)
        self.keep = QLineEdit()
        self.keep.setPlaceholderText("area > 20 and touches_frame < 1")
        self.keep.setToolTip("Only these objects are counted. The others turn grey")
        self.pattern = QLineEdit()
        self.pattern.setPlaceholderText("{well}_s{site}_w{channel}")
        self.pattern.setToolTip("What the files' names say. {well} gives a table of wells")
        self.histogram = Histogram()
        self.native, self._stains_label = QWidget(), QLabel("Stains")
        form = QFormLayout(self.native)
        form.setContentsMargins(4, 4, 4, 4)
        form.setSpacing(4)
        form.addRow("Cells", row(self.cells, self.width, stretch=self.cells))
        form.addRow("Count", self.count)
        form.addRow(self._stains_label, self.stains)
        form.addRow("Keep", self.keep)
        rule = row(self.column, self.comparison, self.threshold, stretch=self.column)
        form.addRow("Positive", rule)
        form.addRow(self.rest_of_rule)
        form.addRow(self.histogram)
        form.addRow("File names", self.pattern)
        self.width.valueChanged.connect(lambda: guard(self._on_cells)())
        self.threshold.editingFinished.connect(guard(self._on_rule))
        self.keep.editingFinished.connect(guard(self._on_keep))
        self.pattern.editingFinished.connect(guard(self._on_pattern))
        self.histogram.dragged.connect(self.set_threshold)

    def show_state(self, table: Table) -> None:
        """`table` is that of the frame in view, with no calls."""
        project, annotated = self._workspace.project, self._workspace.annotated
        assay, rule, self._table = project.assay, self._comparison(), table
        names = [name for name, _ in project.classes.values() if not is_background(name)]
        parts = names if len(names) > 1 else []
        cells: dict[Any, str] = {None: "None", _RING: "A ring of"}
        cells |= {name: f"Fill “{name}”" for name in parts}
        self.cells.offer(cells, _RING if assay.expand else assay.body)
        self.width.setVisible(bool(assay.expand))
        self.width.blockSignals(True)
        self.width.setSuffix(f" {(annotated and annotated.picture.unit) or 'px'}")
        self.width.setValue(assay.expand or self.width.value())
        self.width.blockSignals(False)
        counted: dict[Any, str] = {(): "Nothing", **{(name,): f"“{name}”" for name in parts}}
        counted.setdefault(assay.count, ", ".join(map(_title, assay.count)))
        self.count.offer({**counted, _ANOTHER_MODEL: "Another model's objects…"}, assay.count)
        self.stains.offer(_STAINS, assay.stains)
        is_colour = bool(assay.stains or (annotated and annotated.picture.colour))
        for shown in (self.stains, self._stains_label):
            shown.setVisible(is_colour)
        numeric = [name for name in in_order_of_interest(table) if table[name].dtype.kind in "iuf"]
        columns: dict[Any, str] = {None: "No rule"}
        columns |= {name: name for name in numeric if name != "label"}
        if rule is not None:
            columns[rule.column] = rule.column
        self.column.offer(columns, rule.column if rule else None)
        sign = rule.sign if rule else ">"
        self.comparison.offer({">": ">", "<": "<", sign: sign}, sign)
        if not self.threshold.isModified():
            self.threshold.setText(f"{rule.value:.12g}" if rule else "")
        rest = assay.rule.comparisons[1:] if assay.rule else ()
        self.rest_of_rule.setText(" ".join(f"and {comparison}" for comparison in rest))
        self.rest_of_rule.setVisible(bool(rest))
        if not self.keep.isModified():
            self.keep.setText(assay.keep or "")
        if not self.pattern.isModified():
            self.pattern.setText(project.reading_defaults().reading.pattern or "")
        for part in (self.comparison, self.threshold, self.histogram):
            part.setEnabled(rule is not None)
        self.histogram.show_column(self._kept().get(rule.column) if rule else None, rule)

    def set_threshold(self, value: float) -> None:
        if (rule := self._workspace.project.assay.rule) is not None:
            self._set(positive=str(rule.with_first(rule.first._replace(value=value))))

    def count_with(self, path: Path) -> None:
        """Count the objects of the model in this file."""
        self._set(lambda column: column.startswith("count_"), count=(classify.load(path),))

    def _set(self, is_gone: Callable[[str], bool] | None = None, **changes: Any) -> None:
        """Change the assay, and drop any rule on a column that `is_gone` after that."""
        project = self._workspace.project
        assay = replace(project.assay, **changes)
        assay = assay.without_rules_on(is_gone) if is_gone else assay
        if assay != project.assay:
            project.assay = assay
        signal = self.called if set(changes) <= {"positive", "keep"} else self.changed
        signal.emit()

    def _kept(self) -> Table:
        """The rows that are kept. The arrays stay the same while the table and `keep` do."""
        table, keep = self._table, Assay(keep=self._workspace.project.assay.keep)
        if self._shown[0] is not table or self._shown[1] != keep.keep:
            kept = kept_rows(with_calls(table, keep)) if keep.rule_columns <= set(table) else table
            self._shown = table, keep.keep, kept
        return self._shown[2]

    def _comparison(self) -> Comparison | None:
        rule = self._workspace.project.assay.rule
        return rule.first if rule else None

    def _on_cells(self) -> None:
        choice, annotated = self.cells.value, self._workspace.annotated
        if choice is None:
            self._set(lambda column: column.startswith(_OF_CELLS), expand=None, body=None)
        elif choice != _RING:
            self._set(expand=None, body=choice)
        elif self._workspace.project.assay.expand:
            self._set(expand=self.width.value())
        else:
            pixel = ((annotated and annotated.picture.spacing) or (1,))[-1]
            self._set(expand=float(f"{_RING_PIXELS * pixel:.2g}"), body=None)

    def _on_count(self) -> None:
        if (choice := self.count.value) != _ANOTHER_MODEL:
            is_same = choice == self._workspace.project.assay.count
            self._set(lambda column: column.startswith("count_") and not is_same, count=choice)
            return
        kinds = f"Models and projects (*{classify.SUFFIX} *{SUFFIX});;All files (*)"
        path = QFileDialog.getOpenFileName(self.native, "The model to count with", "", kinds)[0]
        if path:
            self.count_with(Path(path))
        else:
            self.called.emit()  # which shows the earlier choice again

    def _on_stains(self) -> None:
        stains = self.stains.value
        gone = {"hdab": ("_eosin",), "he": ("_dab",), None: ("_dab", "_eosin", "_haematoxylin")}
        self._set(lambda column: column.endswith(gone[stains]), stains=stains)

    def _on_column(self) -> None:
        """A new rule starts midway through the values."""
        column, rule = self.column.value, self._comparison()
        if column is None:
            self._set(positive=None)
            return
        if rule is None or rule.column != column:
            values = self._table[column].astype(float)
            known = values[np.isfinite(values)]
            rule = Comparison(column, ">", float(f"{np.median(known):.3g}") if len(known) else 0)
        whole = self._workspace.project.assay.rule
        self._set(positive=str(whole.with_first(rule) if whole else rule))

    def _on_keep(self) -> None:
        if self.keep.isModified():
            text = self.keep.text().strip() or None
            if text and self._table:
                Rule.parse(text, "Keep").calls(self._table)  # it names a column that is not there
            self.keep.setModified(False)
            self._set(keep=text)

    def _on_pattern(self) -> None:
        if self.pattern.isModified():
            text = self.pattern.text().strip()
            self._workspace.project.pattern = Pattern(text).text if text else None
            self.pattern.setModified(False)
            self.called.emit()

    def _on_rule(self) -> None:
        self.threshold.setModified(False)
        if (rule := self._workspace.project.assay.rule) is not None:
            value = rule.first.value
            with suppress(ValueError):
                value = float(self.threshold.text().replace(",", "."))
            first = Comparison(rule.first.column, self.comparison.value, value)
            self._set(positive=str(rule.with_first(first)))


def _title(counted: Any) -> str:
    if isinstance(counted, str):
        return counted
    return ", ".join(name for value, name in counted.names.items() if value != counted.background)


class Histogram(QWidget):
    """The spread of one column. `dragged` gives the value under the pressed mouse."""

    dragged = Signal(float)

    def __init__(self) -> None:
        super().__init__()
        self._counts, self._edges = np.zeros(0), np.array([0.0, 1.0])
        self._values: Any = None
        self._rule: Comparison | None = None
        self.setFixedHeight(_HEIGHT)
        self.setCursor(Qt.CursorShape.SplitHCursor)
        self.setToolTip("Drag to set the threshold. The outermost bars hold all that lies beyond")

    def show_column(self, values: Any, rule: Comparison | None) -> None:
        """The range stays while the values do, so that the threshold follows the mouse."""
        if values is not self._values:
            self._values = values
            known = np.zeros(0) if values is None else values[np.isfinite(values)].astype(float)
            self._counts = np.zeros(0)
            if len(known) and rule is not None:
                self._counts, self._edges = histogram(known, rule.value)
        self._rule = rule
        self.update()

    def paintEvent(self, event: Any) -> None:
        pen, rule, (low, high) = QPainter(self), self._rule, self._edges[[0, -1]]
        if not len(self._counts) or rule is None:
            return
        width, height = self.width() / len(self._counts), self.height() - _FOOT
        calls = call_names(rule.calls((self._edges[:-1] + self._edges[1:]) / 2))
        for i, (count, call) in enumerate(zip(self._counts, calls, strict=True)):
            tall = height * math.sqrt(count / self._counts.max())  # so that a few cells show
            bar = QRectF(i * width, height - tall, width - 1, tall)
            pen.fillRect(bar, QColor(CALL_COLOURS[call]))
        pen.setPen(self.palette().color(self.foregroundRole()))
        x = round(np.clip((rule.value - low) / (high - low), 0, 1) * (self.width() - 1))
        pen.fillRect(x - 1, 0, 2, height, pen.pen().color())
        foot = QRectF(0, height, self.width(), _FOOT)
        pen.drawText(foot, Qt.AlignmentFlag.AlignLeft, f"{low:.4g}")
        pen.drawText(foot, Qt.AlignmentFlag.AlignRight, f"{high:.4g}")

    def mousePressEvent(self, event: Any) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: Any) -> None:
        if len(self._counts):
            low, high = self._edges[[0, -1]]
            value = low + (high - low) * np.clip(event.pos().x() / self.width(), 0, 1)
            self.dragged.emit(round(float(value), 2 - math.floor(math.log10(high - low))))
