"""Time `Model.predict` against a pixel forest, a stroke in the panel, and growth with the size.

    python benchmarks/classify.py [--workers N] [--cpu]

The pixel forest follows the recipe of ilastik and Labkit: scikit-learn's random forest of 100
trees on `skimage.feature.multiscale_basic_features` with σ from 1 to 16. Both learn from the same
scribbles and get the same threads.
Exits 1 unless `predict` and `objects` are 2.5 times as fast.
"""

import argparse
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
import skimage
from scipy import ndimage
from skimage import color, data, feature, filters
from sklearn.ensemble import RandomForestClassifier

from napari_superpixels import classify
from napari_superpixels.core.grid.pool import all_cores

TARGET = 2.5
STROKES = 24
# scikit-image 0.26 renamed this argument.
THREADS = "num_workers" if skimage.__version__.startswith("0.25") else "workers"


def mosaic(image: np.ndarray, side: int) -> np.ndarray:
    widths = [(0, max(side - length, 0)) for length in image.shape[:2]] + [(0, 0)]
    return np.pad(image, widths[: image.ndim], "symmetric")[:side, :side]


def scribble(image: np.ndarray) -> np.ndarray:
    """Short strokes on each side of a threshold, clear of its borders."""
    grey = ndimage.gaussian_filter(color.rgb2gray(image) if image.ndim == 3 else image, 2)
    bright, rng = grey > filters.threshold_otsu(grey), np.random.default_rng(0)
    marks = np.zeros(grey.shape, np.uint8)
    for value, side in enumerate((bright, ~bright), 1):
        inside = ndimage.binary_erosion(side, iterations=2)
        for y, x in rng.choice(np.argwhere(inside), STROKES):
            stroke = np.s_[y : y + 3, x : x + 30]
            marks[stroke][inside[stroke]] = value
    return marks


def pixel_forest(image: np.ndarray, marks: np.ndarray, workers: int) -> Callable:
    def features(image: np.ndarray) -> np.ndarray:
        axis = -1 if image.ndim == 3 else None
        found = feature.multiscale_basic_features(
            image, sigma_min=1, sigma_max=16, channel_axis=axis, **{THREADS: workers}
        )
        return found.reshape(-1, found.shape[-1])

    forest = RandomForestClassifier(100, n_jobs=workers, random_state=0)
    forest.fit(features(image)[marks.ravel() > 0], marks[marks > 0])
    return lambda image: forest.predict(features(image))


def best_time(clock: Callable[[], float], work: Callable, *arguments, repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = clock()
        work(*arguments)
        times.append(clock() - start)
    return min(times)


def stroke(image: classify.Prepared, marks: np.ndarray, workers: int) -> None:
    classify.train([image], [marks], rough=True, workers=workers).predict(image, workers=workers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, default=all_cores())
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy computer")
    arguments = parser.parse_args()
    workers = arguments.workers
    timed = partial(best_time, time.process_time if arguments.cpu else time.perf_counter)

    print("| 1024 x 1024 | Pixel forest | `predict` | `objects` | Times as fast | A stroke |")
    print("|---|---|---|---|---|---|")
    ratios = []
    for name, sample in (("RGB", data.immunohistochemistry()), ("Grey", data.coins())):
        image = mosaic(sample, 1024)
        marks = scribble(image)
        predict = partial(classify.train([image], [marks]).predict, workers=workers)
        ours, theirs = timed(predict, image), timed(pixel_forest(image, marks, workers), image)
        objects = timed(predict(image).objects, 1)
        again = timed(stroke, classify.prepare(image), marks, workers)
        ratios.append(theirs / (ours + objects))
        row = f"{theirs:.2f} s | {ours:.2f} s | {objects:.2f} s | {ratios[-1]:.1f} | {again:.2f} s"
        print(f"| {name} | {row} |", flush=True)

    print("\n| Grey, with objects | Nanoseconds a pixel | Peak bytes a pixel |\n|---|---|---|")
    for side in (512, 1024, 2048, 4096):
        image = mosaic(data.coins(), side)
        seconds = timed(lambda image: predict(image).objects(1), image, repeats=2)
        tracemalloc.start()
        predict(image).objects(1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"| {side} x {side} | {1e9 * seconds / side**2:.0f} | {peak / side**2:.0f} |")
    sys.exit(min(ratios) < TARGET)


if __name__ == "__main__":
    main()
