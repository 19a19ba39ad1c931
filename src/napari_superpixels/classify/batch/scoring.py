"""A batch's objects against true ones: each frame's scores and errors, and overall figures."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...core.metrics.objects import ObjectCounts, ObjectMatch, Outcome
from ...pipeline import Picture
from ...pipeline.batch.folder_tables import FolderTables, TextRow
from ...pipeline.picture.fields import well_name
from ...pipeline.tiles import blocks
from .check import Overlay, write_check

_COLUMNS = ("f1", "precision", "recall", "true_count", "count_error", "overlap")
_SCORE_BESIDE_A_CLASS = "true_count_error"  # if count_error is the count of a class "error"


def match(frame: Picture, objects: Any, truth: Any) -> ObjectMatch:
    """Of one frame, within any mask."""
    arrays = _with_mask(frame, objects, truth)
    return ObjectMatch.of_tiles(ObjectMatch.of(*block) for block in blocks(*arrays))


def score_columns(
    frame: Picture, objects: Any, truth: Any, taken: Collection[str]
) -> dict[str, float]:
    """A frame's part of the summary, which has the columns `taken` already."""
    scores = match(frame, objects, truth).counts().scores()
    columns = {}
    for name in (*_COLUMNS, *(outcome.key for outcome in Outcome)):
        columns[_SCORE_BESIDE_A_CLASS if name in taken else name] = scores[name]
    return columns | {"found_count": scores["count"]}


def summary_rows(tables: FolderTables, base: Path) -> list[TextRow]:
    """An image's rows of the summary, in which each column count_CLASS is a count, and no score."""
    rows = tables.rows(base)
    for row in rows:
        if row.get("true_count") and not row.get(_SCORE_BESIDE_A_CLASS):
            row.pop("count_error", None)
        if row.get("well"):
            row["well"] = well_name(row["well"])  # an earlier release may have "a1" for "A01"
    return rows


def total_counts(summary: Iterable[TextRow]) -> dict[str, int]:
    """By class, the objects in some `summary_rows`."""
    totals: dict[str, int] = defaultdict(int)
    for row in summary:
        for column, cell in row.items():
            if column.startswith("count_") and cell:
                totals[column.removeprefix("count_")] += int(cell)
    return dict(totals)


def overall_scores(summary: Sequence[TextRow]) -> dict[str, float]:
    """Over all objects of the rows that have a truth and did not teach; and their mean overlap."""
    rows = [row for row in summary if row.get("taught") == "0"]
    if not rows:
        return {}
    matched, true_count, count = (
        sum(int(row[x]) for row in rows) for x in ("matched", "true_count", "found_count")
    )
    scores = ObjectCounts(count, true_count, matched, union=count + true_count).scores()
    overlap = float(np.mean([float(row["overlap"]) for row in rows]))
    return {name: scores[name] for name in _COLUMNS} | {"overlap": overlap, "images": len(rows)}


def scores_text(scores: Mapping[str, float]) -> str:
    """The overall scores, as a clause."""
    return (
        f"F1 is {scores['f1']:.3f}, precision {scores['precision']:.3f}, "
        f"recall {scores['recall']:.3f}, the count error {scores['count_error']:+.1%} "
        f"and the overlap {scores['overlap']:.3f}"
    )


def write_errors(path: Path, picture: Picture, objects: Any, truth: Any) -> None:
    """A picture of what was matched, missed, invented, merged and split."""
    frames, counts = [], ObjectCounts()
    for index in picture.frames():
        frame = picture.frame(index)
        matched = match(frame, objects[index], truth[index])
        arrays = _with_mask(frame, objects[index], truth[index])
        counts += matched.counts()
        if picture.is_small:
            frames.append(matched.errors(*arrays))
        else:
            import dask.array as da

            lazy = da.broadcast_arrays(*arrays)
            frames.append(da.map_blocks(matched.errors, *lazy, dtype=np.uint8))
    errors = np.stack(frames).reshape(picture.shape)
    colours = [outcome.colour for outcome in Outcome]
    filled = Overlay(errors, colours, np.array(list(Outcome)), is_filled=True)
    legend = [(x.colour, f"{x.key}: {getattr(counts, x.key):,}") for x in Outcome]
    write_check(path, picture, [filled, Overlay(objects, ["#ffffff"], is_bold=False)], legend)


def _with_mask(frame: Picture, *arrays: Any) -> tuple[Any, ...]:
    return arrays if frame.mask is None else (*arrays, frame.mask)
