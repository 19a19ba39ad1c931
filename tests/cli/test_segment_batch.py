"""A batch loses nothing: not to namesakes, corrupt files, interruptions or a second run."""

import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from typer.testing import CliRunner

from napari_superpixels.cli import app
from napari_superpixels.files import read_image


@pytest.fixture(autouse=True)
def two_images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("in/a.tif")
    save("in/b.tif")


def save(name, side=20, value=None):
    Path(name).parent.mkdir(exist_ok=True)
    image = np.random.default_rng(0).random((side, side)) if value is None else value
    (np.save if name.endswith(".npy") else tifffile.imwrite)(name, image)


def segment(arguments, status=0):
    result = CliRunner().invoke(app, ["segment", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def contents(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def test_a_corrupt_file_is_reported_and_the_rest_are_done():
    Path("in/a.tif").write_bytes(Path("in/a.tif").read_bytes()[:500])
    zarr.create_array("in/aa.zarr", data=np.ones((20, 20)))
    Path("in/aa.zarr/c/0/0").write_bytes(b"damaged")
    output = segment("in -o out", status=1)
    assert f"2 of 3 images failed: {Path('in/a.tif')}, {Path('in/aa.zarr')}" in output
    assert f"Error: {Path('in/aa.zarr')}" in output
    assert list(contents("out")) == ["b_labels.tif"]


def test_namesakes_get_outputs_of_their_own():
    save("in/a.npy", 21)
    save("other/a.tif", 22)
    segment("in other in/b.tif -o out")
    sides = {name: len(read_image(Path("out", name)).data) for name in contents("out")}
    assert sides == {
        "in/a.tif_labels.tif": 20,
        "in/a.npy_labels.tif": 21,
        "other/a_labels.tif": 22,
        "b_labels.tif": 20,
    }


def test_outputs_are_replaced_only_when_asked():
    segment("in -o out -n 5 --table")
    before = contents("out")
    assert "--overwrite" in segment("in -o out -n 6", status=1)
    assert contents("out") == before
    assert "a_table.csv is left from earlier labels" in segment("in -o out -n 6 --overwrite")
    assert read_image("out/a_labels.tif").data.max() == 6


def test_an_input_is_never_replaced():
    save("in/a_labels.tif")
    zarr.create_array("c.zarr", data=np.ones((20, 20)))
    before = contents(".")
    for arguments in (
        "in/a.tif -o in/a.tif",
        "in -o in",
        "in/a.tif --mask in/b.tif -o in/b.tif",
        "c.zarr -o c.zarr/c",
    ):
        assert "would change the input" in segment(f"{arguments} --overwrite", status=1)
    assert contents(".") == before


def test_outputs_beside_the_images_are_not_taken_for_images():
    segment("in -o in --outlines")
    before = contents("in")
    assert segment("in -o in --outlines --resume").count("already done") == 2
    assert contents("in") == before


def test_resume_after_an_interruption(monkeypatch):
    def interrupt(path, *arguments, **options):
        Path(path).write_bytes(b"half")
        raise KeyboardInterrupt

    segment("in/a.tif -o out")
    first = contents("out")
    with monkeypatch.context() as patch:
        patch.setattr(tifffile, "imwrite", interrupt)
        segment("in -o out --resume", status=130)
    assert contents("out") == first
    segment("in -o out --resume --table")
    assert set(contents("out")) == {"a_labels.tif", "a_table.csv", "b_labels.tif", "b_table.csv"}
    assert contents("out")["a_labels.tif"] == first["a_labels.tif"]


def test_resume_does_not_pass_off_other_labels_as_done():
    segment("in -o out -n 5")
    assert "another n_segments" in segment("in -o out -n 6 --resume", status=1)
    save("other/a.tif")
    assert "another source" in segment("other -o out -n 5 --resume", status=1)
    os.utime("out/a_labels.tif", (0, 0))
    assert "is older than" in segment("in -o out -n 5 --resume", status=1)
    output = segment("in -o out -n 5 --resume --overwrite")
    assert (output.count("wrote"), output.count("already done")) == (1, 1)


def test_masks_are_matched_by_name():
    masks = np.tri(20, dtype=bool), ~np.tri(20, dtype=bool)
    save("masks/a.npy", value=masks[0])
    assert "one image named b or b_mask" in segment("in -o out --mask masks", status=1)
    save("masks/b_mask.npy", value=masks[1])
    segment("in -o out --mask masks --resume")
    for name, mask in zip("ab", masks, strict=True):
        np.testing.assert_array_equal(read_image(f"out/{name}_labels.tif").data > 0, mask)


def test_a_store_that_holds_other_data_is_never_replaced():
    plate = zarr.create_group("plate.zarr")
    for well in ("A/1/0", "A/2/0"):
        plate.create_array(well, data=np.ones((20, 20)))
    segment("in/a.tif -o added.zarr")
    Path("added.zarr/notes.txt").write_text("mine")
    before = contents(".")
    for arguments in (
        "plate.zarr/A/1/0 -o plate.zarr",
        "in/a.tif -o plate.zarr",
        "in/a.tif -o added.zarr",
    ):
        segment(f"{arguments} --overwrite", status=1)
    assert contents(".") == before
