import subprocess
import sys
from importlib import import_module

import pytest
from PIL import Image
from typer.testing import CliRunner

from napari_superpixels import files, samples
from napari_superpixels.cli import app

demo = import_module("napari_superpixels.cli.demo")  # the package has a function of that name


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "superpixels-demo"


def run(*options):
    result = CliRunner().invoke(app, ["demo", *options])
    assert result.exit_code == 0, result.output
    return result.output


def test_it_saves_labels_and_outlines_and_says_where(folder):
    output = run("--no-show")
    labels = files.read_image(folder / "coffee_labels.tif")
    assert (labels.data.shape, labels.data.max()) == ((400, 600), 300)
    with Image.open(folder / "coffee_outlines.png") as picture:
        assert picture.size == (600, 400)
    assert str(labels.path.resolve()) in output


def test_it_replaces_no_file(folder):
    run("--no-show")
    (folder / "coffee_labels.tif").write_text("edited")
    (folder / "coffee-2_outlines.png").write_text("mine")
    assert "coffee-3_labels.tif" in run("--no-show")
    assert (folder / "coffee_labels.tif").read_text() == "edited"
    assert (folder / "coffee-2_outlines.png").read_text() == "mine"


def test_without_napari_it_says_so(folder, monkeypatch):
    monkeypatch.setattr(demo, "find_spec", lambda name: None)
    assert "not installed" in run()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_it_says_so(folder, monkeypatch):
    monkeypatch.setattr(demo, "find_spec", lambda name: True)
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    assert "no display" in run()


def test_a_window_that_aborts_is_reported(folder, monkeypatch):
    monkeypatch.setattr(demo, "_why_no_window", lambda: None)
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: subprocess.CompletedProcess(a, -6))
    assert "could not open" in run()


def test_the_depth_sample_is_in_mm_with_holes():
    (depth, _, _), (colour, _, _) = samples.rgbd()
    assert depth.shape == colour.shape[:2]
    assert 0.01 < (depth == 0).mean() < 0.2
    assert 1000 < depth[depth > 0].min() < depth.max() < 10_000
