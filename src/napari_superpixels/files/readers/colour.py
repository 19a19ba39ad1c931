"""Colours that are not stored as red, green and blue."""

import numpy as np


def grey_palette(bits: int, inverted: bool = False) -> np.ndarray:
    """Opaque RGBA from black to white, or from white to black."""
    palette = np.full((2**bits, 4), 255, np.uint8)
    palette[:, :3] = np.linspace(0, 255, 2**bits).round()[:: -1 if inverted else 1, None]
    return palette


def cmyk_to_rgb(inks: np.ndarray) -> np.ndarray:
    """The plain conversion, with no colour profile."""
    full = np.iinfo(inks.dtype).max
    light = (full - inks[..., :4]).astype(np.float32)
    return np.rint(light[..., :3] * (light[..., 3:] / full)).astype(inks.dtype)
