"""Small images with known answers, and the check that every method's result must pass."""

import numpy as np
from scipy import ndimage
from skimage import measure

from napari_superpixels.core.grid.layout import Grid
from napari_superpixels.core.grid.pool import Pool
from napari_superpixels.core.image.scaling import Scaling
from napari_superpixels.core.image.scene import ONE_ISLAND, Scene


def discs(shape=(160, 160), count=12, radius=11, seed=0):
    """Whether each pixel is in one of some discs or balls."""
    rng = np.random.default_rng(seed)
    outside = np.ones(shape, bool)
    outside[tuple(rng.integers(radius, np.subtract(shape, radius), (count, len(shape))).T)] = False
    return ndimage.distance_transform_edt(outside) <= radius


def nuclei(truth, seed=0):
    """Bright objects on a dim, noisy background, in 16 bits."""
    return np.random.default_rng(seed).poisson(100 + 300 * truth).astype(np.uint16)


def dice(labels, truth):
    """The Dice of labelling each superpixel by its majority."""
    chosen = (2 * np.bincount(labels.ravel(), truth.ravel()) > np.bincount(labels.ravel()))[labels]
    return 2 * (chosen & truth).sum() / (chosen.sum() + truth.sum())


def assert_regions(labels, count, usable=None):
    """Exactly `count` face-connected regions, over just the usable pixels."""
    usable = np.ones(labels.shape, bool) if usable is None else usable
    assert labels.dtype == np.int32
    assert np.array_equal(labels > 0, usable)
    assert len(np.unique(labels[usable])) == count
    assert measure.label(labels, connectivity=1).max() == count


def assert_guarantees(labels, n_segments, usable=None):
    usable = np.ones(labels.shape, bool) if usable is None else usable
    sizes = np.bincount(ndimage.label(usable)[0].ravel())[1:]
    large = sizes[sizes >= usable.sum() / n_segments / 4]
    count = max(min(n_segments, usable.sum()), len(sizes))
    if len(sizes) - len(large) > n_segments / 5:
        count = max(min(n_segments, large.sum()), len(large)) + len(sizes) - len(large)
    assert_regions(labels, count, usable)
    assert labels.max() == count


def scene_of(features, usable=None, spacing=(1, 1, 1), workers=2):
    """A scene with exactly these (channel, z, y, x) features."""
    grid = Grid(features.shape[1:], spacing)
    usable = np.ones(grid.shape, bool) if usable is None else usable
    flat = np.stack([grid.embed(channel * usable, np.float32) for channel in features])
    ones = np.ones(len(features))
    scaling = Scaling(0 * ones, ones, False, np.diag(ones), 0.0, len(features))
    inside = grid.embed(usable, bool)
    return Scene(grid, flat, inside, int(usable.sum()), ONE_ISLAND, 1, scaling, 0.0, Pool(workers))


def random_scene(shape, seed=0, channels=3, holes=0.1, spacing=(2, 1.5, 1)):
    """A scene, with its features and mask as plain arrays."""
    rng = np.random.default_rng(seed)
    features = ndimage.uniform_filter(rng.uniform(0, 100, (channels, *shape)), (1, 1, 2, 2))
    usable = rng.random(shape) >= holes
    features = (features * usable).astype(np.float32)
    return scene_of(features, usable, spacing), features.astype(float), usable


def pixels_of(scene, count, seed=0):
    """Some distinct usable pixels, as flat indices."""
    return np.random.default_rng(seed).choice(np.flatnonzero(scene.usable), count, replace=False)
