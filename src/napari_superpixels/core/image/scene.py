"""The image as every method sees it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..grid.connectivity import connect, label_pieces
from ..grid.layout import Grid
from ..grid.pool import Pool
from ..typing import Array
from .denoise import denoising_steps, diffuse
from .depth import add_depth_steps
from .features import image_features
from .scaling import Scaling, check_scaling, fit_source
from .source import Source

ONE_ISLAND = np.zeros(0, np.int32)


@dataclass(slots=True)
class Scene:
    """Flat arrays on a bordered grid."""

    grid: Grid
    features: Array  # (features, pixels) float32, 0 where not usable
    usable: Array
    pixels: int  # how many are usable
    islands: Array  # each pixel's piece of the mask, from 1; empty if there is only one
    n_islands: int
    scaling: Scaling
    noise: float  # about the σ that is left in the features
    pool: Pool

    @property
    def is_masked(self) -> bool:
        """Whether any pixel of the image is not usable."""
        return self.pixels < math.prod(self.grid.shape)

    def pitch(self, count: int) -> float:
        """The papers' S: the side of an average region, in the units of the spacing."""
        return self.grid.pitch(self.pixels / count)

    def connect(self, labels: Array, anchors: Array) -> None:
        """Make each label one piece, in place."""
        connect(self.grid, labels, anchors, self.features, self.islands, self.pool)


def lift(
    source: Source,
    pool: Pool,
    scaling: Scaling | None,
    convert2lab: bool | None,
    channel_weights: Any,
    depth_weight: float,
    bent: bool = False,
) -> Scene:
    """The denoised scene of a checked image, with the scaling fitted here unless one is given."""
    if scaling is None:
        scaling = fit_source(source, convert2lab, channel_weights, depth_weight)
    scene = raw_scene(source, pool, scaling, bent)
    steps = denoising_steps(scaling.noise, scaling.colour, len(scene.features))
    features = diffuse(scene.grid, scene.features, scene.usable, steps, scaling.noise, scene.pool)
    scene.features, scene.noise = features, scaling.noise / math.sqrt(1 + steps)
    return scene


def raw_scene(source: Source, pool: Pool, scaling: Scaling, bent: bool = False) -> Scene:
    """The scene with its noise left in."""
    check_scaling(scaling, source)
    grid = source.grid
    pool = pool.for_pixels(grid.size)
    usable = grid.zeros(np.bool_)
    grid.inner(usable)[...] = True if source.usable is None else source.usable
    islands, n_islands, pixels = ONE_ISLAND, 1, math.prod(grid.shape)
    if source.usable is not None:
        pixels = int(np.count_nonzero(usable))
        pieces = usable.astype(np.int32)
        n_islands = len(label_pieces(grid, pieces, 1, pool))
        islands = pieces if n_islands > 1 else ONE_ISLAND
    features = image_features(source, usable, scaling, pool, bent)
    if source.depth is not None and len(features) > len(scaling.mixing):
        low, gain = scaling.depth_low, scaling.depth_gain
        add_depth_steps(grid, features, usable, source.depth, low, gain, pool)
        if source.usable is not None or scaling.depth_weight != 1:
            features[-1] *= usable * np.float32(scaling.depth_weight)
    return Scene(grid, features, usable, pixels, islands, n_islands, scaling, scaling.noise, pool)
