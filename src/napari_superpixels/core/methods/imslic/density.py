"""IMSLIC's measure of content, as an image."""

from typing import Any

import numpy as np

from ... import options
from ...grid.jit import Array
from ...image.coarse import block_side, coarsen
from ..job import start_job
from .manifold import COARSE_WIDTH, pixel_areas, stretch


def content_density(
    image: Any, n_segments: int = options.N_SEGMENTS.default, **shared_options: Any
) -> Array:
    """The area on IMSLIC's manifold of each pixel: 1 where flat, 0 where masked out.

    `imslic` gives each region an equal share of its sum. The arguments are those that all
    methods share; the result is float32, of the image's spatial shape.
    """
    job = start_job(image, n_segments, **shared_options)
    scene = job.scene
    if not job.count:
        return np.zeros(job.source.shape, np.float32)
    pitch = scene.pitch(job.count)
    coarse = coarsen(scene, block_side(pitch, COARSE_WIDTH))
    areas = pixel_areas(coarse.scene, stretch(pitch, job.roundness), job.count)
    blocks = np.ix_(
        *(np.arange(n) // side for n, side in zip(scene.grid.shape, coarse.block, strict=True))
    )
    density = coarse.scene.grid.inner(areas)[blocks] * scene.grid.inner(scene.usable)
    job.report(1.0)
    return density.reshape(job.source.shape)
