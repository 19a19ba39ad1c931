"""The joint files of a folder of results, with the rows of every image whose results are in it.

Each image's rows wait in a hidden cache, as ``NAME_summary.csv`` and so on. The joint tables are
those parts, one under the other. If the cache is lost, it is cut from the joint tables again.
"""

import codecs
import csv
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby
from pathlib import Path

from ...files import atomic_output, write_csv
from ...files.formats import natural_order
from ...files.table import cell_text
from ..measure import Table
from .inputs import Item
from .ledger import (
    LEDGER,
    Entry,
    checksum,
    joint_checksums,
    looks_like_an_output,
    note_joint_files,
    visible_entries,
    write_ledger,
)

OBJECTS, SUMMARY, CHILDREN, REGIONS = "objects.csv", "summary.csv", "children.csv", "regions.csv"
TABLES = (OBJECTS, SUMMARY, CHILDREN, REGIONS)
GROUPS, PLATE, REPORT = "groups.csv", "plate.png", "report.html"
LABEL_SUFFIXES = (".tif", ".ome.zarr")
CACHE = Path(".superpixels-tables", "v1")

TextRow = dict[str, str]
Writer = Callable[[Path], object]

_SUMMARY_LAST = (OBJECTS, CHILDREN, REGIONS, SUMMARY)  # that part stands for all of an image's


class FolderTables:
    """Those of one output folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def open(self, names: Iterable[str], overwrite: bool) -> None:
        """FileExistsError if writing these joint files would lose anything. Mends the cache."""
        checksums, ledger = joint_checksums(self.folder), self.folder / LEDGER
        if ledger.exists() and not looks_like_an_output(ledger):
            raise FileExistsError(f"{ledger} exists and is no earlier result: rename it")
        for name in names:
            if obstacle := self._obstacle(name, checksums, overwrite):
                raise FileExistsError(obstacle)
        self._restore(checksums)

    def part(self, base: Path, kind: str = SUMMARY) -> Path:
        return part_path(self.folder, base, kind)

    def keep(self, item: Item, tables: Mapping[str, Table]) -> None:
        """Store an image's rows, after the name of its file and the fields of that name."""
        name = item.base.parent.relative_to(self.folder) / item.name
        first = {"file": name.as_posix(), "series": item.series_name, **item.fields}
        self.forget(item.base)
        for kind in (kind for kind in _SUMMARY_LAST if kind in tables):
            rows = len(next(iter(tables[kind].values())))
            if clash := first.keys() & tables[kind].keys():
                raise ValueError(
                    f"the tables have a column {clash.pop()}: call that field otherwise"
                )
            names = {column: [text] * rows for column, text in first.items() if text}
            write_csv(self.part(item.base, kind), {**names, **tables[kind]}, overwrite=True)

    def forget(self, base: Path) -> None:
        """Drop an image's rows."""
        for kind in reversed(_SUMMARY_LAST):
            self.part(base, kind).unlink(missing_ok=True)
        entry = Entry.read(base)
        if entry.outputs.pop(self.part(base).name, None):
            entry.write(base)

    def rows(self, base: Path, kind: str = SUMMARY) -> list[TextRow]:
        path = self.part(base, kind)
        return list(read_rows(path)) if path.exists() else []

    def entries(self) -> dict[Path, Entry]:
        """By their base, the images that have rows, and whose objects nobody has deleted."""
        cache, entries = self.folder / CACHE, {}
        for part in cache.rglob(f"[!.]*_{SUMMARY}"):
            base = self.folder / str(part.relative_to(cache)).removesuffix(f"_{SUMMARY}")
            entry = Entry.read(base)
            noted = entry.outputs.get(part.name)
            if label_file(base, "objects") and noted and noted.checksum == checksum(part):
                entries[base] = entry
        return {base: entries[base] for base in sorted(entries, key=natural_order)}

    def uncounted(self, bases: Collection[Path]) -> list[Path]:
        """Files of objects that lie beside those of these images, but have no rows."""
        rowless = []
        for folder in {self.folder, *(base.parent for base in bases)}:
            for kind in (f"objects{suffix}" for suffix in LABEL_SUFFIXES):
                for path in folder.glob(f"[!.]*_{kind}"):
                    if Path(str(path).removesuffix(f"_{kind}")) not in bases:
                        rowless.append(path)
        return sorted(filter(looks_like_an_output, rowless))

    def write(
        self, entries: Mapping[Path, Entry], others: Mapping[str, Writer | None], overwrite: bool
    ) -> tuple[list[Path], list[str]]:
        """Join the tables of these images, and make the `others` or, for None, remove them.

        Returns the files that were written, and why any could not be.
        """
        writers: dict[str, Writer | None] = {}
        for kind in TABLES:
            parts = [path for base in entries if (path := self.part(base, kind)).exists()]
            writers[kind] = partial(_join, parts) if parts else None
        checksums, written, obstacles = joint_checksums(self.folder), [], []
        for name, write in {**writers, **others}.items():
            path = self.folder / name
            try:
                if not entries or write is None:
                    if self._obstacle(name, checksums, overwrite=False) is None:
                        path.unlink(missing_ok=True)
                        checksums.pop(name, None)
                elif obstacle := self._obstacle(name, checksums, overwrite):
                    obstacles.append(obstacle)
                else:
                    self._publish(path, write, checksums)
                    written.append(path)
            except PermissionError:
                obstacles.append(
                    f"{path} is out of date, as it cannot be replaced. If it is open in a program "
                    "such as Excel, close it, and run again with --resume"
                )
        if entries or (self.folder / LEDGER).exists():
            write_ledger(self.folder, entries, checksums)
        return written, obstacles

    def _publish(self, path: Path, write: Writer, checksums: dict[str, set[str]]) -> None:
        with atomic_output(path, overwrite=True) as draft:
            write(draft)
            new = checksum(draft)
            checksums.setdefault(path.name, set()).add(new)
            note_joint_files(self.folder, checksums)
        checksums[path.name] = {new}

    def _obstacle(
        self, name: str, checksums: Mapping[str, set[str]], overwrite: bool
    ) -> str | None:
        """Why a joint file may not be replaced."""
        path = self.folder / name
        if not path.exists() or (path.is_file() and checksum(path) in checksums.get(name, ())):
            return None
        if name not in checksums or not looks_like_an_output(path):
            return f"{path} exists and is no earlier result: rename it"
        if overwrite:
            return None
        return (
            f"{path} may have been edited; rename it to keep it, or pass --resume --overwrite, "
            "which would discard your edits in it"
        )

    def _restore(self, checksums: Mapping[str, set[str]]) -> None:
        """Cut any parts that the ledger lists, and the cache lacks, from the joint tables."""
        lost: dict[tuple[Path, str], Path] = {}
        for base, entry in visible_entries(self.folder).items():
            part = self.part(base)
            if not part.exists() and part.name in Entry.read(base).outputs:
                lost[base.with_name(entry.source or base.name), entry.series] = base
        if not lost:
            return
        joint = [self.folder / kind for kind in _SUMMARY_LAST if kind in checksums]
        is_intact = all(checksum(path) in checksums[path.name] for path in joint)
        for path in filter(looks_like_an_output, joint):
            for (file, series), rows in groupby(_raw_rows(path), _image_of):
                if (image := (self.folder / file, series)) in lost:
                    _write_raw_rows(self.part(lost[image], path.name), list(rows))
        for base in lost.values():
            entry, part = Entry.read(base), self.part(base)
            rows_output = entry.outputs[part.name]
            rows_output.checksum = checksum(part)
            if not is_intact:
                rows_output.needs = {}  # so that the rows are made again when they can be
            entry.write(base)


