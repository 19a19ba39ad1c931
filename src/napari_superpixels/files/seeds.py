"""Starting centres from a table of points, as napari, Fiji, pandas or a spreadsheet saves it."""

import codecs
import csv
import io
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .atomic import StrPath
from .units import in_unit, unit_symbol

NumberedLine = tuple[int, list[str]]  # a line's number, and its cells

_ORDER = "Give one point a line, as y,x or z,y,x, or under a header that names the columns y and x"
# The columns' names in (z,) y, x order. The first form whose last two are present is taken.
_FORMS = [
    [f"{prefix}{letter}" for letter in "zyx"]
    for prefix in ("centre_", "center_", "", "centroid_", "position_")
] + [["zm", "ym", "xm"], ["plane", "row", "col"], ["plane", "row", "column"]]
_UNIT = re.compile(r"\s*[(\[](.*)[)\]]$|\s+(px|pixels?|[nuµμm\ufffd]m)$")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[,.]\d{3}")
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|gesamt|mean|average):?")
_FIJI_SUMMARY = {"Mean", "SD", "Min", "Max"}


class Seeds(NamedTuple):
    """Points as a file gives them."""

    points: np.ndarray
    """`(n, ndim)`, in (z,) y, x order."""
    unit: str | None
    """None for pixels, a unit of length, or "unknown" if it may be either."""
    by_slice: bool = False
    """The first column counts slices from 0, whatever the unit of the others."""

    def in_pixels(
        self, shape: Sequence[int], spacing: Sequence[float] | None = None, unit: str | None = None
    ) -> np.ndarray:
        """The points in the pixels of an image with this spatial shape, pixel size and unit."""
        points = self.points
        if points.shape[1] == len(shape) + 1 and not points[:, 0].any():
            points = points[:, 1:]  # Fiji lists the one slice of a flat image
        if points.shape[1] != len(shape):
            raise ValueError(
                f"the seeds have {points.shape[1]} coordinates, the image {len(shape)}. {_ORDER}"
            )
        if self.unit is None or (self.unit == "unknown" and spacing is None):
            return points
        factor = 1 if self.unit == "unknown" else in_unit(1, self.unit, unit)
        if spacing is None or factor is None:
            raise ValueError(
                f"the seeds are in {self.unit}, but the image has no pixel size in such a unit; "
                "give its pixel size and unit, or seeds in pixels"
            )
        scaled = points * factor / np.asarray(spacing)
        if self.by_slice and len(shape) == 3:
            scaled[:, 0] = points[:, 0]
        if self.unit != "unknown" or np.allclose(scaled, points):
            return scaled
        fits = [p for p in (points, scaled) if ((p >= -0.5) & (p <= shape)).all()]
        if len(fits) == 2:  # clicked points lie on whole or half pixels
            fits = [p for p in fits if np.allclose(2 * p, np.rint(2 * p), 0, 0.02)] or fits
        if len(fits) == 2:
            raise ValueError(
                "the seeds may be in pixels or in the unit of the pixel size; say which in the "
                "header, as in: X (px),Y (px) or X (µm),Y (µm)"
            )
        return fits[0] if fits else points


def read_seeds(path: StrPath) -> Seeds:
    """Read points from a text table, with or without a header.

    Bare rows, and columns that are only numbered, are in the order of the image's axes. Cells may
    be separated by commas, semicolons, tabs or spaces, and numbers may have a decimal comma.
    """
    data = Path(path).read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return _parse(data.decode("utf-16" if wide else "utf-8-sig", "replace"))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"seeds {path}, {error}") from None


def _parse(text: str) -> Seeds:
    header, rows = _table(text)
    names = [_name(cell) for cell in header]
    if "label" in names and "X" in header:
        rows = [row for row in rows if not _FIJI_SUMMARY.intersection(row[1])]
    if not rows:
        raise ValueError(f"which holds no points. {_ORDER}")
    width = len(header) or _filled(rows[0][1])
    columns = _columns(names) or list(range(width))
    for line, cells in rows:
        if _filled(cells) > width or len(cells) < max(_filled(header), columns[-1] + 1):
            raise ValueError(
                f"line {line}: {','.join(cells)[:60]!r} does not have {width} cells. {_ORDER}; "
                "with decimal commas, put semicolons between the cells"
            )

    def column(name: str) -> list[str]:
        return [cells[names.index(name)] for _, cells in rows] if name in names else []

    points = _numbers(rows, columns, continental=text.count(";") >= len(rows))
    if len(columns) < 2:
        raise ValueError(f"line {rows[0][0]}: a point needs two numbers or three. {_ORDER}")
    _refuse_totals(rows, points)
    if len(set(column("frame"))) > 1:
        raise ValueError("whose points lie in several frames: keep the rows of one")
    by_slice = len(columns) == 2 and "slice" in names
    if by_slice:
        points = np.hstack([_numbers(rows, [names.index("slice")]) - 1, points])
    stated = {_stated_unit(header[i]) for i in columns if header} - {""} or {*column("unit")}
    if len({unit_symbol(unit) for unit in stated}) > 1:
        raise ValueError(f"which mixes the units {', '.join(sorted(stated))}: use one")
    if stated and unit_symbol(min(stated)):
        return Seeds(points, min(stated), by_slice)
    if header and names[columns[-1]] == "centre_x":  # ours: a region's size betrays a pixel size
        sizes = [names.index(name) for name in ("pixels", "area", "volume") if name in names]
        scaled = len(sizes) == 2 and bool(np.diff(_numbers(rows, sizes)).any())
    else:
        scaled = not stated and len(columns) == 2 and (by_slice or bool({"X", "XM"} & {*header}))
    return Seeds(points, "unknown" if scaled else None, by_slice)


