"""Going through the images of a folder, one at a time, and saving a mask for each.

The image in hand has layers of its own, with its true size and pixel size, so that every tool works
on it as on any image. A stack of the folder is hidden meanwhile, and its slider keeps step.
"""

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import PushButton
from napari.components import ViewerModel
from napari.layers import Labels, Layer
from napari.utils.notifications import show_warning
from psygnal import Signal
from qtpy.QtCore import QCoreApplication, QSettings
from qtpy.QtWidgets import QFileDialog, QMenu

from ... import core
from ...core.options import tuning_options
from ...files.axes import POSITION
from ...files.formats import natural_order
from ...pipeline.picture.fields import Pattern
from ..common import BackgroundTask
from ..common.forms import Form, Note, agrees, data_folder, side_by_side, single_shot
from ..common.jobs import USER_ERRORS
from ..layers.families import owner_of
from ..layers.geometry import bring_into_view, first_index_shown, go_to_frame, transforms_of
from ..layers.label_frames import LabelFrames
from ..layers.live import EditWatcher, checksum
from ..layers.metadata import FILE, MATCHED, RECORD, is_users, role
from ..layers.pictures import LayerImage
from ..layers.reader import open_image
from ..layers.scenes import DEPTH, depth_of, find_matches, scene_files
from ..layers.sources import part_of_file, pattern_of, provenance
from ..layers.writer import unused_path
from .filling import Clicks, clicks_of, frame_key
from .mask_folder import EARLIER, SUFFIXES, MaskFolder, Settings
from .shared import SharedLayers

MASKS = "masks"
_SAVE_MS, _SLIDER_MS = 400, 150


