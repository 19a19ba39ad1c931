"""What ImageJ writes in a TIFF's description."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..raw import UNKNOWN, RawImage
from ..units import unit_symbol
from .reading import converted

_SIGNED_OFFSET = 32768  # ImageJ holds every 16-bit image as unsigned
_PRINT_DOTS = 20  # or more to an inch or a centimetre

# By ImageJ's number for each, of the stored value and the coefficients.
_CALIBRATIONS: dict[int, Callable[..., Any]] = {
    **dict.fromkeys([0, 1, 2, 3], lambda x, *c: np.polyval(c[::-1], x)),
    4: lambda x, a, b: a * np.exp(b * x),
    5: lambda x, a, b: np.where(x == 0, 0, a * x**b),
    7: lambda x, a, b, c, d: d + (a - d) / (1 + (x / c) ** b),
    11: lambda x, a, b, c: a * np.exp(-b * x) + c,
    21: lambda x: np.log10(255 / np.maximum(x, 0.5)),
}
_UNCALIBRATED = 20


def describe(raw: RawImage, metadata: dict[str, Any], pixel: tuple[float | None, ...]) -> None:
    """Fill in channel names, pixel size, origin and frame interval."""
    if isinstance(labels := metadata.get("Labels"), list) and raw.axes == "CYX":
        raw.channel_names = [label.partition("\n")[0] for label in labels]
    unit, (width, height) = metadata.get("unit"), pixel
    # ImageJ leaves out a slice spacing of 1. Beside a print size, that is no depth.
    printed = unit_symbol(unit) in ("in", "cm") and (width or 0) * _PRINT_DOTS <= 1
    depth = metadata.get("spacing", 1 if unit_symbol(unit) and not printed else None)
    slices = (abs(depth) if depth else None, metadata.get("zunit", unit))
    lengths = {
        "X": (width, unit),
        "Y": (height, metadata.get("yunit", unit)),
        "Z": slices,
        UNKNOWN: slices,
        "T": (metadata.get("finterval"), metadata.get("tunit", "s")),
    }
    for i, axis in enumerate(raw.axes):
        if axis in lengths and (size := lengths[axis][0]):
            raw.lengths[i] = lengths[axis]
            if zero := metadata.get(f"{axis.replace(UNKNOWN, 'Z').lower()}origin"):
                raw.origins[i] = -zero * size  # it gives the pixel at which the coordinate is 0


def calibrated(samples: Any, metadata: dict[str, Any]) -> Any:
    """The values that ImageJ shows."""
    function, dtype = metadata.get("cf", _UNCALIBRATED), samples.dtype
    if function == _UNCALIBRATED or dtype not in (np.uint8, np.uint16, np.int16):
        return samples
    if function not in _CALIBRATIONS:
        raise ValueError(
            f"its values need ImageJ's calibration function {function}, which is not supported. "
            "In ImageJ, apply it with Image > Type > 32-bit and save again"
        )
    coefficients = tuple(float(metadata[f"c{i}"]) for i in range(5) if f"c{i}" in metadata)
    if function == 0 and coefficients == (-_SIGNED_OFFSET, 1) and dtype.itemsize == 2:
        return samples if dtype == np.int16 else converted(samples, _signed)
    if not coefficients and function != 21:
        return samples
    return converted(samples, partial(_calibrate, function=function, coefficients=coefficients))


def _signed(block: np.ndarray) -> np.ndarray:
    return (block ^ np.uint16(_SIGNED_OFFSET)).view(np.int16)


def _calibrate(block: np.ndarray, function: int, coefficients: tuple[float, ...]) -> np.ndarray:
    with np.errstate(all="ignore"):
        values = np.arange(256.0**block.itemsize)
        table = _CALIBRATIONS[function](values, *coefficients).astype(np.float32)
    if block.dtype == np.int16:
        table = np.roll(table, _SIGNED_OFFSET)  # negative values index from the end
    return table[block]
