"""Colours that are not stored as red, green and blue."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..raw import NO_NAME, RawImage
from .reading import looked_up, moved_last

_LARGEST_STEP = 32  # of 255, between neighbours in a ramp
_LIT = 64  # of 255, in every colour
_WINDOW = 512  # pixels a side


def is_ramp(palette: np.ndarray) -> bool:
    """Whether a palette only shows one measurement, so that the stored values are the image.

    A ramp has many colours, and most steps from one to the next are like the step before, but for
    rounding. A photograph's palette zigzags. The two ends may mark under- and overexposure.
    """
    steps = np.diff(palette[1:-1, :3].astype(int), axis=0)
    steps = steps[steps.any(axis=1)]
    if len(steps) < 8 or np.abs(steps).max() > _LARGEST_STEP:
        return False
    return bool((np.abs(np.diff(steps, axis=0)) <= 1).all(axis=1).mean() > 0.8)


def grey_palette(bits: int, inverted: bool = False) -> np.ndarray:
    """Opaque RGBA from black to white, or from white to black."""
    palette = np.full((2**bits, 4), 255, np.uint8)
    palette[:, :3] = np.linspace(0, 255, 2**bits).round()[:: -1 if inverted else 1, None]
    return palette


def opaque_pixels(indices: Any, palette: np.ndarray) -> Any:
    """Where a palette's image is not transparent; None if it is nowhere."""
    return None if palette[:, 3].all() else looked_up(indices, palette[:, 3] > 0)


def is_split_brightfield(raw: RawImage, tints: Sequence[str]) -> bool:
    """Whether three channels are a colour camera's, which a converter has stored apart.

    Three stains get the same tints (RRGGBB) and lack of names, but most of their field is dark.
    """
    is_plain = all(re.fullmatch(NO_NAME, str(name or "")) for name in raw.channel_names)
    is_primary = [tint.lower() for tint in tints] == ["ff0000", "00ff00", "0000ff"]
    if not (is_plain and is_primary and has_three_bytes(raw)):
        return False
    coarsest = [raw.data, *raw.levels][-1]
    sides = [{"Y": _WINDOW, "X": _WINDOW, "C": 3}.get(axis, 1) for axis in raw.axes]
    starts = np.subtract(coarsest.shape, sides).clip(0) // 2
    middle = np.asarray(coarsest[tuple(map(slice, starts.tolist(), (starts + sides).tolist()))])
    return bool(np.median(middle.min(axis=raw.axes.index("C"))) > _LIT)


def has_three_bytes(raw: RawImage) -> bool:
    """Whether there are three channels of 8 bits."""
    sizes = dict(zip(raw.axes, raw.data.shape, strict=True))
    return bool(sizes.get("C") == 3 and raw.data.dtype == np.uint8)


def make_rgb(raw: RawImage) -> None:
    """Declare the channels colour, and make them the last axis."""
    at = raw.axes.index("C")
    raw.samples, raw.rgb, raw.axes = raw.data, True, raw.axes.replace("C", "") + "C"
    raw.data, *raw.levels = (moved_last(level, at) for level in (raw.data, *raw.levels))
    raw.lengths = {i - (i > at): length for i, length in raw.lengths.items()}
    raw.origins = {i - (i > at): origin for i, origin in raw.origins.items()}


def cmyk_to_rgb(inks: np.ndarray) -> np.ndarray:
    """The plain conversion, with no colour profile."""
    full = np.iinfo(inks.dtype).max
    light = (full - inks[..., :4]).astype(np.float32)
    return np.rint(light[..., :3] * (light[..., 3:] / full)).astype(inks.dtype)
