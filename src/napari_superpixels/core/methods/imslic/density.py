"""IMSLIC's measure of content, as an image."""

from typing import Any

import numpy as np

from ... import options
from ...image.coarse import block_side, coarsen
from ...typing import Array
from ..call import start_call
from ..manifold import COARSE_WIDTH, pixel_areas, stretch


def content_density(
    image: Any, n_segments: int = options.N_SEGMENTS.default, **shared_options: Any
) -> Array:
    """The area on IMSLIC's manifold of each pixel: 1 where flat, 0 where masked out.

    `imslic` gives each region an equal share of its sum. The arguments are those that all
    methods share; the result is float32, of the image's spatial shape.
    """
    bent = True  # as for `imslic` with its default options
    call = start_call(image, n_segments, bent, **shared_options)
    scene = call.scene
    if not call.count:
        return np.zeros(call.source.shape, np.float32)
    pitch = scene.pitch(call.count)
    coarse = coarsen(scene, block_side(pitch, COARSE_WIDTH))
    areas = pixel_areas(coarse.scene, stretch(pitch, call.roundness), call.count)
    density = coarse.scene.grid.inner(areas)
    for axis in range(2, 2 - scene.grid.ndim, -1):  # the last first, so the rest copy whole rows
        density = density.take(np.arange(scene.grid.shape[axis]) // coarse.block[axis], axis)
    density *= scene.grid.inner(scene.usable)
    call.report(1.0)
    return density.reshape(call.source.shape)
