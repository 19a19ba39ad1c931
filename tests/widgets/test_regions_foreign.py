"""Labels from a tool that counts from 0."""

import numpy as np

from napari_superpixels.widgets.regions import RegionsWidget

LABELS = np.arange(16).reshape(4, 4).repeat(10, 0).repeat(10, 1)


def test_label_zero_is_measured(viewer, qtbot, finish):
    bright = LABELS % 4 < 2
    viewer.add_image(bright * 100.0)
    layer = viewer.add_labels(LABELS)
    dock = RegionsWidget(viewer)
    qtbot.addWidget(dock.native)
    dock.measure.regions.value = layer
    dock.measure.run.native.click()
    assert "16 regions" in finish(dock.measure.job)
    assert layer.features["mean_intensity"].tolist() == [100, 100, 0, 0] * 4
