"""What a folder of results gets once its images are done: tables, a plate map and a report."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from statistics import median, median_low
from typing import Any

import numpy as np

from ...assay.wells import draw_plates, group_row
from ...files import image_stem, write_csv
from ...pipeline.batch.folder_tables import (
    GROUPS,
    OBJECTS,
    PLATE,
    REPORT,
    FolderTables,
    TextRow,
    Writer,
    merged_columns,
)
from ...pipeline.batch.inputs import some
from ...pipeline.batch.ledger import Entry, checksum, is_labels
from ...pipeline.measure import Table
from ..analysis import STAGE_NAMES
from .methods import ImageResult, doubt_of, mixed_options
from .report import ReportData, cover_of, write_report
from .scoring import overall_scores, summary_rows

_FAR_BACKGROUND = 7.5  # median deviations from the plate's: five standard deviations


def write_folder(
    tables: FolderTables,
    by: str | None,
    checked: Collection[Path],
    notices: Sequence[str],
    overwrite: bool,
) -> tuple[list[Path], list[str], dict[str, float]]:
    """The joint files, any warnings, and the scores. The images `checked` are up to date."""
    entries = tables.entries()
    images = [_result(tables, base, entry) for base, entry in entries.items()]
    _note_folders(images, entries)
    rows = [row for image in images for row in image.rows]
    well_fields = _well_fields(rows)
    warnings = [*mixed_options(images), *_out_of_step(tables, entries, checked)]
    odd_images = []
    for image, reason in _odd_backgrounds(tables, images, well_fields[:-1]):
        odd_images.append(image.title)
        for row in image.rows:
            row["doubt"] = str(max(doubt_of(row), 1))
            row["warning"] = "; ".join(filter(None, (row.get("warning"), reason)))
    if odd_images:
        names = some(list(dict.fromkeys(odd_images)))
        warnings.append(f"In {names}, the background is far from that of the other images.")

    groups = wells = _groups(tables, images, well_fields)
    if by and by.split(",") != well_fields:
        groups = _groups(tables, images, by.split(","))
    plates = defaultdict(list)
    for well in wells:
        plates[" ".join(well[name] for name in well_fields[:-1])].append(well)
    scores = overall_scores(rows)
    plate = tables.folder / PLATE if plates else None
    report = ReportData(tables, images, groups, plate, scores, [*warnings, *notices])
    writers: dict[str, Writer | None] = {
        GROUPS: partial(_write_rows, groups) if groups else None,
        PLATE: partial(draw_plates, plates=plates) if plates else None,
        REPORT: partial(write_report, report),
    }
    written, obstacles = tables.write(entries, writers, overwrite)
    return written, [*warnings, *(f"{obstacle}." for obstacle in obstacles)], scores


def _result(tables: FolderTables, base: Path, entry: Entry) -> ImageResult:
    of_rows = entry.outputs[tables.part(base).name]
    by_kind = {image_stem(name).rpartition("_")[2]: x for name, x in entry.outputs.items()}
    edited = [kind for kind in STAGE_NAMES if kind in by_kind and by_kind[kind].edited]
    software = by_kind.get("objects", of_rows).software or of_rows.software
    return ImageResult(base, summary_rows(tables, base), of_rows.record or {}, software, edited)


def _note_folders(images: Sequence[ImageResult], entries: Mapping[Path, Entry]) -> None:
    """Give each row the field "folder", which is the same for all images from one folder.

    Only namesakes have their folder in their name, so it is taken from any of those.
    """
    places = [entries[image.base].place or str(image.base) for image in images]
    folders: dict[str, str] = {}
    for image, place in zip(images, places, strict=True):
        if (folder := str(PurePosixPath(image.rows[0]["file"]).parent)) != ".":
            folders.setdefault(place, folder)
    for image, place in zip(images, places, strict=True):
        for row in image.rows:
            row.setdefault("folder", folders.get(place, "."))


def _well_fields(rows: Sequence[TextRow]) -> list[str]:
    """The well, after what tells plates apart: a field of that name, and the images' folders."""
    rows = [row for row in rows if row.get("well")]
    if not rows:
        return []
    fields = ["plate", "well"] if any(row.get("plate") for row in rows) else ["well"]
    plates = {row.get("plate") for row in rows}
    has_namesakes = len({(row["folder"], row.get("plate")) for row in rows}) > len(plates)
    return ["folder", *fields] if has_namesakes else fields


