"""Labels as outlines, with each region's class and measurements."""

import math
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ...core.progress import Progress, reporter
from ..atomic import StrPath, atomic_output
from ..axes import check_label_axes
from ..marks import Colour, class_colour
from . import geojson, roi_set
from .shapes import PixelGrid, Polygons, Shape, check_grid

if TYPE_CHECKING:
    from .tracing import Rings

Columns = Mapping[str, Any]

_FORMATS = {".geojson": geojson, ".json": geojson, ".zip": roi_set}
_EXCERPT_BYTES = 2**17


def is_own(path: StrPath) -> bool:
    """Whether `write_vectors` wrote this file, even if it has since been edited a little.

    Only its start and end are read. It is False for a file that cannot be read.
    """
    try:
        with Path(path).open("rb") as file:
            start = file.read(_EXCERPT_BYTES)
            file.seek(max(len(start), file.seek(0, os.SEEK_END) - _EXCERPT_BYTES))
            return bool(_FORMATS[Path(path).suffix.lower()].is_own(start + file.read()))
    except (OSError, KeyError, ValueError):
        return False


def write_vectors(
    path: StrPath,
    labels: Any,
    *,
    nuclei: Any = None,
    axes: str | None = None,
    classes: Columns | None = None,
    measurements: Columns | None = None,
    scale: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> None:
    """Write the outline of every label on every plane, for QuPath or for Fiji.

    Parameters
    ----------
    path : path
        `.geojson` for QuPath, `.zip` for Fiji's ROI Manager.
    labels : array of int
        It may be lazy; it is read twice, a block at a time. Label 0 gets no outline.
    nuclei : array of int, optional
        Of the same shape, with each label's id on its nucleus. The labels are then cells to QuPath.
        What lies outside its cell is left out, and a ROI set gets only the cells.
    axes : {"YX", "ZYX", "TYX", "TZYX"}, optional
        Three axes are a volume unless this says otherwise.
    classes : dict of columns, optional
        `class` holds names, None or "" for no class; `colour`, if there is one, red, green and
        blue from 0 to 255. Without `label` (and `frame`) the rows are those of `measurements`.
    measurements : dict of columns, optional
        A region table, with `label`, and `frame` if it has several. GeoJSON gets its numbers.
    scale, offset : float or (y, x), optional
        The size of a pixel of the labels, and their top left corner, in full-resolution pixels.
    overwrite : bool
        Replace an existing file.
    progress : callable, optional
        Called with the fraction done; raising from it cancels.
    """
    from .tracing import trace

    format = _FORMATS.get(Path(path).suffix.lower())
    if format is None:
        raise ValueError(f"{path}: outlines need the suffix .geojson (QuPath) or .zip (Fiji)")
    labels = labels if hasattr(labels, "dtype") else np.asarray(labels)
    if np.dtype(labels.dtype).kind not in "biu":
        raise TypeError(f"labels must hold whole numbers, not {labels.dtype}")
    nuclei = nuclei if nuclei is None or hasattr(nuclei, "dtype") else np.asarray(nuclei)
    if nuclei is not None and tuple(nuclei.shape) != tuple(labels.shape):
        raise ValueError(f"nuclei must have the labels' shape {labels.shape}, not {nuclei.shape}")
    axes, grid = check_label_axes(axes, labels.shape), check_grid(scale, offset)
    numbers = None if measurements is None else _Rows(measurements, "measurements")
    names = None
    if classes is not None:
        keyed = classes if "label" in classes or numbers is None else {**numbers.keys, **classes}
        names = _Classes(keyed)
    if format is roi_set:
        numbers = nuclei = None
    report = reporter(progress)
    traced = trace(labels, report, nuclei)
    shapes = _shapes(traced, axes, grid, names, numbers, as_cells=nuclei is not None)
    with atomic_output(path, overwrite) as draft:
        format.write(draft, shapes)
        report(1)


class _Rows:
    """A table in which a region's row is quickly found."""

    def __init__(self, table: Columns, name: str) -> None:
        self.columns = {str(key): np.asarray(table[key]) for key in table}
        lengths = {column.shape[:1] for column in self.columns.values()}
        if "label" not in self.columns or len(lengths) > 1 or () in lengths:
            raise ValueError(f"{name} must be columns of one length, with one called label")
        self.keys: Columns = {k: self.columns[k] for k in ("label", "frame") if k in self.columns}
        self._order = np.lexsort(tuple(self.keys.values()))
        self._labels, *self._frames = (key[self._order] for key in self.keys.values())
        if np.all([key[1:] == key[:-1] for key in (self._labels, *self._frames)], axis=0).any():
            raise ValueError(f"{name} has a label twice; tell the rows apart by a column frame")

    def find(self, labels: np.ndarray, frame: int | None) -> np.ndarray:
        """The row of each label, or -1."""
        start, stop = 0, len(self._labels)
        if self._frames and stop:
            # Flat labels with a table of one frame are that frame.
            now = self._frames[0][0] if frame is None else frame
            if frame is None and now != self._frames[0][-1]:
                raise ValueError('the table has several frames, but axes has no "T"')
            start = int(self._frames[0].searchsorted(now))
            stop = int(self._frames[0].searchsorted(now, "right"))
        if start == stop:
            return np.full(len(labels), -1)
        known = self._labels[start:stop]
        at = known.searchsorted(labels.astype(known.dtype)).clip(max=len(known) - 1)
        return np.where(known[at] == labels, self._order[start + at], -1)

    def numbers(self, row: int) -> dict[str, float]:
        cells = ((name, column[row].item()) for name, column in self.numeric.items())
        known = {name: cell for name, cell in cells if math.isfinite(cell)}
        return {name: int(x) if isinstance(x, bool) else x for name, x in known.items()}

    @cached_property
    def numeric(self) -> dict[str, np.ndarray]:
        return {
            name: column
            for name, column in self.columns.items()
            if column.ndim == 1 and column.dtype.kind in "biuf" and name != "frame"
        }


class _Classes(_Rows):
    def __init__(self, table: Columns) -> None:
        super().__init__(table, "classes")
        if "class" not in self.columns:
            raise ValueError("classes needs a column called class")
        self._colours = self.columns.get("colour")
        if self._colours is not None and self._colours.size:
            rgb = self._colours.dtype.kind in "iu" and self._colours.shape[1:] == (3,)
            if not rgb or self._colours.min() < 0 or self._colours.max() > 255:
                raise ValueError("a colour in classes must be three whole numbers from 0 to 255")
        names = sorted({_class_name(cell) for cell in self.columns["class"]} - {""})
        self._defaults = {name: class_colour(number) for number, name in enumerate(names)}

    def of(self, row: int) -> tuple[str | None, Colour | None]:
        if row < 0 or not (name := _class_name(self.columns["class"][row])):
            return None, None
        given = self._colours
        return name, self._defaults[name] if given is None else tuple(given[row].tolist())


def _class_name(cell: object) -> str:
    return "" if cell is None or cell != cell else str(cell)


def _shapes(
    traced: Iterator["Rings"],
    axes: str,
    grid: PixelGrid,
    classes: _Classes | None,
    measurements: _Rows | None,
    *,
    as_cells: bool,
) -> Iterator[Shape]:
    nuclei: dict[tuple[tuple[int, ...], int], Polygons] = {}  # each waits for its cell
    for outlines in traced:
        found = _polygons(outlines, grid)
        if outlines.of_nuclei:
            nuclei |= {(outlines.plane, label): polygons for label, polygons in found}
            continue
        at = dict(zip(axes, outlines.plane, strict=False))
        class_rows, number_rows = (
            np.full(len(outlines.labels), -1) if x is None else x.find(outlines.labels, at.get("T"))
            for x in (classes, measurements)
        )
        for (label, polygons), class_row, row in zip(found, class_rows, number_rows, strict=True):
            name, colour = classes.of(class_row) if classes else (None, None)
            yield Shape(
                polygons,
                t=at.get("T"),
                z=at.get("Z"),
                label=label,
                class_name=name,
                colour=colour,
                measurements=measurements.numbers(row) if measurements and row >= 0 else None,
                nucleus=nuclei.pop((outlines.plane, label), ()) if as_cells else None,
            )


def _polygons(outlines: "Rings", grid: PixelGrid) -> Iterator[tuple[int, Polygons]]:
    """Each label and its polygons, in full-resolution pixels."""
    points = outlines.points * grid.scale + grid.offset
    points = points.round(6) if np.any(np.hstack(grid) % 1) else points.astype(np.int64)
    starts, firsts = outlines.ring_starts.tolist(), outlines.label_starts.tolist()
    for i, label in enumerate(outlines.labels.tolist()):
        polygons: list[list[np.ndarray]] = []
        for ring in range(firsts[i], firsts[i + 1]):
            if not outlines.is_hole[ring]:
                polygons.append([])
            polygons[-1].append(points[starts[ring] : starts[ring + 1]])
        yield label, polygons
