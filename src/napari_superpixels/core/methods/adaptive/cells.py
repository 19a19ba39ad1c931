"""The small cells that merging starts from: one assignment pass of IMSLIC."""

import numpy as np

from ...grid.edges import add_tolls
from ...grid.jit import Array
from ...grid.layout import Grid
from ...grid.sweeps import sweep_cells
from ...image.coarse import block_side, coarsen
from ..call import MethodCall
from ..manifold import contrast_graph, paper_graph, pixel_areas, stretch
from ..seeding import cover_islands, stratified_seeds

_CELLS_A_REGION = 10
_LARGEST_CELL = 250  # pixels, on average
_SMALLEST_CELL = 4
_MANY_CELLS = 100_000
_ROUNDNESS = 0.35  # cells need only keep to edges: merging makes the regions round
_BLUR = 0.7  # σ in blocks, for a colour image's copy of half the size
_COARSE_WIDTH = 5.0  # blocks across a cell, on the grid where seeds are placed
_BOUNDARY_TOLL = 100.0  # for each step on a certain boundary


def oversegment(call: MethodCall, block: int = 1) -> tuple[Array, int]:
    """Flat labels of several cells for each region, and their count. The seeds' cells are first.

    `block` is how many of the image's pixels each of the scene's stands for.
    """
    scene = call.scene
    count = _cell_count(call.count, scene.pixels, block)
    pitch = scene.pitch(count)
    scale = stretch(pitch, _ROUNDNESS)
    coarse = coarsen(scene, block_side(pitch, _COARSE_WIDTH))
    seeds = stratified_seeds(coarse.scene, pixel_areas(coarse.scene, scale, count), count)
    seeds = coarse.to_full(seeds)
    del coarse
    if call.boundaries is not None:
        strengths = _thicken(scene.grid, call.boundaries)
        # A cell that starts on a boundary would spread to both sides of it.
        limit = max(np.sort(strengths[seeds])[call.count - 1], 0.5)
        seeds = seeds[strengths[seeds] <= limit]
    if call.seeds is None:
        seeds = cover_islands(scene, seeds)
    else:
        seeds = np.concatenate([call.seeds, np.setdiff1d(seeds, call.seeds, assume_unique=True)])
    if block > 1:
        sigma = _BLUR * scene.grid.spacing.min() * scene.scaling.colour
        graph = contrast_graph(scene, scale, sigma)
    else:  # where cells are a few pixels wide, a blur would cost them their edges
        graph = paper_graph(scene, scale)
    if call.boundaries is not None:
        add_tolls(graph, strengths * np.float32(_BOUNDARY_TOLL), scene.pool)
    cells = sweep_cells(graph, seeds, pitch)[0]
    del graph
    scene.connect(cells, seeds)
    return cells, len(seeds)


def _thicken(grid: Grid, strengths: Array) -> Array:
    """One pixel thicker, so that no diagonal step slips through a thin line."""
    thick = strengths.copy()
    for face in grid.faces:
        np.maximum(thick[:-face], strengths[face:], out=thick[:-face])
    return thick


def _cell_count(regions: int, pixels: int, block: int) -> int:
    """More than usual where they would be too large to follow edges, fewer where very many."""
    wanted = min(_CELLS_A_REGION * regions, max(_MANY_CELLS, 2 * regions))
    return max(min(max(wanted, pixels * block // _LARGEST_CELL), pixels // _SMALLEST_CELL), regions)
