"""IMSLIC's stretching map Φ (Eq. 4), and the areas and edge lengths that it gives (§3, §5.3)."""

import math

import numpy as np

from ..grid.blur import Blur, blur_taps
from ..grid.derivatives import area_elements
from ..grid.edges import EdgeMetric, PixelGraph
from ..image.scene import Scene
from ..typing import Array

_STRETCH = 12.0  # the width of an average region counts as this much difference in the features
_LARGEST_SHARE = 0.1  # of a region's area, for one pixel
_DETOUR = 0.8  # a shortest path avoids the rest of the usual texture
_CONTRAST = 2.8  # a difference between neighbours counts for less below this, and for more above
_BLUR = 0.058  # σ in region widths,
_MOST_BLUR = (2.5, 1.1)  # up to this many pixels in 2-D and in 3-D
_SHARP = 0.1  # this share is not blurred, so that a crisp edge stays on its pixel
_SAMPLES = 2048
COARSE_WIDTH = 6.0  # blocks across an average region, on the grid where centres settle


def stretch(pitch: float, roundness: float) -> float:
    """λ₁ / λ₂: how far a unit of position counts, in units of the features."""
    return _STRETCH * roundness / pitch


def pixel_areas(scene: Scene, stretch: float, count: int) -> Array:
    """Each pixel's area on the manifold, capped so that no pixel outweighs a region."""
    areas = area_elements(scene.grid, scene.features, scene.usable, stretch, scene.pool)
    cap = max(_LARGEST_SHARE * float(areas.sum()) / count, 1)
    return np.minimum(areas, np.float32(cap), out=areas)


def paper_graph(scene: Scene, stretch: float) -> PixelGraph:
    """The 8- or 26-neighbour graph, with edge lengths ‖Φ(p) − Φ(q)‖."""
    return _graph(scene, EdgeMetric(stretch))


def contrast_graph(scene: Scene, stretch: float, sigma: float) -> PixelGraph:
    """The graph in which differences count by their squares, after a blur of this σ.

    In the paper's, a path through faint texture soon grows as long as one across an edge.
    """
    return _graph(scene, EdgeMetric(stretch, _CONTRAST, Blur(sigma, _SHARP)))


def blur_sigma(scene: Scene, pitch: float) -> float:
    """The blur that suits regions of this width."""
    return min(_BLUR * pitch, _MOST_BLUR[scene.grid.ndim - 2])


def _graph(scene: Scene, metric: EdgeMetric) -> PixelGraph:
    if not scene.grid.is_isotropic:
        metric = metric._replace(extras=_skipped_texture(scene, metric))
    return PixelGraph(scene.grid, scene.features, scene.usable, metric, scene.pool)


def _skipped_texture(scene: Scene, metric: EdgeMetric) -> Array | float:
    """For each move, the texture that a path as long in fine steps would have had to cross.

    Without it, a step between thick slices is a short cut, and regions grow into ragged columns.
    """
    grid, stretch = scene.grid, metric.stretch
    axis = 3 - grid.ndim + int(grid.spacing[-grid.ndim :].argmin())
    fine, step = grid.spacing[axis], grid.strides[axis]
    skipped = np.linalg.norm(grid.moves * (grid.spacing / fine), axis=1)
    skipped -= np.linalg.norm(grid.moves, axis=1)
    wanted = min(_SAMPLES * grid.size // scene.pixels, 100 * _SAMPLES, grid.size)
    here = np.random.default_rng(0).integers(grid.first, grid.last, wanted)
    here = here[scene.usable[here] & scene.usable[here + step]]
    if not len(here):
        return 0
    rise = np.linalg.norm(scene.features[:, here + step] - scene.features[:, here], axis=0)
    if metric.contrast:
        left = math.prod(float(taps.max() / taps.sum()) for taps in blur_taps(metric.blur, grid))
        return skipped * _DETOUR * left * np.median(rise) ** 2 / metric.contrast
    return skipped * _DETOUR * (np.hypot(np.median(rise), stretch * fine) - stretch * fine)
