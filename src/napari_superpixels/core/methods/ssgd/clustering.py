"""SSGD's Table 1: seed, filter, assign and update in turn, and join the orphans."""

from functools import lru_cache

import numpy as np

from ...grid.layout import Grid
from ...image.coarse import Coarse, block_side, coarsen
from ...image.scene import Scene
from ...progress import Progress, stage
from ...typing import Array
from ..call import MethodCall
from ..seeding import cover_islands, grid_seeds
from .assignment import Centres, Weights, assign, gradient_sums
from .texture import Filter, smooth_texture
from .update import centres_at, update_centres

_STRETCH = 7.35  # S times the paper's m² / S², near m = 15 and S = 32
_DEPTH_SHARE = 0.6  # the steps of a sensor's depth lie a few pixels off the image's edges
_COARSE_WIDTH = 7.0  # blocks across an average region, on the grid where centres settle
# In region widths, by dimensions. In 2-D, a window of exactly 2S leaves gaps as centres move.
_REACH = {2: 1.15, 3: 1.0}
_MOST_COARSE_REACH = 7  # blocks, so that a row is one set of lanes, if that cuts off little
_STRIDE, _PLAIN_MOVES = 1.8, 2  # centres creep, so all moves but the last few go beyond the mean
_SETTLED = 0.005  # the centres' mean shift, in region widths,
_SETTLED_PIXELS = 0.25  # or in pixels, since small regions gain nothing from less


def cluster(call: MethodCall, texture: Filter, euclidean_weight: float, report: Progress) -> Array:
    """Flat labels of the connected clusters."""
    scene, pitch = call.scene, call.scene.pitch(call.count)
    scale = _STRETCH * call.roundness / pitch
    weights = Weights(scale * euclidean_weight, scale * (1 - euclidean_weight))
    if len(scene.features) > len(scene.scaling.mixing):
        scene.features[-1] *= _DEPTH_SHARE

    side, reach = block_side(pitch, _COARSE_WIDTH), window_reach(scene.grid, pitch)
    pixels = call.seeds
    if pixels is None:
        coarse = coarsen(scene, side)
        pixels = cover_islands(scene, coarse.to_full(grid_seeds(coarse.scene, call.count)))
        del coarse
    scene = smooth_texture(scene, scene.grid.boxes(pixels, reach), texture)
    report(0.2)

    # Blocks hide a mask's holes, so with a mask one more iteration runs at full size.
    late = min(int(scene.is_masked), call.max_num_iter - 1)
    early, centres = call.max_num_iter - 1 - late, centres_at(scene, pixels)
    coarse = coarsen(scene, side if early else 0, apart=pixels)
    if coarse.scene is scene:
        late += early
    else:
        centres = _settle_on_blocks(coarse, pixels, pitch, weights, early, stage(report, 0.2, 0.5))
    del coarse
    gradient = gradient_sums(scene)
    centres = _settle(
        scene, gradient, centres, reach, pitch, weights, late, stage(report, 0.5, 0.7)
    )
    windows = scene.grid.boxes(centres.pixels, reach)
    labels = assign(scene, gradient, centres, windows, reach, weights)[0]
    del gradient
    report(0.9)
    scene.connect(labels, centres.pixels)
    return labels


@lru_cache(16)
def window_reach(grid: Grid, pitch: float) -> Array:
    """Half the side of the paper's 2S window, as a (1, 3) array of pixels along z, y and x."""
    reach = _REACH[grid.ndim] * pitch / grid.spacing
    return np.maximum(reach + 0.5, 1).astype(np.int64)[np.newaxis]


def _settle_on_blocks(
    coarse: Coarse, pixels: Array, pitch: float, weights: Weights, most: int, report: Progress
) -> Centres:
    scene, reach = coarse.scene, window_reach(coarse.scene.grid, pitch)
    if reach[0, 2] <= _MOST_COARSE_REACH + 2:
        reach = np.minimum(reach, _MOST_COARSE_REACH)
    centres = centres_at(scene, coarse.from_full(pixels))
    centres = _settle(scene, gradient_sums(scene), centres, reach, pitch, weights, most, report)
    positions = (centres.positions - scene.grid.border + 0.5) * coarse.block - 0.5
    return Centres(
        cover_islands(coarse.full, coarse.to_full(centres.pixels)),
        positions + coarse.full.grid.border,
        centres.colours,
        np.full(len(positions), np.inf),  # averaged blocks understate the spread
    )


def _settle(
    scene: Scene,
    gradient: Array,
    centres: Centres,
    reach: Array,
    pitch: float,
    weights: Weights,
    most: int,
    report: Progress,
) -> Centres:
    enough = max(_SETTLED * pitch, _SETTLED_PIXELS)
    for iteration in range(1, most + 1):
        windows = scene.grid.boxes(centres.pixels, reach)
        labels = assign(scene, gradient, centres, windows, reach, weights)[0]
        stride = _STRIDE if iteration <= most - _PLAIN_MOVES else 1.0
        old, centres = centres, update_centres(scene, labels, windows, centres, stride)
        del labels
        report(iteration / most)
        if iteration < most and scene.grid.mean_length(centres.positions - old.positions) <= enough:
            break
    return centres
