"""Units of length and time, under the names that ImageJ, OME-TIFF and OME-Zarr give them."""

import math
from collections.abc import Sequence
from typing import Any

# Symbol, as in OME-TIFF: (name in OME-Zarr, metres).
UNITS = {
    "pm": ("picometer", 1e-12),
    "Å": ("angstrom", 1e-10),
    "nm": ("nanometer", 1e-9),
    "µm": ("micrometer", 1e-6),
    "mm": ("millimeter", 1e-3),
    "cm": ("centimeter", 1e-2),
    "in": ("inch", 0.0254),
    "m": ("meter", 1.0),
    "km": ("kilometer", 1e3),
}

_SYMBOLS: dict[str, str | None] = {
    **{name: symbol for symbol, (name, _) in UNITS.items()},
    **dict.fromkeys(["um", "μm", "\\u00b5m", "\\u03bcm", "micron"], "µm"),
    **dict.fromkeys(["å", "\\u00c5", "\\u212b"], "Å"),
    **dict.fromkeys(["", "pixel", "px", "reference frame"], None),
}

# Symbol, as in OME-TIFF: name in OME-Zarr.
TIME_UNITS = {
    "ns": "nanosecond",
    "µs": "microsecond",
    "ms": "millisecond",
    "s": "second",
    "min": "minute",
    "h": "hour",
    "d": "day",
}

_TIME_SYMBOLS = {  # in lower case, less any final s
    **{name: symbol for symbol, name in TIME_UNITS.items()},
    **dict.fromkeys(["u", "μ", "usec", "µsec", "\\u00b5"], "µs"),
    **{"sec": "s", "msec": "ms", "min": "min", "hr": "h"},
}

Length = tuple[Any, str | None]
"""A pixel's size along one axis, as a file states it, and the unit."""


def unit_symbol(unit: object) -> str | None:
    """The symbol for a unit in any usual spelling; an unknown unit as it is; None for pixels."""
    text = "" if unit is None else str(unit).strip()
    return _SYMBOLS.get(text.lower().removesuffix("s").replace("metre", "meter"), text)


def common_spacing(
    lengths: Sequence[Length | None], default_unit: str | None = None
) -> tuple[tuple[float, ...] | None, str | None]:
    """The sizes in the last one's unit, and that unit; (None, None) unless all are known."""
    known = [
        (float(length[0]), unit_symbol(length[1]) or default_unit)
        for length in lengths
        if length and length[0]
    ]
    if len(known) < len(lengths) or not all(0 < size < math.inf for size, _ in known):
        return None, None
    unit = known[-1][1]
    if all(stated == unit for _, stated in known):
        spacing = tuple(size for size, _ in known)
        return (None, None) if unit is None and set(spacing) == {1} else (spacing, unit)
    converted = [in_unit(size, stated, unit) or 0 for size, stated in known]
    return (tuple(converted), unit) if all(converted) else (None, None)


def in_unit(value: float, unit: object, wanted: object) -> float | None:
    """A length in another unit; None if the two cannot be compared."""
    unit, wanted = unit_symbol(unit), unit_symbol(wanted)
    if unit == wanted:
        return value
    if unit in UNITS and wanted in UNITS:
        return value * (UNITS[unit][1] / UNITS[wanted][1])
    return None


def time_step_of(length: Length | None) -> tuple[float, str | None] | None:
    """The size and the unit's symbol; None if this is no step in time, such as a slice spacing."""
    if not length or not length[0] or not 0 < float(length[0]) < math.inf:
        return None
    text = str(length[1] or "").strip()
    if text in TIME_UNITS or not text:
        return float(length[0]), text or None
    symbol = _TIME_SYMBOLS.get(text.lower().removesuffix("s"))
    return (float(length[0]), symbol) if symbol else None
