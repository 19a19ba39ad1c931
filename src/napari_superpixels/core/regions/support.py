"""How well the image supports each piece of border between two regions."""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..grid.derivatives import gradient_magnitude
from ..image.axes import ChannelAxis
from ..image.scene import Scene
from ..typing import Array
from .graph import Faces, find_faces
from .inputs import Image, RegionRows, scene_under

SMOOTHING = 1.5  # in pixels along the finest axis
# Support is a half where gradient × contrast, each as a multiple of its mean, is this.
# Chosen on figures of the BSDS500 training split and of DAVIS 2016.
HALF_SUPPORT = 0.16
ROUNDING = 1e-3  # features span about 100, so a mean below this is a blank image


def edge_support(
    image: Image,
    regions: RegionRows,
    spacing: Array,
    channel_axis: ChannelAxis,
    convert2lab: bool | None,
    depth: ArrayLike | None,
) -> tuple[Faces, Array]:
    """The regions' faces, and the support of each, from 0 to 1.

    Texture has a strong gradient, and shading makes neighbours differ. Only an edge does both.
    """
    shape = regions.rows.shape
    scene = scene_under(regions, image, channel_axis, convert2lab, depth, spacing)

    def pixels(flat: Array) -> Array:
        return scene.grid.inner(flat).reshape(shape)

    usable, gradient = pixels(scene.usable), pixels(_smooth_gradient(scene))
    faces = find_faces(regions, spacing, gradient)
    inner = (faces.before != 0) & (faces.after != 0)
    if not (usable.any() and inner.any()):
        return faces, np.zeros(len(inner))
    counts, contrast = np.maximum(regions.sum(usable), 1), np.zeros(len(inner))
    for feature in scene.features:
        means = regions.sum(pixels(feature)) / counts
        contrast += (means[faces.before] - means[faces.after]) ** 2
    contrast, steps = np.sqrt(contrast), gradient[usable]
    typical_step = np.minimum(steps, np.quantile(steps, 0.98)).mean()  # proof against hot pixels
    typical_contrast = np.average(contrast[inner], weights=faces.size[inner])
    strength = faces.peak / max(typical_step, ROUNDING) * contrast / max(typical_contrast, ROUNDING)
    return faces, strength / (strength + HALF_SUPPORT)


def _smooth_gradient(scene: Scene) -> Array:
    """Pixels that are not usable have no say in the smoothing, and so make no edge."""
    grid = scene.grid

    def blur(flat: Array) -> Array:
        return scipy.ndimage.gaussian_filter(
            grid.inner(flat), SMOOTHING / grid.spacing * (np.array(grid.shape) > 1), output="f4"
        )

    weight, smooth = np.maximum(blur(scene.usable), 1e-9), np.zeros_like(scene.features)
    for feature, target in zip(scene.features, smooth, strict=True):
        grid.inner(target)[...] = blur(feature) / weight
    return gradient_magnitude(grid, smooth, scene.usable, scene.pool)
