"""The spread of one column, with a threshold to drag."""

import math
from typing import Any

import numpy as np
from psygnal import Signal
from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QWidget

from ...assay.rule import CALL_COLOURS, Comparison, call_names
from ...classify.batch.report import histogram

_HEIGHT, _FOOT = 92, 16


class Histogram(QWidget):
    """`dragged` gives the value under the mouse while its button is down."""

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
            pen.fillRect(
                QRectF(i * width, height - tall, width - 1, tall), QColor(CALL_COLOURS[call])
            )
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
