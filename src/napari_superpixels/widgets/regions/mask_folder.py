"""A folder with a mask for each image, and what Annotate needs to go on there another day.

NAME.png or NAME.tif    the class of each pixel, with 0 for the background
annotate.json           the classes' names, the last image and the settings
earlier/                masks from elsewhere, as they were before Annotate replaced them
.clicks/                a cache: for each mask, its checksum and the pixels that the user filled
"""

import json
import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ...core.typing import Array
from ...files import atomic_output, image_stem
from ...files.marks import CLASS_COLOURS, from_hex, read_marks, to_hex
from ...pipeline import Picture, save_labels
from ...pipeline.picture.opening import open_raw
from ...pipeline.segmenting.recipe import Recipe
from ...project import Class
from ...project.classes import Classes
from ..layers.writer import unused_path

VERSION = 1
SUFFIXES = {"PNG": ".png", "TIFF": ".tif"}
SETTINGS_FILE, EARLIER = "annotate.json", "earlier"
_METHOD = "adaptive"  # it needs the fewest clicks


@dataclass
class Settings:
    classes: Classes = field(default_factory=lambda: classes_in(()))
    last_image: str = ""
    format: str = "PNG"
    fill_the_rest: bool = False
    superpixels: dict[str, Any] = field(default_factory=dict)  # their method and its options

    def recipe(self) -> Recipe:
        options = dict(self.superpixels)
        size = {name: options.pop(name) for name in ("n_segments", "diameter") if name in options}
        return Recipe(options.pop("method", _METHOD), **size, options=options)


def classes_in(entries: Iterable[Mapping[str, Any]]) -> Classes:
    """The classes that a record lists. There always are the background, 0, and a class 1."""
    classes = {0: Class("background", "#000000"), 1: Class("object", CLASS_COLOURS[0])}
    for entry in entries:
        classes[int(entry["value"])] = Class(str(entry["name"]), to_hex(from_hex(entry["colour"])))
    return classes


def entries_of(classes: Classes) -> list[dict[str, Any]]:
    """The classes for a record, but for the background."""
    return [{"value": value, **look._asdict()} for value, look in classes.items() if value]


class SavedMask(NamedTuple):
    classes: Array
    clicks: dict[str, Array]  # by frame: the pixels that the user filled
    is_from_elsewhere: bool


class MaskFolder:
    """Nothing is written until there is a mask to save. A new folder takes the given settings."""

    def __init__(self, folder: Path, images: Sequence[Path], settings: Settings) -> None:
        if folder.resolve() == images[0].parent.resolve():
            raise ValueError("The masks need another folder than the images.")
        self.folder = folder
        self._stems = Counter(image_stem(image).casefold() for image in images)
        self._replaceable: dict[Path, int] = {}  # the checksums of our masks as they were opened
        self.is_new = not (folder / SETTINGS_FILE).exists()
        self.settings = settings if self.is_new else _read_settings(folder / SETTINGS_FILE)

    def existing(self, image: Path) -> Path | None:
        """The image's mask, if it has one."""
        paths = (self._path(image, suffix) for suffix in (".png", ".tif", ".tiff"))
        return next((path for path in paths if path.is_file()), None)

    def is_from_elsewhere(self, image: Path) -> bool:
        path = self.existing(image)
        return path is not None and not self._clicks_path(path).exists()

    def read(self, image: Path, shape: tuple[int, ...]) -> SavedMask | None:
        """The image's mask, which must have this shape but for axes of length 1."""
        if (path := self.existing(image)) is None:
            return None
        classes = np.asarray(read_marks(open_raw(path), path.name).marks)
        if classes.squeeze().shape != tuple(length for length in shape if length > 1):
            raise ValueError(f"The mask {path} has shape {classes.shape}, but its image {shape}.")
        if classes.dtype.kind == "f" or classes.min() < 0 or classes.max() > 255:
            raise ValueError(f"The mask {path} must hold whole numbers from 0 to 255.")
        clicks = {}
        self._replaceable.pop(path, None)
        damage = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)
        with suppress(*damage), self._clicks_path(path).open("rb") as file:
            cache = dict(np.load(file))
            if cache.pop("version") == VERSION and cache.pop("checksum") == _file_checksum(path):
                clicks, self._replaceable[path] = cache, _file_checksum(path)
        is_from_elsewhere = path not in self._replaceable
        return SavedMask(classes.reshape(shape).astype(np.uint8), clicks, is_from_elsewhere)

    def write(
        self, image: Path, picture: Picture, classes: Array, clicks: Mapping[str, Array]
    ) -> Path | None:
        """Save a mask in the picture's shape. Returns where the one before was kept, if it was.

        Only a mask that `read` gave as ours, or that was written here, is replaced outright.
        """
        old, kept = self.existing(image), None
        fits_png = picture.frame_count == 1 and picture.space == "YX" and classes.max() <= 255
        path = self._path(image, SUFFIXES[self.settings.format if fits_png else "TIFF"])
        if old is not None and self._replaceable.get(old) != _file_checksum(old):
            kept = self._keep(old)
        if path.suffix == ".png":
            with atomic_output(path, overwrite=True) as draft:
                Image.fromarray(classes.reshape(picture.frame_shape).astype(np.uint8)).save(draft)
        else:
            record = {"role": "annotation", "classes": entries_of(self.settings.classes)}
            save_labels(path, picture, classes, record, overwrite=True)
        if old is not None and old != path:  # it has another format
            old.unlink()
        self._replaceable[path] = _file_checksum(path)
        cache: dict[str, Any] = {"version": VERSION, "checksum": self._replaceable[path], **clicks}
        with atomic_output(self._clicks_path(path), overwrite=True) as draft:
            np.savez_compressed(draft, **cache)
        self.is_new = False
        self.write_settings()
        return kept

    def write_settings(self) -> None:
        if not self.is_new:
            stored = {"version": VERSION, **vars(self.settings)}
            stored["classes"] = entries_of(self.settings.classes)
            with atomic_output(self.folder / SETTINGS_FILE, overwrite=True) as draft:
                draft.write_text(json.dumps(stored, indent=1, ensure_ascii=False), "utf-8")

    def _path(self, image: Path, suffix: str) -> Path:
        stem = image_stem(image)
        is_shared = self._stems[stem.casefold()] > 1  # as by "a.jpg" and "a.png"
        return self.folder / ((image.name if is_shared else stem) + suffix)

    def _clicks_path(self, mask: Path) -> Path:
        return self.folder / ".clicks" / f"{mask.name}.npz"

    def _keep(self, mask: Path) -> Path:
        (self.folder / EARLIER).mkdir(exist_ok=True)
        return Path(shutil.copy2(mask, unused_path(self.folder / EARLIER, mask.stem, mask.suffix)))


def _read_settings(path: Path) -> Settings:
    try:
        stored = json.loads(path.read_bytes())
        if stored.pop("version") != VERSION:
            raise ValueError(f"its version is not {VERSION}, so it may be from a newer release")
        settings = Settings(classes_in(stored.pop("classes", ())), **stored)
        settings.recipe()
        if settings.format not in SUFFIXES:
            raise ValueError(f"its format must be {' or '.join(SUFFIXES)}")
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        message = f"{path} cannot be read: {cause}. Repair or remove it; the masks stay."
        raise ValueError(message) from error
    return settings


def _file_checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())