def part_path(folder: Path, base: Path, kind: str = SUMMARY) -> Path:
    """Where the rows of the image with this `base` wait."""
    return Path(f"{folder / CACHE / base.relative_to(folder)}_{kind}")


def label_file(base: Path, kind: str) -> Path | None:
    """An image's labels of this kind, in either format."""
    paths = (Path(f"{base}_{kind}{suffix}") for suffix in LABEL_SUFFIXES)
    return next((path for path in paths if path.exists()), None)


def read_rows(path: Path) -> Iterator[TextRow]:
    """A table's rows, with each name and cell as it was before `write_csv` guarded it."""
    for row in _raw_rows(path):
        yield {cell_text(name): cell_text(cell) for name, cell in row.items()}


def merged_columns(headers: Iterable[Iterable[str]]) -> list[str]:
    """All columns of several tables. A new one goes after the one that it follows in its own."""
    columns: list[str] = []
    for header in dict.fromkeys(map(tuple, headers)):
        at = 0
        for name in header:
            if name not in columns:
                columns.insert(at, name)
            at = columns.index(name) + 1
    return columns


def _image_of(row: TextRow) -> tuple[str, str]:
    return cell_text(row.get("file") or ""), cell_text(row.get("series") or "")


def _raw_rows(path: Path) -> Iterator[TextRow]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader = csv.reader(file)
        header = next(reader, [])
        for cells in filter(None, reader):
            yield dict(zip(header, cells, strict=False))


def _write_raw_rows(path: Path, rows: Sequence[TextRow]) -> None:
    is_ascii = all(str(row).isascii() for row in rows)
    with atomic_output(path, overwrite=True) as draft:
        _write_table(draft, [name for name in rows[0] if name], rows, is_ascii)


def _join(parts: Sequence[Path], path: Path) -> None:
    """Write the parts' rows under all their columns, one row at a time."""
    headers, is_ascii = [], True
    for part in parts:
        with part.open("rb") as file:
            is_ascii &= file.read(3) != codecs.BOM_UTF8
        with part.open(encoding="utf-8-sig", newline="") as file:
            headers.append(next(csv.reader(file)))
    _write_table(path, merged_columns(headers), chain(*map(_raw_rows, parts)), is_ascii)


def _write_table(path: Path, columns: list[str], rows: Iterable[TextRow], is_ascii: bool) -> None:
    """Cells are copied as they are, in the encoding that `write_csv` would choose."""
    with path.open("w", encoding="ascii" if is_ascii else "utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
