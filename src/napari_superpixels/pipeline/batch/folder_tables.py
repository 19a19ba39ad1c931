"""The two tables of an output folder, with the rows of every image whose results are in it.

Format 1: each image's rows wait as ``.superpixels-tables/v1/NAME_objects.csv`` and
``NAME_summary.csv``. Empty files in ``written/`` bear the digests of the joint tables, which tell
them from a user's own files, and from ones that a user has added to.
"""

import codecs
import csv
import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...files import atomic_output, write_csv
from ...files.formats import natural_order
from ..measure import Table
from .names import Item

OBJECTS, SUMMARY = TABLES = ("objects.csv", "summary.csv")
SUFFIXES = (".tif", ".ome.zarr")  # of the classes and objects


@dataclass(frozen=True)
class JointTables:
    """Those of one output folder."""

    folder: Path

    @property
    def paths(self) -> list[Path]:
        return [self.folder / kind for kind in TABLES]

    def check(self, overwrite: bool) -> None:
        """Raise FileExistsError if writing them would lose anything."""
        for path in self.paths:
            if not path.exists() or (path.is_file() and self._receipt(path).exists()):
                continue
            if path.is_dir() or not _begins_like_ours(path):
                raise FileExistsError(f"{path} exists and is no earlier result: rename it")
            if not overwrite:
                raise FileExistsError(
                    f"{path} may have been edited; rename it, or pass --overwrite to replace it"
                )

    def has(self, item: Item, *sources: Path) -> bool:
        """Whether an image's rows are there, and no older than these files."""
        made = max(path.stat().st_mtime for path in sources)
        return all(x.exists() and x.stat().st_mtime >= made for x in self._parts(item).values())

    def keep(self, item: Item, tables: Mapping[str, Table]) -> None:
        """Store an image's rows, under the name of its file."""
        own = Path(os.path.normpath(item.source.absolute())).name  # a movie's folder may be "."
        name = item.base.parent.relative_to(self.folder) / own
        first = {"file": name.as_posix(), "series": item.series_name}
        for kind, path in self._parts(item).items():
            rows = len(tables[kind]["unit"])
            names = {column: [text] * rows for column, text in first.items() if text}
            write_csv(path, {**names, **tables[kind]}, overwrite=True)

    def forget(self, item: Item) -> None:
        """Drop an image's rows."""
        for path in self._parts(item).values():
            path.unlink(missing_ok=True)

    def write(self) -> list[Path]:
        """Join the rows, one at a time. Returns the tables, if there are any."""
        bases = sorted(self._bases(), key=natural_order)
        for path in self.paths:
            if bases:
                self._join([Path(f"{base}_{path.name}") for base in bases], path)
            elif path.is_file() and self._receipt(path).exists():
                path.unlink()
        return self.paths if bases else []

    def models(self) -> set[str]:
        """The fingerprints of the models that made the results."""
        return {row["model"] for row in _rows(self.folder / SUMMARY)}

    @property
    def _store(self) -> Path:
        return self.folder / ".superpixels-tables" / "v1"

    def _parts(self, item: Item) -> dict[str, Path]:
        base = self._store / item.base.relative_to(self.folder)
        return {kind: Path(f"{base}_{kind}") for kind in TABLES}

    def _bases(self) -> Iterator[Path]:
        """Of the images that have both kinds of rows, and whose objects nobody has deleted."""
        for path in self._store.rglob(f"*_{SUMMARY}"):
            base = Path(str(path).removesuffix(f"_{SUMMARY}"))
            objects = f"{self.folder / base.relative_to(self._store)}_objects"
            whole = Path(f"{base}_{OBJECTS}").exists()
            if whole and any(Path(objects + suffix).exists() for suffix in SUFFIXES):
                yield base

    def _receipt(self, table: Path) -> Path:
        with table.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return self._store / "written" / f"{table.name}.{digest[:32]}"

    def _join(self, parts: list[Path], path: Path) -> None:
        columns: list[str] = []
        encoding = "ascii"  # as `write_csv` chooses
        for part in parts:
            with part.open("rb") as start:
                encoding = "utf-8-sig" if start.read(3) == codecs.BOM_UTF8 else encoding
            with part.open(encoding="utf-8-sig", newline="") as file:
                _merge(columns, next(csv.reader(file)))
        with atomic_output(path, overwrite=True) as draft:
            with draft.open("w", encoding=encoding, newline="") as file:
                writer = csv.DictWriter(file, columns)
                writer.writeheader()
                for part in parts:
                    writer.writerows(_rows(part))
            receipt = self._receipt(draft)
            receipt.parent.mkdir(exist_ok=True)
            receipt.touch()


def _rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        yield from csv.DictReader(file)


def _merge(columns: list[str], more: list[str]) -> None:
    """Put each new column after the one that it follows in its own table."""
    at = 0
    for name in more:
        if name not in columns:
            columns.insert(at, name)
        at = columns.index(name) + 1


def _begins_like_ours(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        names = file.readline(2**16).strip().replace(";", ",").replace('"', "").split(",")
    return {"file", "unit", "label" if path.name == OBJECTS else "model"} <= set(names)
