"""The ledger: which files this package wrote, from what, and whether a user has changed them.

Each image has an `Entry`. It is saved as ``.superpixels/NAME.json`` beside the image's outputs as
soon as one of them is written, so workers share no file. A folder with joint tables also gets
``checksums.json``, which holds all entries and the tables' checksums. From that visible file the
hidden ones can be made again.
"""

import csv
import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from PIL import Image

from ...files import atomic_output, is_label_slot, vectors
from ...files.formats import FORMATS, image_suffix
from ...files.read import read_raw
from ...files.record import KEY, plain
from ..picture import MAPS, Picture, fingerprints

VERSION = 3
LEDGER, HIDDEN = "checksums.json", ".superpixels"

Record = Mapping[str, Any]
COPYING_SECONDS = 60  # by which the dates of files that were copied together may differ

_JOINT_FILES = ".joint-files.json"
_DAMAGED = (OSError, ValueError, TypeError, LookupError, AttributeError)


@cache
def software_version() -> str:
    return version(KEY)


@dataclass
class OutputRecord:
    """What is noted of one file. What an earlier release did not note is None."""

    checksum: str
    record: dict[str, Any] | None  # the options and the input pixels that it was made from
    needs: dict[str, str] | None = None  # the checksum of each file that it was made from
    edited: bool = False  # whether it holds a user's changes
    software: str = field(default_factory=software_version)

    @classmethod
    def of_labels(cls, path: Path) -> "OutputRecord | None":
        """What labels say of themselves; None if another program saved them."""
        if (stored := stored_record(path)) is None:
            return None
        record = decisive(stored["options"])
        return cls(checksum(path), record, software=stored["software_version"])


@dataclass
class Entry:
    """One image, and its outputs."""

    source: str = ""  # the image's name
    series: str = ""
    place: str = ""  # the `place_of` its folder, if that is known
    files: list[str] = field(default_factory=list)  # the `file_key` of each
    outputs: dict[str, OutputRecord] = field(default_factory=dict)  # by file name

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Entry":
        outputs = {name: OutputRecord(**output) for name, output in stored["outputs"].items()}
        return cls(**{**stored, "outputs": outputs})

    @classmethod
    def read(cls, base: Path) -> "Entry":
        """That of the image whose outputs start with `base`. Empty if it is missing or damaged."""
        stored = read_json(entry_path(base))
        with suppress(*_DAMAGED):
            if stored.pop("version") == VERSION:
                return cls.of(stored)
        return cls()

    def write(self, base: Path) -> None:
        _write_json(entry_path(base), {"version": VERSION, **asdict(self)})

    @property
    def fingerprint(self) -> str | None:
        """That of the pixels from which its outputs were made."""
        records = (output.record or {} for output in self.outputs.values())
        return next((record["source"] for record in records if "source" in record), None)


def picture_record(picture: Picture, options: Record) -> dict[str, Any]:
    """The options that are set, and all about a picture that decides a result made with them."""
    long = [x for x, n in zip(picture.axes, picture.shape, strict=True) if n > 1 or x in "YX"]
    record = {
        **options,
        "axes": "".join(long),
        "spacing": picture.spacing and picture.spacing[-len(picture.space) :],
        "unit": picture.unit,
        "convert2lab": picture.colour,
        **{name: provenance.name for name, provenance in picture.inputs.items()},
        "fingerprints": fingerprints(picture),
    }
    return plain({name: value for name, value in record.items() if value is not None})


def decisive(record: Record) -> dict[str, Any]:
    """A record with fingerprints in place of its inputs' names, which may change."""
    rest = {key: x for key, x in record.items() if key not in ("source", *MAPS, "fingerprints")}
    return plain(rest | record.get("fingerprints", {}))


def entry_path(base: Path) -> Path:
    return base.parent / HIDDEN / f"{base.name}.json"


def entries_in(folder: Path) -> dict[Path, Entry]:
    """By their base, the entries of the images that have outputs directly in a folder."""
    entries = {}
    for path in sorted((folder / HIDDEN).glob("[!.]*.json")):
        entry = Entry.read(folder / path.stem)
        if any((folder / name).exists() for name in entry.outputs):
            entries[folder / path.stem] = entry
    return entries


