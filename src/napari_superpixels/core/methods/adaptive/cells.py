"""The small cells that merging starts from: one assignment pass of IMSLIC."""

from typing import NamedTuple

import numpy as np

from ...grid.connectivity import label_pieces
from ...grid.edges import PixelGraph, add_tolls
from ...grid.pool import Pool
from ...grid.sweeps import sweep_cells
from ...image.boundaries import WALL
from ...image.coarse import block_side, coarsen
from ...typing import Array
from ..call import SMALL_REGION, MethodCall
from ..manifold import contrast_graph, pixel_areas, stretch
from ..seeding import stratified_seeds
from .gaussians import region_moments

# Cells for each region. Those of blocks are cleaner, and small regions have little to choose from.
_CELLS_A_REGION, _IN_BLOCKS, _IN_SMALL_REGIONS = 10, {2: 8, 3: 3}, 1.5
_LARGEST_CELL = {2: 250, 3: 700}  # pixels on average, by dimensions
_SMALLEST_CELL = 4
_MANY_CELLS = 100_000
_MOST_PIECES = 4  # for each cell; a fine pattern shatters them into more than are worth merging
_ROUNDNESS = {2: 0.4, 3: 0.2}  # cells need only keep to edges: merging makes regions round
_COARSE_WIDTH = 5.0  # blocks across a cell, on the grid where seeds are placed
_TOLL = 300.0  # for each step, times the boundary's strength


class Tessellation(NamedTuple):
    """Cells, or the regions that they were merged into."""

    labels: Array  # flat
    moments: Array  # a row for each label from 0

    @property
    def total(self) -> int:
        """How many labels there are."""
        return len(self.moments) - 1


def oversegment(call: MethodCall, block: int = 1, most: float = _CELLS_A_REGION) -> Tessellation:
    """Several connected cells for each region. Each of the caller's seeds has a cell of its own.

    `block` is how many of the image's pixels each of the scene's stands for. `most` limits the
    cells for each region, unless they would be very large.
    """
    scene = call.scene
    count = _cell_count(call, block, most)
    pitch = scene.pitch(count)
    scale = stretch(pitch, _ROUNDNESS[scene.grid.ndim])
    coarse = coarsen(scene, block_side(pitch, _COARSE_WIDTH))
    seeds = stratified_seeds(coarse.scene, pixel_areas(coarse.scene, scale, count), count)
    seeds = coarse.to_full(seeds)
    del coarse
    graph = contrast_graph(scene, scale, sigma=0)  # a blur would cost narrow cells their edges
    if call.boundaries is not None:
        _add_boundaries(graph, call.boundaries, scene.pool)
        clear = seeds[call.boundaries[seeds] < WALL]  # from a wall, a cell would spread both ways
        seeds = clear if len(clear) >= call.count else seeds
    if call.seeds is not None:
        seeds = np.union1d(call.seeds, seeds)
    cells = sweep_cells(graph, seeds, pitch)[0]
    del graph
    # A stray piece becomes a cell too, as does an island with no seed. Merging finds them homes.
    origins = label_pieces(scene.grid, cells, len(seeds) + 1, scene.pool)
    is_open = scene.n_islands == 1 and call.boundaries is None
    if is_open and len(origins) > _MOST_PIECES * len(seeds):
        cells = np.append(0, origins).astype(np.int32).take(cells)
        scene.connect(cells, seeds)
        return Tessellation(cells, region_moments(scene, cells, len(seeds)))
    return Tessellation(cells, region_moments(scene, cells, len(origins)))


def _add_boundaries(graph: PixelGraph, strengths: Array, pool: Pool) -> None:
    """Charge tolls, and bar diagonal steps beside a wall, which could slip through a thin one."""
    grid, walls = graph.grid, np.flatnonzero(strengths == WALL)
    tolls = strengths * np.float32(_TOLL)
    tolls[walls] = np.inf  # as long as an edge can be
    add_tolls(graph, tolls, pool)
    lengths = graph.keep()
    diagonals = np.flatnonzero(np.abs(grid.moves).sum(axis=1) > 1)
    for offset in (*grid.offsets, *-grid.offsets):
        lengths[np.ix_(diagonals, walls + offset)] = np.iinfo(lengths.dtype).max


def _cell_count(call: MethodCall, block: int, most: float) -> int:
    """More than usual where they would be too large to follow edges, fewer where very many."""
    regions, pixels, ndim = call.count, call.scene.pixels, call.scene.grid.ndim
    if block > 1 or pixels < SMALL_REGION * regions:
        most = _IN_BLOCKS[ndim] if block > 1 else _IN_SMALL_REGIONS
    wanted = min(int(most * regions), max(_MANY_CELLS, 2 * regions))
    wanted = max(wanted, pixels * block // _LARGEST_CELL[ndim])
    return max(min(wanted, pixels // _SMALLEST_CELL), regions)
