"""IMSLIC's Algorithm 1: seed, then assign pixels and move the seeds until they settle."""

from typing import NamedTuple

import numpy as np

from ...grid.centres import mean_positions, move_anchors
from ...grid.edges import PixelGraph
from ...grid.jit import kernel
from ...grid.lanes import LANES, cast, load, spread, steps, total, where
from ...grid.layout import Grid
from ...grid.sweeps import search_boxes, sweep_cells
from ...image.coarse import block_side, coarsen
from ...image.scene import Scene
from ...progress import Progress, stage
from ...typing import Array
from ..call import MethodCall
from ..manifold import COARSE_WIDTH, blur_sigma, contrast_graph, paper_graph, pixel_areas, stretch
from ..seeding import cover_islands, grid_seeds, random_seeds, stratified_seeds
from .landmarks import landmark_centroids

_SETTLED = 0.03  # the paper's ε: the seeds' mean shift, in region widths
# Seeds creep in Lloyd's iterations. On blocks this wide or wider, the first moves go further than
# to the centroid, which saves half of the iterations. What is left then is a block's jitter.
_WIDE_BLOCK, _STRIDES, _SETTLED_ON_BLOCKS = 4, (1.6, 1.5), 0.1
_NO_AREAS = np.zeros(0, np.float32)  # where no seed is placed or moved, and no window is sized


class Variant(NamedTuple):
    init: str
    centroid: str
    search: str

    @property
    def as_published(self) -> bool:
        """The paper's windows and landmarks rest on its features and lengths, and so keep them."""
        return self.search == "window" or self.centroid == "lmds"

    def graph(self, scene: Scene, stretch: float, sigma: float) -> PixelGraph:
        """The pixel graph that this variant searches."""
        if self.as_published:
            return paper_graph(scene, stretch)
        return contrast_graph(scene, stretch, sigma)

    def assign(
        self, graph: PixelGraph, areas: Array, seeds: Array, pitch: float, rounds: int = 1
    ) -> tuple[Array, Array]:
        """Each pixel's nearest seed, and its distance from that."""
        if self.search == "global":
            return sweep_cells(graph, seeds, pitch, rounds)
        windows = search_windows(graph.grid, areas, seeds, pitch)
        return search_boxes(graph, graph.usable.astype(np.int32), seeds, windows)


def tessellate(call: MethodCall, variant: Variant, report: Progress) -> Array:
    """Flat labels of the geodesic centroidal Voronoi cells."""
    scene = call.scene
    pitch = scene.pitch(call.count)
    scale = stretch(pitch, call.roundness)

    side = block_side(pitch, COARSE_WIDTH) if variant.search == "global" else 0
    are_fixed = call.seeds is not None and call.max_num_iter == 1
    coarse = coarsen(scene, 0 if are_fixed else side, apart=call.seeds)
    areas = _NO_AREAS if are_fixed and side else pixel_areas(coarse.scene, scale, call.count)
    if call.seeds is None:
        seeds = _first_seeds(call, coarse.scene, areas, variant.init)
        seeds = cover_islands(coarse.scene, seeds)
    else:
        seeds = coarse.from_full(call.seeds)
    sigma, graph = blur_sigma(scene, pitch), None
    if call.max_num_iter > 1:
        graph = variant.graph(coarse.scene, scale, sigma)
        seeds = _settle(call, coarse.scene, graph, areas, seeds, variant, stage(report, 0, 0.6))

    seeds = cover_islands(scene, coarse.to_full(seeds))
    if graph is None or coarse.scene is not scene:
        graph = variant.graph(scene, scale, sigma)
    del coarse
    # A second round pays where paths have more ways to turn, or seeds are not in the middle.
    rounds = 2 if scene.grid.ndim == 3 or call.max_num_iter == 1 else 1
    labels = variant.assign(graph, areas, seeds, pitch, rounds)[0]
    del graph, areas
    report(0.9)
    scene.connect(labels, seeds)
    return labels


def _first_seeds(call: MethodCall, scene: Scene, areas: Array, init: str) -> Array:
    if init == "random":
        return random_seeds(areas, call.count, np.random.default_rng(call.rng))
    if init == "grid":
        return grid_seeds(scene, call.count)
    return stratified_seeds(scene, areas, call.count)


def _settle(
    call: MethodCall,
    scene: Scene,
    graph: PixelGraph,
    areas: Array,
    seeds: Array,
    variant: Variant,
    report: Progress,
) -> Array:
    """All iterations but the last, which only assigns."""
    grid, pitch = scene.grid, call.scene.pitch(call.count)
    strides, settled = [], _SETTLED
    if min(grid.face_steps.tolist()) >= _WIDE_BLOCK and not variant.as_published:
        strides, settled = list(_STRIDES), _SETTLED_ON_BLOCKS
    graph.keep()
    for iteration in range(1, call.max_num_iter):
        labels, distances = variant.assign(graph, areas, seeds, pitch)
        means = mean_positions(grid, labels, areas, len(seeds))
        stride = strides.pop(0) if strides else 1.0
        moved, shift = move_anchors(grid, labels, scene.islands, means, seeds, stride)
        if variant.centroid == "lmds":
            central, trusted = landmark_centroids(graph, labels, distances, areas, seeds)
            if len(scene.islands):
                trusted &= scene.islands[central] == scene.islands[seeds]
            moved = np.where(trusted, central, moved)
            shift = grid.mean_length(grid.coordinates(moved) - grid.coordinates(seeds))
        seeds = moved
        report(iteration / call.max_num_iter)
        if shift <= settled * pitch:
            break
    return seeds


def search_windows(grid: Grid, areas: Array, seeds: Array, pitch: float) -> Array:
    """Each seed's 2λS window (§5.2), as (n, 2, 3) bounds: about four (or eight) cells' area."""
    guess = _boxes(grid, seeds, np.full(len(seeds), pitch))
    found = np.empty(len(seeds))
    _mean_areas(areas, grid.strides, guess, found)
    # The paper leaves open what lies past the frame or the mask: count it as more of the same.
    found *= np.prod(np.clip(2 * pitch / grid.spacing, 1, grid.shape))
    axes = max(int((grid.spacing * grid.shape > pitch).sum()), 1)
    wanted = 2**axes * areas.sum(dtype=float) / len(seeds)
    return _boxes(grid, seeds, pitch * (wanted / found) ** (1 / axes))


def _boxes(grid: Grid, seeds: Array, half_sides: Array) -> Array:
    return grid.boxes(seeds, np.maximum(half_sides[:, None] / grid.spacing, 1).astype(np.int64))


@kernel
def _mean_areas(areas: Array, strides: Array, boxes: Array, means: Array) -> None:
    """The mean area of the usable pixels in each box."""
    for k in range(len(boxes)):
        (z0, y0, x0), (z1, y1, x1) = boxes[k, 0], boxes[k, 1]
        sums = pixels = spread(np.float32(0))
        for z in range(z0, z1):
            for y in range(y0, y1):
                for x in range(x0, x1, LANES):
                    p = z * strides[0] + y * strides[1] + x
                    found = where(steps() < x1 - x, load(areas, p), 0)
                    sums, pixels = sums + found, pixels + cast(found > 0, np.float32)
        means[k] = total(sums) / total(pixels)
