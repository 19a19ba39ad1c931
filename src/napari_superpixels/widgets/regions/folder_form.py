"""Annotate's rows for a folder: Previous, Next, and where the masks go. It saves as you work."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import PushButton
from napari.layers import Labels
from psygnal import Signal
from qtpy.QtCore import QCoreApplication
from qtpy.QtWidgets import QFileDialog, QMenu

from ... import core
from ...core.options import tuning_options
from ...files.axes import POSITION
from ..common import BackgroundTask
from ..common.forms import Form, Note, agrees, side_by_side, single_shot
from ..common.jobs import USER_ERRORS
from ..layers.label_frames import LabelFrames
from ..layers.live import EditWatcher
from ..layers.metadata import RECORD, is_users
from ..layers.writer import unused_path
from .labelling import MASKS, Labelling, is_folder
from .mask_folder import EARLIER, SUFFIXES, Settings
from .shared import SharedLayers

_SAVE_MS, _SLIDER_MS = 400, 150


class FolderForm(Form):
    """`labelling` is the pass through a folder, from the first Next, or the first Fill in one."""

    begun = Signal()
    """A pass begins, with the `settings` of its folder."""
    moved = Signal()
    """Another image is in hand."""

    def __init__(self, source: SharedLayers, job: BackgroundTask) -> None:
        self._source, self._viewer, self._job = source, source.viewer, job
        self.labelling: Labelling | None = None
        self.settings = Settings()
        tooltip = "Save this mask under its image's name, and go to the {} image of the folder"
        self.previous = job.button("Previous", lambda: self.step(-1))
        self.next = job.button("Next", lambda: self.step(1))
        self.previous.tooltip, self.next.tooltip = map(tooltip.format, ("previous", "next"))
        self.masks = PushButton(text="Masks", tooltip="The folder and the format of the masks")
        self._menu = QMenu(self.masks.native)
        self.masks.native.setMenu(self._menu)
        self.place = Note()
        buttons = side_by_side(self.previous, self.next, self.masks)
        super().__init__([buttons, self.place], labels=False)

        self._saving = single_shot(self.native, job.guard(self.save))
        self._sliding = single_shot(self.native, job.guard(self._follow_slider))
        self._edits = EditWatcher(self._viewer, lambda: self._saving.start(_SAVE_MS))
        self._menu.aboutToShow.connect(job.guard(self._fill_menu))
        self._viewer.dims.events.point.connect(self._on_slider)
        self._viewer.layers.events.removing.connect(job.guard(self.save))
        source.choice.switched.connect(self._on_slider)
        if (application := QCoreApplication.instance()) is not None:
            application.aboutToQuit.connect(self._saving.timeout)
        self._show_place()

    def step(self, by: int) -> None:
        """Save the mask, and go on to another image. In a stack, the first press only begins."""
        self._leave_if_elsewhere()
        labelling = self.labelling or self._begin()
        if not labelling.has_begun:
            self._go_to(labelling.first_index())
            return
        if labelling.annotation is None and self._source.annotations.value is not None:
            self.annotation_layer()
        if 0 <= labelling.index + by < len(labelling.paths):
            self._go_to(labelling.index + by)
        else:
            self.save()
            self._job.say(f"This is the {'last' if by > 0 else 'first'} image of the folder.")

    def follow_image(self) -> None:
        """Begin if the image is a folder of scenes, or lies in one that was labelled before."""
        self._leave_if_elsewhere()
        self._note_superpixels()
        source = self._source
        if source.choice.layer is None or (self.labelling and self.labelling.has_begun):
            return
        if not is_folder(source.choice.layer):
            if (labelling := self._possible()) is not None and not labelling.masks.is_new:
                self._begin()
            return
        superpixels = source.superpixels.value
        is_foreign = superpixels is not None and is_users(superpixels)
        if source.image.letters()[0] == POSITION and not is_foreign:
            self._open((self.labelling or self._begin()).first_index())

    def annotation_layer(self) -> Labels:
        """The annotation of the image in hand. In a folder, it goes on from the saved mask."""
        source, labelling = self._source, self.labelling
        layer = source.annotation_layer()
        if labelling is None or not labelling.scene.layers or layer is labelling.annotation:
            return layer
        labelling.save()
        saved = labelling.masks.existing(labelling.path)
        is_drawn = bool(layer.data.any())
        if is_drawn and saved is not None:
            question = (
                f"{saved.name} is saved already. Replace it with the layer {layer.name}?\n\n"
                f'The saved one is then kept in the folder "{EARLIER}". If not, it is opened.'
            )
            if not agrees(self.native, question):
                layer.visible, is_drawn = False, False
                layer = source.new_annotation()
        frames = LabelFrames(layer, source.letters(source.superpixel_layer()), source.image)
        if is_drawn:
            labelling.attach(layer, frames)
        else:
            labelling.load(layer, frames)
        self._edits.watch(layer)
        return layer

    def _note_superpixels(self) -> None:
        """Make the next image's superpixels as these were made, unless another tool made them."""
        layer = self._source.superpixels.value
        record = {} if layer is None else layer.metadata.get(RECORD, {})
        if record.get("method") in core.METHODS:
            options = [option.name for option in tuning_options(core.METHODS[record["method"]])]
            names = [
                name for name in ("method", "n_segments", "diameter", *options) if name in record
            ]
            self.settings.superpixels = {name: record[name] for name in names}

    def save(self) -> None:
        self._saving.stop()
        if self.labelling is not None:
            self._note_superpixels()
            if (kept := self.labelling.save()) is not None:
                self._job.say(f"The mask that was there is kept as {kept}.")
            self._show_place()

    def end(self) -> None:
        """Save the mask, and leave the folder."""
        self.save()
        labelling, self.labelling = self.labelling, None
        self._edits.watch(None)
        if labelling is not None:
            labelling.end()

    def use_folder(self, folder: Path) -> None:
        """Keep the masks in this folder from now on."""
        labelling = self.labelling or self._new_labelling()
        self.save()
        labelling.use_folder(folder)
        if labelling is self.labelling:
            self._settle(labelling)
        if labelling is self.labelling and labelling.has_begun:
            self.moved.emit()
        self._show_place()

    def _new_labelling(self) -> Labelling:
        return Labelling(self._viewer, self._source.image, self.settings)

    def _begin(self) -> Labelling:
        labelling = self._new_labelling()
        self._settle(labelling)
        return labelling

    def _settle(self, labelling: Labelling) -> None:
        """Take up a folder of masks, or a new one if the user wants those in it left alone."""
        count = sum(map(labelling.masks.is_from_elsewhere, labelling.paths))
        unused = unused_path(labelling.masks.folder.parent, MASKS)
        question = (
            f"{labelling.masks.folder} holds {count} masks that Annotate did not save. Go on in "
            f'them?\n\nOne that you edit is replaced, and kept in the folder "{EARLIER}". If not, '
            f'new masks go into "{unused.name}".'
        )
        if count and not agrees(self.native, question):
            labelling.use_folder(unused)
        self.labelling, self.settings = labelling, labelling.masks.settings
        self.begun.emit()

    def _go_to(self, index: int) -> None:
        self._open(index)
        self.moved.emit()

    def _open(self, index: int) -> None:
        assert self.labelling is not None
        self.save()
        try:
            self.labelling.go_to(index)
        finally:
            self._show_place()
        self._source.turn_to(self.labelling.scene)

    def _leave_if_elsewhere(self) -> None:
        labelling, layer = self.labelling, self._source.choice.layer
        if labelling is not None and labelling.is_elsewhere(layer):
            self.end()

    def _on_slider(self) -> None:
        self._sliding.start(_SLIDER_MS)

    def _follow_slider(self) -> None:
        self._leave_if_elsewhere()
        labelling = self.labelling
        index = None if labelling is None else labelling.slider()
        if labelling and labelling.has_begun and index is not None and index != labelling.index:
            self._go_to(index)
        self._show_place()

    def _possible(self) -> Labelling | None:
        """The pass that would begin with the chosen image."""
        try:
            return self._new_labelling()
        except USER_ERRORS:  # Next says why
            return None

    def _show_place(self) -> None:
        labelling = self.labelling or self._possible()
        if labelling is None or (len(labelling.paths) == 1 and labelling.masks.is_new):
            self.place.value = ""
            return
        is_waiting = not labelling.has_begun
        index = labelling.first_index() if is_waiting else labelling.index
        place = f"{labelling.paths[index].name}, {index + 1} of {len(labelling.paths)}."
        folder = labelling.masks.folder
        count = sum(labelling.masks.existing(path) is not None for path in labelling.paths)
        saved = f"Masks saved: {count}, in {folder.parent.name}/{folder.name}."
        self.place.value = f"Next starts at {place} {saved}" if is_waiting else f"{place} {saved}"
        self.place.tooltip = str(folder)

    def _fill_menu(self) -> None:
        self._menu.clear()
        self._menu.addAction("Choose the folder…", self._job.guard(self._ask_for_folder))
        for name in SUFFIXES:
            action: Any = self._menu.addAction(f"Save as {name}")
            action.triggered.connect(self._job.guard(partial(self.use_format, name)))
            action.setCheckable(True)
            action.setChecked(name == self.settings.format)

    def use_format(self, name: str) -> None:
        """Save the masks from now on as "PNG" or "TIFF"."""
        if self.labelling is None:
            self._begin()
        self.change(format=name)

    def change(self, **settings: Any) -> None:
        """Change some of the settings, also in the folder of masks."""
        if replace(self.settings, **settings) != self.settings:
            vars(self.settings).update(settings)
            if self.labelling is not None:
                self.labelling.masks.write_settings()

    def _ask_for_folder(self) -> None:
        start = (self.labelling or self._new_labelling()).masks.folder.parent
        if folder := QFileDialog.getExistingDirectory(self.native, "Folder for masks", str(start)):
            self.use_folder(Path(folder))
