"""A copy of the scene in blocks of two pixels a side, on which large regions are found."""

from dataclasses import replace

import numpy as np

from ...image.boundaries import WALL
from ...image.coarse import Coarse, coarsen
from ..call import MethodCall
from .cells import Tessellation

_LEAST_BLOCKS, _LEAST_IN_COLOUR = 200, 100  # in an average region; a grey block says less
_CHROMA = 1.6  # averaging leaves CIELAB's a and b with less noise, so they count for more


def halve(call: MethodCall) -> tuple[MethodCall, Coarse]:
    """The call for the copy, and the way back.

    The blocks are single pixels where regions are small, or where larger ones could blur seeds,
    walls or islands.
    """
    scene, strengths = call.scene, call.boundaries
    least = _LEAST_IN_COLOUR if scene.scaling.colour else _LEAST_BLOCKS
    small = scene.pixels < least * 2**scene.grid.ndim * call.count
    walled = strengths is not None and strengths.max() == WALL
    if small or walled or call.seeds is not None or scene.n_islands > 1:
        return call, Coarse(scene, scene, np.ones(3, int))
    coarse = coarsen(scene, 2)
    if scene.scaling.colour:
        coarse.scene.features[1:3] *= _CHROMA
    if strengths is not None:  # a block takes its highest, or thin lines would fade
        strengths = scene.grid.inner(strengths)
        for axis, step in enumerate(coarse.block):
            strengths = np.maximum.reduceat(strengths, range(0, strengths.shape[axis], step), axis)
        strengths = coarse.scene.grid.embed(strengths, np.float32)
    # Merging is much work for each block, so the copy is worth threads if the image is.
    return replace(call, scene=replace(coarse.scene, pool=scene.pool), boundaries=strengths), coarse


def enlarge(coarse: Coarse, regions: Tessellation) -> Tessellation:
    """Connected regions of blocks, as connected regions of pixels.

    Their moments remain the blocks', in the pixels' coordinates and features.
    """
    scene, grid = coarse.full, coarse.full.grid
    if coarse.scene is scene:
        return regions
    labels = coarse.enlarged(regions.labels)
    if scene.is_masked:  # holes may have cut a label in two
        blocks = np.zeros(regions.total + 1, np.int64)
        blocks[regions.labels] = np.arange(len(regions.labels))
        scene.connect(labels, coarse.to_full(blocks[1:]))

    gains = np.ones(len(scene.features))
    gains[1:3] = 1 / _CHROMA if scene.scaling.colour else 1
    products = [gains[i] * gains[j] for i in range(len(gains)) for j in range(i + 1)]
    moments = regions.moments * [1, 1, 1, 1, *gains, *products]
    shift = (coarse.block - 1) * np.subtract(0.5, grid.border) * grid.spacing
    moments[:, 1:4] += moments[:, :1] * shift
    return Tessellation(labels, moments)
