"""Colours that are not stored as red, green and blue."""

import numpy as np

_LARGEST_STEP = 32  # of 255, between neighbours in a ramp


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


def cmyk_to_rgb(inks: np.ndarray) -> np.ndarray:
    """The plain conversion, with no colour profile."""
    full = np.iinfo(inks.dtype).max
    light = (full - inks[..., :4]).astype(np.float32)
    return np.rint(light[..., :3] * (light[..., 3:] / full)).astype(inks.dtype)
