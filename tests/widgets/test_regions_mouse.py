"""The Annotate tab in a real window, driven by Qt mouse and key events."""

import numpy as np
import pytest
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication

LABELS = np.arange(1, 17).reshape(4, 4).repeat(20, 0).repeat(20, 1)
LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton


class Hand:
    def __init__(self, viewer, qtbot):
        self.viewer, self.qtbot = viewer, qtbot
        self.canvas = viewer.window._qt_viewer.canvas.native

    def drag(self, *pixels):
        layer, camera = self.viewer.layers["superpixels"], self.viewer.scene.camera
        world = np.array([layer.data_to_world((0,) * (layer.ndim - 2) + p)[-2:] for p in pixels])
        middle = np.array([self.canvas.height(), self.canvas.width()]) / 2
        path = (world - camera.center[-2:]) * camera.zoom + middle
        self._send(QEvent.Type.MouseButtonPress, path[0], LEFT, LEFT)
        for point in path[1:]:
            self._send(QEvent.Type.MouseMove, point, NO_BUTTON, LEFT)
        self._send(QEvent.Type.MouseButtonRelease, path[-1], LEFT, NO_BUTTON)

    def _send(self, kind, point, button, held):
        at = QPointF(point[1], point[0])
        event = QMouseEvent(
            kind, at, self.canvas.mapToGlobal(at), button, held, Qt.KeyboardModifier.NoModifier
        )
        QApplication.sendEvent(self.canvas, event)
        self.qtbot.wait(40)  # napari drops moves that come faster

    def undo(self):
        self.qtbot.keyClick(self.canvas, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)


def open_dock(viewer, qtbot, labels, image):
    place = {
        "scale": (1,) * (labels.ndim - 2) + (2, 3),
        "translate": (0,) * (labels.ndim - 1) + (9,),
    }
    viewer.add_image(image, **place)
    viewer.add_labels(labels.copy(), name="superpixels", **place)
    frame, dock = viewer.window.add_plugin_dock_widget("napari-superpixels", "Regions")
    qtbot.wait(200)
    viewer.reset_view()
    return frame, dock, Hand(viewer, qtbot)


def test_fill_undo_split_and_close(window_viewer, qtbot, finish):
    image = (np.indices(LABELS.shape)[1] >= 33).astype(float)
    frame, dock, hand = open_dock(window_viewer, qtbot, LABELS, image)
    camera, superpixels = window_viewer.scene.camera, window_viewer.layers["superpixels"]
    centre = camera.center

    dock.annotate.tool.value = "Fill"
    annotation = window_viewer.layers["annotation"].data
    hand.drag((70, 70))
    window_viewer.layers["annotation"].selected_label = 2
    hand.drag((10, 10), (10, 50), (30, 50))
    np.testing.assert_equal(annotation, (LABELS == 16) + 2 * np.isin(LABELS, [1, 2, 3, 7]))
    assert camera.center == centre
    hand.undo()
    np.testing.assert_equal(annotation, LABELS == 16)

    dock.annotate.tool.value = "Split"
    hand.drag((30, 25))
    assert "2 parts" in finish(dock.annotate.job)
    np.testing.assert_equal(superpixels.data, np.where((LABELS == 6) & (image > 0), 17, LABELS))
    dock.annotate.tool.value = "Fill"
    hand.drag((30, 36))
    np.testing.assert_equal(annotation == 2, superpixels.data == 17)
    dock.annotate.tool.value = "Split"
    hand.undo()
    np.testing.assert_equal(superpixels.data, LABELS)

    dock.annotate.tool.value = "Fill"
    before = annotation.copy()
    qtbot.keyPress(hand.canvas, Qt.Key.Key_Space)
    hand.drag((10, 10), (12, 12), (20, 20))
    qtbot.keyRelease(hand.canvas, Qt.Key.Key_Space)
    assert camera.center != centre
    window_viewer.window.remove_dock_widget(frame)
    hand.drag((50, 10))
    np.testing.assert_equal(annotation, before)


@pytest.mark.parametrize("is_stack", [False, True])
def test_a_click_fills_a_supervoxel_but_only_one_frame(window_viewer, qtbot, is_stack):
    labels = np.stack([LABELS] * 5)
    _, dock, hand = open_dock(window_viewer, qtbot, labels, labels)
    dock.source.is_stack.value = is_stack
    dock.annotate.tool.value = "Fill"
    window_viewer.dims.set_point(0, 3)
    hand.drag((30, 30))
    expected = labels == 6
    expected[[0, 1, 2, 4]] &= not is_stack
    np.testing.assert_equal(window_viewer.layers["annotation"].data, expected)


def test_a_superpixel_numbered_zero_is_filled_and_split(window_viewer, qtbot, finish):
    image = (np.indices(LABELS.shape)[1] >= 13).astype(float)
    _, dock, hand = open_dock(window_viewer, qtbot, LABELS - 1, image)
    dock.annotate.tool.value = "Fill"
    hand.drag((10, 10))
    np.testing.assert_equal(window_viewer.layers["annotation"].data, LABELS == 1)
    dock.annotate.tool.value = "Split"
    hand.drag((10, 10))
    finish(dock.annotate.job)
    split = window_viewer.layers["superpixels"].data
    np.testing.assert_equal(split, np.where((LABELS == 1) & (image > 0), 16, LABELS - 1))
