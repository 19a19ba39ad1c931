"""Small parts that the docks' forms share."""

from collections.abc import Sequence
from pathlib import Path

from magicgui.widgets import Container, Label, Widget
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QPalette
from qtpy.QtWidgets import (
    QFileDialog,
    QFrame,
    QLayout,
    QMessageBox,
    QScrollArea,
    QSizePolicy,
    QWidget,
)
from superqt import QCollapsible


class Form(Container[Widget]):
    """Labelled rows without a margin."""

    def __init__(self, widgets: Sequence[Widget] = (), **options: object) -> None:
        super().__init__(widgets=widgets, **options)  # type: ignore[arg-type]
        self.margins = (0, 0, 0, 0)


def side_by_side(*widgets: Widget, **options: object) -> Form:
    """One row of widgets, without labels."""
    return Form(widgets, layout="horizontal", labels=False, **options)


class Note(Label):
    """Plain text that wraps. It may quote a layer's name."""

    def __init__(self, text: str = "") -> None:
        super().__init__(value=text)
        self.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
        self.native.setWordWrap(True)
        self.native.setTextFormat(Qt.TextFormat.PlainText)


class Fold(Form):
    """A heading that shows or hides its content, which starts hidden."""

    def __init__(self, title: str, content: Widget) -> None:
        super().__init__(labels=False)
        self._content, self.panel = content, QCollapsible(title)
        heading = self.panel.toggleButton()
        heading.setStyleSheet("background: none; border: none; text-align: left; font-weight: bold")
        palette = heading.palette()  # of the arrows, which must show in any theme
        palette.setColor(QPalette.ColorRole.WindowText, QColor("grey"))
        heading.setPalette(palette)
        self.panel.setExpandedIcon("▼")
        self.panel.setCollapsedIcon("▶")
        self.panel.addWidget(content.native)
        for layout in self.panel.findChildren(QLayout):
            layout.setContentsMargins(0, 0, 0, 0)
        self.native.layout().addWidget(self.panel)


def scrolling(content: QWidget) -> QScrollArea:
    """A dock's content in a frame that scrolls, so that the window fits a small screen."""
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidget(content)
    area.setMinimumSize(320, 200)
    return area


def ask_path(parent: QWidget, name: str, *other_suffixes: str) -> Path | None:
    """A path to save to, which the user agrees to overwrite; or None.

    The file is of the same kind as `name`, or has one of `other_suffixes`, such as "svg".
    """
    suffixes = [Path(name).suffix[1:], *other_suffixes]
    kinds = {f"{suffix.upper()} (*.{suffix})": suffix for suffix in suffixes}
    dialog = QFileDialog(parent, "Save as", "", ";;".join(kinds))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffixes[0])  # added before the dialog asks about overwriting
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kinds[kind]))
    if Path(name).is_absolute():
        dialog.setDirectory(str(Path(name).parent))
    dialog.selectFile(Path(name).name)
    return Path(dialog.selectedFiles()[0]) if dialog.exec() else None


def agrees(parent: QWidget, question: str) -> bool:
    buttons = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.Question, "Superpixels", question, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setStandardButtons(buttons.Yes | buttons.No)
    box.setDefaultButton(buttons.No)
    return box.exec() == buttons.Yes
