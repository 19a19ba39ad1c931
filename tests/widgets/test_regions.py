import csv

import dask.array as da
import numpy as np
import pytest

from napari_superpixels import add_superpixels
from napari_superpixels.widgets.layers.metadata import ROLE
from napari_superpixels.widgets.regions import RegionsWidget

LABELS = np.arange(1, 37).reshape(6, 6).repeat(10, 0).repeat(10, 1)
BRIGHT = np.isin(LABELS, [8, 9, 14, 15, 29])
IMAGE = 100 * BRIGHT + np.random.default_rng(0).normal(10, 1, LABELS.shape)


def press(button):
    button.native.click()


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def dock(viewer):
    dock = RegionsWidget(viewer)
    place = {"scale": (2, 2), "translate": (5, 9), "units": "um"}
    viewer.add_image(IMAGE, name="=dapi", **place)
    viewer.add_labels(LABELS.copy(), name="superpixels", **place)
    yield dock
    dock.close()


def test_every_button_explains_itself_in_an_empty_viewer(viewer):
    dock = RegionsWidget(viewer)
    dock.annotate.tool.value = "Fill"
    assert dock.annotate.tool.value == "Off"
    for tool in (dock.closure, dock.measure):
        press(tool.run)
    assert "Open one" in dock.annotate.job.message
    for tool in (dock.closure, dock.measure):
        assert "Segment an image" in tool.job.message


def test_from_an_annotation_to_a_csv(viewer, dock, finish, tmp_path):
    press(dock.annotate.make_objects)
    assert "Fill some superpixels" in dock.annotate.job.message
    dock.annotate.tool.value = "Fill"
    viewer.layers["annotation"].data[BRIGHT] = 1
    press(dock.annotate.make_objects)
    assert "Objects made: 2" in finish(dock.annotate.job)
    dock.measure.save(tmp_path / "objects.csv")
    assert finish(dock.measure.job) == "Saved objects.csv."
    rows = rows_of(tmp_path / "objects.csv")
    assert [(float(r["area"]), r["unit"]) for r in rows] == [
        (1600, "micrometer"),
        (400, "micrometer"),
    ]
    assert float(rows[0]["mean_intensity"]) == pytest.approx(110, abs=0.5)


def test_annotation_survives_new_superpixels(viewer, dock):
    dock.annotate.tool.value = "Fill"
    annotation = viewer.layers["annotation"]
    annotation.paint((15, 15), 1)
    before = annotation.data.copy()
    new = viewer.add_labels(LABELS.T.copy(), metadata={ROLE: "superpixels"}, units="um")
    viewer.layers.remove("superpixels")
    assert (dock.source.superpixels.value, dock.source.annotations.value) == (new, annotation)
    assert dock.annotate.tool.value == "Fill"
    np.testing.assert_equal(annotation.data, before)


@pytest.mark.parametrize("step", [1, 7, 10**7])
def test_hover_and_rows_show_the_right_label(viewer, finish, step):
    viewer.add_image(LABELS, name="id")
    layer = viewer.add_labels(LABELS * step, features={"index": [3 * step], "note": ["mine"]})
    dock = RegionsWidget(viewer)
    for _ in range(2):
        press(dock.measure.run)
        finish(dock.measure.job)
    status = layer.get_status((5, 25), world=True)["coordinates"]
    assert f"label: {3 * step}," in status
    assert "mean_intensity: 3," in status
    assert "note: mine" in status
    assert not any("earlier" in name for name in layer.features)
    if step < 10**7:
        assert layer.features.iloc[3 * step]["mean_intensity"] == 3


def test_colour_by_a_column(viewer, dock, finish):
    press(dock.measure.run)
    finish(dock.measure.job)
    dock.measure.colour_by.value = "mean_intensity"
    finish(dock.measure.job)
    np.testing.assert_equal(viewer.layers["mean_intensity"].data > 60, BRIGHT)
    assert dock.source.image.layers == [viewer.layers["=dapi"]]


def test_closure_emits_the_chosen_mask(viewer, dock, finish):
    press(dock.closure.run)
    finish(dock.closure.job)
    dock.closure.rank.value = 2
    press(dock.closure.keep)
    np.testing.assert_equal(viewer.layers["figure 2"].data, BRIGHT)
    np.testing.assert_allclose(viewer.layers["figure 2"].data_to_world((1, 1)), (7, 11))


