"""SSGD's Table 1: seed, filter, assign and update in turn, and join the orphans."""

import numpy as np

from ...image.coarse import block_side, coarsen
from ...image.scene import Scene
from ...progress import Progress, stage
from ...typing import Array
from ..call import MethodCall
from ..seeding import cover_islands, grid_seeds
from .assignment import Centres, Weights, assign, gradient_map, search_windows
from .texture import Filter, smooth_texture
from .update import centres_at, update_centres

_STRETCH = 7.35  # S times the paper's m² / S², near m = 15 and S = 32
_DEPTH_SHARE = 0.8  # the steps of a sensor's depth lie a few pixels off the image's edges
_COARSE_WIDTH = 9.0  # blocks across an average region, on the grid where centres settle
_FULL_SIZE_ITERATIONS = 2
_FINAL_SWEEPS = 2
_SETTLED = 0.005  # the centres' mean shift, in region widths,
_SETTLED_PIXELS = 0.25  # or in pixels, since small regions gain nothing from less


def cluster(call: MethodCall, texture: Filter, euclidean_weight: float, report: Progress) -> Array:
    """Flat labels of the connected clusters. The call's features are filtered on the way."""
    scene, pitch = call.scene, call.scene.pitch(call.count)
    scale = _STRETCH * call.roundness / pitch
    weights = Weights(scale * euclidean_weight, scale * (1 - euclidean_weight))
    scene.features[len(scene.scaling.mixing) :] *= _DEPTH_SHARE

    pixels = call.seeds
    if pixels is None:
        coarse = coarsen(scene, block_side(pitch, _COARSE_WIDTH))
        pixels = cover_islands(scene, coarse.to_full(grid_seeds(coarse.scene, call.count)))
        del coarse
    smooth_texture(scene, search_windows(scene.grid, pixels, pitch), texture)
    report(0.2)

    centres = centres_at(scene, pixels)
    early = max(call.max_num_iter - _FULL_SIZE_ITERATIONS, 0)
    if early:
        centres = _settle_coarsely(scene, centres, pitch, weights, early, stage(report, 0.2, 0.5))
    gradient, late = gradient_map(scene), call.max_num_iter - early - 1
    centres = _settle(scene, gradient, centres, pitch, weights, late, stage(report, 0.5, 0.7))
    labels = assign(scene, gradient, centres, pitch, weights, _FINAL_SWEEPS)[0]
    del gradient
    report(0.9)
    scene.connect(labels, centres.pixels)
    return labels


def _settle_coarsely(
    scene: Scene, centres: Centres, pitch: float, weights: Weights, most: int, report: Progress
) -> Centres:
    coarse = coarsen(scene, block_side(pitch, _COARSE_WIDTH), apart=centres.pixels)
    small = coarse.scene
    centres = centres_at(small, coarse.from_full(centres.pixels))
    centres = _settle(small, gradient_map(small), centres, pitch, weights, most, report)
    positions = (centres.positions - small.grid.border + 0.5) * coarse.block - 0.5
    return Centres(
        cover_islands(scene, coarse.to_full(centres.pixels)),
        positions + scene.grid.border,
        centres.colours,
        np.full(len(positions), np.inf),  # averaged blocks understate the spread
    )


def _settle(
    scene: Scene,
    gradient: Array,
    centres: Centres,
    pitch: float,
    weights: Weights,
    most: int,
    report: Progress,
) -> Centres:
    enough = max(_SETTLED * pitch, _SETTLED_PIXELS)
    for iteration in range(most):
        labels = assign(scene, gradient, centres, pitch, weights, sweeps=1)[0]
        old, centres = centres, update_centres(scene, labels, centres)
        del labels
        report((iteration + 1) / most)
        if scene.grid.mean_length(centres.positions - old.positions) <= enough:
            break
    return centres
