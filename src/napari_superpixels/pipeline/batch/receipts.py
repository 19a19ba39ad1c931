"""Which files this package wrote, from what, and whether a user has changed them since.

Format 1: ``.superpixels/NAME.json`` beside an image's outputs, where NAME is that of the first.
"""

import csv
import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, TypedDict

from PIL import Image

from ...files import atomic_output, is_label_slot, vectors
from ...files.formats import FORMATS, image_suffix
from ...files.read import read_raw
from ...files.record import KEY

VERSION = 1
_FOLDER = ".superpixels"
_OWN_COLUMNS = ({"label", "pixels", "centre_x"}, {"file", "unit"}, {"images", "objects"})


class Receipt(TypedDict):
    """What is noted of one file."""

    checksum: str
    basis: str  # a digest of all that decided it
    edited: bool  # whether it holds a user's correction


class State(Enum):
    """Whose a file is."""

    MISSING = auto()
    INTACT = auto()  # as it was written
    EDITED = auto()
    UNSURE = auto()  # it looks like an output, but there is no receipt
    FOREIGN = auto()


@dataclass
class Receipts:
    """Those of one image.

    Attributes
    ----------
    source, series
        The image's name, and that of its series.
    place, file
        A digest of its folder, and the name there of its first file.
    files : dict of Receipt
        By name.
    """

    source: str = ""
    series: str = ""
    place: str = ""
    file: str = ""
    files: dict[str, Receipt] = field(default_factory=dict)

    @classmethod
    def read(cls, first_output: Path) -> "Receipts":
        """They are empty if they are missing or damaged."""
        with suppress(OSError, ValueError, TypeError, LookupError):
            entries = json.loads(receipts_path(first_output).read_bytes())
            if entries.pop("version") == VERSION:
                return cls(**entries)
        return cls()

    def write(self, first_output: Path) -> None:
        with atomic_output(receipts_path(first_output), overwrite=True) as draft:
            draft.write_text(json.dumps({"version": VERSION, **asdict(self)}))


def receipts_path(first_output: Path) -> Path:
    """Labels inside an OME-Zarr image have theirs beside that image."""
    stores = [parent for parent in first_output.parents if parent.suffix == ".zarr"]
    home = stores[-1].parent if stores else first_output.parent
    return home / _FOLDER / f"{'_'.join(first_output.relative_to(home).parts)}.json"


def receipts_in(folder: Path) -> dict[Path, Receipts]:
    """Those of each image with outputs directly in a folder, by its first output."""
    firsts = (folder / path.stem for path in (folder / _FOLDER).glob("*.json"))
    return {first: Receipts.read(first) for first in firsts}


def checksum(path: Path) -> str:
    """A digest of a file's bytes, or of all the files in a folder."""
    digest = hashlib.sha256()
    for each in sorted(path.rglob("[!.]*")) if path.is_dir() else [path]:
        if each.is_file():
            with each.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()[:32]


def digest(*parts: Any) -> str:
    """A short digest of plain values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def stored_record(labels: Path) -> dict[str, Any] | None:
    """The record of labels that this package wrote; else None."""
    with suppress(ValueError, OSError):
        return read_raw(labels, lazy=True).record
    return None


def is_labels(path: Path) -> bool:
    """Whether an output of this name holds labels."""
    return is_label_slot(path) or any(image_suffix(path) in x.label_suffixes for x in FORMATS)


def looks_like_an_output(path: Path) -> bool:
    """Whether a file bears the marks of this package, which a small edit leaves in place."""
    if is_labels(path):
        return stored_record(path) is not None
    if vectors.is_drawing(path) and vectors.is_own(path):
        return True
    with suppress(OSError, ValueError, csv.Error):
        if path.suffix == ".png":
            with Image.open(path) as picture:
                return picture.info.get("Software") == KEY
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            start = file.read(2**14)
        if path.suffix == ".csv":  # a spreadsheet may have changed the commas
            header = next(csv.reader([start.partition("\n")[0].replace(";", ",")]))
            return any(columns <= set(header) for columns in _OWN_COLUMNS)
        return path.suffix in (".html", ".json") and KEY in start[:500]
    return False
