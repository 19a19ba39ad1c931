"""Measures tiled segmentation: seams, error, memory, time, and the loss of a worker.

    python benchmarks/tiled.py quality FOLDER   # FOLDER holds images/ and truth/
    python benchmarks/tiled.py gigapixel FOLDER
    python benchmarks/tiled.py worker FOLDER

Each exits with 1 if a target is missed. Memory is read from the system: Linux and macOS only.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import dask.array as da
import numpy as np
import zarr

from napari_superpixels import core, tiled
from napari_superpixels.files import list_images, read_image

TILE = 256
NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


def load(folder):
    return [read_image(path).data for path in list_images(folder)]


def border_counts(labels, side):
    """Borders and pairs of pixels: across the lines every `side` pixels, and elsewhere."""
    counts = np.zeros((2, 2))
    for axis in range(labels.ndim):
        borders = np.moveaxis(np.diff(labels, axis=axis) != 0, axis, 0)
        on_line = np.arange(1, len(borders) + 1) % side == 0
        counts += [[part.sum(), part.size] for part in (borders[on_line], borders[~on_line])]
    return counts


def quality(arguments):
    images, truths = load(arguments.folder / "images"), load(arguments.folder / "truth")

    def error(results):
        pairs = zip(results, truths, strict=True)
        return np.mean([100 * (1 - core.metrics.asa(*pair)) for pair in pairs])

    def density(results):
        (on, along), (off, elsewhere) = sum(border_counts(each, TILE) for each in results)
        return on / along / (off / elsewhere)

    print("| Method | Regions | Error % (untiled) | Border density on cuts (untiled) |")
    print("|---" * 4 + "|")
    met = True
    for name in arguments.methods:
        for count in arguments.counts:
            whole = [core.METHODS[name](image, count) for image in images]
            results = [tiled.segment(image, count, name, tile=TILE).compute() for image in images]
            (wrong, plain), (seams, lines) = (
                (score(results), score(whole)) for score in (error, density)
            )
            met &= seams < 1.3 and wrong <= 1.1 * plain
            print(
                f"| `{name}` | {count:,} | {wrong:.2f} ({plain:.2f}) | {seams:.2f} ({lines:.2f}) |",
                flush=True,
            )
    return met


def write_mosaic(path, images, side):
    """A 16-bit zarr image of the given images, each turned at random, with fresh noise."""
    rng = np.random.default_rng(0)
    target = zarr.create_array(path, shape=(side, side), chunks=(1024, 1024), dtype=np.uint16)
    for y in range(0, side, 1024):
        for x in range(0, side, 1024):
            image = np.rot90(images[rng.integers(len(images))], rng.integers(4))
            block = np.pad(image, (0, 1024), "symmetric")[:1024, :1024][: side - y, : side - x]
            noise = rng.integers(16, size=block.shape, dtype=np.uint16)
            target[y : y + 1024, x : x + 1024] = block.astype(np.uint16) * 16 + noise


def segment_stored(source, output, count, method):
    """Seconds from file to file, and this process's peak memory in bytes."""
    image = zarr.open_array(source, mode="r")
    warm_up = tiled.segment(image[:512, :512], 200, method, tile=256)  # loads kernels and modules
    tiled.store(warm_up, output, overwrite=True)
    start = time.perf_counter()
    with tempfile.TemporaryDirectory(dir=output.parent) as kept:  # as the command has it
        tiled.store(tiled.segment(image, count, method, checkpoint=kept), output, overwrite=True)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024)


def in_memory_seconds(image, count, method):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        core.METHODS[method](image, count)
        times.append(time.perf_counter() - start)
    return min(times)


def gigapixel(arguments):
    side, met = arguments.side, True
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "image.zarr"), Path(scratch, "labels.ome.zarr")
        write_mosaic(source, load(arguments.folder / "images"), side)
        crop = zarr.open_array(source)[:4096, :4096]
        print("| Method | Regions | Seconds | Peak GB | ns a pixel (in memory) | Ratio |")
        print("|---" * 6 + "|")
        for name in arguments.methods:
            for count in arguments.counts:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                    job = fresh.submit(segment_stored, source, output, count, name)
                    seconds, peak = job.result()
                highest = da.from_array(read_image(output).data, 2048).max().compute()
                share = max(1, round(count * crop.size / side**2))
                reference = in_memory_seconds(crop, share, name) / crop.size
                ratio = seconds / side**2 / reference
                met &= peak < 1e9 and ratio <= 2.3 and highest == count
                print(
                    f"| `{name}` | {highest:,} | {seconds:.0f} | {peak / 1e9:.2f} | "
                    f"{1e9 * seconds / side**2:.0f} ({1e9 * reference:.0f}) | {ratio:.2f} |",
                    flush=True,
                )
    return met


def worker(arguments):
    import psutil
    from distributed import Client, LocalCluster

    with tempfile.TemporaryDirectory() as scratch:
        write_mosaic(Path(scratch, "image.zarr"), load(arguments.folder / "images"), 6144)
        image = zarr.open_array(Path(scratch, "image.zarr"), mode="r")
        expected = tiled.segment(image, 30_000).compute()
        local = {"host": "127.0.0.1", "scheduler_kwargs": NO_DASHBOARD, "threads_per_worker": 1}
        with LocalCluster(n_workers=2, **local) as cluster, Client(cluster):
            victims = [psutil.Process(cluster.workers[0].pid)]

            def kill_one(fraction):
                if fraction > 0.3 and victims:
                    victims.pop().kill()
                    print(f"killed a worker at {fraction:.0%}")

            labels = tiled.segment(image, 30_000)
            stored = tiled.store(labels, Path(scratch, "labels.ome.zarr"), progress=kill_one)
        differing = np.count_nonzero(stored[:] != expected)
    print(f"{differing} of {expected.size} pixels differ from the run on threads")
    return not differing and not victims


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = parser.add_subparsers(required=True)
    for part, methods, counts in (
        (quality, list(core.METHODS), [300, 3000]),
        (gigapixel, ["imslic"], [1_000_000]),
        (worker, None, None),
    ):
        options = parts.add_parser(part.__name__)
        options.set_defaults(part=part)
        options.add_argument("folder", type=Path)
        if methods:
            options.add_argument("--methods", nargs="+", choices=core.METHODS, default=methods)
            options.add_argument("--counts", nargs="+", type=int, default=counts)
        if part is gigapixel:
            options.add_argument("--side", type=int, default=32768)
    arguments = parser.parse_args()
    sys.exit(0 if arguments.part(arguments) else 1)


if __name__ == "__main__":
    main()
