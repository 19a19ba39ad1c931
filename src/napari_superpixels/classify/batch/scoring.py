"""A batch's objects against true ones: each frame's scores and errors, and overall figures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...core.metrics.objects import ObjectCounts, ObjectMatch, Outcome
from ...pipeline import Picture
from ...pipeline.batch.folder_tables import TextRow
from ...pipeline.picture.marks import read_objects
from ...pipeline.tiles import blocks
from ..classes import as_objects
from .check import Drawn, write_check

_COLUMNS = ("f1", "precision", "recall", "true_count", "count_error", "overlap")


def read_truth(path: Path, picture: Picture) -> Any:
    """The true objects in a label image, or in shapes from QuPath or Fiji."""
    truth = read_objects(path, picture)
    if not picture.is_small:
        return truth.astype(np.int32)
    frames = [as_objects(np.asarray(truth[index])) for index in picture.frames()]
    return np.stack(frames).reshape(picture.shape)


def match(frame: Picture, objects: Any, truth: Any) -> ObjectMatch:
    """Of one frame, within any mask."""
    arrays = (objects, truth, *[frame.mask] * (frame.mask is not None))
    return ObjectMatch.of_tiles(ObjectMatch.of(*block) for block in blocks(*arrays))


def score_columns(frame: Picture, objects: Any, truth: Any) -> dict[str, float]:
    """A frame's part of the summary."""
    scores = match(frame, objects, truth).counts().scores()
    columns = (*_COLUMNS, *(outcome.key for outcome in Outcome))
    return {name: scores[name] for name in columns} | {"found_count": scores["count"]}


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


def write_errors(path: Path, picture: Picture, objects: Any, truth: Any) -> None:
    """A picture of what was matched, missed, invented, merged and split."""
    frames, counts = [], ObjectCounts()
    for index in picture.frames():
        frame = picture.frame(index)
        matched = match(frame, objects[index], truth[index])
        arrays = (objects[index], truth[index], *[frame.mask] * (frame.mask is not None))
        counts += matched.counts()
        if picture.is_small:
            frames.append(matched.errors(*arrays))
        else:
            import dask.array as da

            frames.append(
                da.map_blocks(matched.errors, *da.broadcast_arrays(*arrays), dtype=np.uint8)
            )
    errors = np.stack(frames).reshape(picture.shape)
    layer = Drawn(errors, np.array(list(Outcome)), [x.colour for x in Outcome], is_filled=True)
    legend = [(x.colour, f"{x.key}: {getattr(counts, x.key):,}") for x in Outcome]
    write_check(
        path, picture, [layer, Drawn(objects, np.ones(1), ["#ffffff"], is_bold=False)], legend
    )
