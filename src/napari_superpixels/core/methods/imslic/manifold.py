"""The stretching map Φ (Eq. 4), and the areas and edge lengths that it gives (§3, §5.3)."""

import numpy as np

from ...grid.derivatives import area_elements
from ...grid.edges import Graph, build_graph
from ...grid.jit import Array
from ...image.scene import Scene

T = dict(m=20.0, cap=0.25, side=7.5, r=1, R=2, eps=0.02, am=1.0, cm=1.0)


def stretch(pitch: float, roundness: float) -> float:
    """λ₁ / λ₂: how far a unit of position counts, in units of the features."""
    return T["m"] * roundness / pitch


def pixel_areas(scene: Scene, stretch: float, count: int) -> Array:
    """Each pixel's area on the manifold, capped so that no pixel outweighs a region."""
    areas = area_elements(scene.grid, scene.features, scene.usable, stretch * T["am"], scene.pool)
    cap = max(T["cap"] * float(areas.sum()) / count, 1)
    return np.minimum(areas, np.float32(cap), out=areas)


def pixel_graph(scene: Scene, stretch: float) -> Graph:
    """The 8- or 26-neighbour graph, with edge lengths measured on the manifold."""
    return build_graph(scene.grid, scene.features, scene.usable, stretch, scene.pool)
