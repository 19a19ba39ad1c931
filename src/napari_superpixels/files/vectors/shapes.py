"""What the two formats have in common: shapes, and where they lie on an image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.typing import Array
from ..marks import Colour

Polygons = Sequence[Sequence[Array]]


class Shape(NamedTuple):
    """One feature or ROI. Points are x, y in full-resolution pixels, from the image's corner."""

    polygons: Polygons = ()
    """Each is one or more rings, filled by the even-odd rule."""
    lines: Sequence[Array] = ()
    """A line of one point is a dot."""
    width: float = 0
    t: int | None = None
    z: int | None = None
    label: int | None = None
    class_name: str | None = None
    colour: Colour | None = None
    measurements: dict[str, float] | None = None
    nucleus: Polygons | None = None
    """None but for a cell, in which it is empty on a plane that misses the nucleus."""
    region: str | None = None
    """The name of the region that it is part of, if it states one."""
    is_detection: bool = False
    """Whether a program found it, and nobody drew it."""


class PixelGrid(NamedTuple):
    """A pixel edge `e` of the labels lies at `e * scale + offset`. Both are in x, y order."""

    scale: Array
    offset: Array


def check_grid(scale: ArrayLike | None, offset: ArrayLike | None) -> PixelGrid:
    pairs = []
    for name, given, default in (("scale", scale, 1), ("offset", offset, 0)):
        values = np.asarray(default if given is None else given, float)
        if values.shape not in ((), (2,)) or not np.isfinite(values).all():
            raise ValueError(f"{name} must be one number, or two for y and x, not {given!r}")
        pairs.append(np.broadcast_to(values, 2)[::-1])
    if (pairs[0] <= 0).any():
        raise ValueError(f"scale must be positive, not {scale!r}")
    return PixelGrid(*pairs)
