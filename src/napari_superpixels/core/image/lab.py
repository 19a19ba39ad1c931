"""sRGB to CIELAB (D65), with no call that stops the loop from vectorising."""

import numpy as np

from ..grid.jit import Array, Scalar, inline, kernel

DARKEST, BRIGHTEST = -0.25, 1.5  # how far beyond black and white values still differ


@kernel
def srgb_to_lab(red: Array, green: Array, blue: Array) -> None:
    """Convert three float32 planes in place. 0 is black and 1 is white."""
    f = np.float32
    for i in range(len(red)):
        r, g, b = _linear(red[i]), _linear(green[i]), _linear(blue[i])
        x = _compress(f(0.433953) * r + f(0.376219) * g + f(0.189828) * b)
        y = _compress(f(0.212671) * r + f(0.715160) * g + f(0.072169) * b)
        z = _compress(f(0.017758) * r + f(0.109477) * g + f(0.872765) * b)
        red[i], green[i], blue[i] = f(116) * y - f(16), f(500) * (x - y), f(200) * (y - z)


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
