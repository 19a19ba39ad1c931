"""Time and memory of ``superpixels classify`` on a plate, with and without the assay's steps.

    python benchmarks/plate.py [WELLS ...]

Each well has two sites of 512 x 512 pixels in three channels, with about 100 cells each.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import tifffile
from scipy import ndimage

from napari_superpixels import classify

SIDE, DISTINCT_FIELDS = 512, 8
READ = ["--pattern", "{well}_s{site}_w{channel}", "--channels", "1=dna,2=protein,3=foci"]
CELLS = ["--expand", "4", "--positive", "ratio_protein > 1.2"]


def field(seed):
    """The three channels, and the masks of the nuclei and of their spots."""
    rng = np.random.default_rng(seed)
    centres = np.ones((SIDE, SIDE), bool)
    places = np.indices((10, 10)).reshape(2, -1) * 50 + rng.integers(16, 40, (2, 100))
    centres[tuple(places)] = False
    away = ndimage.distance_transform_edt(centres)
    nuclei = away < 11
    spots = ndimage.distance_transform_edt(~((away < 8) & (rng.random(away.shape) < 0.01))) < 2.5
    lights = 900 * nuclei, 400 * (away < 22) + 400 * nuclei * (seed % 2), 1500 * spots
    blurred = (ndimage.gaussian_filter(200.0 + light, 0.8) for light in lights)
    return [rng.poisson(light).astype(np.uint16) for light in blurred], nuclei, spots


def teach(path, channel, image, mask, name):
    marks = np.where(ndimage.binary_erosion(mask), 1, 2 * ~ndimage.binary_dilation(mask, None, 2))
    marks[np.arange(SIDE) % 25 > 1] = 0
    classify.train([{channel: image}], [marks], names={1: name, 2: "background"}).save(path)


def make_plate(folder, wells):
    folder.mkdir()
    for number in range(2 * wells):
        row, column = divmod(number // 2, 24)
        for channel in (1, 2, 3):
            name = f"{chr(ord('A') + row)}{column + 1:02}_s{number % 2 + 1}_w{channel}.tif"
            os.link(folder.parent / f"{number % DISTINCT_FIELDS}-{channel}.tif", folder / name)


def run(*words):
    """Seconds, and the peak GB of the command and its workers."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(["superpixels", "classify", *words], stdout=subprocess.DEVNULL) as command:
        while command.poll() is None:
            try:
                peak = max(peak, sum(x.memory_info().rss for x in [command, *command.children()]))
            except psutil.Error:
                continue
            time.sleep(0.25)
    if command.returncode:
        sys.exit("the command failed")
    return time.perf_counter() - start, peak / 1e9


def main(counts):
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for seed in range(DISTINCT_FIELDS):
            channels, nuclei, spots = field(seed)
            for number, pixels in enumerate(channels, 1):
                tifffile.imwrite(f"{seed}-{number}.tif", pixels)
        teach("nuclei", "dna", channels[0], nuclei, "nucleus")
        teach("spots", "foci", channels[2], spots, "spot")
        assays = {"objects": [], "cells": CELLS, "cells and spots": [*CELLS, "--count", "spots"]}
        print("| Wells | " + " | ".join(f"{name}: s, GB" for name in assays) + " |")
        for wells in [1, *counts]:  # the first loads the kernels
            make_plate(plate := Path(f"plate{wells}").resolve(), wells)
            figures = [
                run("nuclei", plate, "-o", f"{name} {wells}", *READ, *flags)
                for name, flags in assays.items()
            ]
            cells = (f"{seconds:.1f}, {memory:.2f}" for seconds, memory in figures)
            print(f"| {wells} | {' | '.join(cells)} |", flush=True)
        os.chdir("/")


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [24, 96, 384])
