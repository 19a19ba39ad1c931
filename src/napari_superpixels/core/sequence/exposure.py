"""Keeps the frames' features comparable through bleaching and changes of light."""

from typing import NamedTuple

import numpy as np

from ..grid.pool import Pool
from ..image.scaling import Scaling, follow_exposure
from ..image.scene import Scene, raw_scene
from ..image.source import Source
from ..typing import Array

_SAMPLES = 8192


class ExposureHistory(NamedTuple):
    """The scaling in use, and the `tones` that later frames should keep."""

    scaling: Scaling
    first_tones: Array  # of the scene's first frame

    def follow(self, source: Source, pool: Pool) -> Scene:
        """The frame's scene, with a refitted scaling if that brings its tones nearer the first's.

        A fitted range can jump while the frame stays the same, as when objects pass for debris.
        """
        scene = raw_scene(source, pool, self.scaling)
        if (fitted := follow_exposure(self.scaling, source)) is self.scaling:
            return scene
        choices = scene, raw_scene(source, pool, fitted)
        return min(choices, key=lambda each: np.abs(tones(each) - self.first_tones).sum())


def tones(scene: Scene) -> Array:
    """Each feature's mean and σ, with outliers held in."""
    if not scene.pixels:
        return np.zeros((2, len(scene.features)))
    pixels = np.flatnonzero(scene.usable)[:: scene.pixels // _SAMPLES | 1]
    values = scene.features[:, pixels].clip(-100, 200)
    return np.array([values.mean(axis=1), values.std(axis=1)])
