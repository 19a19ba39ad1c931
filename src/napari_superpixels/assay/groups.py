"""A row for each well, or other group of images."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ..pipeline.measure import Table
from .measuring import KEPT, NOT_KEPT, PERCENT, POSITIVE, kept_rows, percent

_NO_MEASURES = ("label", "frame", "centre_", POSITIVE, KEPT, "touches_frame", "cell_touches_frame")


def group_table(objects: Table, summary: Table, by: str | Sequence[str] = "well") -> Table:
    """For each group, its counts, the percentage positive and the median of each measure.

    All are over its objects, not its images. `objects` and `summary` are the tables of any number
    of images, one under the other, with the columns `by`.
    """
    by = [by] if isinstance(by, str) else list(by)
    if unknown := [name for name in by if name not in summary or name not in objects]:
        raise ValueError(f"there is no column {unknown[0]} to group by")
    rows = []
    for key in dict.fromkeys(zip(*(summary[name].tolist() for name in by), strict=True)):
        parts = []
        for table in (objects, summary):
            chosen = np.all([table[name] == value for name, value in zip(by, key, strict=True)], 0)
            parts.append({name: values[chosen] for name, values in table.items()})
        rows.append(dict(zip(by, key, strict=True)) | group_row(parts[0], parts[1], by))
    return {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else by)}


def group_row(objects: Table, summary: Table, names: Collection[str] = ()) -> dict[str, Any]:
    """The numbers of one group. The columns `names` are no measures, though they may be numbers."""
    row: dict[str, Any] = {"images": len(next(iter(summary.values())))}
    objects = kept_rows(objects)
    row["objects"] = len(objects.get("label", ()))
    counts = {name for name in summary if name.startswith("count_") or name == NOT_KEPT}
    if "true_count" in summary:
        counts.discard("count_error")  # a score, and not the count of a class called "error"
    row |= {name: int(np.nansum(values)) for name, values in summary.items() if name in counts}
    if PERCENT in summary:
        row[PERCENT] = percent(objects.get(POSITIVE, np.zeros(0)))
    for name, values in objects.items():
        if values.dtype.kind in "iuf" and name not in names and not name.startswith(_NO_MEASURES):
            known = values[~np.isnan(values)]
            row[f"median_{name}"] = np.median(known) if len(known) else np.nan
    return row
