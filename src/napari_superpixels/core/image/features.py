"""Applies a fitted scaling. numpy reads the caller's dtype, so kernels need not know it."""

import numpy as np

from ..grid import scratch
from ..grid.jit import inline, kernel
from ..grid.layout import Tile
from ..grid.pool import Pool
from ..typing import Array, Scalar
from .depth import known_log_depth
from .scaling import Scaling
from .source import Source

_VALUES_PER_TASK = 2**18

DARKEST, BRIGHTEST = -0.25, 1.5  # how far beyond black and white values still differ


def compute_features(source: Source, usable: Array, scaling: Scaling, pool: Pool) -> Array:
    """As `image_features`, for pixels that need not be neighbours.

    So any depth is not made into steps: it is its scaled logarithm, and NaN in holes.
    """
    features = image_features(source, usable, scaling, pool)
    if source.depth is not None and len(features) > len(scaling.mixing):
        heights = known_log_depth(source.depth) - np.float32(scaling.depth_low)
        np.multiply(heights, scaling.depth_gain, out=source.grid.inner(features[-1]))
    return features


def image_features(
    source: Source, usable: Array, scaling: Scaling, pool: Pool, bent: bool = False
) -> Array:
    """(features, pixels) float32 on the bordered grid, 0 where a pixel is not usable.

    `bent` says whether to apply the scaling's bend. If depth counts, a last row is left for it.
    """
    grid = source.grid
    used = len(scaling.low)
    has_depth = source.depth is not None and scaling.depth_weight > 0
    features = grid.framed(len(scaling.mixing) + has_depth)

    def convert(tile: Tile) -> None:
        z0, z1, y0, y1 = tile
        top, start = grid.border[0], z0 * grid.plane + y0 * grid.row + 1
        raw = source.values[:used, z0 - top : z1 - top, y0 - 1 : y1 - 1]
        if scaling.colour:
            srgb_to_lab(*_colours(raw, scaling), usable, start, grid.plane, features)
        else:
            mixing = scaling.mixing.astype(np.float32)
            _mix(_scaled(raw, scaling, bent), mixing, usable, start, grid.plane, features)

    rows = max(1, _VALUES_PER_TASK // (used * grid.row))
    groups = grid.tiles(max(1, rows // grid.shape[1]), rows)
    pool.map(convert, [tile for group in groups for tile in group])
    return features


def _colours(raw: Array, scaling: Scaling) -> tuple[Array, Array, Array]:
    """The first arguments of `srgb_to_lab` for a (3, z, y, x) block."""
    # Colours stay side by side, as files hold them: numpy is slow to take them apart.
    colours, shape = raw.transpose(1, 2, 3, 0), (*raw.shape[1:3], -1)
    low, span, weights = scaling.low, scaling.span, scaling.mixing.diagonal()
    if _is_exact_in_float32(raw) or (raw.dtype == np.float32 and 1e-20 < span[0] < 1e20):
        dtype = np.uint8 if raw.dtype == np.uint8 else np.float32
        block = colours.astype(dtype, "C", copy=not colours.flags.behaved)
        return block.reshape(shape), low, weights / span
    block = scratch.empty(colours.shape, np.float32)
    _rescale(colours, low[0], 1 / span[0], block)  # all three have one range
    return block.reshape(shape), np.zeros(3), weights.copy()


def _scaled(raw: Array, scaling: Scaling, bent: bool) -> Array:
    """A (channel, z, y, x) block from about 0 to 100."""
    block, low, gain = scratch.empty(raw.shape, np.float32), scaling.low, 100 / scaling.span
    if _is_exact_in_float32(raw):
        block[...] = raw
    else:
        for channel in range(len(raw)):
            _rescale(raw[channel], low[channel], gain[channel], block[channel])
        low, gain = np.zeros(len(raw)), np.ones(len(raw))
    background, bend = np.full(len(raw), scaling.background), np.full(len(raw), scaling.bend * bent)
    _scale(block.reshape(len(raw), -1), low, gain, background, bend)
    return block


def _is_exact_in_float32(values: Array) -> bool:
    return values.dtype.kind in "biu" and values.itemsize <= 2


def _rescale(values: Array, low: float, gain: float, out: Array) -> None:
    with np.errstate(all="ignore"):  # pixels outside the mask may hold anything
        shifted = np.subtract(values, low, out=scratch.empty(values.shape, float), dtype=float)
        np.multiply(shifted, gain, out=out, casting="unsafe")


@kernel
def _scale(planes: Array, low: Array, gain: Array, background: Array, bend: Array) -> None:
    """Beyond -50 and 150, rise as a square root: rare objects keep edges, hot pixels lose bite."""
    f = np.float32
    for channel in range(len(planes)):
        values, shift, scale = planes[channel], f(low[channel]), f(gain[channel])
        middle, curve = f(background[channel]), f(bend[channel])
        slope = f(1) + np.sqrt(f(1) + f(100) * curve)  # so that 100 away stays 100 away
        for i in range(len(values)):
            away = min(max((values[i] - shift) * scale - middle, f(-1e9)), f(1e9))
            value = middle + away * slope / (f(1) + np.sqrt(f(1) + abs(away) * curve))
            within = min(max(value, f(-50)), f(150))
            beyond = min(np.sqrt(f(100) + f(20) * abs(value - within)) - f(10), f(250))
            values[i] = within + (beyond if value > within else -beyond)


@kernel
def _mix(block: Array, mixing: Array, usable: Array, start: int, plane: int, out: Array) -> None:
    channels, depth, height, width = block.shape
    for z in range(depth):
        for y in range(height):
            at = start + z * plane + y * (width + 2)
            inside = usable[at:]
            for feature in range(len(mixing)):
                total = out[feature, at:]
                for x in range(width):
                    total[x] = 0
                for channel in range(channels):
                    weight, values = mixing[feature, channel], block[channel, z, y]
                    for x in range(width if weight else 0):
                        added = weight * values[x]
                        total[x] += added if inside[x] else np.float32(0)


@kernel
def srgb_to_lab(
    colours: Array, low: Array, gain: Array, usable: Array, start: int, plane: int, out: Array
) -> None:
    """A (z, y, 3x) block of sRGB as CIELAB (D65) in the rows of `out`, on a grid from `start` on.

    `(colour - low) * gain` is 0 for black and 1 for white. Unusable pixels become 0. Powers are
    polynomials here, since a call would stop the loop from vectorising.
    """
    f = np.float32
    depth, height, width = colours.shape[0], colours.shape[1], colours.shape[2] // 3
    shifts, scales = (f(low[0]), f(low[1]), f(low[2])), (f(gain[0]), f(gain[1]), f(gain[2]))
    for line in range(depth * height):
        at = start + line // height * plane + line % height * (width + 2)
        pixels, inside = colours[line // height, line % height], usable[at:]
        lightness, green_red, blue_yellow = out[0, at:], out[1, at:], out[2, at:]
        # Two short loops overlap their pixels' work better than a long one.
        for i in range(width):
            lightness[i] = _linear((f(pixels[3 * i]) - shifts[0]) * scales[0])
            green_red[i] = _linear((f(pixels[3 * i + 1]) - shifts[1]) * scales[1])
            blue_yellow[i] = _linear((f(pixels[3 * i + 2]) - shifts[2]) * scales[2])
        for i in range(width):
            r, g, b = lightness[i], green_red[i], blue_yellow[i]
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
