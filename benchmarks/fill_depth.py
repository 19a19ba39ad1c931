"""Filling holes in depth, and enlarging a small map, beside the usual methods.

    python benchmarks/fill_depth.py [FOLDER ...]

A FOLDER holds images/ and depth/, with files of the same names. The sample motorcycle comes first.
Known pixels are hidden as a sensor loses them: in a band on the far side of each step, and in
patches. The small map has a quarter of the side. A pixel is wrong if it is over 2% off.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage, sparse
from skimage import color, io

from napari_superpixels import core, samples

FACTOR, TOLERANCE = 4, 0.02


def hidden_pixels(depth: np.ndarray) -> np.ndarray:
    in_front = ndimage.minimum_filter(np.where(depth > 0, depth, np.inf), (5, 21))
    patches = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=depth.shape), 9)
    return (depth > 0) & ((in_front < 0.95 * depth) | (patches > np.quantile(patches, 0.88)))


def nearest(image: np.ndarray, depth: np.ndarray) -> np.ndarray:
    return depth[*ndimage.distance_transform_edt(depth == 0, return_indices=True)[1]]


def inpaint(image: np.ndarray, depth: np.ndarray) -> np.ndarray:
    return cv2.inpaint(depth.astype(np.float32), (depth == 0).view(np.uint8), 5, cv2.INPAINT_NS)


def colourisation(image: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """After Levin, Lischinski and Weiss: a pixel is the mean of its neighbours of like grey."""
    grey, numbers = color.rgb2gray(image), np.arange(depth.size).reshape(depth.shape)
    variance = ndimage.uniform_filter(grey**2, 3) - ndimage.uniform_filter(grey, 3) ** 2
    pixels = numbers[depth == 0]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(numbers, 1, "reflect"), (3, 3))
    neighbours = np.delete(windows[depth == 0].reshape(-1, 9), 4, axis=1)
    squares = (grey.flat[neighbours] - grey.flat[pixels][:, None]) ** 2
    weights = np.exp(-squares / (0.6 * variance.flat[pixels][:, None] + 2e-6)) + 1e-6
    weights /= weights.sum(axis=1, keepdims=True)
    entries = weights.ravel(), (np.arange(len(pixels)).repeat(8), neighbours.ravel())
    means = sparse.csc_array(entries, (len(pixels), depth.size))
    filled = depth.copy()
    system = sparse.eye_array(len(pixels), format="csc") - means[:, pixels]
    filled.flat[pixels] = sparse.linalg.spsolve(system, means @ depth.ravel())
    return filled


def resized(interpolation: int):
    def enlarge(image: np.ndarray, small: np.ndarray) -> np.ndarray:
        return cv2.resize(nearest(image, small), image.shape[1::-1], interpolation=interpolation)

    return enlarge


def joint_bilateral(image: np.ndarray, small: np.ndarray) -> np.ndarray:
    rough = resized(cv2.INTER_NEAREST)(image, small).astype(np.float32)
    return cv2.ximgproc.jointBilateralFilter(image.astype(np.float32), rough, 9, 15, FACTOR)


FILLERS = {
    "Nearest known pixel": nearest,
    "OpenCV's `inpaint`": inpaint,
    "Colourisation": colourisation,
    "`fill_depth`": core.fill_depth,
}
ENLARGERS = {
    "Nearest pixel": resized(cv2.INTER_NEAREST),
    "Bilinear": resized(cv2.INTER_LINEAR),
    "Joint bilateral filter": joint_bilateral,
    "`fill_depth`": core.fill_depth,
}


def with_holes(image: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, ...]:
    """The image, what a method is given, and the truth where it is scored."""
    hidden = hidden_pixels(depth)
    return image, depth * ~hidden, depth * hidden


def made_small(image: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, ...]:
    whole = tuple(slice(length - length % FACTOR) for length in depth.shape)
    return image[whole], depth[whole][FACTOR // 2 :: FACTOR, FACTOR // 2 :: FACTOR], depth[whole]


def print_table(title: str, methods: dict, sets: dict, spoil) -> None:
    cases = {name: [spoil(*pair) for pair in pairs] for name, pairs in sets.items()}
    print(f"\n| {title}: % wrong | {' | '.join(sets)} | Median ms |")
    print("|---" * (len(sets) + 2) + "|")
    for name, method in methods.items():
        method(*cases["motorcycle"][0][:2])  # the first call loads the kernels
        cells, seconds = [], []
        for scenes in cases.values():
            wrong = []
            for image, given, truth in scenes:
                start = time.perf_counter()
                filled = method(image, given)
                seconds.append(time.perf_counter() - start)
                wrong.append(np.mean(np.abs(filled[truth > 0] / truth[truth > 0] - 1) > TOLERANCE))
            cells.append(f"{100 * np.mean(wrong):.1f}")
        print(f"| {name} | {' | '.join(cells)} | {1000 * np.median(seconds):.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", type=Path, nargs="*", metavar="FOLDER")
    (depth, *_), (image, *_) = samples.rgbd()
    sets = {"motorcycle": [(image, depth.astype(float))]}
    for folder in parser.parse_args().folders:
        sets[folder.name] = [
            (io.imread(path), io.imread(folder / "depth" / path.name).astype(float))
            for path in sorted((folder / "images").iterdir())
        ]
    print_table("Holes", FILLERS, sets, with_holes)
    print_table("Enlarging", ENLARGERS, sets, made_small)


if __name__ == "__main__":
    main()
