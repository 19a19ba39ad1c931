"""Applies a fitted scaling. numpy reads the caller's dtype, so kernels compile only once."""

import numpy as np

from ..grid.jit import Array, kernel
from ..grid.pool import Pool
from .depth import depth_feature
from .lab import srgb_to_lab
from .scaling import Scaling
from .source import Source

_VALUES_PER_TASK = 2**17


def compute_features(source: Source, usable: Array, scaling: Scaling, pool: Pool) -> Array:
    """(features, pixels) float32 on the bordered grid, 0 where a pixel is not usable."""
    grid = source.grid
    used = len(scaling.low)
    has_depth = source.depth is not None and scaling.depth_gain > 0
    features = grid.zeros(np.float32, len(scaling.mixing) + has_depth)
    mixing = (np.eye(3) if scaling.colour else scaling.mixing).astype(np.float32)
    gain = (scaling.mixing.diagonal() if scaling.colour else 100) / scaling.span
    exact_in_float32 = source.values.dtype.kind in "biu" and source.values.itemsize <= 2

    def convert(tile: tuple[int, int, int, int]) -> None:
        z0, z1, y0, y1 = tile
        top = grid.border[0]
        raw = source.values[:used, z0 - top : z1 - top, y0 - 1 : y1 - 1]
        block = np.empty(raw.shape, np.float32)
        planes = block.reshape(used, -1)
        if exact_in_float32:
            block[...] = raw
            _shift_and_scale(planes, scaling.low, gain)
        else:
            with np.errstate(all="ignore"):  # pixels outside the mask may hold anything
                for channel in range(used):
                    shifted = np.subtract(raw[channel], scaling.low[channel], dtype=float)
                    np.multiply(shifted, gain[channel], out=block[channel], casting="unsafe")
        if scaling.colour:
            srgb_to_lab(*planes)
        else:
            _tame_outliers(planes.reshape(-1))
        _mix(block, mixing, usable, z0 * grid.plane + y0 * grid.row + 1, grid.plane, features)

    rows = max(1, _VALUES_PER_TASK // (used * grid.row))
    groups = grid.tiles(max(1, rows // grid.shape[1]), rows)
    pool.map(convert, [tile for group in groups for tile in group])
    if has_depth and source.depth is not None:
        grid.inner(features[-1])[...] = depth_feature(
            source.depth, grid.inner(usable), scaling.depth_low, scaling.depth_gain
        )
    return features


@kernel
def _shift_and_scale(planes: Array, low: Array, gain: Array) -> None:
    for channel in range(len(planes)):
        values, shift, scale = planes[channel], np.float32(low[channel]), np.float32(gain[channel])
        for i in range(len(values)):
            values[i] = (values[i] - shift) * scale


@kernel
def _tame_outliers(values: Array) -> None:
    """Beyond -50 and 150, rise as a square root: rare objects keep edges, hot pixels lose bite."""
    f = np.float32
    for i in range(len(values)):
        within = min(max(values[i], f(-50)), f(150))
        beyond = min(np.sqrt(f(100) + f(20) * abs(values[i] - within)) - f(10), f(250))
        values[i] = within + (beyond if values[i] > within else -beyond)


@kernel
def _mix(block: Array, mixing: Array, usable: Array, start: int, plane: int, out: Array) -> None:
    channels, depth, height, width = block.shape
    for z in range(depth):
        for y in range(height):
            at = start + z * plane + y * (width + 2)
            inside = usable[at:]
            for feature in range(len(mixing)):
                total = out[feature, at:]
                for channel in range(channels):
                    weight, values = mixing[feature, channel], block[channel, z, y]
                    for x in range(width if weight else 0):
                        added = weight * values[x]
                        total[x] += added if inside[x] else np.float32(0)
