"""Time the steps of the Segment widget's count slider on a megapixel image, in a real window.

    python benchmarks/slider.py        # with no display: xvfb-run -a python benchmarks/slider.py

A step is the cut and the layer's update. Painting the canvas is timed apart, since it is slow
without a graphics card. Exits 1 if the median step takes 50 ms or more.
"""

import sys
from collections.abc import Callable
from time import perf_counter

import napari
import numpy as np
from qtpy.QtTest import QTest
from skimage import data, transform


def wait_until(condition: Callable[[], bool]) -> None:
    while not condition():
        QTest.qWait(20)


def main() -> None:
    viewer = napari.Viewer()
    viewer.add_image(transform.resize(data.astronaut(), (1000, 1000)))
    _, widget = viewer.window.add_plugin_dock_widget("napari-superpixels", "Segment")
    widget.how.method.value, widget.how.n_segments.value = "adaptive", 1000
    widget.run()
    wait_until(lambda: widget.live.slider.enabled)

    handle, canvas = widget.live.handle, viewer.window._qt_viewer.canvas.native
    handle.setSliderDown(True)
    times = []
    for position in range(0, handle.maximum(), 5):
        handle.setSliderPosition(position)
        widget.live._timer.stop()  # the step is taken by hand, to time it apart from the painting
        start = perf_counter()
        widget.live._step()
        middle = perf_counter()
        canvas.repaint()
        times.append((middle - start, perf_counter() - middle))
        assert viewer.layers[-1].data.max() == widget.live.n_segments
    steps, paints = 1000 * np.array(times[1:]).T
    print(f"step: median {np.median(steps):.0f} ms, slowest {steps.max():.0f} ms")
    print(f"painting: median {np.median(paints):.0f} ms")
    viewer.close()
    sys.exit(bool(np.median(steps) >= 50))


if __name__ == "__main__":
    main()
