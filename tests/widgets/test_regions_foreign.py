"""Labels from a tool that counts from 0."""

import numpy as np

from napari_superpixels.widgets.regions import RegionsWidget

LABELS = np.arange(16).reshape(4, 4).repeat(10, 0).repeat(10, 1)


def test_label_zero_is_classified_and_measured(viewer, qtbot, finish):
    bright = LABELS % 4 < 2
    viewer.add_image(bright * 100.0)
    layer = viewer.add_labels(LABELS)
    dock = RegionsWidget(viewer)
    qtbot.addWidget(dock.native)
    dock.classify.scribble.native.click()
    marks = viewer.layers["annotation"].data
    marks[15:, 5:15], marks[15:, 25:35] = 1, 2
    dock.classify.run.native.click()
    finish(dock.classify.job)
    np.testing.assert_equal(viewer.layers["classes"].data, 2 - bright)

    dock.measure.regions.value = layer
    dock.measure.run.native.click()
    assert "16 regions" in finish(dock.measure.job)
    assert layer.features["mean_intensity"].tolist() == [100, 100, 0, 0] * 4
