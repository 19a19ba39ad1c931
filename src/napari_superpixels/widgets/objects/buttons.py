"""Buttons that stand in rows, so that the dock fits a small screen."""

from collections.abc import Callable

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHBoxLayout, QPushButton, QWidget


def button(text: str, action: Callable[[], object], tooltip: str) -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tooltip)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # or Space would press it again, and not pan
    made.clicked.connect(lambda: action())
    return made


def row(*parts: QWidget, stretch: QWidget | None = None) -> QWidget:
    made = QWidget()
    layout = QHBoxLayout(made)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        layout.addWidget(part, stretch=stretch in (None, part))
    return made
