import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from dots import CENTRES, dots, marks

from napari_superpixels import classify
from napari_superpixels.classify.batch import classify_batch
from napari_superpixels.classify.classes import Legend
from napari_superpixels.pipeline import as_picture, open_picture
from napari_superpixels.pipeline.picture.marks import Mark
from napari_superpixels.project import (
    AnnotatedImage,
    Class,
    Project,
    load_project,
    plan_delete,
    recovery,
    save_project,
)
from napari_superpixels.project.classes import FIRST_CLASSES, matched


def labels_of(project, annotated):
    return next(project.answers(annotated, ())).labels()


@pytest.fixture
def project(tmp_path):
    """An image with a file and scribbles, and one with no file and a correction."""
    (tmp_path / "old" / "images").mkdir(parents=True)
    tifffile.imwrite(path := tmp_path / "old" / "images" / "a.tif", dots())
    project = Project()
    project.change_class(1, "noyau µ", "#ff0000")
    project.images = [
        AnnotatedImage(open_picture(path)),
        AnnotatedImage(as_picture(dots(seed=1), spacing=(1, 1))),
    ]
    first, second = project.images
    first.draw((), marks())
    second.corrections = (plan_delete(next(project.answers(second, ())).objects(), (), CENTRES[0]),)
    save_project(project, tmp_path / "old" / "work.spproj", second)
    return project


def test_all_is_back_after_the_folder_has_moved(project, tmp_path):
    assert project.is_saved
    path = shutil.move(tmp_path / "old", tmp_path / "new") / "work.spproj"
    loaded, shown = load_project(path)
    assert loaded.classes == project.classes
    assert shown is loaded.images[1]
    assert loaded.is_saved
    assert [labels_of(loaded, annotated).max() for annotated in loaded.images] == [4, 3]
    for before, after in zip(project.images, loaded.images, strict=True):
        np.testing.assert_equal(after.marks(()), before.marks(()))
        np.testing.assert_equal(labels_of(loaded, after), labels_of(project, before))
    assert classify.load(path).names == {1: "noyau µ", 2: "background"}
    loaded.images[0].erase(1)
    assert not loaded.is_saved


def test_a_missing_image_keeps_its_work_through_another_save(project, tmp_path):
    path, image = tmp_path / "old" / "work.spproj", tmp_path / "old" / "images" / "a.tif"
    image.rename(tmp_path / "away.tif")
    loaded, _ = load_project(path)
    assert loaded.images[0].missing
    save_project(loaded, path)
    (tmp_path / "away.tif").rename(path.parent / "a.tif")  # beside the project will do
    loaded, _ = load_project(path)
    assert labels_of(loaded, loaded.images[0]).max() == 4


def test_pixels_that_differ_from_their_file_are_kept_inside(project, tmp_path):
    project.images[0].picture = replace(project.images[0].picture, pixels=dots()[..., None])
    project.images[0].picture.pixels[0, 0] = 255
    save_project(project, tmp_path / "changed.spproj")
    assert load_project(tmp_path / "changed.spproj")[0].images[0].picture.pixels[0, 0] == 255


def test_a_model_opens_as_a_project_that_teaches_it_further(project, tmp_path):
    project.model().save(tmp_path / "dots.spmodel")
    further, _ = load_project(tmp_path / "dots.spmodel")
    further.images = [AnnotatedImage(as_picture(dots(CENTRES[:3])))]
    further.images[0].draw((), marks() * (marks() == 2))
    save_project(further, tmp_path / "further.spproj")
    loaded, annotated = load_project(tmp_path / "further.spproj")
    loaded.change_class(1, "cell")
    assert loaded.table(annotated)["class"].tolist() == ["cell"] * 3


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda header: header.update(version=99), "upgrade"),
        (lambda header: header["classes"].pop(), "damaged"),
        (lambda header: header["images"][1]["picture"].update(shape=[8, 8, 1]), "damaged"),
        (lambda header: header["images"][1]["corrections"][0].update(points=[[99, 0]]), "damaged"),
    ],
)
def test_an_edited_file_is_refused(project, tmp_path, edit, message):
    with zipfile.ZipFile(project.path) as old, zipfile.ZipFile(tmp_path / "bad", "w") as new:
        edit(header := json.loads(old.read("project.json")))
        for name in old.namelist():
            new.writestr(name, json.dumps(header) if name == "project.json" else old.read(name))
    with pytest.raises(ValueError, match=message):
        load_project(tmp_path / "bad")


