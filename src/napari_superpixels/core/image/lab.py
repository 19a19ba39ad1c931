"""sRGB to CIELAB (D65), with no call that stops the loop from vectorising."""

import numpy as np

from ..grid.jit import inline, kernel
from ..typing import Array, Scalar

DARKEST, BRIGHTEST = -0.25, 1.5  # how far beyond black and white values still differ


@kernel
def srgb_to_lab(
    colours: Array, low: Array, gain: Array, usable: Array, start: int, plane: int, out: Array
) -> None:
    """Convert a (z, y, 3x) block of RGB into the rows of `out`, on a grid from `start` on.

    `(colour - low) * gain` is 0 for black and 1 for white. Unusable pixels become 0.
    """
    f = np.float32
    depth, height, width = colours.shape[0], colours.shape[1], colours.shape[2] // 3
    shifts, scales = (f(low[0]), f(low[1]), f(low[2])), (f(gain[0]), f(gain[1]), f(gain[2]))
    for line in range(depth * height):
        at = start + line // height * plane + line % height * (width + 2)
        pixels, inside = colours[line // height, line % height], usable[at:]
        lightness, green_red, blue_yellow = out[0, at:], out[1, at:], out[2, at:]
        for i in range(width):
            r = _linear((f(pixels[3 * i]) - shifts[0]) * scales[0])
            g = _linear((f(pixels[3 * i + 1]) - shifts[1]) * scales[1])
            b = _linear((f(pixels[3 * i + 2]) - shifts[2]) * scales[2])
            x = _compress(f(0.433953) * r + f(0.376219) * g + f(0.189828) * b)
            y = _compress(f(0.212671) * r + f(0.715160) * g + f(0.072169) * b)
            z = _compress(f(0.017758) * r + f(0.109477) * g + f(0.872765) * b)
            lightness[i] = f(116) * y - f(16) if inside[i] else f(0)
            green_red[i] = f(500) * (x - y) if inside[i] else f(0)
            blue_yellow[i] = f(200) * (y - z) if inside[i] else f(0)


@inline
def _linear(value: Scalar) -> Scalar:
    f = np.float32
    value = min(max(value, f(DARKEST)), f(BRIGHTEST))
    base = (abs(value) + f(0.055)) * f(1 / 1.055)
    root = np.sqrt(base)
    # base**2.4 = base**2 * root**0.8, and a cubic fits the last factor.
    power = f(1.1471614) + root * (f(-0.2759795) + root * f(0.0676462))
    power = f(0.0610335) + root * power
    return base * base * power if value > f(0.04045) else value * f(1 / 12.92)


@inline
def _compress(value: Scalar) -> Scalar:
    f = np.float32
    root = np.sqrt(np.sqrt(abs(value)))
    # The cube root is root**(4/3), which a quartic fits.
    power = f(0.6295652) + root * (f(-0.2300052) + root * f(0.0467295))
    power = f(-0.0231682) + root * (f(0.5769143) + root * power)
    return power if value > f(0.008856) else f(7.787) * value + f(16 / 116)
