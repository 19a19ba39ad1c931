import json
from pathlib import Path

import dask.array as da
import numpy as np
import plates
import pytest
import tifffile
from dots import CENTRES, dots, marks
from fields import discs, photo, scribbles
from napari.components import ViewerModel
from plates import column, command, nuclei, spot_model, visible, write_field
from qtpy.QtCore import QPoint, Qt

from napari_superpixels.assay import Assay
from napari_superpixels.project import annotated_image as images
from napari_superpixels.widgets.layers import geometry
from napari_superpixels.widgets.layers.reader import open_image, open_labels
from napari_superpixels.widgets.objects import ObjectsWidget
from napari_superpixels.widgets.objects import classes as class_panel
from napari_superpixels.widgets.objects import work_layers as overlay


class User:
    def __init__(self, viewer, qtbot):
        self.viewer, self.qtbot = viewer, qtbot
        self.dock = ObjectsWidget(viewer)

    def wait(self):
        """The number of rows, once all is done."""
        for _ in range(2):  # timers start the work
            self.qtbot.wait(10)
            jobs = self.dock.job, self.dock.file_actions.job
            self.qtbot.waitUntil(lambda: not any(x.running for x in jobs), timeout=240_000)  # noqa: B023
        return self.dock.table.rows.rowCount()

    def scribble(self, *leading):
        self.wait()
        where = np.nonzero(marks())
        indices = (*(np.full(len(where[0]), at) for at in leading), *where)
        self.viewer.layers["scribbles"].data_setitem(indices, marks()[where])
        return self.wait()

    def click(self, tool, *points):
        self.dock.buttons[tool].click()
        for point in points:
            self.dock.tools.click(self.viewer.layers["objects"].data_to_world(point))
        return self.wait()

    def choose(self, name):
        self.dock.images.setCurrentText(name)
        self.dock.images.activated.emit(self.dock.images.currentIndex())
        return self.wait()

    def restart(self, path):
        """Another user, who opens what this one saves."""
        self.dock.file_actions.write_project(path)
        self.wait()
        other = User(ViewerModel(), self.qtbot)
        other.dock.file_actions.open_project(path)
        other.wait()
        assert other.dock.file_actions.job.message == f"Opened {path.name}."
        return other


@pytest.fixture
def user(viewer, qtbot):
    user = User(viewer, qtbot)
    yield user
    user.dock.close()


def test_with_no_image_it_says_what_to_do(user):
    user.dock.buttons["Merge"].click()
    assert "Open an image" in user.dock.job.message
    assert not user.dock.buttons["Merge"].isChecked()
    assert not user.dock.file_actions.apply.isEnabled()


def test_corrections_outlive_strokes_and_rows_agree_with_clicks(user, viewer):
    viewer.add_image(dots(), scale=(2, 2), translate=(5, 9), units="um")
    assert user.scribble() == 4
    assert user.click("Merge", *CENTRES[:2]) == 3
    assert user.click("Delete", CENTRES[2]) == 2
    assert user.click("Split", CENTRES[3]) == 3
    before, objects = user.dock.workspace.project.model(), viewer.layers["objects"]
    viewer.layers["scribbles"].paint((60, 60), 2)
    assert user.wait() == 3
    assert user.dock.workspace.project.model() is not before
    user.dock.undo.click()
    assert user.wait() == 2
    table = user.dock.table
    table.rows.sort(list(table.rows.columns).index("area"))
    user.click("Pick", CENTRES[0])
    label, _, area = (index.data() for index in table.selectedIndexes()[:3])
    assert int(label) == objects.data[CENTRES[0]] == objects.data[CENTRES[1]]
    assert float(area) == 4 * (objects.data == int(label)).sum()
    table.selectRow(0)
    assert objects.get_color(objects.data[CENTRES[3]]).tolist() == [0, 1, 0, 1]
    assert not objects.editable


def test_each_image_has_its_own_work_and_nothing_is_lost(user, viewer, qtbot, tmp_path):
    first = viewer.add_image(dots(), name="first")
    user.scribble()
    second = viewer.add_image(dots(CENTRES[:3], seed=1), name="second")
    assert user.wait() == 3
    assert not first.visible
    assert not viewer.layers["scribbles"].data.any()
    assert user.click("Delete", CENTRES[0]) == 2
    user.dock.close()
    user.dock = ObjectsWidget(viewer)
    assert user.wait() == 2
    viewer.layers.remove(first)
    assert user.choose("first") == 4
    assert not second.visible
    viewer.layers.remove("scribbles")
    user.click("Scribble")
    np.testing.assert_equal(viewer.layers["scribbles"].data, marks())
    other = user.restart(tmp_path / "work.spproj")
    assert (other.wait(), other.choose("second")) == (4, 2)