def _out_of_step(
    tables: FolderTables, entries: Mapping[Path, Entry], checked: Collection[Path]
) -> Iterator[str]:
    """Warnings for label files that the tables do not agree with."""
    edited = []
    for base in (base for base in entries if base not in checked):
        for name, output in entries[base].outputs.items():
            path = base.with_name(name)
            if is_labels(path) and path.exists() and checksum(path) != output.checksum:
                edited.append(name)
    if edited:
        yield f"The tables do not show the edits in {some(edited)}: resume those images."
    if rowless := [path.name for path in tables.uncounted(entries)]:
        yield f"The tables have no rows for {some(rowless)}, whose images were not finished."


def _odd_backgrounds(
    tables: FolderTables, images: Sequence[ImageResult], plate_fields: Sequence[str]
) -> Iterator[tuple[ImageResult, str]]:
    """The images whose background is far from their plate's, and in which channel.

    Far is more than the plate's backgrounds vary, and more than the pixels within an object do.
    """
    levels: dict[tuple[Any, ...], dict[Path, float]] = defaultdict(dict)
    for image in images:
        first = image.rows[0]
        if not (first.get("well") or image.options.get("positive") or image.options.get("keep")):
            continue  # nothing says that it is to be compared with others
        for column in (name for name in first if name.startswith("background_")):
            if values := [float(row[column]) for row in image.rows if row[column]]:
                plate = tuple(first.get(name) for name in plate_fields)
                levels[plate, column.removeprefix("background_")][image.base] = median(values)
    by_base = {image.base: image for image in images}
    for (_, channel), by_image in levels.items():
        usual = median_low(by_image.values())
        distances = {base: abs(level - usual) for base, level in by_image.items()}
        limit = _FAR_BACKGROUND * median_low(distances.values())
        if max(distances.values()) > limit:
            limit = max(limit, _usual_texture(tables, by_image, channel))
        for base, level in by_image.items():
            if distances[base] > limit:
                text = f"{level:.5g}, and {usual:.5g} in most images"
                yield by_base[base], f"the background of {channel} is {text}"


def _usual_texture(tables: FolderTables, bases: Collection[Path], channel: str) -> float:
    """The median standard deviation within an object, over some of these images."""
    column, some_bases = f"std_{channel}", list(bases)[:: len(bases) // 16 + 1]
    cells = [row.get(column) for base in some_bases for row in tables.rows(base, OBJECTS)]
    deviations = [float(cell) for cell in cells if cell]
    return median(deviations) if deviations else np.inf


def _groups(
    tables: FolderTables, images: Sequence[ImageResult], by: Sequence[str]
) -> list[dict[str, Any]]:
    """A row for each value of the fields `by`. One group's objects are in memory at a time."""
    members: dict[tuple[str, ...], dict[Path, list[TextRow]]] = defaultdict(dict)
    for image in images:
        for row in image.rows:
            key = tuple(row.get(name, "") for name in by)
            if any(key) and (row.get("well") or "well" not in by):
                members[key].setdefault(image.base, []).append(row)
    groups = []
    for key, rows_by_image in members.items():
        fields = dict(zip(by, key, strict=True))
        summary = [row for rows in rows_by_image.values() for row in rows]
        objects = [row for base in rows_by_image for row in tables.rows(base, OBJECTS)]
        if "frame" in fields:
            objects = [row for row in objects if row.get("frame", "") == fields["frame"]]
        groups.append(fields | _group_numbers(objects, summary))
    return groups


def _group_numbers(objects: Sequence[TextRow], summary: Sequence[TextRow]) -> dict[str, Any]:
    # What both tables have tells of the image, such as its site, unless it is a count or a size.
    shared = set(summary[0]) & set(objects[0] if objects else ())
    fields = {name for name in shared if not name.startswith(("count_", "area", "volume"))}
    numbers = group_row(_as_numbers(objects), _as_numbers(summary), fields)
    reasons = dict.fromkeys(row["warning"] for row in summary if row.get("warning"))
    return numbers | cover_of(summary) | {"warning": "; ".join(reasons)}


def _as_numbers(rows: Sequence[TextRow]) -> Table:
    """The columns that hold only numbers and empty cells."""
    table = {}
    for name in merged_columns(rows):
        with suppress(ValueError):
            table[name] = np.array([float(row.get(name) or "nan") for row in rows])
    return table


def _write_rows(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    write_csv(path, {name: [row.get(name) for row in rows] for name in merged_columns(rows)})
