"""What a folder of results gets once its images are done: tables, a plate map and a report."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ...assay.groups import group_row
from ...assay.plate import draw_plates
from ...files import write_csv
from ...pipeline.batch.folder_tables import OBJECTS, SUMMARY, FolderTables, TextRow, merge_columns
from ...pipeline.batch.inputs import some
from ...pipeline.measure import Table
from .job import Classifying
from .report import write_report
from .scoring import overall_scores

GROUPS, PLATE, REPORT = "groups.csv", "plate.png", "report.html"

Summaries = Mapping[Path, Sequence[TextRow]]  # by the base of each image's outputs


def write_folder(
    job: Classifying, checked: Collection[Path], overwrite: bool
) -> tuple[list[Path], list[str], dict[str, float]]:
    """The joint files, any warnings, and the scores. The images `checked` are up to date."""
    tables = job.tables
    summaries = {base: tables.rows(base) for base in tables.bases()}
    rows = [row for own in summaries.values() for row in own]
    warnings = list(_warnings(tables, summaries, checked))
    by = job.analysis.assay.by.split(",") if job.analysis.assay.by else _usual_fields(rows)
    groups, scores = _groups(tables, summaries, by), overall_scores(rows)
    wells = _usual_fields(rows)
    plates = defaultdict(list)
    for row in groups if wells == by else _groups(tables, summaries, wells):
        plates[" ".join(row[name] for name in wells[:-1])].append(row)
    plate = tables.folder / PLATE if plates else None
    makers: dict[str, Callable[[Path], object] | None] = {
        GROUPS: partial(_write_rows, groups) if groups else None,
        PLATE: partial(draw_plates, plates=plates) if plates else None,
        REPORT: partial(
            write_report, analysis=job.analysis, summaries=summaries, groups=groups, plate=plate,
            scores=scores, warnings=warnings,
        ),
    }  # fmt: skip
    written, faults = tables.write(makers, overwrite)
    return written, [*warnings, *(f"{fault}." for fault in faults)], scores


def _warnings(
    tables: FolderTables, summaries: Summaries, checked: Collection[Path]
) -> Iterable[str]:
    for column in ("model", "rule"):
        if len({row.get(column) or "" for own in summaries.values() for row in own}) > 1:
            yield f"The folder holds results of several {column}s: see that column of {SUMMARY}."
    if edited := [x.name for x in tables.outdated(set(summaries) - set(checked))]:
        yield f"The tables do not show the edits in {some(sorted(edited))}: resume those images."
    if rowless := [path.name for path in tables.uncounted(summaries)]:
        yield f"The tables have no rows for {some(rowless)}, whose images were not finished."


def _usual_fields(rows: Sequence[TextRow]) -> list[str]:
    """The well, and what tells plates apart: a field of that name, or the images' folders."""
    if not any(row.get("well") for row in rows):
        return []
    if any(row.get("plate") for row in rows):
        return ["plate", "well"]
    return ["folder"] * (len({_field(row, "folder") for row in rows}) > 1) + ["well"]


def _field(row: TextRow, name: str) -> str:
    is_own = name in row or name != "folder"
    return row.get(name) or "" if is_own else str(PurePosixPath(row["file"]).parent)


def _groups(tables: FolderTables, summaries: Summaries, by: Sequence[str]) -> list[dict[str, Any]]:
    """Only the objects of one group are in memory at a time."""
    members: dict[tuple[str, ...], dict[Path, list[TextRow]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for base, rows in summaries.items() if by else ():
        for row in rows:
            if any(key := tuple(_field(row, name) for name in by)):
                members[key][base].append(row)
    groups = []
    for key, own in members.items():
        summary = [row for rows in own.values() for row in rows]
        objects = [row for base in own for row in tables.rows(base, OBJECTS)]
        if "frame" in by:
            objects = [row for row in objects if row.get("frame", "") == key[by.index("frame")]]
        fields = set(summary[0]) & set(objects[0] if objects else ())
        names = {name for name in fields if not name.startswith(("count_", "area", "volume"))}
        row = group_row(_as_numbers(objects, names), _as_numbers(summary, ()))
        groups.append(dict(zip(by, key, strict=True)) | row)
    return groups


def _as_numbers(rows: Sequence[TextRow], but: Collection[str]) -> Table:
    """The columns that hold only numbers and empty cells."""
    table = {}
    for name in dict.fromkeys(name for row in rows for name in row if name not in but):
        try:
            table[name] = np.array([float(row.get(name) or "nan") for row in rows])
        except ValueError:
            continue
    return table


def _write_rows(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    columns: list[str] = []
    for row in rows:
        merge_columns(columns, row)
    write_csv(path, {name: [row.get(name) for row in rows] for name in columns})
