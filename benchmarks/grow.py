"""Cells from their nuclei: `core.grow` against scikit-image on the same seeds.

    python benchmarks/grow.py

The images are made here: cells of random shapes, with dark membranes and noise. Times are medians
of processor time. The watershed is given its best relief, the blurred and inverted image, and
the time to make that is not counted. Error is the share of pixels in the wrong cell.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import ndimage
from skimage.segmentation import expand_labels, find_boundaries, watershed

from napari_superpixels.core import grow

CASES = [
    ((1024, 1024), (1, 1), 400),
    ((2048, 2048), (1, 1), 1600),
    ((64, 256, 256), (2, 1, 1), 200),
]
RING = 4
REPEATS = 5


def tissue(shape: tuple[int, ...], spacing: tuple[int, ...], count: int) -> list[np.ndarray]:
    """Nuclei that lie off the middle of their cells, an image of the membranes, and the cells."""
    rng = np.random.default_rng(0)
    centres = np.zeros(shape, np.int32)
    centres.flat[rng.choice(centres.size, count, replace=False)] = np.arange(1, count + 1)
    cells = expand_labels(centres, np.inf, spacing)
    membranes = find_boundaries(cells)
    depth = ndimage.distance_transform_edt(~membranes, spacing)
    places = ndimage.maximum_position(rng.random(shape) * (depth > 7), cells, np.unique(cells))
    nuclei = np.zeros_like(cells)
    nuclei[*np.transpose(places)] = np.unique(cells)
    nuclei = np.where(expand_labels(nuclei, 5, spacing) == cells, cells, 0)
    light = ndimage.gaussian_filter(200.0 - 100 * membranes, 1 / np.array(spacing))
    return [nuclei, rng.poisson(light).astype(np.uint16), cells]


def timed(work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    """Milliseconds, after a first call that may compile, and the result."""
    result, times = work(), []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * float(np.median(times)), result


def main() -> None:
    print("| Image | `grow` | `watershed` | Errors | Ring by `grow` | `expand_labels` |")
    print("|---" * 6 + "|")
    for shape, spacing, count in CASES:
        nuclei, image, cells = tissue(shape, spacing, count)
        relief = -ndimage.gaussian_filter(image.astype(float), 1 / np.array(spacing))
        ours, grown = timed(partial(grow, nuclei, image, spacing=spacing))
        theirs, flooded = timed(partial(watershed, relief, nuclei))
        ring, _ = timed(partial(grow, nuclei, distance=RING, spacing=spacing))
        expanded, _ = timed(partial(expand_labels, nuclei, RING, spacing))
        errors = " and ".join(f"{(found != cells).mean():.1%}" for found in (grown, flooded))
        size = " × ".join(map(str, shape))
        print(f"| {size} | {ours:.0f} ms | {theirs:.0f} ms | {errors} ", end="")
        print(f"| {ring:.0f} ms | {expanded:.0f} ms |", flush=True)


if __name__ == "__main__":
    main()
