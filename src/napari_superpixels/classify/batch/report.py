"""One page about a folder of results, which needs no other file and runs no script."""

import base64
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

from PIL import Image

from ...assay.measuring import PERCENT
from ...files.record import KEY
from ...pipeline.batch.folder_tables import TextRow
from ...pipeline.batch.inputs import some
from ..analysis import Analysis
from .job import CHECK, ERRORS

_MOST_PICTURES, _MOST_ROWS = 36, 400
_PICTURE_SIDE = 560
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1180px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse } td, th { padding: 2px 10px; border-bottom: 1px solid #ddd }
th, td { text-align: left } img { max-width: 100% } .warning { color: #b3261e }
figure { display: inline-block; vertical-align: top; width: 370px; margin: 0 14px 14px 0 }
figcaption { overflow-wrap: anywhere }
"""


def write_report(
    path: Path,
    analysis: Analysis,
    summaries: Mapping[Path, Sequence[TextRow]],
    groups: Sequence[Mapping[str, Any]],
    plate: Path | None,
    scores: Mapping[str, float],
    warnings: Sequence[str],
) -> None:
    """Write the page. `summaries` are each image's rows, by the base of its outputs."""
    worst = {base: max(rows, key=_doubt) for base, rows in summaries.items()}
    order = sorted(worst, key=lambda base: -_doubt(worst[base]))
    rows = sorted((row for own in summaries.values() for row in own), key=lambda row: -_doubt(row))
    doubtful = sum(bool(row.get("warning")) for row in worst.values())
    counts = {
        name.removeprefix("count_"): sum(int(row.get(name) or 0) for row in rows)
        for name in dict.fromkeys(name for row in rows for name in row)
        if name.startswith("count_") and name != "count_error"
    }
    totals = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
    notes = [*warnings, *filter(None, [analysis.model.notice])]
    notes += [f"{doubtful:,} of the images are doubtful, and come first below."] * bool(doubtful)
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta name="generator" content="{KEY}">',
        f"<title>Results</title><style>{_STYLE}</style><h1>Results</h1>",
        _tag("p", f"Images: {len(summaries):,}. In all, {totals}."),
        *(_tag("p", note, "warning") for note in notes),
        _tag("h2", "Methods") + _tag("p", methods_text(analysis, scores)),
    ]
    if groups:
        parts += [_tag("h2", "Groups"), _picture(plate, "PNG", 1600) if plate else ""]
        parts += _table(groups, [x for x in groups[0] if not x.startswith("median_")], "groups.csv")
    parts.append(_tag("h2", "Images, the most doubtful first"))
    parts += [_figure(base, worst[base]) for base in order[:_MOST_PICTURES]]
    if len(order) > _MOST_PICTURES:
        parts.append(
            _tag(
                "p",
                f"The pictures of the other {len(order) - _MOST_PICTURES:,} are in this folder.",
            )
        )
    shown = ("file", "series", "frame", "count_", PERCENT, "specks", "f1", "taught", "warning")
    columns = [
        x for x in dict.fromkeys(name for row in rows for name in row) if x.startswith(shown)
    ]
    path.write_text("\n".join([*parts, *_table(rows, columns, "summary.csv")]), "utf-8", "replace")


def methods_text(analysis: Analysis, scores: Mapping[str, float]) -> str:
    """A paragraph for a methods section."""
    model, assay = analysis.model, analysis.assay
    lessons = model.lessons
    marks = {
        "scribbled pixels": sum(lesson.scribbled for lesson in lessons),
        "outlined objects": sum(lesson.outlined for lesson in lessons),
    }
    amounts = " and ".join(f"{count:,} {kind}" for kind, count in marks.items() if count)
    names = list(dict.fromkeys(lesson.name for lesson in lessons))
    taught = f", from {amounts} in {_images(len(names))} ({some(names)})" if amounts else ""
    text = [
        f"Objects ({', '.join(analysis.names.values())}) were found with {KEY} {version(KEY)}, by "
        f"classifying superpixels of the channels {', '.join(model.channels)}.",
        f"The model (m{model.digest[:7]}) was taught the classes {', '.join(model.names.values())} "
        f"with version {model.software_version}{taught}.",
    ]
    if model.corrections:
        text.append(f"Objects were corrected in {_images(len(model.corrections))}.")
    if assay.expand:
        text.append(f"The cytoplasm was a ring of width {assay.expand:g} (in the unit of length).")
    if assay.body:
        text.append(f"Cells were grown geodesically over the class {assay.body}.")
    if assay.has_cells:
        text.append(
            "A ratio is an object's mean over its cytoplasm's, each less the image's background."
        )
    if analysis.children:
        text.append(
            f"Objects of {', '.join(x.name for x in analysis.children)} were counted in each cell."
        )
    if assay.stains:
        text.append("Stains were separated by colour deconvolution, with the glass as white.")
    if assay.positive:
        text.append(f"A cell was positive if {assay.positive}, in all images alike.")
    if scores:
        text.append(
            f"On {_images(int(scores['images']))} that did not teach the model, "
            f"{scores_text(scores)}. "
            "Objects match where their intersection is over half their union."
        )
    return " ".join(text)


def scores_text(scores: Mapping[str, float]) -> str:
    """The overall scores, as a clause."""
    return (
        f"F1 is {scores['f1']:.3f}, precision {scores['precision']:.3f}, "
        f"recall {scores['recall']:.3f}, the count error {scores['count_error']:+.1%} "
        f"and the overlap {scores['overlap']:.3f}"
    )


def _images(count: int) -> str:
    return f"{count:,} image" + "s" * (count != 1)


def _doubt(row: TextRow) -> float:
    return float(row.get("doubt") or 0)


def _tag(name: str, text: object, style: str = "") -> str:
    return f"<{name}{f' class={style}' if style else ''}>{escape(str(text))}</{name}>"


def _figure(base: Path, row: TextRow) -> str:
    title = " ".join(filter(None, (row["file"], row.get("series"))))
    title += " (taught the model)" * (row.get("taught") == "1")
    kinds = [CHECK, *[ERRORS] * bool(row.get("f1"))]
    pictures = "".join(_picture(Path(f"{base}_{kind}"), "JPEG", _PICTURE_SIDE) for kind in kinds)
    warning = _tag("div", row.get("warning") or "", "warning")
    return f"<figure>{pictures}<figcaption>{_tag('b', title)}{warning}</figcaption></figure>"


def _picture(path: Path, format: str, side: int) -> str:
    with suppress(OSError), Image.open(path) as picture:
        picture.thumbnail((side, side))
        picture.convert("RGB").save(data := io.BytesIO(), format, quality=70)
        source = f"data:image/{format.lower()};base64,{base64.b64encode(data.getvalue()).decode()}"
        return f'<img alt="{escape(path.name)}" src="{source}">'
    return ""


def _table(rows: Sequence[Mapping[str, Any]], columns: Iterable[str], whole: str) -> Iterator[str]:
    yield "<table><tr>" + "".join(_tag("th", name) for name in columns)
    for row in rows[:_MOST_ROWS]:
        yield "<tr>" + "".join(_tag("td", _short(name, row.get(name, ""))) for name in columns)
    yield "</table>"
    if len(rows) > _MOST_ROWS:
        yield _tag("p", f"The other {len(rows) - _MOST_ROWS:,} rows are in {whole}.")


def _short(column: str, value: Any) -> Any:
    if column not in (PERCENT, "f1") or value in ("", None):
        return "" if value is None else value
    return f"{float(value):.{1 if column == PERCENT else 3}f}".replace("nan", "")
