"""A batch loses nothing: not to namesakes, corrupt files, interruptions or a second run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from typer.testing import CliRunner

from napari_superpixels.cli import app
from napari_superpixels.files import read_image
from napari_superpixels.pipeline import picture
from napari_superpixels.pipeline.batch import inputs as batch
from napari_superpixels.pipeline.batch import workers as working
from napari_superpixels.tiled.reading import MethodCall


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
    found = (x for x in Path(folder).rglob("*") if x.is_file() and x.parent.name != ".superpixels")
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
    segment("in -o out -n 6 --overwrite")
    assert read_image("out/a_labels.tif").data.max() == 6
    assert len(Path("out/a_table.csv").read_text().splitlines()) == 1 + 6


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
    save("older.tif", value=np.random.default_rng(1).random((20, 20)))
    os.utime("older.tif", (0, 0))
    Path("older.tif").replace("in/a.tif")
    assert "another source" in segment("in -o out -n 5 --resume", status=1)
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
        "in/a.tif -o in/b.tif",
    ):
        segment(f"{arguments} --overwrite", status=1)
    assert contents(".") == before


@pytest.mark.parametrize("large", [False, True])
def test_resume_survives_a_move_and_notices_one_pixel(monkeypatch, large):
    monkeypatch.setattr(picture, "_SMALL_BYTES", 0 if large else 2**28)
    segment("in -o out -n 5 --mask in/b.tif")
    assert str(Path.cwd().name).encode() not in Path("out/a_labels.tif").read_bytes()
    shutil.copytree("in", "moved", copy_function=shutil.copy)
    shutil.rmtree("in")
    assert "already done" in segment("moved -o out -n 5 --mask moved/b.tif --resume")
    image = tifffile.imread("moved/a.tif")
    image[0, 0] += 1
    save("moved/a.tif", value=image)
    assert "another source" in segment("moved -o out -n 5 --mask moved/b.tif --resume", status=1)


def test_a_table_follows_edited_labels_unless_it_was_edited_too():
    segment("in/a.tif -o out -n 5 --table --outlines")
    tifffile.imwrite("out/a_labels.tif", tifffile.imread("out/a_labels.tif").clip(0, 3))
    segment("in/a.tif -o out -n 5 --resume")
    table = Path("out/a_table.csv")
    assert len(table.read_text().splitlines()) == 1 + 3
    table.write_text(table.read_text() + "my note\n")
    tifffile.imwrite("out/a_labels.tif", tifffile.imread("out/a_labels.tif").clip(0, 2))
    assert "edits in a_labels.tif, a_table.csv" in segment(
        "in/a.tif -o out -n 5 --resume", status=1
    )
    assert "my note" in table.read_text()


@pytest.mark.parametrize("name", ["a_table.csv", "a_outlines.png", "a_rois.zip"])
def test_a_users_own_file_is_never_replaced(name):
    segment("in/a.tif -o out -n 5")
    Image.new("RGB", (20, 20)).save(Path("out", name), "PNG")
    before = Path("out", name).read_bytes()
    segment("in/a.tif -o out -n 6 --overwrite")
    flags = "in/a.tif -o out --overwrite --table --outlines --rois"
    assert "no earlier result" in segment(flags, status=1)
    assert Path("out", name).read_bytes() == before


def test_a_folder_of_masks_is_listed_once(monkeypatch):
    for name in "ab":
        save(f"masks/{name}.npy")
    listed, list_images = [], batch.list_images
    monkeypatch.setattr(batch, "list_images", lambda path: listed.append(path) or list_images(path))
    segment("in -o out --mask masks")
    assert listed.count(Path("masks")) == 1


def test_every_series_is_done_unless_one_is_chosen():
    with tifffile.TiffWriter("two.ome.tif", ome=True) as tiff:
        for name, side in (("left", 20), ("right", 30)):
            tiff.write(np.eye(side, dtype=np.uint8), metadata={"Name": name})
    segment("two.ome.tif -o out -n 4")
    sides = {name: len(read_image(Path("out", name)).data) for name in contents("out")}
    assert sides == {"two_left_labels.tif": 20, "two_right_labels.tif": 30}
    assert "give a folder" in segment("two.ome.tif -o one.tif", status=1)
    segment("two.ome.tif -o one.tif --series right")
    assert len(read_image("one.tif").data) == 30


def test_small_images_side_by_side_give_the_same_files(monkeypatch):
    for number in range(4):
        save(f"in/c{number}.tif", 21 + number)
    Path("in/c2.tif").write_bytes(b"damaged")
    segment("in -o alone -n 5 --table --workers 1", status=1)
    shared, side_by_side = [], working._side_by_side
    monkeypatch.setattr(working, "_STARTING_SECONDS", 0)
    monkeypatch.setattr(working, "_side_by_side", lambda *x: shared.append(x) or side_by_side(*x))
    assert "1 of 6 images failed" in segment("in -o shared -n 5 --table --workers 2", status=1)
    assert shared
    tables = [{k: v for k, v in contents(x).items() if ".csv" in k} for x in ("alone", "shared")]
    assert tables[0] == tables[1]
    assert len(tables[0]) == 5


def test_a_run_in_tiles_goes_on_after_it_is_killed(monkeypatch):
    save("big.tif", 192)
    flags = "big.tif -n 600 --tile 48 --workers 1"
    segment(f"{flags} -o whole")
    program = f"""
import os, signal, itertools
from napari_superpixels import cli
from napari_superpixels.tiled.reading import MethodCall
calls, call = itertools.count(), MethodCall.__call__
def counted(*arguments):
    if next(calls) == 20:
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    return call(*arguments)
MethodCall.__call__ = counted
cli.app("segment {flags} -o out".split())
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode not in (0, 1)
    assert all(name.startswith(".") for name in contents("out"))
    calls, call = [], MethodCall.__call__
    monkeypatch.setattr(MethodCall, "__call__", lambda *x: calls.append(1) or call(*x))
    segment(f"{flags} -o out --resume")
    resumed = len(calls)
    segment(f"{flags} -o again")
    assert resumed < len(calls) - resumed - 10
    assert [path.name for path in Path("out").iterdir()] == ["big_labels.tif"]
    np.testing.assert_array_equal(
        *(read_image(f"{x}/big_labels.tif").data for x in ("out", "whole"))
    )
