"""Taking work out of napari: the settings as code, and labels as files."""

from collections.abc import Callable
from pathlib import Path

from magicgui.types import FileDialogMode
from magicgui.widgets import FileEdit
from napari.components import ViewerModel
from napari.layers import Labels
from qtpy.QtWidgets import QApplication, QFileDialog

from ..common import BackgroundTask, Form, side_by_side
from ..layers.writer import saving
from .commands import command_line, python_call
from .request import Request

_FORMATS = "Labels (*.tif *.zarr *.nii.gz *.mrc);;For QuPath (*.geojson);;For Fiji (*.zip)"


class ExportForm(Form):
    """Buttons that copy the settings or save labels, through the widget's job."""

    def __init__(
        self, viewer: ViewerModel, job: BackgroundTask, request: Callable[[], Request]
    ) -> None:
        self._viewer, self._job = viewer, job
        self.copy_python = job.button(
            "Copy Python",
            lambda: self._copy(python_call(request()), []),
            tooltip="These settings as a call for napari's console",
        )
        self.copy_command = job.button(
            "Copy command",
            lambda: self._copy(*command_line(request())),
            tooltip="These settings as a command line, for batches",
        )
        self.save_button = job.button(
            "Save labels…",
            self._ask_to_save,
            tooltip="Write the selected Labels layer with its pixel size, or its outlines",
        )
        self.folder = FileEdit(
            mode=FileDialogMode.EXISTING_DIRECTORY,
            label="Large results",
            tooltip="The folder for the labels of images that are too large for memory",
        )
        self.folder.line_edit.native.setPlaceholderText("beside the image")
        self.folder.choose_btn.text = "…"
        copy = side_by_side(self.copy_python, self.copy_command)
        super().__init__([copy, self.save_button, Form([self.folder])], labels=False)
        job.running_changed.connect(self._on_running)

    def chosen_folder(self) -> Path | None:
        text = self.folder.line_edit.value.strip()
        return Path(text).expanduser() if text else None

    def _on_running(self, running: bool) -> None:
        self.save_button.enabled = not running

    def _copy(self, text: str, notes: list[str]) -> None:
        if clipboard := QApplication.clipboard():
            clipboard.setText(text)
        self._job.say("\n".join(["Copied:", text, *notes]))

    def _ask_to_save(self) -> None:
        layers = [layer for layer in self._viewer.layers if isinstance(layer, Labels)]
        chosen = [layer for layer in layers if layer in self._viewer.layers.selection] or layers
        if len(chosen) != 1:
            raise ValueError("Select the one Labels layer to save, in the layer list.")
        name = chosen[0].name
        # The dialog asks before it replaces a file.
        path, _ = QFileDialog.getSaveFileName(self.native, f"Save {name}", f"{name}.tif", _FORMATS)
        if path:
            work, done = saving(self._viewer, chosen[0], path), f"Saved {name} to {path}."
            self._job.start(work, lambda _: self._job.say(done), message="Saving…")
