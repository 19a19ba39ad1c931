"""Brings a folder of results from an earlier release to today's ledger. No visible result changes.

Version 1 (0.2.0) had no ledger. It had the cache of rows, and in ``written/`` there an empty file
that bore each joint table's checksum. A folder that has lost its ledger is read in the same way.

Version 2 (0.3.0) added receipts, as ``.superpixels/FIRST_OUTPUT.json`` and in ``checksums.json``.
They held only a digest of the options, so those are taken from the records in the labels.
"""

import csv
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...files import image_stem
from ...files.record import KEY
from .folder_tables import (
    CACHE,
    GROUPS,
    OBJECTS,
    PLATE,
    REPORT,
    SUMMARY,
    TABLES,
    TextRow,
    label_file,
    part_path,
    read_rows,
)
from .ledger import (
    COPYING_SECONDS,
    HIDDEN,
    LEDGER,
    VERSION,
    Entry,
    OutputRecord,
    checksum,
    is_inside,
    is_labels,
    joint_checksums,
    looks_like_an_output,
    read_json,
    stored_record,
    write_ledger,
)

_UNMARKED_PICTURES = {"check.png": "classes", "outlines.png": "labels"}  # and their labels


def upgrade(folder: Path) -> None:
    """Rewrite whatever an earlier release noted in a folder. ValueError if a later one wrote it."""
    stored = read_json(folder / LEDGER)
    is_ours = stored.get("format") == f"{KEY} results"
    if is_ours and stored["version"] > VERSION:
        raise ValueError(f"{folder} was written by a later version: upgrade {KEY}")
    version_2 = stored if is_ours and stored["version"] == 2 else {}
    lacks_ledger = not (folder / LEDGER).exists() and not joint_checksums(folder)
    receipts = {folder / x: of_x for x, of_x in version_2.get("images", {}).items() if is_inside(x)}
    summaries = dict(_summaries(folder, receipts)) if version_2 or lacks_ledger else {}
    folders = {folder, *(base.parent for base in summaries)}

    old_files = []
    for parent in folders:
        for path in (parent / HIDDEN).glob("[!.]*.json"):
            if (content := read_json(path)).get("version") == 1:
                receipts[parent / path.stem] = content
                old_files.append(path)
    for first_output, content in receipts.items():
        _from_receipts(first_output, content)
    for path in old_files:
        path.unlink()

    if summaries:
        entries = {base: _with_rows(folder, base, row) for base, row in summaries.items()}
        write_ledger(folder, entries, _joint_checksums(folder, version_2.get("files", {})))
        shutil.rmtree(folder / CACHE / "written", ignore_errors=True)
    for parent in folders:
        _adopt_unmarked_pictures(parent)


def _from_receipts(first_output: Path, receipts: Mapping[str, Any]) -> None:
    base = first_output.with_name(re.sub("_(labels|classes)$", "", image_stem(first_output)))
    if not first_output.parent.is_dir():
        return
    place, outputs = receipts["place"], Entry.read(base).outputs
    for file_name, receipt in receipts["files"].items():
        output = OutputRecord("", {})
        if is_labels(path := base.with_name(Path(file_name).name)):
            output = OutputRecord.of_labels(path) or _saved_by_another_program()
        output.checksum, output.edited = receipt["checksum"], receipt["edited"]
        outputs[path.name] = output
    files = [f"{place}/{receipts['file']}"]
    Entry(receipts["source"], receipts["series"], place, files, outputs).write(base)


def _summaries(folder: Path, receipts: Mapping[Path, Any]) -> Iterator[tuple[Path, TextRow]]:
    """The base and a row of each image that has rows."""
    joint = folder / SUMMARY
    if joint.is_file() and looks_like_an_output(joint):
        named = {
            (first.with_name(image["source"]), image["series"]): first.relative_to(folder)
            for first, image in receipts.items()
        }
        for row in read_rows(joint):
            file, series = row.get("file") or "", row.get("series") or ""
            ending = f"_{series}" if series else ""
            names = [f"{file}{ending}", f"{Path(file).parent / image_stem(file)}{ending}"]
            if first := named.get((folder / file, series)):
                names = [str(first).rpartition("_")[0]]
            bases = [
                folder / x for x in names if is_inside(x) and label_file(folder / x, "objects")
            ]
            if bases:
                yield bases[0], row
    for part in (folder / CACHE).rglob(f"[!.]*_{SUMMARY}"):
        base = folder / str(part.relative_to(folder / CACHE)).removesuffix(f"_{SUMMARY}")
        if label_file(base, "objects"):
            yield base, next(read_rows(part))


