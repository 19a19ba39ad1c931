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

CHUNK = 256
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
        (on, along), (off, elsewhere) = sum(border_counts(each, CHUNK) for each in results)
        return on / along / (off / elsewhere)

    print("method        K  tiles    edge density  untiled  error %  untiled  ratio")
    met = True
    for name in arguments.methods:
        for count in arguments.counts:
            whole = [core.METHODS[name](image, count) for image in images]
            plain_density, plain_error = density(whole), error(whole)
            # By default chunks may be grouped into larger tiles, so also cut at every chunk edge.
            for tile in (None, CHUNK):
                results = [
                    tiled.segment(da.from_array(image, CHUNK), count, name, tile=tile).compute()
                    for image in images
                ]
                seams, wrong = density(results), error(results)
                ratio = wrong / plain_error
                passed = seams < 1.3 and ratio <= 1.1
                met &= passed
                print(
                    f"{name:9}{count:6}  {tile or 'default':<8}{seams:13.2f}"
                    f"{plain_density:9.2f}{wrong:9.3f}{plain_error:9.3f}{ratio:7.2f}"
                    f"{'' if passed else '  missed'}"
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
    tiled.segment(image[:512, :512], 200, method, tile=256).compute()  # loads the kernels
    start = time.perf_counter()
    tiled.store(tiled.segment(image, count, method), output, overwrite=True)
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
        print(f"{side} x {side} pixels; in memory, {len(crop)} x {len(crop)} of them")
        print("method          K  peak GB  seconds  ns/pixel  in memory  ratio")
        for name in arguments.methods:
            for count in arguments.counts:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                    job = fresh.submit(segment_stored, source, output, count, name)
                    seconds, peak = job.result()
                highest = da.from_array(read_image(output).data, 2048).max().compute()
                share = max(1, round(count * crop.size / side**2))
                reference = in_memory_seconds(crop, share, name) / crop.size
                ratio = seconds / side**2 / reference
                passed = peak < 3e9 and ratio <= 2.5 and highest == count
                met &= passed
                print(
                    f"{name:9}{highest:8}{peak / 1e9:9.2f}{seconds:9.1f}"
                    f"{1e9 * seconds / side**2:10.1f}{1e9 * reference:11.1f}{ratio:7.2f}"
                    f"{'' if passed else '  missed'}",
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
        (quality, list(core.METHODS), [300, 1000, 3000]),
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
