"""Small parts that the docks' forms share."""

from collections.abc import Sequence

from magicgui.widgets import Container, Label, Widget
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFrame, QScrollArea, QSizePolicy, QToolButton, QWidget


class Form(Container[Widget]):
    """Labelled rows without a margin."""

    def __init__(self, widgets: Sequence[Widget] = (), **options: object) -> None:
        super().__init__(widgets=widgets, **options)  # type: ignore[arg-type]
        self.margins = (0, 0, 0, 0)


class Note(Label):
    """Plain text that wraps. It may quote a layer's name."""

    def __init__(self) -> None:
        super().__init__()
        self.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
        self.native.setWordWrap(True)
        self.native.setTextFormat(Qt.TextFormat.PlainText)


class Fold(Form):
    """A heading that shows or hides its content, which starts hidden."""

    def __init__(self, title: str, content: Widget) -> None:
        super().__init__([content], labels=False)
        self._title, self._content = title, content
        self.heading = QToolButton()
        self.heading.setCheckable(True)
        self.heading.setStyleSheet("background: transparent; border: none; font-weight: bold")
        self.heading.toggled.connect(self._unfold)
        self.native.layout().insertWidget(0, self.heading)
        self._unfold(False)

    def _unfold(self, shown: bool) -> None:
        self.heading.setText(f"{'▾' if shown else '▸'} {self._title}")
        self._content.visible = shown


def scrolling(content: QWidget) -> QScrollArea:
    """A dock's content in a frame that scrolls, so that the window fits a small screen."""
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidget(content)
    area.setMinimumSize(320, 200)
    return area
