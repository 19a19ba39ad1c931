"""The images of a batch, the most doubtful first."""

from collections.abc import Sequence

from psygnal import Signal
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QSizePolicy

from ...pipeline.batch.inputs import Item
from ...pipeline.batch.workers import ImageOutcome

WARNING_COLOUR = "#f0a030"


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
        """Those that failed come before all others."""
        self.outcomes = sorted(
            outcomes, key=lambda x: (x.result is not None, -x.result.doubt if x.result else 0)
        )
        self.clear()
        for item, done, error, _ in self.outcomes:
            counts = done.numbers() if done else "failed"
            reason = done.warning if done else error
            text = " ".join(filter(None, (item.name, item.series_name, "–", counts)))
            entry = QListWidgetItem(f"{text}\n{reason}" if reason else text)
            if reason:
                entry.setForeground(QColor(WARNING_COLOUR))
            self.addItem(entry)
