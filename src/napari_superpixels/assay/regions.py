"""Named regions of an image, the objects in each, and their density."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.typing import Array
from ..files import vectors
from ..files.formats import natural_order
from ..files.marks import read_marks
from ..files.units import in_unit
from ..pipeline.measure import Table
from ..pipeline.picture import Picture, sliceable
from ..pipeline.picture.maps import fit_map
from ..pipeline.picture.opening import open_drawing, open_raw
from ..pipeline.tiles import blocks


class Regions(NamedTuple):
    """An image of regions. Those of several such images may overlap."""

    labels: Any  # of the picture's shape; 0 is in none
    names: Mapping[int, str] | None = None  # by default each is called by its number


def read_regions(path: Path, picture: Picture) -> list[Regions]:
    """Those in shapes from QuPath or Fiji, or in a label image."""
    if vectors.is_drawing(path):
        layers = open_drawing(path, picture).region_layers
        return [
            Regions(sliceable(labels).reshape(picture.shape), names) for labels, names in layers
        ]
    title = f"the file of regions {path}"
    marks, legend = read_marks(open_raw(path), title, picture.pixels)
    names = {value: mark.name or str(mark.number or mark.colour) for value, mark in legend.items()}
    return [Regions(np.broadcast_to(fit_map(picture, title, marks), picture.shape), names or None)]


def membership(
    frame: Picture, table: Table, regions: Sequence[Regions]
) -> tuple[dict[str, Array], dict[str, float]]:
    """By a region's name: the numbers of the rows whose centre lies in it; and its area."""
    members: dict[str, Array] = {}
    pixels, centres = Counter[str](), _centre_pixels(frame, table)
    for labels, names in regions:
        sizes = _pixel_counts(labels, frame.mask)
        if names is None:
            names = {value: str(int(value)) for value in sizes}
        under = _values_at(labels, centres)
        order = np.argsort(under, kind="stable")
        ascending = under[order]
        for value, name in sorted(names.items()):
            if name.casefold() != "background":
                start, stop = (ascending.searchsorted(value, side) for side in ("left", "right"))
                members[name] = np.union1d(members.get(name, order[:0]), order[start:stop])
                pixels[name] += sizes[value]
    if len(regions) > 1:
        members = {name: members[name] for name in sorted(members, key=natural_order)}
    return members, {name: pixels[name] * math.prod(frame.spacing or ()) for name in members}


def innermost(members: Mapping[str, Array], areas: Mapping[str, float], rows: int) -> Array:
    """For each row, the smallest region that it is in; or no text."""
    names = np.full(rows, "", object)
    for name in sorted(members, key=areas.__getitem__, reverse=True):
        names[members[name]] = name
    return names.astype(str)


def in_millimetres(frame: Picture, area: float) -> float | None:
    """An area in mm², or a volume in mm³; None if the pixel size is not known."""
    length = frame.spacing and frame.unit and in_unit(1, frame.unit, "mm")
    return area * length ** len(frame.shape) if length else None


def _pixel_counts(labels: Any, mask: Any) -> Counter[int]:
    """How many pixels inside any mask each label has."""
    counts = Counter[int]()
    for [block] in blocks(labels if mask is None else sliceable(labels) * sliceable(mask)):
        values, sizes = np.unique(block[block != 0], return_counts=True)
        counts.update(dict(zip(values.tolist(), sizes.tolist(), strict=True)))
    return counts


def _centre_pixels(frame: Picture, table: Table) -> tuple[Array, ...]:
    ones = (1.0,) * len(frame.shape)
    sides = zip(
        frame.space.lower(), frame.spacing or ones, frame.zoom or ones, frame.shape, strict=True
    )
    return tuple(
        np.floor(table[f"centre_{axis}"] / size + 0.5 / zoom).astype(int).clip(0, length - 1)
        for axis, size, zoom, length in sides
    )


def _values_at(labels: Any, points: tuple[Array, ...]) -> Array:
    labels = sliceable(labels)
    if not len(points[0]):
        return np.zeros(0, int)
    if isinstance(labels, np.ndarray):
        return labels[points]
    return labels.vindex[points].compute(scheduler="threads")
