"""Whether an item's outputs are done, and which of them may be replaced."""

import filecmp
import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...files import check_labels_output
from ...files.atomic import remove_drafts
from ..picture import MAPS
from .names import Item, stored_record

Record = Mapping[str, Any]

_NAMES = ("source", *MAPS)  # files and layers may be renamed; their fingerprints count


@dataclass(frozen=True)
class Policy:
    """What to do about outputs that exist."""

    overwrite: bool = False
    resume: bool = False

    def due(
        self,
        item: Item,
        record: Record,
        extras: Sequence[Path],
        unasked: Sequence[Path] = (),
        differences_from_version_1: Callable[[Record], list[str]] | None = None,
    ) -> list[Path]:
        """The outputs to write, the labels first. FileExistsError if one is in the way.

        `extras` are made from the labels. So are `unasked`, which are renewed with them.
        """
        labels = item.labels
        check_labels_output(labels, overwrite=True)
        stored = stored_record(labels) if labels.exists() else None
        if stored is None and labels.is_file() and labels.stat().st_size:
            raise FileExistsError(f"{labels} exists and is no earlier result: choose another name")
        if stored is not None and self.resume:
            if stored["format_version"] == 1 and differences_from_version_1 is not None:
                differing = differences_from_version_1(stored["options"])
            else:
                differing = _differences(stored["options"], record)
            if not differing:
                made = labels.stat().st_mtime
                return [x for x in extras if not x.exists() or x.stat().st_mtime < made]
            if not self.overwrite:
                raise FileExistsError(
                    f"{labels} was made with another {', '.join(differing)}; add --overwrite to "
                    "replace it"
                )
        due = [labels, *extras, *(path for path in unasked if stored and path.exists())]
        for path in due:
            if path.exists() and not self.overwrite:
                cure = "" if self.resume else ", or --resume to skip images that are done"
                raise FileExistsError(f"{path} exists; pass --overwrite to replace it{cure}")
        return due

    @contextmanager
    def checkpoint(self, item: Item, record: Record) -> Iterator[Path]:
        """A hidden folder for the tiles that are done. It outlives only an unfinished run."""
        decisive = {key: value for key, value in record.items() if key not in _NAMES}
        digest = hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()
        folder = item.base.with_name(f".{item.labels.name}.{item.base.name[-40:]}.tiles")
        if folder.exists():
            remove_drafts(item.labels)
            if not (self.resume and (folder / digest[:16]).exists()):
                shutil.rmtree(folder)
        yield folder / digest[:16]
        shutil.rmtree(folder, ignore_errors=True)


def differences_in_version_1(item: Item, given: Record, stored: Record) -> list[str]:
    """Version 1 holds the options as they were `given`, and full paths but no fingerprints."""
    paths = {"source": item.source, **item.map_files()}
    differing = [x for x in {**given, **stored} if x not in paths and given.get(x) != stored.get(x)]
    made = item.labels.stat().st_mtime
    for name, path in paths.items():
        old = Path(str(stored.get(name, "")).replace("\\", "/"))
        is_other = old.name != path.resolve().name or path.stat().st_mtime > made
        if is_other or (old.exists() and not _are_copies(old, path)):
            differing.append(name)
    return differing


def _are_copies(one: Path, other: Path) -> bool:
    return one.samefile(other) or (one.is_file() and filecmp.cmp(one, other, shallow=False))


def _differences(stored: Record, record: Record) -> list[str]:
    def decisive(options: Record) -> dict[str, Any]:
        rest = {key: x for key, x in options.items() if key not in (*_NAMES, "fingerprints")}
        return rest | options.get("fingerprints", {})

    old, new = decisive(stored), decisive(record)
    return [key for key in new | old if old.get(key) != new.get(key)]