def _refuse_totals(rows: list[NumberedLine], points: np.ndarray) -> None:
    """Raise ValueError for a row of totals, known by its word or, in any language, by its sums."""
    lines = [line for line, cells in rows if any(map(_TOTAL.fullmatch, cells))]
    last_is_sum = points[-1].all() and np.allclose(points[:-1].sum(axis=0), points[-1], 1e-4)
    if len(points) > 3 and last_is_sum:
        lines.append(rows[-1][0])
    if lines:
        raise ValueError(f"line {lines[0]}: it sums up the points, and is none itself: delete it")


def _table(text: str) -> tuple[list[str], list[NumberedLine]]:
    """The header's cells, if there is one, and the rows under it."""
    tables = {mark: _rows(text, mark) for mark in "\t;, " if mark in text or mark == ","}
    for mark, rows in tables.items():
        for at, (_, cells) in enumerate(rows):
            cells = cells[1:] if cells[0] == "#" and mark == " " else cells  # as NumPy writes it
            names = [_name(cell) for cell in cells]
            # A lone 0,1 is a point; above others it is what pandas calls two nameless columns.
            if _columns(names) and (len(rows) > 1 or not _is_number(cells[0])):
                return cells, [row for row in _uncommented(rows[at + 1 :]) if row[1] != cells]
            if all(_is_number(cell) for cell in cells if cell):
                break  # only titles may stand above a header
    bare = [_uncommented(rows) for rows in tables.values()]
    return [], next((rows for rows in bare if rows and _filled(rows[-1][1]) > 1), bare[-1])


def _rows(text: str, mark: str) -> list[NumberedLine]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    return [row for row in rows if any(row[1])]


def _uncommented(rows: list[NumberedLine]) -> list[NumberedLine]:
    return [row for row in rows if not row[1][0].startswith(("# ", "sep=")) and row[1][0] != "#"]


def _filled(cells: list[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)


def _name(cell: str) -> str:
    return re.sub(r"[ _.-]+", "_", _UNIT.sub("", cell.lower()).lstrip("# "))


def _stated_unit(cell: str) -> str:
    found = _UNIT.search(cell)
    return (found[1] or found[2] or "").replace("\ufffd", "µ") if found else ""


def _columns(names: list[str]) -> list[int]:
    """Where a header has the coordinates, in the order of the image's axes."""
    numbered = [[f"{prefix}_{axis}" for axis in range(5)] for prefix in ("axis", "centroid")]
    forms = [form for form in numbered if {*form[:2]} <= {*names}]
    forms += [form for form in _FORMS if {*form[1:]} <= {*names}]
    if [name for name in names if name not in ("", "index")] in (["0", "1"], ["0", "1", "2"]):
        forms.append(["0", "1", "2"])
    found = [name for name in forms[0] if name in names] if forms else []
    if twice := [name for name in found if names.count(name) > 1]:
        raise ValueError(f"whose header has two columns called {twice[0]}: keep one")
    return [names.index(name) for name in found]


def _is_number(cell: str) -> bool:
    try:
        return math.isfinite(float(cell.replace(",", ".")))
    except ValueError:
        return False


def _numbers(rows: list[NumberedLine], columns: list[int], continental: bool = False) -> np.ndarray:
    cells = [(line, row[column]) for line, row in rows for column in columns]
    for line, cell in cells:
        if not _is_number(cell):
            raise ValueError(f"line {line}: {cell[:60]!r} is not a number. {_ORDER}")
    marked = [(line, cell) for line, cell in cells if "," in cell or "." in cell]
    commas = [(line, cell) for line, cell in marked if "," in cell]
    grouped = len(marked) < len(cells) and all(_THOUSANDS.fullmatch(cell) for _, cell in marked)
    if 0 < len(commas) < len(marked) or (marked and grouped and (commas or continental)):
        line, cell = (commas or marked)[0]
        raise ValueError(
            f"line {line}: the mark in {cell!r} may be for decimals or for thousands. Write "
            "every number with a decimal point, and with no mark for thousands"
        )
    return np.reshape([float(cell.replace(",", ".")) for _, cell in cells], (-1, len(columns)))
