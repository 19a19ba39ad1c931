"""The window of ``superpixels demo``."""

import sys

import napari
from qtpy.QtCore import QTimer

from ... import samples
from ..layers.reader import open_labels
from .widget import SegmentWidget


def show_demo(viewer: napari.Viewer, labels_path: str) -> SegmentWidget:
    """The sample photograph under its saved labels, beside a widget whose Run replaces them."""
    [(image, options, _)] = samples.photograph()
    layer = viewer.add_image(image, **options)
    widget = SegmentWidget(viewer)
    widget.results.adopt(layer, open_labels(viewer, labels_path))
    viewer.window.add_dock_widget(widget, name="Segment")
    return widget


if __name__ == "__main__":
    window = napari.Viewer()
    window.window.resize(1280, 720)
    show_demo(window, sys.argv[1])
    QTimer.singleShot(0, window.reset_view)  # once the dock has taken its share of the width
    napari.run()
