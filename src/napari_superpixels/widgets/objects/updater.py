"""Keeps the objects those that the scribbles teach, in the background."""

from collections.abc import Iterator
from typing import Any

from psygnal import Signal
from qtpy.QtCore import QTimer

from ...core.progress import Progress
from ...pipeline import Picture
from ...project import AnnotatedImage, Answer, Project
from ..common import BackgroundTask
from ..layers.live import EditWatcher
from .work_layers import SCRIBBLES, UNSURE
from .workspace import Workspace


class Updater:
    """A stroke never cancels the work for an earlier one, or steady drawing would get no answer."""

    updated = Signal()

    def __init__(self, workspace: Workspace, job: BackgroundTask) -> None:
        self._workspace, self._job, self._viewer = workspace, job, workspace.viewer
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
        overlay = self._workspace.overlay
        self._edits.watch(overlay and overlay.existing(SCRIBBLES))

    def advice(self) -> str:
        """What to do next."""
        project = self._workspace.project
        if self._workspace.overlay is None:
            return "Open an image: drag its file onto napari."
        taught = project.taught_values()
        lacking = [look.name for value, look in project.classes.items() if value not in taught]
        if not taught:
            return "Draw a short line inside a few objects, bright ones and dim ones."
        if lacking:
            return f"Now choose “{lacking[-1]}” and draw on it, also right beside other classes."
        return (
            project.quality_text()
            or "Draw more where it is wrong. Ctrl+Z takes a stroke back; hold Space to pan."
        )

    def update(self, *, at_once: bool = False) -> None:
        """Find the objects again: `at_once`, or after the answer that is on its way."""
        self.watch()
        overlay, project = self._workspace.overlay, self._workspace.project
        self._is_behind = self._awaited and not at_once
        if self._is_behind:
            self.updated.emit()
            return
        self._job.cancel("")
        self._job.say("")
        if overlay is not None:
            overlay.read()
            annotated, frame = overlay.annotated, overlay.locate()[0]
            self._frame = frame

            def answers(progress: Progress) -> Iterator[Answer]:
                try:
                    yield from project.answers(annotated, frame, progress, early=True)
                except ValueError as error:
                    raise _explained(error, project, annotated) from error

            def get_ready(progress: Progress) -> None:
                project.get_ready(annotated, frame, progress)

            if len(project.taught_values()) > 1:
                self._job.start(answers, self._show, message="Finding objects…")
            else:
                overlay.clear()
                if self._ready is not annotated.picture:
                    self._ready = annotated.picture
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
        overlay = self._workspace.current()
        if self._awaited:
            overlay.clear(but=answer.frame)
        overlay.show(answer)
        if answer.is_rough:
            self._job.say("This is a first look. Learning the finer details…")
        elif answer.frame == self._frame and overlay.annotated.picture.frame_count > 1:
            self._job.say("Finding objects in the other frames…")
        self._awaited = False
        self.updated.emit()
        if self._is_behind:
            self.update()
        elif not answer.is_rough and len(overlay.answers) == overlay.annotated.picture.frame_count:
            self._job.say("")

    def _on_running(self, running: bool) -> None:
        if not running:
            if self._awaited and self._workspace.overlay is not None and not self._is_behind:
                self._workspace.overlay.clear()  # no answer came; the last is out of date
            self._awaited = False
            self._reading.start(0)

    def _read_soon(self) -> None:
        self._reading.start(0)

    def _read(self) -> None:
        overlay = self._workspace.overlay
        if overlay is not None and (overlay.read() or (self._is_behind and not self._awaited)):
            self.update()
        else:
            self.updated.emit()

    def _on_slider(self) -> None:
        overlay = self._workspace.overlay
        if overlay is not None and (frame := overlay.locate()[0]) != self._frame:
            self._frame = frame
            overlay.colour_objects()
            if frame not in overlay.answers or overlay.existing(UNSURE):
                self.update()
            self.updated.emit()


def _explained(error: ValueError, project: Project, annotated: AnnotatedImage) -> ValueError:
    """An error in the dock's terms, if it comes of images that are not alike."""
    images = [x for x in project.images if x is annotated or (x.scribbles and not x.missing)]
    kinds = {_kind(x.picture): x.picture.name for x in images}
    if len(kinds) == 1:
        return error
    listed = ", but ".join(f"{name} is {kind}" for kind, name in kinds.items())
    return ValueError(f"One model takes one kind of image. {listed}. For a new model, press New.")


def _kind(picture: Picture) -> str:
    names = picture.channel_names
    channels = "grey" if len(names) == 1 else " + ".join(names)
    if picture.colour:
        channels = "colour"
    kind = f"{len(picture.space)}-D {channels}"
    return kind if picture.depth is None else f"{kind} with depth"
