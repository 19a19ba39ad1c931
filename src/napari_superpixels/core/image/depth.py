"""Depth as a feature that holds only the steps between surfaces.

The local slope is taken out of the differences between neighbours, and what is left is summed up
again. So a plane is level however it is tilted. Where depth is unknown, there are no differences.
"""

import numpy as np
import scipy

from ..grid.blur import Blur
from ..grid.edges import EdgeMetric, PixelGraph
from ..grid.layout import Grid
from ..grid.pool import Pool
from ..grid.sweeps import sweep_cells
from ..typing import Array

# Lengths are in pixels. Rises are in the units of the features, from one pixel to the next.
_STRIDE = 4  # between the pixels that slopes are measured from
_SLOPE_SIGMA = 10.0  # a slope is a mean over this distance,
_OFF_SLOPE = 2.0  # in which a rise that differs by this much counts half
_FAINT_STEP = 0.7  # less is noise, or the stairs of a rounded depth
_SURE_STEP = 8.0  # more is no surer a border
_STEP_GAIN = 3.5
_FADING = 200.0  # a step is forgotten over this distance
_REACH = 12.0  # a surface goes on this far into a hole, and fades out over as much again
_HOLE_METRIC = EdgeMetric(stretch=0.3, contrast=2.8, blur=Blur(1.0, 0.1))


def is_known(depth: Array) -> Array:
    """False in holes: at 0, where not finite, and at the highest value of an integer type."""
    top = np.iinfo(depth.dtype).max if depth.dtype.kind in "iu" else np.inf
    return (depth > 0) & (depth < top)


def log_depth(depth: Array) -> Array:
    """ln(depth), which is not finite at 0 or NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(depth, dtype=float)


def known_log_depth(depth: Array) -> Array:
    """ln(depth) as float32, and NaN in all holes."""
    logarithms = np.full(depth.shape, np.nan, np.float32)
    precision = np.result_type(depth.dtype, np.float32)
    return np.log(depth, out=logarithms, where=is_known(depth), dtype=precision)


def depth_steps(grid: Grid, heights: Array, colours: Array, usable: Array, pool: Pool) -> Array:
    """The feature, from (z, y, x) `heights`: ln(depth) in the features' units, and NaN in holes.

    `colours` are the image's flat features. `heights` is overwritten.
    """
    axes = [axis for axis in range(3) if grid.shape[axis] > 1]
    slopes = {axis: _slopes(heights, axis) for axis in axes}
    trust = _bridge_holes(grid, heights, slopes, colours, usable, pool)
    steps = {}
    for axis in axes:
        before, after = _neighbours(axis)
        steps[axis] = np.zeros_like(heights)
        rises = heights[after] - heights[before] - slopes[axis][before]
        np.multiply(rises, np.minimum(trust[before], trust[after]), out=steps[axis][before])
    del slopes, trust
    squares = sum(step**2 for step in steps.values())
    gains = _STEP_GAIN * squares / (squares + _FAINT_STEP**2) / (1 + squares / _SURE_STEP**2) ** 0.5
    divergence = np.zeros_like(heights)
    for axis, step in steps.items():
        before, after = _neighbours(axis)
        step *= gains
        divergence += step
        divergence[after] -= step[before]
    return _integrate(divergence, axes)


def _neighbours(axis: int) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """The pixels that have a next one along an axis, and those next ones."""
    whole = (slice(None),) * axis
    return (*whole, slice(-1)), (*whole, slice(1, None))


def _slopes(heights: Array, axis: int) -> Array:
    """The usual rise along an axis around each pixel, in which steps and holes have no say."""
    sparse = heights[::_STRIDE, ::_STRIDE, ::_STRIDE]
    rises = np.diff(sparse, axis=axis, append=np.float32(np.nan)) / _STRIDE
    known = np.isfinite(rises).astype(np.float32)
    rises, weights = np.nan_to_num(rises), known
    sigmas = [_SLOPE_SIGMA / _STRIDE if length > 1 else 0 for length in rises.shape]
    for _ in range(3):
        sums, totals = (
            scipy.ndimage.gaussian_filter(x, sigmas) for x in (rises * weights, weights)
        )
        slopes = sums / (totals + 1e-12)
        weights = known / (1 + ((rises - slopes) / _OFF_SLOPE) ** 2)
    for along in (2, 1, 0):
        slopes = slopes.take(np.arange(heights.shape[along]) // _STRIDE, along)
    return slopes


def _bridge_holes(
    grid: Grid, heights: Array, slopes: dict[int, Array], colours: Array, usable: Array, pool: Pool
) -> Array:
    """Carry each surface a little way into holes, in place, and return how far to trust each pixel.

    A narrow hole often hides a step. The surfaces on its sides meet where the colour changes.
    """
    known = np.isfinite(heights)
    trust = known.astype(np.float32)
    heights[~known] = 0
    holes = usable & ~grid.embed(known, bool)
    beside_holes = np.zeros_like(holes)
    for face in grid.faces:
        beside_holes[face:] |= holes[:-face]
        beside_holes[:-face] |= holes[face:]
    rim = np.flatnonzero(beside_holes & usable & ~holes)
    if not len(rim):
        return trust
    graph = PixelGraph(grid, colours, usable, _HOLE_METRIC, pool)
    nearest = sweep_cells(graph, rim, 2 * _REACH, rounds=2)[0]
    pixels = np.flatnonzero(holes & (nearest <= len(rim)))
    places = (grid.coordinates(pixels) - grid.border).T
    sources = (grid.coordinates(rim) - grid.border).T[:, nearest[pixels] - 1]
    distances = np.sqrt(((places - sources) ** 2).sum(axis=0))
    near = distances < 2 * _REACH
    places, sources = places[:, near], sources[:, near]
    carried = heights[*sources]
    for axis, slope in slopes.items():
        carried += slope[*sources] * (places[axis] - sources[axis])
        slope[*places] = slope[*sources]
    heights[*places] = carried
    trust[*places] = np.minimum(2 - distances[near] / _REACH, 1)
    return trust


def _integrate(divergence: Array, axes: list[int]) -> Array:
    """The map whose differences fit the steps best: a screened Poisson equation, by cosines."""
    spectrum = scipy.fft.dctn(divergence, axes=axes, overwrite_x=True)
    curvatures = np.meshgrid(
        *(2 * np.cos(np.pi * np.arange(n, dtype=np.float32) / n) - 2 for n in divergence.shape),
        indexing="ij",
        sparse=True,
    )
    spectrum /= sum(curvatures) - _FADING**-2
    return scipy.fft.idctn(spectrum, axes=axes, overwrite_x=True)
