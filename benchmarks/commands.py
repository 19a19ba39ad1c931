"""Time each command beside the library call inside it, on a small and a large input.

    python benchmarks/commands.py [JOB ...] [--sizes small large] [--cpu] [--profile]

The commands run in this process, after a first run that loads the kernels. The last line gives
what a new process adds. `--cpu` counts processor time, which other programs disturb less, but
leaves out the worker processes of a large plate.
"""

import argparse
import cProfile
import io
import os
import pstats
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path

import numpy as np
import plate
import speed
import tifffile
from scipy import ndimage

from napari_superpixels import classify, core, samples
from napari_superpixels.cli import app

# A job writes its input files. It returns its command, the call inside it, and its input's size.
Job = tuple[str, Callable[[], object], str]
field = cache(plate.field)


def write(path: str, pixels: np.ndarray, axes: str = "") -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels, metadata={"axes": axes} if axes else {})


def nuclei(large: bool) -> tuple[np.ndarray, np.ndarray]:
    """An image and its objects."""
    (image, *_), mask, _ = field(0)
    tiles = (4, 4) if large else (1, 1)
    return np.tile(image, tiles), ndimage.label(np.tile(mask, tiles))[0]


def scribbles(objects: np.ndarray) -> np.ndarray:
    inside, near = ndimage.binary_erosion(objects), ndimage.binary_dilation(objects, None, 2)
    marks = np.where(inside, 1, 2 * ~near).astype(np.uint8)
    marks[np.arange(len(marks)) % (len(marks) // 20) > 1] = 0
    return marks


@cache
def model() -> classify.Model:
    image, objects = nuclei(False)
    return classify.train([{"dna": image}], [scribbles(objects)], names={1: "nucleus", 2: "rest"})


def segment(large: bool) -> Job:
    side = 4000 if large else 500
    image, count = speed.mosaic(side, side), side**2 // 1000
    write("a.tif", image)
    return f"segment a.tif -o out -n {count}", lambda: core.imslic(image, count), f"{side}² RGB"


def table(large: bool) -> Job:
    side = 2000 if large else 500
    image, count = speed.mosaic(side, side), side**2 // 1000
    write("a.tif", image)
    command = f"segment a.tif -o out -n {count} --table --outlines"
    return command, lambda: core.region_table(core.imslic(image, count), image), f"{side}² RGB"


def pan(large: bool) -> tuple[np.ndarray, str]:
    side = 512 if large else 128
    scene = speed.mosaic(side, side + 100)[..., 1]
    images = np.stack([scene[:, shift : shift + side] for shift in range(100)])
    write("a.tif", images, "TYX")
    return images, f"100 frames of {side}²"


def stack(large: bool) -> Job:
    images, size = pan(large)
    return "segment a.tif -o out", lambda: list(core.segment_sequence(images)), size


def frames(large: bool) -> Job:
    images, size = pan(large)
    return "segment a.tif -o out --per-frame", lambda: list(map(core.imslic, images)), size


def volume(large: bool) -> Job:
    voxels = np.tile(speed.volume(), (1, 2, 2)) if large else speed.volume()[:40, :100, :100]
    count, size = voxels.size // 2000, " × ".join(map(str, voxels.shape))
    write("a.tif", voxels, "ZYX")
    return f"segment a.tif -o out -n {count}", lambda: core.imslic(voxels, count), size


def train(large: bool) -> Job:
    image, objects = nuclei(large)
    marks = scribbles(objects)
    write("a.tif", image)
    write("marks.tif", marks)
    command = "train a.tif --scribbles marks.tif -o out.spmodel"
    return command, lambda: classify.train([image], [marks]), f"{len(image)}²"


def apply(large: bool) -> Job:
    image, _ = nuclei(large)
    write("a.tif", image)
    model().save("a.spmodel")

    def call() -> object:
        return core.region_table(model().predict({"dna": image}).objects(1), image)

    return "classify a.spmodel a.tif -o out --channels dna", call, f"{len(image)}²"


def measure(large: bool) -> Job:
    image, objects = nuclei(large)
    write("images/a.tif", image)
    write("labels/a.tif", objects)
    command = "measure images --labels labels -o out"
    return command, lambda: core.region_table(objects, image), f"{len(image)}²"


def wells(large: bool) -> Job:
    count, names = 24 if large else 2, ("dna", "protein", "foci")
    fields = [dict(zip(names, field(i % 4)[0], strict=True)) for i in range(2 * count)]
    for i, channels in enumerate(fields):
        for number, pixels in enumerate(channels.values(), 1):
            write(f"plate/A{i // 2 + 1:02}_s{i % 2 + 1}_w{number}.tif", pixels)
    model().save("a.spmodel")

    def call() -> None:
        for channels in fields:
            objects = model().predict({"dna": channels["dna"]}).objects(1)
            for labels in (objects, core.grow(objects, distance=4)):
                core.region_table(labels, channels)

    command = f"classify a.spmodel plate -o out {' '.join(plate.READ)} --expand 4"
    return command, call, f"{count} wells of two sites"


def benchmark(large: bool) -> Job:
    count, image = 40 if large else 4, speed.photograph()
    truth = core.adaptive(image, 10)
    for i in range(count):
        write(f"set/images/{i}.tif", image)
        write(f"set/truth/{i}.tif", truth)

    def call() -> None:
        for _ in range(count):
            core.metrics.evaluate(core.imslic(image, 300), truth, image)

    return "benchmark set -o out -m imslic --counts 300", call, f"{count} photographs"


def demo(large: bool) -> Job:
    image = samples.photograph()[0][0]
    return "demo -o out --no-show", lambda: core.imslic(image), "its photograph"


JOBS = {
    "segment": segment, "table": table, "stack": stack, "frames": frames, "volume": volume,
    "train": train, "classify": apply, "measure": measure, "plate": wells, "benchmark": benchmark,
    "demo": demo,
}  # fmt: skip


def processor_time() -> float:
    return time.process_time() + sum(os.times()[2:4])  # with the worker processes that have ended


def timed(call: Callable[[], object], clock: Callable[[], float]) -> float:
    start = clock()
    call()
    return clock() - start


def run(command: str) -> None:
    with redirect_stdout(io.StringIO()) as said, redirect_stderr(said):
        failed = app(command.split(), standalone_mode=False)
    if failed:
        sys.exit(f"superpixels {command} failed:\n{said.getvalue()}")


def measured(name: str, large: bool, clock: Callable[[], float], profile: bool = False) -> str:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        command, call, size = JOBS[name](large)
        inside = timed(call, clock)
        if profile:
            with cProfile.Profile() as profiler:
                run(command)
            pstats.Stats(profiler).sort_stats("cumulative").print_stats(40)
            return ""
        whole = timed(lambda: run(command), clock)
    return f"| {name} | {size} | {whole:.2f} | {inside:.2f} | {whole - inside:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(JOBS)}")
    parser.add_argument("--sizes", nargs="+", default=["small", "large"])
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--profile", action="store_true", help="show where a command's time goes")
    options = parser.parse_args()
    clock = processor_time if options.cpu else time.perf_counter
    print("| Job | Input | Command, s | Library call, s | Gap, s |\n|---|---|---|---|---|")
    for name in options.jobs or JOBS:
        measured(name, False, clock)
        for size in options.sizes[:1] if name == "demo" else options.sizes:
            print(measured(name, size == "large", clock, options.profile), flush=True)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        words = ["superpixels", *segment(False)[0].split()]
        seconds = timed(lambda: subprocess.run(words, check=True, capture_output=True), clock)
    print(f"\nThe small `segment` takes {seconds:.2f} s in a new process.")


if __name__ == "__main__":
    main()
