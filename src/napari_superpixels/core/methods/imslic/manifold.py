"""The stretching map Φ (Eq. 4), and the areas and edge lengths that it gives (§3, §5.3)."""

import numpy as np

from ...grid.derivatives import area_elements
from ...grid.edges import Graph, build_graph
from ...grid.jit import Array
from ...image.scene import Scene

_STRETCH = 12.0  # the width of an average region counts as this much difference in the features
_LARGEST_SHARE = 0.1  # of a region's area, for one pixel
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
    return build_graph(scene.grid, scene.features, scene.usable, stretch, scene.pool)