def test_the_table_is_the_folders_and_a_moved_image_is_recognised(user, viewer, tmp_path):
    pixels = np.stack([dots(), dots(seed=2) // 2])
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    metadata |= {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    tifffile.imwrite(path := tmp_path / "a.ome.tif", pixels, metadata=metadata)
    open_image(viewer, path)
    assert user.scribble() == 4
    user.dock.file_actions.write_table(tmp_path / "table.csv")
    user.wait()
    user.dock.file_actions.apply_to(tmp_path, tmp_path / "results")
    user.wait()
    assert "1 image" in user.dock.file_actions.job.message
    theirs = tmp_path / "results" / "objects.csv"
    assert (tmp_path / "table.csv").read_bytes() == theirs.read_bytes()
    assert "mean_DAPI" in theirs.read_text()

    other = user.restart(tmp_path / "work.spproj")
    assert [x.name for x in other.viewer.layers] == ["a DAPI", "a GFP", "scribbles", "objects"]
    moved = path.rename(tmp_path / "results" / path.name)
    other = User(ViewerModel(), user.qtbot)
    other.dock.file_actions.open_project(tmp_path / "work.spproj")
    other.wait()
    assert "Not found, or changed: a.ome.tif" in other.dock.file_actions.job.message
    open_image(other.viewer, moved)
    assert other.wait() == 4


def test_classes_and_scribbles_from_qupath(user, viewer, tmp_path):
    def line(name, *points):
        geometry = {"type": "LineString", "coordinates": points}
        return {"type": "Feature", "geometry": geometry, "properties": {"classification": name}}

    lines = [line("dot", (9, 14), (19, 14)), line("Background", (2, 30), (30, 30), (30, 62))]
    (path := tmp_path / "drawn.geojson").write_text(json.dumps(lines))
    viewer.add_image(dots())
    user.wait()
    classes, project = user.dock.classes, user.dock.workspace.project
    classes.take(open_labels(viewer, path))
    assert user.wait() == 4
    assert [own.name for own in project.classes.values()] == ["Background", "dot"]
    classes.list.item(1).setText("background")
    user.wait()
    assert "name of its own" in user.dock.job.message
    classes.add.click()
    viewer.layers["scribbles"].paint((44, 46), viewer.layers["scribbles"].selected_label)
    user.wait()
    assert project.taught_values() == {1, 2, 3}
    classes.remove(3)
    user.wait()
    assert user.dock.totals.value.startswith("dot: 4.")


def test_time_or_slices(user, viewer, tmp_path):
    viewer.add_image(np.stack([dots(CENTRES[: 4 - t % 2], seed=t) for t in range(6)]))
    viewer.dims.set_point(0, 2)
    assert user.scribble(2)
    assert "volume" in user.dock.table.rows.columns
    user.dock.is_time.click()
    assert user.wait() == 4
    viewer.dims.set_point(0, 3)
    assert user.click("Delete", (3, *CENTRES[0])) == 2
    assert viewer.layers["objects"].data.max() == 20
    other = user.restart(tmp_path / "work.spproj")
    np.testing.assert_equal(other.viewer.layers["objects"].data, viewer.layers["objects"].data)


@pytest.mark.parametrize("kind", ["depth", "channels", "levels"])
def test_other_kinds_of_image(user, viewer, kind, tmp_path, monkeypatch):
    if kind == "depth":
        viewer.add_image(np.dstack([dots(seed=s) for s in range(3)]), name="scene")
        viewer.add_image(1000 - dots().astype(np.uint16), name="scene depth")
    elif kind == "channels":
        viewer.add_image(np.stack([dots(), dots(seed=1)]), channel_axis=0)
    else:
        monkeypatch.setattr(images, "_MOST_PIXELS_OF_A_LEVEL", 64 * 64)
        monkeypatch.setattr(images, "_MOST_PIXELS", 64 * 64)
        viewer.add_image([dots().repeat(2, 0).repeat(2, 1), dots()])
    assert user.scribble() == 4
    assert ("mean_depth" in user.dock.table.rows.columns) == (kind == "depth")
    assert user.click("Delete", CENTRES[3]) == 3
    other = user.restart(tmp_path / "work.spproj")
    assert other.click("Delete", CENTRES[1]) == 2
    np.testing.assert_equal(
        other.dock.table.rows.columns.keys(), user.dock.table.rows.columns.keys()
    )
    assert other.dock.images.count() == 1


def test_an_image_of_another_kind_says_what_to_do(user, viewer):
    viewer.add_image(dots(), name="dots")
    user.scribble()
    viewer.add_image(np.dstack([dots()] * 3), name="photo")
    assert user.wait() == 0
    assert "dots is 2-D grey, but photo is 2-D colour" in user.dock.job.message


@pytest.mark.filterwarnings("ignore:Contours are not displayed")  # napari redraws before it tells
def test_a_flat_image_beside_a_volume_and_the_3d_view(user, viewer):
    viewer.add_image(np.stack([dots()] * 6), name="volume")
    user.wait()
    for ndisplay, contour in [(3, 0), (2, 1)]:
        viewer.dims.ndisplay = ndisplay
        assert viewer.layers["objects"].contour == contour
    viewer.add_image(dots(), name="flat", translate=(100, 200))
    assert user.scribble() == 4
    assert viewer.scene.camera.center[-2:] == (131.5, 231.5)
    user.dock.table.selectRow(0)
    assert user.choose("volume") == 0


def test_a_movie_too_long_for_memory(user, viewer, monkeypatch):
    monkeypatch.setattr(geometry, "memory_limit", lambda: 0)
    monkeypatch.setattr(overlay, "_ALWAYS_READ_WHOLE", 0)
    viewer.add_image(da.from_array(np.stack([dots(), dots()])), axis_labels=("t", "y", "x"))
    user.wait()
    viewer.dims.set_point(0, 0)
    assert not isinstance(viewer.layers["scribbles"].data, np.ndarray)
    assert user.scribble(0) == 4
    assert viewer.layers["objects"].data[1].max() == 8
    viewer.dims.set_point(0, 1)
    viewer.layers["scribbles"].undo()
    assert user.wait() == 0


def test_the_mouse_and_keys_in_a_small_window(window_viewer, qtbot):
    viewer = window_viewer
    viewer.add_image(dots())
    user = User(viewer, qtbot)
    frame = viewer.window.add_dock_widget(user.dock)
    assert user.scribble() == 4
    assert frame.minimumSizeHint().height() < 600
    canvas, camera = viewer.window._qt_viewer.canvas.native, viewer.scene.camera
    y, x = np.subtract(CENTRES[0], camera.center[-2:]) * camera.zoom
    user.dock.buttons["Delete"].click()
    at = canvas.rect().center() + QPoint(round(x), round(y))
    qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=at)
    assert user.wait() == 3
    qtbot.keyClick(canvas, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert user.wait() == 4
    viewer.window.remove_dock_widget(frame)
    qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=at)
    assert not user.dock.workspace.annotated.corrections


def choose(box, text):
    box.setCurrentText(text)
    assert box.currentText() == text
    box.activated.emit(box.currentIndex())


def test_from_dropped_channels_to_wells_as_by_the_command(user, viewer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_field("plate/A01_s1", moved=2)
    write_field("plate/B01_s1", count=3, moved=3)
    for number, name in enumerate(["dna", "protein", "foci"], 1):
        [layer] = open_image(viewer, tmp_path / f"plate/A01_s1_w{number}.tif")
        user.wait()
        layer.name = name
    user.wait()
    dock, measure, drawn = user.dock, user.dock.measure, scribbles(nuclei())
    choose(dock.channel, "dna")
    viewer.layers["scribbles"].data_setitem(np.nonzero(drawn), drawn[drawn > 0])
    assert user.wait() == 5
    choose(measure.cells, "A ring of")
    spot_model().save("spots")
    measure.count_with(tmp_path / "spots")
    user.wait()
    choose(measure.column, "ratio_protein")
    measure.histogram.dragged.emit(1.5)
    assert not dock.job.running
    assert "40.0% positive" in dock.totals.value
    assert list(dock.table.rows.columns)[:3] == ["label", "class", "positive"]
    cells = viewer.layers["cells"]
    colours = [tuple(cells.get_color(cells.data[at])) for at in plates.CENTRES]
    assert colours[0] == colours[1] != colours[2] == colours[4]
    assert viewer.layers.index("scribbles") < viewer.layers.index("objects")

    dock.file_actions.apply_to(Path("plate"), Path("panel"))
    user.wait()
    assert column("panel/groups.csv", "percent_positive") == ["40.0", "100.0"]
    other = user.restart(tmp_path / "work.spproj")
    assert other.dock.totals.value == dock.totals.value
    command("classify work.spproj plate -o command")
    assert visible("panel") == visible("command")

    row = [x.item.name for x in dock.review.outcomes].index("B01_s1")
    dock.review.itemClicked.emit(dock.review.item(row))
    assert user.wait() == 3
    assert user.click("Merge", *plates.CENTRES[:2]) == 2
    edited = tifffile.imread("panel/A01_s1_objects.tif") == 1
    tifffile.imwrite("panel/A01_s1_objects.tif", edited.astype(np.uint8))
    dock.file_actions.apply_again.click()
    user.wait()
    assert column("panel/groups.csv", "count_object")[1] == "2"
    assert "has been edited" in dock.review.item(0).text()
    np.testing.assert_equal(tifffile.imread("panel/A01_s1_objects.tif"), edited)


def test_adding_and_accepting_objects(user, viewer):
    viewer.add_image(dots())
    user.scribble()
    user.click("Delete", CENTRES[1])
    assert user.click("Add", CENTRES[1]) == 4
    user.dock.tools.add([(56, 26), (56, 36), (62, 36), (62, 26)])
    assert user.wait() == 5
    before = viewer.layers["objects"].data.copy()
    user.dock.accept.click()
    assert user.wait() == 5
    np.testing.assert_equal(viewer.layers["objects"].data, before)
    assert user.dock.workspace.project.model().lessons[0].outlined == 5


@pytest.mark.parametrize("are_all", [True, False])
def test_numbered_objects_are_outlines_and_it_asks_about_the_rest(
    user, viewer, monkeypatch, are_all
):
    truth = discs([(y, x) for y in range(20, 160, 30) for x in range(20, 160, 30)], 9)
    viewer.add_image(photo(truth))
    user.wait()
    asked = []
    monkeypatch.setattr(class_panel, "agrees", lambda _, text: asked.append(text) or are_all)
    user.dock.classes.take(viewer.add_labels(truth if are_all else truth * (truth <= 15)))
    assert user.wait() == 25
    assert len(asked) == 1
    assert len(user.dock.workspace.project.classes) == 2


def test_unsaved_work_is_offered_at_the_next_start(user, viewer, qtbot):
    viewer.add_image(dots())
    user.scribble()
    assert user.dock.file_actions.offer.isHidden()
    user.dock.close()
    other = User(ViewerModel(), qtbot)
    assert not other.dock.file_actions.offer.isHidden()
    other.dock.file_actions.restore.click()
    assert other.wait() == 4
    assert not other.dock.workspace.project.is_saved
    assert len(User(ViewerModel(), qtbot).dock.workspace.recovery.left_behind()) == 1


def test_it_asks_about_axes_that_are_in_doubt(user, viewer):
    viewer.add_image(np.stack([dots(seed=seed) for seed in range(3)]))
    user.wait()
    assert user.dock.workspace.annotated is None
    user.dock.axes[0].value = "channel"
    assert user.scribble() == 4


def test_a_doubtful_image_is_said_to_be(user, viewer):
    viewer.add_image(dots())
    user.scribble()
    assert not user.dock.warning.value
    viewer.add_image(255 - dots())
    user.wait()
    assert "Doubt this result" in user.dock.warning.value


def test_a_channel_that_is_opened_after_the_scribbles_joins_their_image(user, viewer, tmp_path):
    write_field(tmp_path / "plate/A01_s1", moved=2)
    write_field(tmp_path / "plate/B01_s1", count=3)
    open_image(viewer, tmp_path / "plate/A01_s1_w1.tif")
    user.wait()
    drawn = scribbles(nuclei())
    viewer.layers["scribbles"].data_setitem(np.nonzero(drawn), drawn[drawn > 0])
    assert user.wait() == 5
    objects, dock = viewer.layers["objects"].data.copy(), user.dock
    for number in (2, 3):
        open_image(viewer, tmp_path / f"plate/A01_s1_w{number}.tif")
        assert user.wait() == 5
        assert f"mean_{number}" in dock.table.rows.columns
    assert (dock.images.count(), dock.job.message) == (1, "")
    np.testing.assert_equal(viewer.layers["scribbles"].data, drawn)
    np.testing.assert_equal(viewer.layers["objects"].data, objects)

    dock.measure.keep.insert("centre_y < 40 and area > 9")
    dock.measure.keep.editingFinished.emit()
    assert dock.totals.value.startswith("object: 2, 3 more not kept.")
    dock.file_actions.apply_to(tmp_path / "plate", tmp_path / "results")
    user.wait()
    assert column(tmp_path / "results/summary.csv", "not_kept") == ["3", "1"]
    row = [outcome.item.name for outcome in dock.review.outcomes].index("A01_s1")
    dock.review.itemClicked.emit(dock.review.item(row))
    assert (user.wait(), dock.images.count()) == (5, 1)

    other = user.restart(tmp_path / "work.spproj")
    listed = [
        [x.review.item(i).text() for i in range(x.review.count())] for x in (dock, other.dock)
    ]
    assert listed[0] == listed[1] != []
    assert other.dock.file_actions.apply_again.isEnabled()


def test_renaming_a_channel_leaves_a_rule_on_a_class_of_its_name(user, viewer):
    viewer.add_image(np.stack([dots(), dots(seed=1)]), channel_axis=0, name=["dna", "spots"])
    user.wait()
    project = user.dock.workspace.project
    project.assay = Assay(positive="count_spots > 2 and mean_spots > 1")
    viewer.layers["spots"].name = "foci"
    assert project.assay.positive == "count_spots > 2 and mean_foci > 1"
