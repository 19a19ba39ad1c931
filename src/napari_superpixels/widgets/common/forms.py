"""Small parts that the docks share: rows, buttons, dialogs and timers."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from magicgui.widgets import Container, Label, Widget
from qtpy.QtCore import QStandardPaths, Qt, QTimer
from qtpy.QtGui import QColor, QPalette
from qtpy.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QLayout,
    QMessageBox,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

Part = QWidget | Widget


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


def button(text: str, action: Callable[[], object], tooltip: str) -> QPushButton:
    push_button = QPushButton(text)
    push_button.setToolTip(tooltip)
    push_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # or Space would press it, not pan
    push_button.clicked.connect(lambda: action())
    return push_button


class ChoiceBox(QComboBox):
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


def column(*parts: Part, stretch: Part | None = None, margin: int = 0) -> QWidget:
    """Parts one above the other. `stretch` takes the room that is left."""
    return _box(QVBoxLayout(), parts, [stretch], margin)


def row(*parts: Part, stretch: Part | None = None) -> QWidget:
    """Parts side by side. All share the room, unless `stretch` takes it."""
    return _box(QHBoxLayout(), parts, parts if stretch is None else [stretch], margin=0)


def _box(layout: QBoxLayout, parts: Sequence[Part], growing: Sequence[Any], margin: int) -> QWidget:
    box = QWidget()
    box.setLayout(layout)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(4)
    for part in parts:
        grows = any(part is other for other in growing)
        layout.addWidget(part if isinstance(part, QWidget) else part.native, stretch=grows)
    return box


def add_tabs(dock: Container[Widget], pages: Mapping[str, Container[Widget]]) -> QTabWidget:
    """Fill the rest of a dock with tabs, by their titles."""
    tabs = QTabWidget()
    for title, page in pages.items():
        page.margins = (2, 4, 2, 0)
        page.native.layout().setSpacing(3)
        page.native.layout().addStretch()
        tabs.addTab(scrolling(page.native), title)
    dock.margins = (6, 2, 6, 2)
    dock.native.layout().addWidget(tabs, stretch=1)
    return tabs


def is_behind(widget: QWidget) -> bool:
    """Whether a widget's window is on screen, but the widget is not, as behind another tab."""
    window: Any = widget.window()
    return window.isVisible() and widget.visibleRegion().isEmpty()


def single_shot(parent: QWidget, action: Callable[[], object]) -> QTimer:
    """A timer that acts once after `start`, however often it was started meanwhile."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.timeout.connect(action)
    return timer


def data_folder() -> Path:
    """Where the plugin keeps what it must remember for this user."""
    home = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(home, "napari-superpixels")
