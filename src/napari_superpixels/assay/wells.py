"""A row for each well, or other group of images; and a picture of the plate."""

import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..files.record import KEY
from ..pipeline.measure import Table
from ..pipeline.picture.fields import row_letters, well_place
from .measuring import KEPT, NOT_KEPT, PERCENT, POSITIVE, kept_rows, percent

_NO_MEASURES = ("label", "frame", "centre_", POSITIVE, KEPT, "touches_frame", "cell_touches_frame")

Row = Mapping[str, Any]

_PLATES = ((2, 3), (3, 4), (4, 6), (8, 12), (16, 24), (32, 48))  # rows and columns
_MOST_PANELS, _MOST_PLATES, _MOST_WRITTEN = 4, 12, 96
_DOUBT_COLOUR = "#ff3b4e"


def group_table(objects: Table, summary: Table, by: str | Sequence[str] = "well") -> Table:
    """For each group, its counts, the percentage positive and the median of each measure.

    All are over its objects, not its images. `objects` and `summary` are the tables of any number
    of images, one under the other, with the columns `by`.
    """
    by = [by] if isinstance(by, str) else list(by)
    if unknown := [name for name in by if name not in summary or name not in objects]:
        raise ValueError(f"there is no column {unknown[0]} to group by")
    if "true_count" in summary and "true_count_error" not in summary:
        summary = {name: x for name, x in summary.items() if name != "count_error"}  # a score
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
    row |= {name: int(np.nansum(values)) for name, values in summary.items() if name in counts}
    if PERCENT in summary:
        row[PERCENT] = percent(objects.get(POSITIVE, np.zeros(0)))
    for name, values in objects.items():
        if values.dtype.kind in "iuf" and name not in names and not name.startswith(_NO_MEASURES):
            known = values[~np.isnan(values)]
            row[f"median_{name}"] = np.median(known) if len(known) else np.nan
    return row


def draw_plates(path: Path, plates: Mapping[str, Sequence[Row]]) -> None:
    """Write a PNG of each plate's counts and percentage positive, from its rows of groups.

    A well whose row has a "warning" gets a red frame.
    """
    from matplotlib.figure import Figure

    plates = dict(list(plates.items())[:_MOST_PLATES])
    rows = [row for wells in plates.values() for row in wells]
    counts = list(dict.fromkeys(name for row in rows for name in row if name.startswith("count_")))
    columns = counts[: _MOST_PANELS - 1]
    if any(PERCENT in row for row in rows):
        columns.append(PERCENT)
    figure = Figure((5.5 * len(columns), 3.9 * len(plates)), 100, layout="constrained")
    panels = figure.subplots(len(plates), len(columns), squeeze=False)
    for line, (title, wells) in zip(panels, plates.items(), strict=True):
        for axes, column in zip(line, columns, strict=True):
            top = 100 if column == PERCENT else max(row.get(column, 0) for row in rows) or 1
            _draw(axes, wells, column, top)
            axes.set_title(f"{title}: {column}" if title else column, parse_math=False)
    if any(row.get("warning") for row in rows):
        figure.supxlabel("Wells in a red frame have a warning.", color=_DOUBT_COLOUR, size=10)
    figure.savefig(path, format="png", metadata={"Software": KEY})


def _draw(axes: Any, wells: Sequence[Row], column: str, top: float) -> None:
    """Wells whose names tell no place stand in order, under their names."""
    from matplotlib.patches import Rectangle

    places = [place for row in wells if (place := well_place(str(row["well"])))]
    is_plate = len(set(places)) == len(wells)
    if is_plate:
        farthest = np.max(places, axis=0)
        shape = next(shape for shape in _PLATES if (farthest < shape).all())
        axes.set_yticks(range(shape[0]), map(row_letters, range(shape[0])))
        axes.set_xticks(range(shape[1]), range(1, shape[1] + 1))
    else:
        width = math.ceil(math.sqrt(1.5 * len(wells)))
        places = [divmod(number, width) for number in range(len(wells))]
        shape = math.ceil(len(wells) / width), min(width, len(wells))
        axes.set(xticks=[], yticks=[])
    grid = np.full(shape, np.nan)
    for row, (y, x) in zip(wells, places, strict=True):
        grid[y, x] = value = row.get(column, math.nan)
        if row.get("warning"):
            corner = x - 0.44, y - 0.44
            axes.add_patch(Rectangle(corner, 0.88, 0.88, fill=False, color=_DOUBT_COLOUR, lw=2))
        if grid.size <= _MOST_WRITTEN:
            number = "–" if math.isnan(value) else f"{value:.0f}"
            text = number if is_plate else f"{str(row['well'])[:12]}\n{number}"
            ink = "white" if value < 0.6 * top else "black"
            size = 7 if shape[1] > 6 else 11
            axes.text(x, y, text, ha="center", va="center", color=ink, size=size, parse_math=False)
    axes.figure.colorbar(axes.imshow(grid, vmin=0, vmax=top), shrink=0.8)
    axes.set_facecolor("#eeeeee")
    axes.tick_params(length=0, labelsize=8 if shape[1] <= 24 else 5)
