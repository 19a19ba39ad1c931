"""The dock's lists: the objects of the frame in view, and the images of a batch."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from psygnal import Signal
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QListWidget, QListWidgetItem, QSizePolicy, QTableView

from ...pipeline.batch.inputs import Item
from ...pipeline.batch.workers import ImageOutcome
from ...pipeline.measure import Table

_FIRST = (
    "label",
    "class",
    "kept",
    "positive",
    "ratio_",
    "count_",
    "area",
    "volume",
    "mean_",
    "cytoplasm_",
    "cell_",
    "diameter",
)
_ROW_HEIGHT = 20
WARNING_COLOUR = "#f0a030"


def in_order_of_interest(table: Table) -> list[str]:
    """The names of its columns, with those that users most often want first."""
    first = [name for start in _FIRST for name in table if name.startswith(start)]
    return list(dict.fromkeys([*first, *table]))


class TableModel(QAbstractTableModel):
    """`order[i]` is the table's row that is shown as the i-th."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.columns: Table = {}
        self.order = np.zeros(0, int)
        self._sorting: tuple[str, bool] = ("label", False)

    def show(self, table: Table) -> None:
        self.beginResetModel()
        self.columns = {name: table[name] for name in in_order_of_interest(table)}
        keys = table.get(self._sorting[0], table.get("label", self.order[:0]))
        ascending = np.argsort(keys, kind="stable")
        self.order = ascending[::-1] if self._sorting[1] else ascending
        self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.order)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.columns)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = list(self.columns.values())[index.column()][self.order[index.row()]]
        if not isinstance(value, np.floating):
            return str(value)
        if np.isnan(value):
            return ""
        return f"{value:.0f}" if abs(value) >= 1e3 else f"{value:.4g}"

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> str | None:
        named = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return list(self.columns)[section] if named and section < len(self.columns) else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < len(self.columns):
            self._sorting = list(self.columns)[column], order == Qt.SortOrder.DescendingOrder
            self.show(self.columns)


class ObjectTable(QTableView):
    """`chosen` gives the table's row that the user selects, however they are sorted."""

    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.rows = TableModel(self)
        self._quiet = False
        self.setModel(self.rows)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setMinimumHeight(3 * _ROW_HEIGHT)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)  # what is left
        self.setToolTip("Click a row to see its object, or a heading to sort")
        side: Any = self.verticalHeader()
        side.hide()
        side.setMinimumSectionSize(_ROW_HEIGHT)
        side.setDefaultSectionSize(_ROW_HEIGHT)
        top: Any = self.horizontalHeader()
        top.setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        top.setResizeContentsPrecision(0)
        self.setSortingEnabled(True)

    def show_rows(self, table: Table) -> None:
        before = list(self.rows.columns)
        self.rows.show(table)
        if list(self.rows.columns) != before:
            self.resizeColumnsToContents()

    def select(self, row: int) -> None:
        """Select a row of the table, without telling."""
        self._quiet = True
        self.selectRow(int(np.flatnonzero(self.rows.order == row)[0]))
        self._quiet = False

    def selectionChanged(self, selected: Any, deselected: Any) -> None:
        super().selectionChanged(selected, deselected)
        if selected.indexes() and not self._quiet:
            self.chosen.emit(int(self.rows.order[selected.indexes()[0].row()]))


class ReviewList(QListWidget):
    """`chosen` gives the image that the user clicks."""

    chosen = Signal(Item)

    def __init__(self) -> None:
        super().__init__()
        self.outcomes: list[ImageOutcome] = []
        self.setWordWrap(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setToolTip("Click an image to see its objects. Correct it, and apply again")
        for signal in (self.itemClicked, self.itemActivated):
            signal.connect(lambda entry: self.chosen.emit(self.outcomes[self.row(entry)].item))

    def show_outcomes(self, outcomes: Sequence[ImageOutcome]) -> None:
        """The most doubtful first, and those that failed before all others."""
        self.outcomes = sorted(outcomes, key=_doubt, reverse=True)
        self.clear()
        for item, done, error, _ in self.outcomes:
            counts = done.numbers() if done else "failed"
            reason = done.warning if done else error
            text = " ".join(filter(None, (item.name, item.series_name, "–", counts)))
            entry = QListWidgetItem(f"{text}\n{reason}" if reason else text)
            if reason:
                entry.setForeground(QColor(WARNING_COLOUR))
            self.addItem(entry)


def _doubt(outcome: ImageOutcome) -> float:
    return outcome.result.doubt if outcome.result else math.inf
