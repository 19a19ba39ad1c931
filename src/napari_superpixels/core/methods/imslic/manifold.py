"""The stretching map Φ (Eq. 4), and the areas and edge lengths that it gives (§3, §5.3)."""

import numpy as np

from ...grid.derivatives import area_elements
from ...grid.edges import Graph, build_graph
from ...grid.jit import Array
from ...image.scene import Scene

_STRETCH = 12.0  # the width of an average region counts as this much difference in the features
_LARGEST_SHARE = 0.1  # of a region's area, for one pixel
_DETOUR = 0.8  # a shortest path avoids the rest of the usual texture
_SAMPLES = 2048
COARSE_WIDTH = 7.5  # blocks across an average region, on the grid where centres settle


def stretch(pitch: float, roundness: float) -> float:
    """λ₁ / λ₂: how far a unit of position counts, in units of the features."""
    return _STRETCH * roundness / pitch


def pixel_areas(scene: Scene, stretch: float, count: int) -> Array:
    """Each pixel's area on the manifold, capped so that no pixel outweighs a region."""
    areas = area_elements(scene.grid, scene.features, scene.usable, stretch, scene.pool)
    cap = max(_LARGEST_SHARE * float(areas.sum()) / count, 1)
    return np.minimum(areas, np.float32(cap), out=areas)


def pixel_graph(scene: Scene, stretch: float) -> Graph:
    """The 8- or 26-neighbour graph, with edge lengths measured on the manifold."""
    extras = _skipped_texture(scene, stretch)
    return build_graph(scene.grid, scene.features, scene.usable, stretch, scene.pool, extras)


def _skipped_texture(scene: Scene, stretch: float) -> Array | float:
    """For each move, the texture that a path as long in fine steps would have had to cross.

    Without it, a step between thick slices is a short cut, and regions grow into ragged columns.
    """
    grid = scene.grid
    axis = 3 - grid.ndim + int(grid.spacing[-grid.ndim :].argmin())
    fine, step = grid.spacing[axis], grid.strides[axis]
    skipped = np.linalg.norm(grid.moves * (grid.spacing / fine), axis=1)
    skipped -= np.linalg.norm(grid.moves, axis=1)
    if not skipped.any():
        return 0
    wanted = min(_SAMPLES * grid.size // scene.pixels, 100 * _SAMPLES, grid.size)
    here = np.random.default_rng(0).integers(grid.first, grid.last, wanted)
    here = here[scene.usable[here] & scene.usable[here + step]]
    if not len(here):
        return 0
    rise = np.linalg.norm(scene.features[:, here + step] - scene.features[:, here], axis=0)
    return skipped * _DETOUR * (np.hypot(np.median(rise), stretch * fine) - stretch * fine)
