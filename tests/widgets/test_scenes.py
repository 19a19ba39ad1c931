"""A folder of scenes that is dropped on napari: segmented, scored and compared."""

import csv
import shlex

import napari
import numpy as np
import pytest
from made_up_scenes import MIXED, NAMES, ONE_SIZE, scene, write_scenes
from PIL import Image
from typer.testing import CliRunner

from napari_superpixels import add_superpixels, comparison, core, files
from napari_superpixels.cli import app
from napari_superpixels.widgets.evaluate import EvaluateWidget
from napari_superpixels.widgets.segment.export import command_line
from napari_superpixels.widgets.segment.widget import SegmentWidget

pytestmark = pytest.mark.usefixtures("plugins")


@pytest.fixture
def drop(viewer, monkeypatch):
    monkeypatch.setattr(napari, "current_viewer", lambda: viewer)
    return lambda folder: viewer.open(folder, plugin="napari-superpixels")


def corner(frame, like):
    return np.asarray(frame)[: like.shape[0], : like.shape[1]]


@pytest.mark.parametrize("shapes", [ONE_SIZE, MIXED])
@pytest.mark.parametrize("dropped", ["", "images"])
def test_each_scene_is_segmented_alone_with_its_depth(
    viewer, drop, qtbot, finish, tmp_path, monkeypatch, shapes, dropped
):
    scenes = write_scenes(tmp_path / "set", shapes)
    widget = SegmentWidget(viewer)
    qtbot.addWidget(widget.native)
    layers = drop(tmp_path / "set" / dropped)
    assert [(layer.name, layer.visible) for layer in layers] == [
        ("images", True),
        ("depth", False),
        ("truth", False),
    ]
    assert viewer.dims.point[0] == 0
    assert "colour, depth. Each is segmented alone." in widget.summary.value
    widget.how.n_segments.value = 12
    widget.how.extras["mean"].value = widget.how.extras["centres"].value = True
    widget.run_button.native.click()
    assert finish(widget.job).startswith("Done")

    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(app, shlex.split(command_line(widget.request())[0])[1:])
    assert result.exit_code == 0, result.output
    for number, arrays in enumerate(scenes):
        for layer, array in zip(layers, arrays, strict=True):
            np.testing.assert_array_equal(corner(layer.data[number], array), array)
        labels = viewer.layers["images superpixels"].data[number]
        expected = core.imslic(arrays[0], 12, depth=arrays[1])
        np.testing.assert_array_equal(corner(labels, expected), expected)
        assert np.count_nonzero(labels) == expected.size
        stored = tmp_path / "superpixels" / NAMES[number].replace(".png", "_labels.tif")
        np.testing.assert_array_equal(files.read_image(stored).data, expected)


def test_the_frames_of_a_movie_stay_one(viewer, drop, qtbot, tmp_path):
    for time in range(3):
        frame = np.roll(scene((64, 80), 0)[0], time, axis=1)
        Image.fromarray(frame).save(tmp_path / f"{time}.png")
    drop(tmp_path)
    widget = SegmentWidget(viewer)
    qtbot.addWidget(widget.native)
    assert "A movie" in widget.summary.value


