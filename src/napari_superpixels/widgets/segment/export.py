"""Taking work out of napari: the settings as Python or as a command, and labels as files."""

import os
import shlex
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.types import FileDialogMode
from magicgui.widgets import FileEdit
from napari.components import ViewerModel
from napari.layers import Labels
from qtpy.QtWidgets import QApplication, QFileDialog

from ...files import list_images
from ...files.axes import POSITION
from ...files.raw import RawImage
from ...pipeline import Reading
from ..common import BackgroundTask
from ..common.forms import Form, side_by_side
from ..layers.metadata import MATCHED
from ..layers.pictures import reading_for
from ..layers.sources import provenance
from ..layers.writer import saving
from .request import DEPTH, RESULTS_FOLDER, Request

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
            self._job.save(Path(path), saving(self._viewer, chosen[0], path))


def python_call(request: Request) -> str:
    """A call for napari's console."""
    image, recipe = request.image, request.recipe
    names = [layer.name for layer in image.layers]
    arguments: dict[str, Any] = {
        "method": recipe.method,
        **_size(request),
        "axes": image.axes,
        "current_slice": image.current_slice or None,
        "level": image.level or None,
        "tissue": request.tissue or None,
        "fourth_channel": image.fourth_channel,
        **{name: layer.name for name, layer in image.side_inputs().items()},
        "extras": request.extras or None,
        "folder": request.folder and str(request.folder),
        **recipe.options,
    }
    words = ["viewer", repr(names if len(names) > 1 else names[0])]
    words += [f"{name}={value!r}" for name, value in arguments.items() if value is not None]
    return f"from napari_superpixels import add_superpixels\nadd_superpixels({', '.join(words)})"


def command_line(request: Request) -> tuple[str, list[str]]:
    """The command, and a sentence on each layer that must be saved first."""
    image, picture, layout, notes = request.image, request.picture, request.layout, []
    if layout.letters.count("P") + layout.letters.count("T") - len(layout.fixed) > 1:
        raise ValueError("The command takes one axis of frames, and this layer has more.")
    flags: dict[str, Any] = {"method": request.recipe.method, **_size(request)}
    paths, reading = picture.inputs["source"].paths, picture.reading
    if reading is not None and picture.raw is not None:
        is_stack = len(provenance(image.layers[0]).paths) > 1
        in_folder = is_stack and set(paths) == set(list_images(paths[0].parent))
        sources = [str(path) for path in ([paths[0].parent] if in_folder else paths)]
        if is_stack and picture.axes[0] == POSITION:  # to the command, each file is an image
            reading = replace(reading, axes=None, per_frame=False)
        elif is_stack:
            flags["movie"] = True
        flags["series"] = picture.raw.series_names[picture.raw.series] or None
    else:
        reading = _reading_once_saved(request)
        sources = ["IMAGE.tif"]
        notes.append("Save what is segmented as one file, IMAGE.tif.")
    flags |= asdict(reading) | {"per_frame": reading.per_frame or None}
    if reading.channels:
        flags["channels"] = [f"{key}={name}" for key, name in reading.channels.items()]
    flags |= {"tissue": request.tissue or None, **request.recipe.options}
    flags["fill_depth"] = DEPTH in request.extras or None
    for name, layer in image.side_inputs().items():
        flags[name] = layer.metadata.get(MATCHED, {}).get("folder") or layer.source.path
        if not flags[name]:
            flags[name] = f"{name.upper()}.{'csv' if name == 'seeds' else 'tif'}"
            notes.append(f"Save {layer.name} as {flags[name]}.")
    words = ["superpixels", "segment", *sources, "-o", RESULTS_FOLDER, *_as_words(flags)]
    quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return quote(words), notes


def _reading_once_saved(request: Request) -> Reading:
    """How to read the layers from a bare file, which states no axes and no pixel size."""
    layers, layout = request.image.layers, request.layout
    free = [letter for axis, letter in enumerate(layout.letters) if axis not in layout.fixed]
    axes = "".join(free).replace(POSITION, "T")
    if layers[0].rgb:
        axes += "C"
    elif len(layers) > 1 and "C" not in axes:
        axes = "C" + axes
    bare = RawImage(np.empty((2,) * len(axes)))
    reading = reading_for(request.picture, request.image, axes, bare)
    return replace(reading, axes=axes if len(axes) > 2 else None)


def _as_words(flags: dict[str, Any]) -> Iterator[str]:
    for name, value in flags.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        elif value is not None:
            yield f"--{flag}"
            yield ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _size(request: Request) -> dict[str, Any]:
    name = "n_segments" if request.recipe.diameter is None else "diameter"
    return {name: getattr(request.recipe, name)} if request.image.seeds is None else {}