class Labelling:
    """Making one changes nothing. `scene` is the image in hand: at first none, for a stack."""

    def __init__(self, viewer: ViewerModel, image: LayerImage, settings: Settings) -> None:
        part = part_of_file(image.layers[0]) if image.layers else None
        if part is None or not part.provenance.paths or part.file.series:
            raise ValueError("Open a folder of images first, or one image of it.")
        self._viewer, self._pattern = viewer, pattern_of(image.layers[0])
        self.paths, self.index = list(part.provenance.paths), 0
        self.stack, self.scene = LayerImage(), LayerImage()
        if is_folder(image.layers[0]):
            self.stack = image
        else:
            self.scene, (self.paths, self.index) = image, self._files_beside(self.paths[0])
        self.has_begun = bool(self.scene.layers)
        folder = _masks_folder(self.paths[0].parent)
        self.masks = MaskFolder(folder, self.paths, replace(settings, last_image=""))
        self.annotation: Labels | None = None
        self._frames: LabelFrames | None = None
        self._saved: int | None = None  # the annotation's checksum; None if it must be saved
        self._opened: list[Layer] = []
        self._hidden: list[Layer] = []
        matched = self.stack.depth and self.stack.depth.metadata.get(MATCHED)
        self._depths = matched["files"] if matched else find_matches(self.paths, DEPTH)

    @property
    def path(self) -> Path:
        return self.paths[self.index]

    def is_elsewhere(self, layer: Layer | None) -> bool:
        """Whether the user has turned to another image than the one in hand."""
        if self.scene.layers:
            return layer not in self.scene.layers
        return not self.has_begun and layer not in self.stack.layers

    def slider(self) -> int | None:
        """The image at which the stack's slider stands; None if there is no stack."""
        if not self.stack.layers or self.stack.layers[0] not in self._viewer.layers:
            return None
        return first_index_shown(self._viewer, self.stack.layers[0])

    def first_index(self) -> int:
        """Where to start: at the image that the user has chosen, or else where the work stopped."""
        names = [path.name for path in self.paths]
        last = self.masks.settings.last_image
        return self.slider() or (names.index(last) if last in names else 0)

    def use_folder(self, folder: Path) -> None:
        """Keep the masks in another folder, also on later days. Save the mask in hand first."""
        self.masks, self.annotation = MaskFolder(folder, self.paths, self.masks.settings), None
        _chosen_folders().setValue(_key(self.paths[0].parent), str(folder.resolve()))

    def go_to(self, index: int) -> None:
        """Save the mask, and show another image in place of this one."""
        self.save()
        self.index, self.has_begun = index, True
        self._put_away()
        if self.slider() is not None:
            go_to_frame(self._viewer, self.stack.layers[0], (index,))
        self.masks.settings.last_image = self.path.name
        self.masks.write_settings()
        self._opened = layers = open_image(self._viewer, self.path, pattern=self._pattern)
        self.scene = LayerImage(layers[:])
        bring_into_view(self._viewer, layers[0])
        if (depth_file := self._depths[index]) is not None:
            try:
                self._add_depth(Path(depth_file))
            except (ValueError, OSError) as error:
                show_warning(f"{self.path.name} is labelled without its depth: {error}")

    def _add_depth(self, path: Path) -> None:
        image = self.scene.layers[0]
        options = {"name": f"{image.name} depth", "visible": False, "rgb": False}
        depth = self._viewer.add_image(depth_of(self.path, path), **options, **transforms_of(image))
        self._opened.append(depth)
        self.scene = LayerImage(self.scene.layers, depth=depth)

    def load(self, annotation: Labels, frames: LabelFrames) -> None:
        """Put the saved mask, if there is one, into a blank layer, and keep it in that layer."""
        saved = self.masks.read(self.path, frames.picture.shape)
        if saved is not None:
            for frame, index in zip(frames.picture.frames(), frames.all(), strict=True):
                annotation.data[index] = saved.classes[frame]
                filled = saved.clicks.get(frame_key(index))
                if saved.is_from_elsewhere:  # it is finished, so nothing in it is a guess
                    filled = np.ones(saved.classes[frame].shape, bool)
                if filled is not None:
                    clicks_of(annotation)[frame_key(index)] = Clicks(saved.classes[frame], filled)
            annotation.refresh()
        self.attach(annotation, frames)
        self._saved = checksum(annotation.data)

    def attach(self, annotation: Labels, frames: LabelFrames) -> None:
        """Take this layer for the mask of the image in hand. `frames` are the layer's."""
        self.annotation, self._frames, self._saved = annotation, frames, None
        annotation.events.paint.connect(self._on_paint)

    def save(self) -> Path | None:
        """Write the mask if it was edited. Returns where the one before was kept, if it was."""
        layer, frames = self.annotation, self._frames
        if layer is None or frames is None or self._saved == checksum(layer.data):
            return None
        clicks = {}
        for index in frames.all():
            if (key := frame_key(index)) in clicks_of(layer):
                clicks[key] = clicks_of(layer)[key].filled(layer.data[index])
        frames.data = layer.data
        self.masks.settings.last_image = self.path.name
        kept = self.masks.write(self.path, frames.picture, frames.all_labels(), clicks)
        self._saved = checksum(layer.data)
        return kept

    def end(self) -> None:
        """Save the mask. If there is a stack, show it again in place of the image in hand."""
        self.save()
        if self.slider() is not None:
            hidden = self._hidden[:]
            self._put_away()
            for layer in hidden:
                layer.visible = True

    def _on_paint(self, event: Any) -> None:
        if event.source is self.annotation:
            self._saved = None

    def _put_away(self) -> None:
        """Close what was opened for the image in hand. The user's own layers are only hidden."""
        layers = self._viewer.layers
        inputs = [*self.scene.inputs(), *self.stack.inputs()]
        to_remove = []
        for layer in layers:
            image = owner_of(self._viewer, layer)
            is_remade = role(layer) in (None, "superpixels", "colour") or layer is self.annotation
            if image in self._opened and is_remade:
                to_remove.append(layer)
            elif layer.visible and (image in inputs or MATCHED in layer.metadata):
                layer.visible = False
                if image not in self.scene.inputs():
                    self._hidden.append(layer)
        with layers.batched_update():
            for layer in reversed(to_remove):
                layers.remove(layer)
        self._opened, self.scene, self.annotation = [], LayerImage(), None

    def _files_beside(self, path: Path) -> tuple[list[Path], int]:
        """A file for each image in the folder, and the place of this file's among them."""
        files = sorted({*scene_files(path.parent)} | {path}, key=natural_order)
        groups: list[tuple[Path, ...]] = [(file,) for file in files]
        if self._pattern:
            groups = [field.paths for field in Pattern(self._pattern).group(files)]
        place = next(number for number, group in enumerate(groups) if path in group)
        return [group[0] for group in groups], place


def is_folder(layer: Layer) -> bool:
    """Whether a layer is a stack of files, and their names do not make them one image."""
    return len(provenance(layer).paths) > 1 and not layer.metadata.get(FILE, {}).get("stack")


def _masks_folder(images: Path) -> Path:
    """The folder that the user chose; or "masks", beside a folder "images" and inside others."""
    if chosen := _chosen_folders().value(_key(images)):
        return Path(chosen)
    images = images.resolve()
    return (images.parent if images.name.lower() == "images" else images) / MASKS


def _chosen_folders() -> QSettings:
    return QSettings(str(data_folder() / "mask_folders.ini"), QSettings.Format.IniFormat)


def _key(images: Path) -> str:
    return "version1/" + hashlib.sha256(bytes(images.resolve())).hexdigest()[:32]


class FolderForm(Form):
    """Previous, Next and Masks. `labelling` begins with the first Next, or Fill in a folder."""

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
