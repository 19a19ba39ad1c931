"""The methods' speed: python benchmarks/speed.py [PART ...] [BSDS500]

Parts: peers, scaling, hard, threads, memory, startup; none means all. Inputs are scikit-image's
bundled photographs, tiled to size, and a synthetic volume. With the folder of BSDS500, the table of
peers also gets each one's error on the validation split. Missing peers are left out. To get
fast-slic, install cython, setuptools and wheel, then `pip install --no-build-isolation fast-slic`.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage import data
from skimage.segmentation import slic

from napari_superpixels import comparison, core
from napari_superpixels.core.grid import scratch

Row = tuple[str, list[str]]  # a heading, and its cells
Work = tuple[np.ndarray, int]  # an image, and its count of regions
METHODS = core.METHODS.values()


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
    """The median time of each call. They take turns, so that a busy spell slows them alike."""
    times = np.empty((repeats, len(calls)))
    for turn, index in np.ndindex(times.shape):
        start = time.perf_counter()
        calls[index]()
        times[turn, index] = time.perf_counter() - start
    return np.median(times, axis=0).tolist()


def photograph() -> np.ndarray:
    return data.coffee()[:321, :481].copy()


def listed(numbers: Iterable[float], places: int) -> str:
    return ", ".join(f"{number:.{places}f}" for number in numbers)


def colour_peers() -> dict[str, Callable[[np.ndarray, int], object]]:
    found = {}
    if find_spec("fast_slic"):
        from fast_slic.avx2 import SlicAvx2

        found["fast-slic"] = lambda image, count: SlicAvx2(num_components=count).iterate(image)
    if find_spec("cv2"):
        for name, key in {"ScanSegment": "opencv-scan", "SLIC": "opencv-slic"}.items():
            (contender,) = comparison.parse_contenders([key])
            found[f"OpenCV {name}"] = lambda image, count, run=contender: run.segment(
                comparison.Case("", image), count
            )
    return found


def error(method: Callable[..., np.ndarray], cases: Sequence[comparison.Case]) -> str:
    accuracies = [core.metrics.asa(method(case.image, 300), case.truths) for case in cases]
    return f"{100 * (1 - np.mean(accuracies)):.2f}"


def peers(cases: Sequence[comparison.Case] = ()) -> Iterator[Row]:
    ours = {f"`{name}`": method for name, method in core.METHODS.items()}
    methods = {"`slic`, and its time": slic, **ours, **colour_peers()}
    cells: dict[str, list[str]] = {name: [] for name in methods}
    for image, count, options, repeats in (
        (photograph(), 300, {}, 31),
        (mosaic(2000, 2000), 4000, {}, 5),
        (volume(), 2000, {"channel_axis": None}, 3),
    ):
        able = [name for name in methods if not options or name.startswith("`")]
        calls = [partial(methods[name], image, count, **options) for name in able]
        reference, *times = seconds(*calls, repeats=repeats)
        found = [f"{reference:.3g} s", *(f"{reference / taken:.1f}" for taken in times)]
        for name in methods:
            cells[name].append(found[able.index(name)] if name in able else "")
    for name, method in methods.items():
        yield name, [*cells[name], error(method, cases) if cases else ""]


def nanoseconds(method: Callable[..., object], works: list[Work]) -> str:
    times = seconds(*(partial(method, *work) for work in works))
    return listed((t * 1e9 / w[0][..., 0].size for t, w in zip(times, works, strict=True)), 0)


def scaling() -> Iterator[Row]:
    sizes = [(mosaic(side, side), side**2 // 1000) for side in (1000, 3000, 6325)]
    heading = "ns a pixel at 1, 9 and 40 megapixels, with 1,000 pixels a region"
    yield heading, [nanoseconds(method, sizes) for method in METHODS]
    image = mosaic(4000, 4000)
    counts = [(image, count) for count in (100, 10_000, 100_000)]
    heading = "ns a pixel at K = 100, 10,000 and 100,000, on 16 megapixels"
    yield heading, [nanoseconds(method, counts) for method in METHODS]


def hard() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    y, x = np.indices((2000, 2000)) - 1000
    slashes = rng.integers(0, 2, (250, 250)).repeat(8, 0).repeat(8, 1)
    maze = np.where(slashes, x + y, x - y) % 8 < 3
    spiral = (np.hypot(x, y) + np.arctan2(y, x) * 4 / np.pi) % 8 < 4
    images = [mosaic(2000, 2000), *(np.dstack([w * np.uint8(255)] * 3) for w in (maze, spiral))]
    images.append(rng.integers(0, 256, (2000, 2000, 3), np.uint8))
    times = [seconds(*(partial(method, image, 4000) for image in images)) for method in METHODS]
    heading = "Time on a maze, a spiral and noise, over that on a photograph"
    yield heading, [listed((taken / usual for taken in others), 1) for usual, *others in times]


def side_by_side(call: Callable[[], object]) -> None:
    """Two runs that share nothing, which shows how much a second core can give here."""
    with ThreadPoolExecutor(2) as executor:
        list(executor.map(lambda _: call(), range(2)))


def threads() -> Iterator[Row]:
    works = [(photograph(), 300), (mosaic(1100, 1100), 1200), (mosaic(4000, 4000), 16_000)]
    works.append((volume(), 2000))
    gains, ceilings = [], []
    for method in METHODS:
        times = []
        for work in works:
            alone = partial(method, *work, workers=1)
            calls = alone, partial(method, *work), partial(side_by_side, alone)
            times.append(seconds(*calls, repeats=3 if work[1] > 1500 else 15))
        gains.append(listed((one / default for one, default, _ in times), 2))
        ceilings.append(listed((2 * one / pair for one, _, pair in times), 2))
    yield "Gain from all cores: 0.15, 1.2 and 16 megapixels, volume", gains
    yield "The same gain for two runs that share nothing", ceilings


def peak_bytes(method: Callable[..., np.ndarray], work: Work) -> float:
    scratch.empty(scratch.KEPT_BYTES, np.uint8)  # pushes out what earlier calls have left for reuse
    tracemalloc.start()  # kernels allocate nothing, so numpy's arrays are all there is
    pixels = method(*work).size
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / pixels


def memory() -> Iterator[Row]:
    works = (mosaic(2000, 2000), 4000), (volume(), 2000)
    cells = [listed((peak_bytes(method, work) for work in works), 0) for method in METHODS]
    yield "Peak bytes a pixel above the input: RGB, volume", cells


def in_a_new_process(name: str, image: np.ndarray) -> tuple[float, float]:
    """Seconds from its start to the labels: with nothing compiled yet, and from then on."""
    program = f"import numpy; from napari_superpixels import core; core.{name}(numpy.load('a.npy'))"
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/a.npy", image)
        run = partial(
            subprocess.run, [sys.executable, "-c", program], cwd=folder, check=True,
            env=os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONDONTWRITEBYTECODE": ""},
            capture_output=True,
        )  # fmt: skip
        return seconds(run, repeats=1)[0], seconds(run, repeats=1)[0]


def startup() -> Iterator[Row]:
    images = data.coffee(), data.cell() * np.uint16(200), volume()[:40]
    turns = [[in_a_new_process(name, x) for name in core.METHODS for x in images] for _ in range(3)]
    cold, warm = np.median(turns, axis=0).T.reshape(2, len(METHODS), len(images))
    heading = "Seconds for a new process: photograph, 16-bit grey image, volume"
    yield heading, [listed(times, 1) for times in warm]
    yield "The same on first use, with compiling", [listed(times, 1) for times in cold]


def table(headings: list[str], parts: list[Callable[[], Iterator[Row]]]) -> None:
    if parts:
        print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
        for part in parts:
            for heading, cells in part():
                print(f"| {' | '.join([heading, *cells])} |", flush=True)
        print()


def main(words: list[str]) -> None:
    parts = {part.__name__: part for part in (peers, scaling, hard, threads, memory, startup)}
    folders = [word for word in words if word not in parts and Path(word).is_dir()]
    words = [word for word in words if word not in folders]
    if unknown := set(words) - set(parts):
        sys.exit(f"unknown parts {sorted(unknown)}: choose from {list(parts)}")
    cases = comparison.open_dataset(folders[0], splits=["val"]) if folders else ()
    for method in METHODS:
        method(volume()[:20], 50)  # compile before anything is timed
        method(data.coffee(), 50)
    chosen = [part for name, part in parts.items() if name in words or not words]
    works = "481 × 321 RGB, K = 300", "2000 × 2000 RGB, K = 4,000", "100 × 200 × 200, K = 2,000"
    headings = ["Times faster than `slic`", *works, "Error on BSDS500, %"]
    table(headings, [partial(peers, cases)] if peers in chosen else [])
    names = [f"`{name}`" for name in core.METHODS]
    table(["", *names], [part for part in chosen if part is not peers])


if __name__ == "__main__":
    main(sys.argv[1:])
