"""Compact tables of scores for a narrow dock. What a score means is in its tooltip."""

import math
from collections.abc import Mapping, Sequence
from typing import cast

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from ...comparison import Row
from ...core.metrics import Metric

_ARROWS = {"higher": "↑ ", "lower": "↓ ", None: ""}
_SHORT_TITLES = {
    "count": "Count",
    "asa": "ASA",
    "undersegmentation_error": "UE",
    "corrected_undersegmentation_error": "CUE",
    "neubert_protzel_error": "N-P",
    "best_dice": "Dice",
    "boundary_recall": "Recall",
    "boundary_precision": "Prec.",
    "compactness": "Comp.",
    "contour_density": "Dens.",
    "explained_variation": "EV",
}


class _Table(QTableWidget):
    def __init__(self, glossary: Mapping[str, Metric]) -> None:
        super().__init__()
        self._glossary = glossary
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setStyleSheet("QHeaderView::section, QTableWidget::item { padding: 0px 3px }")
        self._line = self.fontMetrics().height() + 2
        side = cast(QHeaderView, self.verticalHeader())
        self._heading = cast(QHeaderView, self.horizontalHeader())
        side.hide()
        side.setMinimumSectionSize(self._line)
        side.setDefaultSectionSize(self._line)
        self._heading.setFixedHeight(self._line + 2)
        self.hide()


class ScoreTable(_Table):
    """A row for each score, and all rows on show."""

    def show_scores(self, columns: Mapping[str, Mapping[str, float]]) -> None:
        """Show each set of scores under its heading."""
        keys = [key for key in self._glossary if any(key in scores for scores in columns.values())]
        self.setRowCount(len(keys))
        self.setColumnCount(1 + len(columns))
        self.setHorizontalHeaderLabels(["Score", *columns])
        for row, key in enumerate(keys):
            metric = self._glossary[key]
            self.setItem(row, 0, _title(metric.title, metric))
            for column, scores in enumerate(columns.values(), 1):
                self.setItem(row, column, _figure(scores.get(key, math.nan), metric))
        self._heading.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self._heading.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFixedHeight((len(keys) + 1) * self._line + 2 + 2 * self.frameWidth())
        self.show()


class FrameTable(_Table):
    """A row for each frame."""

    def show_rows(self, rows: Sequence[Row]) -> None:
        keys = [key for key in self._glossary if key in rows[0]]
        self.setRowCount(len(rows))
        self.setColumnCount(1 + len(keys))
        self.setHorizontalHeaderItem(0, QTableWidgetItem("Frame"))
        for column, key in enumerate(keys, 1):
            metric = self._glossary[key]
            title = _SHORT_TITLES.get(key, metric.title)
            self.setHorizontalHeaderItem(column, _title(title, metric))
        for number, row in enumerate(rows):
            self.setItem(number, 0, QTableWidgetItem(row["image"]))
            for column, key in enumerate(keys, 1):
                self.setItem(number, column, _figure(row[key], self._glossary[key]))
        self.resizeColumnsToContents()
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setMinimumHeight(5 * self._line)
        self.show()


def _title(text: str, metric: Metric) -> QTableWidgetItem:
    return _explained(_ARROWS[metric.better] + text, metric)


def _figure(value: float, metric: Metric) -> QTableWidgetItem:
    if math.isnan(value):
        text = "–"
    elif isinstance(value, int) or abs(value) >= 100:
        text = f"{value:.0f}"
    else:
        text = f"{value:.4f}"
    item = _explained(text, metric)
    item.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    return item


def _explained(text: str, metric: Metric) -> QTableWidgetItem:
    item = QTableWidgetItem(text)
    direction = f" {metric.better.capitalize()} is better." if metric.better else ""
    item.setToolTip(f"<b>{metric.title}</b><br>{metric.meaning}{direction}")
    return item
