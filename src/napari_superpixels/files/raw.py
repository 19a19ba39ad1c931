"""Pixels and what is known about them, before anything is guessed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .units import Length, in_unit

UNKNOWN = "?"
NO_NAME = r"(?i:c|ch|channel|band)?[\W\d_]*"  # of a channel that is only numbered
RGBA = ("red", "green", "blue", "alpha")


@dataclass(eq=False)
class RawImage:
    """What a file, or a layer, says about one image. What it does not say stays open."""

    data: Any  # true values, such as calibrated ones; any RGB(A) samples are the last axis
    axes: str = ""  # for each axis a letter of TCZYX, or UNKNOWN; empty if none is known
    lengths: dict[int, Length] = field(default_factory=dict)  # by axis; along T, the time step
    origins: dict[int, float] = field(default_factory=dict)  # first pixel's centre, in that unit
    rgb: bool | None = None  # None if the format cannot say
    alpha: bool = False  # whether the format can only mean transparency by its last channel
    channel_names: list[str | None] = field(default_factory=list)
    nodata: float | None = None  # the value in `data` that marks a missing pixel
    mask: Any = None  # where pixels are valid, if that is stored apart; `data` less its channels
    levels: list[Any] = field(default_factory=list)  # coarser copies of `data`, finest first
    samples: Any = None  # as stored, if `data` differs: palette indices, CMYK, uncalibrated values
    palette: np.ndarray | None = None  # (n, 4) uint8 RGBA, where the stored values index one
    is_labels: bool = False  # whether the file says that it holds labels
    record: dict[str, Any] | None = None
    path: Path | None = None
    series: int = 0
    series_names: tuple[str, ...] = ("",)  # of all the images in the file, usable in file names

    def origin(self, axes: Sequence[int], unit: str | None) -> tuple[float, ...] | None:
        """The first pixel's centre along these axes, in that unit; None if it is all 0."""
        stated = [(self.origins.get(i, 0.0), self.lengths.get(i, (1, None))[1]) for i in axes]
        origin = tuple(in_unit(value, stated_unit, unit) or 0.0 for value, stated_unit in stated)
        return origin if any(origin) else None


def is_nodata(values: Any, nodata: float) -> Any:
    """Where values are a file's mark of missing pixels, which floats hold only roughly."""
    return values == (values.dtype.type(nodata) if values.dtype.kind == "f" else nodata)


def distinct_names(given: Sequence[str | None], count: int) -> tuple[str, ...]:
    """A different name for each of this many channels."""
    given = given if len(given) == count else [None] * count
    names = [name or f"channel {i}" for i, name in enumerate(given)]
    return tuple(name if names.count(name) == 1 else f"{name} {i}" for i, name in enumerate(names))