def test_lazy_multiscale_and_rgbd_layers(viewer, finish):
    rgbd = da.from_array(np.dstack([LABELS] * 3 + [np.where(np.eye(60), 0, 500)]))
    image = viewer.add_image([rgbd, rgbd[::2, ::2]], rgb=True, name="scene")
    layer = viewer.add_labels([da.from_array(LABELS), da.from_array(LABELS[::2, ::2])])
    dock = RegionsWidget(viewer)
    dock.source.depth_map.value = image
    press(dock.measure.run)
    finish(dock.measure.job)
    row = layer.features.iloc[8]
    assert (row["pixels"], row["mean_green"], row["mean_depth"]) == (100, 8, 500)
    assert "mean_alpha" not in row
    dock.annotate.tool.value = "Split"
    assert "cannot be edited" in dock.annotate.job.message


def test_a_time_lapse_is_handled_frame_by_frame(viewer, finish, tmp_path):
    labels = np.stack([LABELS, LABELS.T])
    viewer.add_image(labels + np.array([0, 100])[:, None, None], name="a")
    layer = viewer.add_labels(labels)
    dock = RegionsWidget(viewer)
    dock.source.is_stack.value = True
    press(dock.measure.run)
    finish(dock.measure.job)
    for time in (1, 0):
        viewer.dims.set_point(0, time)
        assert layer.features["mean_intensity"][5] == 5 + 100 * time
    dock.measure.save(tmp_path / "pairs.csv", neighbours=True)
    finish(dock.measure.job)
    assert [row["frame"] for row in rows_of(tmp_path / "pairs.csv")] == ["0"] * 60 + ["1"] * 60

    dock.source.annotation_layer().data[0] = BRIGHT
    press(dock.annotate.carry)
    finish(dock.annotate.job)
    np.testing.assert_equal(viewer.layers["carried annotation"].data, [BRIGHT, BRIGHT.T])


def test_an_image_of_another_shape_is_named(viewer, dock):
    dock.source.layer.value = viewer.add_image(np.zeros((7, 7)), name="other", units="um")
    press(dock.measure.run)
    assert "other has shape (7, 7)" in dock.measure.job.message


def test_a_second_image_is_neither_a_channel_nor_taught_by_the_first(viewer, dock, finish):
    first, place = viewer.layers["=dapi"], {"scale": (2, 2), "translate": (5, 9), "units": "um"}
    scribbles = dock.source.annotation_layer()
    second = viewer.add_image(IMAGE.T, name="other", **place)
    assert dock.source.image.layers == [first]
    add_superpixels(viewer, second, n_segments=9)
    assert (dock.source.image.layers, dock.source.annotations.value) == ([second], None)
    assert dock.source.annotation_layer() is not scribbles
    dock.source.superpixels.value = viewer.layers["superpixels"]
    assert (dock.source.image.layers, dock.source.annotations.value) == ([first], scribbles)


def test_split_channels_are_all_measured(viewer, finish):
    viewer.add_image(np.stack([IMAGE, 2 * IMAGE]), channel_axis=0, name=["=a", "b"])
    layer = viewer.add_labels(LABELS)
    dock = RegionsWidget(viewer)
    press(dock.measure.run)
    finish(dock.measure.job)
    assert layer.features["mean_b"][8] == pytest.approx(2 * layer.features["mean_=a"][8])


@pytest.mark.parametrize("edit", ["paint", "data", "scale"])
def test_numbers_are_withdrawn_and_renewed_after_an_edit(viewer, dock, finish, qtbot, edit):
    layer = viewer.layers["superpixels"]
    press(dock.measure.run)
    finish(dock.measure.job)
    layer.opacity, layer.contour = 0.3, 1
    assert layer.features["area"][1] == 400
    if edit == "paint":
        layer.fill((0, 15), 1)
    elif edit == "data":
        layer.data = np.where(LABELS == 2, 1, LABELS)
    else:
        layer.scale = viewer.layers["=dapi"].scale = (4, 2)
    assert "area" not in layer.features
    qtbot.waitUntil(lambda: "area" in layer.features, timeout=20_000)
    assert layer.features["area"][1] == 800
