"""A picture of a plate, with a number in each well."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..files.record import KEY
from .measuring import PERCENT

_PLATES = ((2, 3), (3, 4), (4, 6), (8, 12), (16, 24), (32, 48))  # rows and columns
_MOST_PANELS, _MOST_PLATES, _MOST_WRITTEN = 4, 12, 96


def draw_plates(path: Path, plates: Mapping[str, Sequence[Mapping[str, Any]]]) -> None:
    """Write a PNG of each plate's counts and percentage positive, from its rows of groups."""
    from matplotlib.figure import Figure

    plates = dict(list(plates.items())[:_MOST_PLATES])
    rows = [row for own in plates.values() for row in own]
    counts = list(dict.fromkeys(name for row in rows for name in row if name.startswith("count_")))
    columns = counts[: _MOST_PANELS - 1] + [PERCENT] * any(PERCENT in row for row in rows)
    figure = Figure((5.5 * len(columns), 3.9 * len(plates)), 100, layout="constrained")
    panels = figure.subplots(len(plates), len(columns), squeeze=False)
    for line, (title, own) in zip(panels, plates.items(), strict=True):
        for axes, column in zip(line, columns, strict=True):
            top = 100 if column == PERCENT else max(row.get(column, 0) for row in rows) or 1
            _draw(axes, {str(row["well"]): row.get(column, math.nan) for row in own}, top)
            axes.set_title(f"{title}: {column}" if title else column, parse_math=False)
    figure.savefig(path, format="png", metadata={"Software": KEY})


def well_place(name: str) -> tuple[int, int] | None:
    """The row and column from 0 of a well such as "B03", "b-3" or "r02c03"; else None."""
    if found := re.fullmatch(r"r(\d+)c(\d+)", name, re.IGNORECASE):
        place = int(found[1]) - 1, int(found[2]) - 1
    elif found := re.fullmatch(r"(A?)([A-Z])[\W_]?(\d+)", name.upper()):
        place = 26 * len(found[1]) + ord(found[2]) - ord("A"), int(found[3]) - 1
    else:
        return None
    return place if all(0 <= at < n for at, n in zip(place, _PLATES[-1], strict=True)) else None


def _draw(axes: Any, values: Mapping[str, float], top: float) -> None:
    """Wells whose names tell no place stand in order, under their names."""
    places = {name: place for name in values if (place := well_place(name))}
    is_plate = len(set(places.values())) == len(values)
    if is_plate:
        farthest = np.max(list(places.values()), axis=0)
        shape = next(shape for shape in _PLATES if (farthest < shape).all())
    else:
        width = math.ceil(math.sqrt(1.5 * len(values)))
        places = {name: divmod(number, width) for number, name in enumerate(values)}
        shape = math.ceil(len(values) / width), min(width, len(values))
    grid = np.full(shape, np.nan)
    for name, (y, x) in places.items():
        grid[y, x] = value = values[name]
        if grid.size <= _MOST_WRITTEN:
            text = f"{name[:12]}\n" * (not is_plate) + (
                "–" if math.isnan(value) else f"{value:.0f}"
            )
            ink = "white" if value < 0.6 * top else "black"
            size = 7 if shape[1] > 6 else 11
            axes.text(x, y, text, ha="center", va="center", color=ink, size=size, parse_math=False)
    axes.figure.colorbar(axes.imshow(grid, vmin=0, vmax=top), shrink=0.8)
    letters = ["A" * (row // 26) + chr(ord("A") + row % 26) for row in range(shape[0])]
    axes.set_yticks(range(shape[0] * is_plate), letters * is_plate)
    axes.set_xticks(range(shape[1] * is_plate), range(1, shape[1] * is_plate + 1))
    axes.set_facecolor("#eeeeee")
    axes.tick_params(length=0, labelsize=8 if shape[1] <= 24 else 5)
