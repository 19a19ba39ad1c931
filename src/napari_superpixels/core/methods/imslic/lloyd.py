"""IMSLIC's Algorithm 1: seed, then assign pixels and move the seeds until they settle."""

from typing import NamedTuple

import numpy as np

from ...grid.buckets import search_windows
from ...grid.edges import Graph
from ...grid.jit import Array
from ...grid.members import find_members, mean_positions, move_anchors
from ...grid.sweeps import key_labels, sweep_keys
from ...image.coarse import block_side, coarsen
from ...image.scene import Scene
from ..job import Job, Progress, stage
from ..seeding import cover_islands, grid_seeds, random_seeds, stratified_seeds
from .landmarks import landmark_centroids
from .manifold import COARSE_WIDTH, pixel_areas, pixel_graph, stretch
from .windows import search_boxes

_FINAL_ROUNDS = 2  # of sweeps; more change a few pixels, and not the error
_SETTLED = 0.02  # the paper's ε: the seeds' mean shift, in region widths


class Variant(NamedTuple):
    init: str
    centroid: str
    search: str


def tessellate(job: Job, variant: Variant, report: Progress) -> Array:
    """Flat labels of the geodesic centroidal Voronoi cells."""
    scene = job.scene
    pitch = scene.pitch(job.count)
    scale = stretch(pitch, job.roundness)

    side = block_side(pitch, COARSE_WIDTH) if variant.search == "global" else 0
    coarse = coarsen(scene, side, apart=job.seeds)
    areas = pixel_areas(coarse.scene, scale, job.count)
    if job.seeds is None:
        seeds = _first_seeds(job, coarse.scene, areas, variant.init)
        seeds = cover_islands(coarse.scene, seeds)
    else:
        seeds = coarse.from_full(job.seeds)
    if job.max_num_iter > 1:
        seeds = _settle(job, coarse.scene, areas, seeds, pitch, variant, stage(report, 0, 0.6))

    seeds = cover_islands(scene, coarse.to_full(seeds))
    if job.seeds is not None and job.max_num_iter == 1:
        seeds = job.seeds
    del coarse
    windows = search_boxes(scene.grid, areas, seeds, pitch) if variant.search == "window" else None
    del areas
    labels = _assign(scene, pixel_graph(scene, scale), seeds, pitch, windows, _FINAL_ROUNDS)
    report(0.9)
    scene.connect(labels, seeds)
    return labels


def _first_seeds(job: Job, scene: Scene, areas: Array, init: str) -> Array:
    if init == "random":
        return random_seeds(areas, job.count, np.random.default_rng(job.rng))
    if init == "grid":
        return grid_seeds(scene, job.count)
    return stratified_seeds(scene, areas, job.count)


def _settle(
    job: Job,
    scene: Scene,
    areas: Array,
    seeds: Array,
    pitch: float,
    variant: Variant,
    report: Progress,
) -> Array:
    """All iterations but the last, which only assigns."""
    grid, pool = scene.grid, scene.pool
    graph = pixel_graph(scene, stretch(pitch, job.roundness))
    for iteration in range(1, job.max_num_iter):
        windows = search_boxes(grid, areas, seeds, pitch) if variant.search == "window" else None
        labels = _assign(scene, graph, seeds, pitch, windows, rounds=1)
        members = find_members(grid, labels, len(seeds) + 1, pool)
        members = members._replace(first=members.first[:-1])  # without the unreached pixels
        means = mean_positions(grid, members, areas, pool)
        moved = move_anchors(grid, labels, members, scene.islands, means, seeds, pool)
        if variant.centroid == "lmds":
            central, trusted = landmark_centroids(graph, labels, members, areas, seeds, pool)
            if len(scene.islands):
                trusted &= scene.islands[central] == scene.islands[seeds]
            moved = np.where(trusted, central, moved)
        shift = grid.mean_length(grid.coordinates(moved) - grid.coordinates(seeds))
        seeds = moved
        report(iteration / job.max_num_iter)
        if shift <= _SETTLED * pitch:
            break
    return seeds


def _assign(
    scene: Scene, graph: Graph, seeds: Array, pitch: float, windows: Array | None, rounds: int
) -> Array:
    if windows is None:
        keys = sweep_keys(graph, seeds, pitch, rounds, scene.pool)
    else:
        keys = search_windows(graph, scene.usable, seeds, windows, scene.pool)
    del graph
    return key_labels(keys, scene.usable, scene.pool)