def test_a_truncated_file_is_refused(project):
    project.path.write_bytes(project.path.read_bytes()[:-200])
    with pytest.raises(ValueError, match=r"work\.spproj is not a superpixels project"):
        load_project(project.path)


def test_numbers_go_on_through_a_movie():
    project = Project()
    annotated = AnnotatedImage(as_picture(np.stack([dots(CENTRES[:3]), dots()]), axes="TYX"))
    project.images = [annotated]
    annotated.draw((1,), marks())
    answers = list(project.answers(annotated, (1,)))
    assert [answer.frame for answer in answers] == [(1,), (0,), (1,)]
    assert np.unique(answers[-1].labels()).tolist() == [0, 4, 5, 6, 7]
    table = project.table(annotated)
    assert (table["frame"].tolist(), table["label"].tolist()) == ([0] * 3 + [1] * 4, [*range(1, 8)])


def test_marks_from_files_find_their_classes():
    drawn = [Mark(None, "Background", "#000000"), Mark(None, "Tumour", "#c80000")]
    classes, values = matched(FIRST_CLASSES, drawn, 1, taught=())
    assert [classes[value] for value in values] == [Class(*mark[1:]) for mark in drawn]
    assert len(classes) == 2
    assert matched(FIRST_CLASSES, drawn, 1, taught={1, 2})[1] == [2, 3]
    assert matched(FIRST_CLASSES, [Mark(255)], 2, ()) == (FIRST_CLASSES, [2])
    assert matched(FIRST_CLASSES, [Mark(1), Mark(2)], 2, ()) == (FIRST_CLASSES, [1, 2])


@pytest.mark.parametrize("numbers", [(None, None), (1, 2)])
def test_swapped_colours_are_matched_as_by_the_command(numbers):
    swapped = [Mark(n, None, FIRST_CLASSES[x].colour) for n, x in zip(numbers, (2, 1), strict=True)]
    by_command = Legend(swapped, {}, {}, {}).values
    assert matched(FIRST_CLASSES, swapped, 1, ())[1] == [by_command[mark] for mark in swapped]


def test_the_file_names_no_folder_above_its_own(project, tmp_path):
    with zipfile.ZipFile(project.path) as file:
        assert not any(tmp_path.name.encode() in file.read(name) for name in file.namelist())


def test_scribbles_wait_while_their_image_is_another(project, tmp_path):
    path = tmp_path / "old" / "images" / "a.tif"
    tifffile.imwrite(path, dots()[::-1])
    loaded, _ = load_project(project.path)
    assert loaded.images[0].missing
    assert loaded.taught_values() == set()
    save_project(loaded, tmp_path / "elsewhere.spproj")
    tifffile.imwrite(path, dots())
    loaded, _ = load_project(tmp_path / "elsewhere.spproj")
    assert labels_of(loaded, loaded.images[0]).max() == 4


@pytest.mark.parametrize("saved", ["old/work.spproj", "alone.spmodel"])
def test_a_batch_keeps_the_corrections_of_an_image(project, tmp_path, saved):
    project.model().save(tmp_path / "alone.spmodel")
    tifffile.imwrite(tmp_path / "old" / "images" / "b.tif", dots(seed=1))
    classify_batch(classify.load(tmp_path / saved), [tmp_path / "old" / "images"], tmp_path / "out")
    labels = tifffile.imread(tmp_path / "out" / "b_objects.tif")
    np.testing.assert_equal(labels, labels_of(project, project.images[1]))
    np.testing.assert_equal(tifffile.imread(tmp_path / "out" / "b_classes.tif") == 1, labels > 0)


def test_unsaved_work_is_offered_until_it_is_saved(project, tmp_path, monkeypatch):
    monkeypatch.setattr(recovery, "_CALM_SECONDS", 0)
    first, second = (recovery.Recovery(tmp_path / "unsaved") for _ in range(2))
    project.images[1].draw((), marks())
    first.follow(project, None)
    [copy] = second.left_behind()
    np.testing.assert_equal(load_project(copy)[0].images[1].marks(()), marks())
    save_project(project, project.path)
    first.follow(project, None)
    assert second.left_behind() == []


def test_a_model_never_replaces_a_project(project, tmp_path):
    save_project(project, tmp_path / "work.spproj")
    before = (tmp_path / "work.spproj").read_bytes()
    with pytest.raises(FileExistsError, match="no model"):
        project.model().save(tmp_path / "work.spproj")
    assert (tmp_path / "work.spproj").read_bytes() == before
