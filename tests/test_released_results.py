"""What 0.3.0 stored opens whole. It wrote `released/0.3.0` from the files in `released/0.2.0`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from dots import CENTRES, dots, marks
from plates import column, command, report_text

from napari_superpixels.project import load_project

CLASSIFY = "classify cells.spmodel -o results --positive"
RULE = "area > 10"


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    released = Path(__file__).parent / "released"
    shutil.copytree(released / "0.3.0", tmp_path / "study")
    monkeypatch.chdir(tmp_path / "study")
    shutil.copytree(released / "0.2.0" / "images", "images")
    shutil.copy(released / "0.2.0" / "cells.spmodel", ".")
    tifffile.imwrite("c.tif", dots(CENTRES[:2], 3))


@pytest.mark.parametrize("hidden", [True, False])
def test_the_results_take_more_images(hidden):
    for folder in () if hidden else Path("results").glob(".superpixels*"):
        shutil.rmtree(folder)
    before = Path("results/a_objects.tif").read_bytes()
    assert command(CLASSIFY, RULE, "images --expand 2 --resume").count("already done") == 2
    assert "--expand: 2 for 2 images, 3 for 1 image" in command(CLASSIFY, RULE, "c.tif --expand 3")
    assert column("results/summary.csv", "count_noyau µ") == ["4", "3", "2"]
    assert "For 2 images (a.tif, b.tif)" in report_text("results")
    assert "--expand" not in command(CLASSIFY, RULE, "images --expand 3 --resume")
    assert column("results/summary.csv", "count_noyau µ") == ["4", "3", "2"]
    assert Path("results/a_objects.tif").read_bytes() == before


def test_edits_that_were_made_before_the_upgrade_are_noticed():
    objects = tifffile.imread("results/a_objects.tif")
    tifffile.imwrite("results/a_objects.tif", objects * (objects > 1))
    command(CLASSIFY, RULE, "images --expand 2 --resume")
    assert column("results/summary.csv", "count_noyau µ") == ["3", "3"]
    assert "your edits in a_objects.tif" in command(CLASSIFY, RULE, "images", status=1)


def test_superpixels_and_their_table_are_still_done():
    assert "already done" in command("segment images/a.tif -o superpixels -n 5 --table --resume")


def test_the_project_keeps_its_work_and_its_settings():
    project, _ = load_project("work.spproj")
    np.testing.assert_equal(project.images[0].marks(()), marks())
    assert (project.assay.expand, project.assay.positive, project.batch) == (2, RULE, None)
    assert [next(project.answers(x, ())).labels().max() for x in project.images] == [4, 3]
