"""What 0.2.0 stored opens whole. `released/0.2.0` was written by that version, from `dots`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from dots import CENTRES, dots, marks
from plates import column, command

from napari_superpixels import classify
from napari_superpixels.project import load_project, save_project


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "released" / "0.2.0", tmp_path / "study")
    monkeypatch.chdir(tmp_path / "study")


def test_the_model_finds_the_same_objects_and_learns_more():
    model = classify.load("cells.spmodel")
    found, stored = (
        model.predict("images/b.tif").objects(1),
        tifffile.imread("results/b_objects.tif"),
    )
    assert found.max() == 3
    assert (found == stored).mean() > 0.99
    further = classify.train([dots(seed=5)], [marks()], model=model)
    assert further.predict("images/b.tif").objects("noyau µ").max() == 3
    model.save("again.spmodel")
    assert classify.load("again.spmodel").digest == model.digest


def test_the_project_keeps_its_scribbles_and_its_correction():
    for name in ("work.spproj", "again.spproj"):
        project, shown = load_project(name)
        np.testing.assert_equal(project.images[0].marks(()), marks())
        assert [next(project.answers(x, ())).labels().max() for x in project.images] == [4, 3]
        assert not project.model().notice
        save_project(project, "again.spproj", shown)


@pytest.mark.parametrize("hidden", [True, False])
def test_the_results_take_more_images(hidden):
    if not hidden:
        shutil.rmtree("results/.superpixels-tables")
    tifffile.imwrite("c.tif", dots(CENTRES[:2], 3))
    before = Path("results/a_objects.tif").read_bytes()
    assert "several models" not in command("classify cells.spmodel c.tif -o results")
    assert column("results/summary.csv", "count_noyau µ") == ["4", "3", "2"]
    command("classify cells.spmodel images -o results --resume")
    assert column("results/objects.csv", "touches_frame") == ["0"] * 9
    assert Path("results/a_objects.tif").read_bytes() == before


def test_its_objects_may_be_corrected_in_any_program():
    objects = tifffile.imread("results/a_objects.tif")
    tifffile.imwrite("results/a_objects.tif", objects * (objects > 1))
    command("classify cells.spmodel images -o results --resume --overwrite")
    assert column("results/summary.csv", "count_noyau µ") == ["3", "3"]


def test_a_lookup_table_that_was_taken_for_colour():
    assert classify.load("green.spmodel").predict("green.tif").objects(1).max() == 4
    for name in ("green.spproj", "again.spproj"):
        project, shown = load_project(name)
        assert not shown.missing
        assert next(project.answers(shown, ())).labels().max() == 4
        save_project(project, "again.spproj", shown)
