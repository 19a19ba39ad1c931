"""Folders of made-up scenes: a red disc on a ground of blotches, with its depth and truth."""

import numpy as np
from PIL import Image
from scipy import ndimage

ONE_SIZE, MIXED = [(64, 80)] * 3, [(64, 80), (90, 60), (50, 50)]
NAMES = ["s1.png", "s2.png", "s10.png"]


def scene(shape, seed):
    """The image, depth and truth. The disc is in the middle."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(shape)
    truth = np.hypot(rows - shape[0] / 2, columns - shape[1] / 2) < 10 + 4 * seed
    blotches = ndimage.gaussian_filter(rng.normal(size=shape), 2)
    colours = np.where(truth[..., None], (190, 70, 70), (70, 130, 130))
    image = np.clip(colours + 150 * blotches[..., None], 0, 255).astype(np.uint8)
    return image, np.where(truth, 800, 2000 + rows).astype(np.uint16), truth.astype(np.uint8)


def write_scenes(root, shapes, kinds=("images", "depth", "truth")):
    """Write a folder for each kind under `root`, and return the scenes."""
    scenes = [scene(shape, seed) for seed, shape in enumerate(shapes)]
    for place, kind in enumerate(("images", "depth", "truth")):
        if kind in kinds:
            (root / kind).mkdir(parents=True)
            for name, arrays in zip(NAMES, scenes, strict=True):
                Image.fromarray(arrays[place]).save(root / kind / name)
    return scenes
