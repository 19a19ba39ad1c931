"""The dock's controls, and keeping them and the objects up to date."""

from functools import partial
from typing import Any

from magicgui.widgets import Container, Widget
from napari.components import ViewerModel
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QLabel,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from ...pipeline.measure import unit_name
from ...pipeline.picture import FrameIndex
from ..common import BackgroundTask, Note, on_close, scrolling
from ..layers.metadata import unwrapped
from .buttons import button, row
from .classes import ClassPanel
from .file_actions import FileActions
from .table import ObjectTable
from .tools import DELETE, ERASE, HINTS, MERGE, PICK, SCRIBBLE, SPLIT, Tools
from .updater import Updater
from .work_layers import UNSURE
from .workspace import Workspace

_WIDTH, _WAIT_MS = 340, 200


class ObjectsWidget(Container[Widget]):
    """Scribble on a few objects and some background, and get all objects and their table."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        viewer = self._viewer = unwrapped(napari_viewer)
        super().__init__(labels=False)
        self.workspace = Workspace.of(viewer)
        self.job = BackgroundTask(viewer)
        self.tools = Tools(self.workspace)
        self.updater = Updater(self.workspace, self.job)
        self.classes = ClassPanel(self.workspace, self.job.guard)
        self.file_actions = FileActions(self.workspace, self.native)
        self.table, self.totals, self.advice, self.hint = ObjectTable(), Note(), Note(), Note()
        self.advice.min_height = 2 * self.advice.native.fontMetrics().lineSpacing()
        self.images = QComboBox()
        self.images.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.images.setToolTip("The image to work on. Scribbles on all of them teach one model")
        self.is_time = QCheckBox("Time-lapse")
        self.is_time.setToolTip("The slider moves through time, not through the slices of a volume")
        self.show_unsure = QCheckBox("Show unsure")
        self.show_unsure.setToolTip("Tint the places where a further scribble helps most")
        self.buttons = {tool: self._tool_button(tool) for tool in HINTS}
        undo = self.job.guard(self.tools.undo)
        self.undo = button("Undo", undo, "Take back the last merge, split or deletion")
        self._lay_out()

        self._following = QTimer(self.native)  # the channels of a file arrive one by one
        self._following.setSingleShot(True)
        self._following.timeout.connect(self.job.guard(self._follow_layers))
        self._links: list[tuple[Any, Any]] = [
            *(
                (getattr(viewer.layers.events, x), self._follow_soon)
                for x in ("inserted", "removed")
            ),
            (viewer.layers.selection.events.active, self._follow_soon),
            (self.workspace.changed, self._on_image),
            (self.updater.updated, self._show_state),
            (self.classes.edited, self.updater.update),
            (self.classes.picked, self._scribble),
            (self.tools.switched, self._show_tool),
            (self.tools.corrected, self.updater.update),
            (self.tools.picked, self._on_object),
            (self.tools.refused, self.job.fail),
            (self.file_actions.job.running_changed, self._show_state),
        ]
        for signal, slot in self._links:
            signal.connect(slot)
        self.images.activated.connect(lambda: self.job.guard(self._choose)())
        self.is_time.clicked.connect(lambda: self.job.guard(self._read_as_time)())
        self.show_unsure.toggled.connect(lambda: self._show_unsure())
        self.table.chosen.connect(self._on_row)
        on_close(self, self._release)
        self._overlay: object = None
        self._rows: object = None
        self._on_image()
        self.job.guard(self._follow_layers)()

    def _lay_out(self) -> None:
        tools, file_actions, body = self.buttons, self.file_actions, QWidget()
        layout, outer = QVBoxLayout(body), self.native.layout()
        layout.setSpacing(4)
        layout.setContentsMargins(0, 0, 0, 0)
        parts = [
            row(file_actions.new, file_actions.open, file_actions.save, file_actions.save_model),
            row(QLabel("Image"), self.images, self.is_time, stretch=self.images),
            QLabel("<b>1. Scribble on examples of each class</b>"),
            self.classes.native,
            row(tools[SCRIBBLE], tools[ERASE], self.show_unsure),
            self.advice.native,
            QLabel("<b>2. Correct single objects</b>"),
            row(tools[PICK], tools[MERGE], tools[SPLIT], tools[DELETE], self.undo),
            self.hint.native,
            QLabel("<b>3. Measure</b>"),
            self.totals.native,
            self.table,
        ]
        for part in parts:
            layout.addWidget(part, stretch=part is self.table)
        area = scrolling(body)
        area.setMinimumWidth(max(body.minimumSizeHint().width(), _WIDTH))
        outer.setSpacing(2)
        outer.setContentsMargins(6, 4, 6, 4)
        outer.addWidget(area, stretch=1)
        for part in (
            self.job.native,
            file_actions.job.native,
            row(file_actions.save_table, file_actions.apply),
        ):
            outer.addWidget(part)

    def _tool_button(self, tool: str) -> QPushButton:
        def use() -> None:
            if not self.job.running:
                self.updater.update()  # it may have been cancelled
            self.job.guard(partial(self.tools.use, tool))()
            self.classes.show_state()
            self._show_tool()

        made = button(tool, use, HINTS[tool])
        made.setCheckable(True)
        return made

    def _follow_soon(self) -> None:
        self._following.start(0)

    def _follow_layers(self) -> None:
        behind = self.native.parent() is not None and self.native.visibleRegion().isEmpty()
        if behind and self.native.window().isVisible():  # another dock's user keeps their layers
            self._following.start(_WAIT_MS)
            return
        self.workspace.follow_layers()
        self.updater.watch()
        self._show_state()

    def _choose(self) -> None:
        try:
            self.workspace.choose(list(self._entries)[self.images.currentIndex()])
        finally:
            self._show_state()

    def _read_as_time(self) -> None:
        try:
            self.workspace.read_as_time(self.is_time.isChecked())
        finally:
            self._show_state()

    def _on_image(self) -> None:
        overlay, before = self.workspace.overlay, self._overlay
        self._overlay = overlay
        if overlay is not None and overlay is not before:
            if self.show_unsure.isChecked():
                overlay.layer(UNSURE)
            self._scribble()
        self.updater.update(at_once=True)

    def _scribble(self) -> None:
        if self.workspace.overlay is not None:
            self.tools.use(SCRIBBLE)
            self.classes.show_state()

    def _show_unsure(self) -> None:
        if (overlay := self.workspace.overlay) is not None:
            tool = self.tools.tool
            overlay.layer(UNSURE) if self.show_unsure.isChecked() else overlay.remove(UNSURE)
            self.tools.use(tool or SCRIBBLE)
            self.updater.update()

    def _show_tool(self) -> None:
        tool = self.tools.tool
        for name, each in self.buttons.items():
            each.setChecked(name == tool)
        self.hint.value = "" if tool in (None, SCRIBBLE, ERASE) else HINTS[tool or ""]

    def _show_state(self) -> None:
        overlay, annotated = self.workspace.overlay, self.workspace.annotated
        self._entries = entries = self.workspace.entries()
        if [self.images.itemText(i) for i in range(self.images.count())] != [*entries.values()]:
            self.images.clear()
            self.images.addItems(entries.values())
        self.images.setCurrentIndex(-1 if annotated is None else list(entries).index(annotated))
        axes = annotated.picture.axes if annotated and annotated.picture.shape[0] > 1 else ""
        self.is_time.setVisible(axes in ("TYX", "ZYX"))
        self.is_time.setChecked(axes == "TYX")
        self.undo.setEnabled(bool(annotated and annotated.corrections))
        answer = overlay and overlay.answers.get(overlay.locate()[0])
        if (rows := answer and answer.table) is not self._rows:
            self._rows = rows
            self.table.show_rows(rows or {})
        self.totals.value = self._counted() if answer else ""
        self.advice.value = self.updater.advice()
        self.classes.show_state()
        self.file_actions.show_state()
        self._show_tool()

    def _counted(self) -> str:
        overlay = self.workspace.current()
        picture, classes = overlay.annotated.picture, overlay.project.classes
        found = overlay.answers[overlay.locate()[0]].classes.tolist()
        counts = [f"{own.name}: {found.count(x)}" for x, own in classes.items() if x in found]
        text = (", ".join(counts) or "No objects") + " in this frame" * (picture.frame_count > 1)
        unit = unit_name(picture)
        text += "." if unit == "unknown" else f". Lengths are in {unit}s."
        if picture.zoom:
            text += f" The image is large, so it is read at 1/{picture.zoom[-1]:.3g} of its size."
        return text

    def _on_object(self, frame: FrameIndex, row: int) -> None:
        self.workspace.current().mark(frame, row)
        if not self.job.running:
            self.job.say("")
        if frame == self.workspace.current().locate()[0]:
            self.table.select(row)

    def _on_row(self, row: int) -> None:
        self.workspace.current().go_to(row)

    def _release(self) -> None:
        for signal, slot in self._links:
            signal.disconnect(slot)
        if self._links:
            self.tools.release()
            self.updater.release()
            self.file_actions.job.cancel()
        self._links = []
        self._following.stop()
