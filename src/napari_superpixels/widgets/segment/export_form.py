"""Taking work out of napari and back: the settings as code, and labels as files."""

from collections.abc import Callable
from pathlib import Path

from magicgui.types import FileDialogMode
from magicgui.widgets import FileEdit, PushButton
from napari.components import ViewerModel
from qtpy.QtWidgets import QApplication, QFileDialog

from ...files.atomic import StrPath
from ..common import Job, role
from .commands import command_line, python_call
from .forms import Form
from .plan import Plan
from .settings import Settings
from .storage import read_labels, saving, show_labels


class ExportForm(Form):
    """Its work and its messages go through the widget's job."""

    def __init__(self, viewer: ViewerModel, job: Job, settings: Callable[[], Settings]) -> None:
        self._viewer, self._job, self._settings = viewer, job, settings
        self.copy_python = PushButton(
            text="Copy Python", tooltip="These settings as a call for napari's console"
        )
        self.copy_command = PushButton(
            text="Copy command", tooltip="These settings as a command line, for batches"
        )
        self.save_button = PushButton(
            text="Save labels…",
            tooltip="Write the selected superpixels with their pixel size and options",
        )
        self.open_button = PushButton(
            text="Open labels…",
            tooltip="Open saved labels on their image. For OME-Zarr, pick its zarr.json",
        )
        self.folder = FileEdit(
            mode=FileDialogMode.EXISTING_DIRECTORY,
            label="Large results",
            tooltip="The folder for the labels of images that are too large for memory",
        )
        self.folder.line_edit.native.setPlaceholderText("temporary folder")
        self.folder.choose_btn.text = "…"
        rows = [
            Form([self.copy_python, self.copy_command], layout="horizontal", labels=False),
            Form([self.save_button, self.open_button], layout="horizontal", labels=False),
        ]
        super().__init__([*rows, Form([self.folder])], labels=False)
        self.copy_python.clicked.connect(job.guard(lambda: self._copy(as_command=False)))
        self.copy_command.clicked.connect(job.guard(lambda: self._copy(as_command=True)))
        self.save_button.clicked.connect(job.guard(self._ask_to_save))
        self.open_button.clicked.connect(job.guard(self._ask_to_open))
        job.running_changed.connect(self._on_running)

    def chosen_folder(self) -> Path | None:
        text = self.folder.line_edit.value.strip()
        return Path(text).expanduser() if text else None

    def _on_running(self, running: bool) -> None:
        self.save_button.enabled = self.open_button.enabled = not running

    def _copy(self, *, as_command: bool) -> None:
        settings = self._settings()
        plan = Plan(settings, self._viewer.dims)  # refuses what Run would refuse
        text, notes = command_line(settings, plan) if as_command else (python_call(settings), [])
        if clipboard := QApplication.clipboard():
            clipboard.setText(text)
        self._job.say("\n".join(["Copied:", text, *notes]))

    def _ask_to_save(self) -> None:
        layers = [layer for layer in self._viewer.layers if role(layer) == "superpixels"]
        if not layers:
            raise ValueError("There are no superpixels to save yet.")
        layer = ([x for x in layers if x in self._viewer.layers.selection] or layers)[-1]
        # The dialog asks before it replaces a file.
        path, _ = QFileDialog.getSaveFileName(
            self.native, "Save labels", f"{layer.name}.tif", "Labels (*.tif *.zarr)"
        )
        if path:
            done = f"Saved {layer.name} to {path}."
            self._job.start(saving(layer, path), lambda _: self._job.say(done), message="Saving…")

    def _ask_to_open(self) -> None:
        path, _ = QFileDialog.getOpenFileName(
            self.native, "Open labels", "", "Labels (*.tif *.tiff zarr.json)"
        )
        if path:
            self._open(Path(path).parent if Path(path).name == "zarr.json" else path)

    def _open(self, path: StrPath) -> None:
        self._job.start(
            lambda progress: read_labels(path, progress),
            lambda read: show_labels(self._viewer, *read),
            message="Opening…",
        )
