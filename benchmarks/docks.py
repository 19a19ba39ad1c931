"""Time each dock's main button beside the core call inside it, on a small and a large image.

    python benchmarks/docks.py                       # with no window
    xvfb-run -a python benchmarks/docks.py --window  # with napari's drawing too

A dock's time runs from the press until its layers and tables are there. Each figure is the median
of several runs after a first one, in milliseconds. `--cpu` counts the processor time of all
threads, which other programs disturb less.
"""

import argparse
import itertools
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import napari
import numpy as np
from magicgui import use_app
from napari.components import ViewerModel
from PIL import Image
from qtpy.QtCore import QEventLoop
from qtpy.QtWidgets import QApplication
from skimage import data, measure, transform

from napari_superpixels import classify, core, files
from napari_superpixels.core import metrics, regions
from napari_superpixels.widgets.evaluate import EvaluateWidget
from napari_superpixels.widgets.layers.reader import read
from napari_superpixels.widgets.objects import ObjectsWidget
from napari_superpixels.widgets.regions import RegionsWidget
from napari_superpixels.widgets.segment.widget import SegmentWidget

Action = Callable[[], object]
Cases = Iterator[tuple[str, Action, Action]]  # a name, the dock's way and the core's

COUNT = 300
SIDES = {"small": 384, "large": 2048}


def resized(image: np.ndarray, side: int) -> np.ndarray:
    return transform.resize(image, (side, side), preserve_range=True).astype(np.uint8)


def finish(job: Any) -> None:
    QApplication.processEvents()
    while job.running:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)


def pressing(button: Any, job: Any) -> Action:
    def press() -> None:
        button.native.click()
        finish(job)

    return press


def segment(viewer: ViewerModel, side: int) -> Cases:
    dock, photo = SegmentWidget(viewer), resized(data.astronaut(), side)
    run = pressing(dock.run_button, dock.job)
    viewer.add_image(photo)
    yield "Segment, photograph", run, lambda: core.imslic(photo, COUNT)

    frames = np.stack([np.roll(resized(photo, side // 6), t, axis=1) for t in range(100)])
    viewer.layers.clear()
    viewer.add_image(frames, axis_labels=tuple("tyx"))
    yield "Segment, movie of 100", run, lambda: list(core.segment_sequence(frames, COUNT))

    volume = np.ascontiguousarray(frames[..., 0])
    viewer.layers.clear()
    viewer.add_image(volume)
    yield "Segment, volume", run, lambda: core.imslic(volume, COUNT, channel_axis=None)

    with tempfile.TemporaryDirectory() as folder:
        scenes = [data.astronaut(), data.coffee(), data.immunohistochemistry()]
        paths = [Path(folder, f"{number}.png") for number in range(21)]
        for path, scene in zip(paths, itertools.cycle(scenes)):
            Image.fromarray(resized(scene, side // 3)).save(path)
        viewer.layers.clear()
        [(stack, options, _)] = read(folder)
        viewer.add_image(stack, **options)

        def each_file() -> None:
            for path in paths:
                core.imslic(files.read_image(path).data, COUNT)

        yield "Segment, folder of 21", run, each_file


def region_tools(viewer: ViewerModel, side: int) -> Cases:
    photo = resized(data.astronaut(), side)
    labels = core.imslic(photo, COUNT)
    viewer.add_image(photo)
    viewer.add_labels(labels, name="superpixels")
    dock = RegionsWidget(viewer)
    run = pressing(dock.measure.run, dock.measure.job)
    yield "Measure", run, lambda: core.region_table(labels, photo)
    run = pressing(dock.closure.run, dock.closure.job)
    yield "Closure", run, lambda: regions.closures(photo, labels)

    dock.annotate.fill_rest.value = True
    finish(dock.annotate.job)
    graph, marks = regions.similarity_graph(labels, photo), np.zeros_like(labels)
    points, values = np.random.default_rng(0).integers(side, size=(100, 2)), [1, 2] * 50
    in_dock, in_core = (zip(points, values, strict=True) for _ in range(2))

    def click() -> None:
        point, value = next(in_dock)
        with dock.annotate.filler.stroke((slice(None),) * 2, value, spreads=True) as draw_to:
            draw_to(point)

    def spread() -> None:
        regions.fill_regions(marks, labels, *next(in_core))
        regions.spread_classes(graph, marks)

    yield "Annotate, a click that spreads", click, spread


def scores(viewer: ViewerModel, side: int) -> Cases:
    image = resized(data.coins(), side)
    labels, truth = core.imslic(image, COUNT), measure.label(image > 130)
    viewer.add_image(image)
    viewer.add_labels(labels, name="superpixels")
    viewer.add_labels(truth, name="truth")
    dock = EvaluateWidget(viewer)
    run = pressing(dock.evaluate.run, dock.evaluate.job)
    yield "Evaluate, superpixels", run, lambda: metrics.evaluate(labels, truth, image)
    run = pressing(dock.objects.run, dock.objects.job)
    yield "Evaluate, objects", run, lambda: metrics.evaluate_objects(labels, truth)

    def compare() -> None:
        for count in (100, 200, 400, 800):
            metrics.evaluate(core.imslic(image, count), truth, image)

    for name, box in dock.compare.methods.items():
        box.value = name == "imslic"
    yield "Compare, four counts", pressing(dock.compare.run, dock.compare.job), compare


def find_objects(viewer: ViewerModel, side: int) -> Cases:
    image = np.tile(data.coins(), (side // 300, side // 384))
    scribbles = np.zeros(image.shape, np.uint8)
    scribbles[50, 145:165] = scribbles[195, 35:55] = scribbles[260, 230:255] = 1
    scribbles[12, 20:120] = scribbles[160, 20:360] = 2
    viewer.add_image(image)
    dock, rows = ObjectsWidget(viewer), itertools.count(84)
    finish(dock.job)
    viewer.layers["scribbles"].data[:] = scribbles

    def stroke() -> None:
        viewer.layers["scribbles"].data_setitem((np.full(9, next(rows)), np.arange(9)), 2)
        finish(dock.job)

    yield (
        "Find objects, a stroke",
        stroke,
        lambda: classify.train([image], [scribbles]).predict(image).objects(1),
    )


def milliseconds(action: Action, clock: Callable[[], float], repeats: int) -> float:
    times = []
    for _ in range(1 + repeats):
        start = clock()
        action()
        times.append(clock() - start)
    return 1000 * median(times[1:])


def main() -> None:
    docks = {dock.__name__: dock for dock in (segment, region_tools, scores, find_objects)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--docks", nargs="+", choices=docks, default=docks)
    parser.add_argument("--sizes", nargs="+", choices=SIDES, default=SIDES)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="time the processor, not the clock")
    parser.add_argument("--window", action="store_true", help="use a real napari window")
    args = parser.parse_args()
    if not args.window:
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        use_app().native  # noqa: B018 (it starts Qt)
    clock = time.process_time if args.cpu else time.perf_counter

    print("| Case | Size | Dock, ms | Core, ms | Ratio |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as unsaved_work:
        os.environ["XDG_DATA_HOME"] = unsaved_work
        for name, size in itertools.product(args.docks, args.sizes):
            viewer = napari.Viewer() if args.window else ViewerModel()
            for case, *ways in docks[name](viewer, SIDES[size]):
                ours, inner = (milliseconds(way, clock, args.repeats) for way in ways)
                print(f"| {case} | {size} | {ours:.0f} | {inner:.0f} | {ours / inner:.1f} |")
            if args.window:
                viewer.close()


if __name__ == "__main__":
    main()
