"""Asking where to save."""

from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget


def ask_path(parent: QWidget, name: str) -> Path | None:
    """A path for a file of the same kind as `name`, which the user agrees to overwrite; or None."""
    suffix = Path(name).suffix[1:]
    dialog = QFileDialog(parent, f"Save as {suffix.upper()}", "", f"{suffix.upper()} (*.{suffix})")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix)  # added before the dialog asks about overwriting
    if Path(name).is_absolute():
        dialog.setDirectory(str(Path(name).parent))
    dialog.selectFile(Path(name).name)
    return Path(dialog.selectedFiles()[0]) if dialog.exec() else None
