"""One page about a folder of results, which needs no other file and runs no script."""

import base64
import io
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ...assay.measuring import KEPT, NOT_KEPT, PERCENT
from ...assay.rule import CALL_COLOURS, Comparison, Rule, call_names
from ...core.typing import Array
from ...files.record import KEY
from ...files.units import in_unit, unit_symbol
from ...pipeline.batch.folder_tables import (
    OBJECTS,
    REGIONS,
    SUMMARY,
    FolderTables,
    TextRow,
    merged_columns,
)
from ...pipeline.batch.ledger import software_version
from .job import CHECK, ERRORS
from .methods import ImageResult, doubt_of, images_text, methods_paragraphs
from .scoring import scores_text, total_counts

Row = Mapping[str, Any]

_MOST_PICTURES, _MOST_ROWS = 36, 400
_ROWS_IN_VIEW = 24  # a longer table scrolls, and has the rows with a warning first
_PICTURE_SIDE = 560
_BARS = 40
_SIZES = {"area": 2, "volume": 3}  # and their dimensions
_COVERS = ("area_fraction_", "volume_fraction_")
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; max-width: 1180px; margin: 2em auto;
  padding: 0 1em }
h1 { margin-bottom: 0 } h2 { margin-top: 1.6em; border-bottom: 1px solid #ccc }
table { border-collapse: collapse; margin: 1em 0 } img { max-width: 100% }
td, th { padding: 3px 10px; border-bottom: 1px solid #ddd; text-align: left; vertical-align: top }
.number { text-align: right; font-variant-numeric: tabular-nums } .quiet { color: #666 }
.warning { color: #b3261e } .doubtful { background: #fdecea }
@media screen { .table { max-height: 48em; overflow: auto } }
th { position: sticky; top: 0; background: white }
figure { display: inline-block; vertical-align: top; margin: 0 14px 14px 0 }
figure.image { width: 370px } figcaption { overflow-wrap: anywhere }
"""


class ReportData(NamedTuple):
    """All that the report tells of."""

    tables: FolderTables
    images: Sequence[ImageResult]
    groups: Sequence[Row]
    plate: Path | None
    scores: Mapping[str, float]
    warnings: Sequence[str]


def write_report(report: ReportData, path: Path) -> None:
    """Write the page."""
    sections = [_head, _totals, _groups, _rules, _regions, _methods, _pictures, _rows]
    parts = [part for section in sections for part in section(report)]
    path.write_text("\n".join(parts), "utf-8", "replace")


def cover_of(summary: Sequence[TextRow]) -> dict[str, float]:
    """The summary's columns for each class's share of an image, over all these rows."""
    covered, total = defaultdict[str, float](float), defaultdict[str, float](float)
    for row in summary:
        for column, cell in row.items():
            if column.startswith(_COVERS) and cell:
                size = float(row[column.partition("_")[0]])
                covered[column] += float(cell) * size
                total[column] += size
    return {column: covered[column] / total[column] for column in total}


def histogram(values: Array, threshold: float, bars: int = _BARS) -> tuple[Array, Array]:
    """Counts and edges that span finite values and a threshold. The outer bars hold any beyond."""
    first, third = np.quantile(values, [0.25, 0.75])
    reach = 5 * max(third - first, abs(threshold - first), abs(threshold - third)) or math.inf
    low = min(max(values.min(), first - reach), threshold)  # a few wild ratios set no scale
    high = max(min(values.max(), third + reach), threshold)
    room = 0.03 * (high - low) or 0.5
    return np.histogram(values.clip(low, high), bars, (low - room, high + room))


def _head(report: ReportData) -> Iterator[str]:
    images = report.images
    taught = (image.options.get("objects", ()) for image in images if image.options.get("model"))
    names = ", ".join(dict.fromkeys(name for classes in taught for name in classes))
    title = f"Objects in {images_text(len(images))}" + (f": {names}" if names else "")
    yield '<!doctype html><html lang="en"><meta charset="utf-8">'
    yield f'<meta name="generator" content="{KEY}">'
    yield f"{_tag('title', title)}<style>{_STYLE}</style>{_tag('h1', title)}"
    yield _tag("p", f"{date.today().isoformat()} · {KEY} {software_version()}", "quiet")
    yield from (_tag("p", warning, "warning") for warning in report.warnings)
    if doubtful := sum(bool(image.worst.get("warning")) for image in images):
        text = f"There is a warning for {images_text(doubtful)}. The totals include all images."
        yield _tag("p", text, "warning")


def _totals(report: ReportData) -> Iterator[str]:
    """A table of the classes, for each unit of length."""
    yield _tag("h2", "In all")
    by_unit = defaultdict(list)
    for row in _summary(report):
        by_unit[_size_column(row), row["unit"]].append(row)
    for (size, unit), rows in by_unit.items():
        total = sum(float(row[size]) for row in rows)
        counts, covers = total_counts(rows), cover_of(rows)
        covers = {column.split("_", 2)[2]: share for column, share in covers.items()}
        table = []
        for name in covers | counts:
            line: dict[str, Any] = {"Class": name, "Count": counts.get(name)}
            line |= _density(counts.get(name), total, size, unit)
            if name in covers:
                line["Cover (%)"] = 100 * covers[name]
                line[f"{size.capitalize()} ({_symbol(unit, size)})"] = covers[name] * total
            table.append(line)
        sentence = f"The {size} that was measured is {_number(total)} {_symbol(unit, size)}."
        if not_kept := sum(int(row.get(NOT_KEPT) or 0) for row in rows):
            sentence += (
                f" {not_kept:,} objects were not kept: they are in the cover, but in no count."
            )
        yield _tag("p", sentence)
        yield from _table(table)


def _groups(report: ReportData) -> Iterator[str]:
    if not report.groups:
        return
    first = list(report.groups[0])
    fields = first[: first.index("images")]
    yield _tag("h2", "Wells" if fields[-1] == "well" else f"By {' and '.join(fields)}")
    if report.plate:
        yield _picture(report.plate, "png", 1600)
    rules = _rules_of(report)
    units = {row["unit"] for row in _summary(report)}
    unit = units.pop() if len(units) == 1 else "unknown"
    columns = [column for rule in rules for column in Rule.parse(rule).columns]
    medians = {f"median_{column}": f"Median {_with_unit(column, unit)}" for column in columns}
    lines = [_line(group, [*fields, "images"], medians) for group in report.groups]
    yield from _table(lines, "groups.csv")


def _rules(report: ReportData) -> Iterator[str]:
    """For each rule, a histogram of each of its columns."""
    for text, images in _rules_of(report).items():
        rule, parts = Rule.parse(text), []
        for image in images:
            rows = [x for x in report.tables.rows(image.base, OBJECTS) if x.get(KEPT) != "0"]
            cells = [[float(row[column] or "nan") for column in rule.columns] for row in rows]
            parts.append(np.reshape(cells, (-1, len(rule.columns))))
        table = dict(zip(rule.columns, np.concatenate(parts).T, strict=True))
        calls = rule.calls(table)
        positive, known = int((calls == 1).sum()), int(np.isfinite(calls).sum())
        yield _tag("h2", f"Positive if {text}")
        share = f" ({positive / known:.1%})" if known else ""
        unknown = f" Another {len(calls) - known:,} have no value." if known < len(calls) else ""
        key = " Red bars lie on the positive side of a threshold."
        yield _tag("p", f"Of {known:,} cells, {positive:,} are positive{share}.{unknown}{key}")
        for comparison in rule.comparisons:
            values = table[comparison.column]
            if np.isfinite(values).any():
                label = _with_unit(comparison.column, images[0].rows[0]["unit"])
                yield _histogram_picture(values[np.isfinite(values)], comparison, label)


def _regions(report: ReportData) -> Iterator[str]:
    rows = [row for image in report.images for row in report.tables.rows(image.base, REGIONS)]
    if not rows:
        return
    lines = []
    for row in rows:
        size, unit = _size_column(row), row["unit"]
        line = _line(row, ["file", "series", "frame", "region"], {})
        line[f"{size.capitalize()} ({_symbol(unit, size)})"] = float(row[size])
        for name, count in total_counts([row]).items():
            density = _density(count, float(row[size]), size, unit)
            line |= {f"{name} {heading.lower()}": value for heading, value in density.items()}
        lines.append(line)
    yield _tag("h2", "Regions")
    yield from _table(lines, REGIONS)


def _methods(report: ReportData) -> Iterator[str]:
    yield _tag("h2", "Methods")
    yield from (_tag("p", paragraph) for paragraph in methods_paragraphs(report.images))
    if scores := report.scores:
        yield _tag(
            "p",
            f"On {images_text(int(scores['images']))} with a truth that taught no model here, "
            f"{scores_text(scores)}. Objects match where their intersection is over half their "
            "union.",
        )


def _pictures(report: ReportData) -> Iterator[str]:
    yield _tag("h2", "Images, the most doubtful first")
    images = sorted(report.images, key=lambda image: -doubt_of(image.worst))
    for image in images[:_MOST_PICTURES]:
        row = image.worst
        kinds = [CHECK, ERRORS] if row.get("f1") else [CHECK]
        pictures = [_picture(Path(f"{image.base}_{kind}"), "jpeg", _PICTURE_SIDE) for kind in kinds]
        caption = _tag("b", image.title)
        if row.get("taught") == "1":
            caption += " (taught the model)"
        if image.edited:
            caption += " (edited)"
        caption += _tag("div", row.get("warning", ""), "warning")
        yield f"<figure class=image>{''.join(pictures)}<figcaption>{caption}</figcaption></figure>"
    if (more := len(images) - _MOST_PICTURES) > 0:
        yield _tag("p", f"The pictures of the other {more:,} are in this folder.")


def _rows(report: ReportData) -> Iterator[str]:
    rows = sorted(_summary(report), key=doubt_of, reverse=True)
    more = {"specks": "Specks", "f1": "F1"}
    yield _tag("h2", "The numbers of each image")
    yield from _table([_line(row, ["file", "series", "frame"], more) for row in rows], SUMMARY)


def _line(row: Row, names: Sequence[str], more: Mapping[str, str]) -> dict[str, Any]:
    """A row of a file as a row of the page: names, the usual numbers, and `more` by heading."""
    line = {name.capitalize(): row[name] for name in names if row.get(name, "") != ""}
    numbers = {x: x.replace("count_", "Count of ", 1) for x in row if x.startswith("count_")}
    numbers |= {NOT_KEPT: "Not kept", PERCENT: "Positive (%)", **more}
    for column, heading in numbers.items():
        if column in row:
            line[heading] = _as_float(row[column])
    for column in row:
        if column.startswith(_COVERS) and not column.endswith("_fraction_background"):
            line[f"Cover of {column.split('_', 2)[2]} (%)"] = 100 * _as_float(row[column])
    if row.get("warning"):
        line["Warning"] = row["warning"]
    return line


def _table(lines: Sequence[Row], whole: str = "") -> Iterator[str]:
    """The first lines, under all their headings. `whole` is the file that has them all."""
    if len(lines) > _ROWS_IN_VIEW:
        lines = sorted(lines, key=lambda line: not line.get("Warning"))
    shown = lines[:_MOST_ROWS]
    headings = sorted(merged_columns(shown), key=lambda heading: heading == "Warning")
    is_text = {x: any(isinstance(line.get(x), str) for line in shown) for x in headings}
    styles = {heading: "" if is_text[heading] else "number" for heading in headings}
    yield "<div class=table><table><tr>"
    yield "".join(_tag("th", heading, styles[heading]) for heading in headings)
    for line in shown:
        cells = (_tag("td", _number(line.get(x), x), styles[x]) for x in headings)
        yield ("<tr class=doubtful>" if line.get("Warning") else "<tr>") + "".join(cells)
    yield "</table></div>"
    if len(lines) > len(shown):
        yield _tag("p", f"The other {len(lines) - len(shown):,} rows are in {whole}.")


def _histogram_picture(values: Array, comparison: Comparison, label: str) -> str:
    """Bars in the colours of their calls, and a line at the threshold."""
    from matplotlib.figure import Figure

    counts, edges = histogram(values, comparison.value)
    calls = call_names(comparison.calls((edges[:-1] + edges[1:]) / 2))
    figure = Figure((5.6, 2.5), 100, layout="constrained")
    axes = figure.subplots()
    colours = [CALL_COLOURS[call] for call in calls]
    axes.bar(edges[:-1], counts, 0.92 * np.diff(edges), align="edge", color=colours)
    axes.axvline(comparison.value, color="black", linestyle="--", linewidth=1)
    axes.set_xlabel(label, parse_math=False)
    axes.set_ylabel("cells")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(data := io.BytesIO(), format="png")
    caption = _tag("figcaption", f"{label}, with the threshold {comparison.value:g}")
    return f"<figure>{_embedded(data, 'png', 'histogram')}{caption}</figure>"


def _summary(report: ReportData) -> list[TextRow]:
    return [row for image in report.images for row in image.rows]


def _rules_of(report: ReportData) -> dict[str, list[ImageResult]]:
    """The images that each rule for `positive` was applied to."""
    images = defaultdict(list)
    for image in report.images:
        if rule := image.options.get("positive"):
            images[rule].append(image)
    return images


def _size_column(row: TextRow) -> str:
    return "volume" if row.get("volume") else "area"


def _symbol(unit: str, size: str) -> str:
    """The unit of an area or a volume, from a table's unit of length."""
    if unit == "pixel":
        return "pixels" if size == "area" else "voxels"
    length = "units" if unit == "unknown" else unit_symbol(unit)
    return f"{length}{'²' if size == 'area' else '³'}"


def _with_unit(column: str, unit: str) -> str:
    measure = column.removeprefix("cell_")
    if measure in _SIZES:
        return f"{column} ({_symbol(unit, measure)})"
    if measure in ("diameter", "major_axis", "minor_axis", "perimeter"):
        return f"{column} ({unit_symbol(unit) or unit})"
    return column


def _density(count: int | None, total: float, size: str, unit: str) -> dict[str, float]:
    """The count for each mm² or mm³, under its heading; nothing if the unit is not known."""
    millimetres = in_unit(1, unit_symbol(unit) or "", "mm")
    if count is None or not millimetres or not total:
        return {}
    return {f"Per {_symbol('mm', size)}": count / (total * millimetres ** _SIZES[size])}


def _as_float(cell: Any) -> float:
    return math.nan if cell == "" else float(cell)


def _number(value: Any, heading: str = "") -> str:
    """Text stays as it is. A number keeps three digits, and all before the point."""
    if value is None or isinstance(value, str):
        return value or ""
    if math.isnan(value):
        return ""
    if heading.endswith("(%)"):
        return f"{value:.1f}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _tag(name: str, text: str, style: str = "") -> str:
    attributes = f" class={style}" if style else ""
    return f"<{name}{attributes}>{escape(text)}</{name}>"


def _picture(path: Path, format: str, side: int) -> str:
    """A file's picture, at most this large; nothing if the user has deleted it."""
    with suppress(OSError), Image.open(path) as picture:
        picture.thumbnail((side, side))
        picture.convert("RGB").save(data := io.BytesIO(), format, quality=70, subsampling=0)
        return _embedded(data, format, path.name)
    return ""


def _embedded(data: io.BytesIO, format: str, name: str) -> str:
    source = f"data:image/{format};base64,{base64.b64encode(data.getvalue()).decode()}"
    return f'<img alt="{escape(name)}" src="{source}">'
