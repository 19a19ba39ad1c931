"""Going through the images of a folder, one at a time, with a mask for each. It needs no window.

The image in hand has layers of its own, with its true size and pixel size, so that every tool works
on it as on any image. A stack of the folder is hidden meanwhile, and its slider keeps step.
"""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer
from napari.utils.notifications import show_warning
from qtpy.QtCore import QSettings

from ...files.formats import natural_order
from ...pipeline.picture.fields import Pattern
from ..common.forms import data_folder
from ..layers.families import owner_of
from ..layers.geometry import bring_into_view, first_index_shown, go_to_frame, transforms_of
from ..layers.label_frames import LabelFrames
from ..layers.live import checksum
from ..layers.metadata import FILE, MATCHED, role
from ..layers.pictures import LayerImage
from ..layers.reader import open_image
from ..layers.scenes import DEPTH, depth_of, find_matches, scene_files
from ..layers.sources import part_of_file, pattern_of, provenance
from .filling import Clicks, clicks_of, frame_key
from .mask_folder import MaskFolder, Settings

MASKS = "masks"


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
            is_made_again = role(layer) in (None, "superpixels") or layer is self.annotation
            if image in self._opened and is_made_again:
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
