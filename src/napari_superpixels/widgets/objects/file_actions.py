"""What the dock reads and writes: the project, the model, the table and a folder's results."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from psygnal import Signal
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QInputDialog, QLabel, QPushButton, QWidget

from ... import classify
from ...classify.batch import Report, classify_batch
from ...classify.batch.applying import earlier_outcomes
from ...classify.batch.methods import images_text
from ...core.progress import Progress, stage
from ...files import write_csv
from ...pipeline.batch.folder_tables import REPORT
from ...pipeline.batch.inputs import find_items, loose_channel_pattern
from ...pipeline.batch.workers import ImageOutcome
from ...pipeline.picture.fields import Pattern
from ...project import SUFFIX, AnnotatedImage, LastBatch, Project, load_project, save_project
from ...project.images import source_paths
from ..common import BackgroundTask
from ..common.forms import agrees, ask_path, button, row
from ..layers.writer import unused_path
from .workspace import Workspace, missing_message

RESULTS = "results"


class FileActions:
    """They run one at a time, beside the drawing. The public methods ask no questions."""

    applied = Signal(object)
    """The outcomes of a batch."""
    restored = Signal(object)
    """Those of the project's last batch, if any, as its folder of results has them."""

    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        self._workspace, self._parent = workspace, parent
        self.job = BackgroundTask(workspace.viewer)
        self._was_saved = False

        def make(text: str, action: Callable[[], object], tooltip: str) -> QPushButton:
            return button(text, self.job.guard(action), tooltip)

        self.new = make("New", self._ask_new, "Start again, with no classes or scribbles")
        self.open = make("Open…", self._ask_open, "Carry on with a saved project, or use a model")
        self.save = make("Save…", self._ask_save, "Keep all this work in one project file")
        self.save_model = make("Save model…", self._ask_model, "The model alone, to share")
        self.save_table = make("Save table…", self._ask_table, "This image's objects, as CSV")
        self.apply = make("Apply to a folder…", self._ask_folder, "Find objects in every image")
        self.apply_again = make("Apply again", self._apply_again, "Bring the results up to date")
        self.report = make("Open the report", self._open_report, "In a web browser")
        self.restore = make("Restore", self._restore, "Carry on with that work")
        self.discard = make("Discard", self._discard, "Delete that work")
        self._left_behind = workspace.recovery.left_behind()
        note = QLabel("Unsaved work was left last time.")
        self.offer = row(note, self.restore, self.discard, stretch=note)
        self.apply.setStyleSheet("font-weight: bold")

    def show_state(self) -> None:
        project, idle = self._workspace.project, not self.job.running
        taught = len(project.taught_values()) > 1
        if idle and self._was_saved and not project.is_saved:
            self.job.say("")  # or it would still read "Saved"
        self._was_saved = project.is_saved
        self.save.setText("Save…" if project.is_saved else "Save… •")
        for control in (self.new, self.open, self.save):
            control.setEnabled(idle)
        for control in (self.save_model, self.apply):
            control.setEnabled(idle and taught)
        for control in (self.apply_again, self.report):
            control.setEnabled(idle and taught and project.batch is not None)
        self.offer.setHidden(not self._left_behind)
        self._workspace.recovery.follow(project, self._workspace.annotated)
        self.save_table.setEnabled(idle and taught and self._workspace.annotated is not None)

    def open_project(self, path: Path, is_copy: bool = False) -> None:
        def load(_: Progress) -> tuple[Project, AnnotatedImage | None, list[ImageOutcome]]:
            project, shown = load_project(path)
            return project, shown, _last_outcomes(project)

        def take(loaded: tuple[Project, AnnotatedImage | None, list[ImageOutcome]]) -> None:
            project, shown, outcomes = loaded
            if is_copy:
                project.note_unsaved()
                self._workspace.recovery.take_over(self._left_behind.pop(0))
            self._workspace.replace_project(project, shown)
            self.restored.emit(outcomes)
            if missing := [annotated for annotated in project.images if annotated.missing]:
                self.job.say(missing_message(missing), error=True)
            else:
                self.job.say("Restored." if is_copy else f"Opened {path.name}.")

        self.job.start(load, take, message="Opening…")

    def restore_review(self) -> None:
        """Find the last batch again, for a dock that was closed since."""
        if (project := self._workspace.project).batch is not None:
            self.job.start(lambda _: _last_outcomes(project), self.restored.emit, message="")

    def write_project(self, path: Path) -> None:
        project, annotated = self._project(), self._workspace.annotated
        self.job.save(path, lambda _: save_project(project, path, annotated))

    def write_model(self, path: Path) -> None:
        project = self._project()
        self.job.save(path, lambda progress: project.model(progress).save(path))

    def write_table(self, path: Path) -> None:
        project, annotated = self._project(), self._workspace.current().annotated
        self.job.save(path, lambda report: write_csv(path, project.table(annotated, report), True))

    def apply_to(self, folder: Path, output: Path, depth: Path | None = None) -> None:
        """Write the results of a folder's images. Those that are current, or were edited, stay."""
        project = self._project()

        def work(progress: Progress) -> Report:
            return classify_batch(
                project.model(stage(progress, 0, 0.02)), [folder], output, resume=True,
                overwrite=True, keep_edits=True, maps={"depth": depth} if depth else None,
                progress=stage(progress, 0.02, 1),
            )  # fmt: skip

        def tell(report: Report) -> None:
            done = [outcome.result for outcome in report.outcomes if outcome.result]
            failed = len(report.outcomes) - len(done)
            doubtful = sum(bool(result.warning) for result in done)
            notes = [f"The results of {images_text(len(done))} are in {output}."]
            if failed:
                notes.append(f"{failed} failed.")
            if doubtful:
                notes.append(f"{doubtful} doubtful.")
            self.job.say(" ".join([*notes, report.warning or ""]).strip(), error=bool(failed))
            if project.batch != (folder, output, depth):
                project.batch = LastBatch(folder, output, depth)
            self.applied.emit(report.outcomes)

        self.job.start(work, tell, message=f"Finding objects in {folder.name}…")

    def _apply_again(self) -> None:
        if (batch := self._workspace.project.batch) is not None:
            self.apply_to(*batch)

    def _open_report(self) -> None:
        if (batch := self._workspace.project.batch) is not None:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(batch.output.absolute() / REPORT)))

    def _restore(self) -> None:
        if self._may_drop_work():
            self.open_project(self._left_behind[0], is_copy=True)

    def _discard(self) -> None:
        self._left_behind.pop(0).unlink(missing_ok=True)
        self.show_state()

    def _has_pattern_for(self, folder: Path) -> bool:
        """Offer one if the names plainly differ by channel. False if the user gives up."""
        project = self._project()
        items = find_items([folder], like=project.reading_defaults())
        if (suggested := loose_channel_pattern(items)) is None:
            return True
        question = "These files look like the channels of fewer images. Read their names as:"
        text, agreed = QInputDialog.getText(self._parent, "Find objects", question, text=suggested)
        if agreed:
            project.pattern = Pattern(text or "{name}").text
        return bool(agreed)

    def _project(self) -> Project:
        if self._workspace.overlay is not None:
            self._workspace.overlay.read()
        return self._workspace.project

    def _example(self) -> AnnotatedImage | None:
        """An image that was taught."""
        images = self._workspace.project.images
        taught = (image for image in images if image.scribbles and not image.missing)
        return next(taught, self._workspace.annotated)

    def _folder(self) -> Path:
        """Where dialogs start."""
        annotated, saved = self._workspace.annotated, self._workspace.project.path
        paths = source_paths(annotated.picture) if annotated else ()
        path = paths[0] if paths else saved
        return path.parent if path else Path.cwd()

    def _may_drop_work(self) -> bool:
        question = "The scribbles and corrections are not saved. Discard them?"
        return self._project().is_saved or agrees(self._parent, question)

    def _ask_new(self) -> None:
        if self._may_drop_work():
            self._workspace.replace_project(Project())
            self.restored.emit([])
            self.job.say("")

    def _ask_open(self) -> None:
        kinds = f"Projects and models (*{SUFFIX} *{classify.SUFFIX});;All files (*)"
        path = QFileDialog.getOpenFileName(self._parent, "Open", str(self._folder()), kinds)[0]
        if path and self._may_drop_work():
            self.open_project(Path(path))

    def _ask_save(self) -> None:
        suggested = self._workspace.project.path or self._folder() / f"project{SUFFIX}"
        if path := ask_path(self._parent, str(suggested)):
            self.write_project(path)

    def _ask_model(self) -> None:
        if path := ask_path(self._parent, str(self._folder() / f"model{classify.SUFFIX}")):
            self.write_model(path)

    def _ask_table(self) -> None:
        name = self._workspace.current().annotated.picture.name.replace("/", " ")
        if path := ask_path(self._parent, str(self._folder() / f"{name}_objects.csv")):
            self.write_table(path)

    def _ask_folder(self) -> None:
        def ask(title: str) -> Path | None:
            chosen = QFileDialog.getExistingDirectory(self._parent, title, str(self._folder()))
            return Path(chosen) if chosen else None

        if (folder := ask("The folder of images")) is None or not self._has_pattern_for(folder):
            return
        example, depth = self._example(), None
        needs_depth = example and "depth" in example.picture.inputs
        if needs_depth and (depth := ask("The folder of their depth maps")) is None:
            return
        home = folder if os.access(folder, os.W_OK) else ask("Where to put the results")
        if home is None:
            return
        output, free = home / RESULTS, unused_path(home, RESULTS)
        question = f"Bring {output} up to date? If not, the results go to {free.name} beside it."
        if output != free and not agrees(self._parent, question):
            output = free
        self.apply_to(folder, output, depth)


def _last_outcomes(project: Project) -> list[ImageOutcome]:
    if (batch := project.batch) is not None:
        with suppress(ValueError, OSError):  # the project opens all the same
            return earlier_outcomes(batch.folder, batch.output, project.reading_defaults())
    return []
