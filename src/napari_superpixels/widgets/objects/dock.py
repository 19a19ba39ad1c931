"""The dock's controls, and keeping them and the objects up to date."""

import math
from collections import Counter
from functools import partial
from typing import Any

from magicgui.widgets import Container, Widget
from napari.components import ViewerModel
from qtpy.QtWidgets import QCheckBox, QLabel, QPushButton, QTabWidget

from ...assay.measuring import POSITIVE, doubt_of_rule, kept_rows, percent
from ...pipeline.batch.inputs import Item
from ...pipeline.batch.workers import ImageOutcome
from ...pipeline.measure import unit_name
from ...pipeline.picture import FrameIndex
from ..common import BackgroundTask
from ..common.forms import ChoiceBox, Note, button, column, is_behind, row, scrolling, single_shot
from ..common.jobs import on_close
from ..layers.chooser import AxesForm, ImageChoice
from ..layers.families import open_images
from ..layers.metadata import unwrapped
from ..layers.pictures import LayerImage
from .classes import ClassPanel
from .file_actions import FileActions
from .measuring import MeasurePanel
from .results import WARNING_COLOUR, ObjectTable, ReviewList
from .tools import ADD, DELETE, ERASE, HINTS, MERGE, PICK, SCRIBBLE, SPLIT, Tools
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
        self._choice, self._is_new_choice = ImageChoice(viewer), False
        self.job = BackgroundTask(viewer)
        self.tools = Tools(self.workspace)
        self.updater = Updater(self.workspace, self.job)
        self.classes = ClassPanel(self.workspace, self.job.guard)
        self.file_actions = FileActions(self.workspace, self.native)
        self.table, self.totals, self.advice = ObjectTable(), Note(), Note()
        self.advice.min_height = 2 * self.advice.native.fontMetrics().lineSpacing()
        self.warning, self.review = Note(), ReviewList()
        self.warning.native.setStyleSheet(f"color: {WARNING_COLOUR}")
        guard = self.job.guard
        self.measure = MeasurePanel(self.workspace, guard)
        self.images = ChoiceBox(guard(self._choose), "The image to work on. All teach one model")
        self.channel = ChoiceBox(guard(self._learn_from), "What the model sees. All are measured")
        self._channel_row = row(QLabel("Learn from"), self.channel, stretch=self.channel)
        self.axes = AxesForm(only_doubts=True)
        self.is_time = QCheckBox("Time-lapse")
        self.is_time.setToolTip("The slider moves through time, not through the slices of a volume")
        self.show_unsure = QCheckBox("Show unsure")
        self.show_unsure.setToolTip("Tint the places where a further scribble helps most")
        self.buttons = {tool: self._tool_button(tool) for tool in HINTS}
        self.undo = button("Undo", guard(self.tools.undo), "Take back the last correction")
        tip = "Every object here is right, and none is missing: learn from them all"
        self.accept = button("Accept as outlines", guard(self.tools.accept), tip)
        self._lay_out()

        # The channels of a file arrive one by one.
        self._following = single_shot(self.native, guard(self._follow_layers))
        self._links: list[tuple[Any, Any]] = [
            (viewer.layers.events.inserted, self._follow_soon),
            (viewer.layers.events.removed, self._follow_soon),
            (viewer.layers.selection.events.active, self._on_active),
            (self._choice.switched, self._on_switched),
            (self.workspace.changed, self._on_image),
            (self.updater.updated, self._show_state),
            (self.classes.edited, self.updater.update),
            (self.classes.picked, self._scribble),
            (self.tools.switched, self._show_tool),
            (self.tools.corrected, self.updater.update),
            (self.tools.picked, self._on_object),
            (self.axes.edited, guard(self._on_axes)),
            (self.measure.changed, self.updater.update),
            (self.measure.called, self._on_rule),
            (self.file_actions.applied, self._on_applied),
            (self.file_actions.restored, self.review.show_outcomes),
            (self.review.chosen, self._visit),
            (self.tools.refused, self.job.fail),
            (self.file_actions.job.running_changed, self._show_state),
        ]
        for signal, slot in self._links:
            signal.connect(slot)
        self.is_time.clicked.connect(lambda: self.job.guard(self._read_as_time)())
        self.show_unsure.toggled.connect(lambda: self._show_unsure())
        self.table.chosen.connect(self._on_row)
        on_close(self, self._release)
        self._overlay: object = None
        self._rows: object = None
        self._on_image()
        self.job.guard(self._follow_layers)()
        self.file_actions.restore_review()

    def _lay_out(self) -> None:
        tools, actions, outer = self.buttons, self.file_actions, self.native.layout()
        teach = column(
            self._channel_row,
            self.classes.native,
            row(tools[SCRIBBLE], tools[ERASE], self.show_unsure),
            row(*(tools[name] for name in (PICK, ADD, MERGE, SPLIT, DELETE))),
            row(self.undo, self.accept),
            self.advice.native,
            stretch=self.advice.native,
            margin=4,
        )
        review = column(
            self.review, row(actions.apply_again, actions.report), stretch=self.review, margin=4
        )
        self.steps = QTabWidget()
        self.steps.addTab(teach, "1. Teach")
        self.steps.addTab(self.measure.native, "2. Measure")
        self.steps.addTab(review, "3. Review")
        body = column(
            actions.offer,
            row(actions.new, actions.open, actions.save, actions.save_model),
            row(QLabel("Image"), self.images, self.is_time, stretch=self.images),
            self.axes.native,
            self.steps,
            self.warning.native,
            self.totals.native,
            self.table,
            stretch=self.table,
        )
        area = scrolling(body)
        area.setMinimumWidth(max(body.minimumSizeHint().width(), _WIDTH))
        outer.setSpacing(2)
        outer.setContentsMargins(6, 4, 6, 4)
        outer.addWidget(area, stretch=1)
        outer.addWidget(column(self.job, actions.job, row(actions.save_table, actions.apply)))

    def _tool_button(self, tool: str) -> QPushButton:
        def use() -> None:
            if not self.job.running:
                self.updater.update()  # it may have been cancelled
            self.job.guard(partial(self.tools.use, tool))()
            self.classes.show_state()
            self._show_tool()

        tool_button = button(tool, use, HINTS[tool])
        tool_button.setCheckable(True)
        return tool_button

    def _on_active(self) -> None:
        """A click on an image's layer chooses that image."""
        active = self._viewer.layers.selection.active
        for image in open_images(self._viewer):
            if active in image.inputs():
                self._choice.choose(image)
        self._follow_soon()

    def _on_switched(self) -> None:
        self._is_new_choice = True

    def _follow_soon(self) -> None:
        self._following.start(0)

    def _follow_layers(self) -> None:
        if is_behind(self.native):  # another dock's user keeps their layers
            self._following.start(_WAIT_MS)
            return
        is_new, self._is_new_choice = self._is_new_choice, False
        try:
            self.workspace.follow_layers(self._choice.image, is_new)
        finally:
            self.updater.watch()
            self._show_state()

    def _choose(self) -> None:
        try:
            self.workspace.choose(self.images.value)
        finally:
            self._show_state()

    def _on_axes(self) -> None:
        if self.axes.roles and self.workspace.unread.layers:
            self.workspace.choose(self.workspace.unread.layers[0])

    def _learn_from(self) -> None:
        self.workspace.project.channels = self.channel.value
        self.updater.update()

    def _on_rule(self) -> None:
        if self.workspace.overlay is not None:
            self.workspace.overlay.colour_objects()
        self._show_state()

    def _on_applied(self, outcomes: list[ImageOutcome]) -> None:
        self.review.show_outcomes(outcomes)
        self.steps.setCurrentIndex(self.steps.count() - 1)
        self._show_state()

    def _visit(self, item: Item) -> None:
        self.job.guard(lambda: self.workspace.visit(item.open()))()

    def _read_as_time(self) -> None:
        try:
            self.workspace.read_as_time(self.is_time.isChecked())
        finally:
            self._show_state()

    def _on_image(self) -> None:
        overlay, before = self.workspace.overlay, self._overlay
        self._overlay = overlay
        if overlay is not None and overlay is not before:
            self._choice.choose(overlay.view.choice)
            self._is_new_choice = False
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
            if self.show_unsure.isChecked():
                overlay.layer(UNSURE)
            else:
                overlay.remove(UNSURE)
            self.tools.use(tool or SCRIBBLE)
            self.updater.update()

    def _show_tool(self) -> None:
        tool = self.tools.tool
        for name, tool_button in self.buttons.items():
            tool_button.setChecked(name == tool)
        is_correcting = tool not in (None, SCRIBBLE, ERASE, PICK)
        self.advice.value = HINTS[tool or ""] if is_correcting else self.updater.advice()

    def _show_state(self) -> None:
        overlay, annotated = self.workspace.overlay, self.workspace.annotated
        project = self.workspace.project
        self.images.offer(self.workspace.entries(), annotated)
        choices: dict[Any, str] = {None: "All channels"}
        if annotated and not annotated.picture.colour:
            choices |= {(name,): name for name in annotated.picture.channel_names}
        if project.channels:
            choices[project.channels] = " + ".join(project.channels)
        self.channel.offer(choices, project.channels)
        self._channel_row.setHidden(len(choices) < 3 or project.base is not None)
        axes = annotated.picture.axes if annotated and annotated.picture.shape[0] > 1 else ""
        self.is_time.setVisible(axes in ("TYX", "ZYX"))
        self.is_time.setChecked(axes == "TYX")
        self.undo.setEnabled(bool(annotated and annotated.corrections))
        answer = overlay and overlay.answers.get(overlay.locate()[0])
        if (rows := (answer and id(answer.table), project.assay)) != self._rows:
            self._rows, self._answer = rows, answer  # which keeps that id its own
            self.table.show_rows(overlay.table() if overlay else {})
        unread = self.workspace.unread
        is_open = all(layer in self._viewer.layers for layer in unread.layers)
        self.axes.show_image(unread if is_open else LayerImage())
        self.accept.setEnabled(bool(answer))
        self.measure.show_state(answer.table if answer else {})
        self.totals.value = self._counted() if answer else ""
        notice = project.base.notice if project.base else ""
        reasons = (answer.warning, doubt_of_rule(answer.table, project.assay)) if answer else ()
        doubt = f"Doubt this result: {'; '.join(filter(None, reasons))}." if any(reasons) else ""
        self.warning.value = f"{doubt} {notice}".strip()
        self.warning.native.setHidden(not self.warning.value)
        self.classes.show_state()
        self.file_actions.show_state()
        self._show_tool()

    def _counted(self) -> str:
        overlay = self.workspace.current()
        picture, classes = overlay.annotated.picture, overlay.project.classes
        kept = kept_rows(table := overlay.table())
        found = Counter(kept["class"].tolist())
        counts = [f"{name}: {found[name]}" for name, _ in classes.values() if found[name]]
        text = ", ".join(counts) or "No objects"
        if picture.frame_count > 1:
            text += " in this frame"
        if POSITIVE in kept and found:
            share = percent(kept[POSITIVE])
            text += ", none known to be" if math.isnan(share) else f", {share:.1f}%"
            text += " positive"
        if not_kept := len(table["class"]) - found.total():
            text += f", {not_kept} more not kept"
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
