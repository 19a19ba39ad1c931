"""Named regions of an image, the objects in each, and their density."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.typing import Array
from ..files import vectors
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
        masks = open_drawing(path, picture).regions
        return [
            Regions(sliceable(x).reshape(picture.shape), {1: name}) for name, x in masks.items()
        ]
    title = f"the file of regions {path}"
    marks, legend = read_marks(open_raw(path), title, picture.pixels)
    names = {value: x.name or str(x.number or x.colour) for value, x in legend.items()}
    return [Regions(np.broadcast_to(fit_map(picture, title, marks), picture.shape), names or None)]


def membership(
    frame: Picture, table: Table, regions: Sequence[Regions]
) -> tuple[dict[str, Array], dict[str, float]]:
    """By a region's name: which rows of a frame's table have their centre in it; and its area."""
    members: dict[str, Array] = {}
    pixels, centres = Counter[str](), _centre_pixels(frame, table)
    for labels, given in regions:
        names = given and {x: name for x, name in given.items() if name.casefold() != "background"}
        counts = Counter(dict.fromkeys(names or (), 0))
        for block, *mask in blocks(labels, *[frame.mask] * (frame.mask is not None)):
            values, sizes = np.unique(
                block[(block != 0) & (mask[0] if mask else True)], return_counts=True
            )
            counts.update(dict(zip(values.tolist(), sizes.tolist(), strict=True)))
        under = _values_at(labels, centres)
        for value in sorted(counts if names is None else names):
            name = str(int(value)) if names is None else names[value]
            members[name] = members.get(name, False) | (under == value)
            pixels[name] += counts[value]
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
    if isinstance(labels, np.ndarray) or not len(points[0]):
        return labels[points] if len(points[0]) else np.zeros(0, int)
    return labels.vindex[points].compute(scheduler="threads")
