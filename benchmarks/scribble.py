"""Time from the end of a stroke in Find objects to its outlines and table, in a real window.

    python benchmarks/scribble.py        # with no display, put xvfb-run -a before it

The image is the histology sample, mirrored to a megapixel. The first strokes come once the panel
has got ready, and are timed too.
"""

import argparse
from time import perf_counter

import napari
import numpy as np
from qtpy.QtTest import QTest
from skimage import color, data

NUCLEI = [np.s_[351:363, 187:190], np.s_[362:380, 417:420], np.s_[386:402, 237:240]]
BACKGROUND = [np.s_[354:403, 206:209], np.s_[399:402, 260:360], np.s_[245:282, 279:282]]
MORE = [(1, np.s_[288:294, 316:319]), (2, np.s_[420:480, 414:417]), (2, np.s_[119:122, 60:400])]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--side", type=int, default=1024, help="of the image, in pixels")
    parser.add_argument("--grey", action="store_true", help="one channel in place of three")
    args = parser.parse_args()

    image = np.pad(data.immunohistochemistry(), [(0, args.side - 512)] * 2 + [(0, 0)], "symmetric")
    viewer = napari.Viewer()
    viewer.add_image(color.rgb2gray(image) if args.grey else image)
    start = perf_counter()
    _, dock = viewer.window.add_plugin_dock_widget("napari-superpixels", "Find objects")
    while dock.workspace.overlay is None or dock.job.running:
        QTest.qWait(5)
    print(f"{args.side} x {args.side} pixels; ready after {perf_counter() - start:.2f} s")

    def stroke(value: int, where: tuple[slice, slice]) -> None:
        viewer.layers["scribbles"].data_setitem(tuple(np.mgrid[where].reshape(2, -1)), value)

    stroke(1, NUCLEI[0])
    strokes = [(2, BACKGROUND[0]), *((1, x) for x in NUCLEI[1:]), *((2, x) for x in BACKGROUND[1:])]
    answers, times = dock.workspace.overlay.answers, []
    for value, where in strokes + MORE:
        QTest.qWait(300)
        before, start = answers.get(()), perf_counter()
        stroke(value, where)
        while answers.get(()) is before:
            QTest.qWait(2)
            if perf_counter() - start > 120:
                raise SystemExit(f"No answer came. {dock.job.message}")
        viewer.window._qt_viewer.canvas.native.repaint()
        times.append(perf_counter() - start)
    print(f"{len(times)} strokes, and {dock.table.rows.rowCount()} objects in the end")
    print(f"first {times[0]:.2f} s, median {np.median(times):.2f} s, slowest {max(times):.2f} s")
    viewer.close()


if __name__ == "__main__":
    main()
