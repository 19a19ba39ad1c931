"""Keeps the objects those that the scribbles teach, in the background."""

from collections.abc import Iterator
from typing import Any

from psygnal import Signal
from qtpy.QtCore import QTimer

from ...classify.project import Answer, Project, Sheet
from ...core.methods.job import Progress
from ...pipeline import Picture
from ..common import Job
from ..layers.live import EditWatcher
from ..layers.looks import warm_up
from .bench import Bench
from .overlay import SCRIBBLES, UNSURE


class Updater:
    """A stroke never cancels the work for an earlier one, or steady drawing would get no answer."""

    updated = Signal()

    def __init__(self, bench: Bench, job: Job) -> None:
        self._bench, self._job, self._viewer = bench, job, bench.viewer
        self._awaited = self._is_behind = False
        self._ready: Any = None
        self._frame: Any = None
        self._edits = EditWatcher(self._viewer, self._read_soon)
        self._reading = QTimer(job.native)  # napari tells of paint before the pixels change
        self._reading.setSingleShot(True)
        self._reading.timeout.connect(self._read)
        self._viewer.dims.events.point.connect(self._on_slider)
        job.running_changed.connect(self._on_running)

    def watch(self) -> None:
        """Watch the layer that holds the scribbles now."""
        overlay = self._bench.overlay
        self._edits.watch(overlay and overlay.existing(SCRIBBLES))

    def advice(self) -> str:
        """What to do next."""
        project = self._bench.project
        if self._bench.overlay is None:
            return "Open an image: drag its file onto napari."
        taught = project.taught_values()
        lacking = [own.name for value, own in project.classes.items() if value not in taught]
        if not taught:
            return "Draw a short line inside a few objects, bright ones and dim ones."
        if lacking:
            return f"Now choose “{lacking[-1]}” and draw on it, also right beside other classes."
        return "Draw more where it is wrong. Ctrl+Z takes a stroke back; hold Space to pan."

    def update(self, *, at_once: bool = False) -> None:
        """Find the objects again: `at_once`, or after the answer that is on its way."""
        self.watch()
        overlay, project = self._bench.overlay, self._bench.project
        self._is_behind = self._awaited and not at_once
        if self._is_behind:
            self.updated.emit()
            return
        self._job.cancel("")
        self._job.say("")
        if overlay is not None:
            overlay.read()
            sheet, frame = overlay.sheet, overlay.locate()[0]
            self._frame = frame

            def answers(progress: Progress) -> Iterator[Answer]:
                warm_up()
                try:
                    yield from project.answers(sheet, frame, progress)
                except ValueError as error:
                    raise _explained(error, project, sheet) from error

            def get_ready(progress: Progress) -> None:
                warm_up()
                project.get_ready(sheet, frame, progress)

            if len(project.taught_values()) > 1:
                self._job.start(answers, self._show, message="Finding objects…")
            else:
                overlay.clear()
                if self._ready is not sheet.picture:
                    self._ready = sheet.picture
                    self._job.start(get_ready, id, message="Getting ready. You can draw already.")
            self._awaited = self._job.running
        self.updated.emit()

    def release(self) -> None:
        self._is_behind = False
        self._job.cancel()
        self._edits.watch(None)
        self._reading.stop()
        self._viewer.dims.events.point.disconnect(self._on_slider)

    def _show(self, answer: Answer) -> None:
        overlay = self._bench.current()
        if self._awaited:
            overlay.clear(but=answer.frame)
        overlay.show(answer)
        if self._awaited and overlay.sheet.picture.frame_count > 1:
            self._job.say("Finding objects in the other frames…")
        self._awaited = False
        self.updated.emit()
        if self._is_behind:
            self.update()
        elif len(overlay.answers) == overlay.sheet.picture.frame_count:
            self._job.say("")

    def _on_running(self, running: bool) -> None:
        if not running:
            if self._awaited and self._bench.overlay is not None and not self._is_behind:
                self._bench.overlay.clear()  # no answer came, and the last is not the scribbles'
            self._awaited = False
            self._reading.start(0)

    def _read_soon(self) -> None:
        self._reading.start(0)

    def _read(self) -> None:
        overlay = self._bench.overlay
        if overlay is not None and (overlay.read() or (self._is_behind and not self._awaited)):
            self.update()
        else:
            self.updated.emit()

    def _on_slider(self) -> None:
        overlay = self._bench.overlay
        if overlay is not None and (frame := overlay.locate()[0]) != self._frame:
            self._frame = frame
            overlay.colour_objects()
            if frame not in overlay.answers or overlay.existing(UNSURE):
                self.update()
            self.updated.emit()


def _explained(error: ValueError, project: Project, sheet: Sheet) -> ValueError:
    """An error in the dock's terms, if it comes of images that are not alike."""
    sheets = [x for x in project.sheets if x is sheet or (x.scribbles and not x.missing)]
    kinds = {_kind(x.picture): x.picture.name for x in sheets}
    if len(kinds) == 1:
        return error
    listed = ", but ".join(f"{name} is {kind}" for kind, name in kinds.items())
    return ValueError(f"One model takes one kind of image. {listed}. For a new model, press New.")


def _kind(picture: Picture) -> str:
    names = picture.channel_names
    channels = "colour" if picture.colour else "grey" if len(names) == 1 else " + ".join(names)
    return f"{len(picture.space)}-D {channels}" + " with depth" * (picture.depth is not None)