def test_an_untidy_folder(viewer, drop, tmp_path):
    (colour, depth, _), grey = scene((40, 50), 0), scene((60, 30), 1)[0][..., 0]
    Image.fromarray(colour).convert("RGBA").save(tmp_path / "a.png")
    Image.fromarray(depth).save(tmp_path / "a_depth.png")
    Image.fromarray(grey).save(tmp_path / "b.png")
    Image.fromarray(grey // 128).save(tmp_path / "b_mask.png")
    (tmp_path / "c.png").write_bytes(b"not an image")
    images, depths, truths = drop(tmp_path)
    assert images.data.shape == (2, 60, 50, 3)
    np.testing.assert_array_equal(corner(images.data[1], grey), np.dstack([grey] * 3))
    np.testing.assert_array_equal(corner(depths.data[0], depth), depth)
    np.testing.assert_array_equal(corner(truths.data[1], grey), grey // 128)
    assert add_superpixels(viewer, images, n_segments=5, depth=depths).data.max() == 5


def test_a_folder_of_truths_that_is_dropped_later_is_matched_by_name(viewer, drop, tmp_path):
    scenes = write_scenes(tmp_path / "here", MIXED, ["images"])
    write_scenes(tmp_path / "there", MIXED, ["truth"])
    (tmp_path / "there/truth/s1.png").unlink()
    drop(tmp_path / "here/images")
    [truth] = drop(tmp_path / "there/truth")
    assert not np.any(truth.data[0])
    np.testing.assert_array_equal(corner(truth.data[2], scenes[2][2]), scenes[2][2])
    assert drop(tmp_path / "there/truth") == []


def test_images_and_volumes_in_one_folder_are_refused_whole(viewer, drop, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((9, 20, 20)))
    np.save(tmp_path / "b.npy", np.zeros((20, 20)))
    with pytest.raises(ValueError, match=r"b\.npy, of shape \(20, 20\), has other axes"):
        drop(tmp_path)
    assert not viewer.layers


@pytest.mark.parametrize("shapes", [ONE_SIZE, MIXED])
def test_a_stack_scores_as_in_the_benchmark(viewer, drop, qtbot, finish, tmp_path, shapes):
    write_scenes(tmp_path, shapes)
    plan = comparison.Plan(comparison.parse_contenders(["imslic"]), [12])
    expected = [run.row for run in comparison.compare(comparison.open_dataset(tmp_path), plan)]
    expected.append(comparison.summarise(expected)[0] | {"image": "mean"})
    images, depth, _ = drop(tmp_path)
    labels = add_superpixels(viewer, images, n_segments=12, depth=depth)
    dock = EvaluateWidget(viewer)
    qtbot.addWidget(dock.native)
    dock.compare.counts.value = "12"
    for name, box in dock.compare.methods.items():
        box.value = name == "imslic"
    for tab in (dock.evaluate, dock.compare):
        tab.run.native.click()
        finish(tab.job)
        tab.save(tmp_path / "scores.csv", overwrite=True)
        rows = list(csv.DictReader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines()))
        assert [row["image"] for row in rows] == [*NAMES, "mean"]
        for key in core.metrics.METRICS.keys() & expected[0].keys():
            assert [float(row[key]) for row in rows] == pytest.approx([x[key] for x in expected])
    dock.compare.choose(dock.compare.rows[0])
    np.testing.assert_array_equal(viewer.layers[-1].data, labels.data)


def test_a_scene_without_a_truth_is_not_scored(viewer, drop, qtbot, finish, tmp_path):
    write_scenes(tmp_path, MIXED, ["images", "truth"])
    (tmp_path / "truth/s2.png").unlink()
    add_superpixels(viewer, drop(tmp_path)[0], n_segments=12)
    dock = EvaluateWidget(viewer)
    qtbot.addWidget(dock.native)
    dock.evaluate.run.native.click()
    assert "2 of 3 frames" in finish(dock.evaluate.job)


def test_in_a_real_window_each_scene_fills_the_canvas(window_viewer, tmp_path):
    write_scenes(tmp_path, MIXED, ["images"])
    window_viewer.open(tmp_path, plugin="napari-superpixels")
    for number in range(3):
        window_viewer.dims.set_point(0, number)
        picture = window_viewer.screenshot(flash=False)[..., :3].astype(int)
        red, green, _ = picture[picture.shape[0] // 2, picture.shape[1] // 2]
        assert red > green + 50


def test_the_current_slice_of_scenes_of_several_sizes_has_no_padding(viewer, drop, tmp_path):
    write_scenes(tmp_path, MIXED, ["images"])
    [images] = drop(tmp_path)
    viewer.dims.set_point(0, 1)
    labels = add_superpixels(viewer, images, n_segments=12, current_slice=True).data
    assert np.count_nonzero(labels) == np.count_nonzero(labels[1]) == np.prod(MIXED[1])
    assert labels.max() == 12


def test_in_a_real_window_an_rgbd_file_shows_its_colours(window_viewer, tmp_path):
    image, depth, _ = scene((64, 80), 0)
    np.save(tmp_path / "a.npy", np.dstack([image, depth]))
    layers = window_viewer.open(tmp_path / "a.npy", plugin="napari-superpixels")
    shown = window_viewer.export_figure(flash=False)[..., :3]
    assert shown.mean() == pytest.approx(image.mean(), rel=0.05)
    add_superpixels(window_viewer, layers, n_segments=5)
    assert [layer.name for layer in window_viewer.layers] == ["a", "a colour", "a superpixels"]
