"""The tables of a folder of results, with the rows of every image whose results are in it.

Format 2. ``checksums.json`` lists every file that was written, with the images' receipts.
``.superpixels-tables/v1`` is a cache, as in format 1: it holds each image's rows as
``NAME_summary.csv`` and so on, and in ``written/`` an empty file that bears each joint file's
checksum. Without it, the rows and receipts are taken from the visible files.
"""

import codecs
import csv
import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from ...files import atomic_output, image_stem, write_csv
from ...files.formats import natural_order
from ...files.record import KEY
from ..measure import Table
from .inputs import Item
from .receipts import Receipts, checksum, looks_like_an_output, receipts_path

VERSION = 2
SUMMARY, OBJECTS, LEDGER = "summary.csv", "objects.csv", "checksums.json"

TextRow = dict[str, str]


@dataclass(frozen=True)
class FolderTables:
    """Those of one output folder.

    Attributes
    ----------
    kinds
        The tables that are joined from the images' rows. Each image has a `SUMMARY`.
    firsts, results
        The kinds that an image's first output may have; and those of which one must be there for
        its rows to count.
    """

    folder: Path
    kinds: tuple[str, ...]
    firsts: tuple[str, ...]
    results: tuple[str, ...]

    def open(self, outputs: Iterable[str], overwrite: bool) -> None:
        """FileExistsError if writing these joint files would lose anything. Mends the cache."""
        for name in (*outputs, LEDGER):
            if fault := self._fault(name, overwrite):
                raise FileExistsError(fault)
        if not self._cache.exists() and (self.folder / SUMMARY).is_file():
            intact = [x for kind in self.kinds if (x := self.folder / kind).is_file()]
            marks = [self._mark(path) for path in intact if self._is_intact(path)]
            self._restore()
            for mark in marks:
                _touch(mark)

    def part(self, base: Path, kind: str = SUMMARY) -> Path:
        """Where the rows of the image with this `base` wait."""
        return Path(f"{self._cache / base.relative_to(self.folder)}_{kind}")

    def keep(self, item: Item, tables: Mapping[str, Table]) -> None:
        """Store an image's rows, after the name of its file and the fields of that name."""
        name = item.base.parent.relative_to(self.folder) / item.name
        first = {"file": name.as_posix(), "series": item.series_name, **item.fields}
        self.forget(item)
        for kind in sorted(tables, key=lambda kind: kind == SUMMARY):  # it stands for them all
            rows = len(next(iter(tables[kind].values())))
            if clash := first.keys() & tables[kind].keys():
                raise ValueError(
                    f"the tables have a column {clash.pop()}: call that field otherwise"
                )
            names = {column: [text] * rows for column, text in first.items() if text}
            write_csv(self.part(item.base, kind), {**names, **tables[kind]}, overwrite=True)

    def forget(self, item: Item) -> None:
        """Drop an image's rows."""
        for kind in self.kinds:
            self.part(item.base, kind).unlink(missing_ok=True)

    def rows(self, base: Path, kind: str = SUMMARY) -> list[TextRow]:
        path = self.part(base, kind)
        return list(_rows(path)) if path.exists() else []

    def bases(self) -> list[Path]:
        """Of the images that have rows, and whose results nobody has deleted."""
        names = (path.relative_to(self._cache) for path in self._cache.rglob(f"*_{SUMMARY}"))
        bases = (self.folder / str(name).removesuffix(f"_{SUMMARY}") for name in names)
        return sorted(filter(self._result, bases), key=natural_order)

    def outdated(self, bases: Iterable[Path]) -> list[Path]:
        """The results of these images that were changed after their rows were made."""
        results = {result: self._receipts(base) for base in bases if (result := self._result(base))}
        noted = {path: own.files.get(path.name) for path, own in results.items()}
        return [path for path, own in noted.items() if own and own["checksum"] != checksum(path)]

    def uncounted(self, bases: Collection[Path]) -> list[Path]:
        """Results that lie beside those of these images, but have no rows."""
        folders, counted = {self.folder, *(base.parent for base in bases)}, set(bases)
        found = (
            (x, kind)
            for folder in folders
            for kind in self.results
            for x in folder.glob(f"*_{kind}")
        )
        rowless = (x for x, kind in found if Path(str(x).removesuffix(f"_{kind}")) not in counted)
        return sorted(filter(looks_like_an_output, rowless))

    def write(
        self, others: Mapping[str, Callable[[Path], object] | None], overwrite: bool
    ) -> tuple[list[Path], list[str]]:
        """Join the tables, and make the `others` or, for None, remove them.

        Returns the files that are now there, and why any could not be written.
        """
        bases, makers = self.bases(), dict(others)
        for kind in reversed(self.kinds):
            parts = [path for base in bases if (path := self.part(base, kind)).exists()]
            makers = {kind: _joiner(parts) if parts else None, **makers}
        written, faults = [], []
        for name, make in makers.items():
            path, is_wanted = self.folder / name, bool(bases and make)
            fault = self._fault(name, overwrite and is_wanted)
            if fault is None and bases and make:
                self._publish(path, make)
                written.append(path)
            elif fault is None:
                path.unlink(missing_ok=True)
            elif is_wanted:
                faults.append(fault)
        if bases:
            ledger = json.dumps(self._ledger(bases, written), indent=1)
            with atomic_output(self.folder / LEDGER, overwrite=True) as draft:
                draft.write_text(ledger)
        return written, faults

    @property
    def _cache(self) -> Path:
        return self.folder / ".superpixels-tables" / "v1"

    def _result(self, base: Path) -> Path | None:
        return next(
            (path for kind in self.results if (path := Path(f"{base}_{kind}")).exists()), None
        )

    def _first(self, base: Path) -> Path | None:
        """The first output that has receipts, the latest if the format was changed."""
        noted = [x for kind in self.firsts if receipts_path(x := Path(f"{base}_{kind}")).exists()]
        return max(noted, key=lambda first: receipts_path(first).stat().st_mtime, default=None)

    def _receipts(self, base: Path) -> Receipts:
        return Receipts.read(first) if (first := self._first(base)) else Receipts()

    def _publish(self, path: Path, make: Callable[[Path], object]) -> None:
        with atomic_output(path, overwrite=True) as draft:
            make(draft)
            _touch(mark := self._mark(draft))  # first, so that no interruption disowns it
        for earlier in set(mark.parent.glob(f"{path.name}.*")) - {mark}:
            earlier.unlink()

    def _mark(self, joint: Path) -> Path:
        return self._cache / "written" / f"{joint.name}.{checksum(joint)}"

    def _ledger(self, bases: list[Path], joint: list[Path]) -> dict[str, Any]:
        firsts = filter(None, map(self._first, bases))
        return {
            "format": f"{KEY} results",
            "version": VERSION,
            "files": {path.name: checksum(path) for path in joint},
            "images": {
                x.relative_to(self.folder).as_posix(): asdict(Receipts.read(x)) for x in firsts
            },
        }

    def _read_ledger(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, LookupError, TypeError):
            ledger = json.loads((self.folder / LEDGER).read_bytes())
            if ledger["version"] == VERSION:
                return {"files": dict(ledger["files"]), "images": dict(ledger["images"])}
        return {"files": {}, "images": {}}

    def _fault(self, name: str, overwrite: bool) -> str | None:
        """Why a joint file may not be replaced."""
        path = self.folder / name
        if not path.exists() or (path.is_file() and self._is_intact(path)):
            return None
        if not looks_like_an_output(path):
            return f"{path} exists and is no earlier result: rename it"
        if overwrite or name == LEDGER:
            return None
        return (
            f"{path} may have been edited; rename it to keep it, or pass --resume --overwrite, "
            "which would discard your edits in it"
        )

    def _is_intact(self, path: Path) -> bool:
        if self._mark(path).exists():
            return True
        if noted := self._read_ledger()["files"].get(path.name):
            return bool(noted == checksum(path))
        return (
            not self._cache.exists() and path.name in (SUMMARY, OBJECTS) and self._is_consistent()
        )

    def _is_consistent(self) -> bool:
        """Whether two tables with no checksums end in their own last columns, and agree."""
        with suppress(OSError, ValueError, LookupError, TypeError, csv.Error):
            summary, found = list(_rows(self.folder / SUMMARY)), Counter[str]()
            for row in _rows(self.folder / OBJECTS):
                found[row["class"] if list(row)[-1] == "unit" and row["unit"] else ""] += 1
            counts = {name: sum(int(x[f"count_{name}"] or 0) for x in summary) for name in found}
            return counts == found and all(list(x)[-1] == "model" and x["model"] for x in summary)
        return False

    def _restore(self) -> None:
        """Make the cache again, from the ledger and the joint tables."""
        named = {}
        for name, entries in self._read_ledger()["images"].items():
            first, receipts = self.folder / name, Receipts(**entries)
            if ".." not in Path(name).parts and not Path(name).is_absolute() and first.exists():
                receipts.write(first)
                file = (Path(name).parent / receipts.source).as_posix()
                named[file, receipts.series] = Path(str(first).rpartition("_")[0])
        for kind in self.kinds:
            if not (path := self.folder / kind).is_file() or not looks_like_an_output(path):
                continue
            for key, rows in groupby(_rows(path), lambda x: (x.get("file"), x.get("series") or "")):
                if base := named.get(key) or self._base_by_name(*key):
                    own = list(rows)
                    columns = {name: [row[name] for row in own] for name in own[0] if name}
                    write_csv(self.part(base, kind), columns, overwrite=True)

    def _base_by_name(self, file: str | None, series: str) -> Path | None:
        name = Path(file or ".")
        if name.is_absolute() or ".." in name.parts or not name.name:
            return None
        names = (x + f"_{series}" * bool(series) for x in (name.name, image_stem(name)))
        return next(filter(self._result, (self.folder / name.parent / x for x in names)), None)


def _touch(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()


def _joiner(parts: list[Path]) -> Callable[[Path], None]:
    """Writes the parts' rows under all their columns, one row at a time."""

    def join(path: Path) -> None:
        columns: list[str] = []
        encoding = "ascii"  # as `write_csv` chooses
        for part in parts:
            with part.open("rb") as start:
                encoding = "utf-8-sig" if start.read(3) == codecs.BOM_UTF8 else encoding
            with part.open(encoding="utf-8-sig", newline="") as file:
                merge_columns(columns, next(csv.reader(file)))
        with path.open("w", encoding=encoding, newline="") as file:
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            for part in parts:
                writer.writerows(_rows(part))

    return join


def merge_columns(columns: list[str], more: Iterable[str]) -> None:
    """Put each new column after the one that it follows in its own table."""
    at = 0
    for name in more:
        if name not in columns:
            columns.insert(at, name)
        at = columns.index(name) + 1


def _rows(path: Path) -> Iterator[TextRow]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        yield from csv.DictReader(file)
