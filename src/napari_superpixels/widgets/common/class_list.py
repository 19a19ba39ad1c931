"""The classes, by name and colour. The chosen one is what the mouse draws."""

from collections.abc import Mapping

from psygnal import Signal
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from ...project import Class

_HEIGHT, _SWATCH = 84, 14  # pixels


class ClassList(QListWidget):
    """`renamed` gives the value of a class and the name that the user typed."""

    renamed = Signal(int, str)

    def __init__(self, tooltip: str = "Click a class to scribble with it") -> None:
        super().__init__()
        self._classes: Mapping[int, Class] = {}
        self.setFixedHeight(_HEIGHT)
        self.setToolTip(f"{tooltip}. Double-click to rename it")
        self.itemChanged.connect(self._on_changed, Qt.ConnectionType.QueuedConnection)

    @property
    def value(self) -> int:
        return list(self._classes)[max(self.currentRow(), 0)]

    @value.setter
    def value(self, value: int) -> None:
        if value in self._classes:
            self.setCurrentRow(list(self._classes).index(value))

    def show_classes(self, classes: Mapping[int, Class]) -> None:
        """Keep the choice. It does nothing for the same classes, so typing can go on."""
        if classes is self._classes:
            return
        before = self.value if self._classes else 0
        self._classes = classes
        self.blockSignals(True)
        self.clear()
        for name, colour in classes.values():
            swatch, icon = QPixmap(_SWATCH, _SWATCH), QIcon()
            swatch.fill(QColor(colour))
            for mode in (QIcon.Mode.Normal, QIcon.Mode.Selected):
                icon.addPixmap(swatch, mode)
            item = QListWidgetItem(icon, name)
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            self.addItem(item)
        self.value = before if before in classes else next(iter(classes))
        self.blockSignals(False)

    def start_renaming(self) -> None:
        self.editItem(self.currentItem())

    def _on_changed(self) -> None:
        for row, (value, shown) in enumerate(self._classes.items()):
            item = self.item(row)
            if item is not None and item.text() != shown.name:
                typed = item.text()
                item.setText(shown.name)  # until the project has accepted it
                self.renamed.emit(value, typed)
                return
