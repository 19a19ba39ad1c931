"""What the dock reads and writes: the project, the model, the table and a folder's results."""

import os
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QMessageBox, QPushButton, QWidget

from ... import classify
from ...classify.batch import classify_batch
from ...core.progress import Progress, stage
from ...files import write_csv
from ...project import SUFFIX, AnnotatedImage, Project, load_project, save_project
from ...project.images import reading_of, source_paths
from ..common import BackgroundTask, ask_path
from .buttons import button
from .workspace import Workspace, missing_message

RESULTS = "results"


class FileActions:
    """They run one at a time, beside the drawing. The public methods ask no questions."""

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
        self.apply.setStyleSheet("font-weight: bold")

    def show_state(self) -> None:
        project, idle = self._workspace.project, not self.job.running
        taught = len(project.taught_values()) > 1
        if idle and self._was_saved and not project.is_saved:
            self.job.say("")  # or it would still read "Saved"
        self._was_saved = project.is_saved
        self.save.setText("Save…" if project.is_saved else "Save… •")
        for each in (self.new, self.open, self.save):
            each.setEnabled(idle)
        for each in (self.save_model, self.apply):
            each.setEnabled(idle and taught)
        self.save_table.setEnabled(idle and taught and self._workspace.annotated is not None)

    def open_project(self, path: Path) -> None:
        def take(loaded: tuple[Project, AnnotatedImage | None]) -> None:
            self._workspace.replace_project(*loaded)
            missing = [annotated for annotated in loaded[0].images if annotated.missing]
            text = missing_message(missing) if missing else f"Opened {path.name}."
            self.job.say(text, error=bool(missing))

        self.job.start(lambda _: load_project(path), take, message="Opening…")

    def write_project(self, path: Path) -> None:
        project, annotated = self._project(), self._workspace.annotated
        self._write(lambda _: save_project(project, path, annotated), path)

    def write_model(self, path: Path) -> None:
        project = self._project()
        self._write(lambda progress: project.model(progress).save(path), path)

    def write_table(self, path: Path) -> None:
        project, annotated = self._project(), self._workspace.current().annotated
        self._write(
            lambda progress: write_csv(path, project.table(annotated, progress), True), path
        )

    def apply_to(self, folder: Path, output: Path, depth: Path | None = None) -> None:
        """Write the results of a folder's images. Those of this very model are kept."""
        project, example = self._project(), self._example()

        def work(progress: Progress) -> Any:
            return classify_batch(
                project.model(stage(progress, 0, 0.02)), [folder], output, resume=True,
                overwrite=True, reading=reading_of(example.picture) if example else None,
                maps={"depth": depth} if depth else None, progress=stage(progress, 0.02, 1),
            )  # fmt: skip

        def tell(report: Any) -> None:
            errors = [outcome.error for outcome in report.outcomes if outcome.error]
            done = len(report.outcomes) - len(errors)
            notes = [f"The results of {done} image{'s' * (done != 1)} are in {output}."] * bool(
                done
            )
            notes += [f"{len(errors)} failed, such as {x}" for x in errors[:1]]
            if done and any(annotated.corrections for annotated in project.images):
                notes.append("They are the model's own, without your corrections.")
            self.job.say(" ".join([*notes, report.warning or ""]).strip(), error=bool(errors))

        self.job.start(work, tell, message=f"Finding objects in {folder.name}…")

    def _project(self) -> Project:
        if self._workspace.overlay is not None:
            self._workspace.overlay.read()
        return self._workspace.project

    def _example(self) -> AnnotatedImage | None:
        """An image that was taught, which tells how to read others."""
        taught = (x for x in self._workspace.project.images if x.scribbles and not x.missing)
        return next(taught, self._workspace.annotated)

    def _write(self, work: Callable[[Progress], object], path: Path) -> None:
        self.job.start(work, lambda _: self.job.say(f"Saved {path.name}."), message="Saving…")

    def _folder(self) -> Path:
        """Where dialogs start."""
        annotated, saved = self._workspace.annotated, self._workspace.project.path
        paths = [*(source_paths(annotated.picture) if annotated else ()), *filter(None, [saved])]
        return paths[0].parent if paths else Path.cwd()

    def _may_drop_work(self) -> bool:
        question = "The scribbles and corrections are not saved. Discard them?"
        return self._project().is_saved or agrees(self._parent, question)

    def _ask_new(self) -> None:
        if self._may_drop_work():
            self._workspace.replace_project(Project())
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

        if (folder := ask("The folder of images")) is None:
            return
        example, depth = self._example(), None
        needs_depth = example and "depth" in example.picture.inputs
        if needs_depth and (depth := ask("The folder of their depth maps")) is None:
            return
        home = folder if os.access(folder, os.W_OK) else ask("Where to put the results")
        if home is None:
            return
        names = (home / (RESULTS if n == 1 else f"{RESULTS}-{n}") for n in count(1))
        output, free = home / RESULTS, next(path for path in names if not path.exists())
        question = f"Bring {output} up to date? If not, the results go to {free.name} beside it."
        if output != free and not agrees(self._parent, question):
            output = free
        self.apply_to(folder, output, depth)


def agrees(parent: QWidget, question: str) -> bool:
    buttons = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.Question, "Find objects", question, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setStandardButtons(buttons.Yes | buttons.No)
    box.setDefaultButton(buttons.No)
    return box.exec() == buttons.Yes
