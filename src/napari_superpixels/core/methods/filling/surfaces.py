"""Superpixels of the known depth, each with a plane and a Gaussian of its colours."""

from typing import NamedTuple

import numpy as np

from ...grid.connectivity import label_pieces
from ...grid.edges import EdgeMetric, PixelGraph
from ...grid.jit import kernel
from ...grid.sweeps import sweep_cells
from ...image.scene import Scene
from ...typing import Array
from ..adaptive.gaussians import fit_models, region_moments

_PITCH = 14  # pixels across a surface
_METRIC = EdgeMetric(stretch=0.5, contrast=2.8)
_DEPTH_GAIN = 600.0  # from ln(depth) to the units of the features
_COLOUR_RIDGE = 4.0  # added to each variance
_SLOPE_RIDGE = 0.1  # in squared pixels: keeps a plane level across a line of pixels
_OFF_PLANE = 0.01  # of the depth: a pixel that is further off has little say in the second fit
_SMOOTH = 0.002  # of the depth: a surface is no more trusted for being flatter than this
_NARROWNESS, _FLATNESS = 0.2, 0.6  # the powers by which few colours, and a good plane, earn trust


class Surfaces(NamedTuple):
    """All but `labels` have a row for each label."""

    labels: Array  # flat; 0 in holes
    slopes: Array  # of 1 / depth, along y and x
    colours: Array  # from `fit_models`
    trust: Array


def find_surfaces(scene: Scene, nearness: Array) -> Surfaces:
    """The surfaces of flat 1 / depth, which is 0 in holes."""
    grid, known = scene.grid, nearness > 0
    heights = np.log(nearness, out=grid.zeros(np.float32), where=known)
    features = np.vstack([scene.features, heights * np.float32(_DEPTH_GAIN)])
    is_seed = grid.zeros(np.bool_)
    grid.inner(is_seed)[:, _PITCH // 2 :: _PITCH, _PITCH // 2 :: _PITCH] = True
    seeds = np.flatnonzero(is_seed & known)
    labels = sweep_cells(PixelGraph(grid, features, known, _METRIC, scene.pool), seeds, _PITCH)[0]
    count = len(label_pieces(grid, labels, len(seeds) + 1, scene.pool))

    moments = region_moments(scene, labels, count)
    colours = fit_models(moments, len(scene.features), _COLOUR_RIDGE, scene.pool)
    planes = np.zeros((count + 1, 3))
    for tolerance in (np.inf, _OFF_PLANE):
        sums = np.zeros((count + 1, 10))
        _sum_planes(labels[: grid.end].reshape(-1, grid.row), nearness, planes, tolerance, sums)
        planes[1:], roughness = _solve_planes(sums[1:])
    trust = np.exp(-_NARROWNESS * colours[1:, 0]) * (roughness + _SMOOTH) ** -_FLATNESS
    return Surfaces(labels, planes[:, :2].copy(), colours, np.append(0, trust))


def _solve_planes(sums: Array) -> tuple[Array, Array]:
    """Each plane, as its slopes and its value at the origin, and its pixels' relative misfit."""
    weight = sums[:, 0]
    y, x, value, yy, yx, xx, y_value, x_value, squares = sums[:, 1:].T / weight
    yy, yx, xx = yy - y * y, yx - y * x, xx - x * x
    yy, xx = yy + _SLOPE_RIDGE / weight, xx + _SLOPE_RIDGE / weight
    y_value, x_value = y_value - y * value, x_value - x * value
    along_y = (y_value * xx - x_value * yx) / (yy * xx - yx * yx)
    along_x = (x_value * yy - y_value * yx) / (yy * xx - yx * yx)
    variance = squares - value * value - along_y * y_value - along_x * x_value
    planes = np.column_stack([along_y, along_x, value - along_y * y - along_x * x])
    return planes, np.sqrt(np.maximum(variance, 0)) / value


@kernel
def _sum_planes(
    labels: Array, nearness: Array, planes: Array, tolerance: float, sums: Array
) -> None:
    """Sums for least squares, with less weight on pixels that lie off their label's plane."""
    height, row = labels.shape
    for y in range(height):
        for x in range(row):
            label = np.uint32(labels[y, x])
            if label == 0:
                continue
            value, plane, total = nearness[np.uint64(y * row + x)], planes[label], sums[label]
            misfit = (plane[0] * y + plane[1] * x + plane[2] - value) / (tolerance * value)
            weight = 1 / (1 + misfit * misfit) ** 2
            u, v = float(y), float(x)
            terms = 1.0, u, v, value, u * u, u * v, v * v, u * value, v * value, value * value
            for column in range(10):
                total[column] += weight * terms[column]
