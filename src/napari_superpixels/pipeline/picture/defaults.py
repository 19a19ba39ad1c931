"""How one image was read, so that others of its kind are read alike with nothing said."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from ...files.raw import RawImage
from ...files.units import common_spacing, in_unit
from .picture import Picture
from .reading import Reading


@dataclass(frozen=True)
class ReadingDefaults:
    """What the user said of an image, beside what its file said.

    What was said holds for another file only where that one says the same of itself, or nothing.

    Attributes
    ----------
    file_axes, file_size
        What the file stated: its axes, with "?" for any unnamed, and its pixel size.
    unit, zoom
        That of `reading.pixel_size`; and how many of the file's pixels that spanned.
    """

    reading: Reading = field(default_factory=Reading)
    file_axes: str = ""
    file_size: float | None = None
    unit: str | None = None
    zoom: float = 1

    @classmethod
    def of(cls, picture: Picture) -> "ReadingDefaults":
        """That of a picture, or of a part of one. Of an array, only a coarser size counts."""
        zoom = (picture.zoom or (1.0,))[-1]
        if picture.reading is None or picture.raw is None:
            size = picture.spacing[-1] if picture.zoom and picture.spacing else None
            return cls(Reading(pixel_size=size), unit=picture.unit, zoom=zoom) if size else cls()
        return cls(picture.reading, _axes(picture.raw), _width(picture.raw)[0], picture.unit, zoom)

    @classmethod
    def from_plain(cls, entries: Mapping[str, Any]) -> "ReadingDefaults":
        """The inverse of `as_plain`."""
        return cls(**{**entries, "reading": Reading(**entries["reading"])})

    def as_plain(self) -> dict[str, Any]:
        return asdict(self)

    def completed(self, given: Reading, raw: RawImage) -> Reading:
        """`given`, with what it leaves open taken from here as far as that suits this file."""
        taught, (size, unit) = self.reading, _width(raw)
        changes: dict[str, Any] = {"tissue": taught.tissue}
        if _axes(raw) == self.file_axes:
            changes["axes"] = taught.axes
        if 4 in raw.data.shape:
            changes["fourth_channel"] = taught.fourth_channel
        if {3, 4} & set(raw.data.shape):
            changes["convert2lab"] = taught.convert2lab
        says_no_more = size is None or np.isclose(size, self.file_size or 0, rtol=1e-6, atol=0)
        if given.spacing is None and says_no_more:
            changes |= {"spacing": taught.spacing, "unit": taught.unit}
        reading = replace(given, **{k: v for k, v in changes.items() if getattr(given, k) is None})
        if reading.pixel_size is not None or taught.pixel_size is None:
            return reading
        if reading.spacing is not None:
            size, unit = reading.spacing[-1], reading.unit
        physical = self.unit and unit and in_unit(taught.pixel_size, self.unit, unit)
        return replace(reading, pixel_size=physical or self.zoom * (size or 1))


def _axes(raw: RawImage) -> str:
    return raw.axes.ljust(raw.data.ndim, "?")


def _width(raw: RawImage) -> tuple[float | None, str | None]:
    sizes, unit = common_spacing([raw.lengths.get(raw.axes.find("X"))])
    return sizes[0] if sizes else None, unit
