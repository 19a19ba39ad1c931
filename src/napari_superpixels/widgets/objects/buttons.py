"""Buttons and lists of choices that stand in rows, so that the dock fits a small screen."""

from collections.abc import Callable, Mapping
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QHBoxLayout, QPushButton, QSizePolicy, QVBoxLayout, QWidget


def button(text: str, action: Callable[[], object], tooltip: str) -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tooltip)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # or Space would press it again, and not pan
    made.clicked.connect(lambda: action())
    return made


class Chooser(QComboBox):
    """Any values by their texts. `action` is called when the user chooses, and only then."""

    def __init__(self, action: Callable[[], object], tooltip: str) -> None:
        super().__init__()
        self._choices: list[Any] = []
        self.setToolTip(tooltip)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.activated.connect(lambda: action())

    @property
    def value(self) -> Any:
        return self._choices[self.currentIndex()]

    def offer(self, choices: Mapping[Any, str], value: Any) -> None:
        """Show the text of each choice, with this one chosen if it is among them."""
        self._choices = list(choices)
        if [self.itemText(i) for i in range(self.count())] != list(choices.values()):
            self.clear()
            self.addItems(choices.values())
        self.setCurrentIndex(self._choices.index(value) if value in choices else -1)


def column(*parts: QWidget, stretch: QWidget | None = None, margin: int = 0) -> QWidget:
    made = QWidget()
    layout = QVBoxLayout(made)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(3)
    for part in parts:
        layout.addWidget(part, stretch=part is stretch)
    return made


def row(*parts: QWidget, stretch: QWidget | None = None) -> QWidget:
    made = QWidget()
    layout = QHBoxLayout(made)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        layout.addWidget(part, stretch=stretch in (None, part))
    return made