def listed_names(folder: Path) -> set[str]:
    """The names of the images' outputs in a folder."""
    return {name for entry in entries_in(folder).values() for name in entry.outputs}


def visible_entries(folder: Path) -> dict[Path, Entry]:
    """By their base, the entries in a folder's `LEDGER`."""
    with suppress(*_DAMAGED):
        images = _read_ledger(folder / LEDGER)["images"]
        return {folder / name: Entry.of(images[name]) for name in images if is_inside(name)}
    return {}


def restore_entries(folder: Path) -> None:
    """Make any hidden entries again that were lost, as when the folder was copied."""
    for base, entry in visible_entries(folder).items():
        if base.parent.is_dir() and not Entry.read(base).outputs:
            entry.write(base)


def joint_checksums(folder: Path) -> dict[str, set[str]]:
    """For each joint file that this package wrote, the checksums that it may have if unedited."""
    checksums: dict[str, set[str]] = {}
    for path in (folder / LEDGER, folder / HIDDEN / _JOINT_FILES):
        for name, noted in _read_ledger(path).get("files", {}).items():
            checksums.setdefault(name, set()).update(noted)
    return checksums


def note_joint_files(folder: Path, checksums: Mapping[str, Iterable[str]]) -> None:
    """Called before a joint file is replaced, so that no interruption makes it look edited."""
    files = {name: sorted(noted) for name, noted in checksums.items()}
    _write_json(folder / HIDDEN / _JOINT_FILES, {"version": VERSION, "files": files})


def write_ledger(
    folder: Path, entries: Mapping[Path, Entry], checksums: Mapping[str, Iterable[str]]
) -> None:
    """Write the visible ledger, with these entries and these checksums of the joint files."""
    ledger = {
        "format": f"{KEY} results",
        "version": VERSION,
        "files": {name: sorted(noted) for name, noted in checksums.items()},
        "images": {
            base.relative_to(folder).as_posix(): asdict(entry) for base, entry in entries.items()
        },
    }
    _write_json(folder / LEDGER, ledger, indent=1)
    note_joint_files(folder, checksums)


def read_json(path: Path) -> dict[str, Any]:
    """The object in a file; empty if the file is missing or damaged."""
    with suppress(*_DAMAGED):
        return dict(json.loads(path.read_bytes()))
    return {}


def is_inside(name: str) -> bool:
    """Whether a path that was read from a file stays within the folder that it is relative to."""
    path = Path(name)
    return bool(path.name) and not path.anchor and ".." not in path.parts


def place_of(path: Path) -> str:
    """Tells the folder that holds `path` from others, and gives away no name."""
    return digest(os.fspath(path.parent.resolve()))


def file_key(path: Path) -> str:
    return f"{place_of(path)}/{path.name}"


def checksum(path: Path) -> str:
    """A digest of a file's bytes, or of all the files in a folder."""
    total = hashlib.sha256()
    for part in sorted(path.rglob("[!.]*")) if path.is_dir() else [path]:
        if part.is_file():
            with part.open("rb") as file:
                hashlib.file_digest(file, lambda: total)
    return total.hexdigest()[:32]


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
        if path.suffix == ".csv":
            return _is_our_header(start.partition("\n")[0])
        return path.suffix in (".html", ".json") and KEY in start[:500]
    return False


def _is_our_header(line: str) -> bool:
    columns = set(next(csv.reader([line.replace(";", ",")])))  # a spreadsheet may change commas
    has_cover = any(name.startswith(("area_fraction_", "volume_fraction_")) for name in columns)
    has_counts = any(name.startswith("count_") for name in columns)
    of_objects = {"label", "pixels", "centre_x"} <= columns
    of_images = {"file", "unit"} <= columns and has_cover
    of_regions = {"file", "region", "unit"} <= columns and has_counts
    of_groups = {"images", "objects"} <= columns and has_counts
    return of_objects or of_images or of_regions or of_groups


def _read_ledger(path: Path) -> dict[str, Any]:
    stored = read_json(path)
    return stored if stored.get("version") == VERSION else {}


def _write_json(path: Path, content: Mapping[str, Any], indent: int | None = None) -> None:
    with atomic_output(path, overwrite=True) as draft, draft.open("w") as file:
        json.dump(content, file, indent=indent)