def _with_rows(folder: Path, base: Path, row: TextRow) -> Entry:
    """An image's entry with its labels and its rows, whose options the labels tell."""
    entry, part = Entry.read(base), part_path(folder, base)
    entry.source, entry.series = Path(row["file"]).name, row.get("series") or ""
    record: dict[str, Any] = {"expand": None, "body": None, "keep": None}
    software = ""
    for kind in ("classes", "objects", "cells"):
        if (path := label_file(base, kind)) is None:
            continue
        if path.name not in entry.outputs:
            if (output := OutputRecord.of_labels(path)) is None and kind == "cells":
                continue  # the user's own
            output = entry.outputs[path.name] = output or _saved_by_another_program()
            if _is_much_newer(path, part):
                output.checksum = ""  # it was edited after the rows were made
        record |= entry.outputs[path.name].record or {}
        software = software or entry.outputs[path.name].software
    record |= {"model": row.get("model"), "positive": row.get("rule") or None}
    for kind in ("check.png", "objects.geojson", "objects.zip") if row.get("rule") else ():
        if drawn := entry.outputs.get(f"{base.name}_{kind}"):
            drawn.record = drawn.record or {"positive": row["rule"]}
    if part.name not in entry.outputs or not entry.outputs[part.name].record:
        noted = checksum(part) if part.exists() else ""
        entry.outputs[part.name] = OutputRecord(noted, record, needs={}, software=software)
    entry.write(base)
    return entry


def _joint_checksums(folder: Path, noted: Mapping[str, str]) -> dict[str, set[str]]:
    """A file that is listed with no checksum counts as edited."""
    joint = (*TABLES, GROUPS, PLATE, REPORT)
    checksums = {name: set[str]() for name in joint if looks_like_an_output(folder / name)}
    marks = [mark.name.rpartition(".") for mark in (folder / CACHE / "written").glob("[!.]*")]
    known = [*noted.items(), *((name, value) for name, _, value in marks)]
    if not known and _tables_agree(folder):
        known = [(name, checksum(folder / name)) for name in (OBJECTS, SUMMARY)]
    for name, value in known:
        checksums.setdefault(name, set()).add(value)
    return checksums


def _tables_agree(folder: Path) -> bool:
    """Whether the two main tables end in their own last columns, and count the same objects."""
    with suppress(OSError, ValueError, LookupError, TypeError, csv.Error):
        summary, found = list(read_rows(folder / SUMMARY)), Counter[str]()
        for row in read_rows(folder / OBJECTS):
            is_whole = list(row)[-1] == "unit" and row["unit"]
            found[row["class"] if is_whole else ""] += 1
        counts = {name: sum(int(row[f"count_{name}"] or 0) for row in summary) for name in found}
        return counts == found and all(list(row)[-1] == "model" and row["model"] for row in summary)
    return False


def _adopt_unmarked_pictures(folder: Path) -> None:
    """Before 0.3.0 a picture bore no mark, so it is known by the labels beside it."""
    for kind, of_labels in _UNMARKED_PICTURES.items():
        for path in folder.glob(f"[!.]*_{kind}"):
            base = path.with_name(path.name.removesuffix(f"_{kind}"))
            entry, labels = Entry.read(base), label_file(base, of_labels)
            if path.name in entry.outputs or labels is None:
                continue
            if (stored_record(labels) or {}).get("software_version") in ("0.1.0", "0.2.0"):
                entry.outputs[path.name] = OutputRecord(checksum(path), {}, needs={})
                entry.write(base)


def _saved_by_another_program() -> OutputRecord:
    return OutputRecord(checksum="", record=None, software="")


def _is_much_newer(path: Path, other: Path) -> bool:
    return other.exists() and path.stat().st_mtime > other.stat().st_mtime + COPYING_SECONDS
