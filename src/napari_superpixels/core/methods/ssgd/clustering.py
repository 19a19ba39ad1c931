"""SSGD's Table 1: seed, filter, assign and update in turn, and join the orphans."""

import numpy as np

from ...grid.jit import Array
from ...image.coarse import coarsen
from ...image.scene import Scene
from ..job import Job, Progress, stage
from ..seeding import cover_islands, grid_seeds
from .assignment import Centres, T, Weights, assign, gradient_map, search_windows
from .texture import Filter, smooth_texture
from .update import centres_at, update_centres


def first_pixels(job: Job, pitch: float) -> Array:
    """The caller's seeds, or a grid of them."""
    if job.seeds is not None:
        return job.seeds
    coarse = coarsen(job.scene, pitch / T["sside"])
    return cover_islands(job.scene, coarse.to_full(grid_seeds(coarse.scene, job.count)))


def cluster(job: Job, texture: Filter, euclidean_weight: float, report: Progress) -> Array:
    """Flat labels of the connected clusters."""
    pitch = job.scene.pitch(job.count)
    scale = T["sm"] * job.roundness / pitch
    weights = Weights(scale * euclidean_weight, scale * (1 - euclidean_weight))
    pixels = first_pixels(job, pitch)
    scene = smooth_texture(job.scene, search_windows(job.scene.grid, pixels, pitch), texture)
    report(0.2)

    centres = centres_at(scene, pixels)
    early = max(job.max_num_iter - T["fine"], 0)
    coarse = coarsen(scene, pitch / T["sside"])
    blocks = coarse.from_full(pixels)
    if len(np.unique(blocks)) < job.count:  # seeds this close together need every pixel
        coarse, blocks = coarsen(scene, 0), pixels
    if early:
        small, start = coarse.scene, centres_at(coarse.scene, blocks)
        centres = _settle(small, gradient_map(small), start, pitch, weights, early, stage(report, 0.2, 0.5))
        positions = (centres.positions - small.grid.border + 0.5) * coarse.block - 0.5
        centres = centres._replace(
            pixels=cover_islands(scene, coarse.to_full(centres.pixels)),
            positions=positions + scene.grid.border,
            spreads=np.full(job.count, np.inf),
        )
    del coarse

    gradient = gradient_map(scene)
    late = job.max_num_iter - early - 1
    centres = _settle(scene, gradient, centres, pitch, weights, late, stage(report, 0.5, 0.7))
    labels, _ = assign(scene, gradient, centres, pitch, weights, T["sweeps"])
    report(0.9)
    scene.connect(labels, centres.pixels)
    return labels


def _settle(
    scene: Scene,
    gradient: Array,
    centres: Centres,
    pitch: float,
    weights: Weights,
    iterations: int,
    report: Progress,
) -> Centres:
    for iteration in range(iterations):
        labels, _ = assign(scene, gradient, centres, pitch, weights, T["csweeps"])
        old, centres = centres, update_centres(scene, labels, centres)
        report((iteration + 1) / iterations)
        shifts = (centres.positions - old.positions) * scene.grid.spacing
        if np.sqrt((shifts**2).sum(axis=1)).mean() <= T["seps"] * pitch:
            break
    return centres
