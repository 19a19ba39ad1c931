"""Annotate: Fill the rest, and going through a folder."""

import json
from types import SimpleNamespace

import napari
import numpy as np
import pytest
from made_up_scenes import MIXED, write_scenes
from napari.components import ViewerModel
from napari.utils._proxies import ReadOnlyWrapper
from napari.utils.interactions import mouse_press_callbacks, mouse_release_callbacks
from PIL import Image

from napari_superpixels import add_superpixels, files
from napari_superpixels.widgets.regions import RegionsWidget, labelling

pytestmark = pytest.mark.usefixtures("plugins")

OURS = "napari-superpixels"


class Sitting:
    """One start of napari, with the Regions dock."""

    def __init__(self, qtbot, monkeypatch):
        self.viewer, self._qtbot = ViewerModel(), qtbot
        monkeypatch.setattr(napari, "current_viewer", lambda: self.viewer)
        self.dock = RegionsWidget(self.viewer)
        qtbot.addWidget(self.dock.native)
        self.tab, self.folder = self.dock.annotate, self.dock.annotate.folder

    @property
    def mask(self):
        return self.dock.source.annotations.value

    def wait(self):
        for _ in range(3):
            self._qtbot.wait(10)
            self._qtbot.waitUntil(lambda: not self.tab.job.running, timeout=120_000)

    def press(self, button):
        button.native.click()
        self.wait()

    def fill(self):
        self.tab.tool.value = "Fill"
        self.wait()

    def click(self, value, *pixel, button=1):
        self.tab.class_list.value = value
        position = (*self.viewer.dims.point[: -len(pixel)], *pixel)
        event = SimpleNamespace(type="mouse_press", button=button, position=position, modifiers=())
        mouse_press_callbacks(self.viewer, ReadOnlyWrapper(event))
        event.type = "mouse_release"
        mouse_release_callbacks(self.viewer, ReadOnlyWrapper(event))

    def outline_disc(self):
        rows, columns = self.mask.data.shape
        self.click(1, rows // 2, columns // 2)
        self.click(1, 2, 2, button=2)  # the right button fills with the background


@pytest.fixture
def start(qapp, qtbot, monkeypatch):
    return lambda: Sitting(qtbot, monkeypatch)


@pytest.fixture
def scenes(tmp_path):
    return write_scenes(tmp_path, MIXED)


@pytest.fixture
def answer(monkeypatch):
    """Set what the user answers; it returns the list of the questions."""

    def reply(agrees):
        asked = []
        monkeypatch.setattr(labelling, "agrees", lambda _, text: asked.append(text) or agrees)
        return asked

    return reply


def saved(path):
    return np.asarray(Image.open(path))


def overlap(mask, truth):
    return np.logical_and(mask, truth).sum() / np.logical_or(mask, truth).sum()


@pytest.mark.parametrize("ndim", [2, 3])
def test_clicks_spread_and_each_is_one_step_of_undo(start, ndim):
    labels = np.arange(1, 1 + 6**ndim).reshape((6,) * ndim)
    bright = np.indices(labels.shape)[-1] >= 3
    for axis in range(ndim):
        labels, bright = labels.repeat(5, axis), bright.repeat(5, axis)
    today = start()
    today.viewer.add_image(100 * bright + np.random.default_rng(0).normal(0, 2, labels.shape))
    today.viewer.add_labels(labels, name="cells")
    today.tab.fill_rest.value = True
    today.wait()
    states = [today.mask.data.copy()]
    for value, pixel in [(1, (2, 27)), (0, (2, 2)), (0, (12, 2)), (0, (27, 27)), (1, (27, 2))]:
        today.click(value, *pixel)
        states.append(today.mask.data.copy())
    assert states[1].sum() == 5**ndim
    np.testing.assert_array_equal(states[2], bright)
    plane = states[-1] if ndim == 2 else states[-1][int(today.viewer.dims.point[0])]
    assert plane[[2, 2, 12, 27, 27], [27, 2, 2, 27, 2]].tolist() == [1, 0, 0, 0, 1]
    for state in reversed(states[2:-1]):
        today.mask.undo()
        np.testing.assert_array_equal(today.mask.data, state)
    today.click(1, 12, 27)  # the clicks that were undone count no more
    np.testing.assert_array_equal(today.mask.data, bright)


def test_a_folder_is_labelled_over_two_days(start, scenes, tmp_path):
    today = start()
    today.viewer.open(tmp_path / "images", plugin=OURS)
    today.tab.fill_rest.value = True
    today.wait()
    assert today.dock.source.image.depth is not None
    today.tab.class_list.renamed.emit(1, "Bär")
    today.outline_disc()
    today.press(today.folder.next)
    assert today.mask.data.shape == MIXED[1] and not today.mask.data.any()
    assert today.viewer.dims.point[0] == 1
    today.outline_disc()
    today.dock.native.close()
    assert [layer.name for layer in today.viewer.layers if layer.visible] == ["images"]
    for name, (_, _, truth) in zip(("s1", "s2"), scenes, strict=False):
        assert overlap(saved(tmp_path / f"masks/{name}.png"), truth) > 0.9

    tomorrow = start()
    tomorrow.viewer.open(tmp_path, plugin=OURS)
    tomorrow.press(tomorrow.folder.next)
    assert tomorrow.folder.place.value.startswith("s2.png, 2 of 3. Masks saved: 2")
    assert (tomorrow.tab.classes[1].name, tomorrow.tab.fill_rest.value) == ("Bär", True)
    np.testing.assert_array_equal(tomorrow.mask.data, saved(tmp_path / "masks/s2.png"))
    tomorrow.click(0, 87, 57)
    assert overlap(tomorrow.mask.data, scenes[1][2]) > 0.9
    tomorrow.press(tomorrow.folder.next)
    tomorrow.press(tomorrow.folder.next)
    assert "last image" in tomorrow.tab.job.message
    assert sorted(path.name for path in (tmp_path / "masks").glob("[!.]*")) == [
        "annotate.json",
        "s1.png",
        "s2.png",
    ]


def test_edits_are_saved_with_no_button_and_the_slider_steps(start, scenes, tmp_path, qtbot):
    today = start()
    today.viewer.open(tmp_path, plugin=OURS)
    today.fill()
    today.click(1, 30, 40)
    qtbot.waitUntil((tmp_path / "masks/s1.png").exists)
    today.mask.undo()
    qtbot.waitUntil(lambda: not saved(tmp_path / "masks/s1.png").any())
    today.click(1, 30, 40)
    today.viewer.dims.set_point(0, 2)
    qtbot.waitUntil(lambda: today.folder.place.value.startswith("s10.png"))
    assert saved(tmp_path / "masks/s1.png")[30, 40] == 1


def test_next_from_one_image_keeps_its_settings_in_another_folder(start, scenes, tmp_path):
    today = start()
    [image] = today.viewer.open(tmp_path / "images/s2.png", plugin="napari")
    add_superpixels(today.viewer, image, "ssgd", 17)
    today.fill()
    today.click(1, 45, 30)
    drawn = today.mask.data.copy()
    today.folder.use_folder(tmp_path / "mine")
    today.folder.use_format("TIFF")
    today.press(today.folder.next)
    np.testing.assert_array_equal(files.read_image(tmp_path / "mine/s2.tif").data, drawn)
    assert today.dock.source.superpixels.value.data.max() == 17

    tomorrow = start()
    tomorrow.viewer.open(tmp_path / "images/s2.png", plugin=OURS)
    tomorrow.fill()
    np.testing.assert_array_equal(tomorrow.mask.data, drawn)
    assert tomorrow.dock.source.superpixels.value.metadata["superpixels"]["method"] == "ssgd"


@pytest.mark.parametrize("agrees", [False, True])
def test_masks_from_elsewhere_are_not_replaced_unasked(start, scenes, tmp_path, answer, agrees):
    (tmp_path / "masks").mkdir()
    theirs = 255 * scenes[0][2]
    Image.fromarray(theirs).save(tmp_path / "masks/s1.png")
    asked, today = answer(agrees), start()
    today.viewer.open(tmp_path, plugin=OURS)
    today.fill()
    today.click(today.tab.class_list.value, 2, 2)
    today.press(today.folder.next)
    assert len(asked) == 1
    original, edited = ("masks/earlier", "masks") if agrees else ("masks", "masks-2")
    np.testing.assert_array_equal(saved(tmp_path / original / "s1.png"), theirs)
    mask = saved(tmp_path / edited / "s1.png")
    assert (mask[2, 2], mask[32, 40]) == ((255, 255) if agrees else (1, 0))


def test_images_of_one_name_get_a_mask_each(start, scenes, tmp_path):
    Image.fromarray(scenes[2][0]).save(tmp_path / "images/s1.jpg")
    today = start()
    today.viewer.open(tmp_path, plugin=OURS)
    today.fill()
    for _ in range(2):
        today.click(1, 25, 25)
        today.press(today.folder.next)
    shapes = [saved(tmp_path / f"masks/s1.{kind}.png").shape for kind in ("jpg", "png")]
    assert shapes == [MIXED[2], MIXED[0]]


@pytest.mark.parametrize(
    "text", ["", "[]", json.dumps({"version": 2}), '{"version": 1, "classes": 3}']
)
def test_damaged_settings_are_named_and_left_alone(start, scenes, tmp_path, text):
    (tmp_path / "masks").mkdir()
    (tmp_path / "masks/annotate.json").write_text(text)
    today = start()
    today.viewer.open(tmp_path, plugin=OURS)
    today.press(today.folder.next)
    assert "annotate.json cannot be read" in today.tab.job.message
    assert (tmp_path / "masks/annotate.json").read_text() == text


def test_a_mask_that_cannot_be_saved_stays_in_hand(start, scenes, tmp_path):
    today = start()
    today.viewer.open(tmp_path, plugin=OURS)
    today.fill()
    today.click(1, 30, 40)
    (tmp_path / "masks").write_text("a file in the way")
    today.press(today.folder.next)
    assert today.mask.data[30, 40] == 1 and "masks" in today.tab.job.message
    (tmp_path / "masks").unlink()
    today.press(today.folder.next)
    assert saved(tmp_path / "masks/s1.png")[30, 40] == 1


@pytest.mark.parametrize("is_segmented", [False, True])
def test_fill_goes_on_in_a_second_image(start, scenes, is_segmented):
    today, masks = start(), []
    for image, _, _ in scenes[:2]:
        layer = today.viewer.add_image(image)
        if is_segmented:
            add_superpixels(today.viewer, layer, n_segments=9)
        today.fill()
        today.click(1, 30, 30)
        masks.append(today.mask.data)
    assert [(mask.shape, mask[30, 30]) for mask in masks] == [(MIXED[0], 1), (MIXED[1], 1)]


@pytest.mark.parametrize(
    ("name", "reader"), [("a.tif", OURS), ("a mask.png", OURS), ("annotation.png", "napari")]
)
def test_fill_goes_on_in_yesterdays_mask(start, scenes, tmp_path, name, reader):
    yesterday = start()
    yesterday.viewer.open(tmp_path / "images/s1.png", plugin=OURS)
    yesterday.fill()
    yesterday.tab.class_list.renamed.emit(1, "disc")
    yesterday.click(1, 30, 40)
    if name == "a.tif":
        yesterday.mask.save(str(tmp_path / name), plugin=OURS)
    else:
        Image.fromarray(yesterday.mask.data).save(tmp_path / name)

    today = start()
    today.viewer.open([tmp_path / "images/s1.png", tmp_path / name], plugin=reader)
    today.fill()
    today.click(1, 2, 2)
    assert today.mask.data[30, 40] == today.mask.data[2, 2] == 1
    assert today.tab.classes[1].name == ("disc" if name == "a.tif" else "object")


@pytest.mark.parametrize("name", ["annotation", "a superpixels"])
def test_deleting_a_layer_turns_the_tool_off(start, scenes, name):
    today = start()
    today.viewer.add_image(scenes[0][0], name="a")
    today.fill()
    today.viewer.layers.remove(name)
    today.wait()
    assert (today.tab.tool.value, len(today.viewer.layers)) == ("Off", 2)


def test_a_real_window_survives_the_steps(window_viewer, scenes, tmp_path, qtbot):
    """Removing layers after a button was painted once crashed the next drawing."""
    window_viewer.open(tmp_path, plugin=OURS)
    _, dock = window_viewer.window.add_plugin_dock_widget(OURS, "Regions")
    for shape in MIXED:
        dock.annotate.folder.next.native.repaint()
        dock.annotate.folder.next.native.click()
        qtbot.waitUntil(lambda: "annotation" in window_viewer.layers, timeout=120_000)
        assert window_viewer.layers["annotation"].data.shape == shape
        assert window_viewer.screenshot(flash=False)[..., :3].any()


def test_fill_the_rest_stays_on_in_a_folder_that_was_labelled_without_it(start, scenes, tmp_path):
    yesterday = start()
    yesterday.viewer.open(tmp_path, plugin=OURS)
    yesterday.fill()
    yesterday.click(0, 30, 40)
    yesterday.press(yesterday.folder.next)
    assert yesterday.tab.class_list.value == 1

    today = start()
    today.viewer.open(tmp_path, plugin=OURS)
    today.tab.fill_rest.value = True
    today.wait()
    today.outline_disc()
    assert overlap(today.mask.data, scenes[1][2]) > 0.9
