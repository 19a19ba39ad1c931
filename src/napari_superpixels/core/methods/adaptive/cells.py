"""The small cells that merging starts from: one assignment pass of IMSLIC."""

import numpy as np

from ...grid.edges import add_tolls
from ...grid.jit import Array
from ...grid.layout import Grid
from ...grid.sweeps import key_labels, sweep_keys
from ...image.coarse import block_side, coarsen
from ..imslic.manifold import pixel_areas, pixel_graph, stretch
from ..job import Job
from ..seeding import cover_islands, stratified_seeds

_CELLS_A_REGION = 10
_LARGEST_CELL = 250  # pixels, on average
_SMALLEST_CELL = 4
_MANY_CELLS = 100_000
_ROUNDNESS = 0.2  # cells need only keep to edges: merging makes the regions round
_COARSE_WIDTH = 5.0  # blocks across a cell, on the grid where seeds are placed
_BOUNDARY_TOLL = 100.0  # for each step on a certain boundary


def oversegment(job: Job) -> tuple[Array, int]:
    """Flat labels of several cells for each region, and their count. The seeds' cells are first."""
    scene = job.scene
    count = _cell_count(job.count, scene.pixels)
    pitch = scene.pitch(count)
    scale = stretch(pitch, _ROUNDNESS)
    coarse = coarsen(scene, block_side(pitch, _COARSE_WIDTH))
    seeds = stratified_seeds(coarse.scene, pixel_areas(coarse.scene, scale, count), count)
    seeds = coarse.to_full(seeds)
    del coarse
    if job.boundaries is not None:
        strengths = _thicken(scene.grid, job.boundaries)
        # A cell that starts on a boundary would spread to both sides of it.
        limit = max(np.sort(strengths[seeds])[job.count - 1], 0.5)
        seeds = seeds[strengths[seeds] <= limit]
    if job.seeds is None:
        seeds = cover_islands(scene, seeds)
    else:
        seeds = np.concatenate([job.seeds, np.setdiff1d(seeds, job.seeds, assume_unique=True)])
    graph = pixel_graph(scene, scale)
    if job.boundaries is not None:
        add_tolls(graph, strengths * np.float32(_BOUNDARY_TOLL), scene.pool)
    keys = sweep_keys(graph, seeds, pitch, 1, scene.pool)
    del graph
    cells = key_labels(keys, scene.usable, scene.pool)
    del keys
    scene.connect(cells, seeds)
    return cells, len(seeds)


def _thicken(grid: Grid, strengths: Array) -> Array:
    """One pixel thicker, so that no diagonal step slips through a thin line."""
    thick = strengths.copy()
    for face in grid.faces:
        np.maximum(thick[:-face], strengths[face:], out=thick[:-face])
    return thick


def _cell_count(regions: int, pixels: int) -> int:
    """Ten a region: more where they would be too large to follow edges, fewer where very many."""
    wanted = min(_CELLS_A_REGION * regions, max(_MANY_CELLS, 2 * regions))
    return max(min(max(wanted, pixels // _LARGEST_CELL), pixels // _SMALLEST_CELL), regions)
