"""Time one stroke of the Annotate tab's Fill tool on a 16-megapixel layer, in a real window.

    python benchmarks/stroke.py        # with no display: xvfb-run -a python benchmarks/stroke.py

Handling each mouse event and then painting the canvas are timed apart, since painting is slow
without a graphics card. Moving the mouse with no button down is timed alike, as the baseline.
"""

import argparse
from time import perf_counter

import napari
import numpy as np
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from napari_superpixels.widgets.layers.live import add_result
from napari_superpixels.widgets.layers.metadata import ROLE

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
PAUSE_MS = 40  # napari drops moves that come faster
MOVES, STROKES = 20, 5


def drag(
    viewer: napari.Viewer, path: np.ndarray, button: Qt.MouseButton
) -> list[tuple[float, float]]:
    """Milliseconds to handle and to paint each event of a stroke along a path of (y, x) pixels."""
    canvas, camera = viewer.window._qt_viewer.canvas.native, viewer.scene.camera
    middle = np.array([canvas.height(), canvas.width()]) / 2
    points = (path - camera.center[-2:]) * camera.zoom + middle
    events = [(QEvent.Type.MouseMove, point, NO_BUTTON, button) for point in points]
    if button != NO_BUTTON:
        events[0] = QEvent.Type.MouseButtonPress, points[0], button, button
        events.append((QEvent.Type.MouseButtonRelease, points[-1], button, NO_BUTTON))
    times = []
    for kind, (y, x), changed, held in events:
        at, keys = QPointF(x, y), Qt.KeyboardModifier.NoModifier
        event = QMouseEvent(kind, at, canvas.mapToGlobal(at), changed, held, keys)
        start = perf_counter()
        QApplication.sendEvent(canvas, event)
        handled = perf_counter()
        canvas.repaint()
        times.append((1000 * (handled - start), 1000 * (perf_counter() - handled)))
        QTest.qWait(PAUSE_MS)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--side", type=int, default=4096, help="of the image, in pixels")
    parser.add_argument("--width", type=int, default=64, help="of a superpixel, in pixels")
    args = parser.parse_args()
    side = args.side

    cells = np.arange(side, dtype=np.int32) // args.width
    labels = cells[:, None] * (cells[-1] + 1) + cells + 1
    viewer = napari.Viewer()
    image = viewer.add_image(np.random.default_rng(0).integers(256, size=(side, side), dtype="u1"))
    add_result(viewer, "labels", labels, image, {ROLE: "superpixels"}, name="superpixels")
    _, dock = viewer.window.add_plugin_dock_widget("napari-superpixels", "Regions")
    dock.annotate.tool.value = "Fill"
    annotation = viewer.layers["annotation"].data
    QTest.qWait(500)
    viewer.reset_view()

    heights = np.linspace(0.2, 0.8, STROKES)
    paths = [side * np.linspace((y, 0.3), (y, 0.7), MOVES) for y in heights]
    results = {"no button": [], "stroke": []}
    for path in paths:
        results["no button"] += drag(viewer, path, NO_BUTTON)
        results["stroke"] += drag(viewer, path, LEFT)
        if not annotation[*path[1:-1].astype(int).T].any():
            raise SystemExit("A stroke filled nothing, so the times would mean nothing.")
    filled = len(np.unique(labels[annotation > 0]))
    print(
        f"{side} x {side} pixels; {STROKES} strokes filled {filled} of {labels.max()} superpixels"
    )
    for name, times in results.items():
        for part, ms in zip(("handling", "painting"), np.transpose(times), strict=True):
            print(f"{name}, {part}: median {np.median(ms):.1f} ms, slowest {ms.max():.1f} ms")
    viewer.close()


if __name__ == "__main__":
    main()
