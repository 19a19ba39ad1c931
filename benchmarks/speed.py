"""Speed, threads, scaling, memory and start-up: python benchmarks/speed.py [PART ...]

Parts: peers, threads, scaling, hard, memory, startup; none means all. Inputs are scikit-image's
bundled photographs, tiled to size, and a synthetic volume. Exits 1 if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy import ndimage
from skimage import data
from skimage.segmentation import slic

from napari_superpixels import core
from napari_superpixels.core.grid.pool import all_cores

Result = tuple[str, bool]  # a line to print, and whether its target holds
TIMES_SLIC = {"imslic": 10, "ssgd": 3, "adaptive": 4}


def mosaic(height: int, width: int) -> np.ndarray:
    """Photographs side by side at their own scale, so that content is alike at every size."""
    photos = data.astronaut(), data.coffee(), data.immunohistochemistry(), data.chelsea()
    crops = [photo[:250, 100:350] for photo in photos]
    block = np.vstack([np.hstack(crops[:2]), np.hstack(crops[2:])])
    return np.pad(block, ((0, height), (0, width), (0, 0)), "symmetric")[:height, :width].copy()


def volume() -> np.ndarray:
    rng = np.random.default_rng(0)
    blobs = ndimage.gaussian_filter(rng.standard_normal((100, 200, 200), np.float32), 5) > 0.015
    return rng.poisson(20 + 60 * ndimage.gaussian_filter(blobs * 1.0, 1)).astype(np.uint8)


def seconds(*calls: Callable[[], object], repeats: int = 3) -> list[float]:
    """The least time of each call. They take turns, so that a busy spell slows them alike."""
    best = [np.inf] * len(calls)
    for _ in range(repeats):
        for index, call in enumerate(calls):
            start = time.perf_counter()
            call()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def colour_peers() -> dict[str, Callable[[np.ndarray, int], object]]:
    found = {}
    if find_spec("fast_slic"):
        from fast_slic.avx2 import SlicAvx2

        found["fast-slic"] = lambda image, count: SlicAvx2(num_components=count).iterate(image)
    if find_spec("cv2"):
        from napari_superpixels.comparison import parse_contenders
        from napari_superpixels.comparison.cases import Case

        for contender in parse_contenders(["opencv-slic", "opencv-scan"]):
            found[contender.name] = lambda image, count, run=contender: run.segment(
                Case("", image), count
            )
    return found


def peers() -> Iterator[Result]:
    works = {
        "photograph": (data.coffee()[:321, :481].copy(), 300, {}, 9),
        "4 megapixels": (mosaic(2000, 2000), 4000, {}, 3),
        "volume": (volume(), 2000, {"channel_axis": None}, 2),
    }
    for work, (image, count, options, repeats) in works.items():
        methods = {"slic": slic, **core.METHODS, **({} if options else colour_peers())}
        calls = [partial(method, image, count, **options) for method in methods.values()]
        times = seconds(*calls, repeats=repeats)
        for name, taken in zip(methods, times, strict=True):
            ratio = times[0] / taken
            yield (
                f"{work}, {name}: {taken * 1e3:.0f} ms, {ratio:.1f}x",
                ratio >= TIMES_SLIC.get(name, 0),
            )


def side_by_side(call: Callable[[], object]) -> None:
    """Two runs that share nothing, which shows how much a second core can give here."""
    with ThreadPoolExecutor(2) as executor:
        list(executor.map(lambda _: call(), range(2)))


def threads() -> Iterator[Result]:
    counts = [count for count in (1, 2, 4, 8, 16) if count <= all_cores()]
    works = {"16 megapixels": (mosaic(4000, 4000), 16_000), "volume": (volume(), 2000)}
    for work, (image, count) in works.items():
        for name, method in core.METHODS.items():
            calls = [partial(method, image, count, workers=workers) for workers in counts]
            same = np.array_equal(calls[0](), calls[-1]())
            *times, pair = seconds(*calls, partial(side_by_side, calls[0]), repeats=9)
            gains = ", ".join(
                f"{n}: {times[0] / t:.2f}x" for n, t in zip(counts, times, strict=True)
            )
            ceiling = f"two separate runs: {2 * times[0] / pair:.2f}x"
            held = same and times[0] / times[:2][-1] >= 1.6
            yield (
                f"{work}, {name}: {times[0]:.2f} s; threads {gains}; {ceiling}; same labels {same}",
                held,
            )


def scaling() -> Iterator[Result]:
    sizes = {
        f"{n} MP": (mosaic(side, side), 1000 * n) for n, side in ((1, 1000), (9, 3000), (40, 6325))
    }
    image = mosaic(4000, 4000)
    counts = {f"K={count}": (image, count) for count in (100, 1000, 10_000, 100_000)}
    for works, most in ((sizes, 1.5), (counts, 2)):
        for name, method in core.METHODS.items():
            times = seconds(*(partial(method, *work) for work in works.values()))
            each = [t * 3e9 / work[0].size for t, work in zip(times, works.values(), strict=True)]
            line = ", ".join(f"{key} {ns:.0f}" for key, ns in zip(works, each, strict=True))
            spread = max(each) / min(each)
            yield f"{name}: ns a pixel {line}; within {spread:.2f}x", spread <= most


def hard() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    y, x = np.indices((2000, 2000)) - 1000
    slashes = rng.integers(0, 2, (250, 250)).repeat(8, 0).repeat(8, 1)
    shapes = {
        "maze": np.where(slashes, x + y, x - y) % 8 < 3,
        "spiral": (np.hypot(x, y) + np.arctan2(y, x) * 4 / np.pi) % 8 < 4,
    }
    images = {"usual": mosaic(2000, 2000)}
    images |= {key: np.dstack([walls * np.uint8(255)] * 3) for key, walls in shapes.items()}
    images["noise"] = rng.integers(0, 256, (2000, 2000, 3), np.uint8)
    for name, method in core.METHODS.items():
        times = seconds(*(partial(method, image, 4000) for image in images.values()))
        line = ", ".join(f"{key} {t / times[0]:.1f}x" for key, t in zip(images, times, strict=True))
        yield f"{name}: {line}", max(times) <= 3 * times[0]


def memory() -> Iterator[Result]:
    works = {"RGB": (mosaic(2000, 2000), 4000), "volume": (volume(), 2000)}
    for work, (image, count) in works.items():
        for name, method in core.METHODS.items():
            method(image, count)
            tracemalloc.start()  # kernels allocate nothing, so numpy's arrays are all there is
            peak = method(image, count).size
            peak = tracemalloc.get_traced_memory()[1] / peak
            tracemalloc.stop()
            yield f"{work}, {name}: {peak:.1f} bytes a pixel", peak <= 48


def startup() -> Iterator[Result]:
    for name in core.METHODS:
        with tempfile.TemporaryDirectory() as folder:
            np.save(f"{folder}/photo.npy", data.coffee())
            program = (
                "import numpy; from napari_superpixels import core; "
                f"core.{name}(numpy.load('photo.npy'))"
            )
            run = partial(
                subprocess.run, [sys.executable, "-c", program], cwd=folder, check=True,
                env=os.environ | {"NUMBA_CACHE_DIR": folder}, capture_output=True,
            )  # fmt: skip
            (cold,), (warm,) = seconds(run, repeats=1), seconds(run)
        yield f"{name}: first use {cold:.1f} s, later {warm:.2f} s", cold < 20 and warm < 1.5


def main(words: list[str]) -> None:
    parts = {part.__name__: part for part in (peers, threads, scaling, hard, memory, startup)}
    if unknown := set(words) - set(parts):
        sys.exit(f"unknown parts {sorted(unknown)}: choose from {list(parts)}")
    for method in core.METHODS.values():
        method(volume()[:20], 50)  # compile before anything is timed
        method(data.coffee(), 50)
    missed = False
    for word in words or parts:
        print(f"== {word}", flush=True)
        for line, held in parts[word]():
            print(line if held else f"{line}  MISSED", flush=True)
            missed |= not held
    sys.exit(missed)


if __name__ == "__main__":
    main(sys.argv[1:])
