"""``superpixels measure`` gives the results of ``classify`` for objects from any tool."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from plates import PATTERN, column, command, nuclei, nucleus_model, report_text, rows, write_field

from napari_superpixels.files import read_image

READ = ("--pattern", PATTERN, "--channels 1=dna,2=protein,3=foci")


@pytest.fixture(autouse=True)
def plate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("masks").mkdir()
    for well, count in (("A01", 5), ("B01", 3)):
        write_field(f"in/{well}_s1", count=count, moved=2)
    Image.fromarray(7 * nuclei(5).astype(np.uint16)).save("masks/A01_s1_w1_cp_masks.png")
    tifffile.imwrite("masks/B01_s1.tif", 255 * (nuclei(3) > 0).astype(np.uint8))


def run(*words, status=0):
    return command("measure in --labels masks -o out", *READ, *words, status=status)


def test_it_gives_what_classify_gives_for_the_same_objects():
    nucleus_model().save("m")
    assay = (*READ, "--expand 4 --positive", "ratio_protein > 1.2 and area > 10")
    command("classify m in -o found", *assay)
    command("measure in --labels found -o out", *assay)
    assert [x | {"class": "nucleus"} for x in rows("out/objects.csv")] == rows("found/objects.csv")
    assert column("out/groups.csv", "percent_positive", float) == pytest.approx([40, 200 / 3])
    assert "label files of another tool" in report_text("out")
    assert all(Path("out", x).exists() for x in ("plate.png", "A01_s1_check.png"))


def test_ids_stay_and_a_plain_mask_is_numbered():
    run()
    assert column("out/objects.csv", "label", int) == [7, 14, 21, 28, 35, 1, 2, 3]
    assert column("out/summary.csv", "area_fraction_object", float)[0] == (nuclei() > 0).mean()
    np.testing.assert_array_equal(read_image("out/A01_s1_objects.tif").data, 7 * nuclei())


@pytest.mark.parametrize(
    ("labels", "message"),
    [(None, "named B01_s1"), (np.ones((9, 9), int), "(9, 9)"), (nuclei() / 7, "whole number")],
)
def test_an_image_with_no_labels_that_fit_fails_by_name(labels, message):
    Path("masks/B01_s1.tif").unlink()
    if labels is not None:
        np.save("masks/B01_s1.npy", labels)
    output = run(status=1)
    assert message in output
    assert f"1 of 2 images failed: {Path('in/B01_s1')}" in output
    assert column("out/summary.csv", "file") == ["A01_s1"]


def test_a_folder_as_cellpose_leaves_it():
    Path("cp").mkdir()
    for name in ("a", "a_cp_output", "a_flows", "river_flows"):
        Image.fromarray(40 * nuclei().astype(np.uint8)).save(f"cp/{name}.png")
    for name in ("a", "river_flows"):
        Image.fromarray(nuclei().astype(np.uint16)).save(f"cp/{name}_cp_masks.png")
    np.save("cp/a_seg.npy", {"masks": nuclei()})
    command("measure cp --labels cp -o out")
    assert column("out/summary.csv", "file") == ["a.png", "river_flows.png"]


def test_labels_with_a_last_axis_of_one_channel():
    Path("masks/B01_s1.tif").unlink()
    np.save("masks/B01_s1_label.npy", nuclei(4)[..., None])
    run()
    assert column("out/summary.csv", "count_object") == ["5", "4"]


@pytest.mark.parametrize("labels", [255 * (nuclei() == 0), 2 - (nuclei() > 0)])
def test_labels_whose_background_is_not_0_get_a_warning(labels):
    tifffile.imwrite("masks/B01_s1.tif", labels.astype(np.uint8))
    assert "B01_s1: one object covers most of the image" in run()


def test_two_plates_never_share_the_labels_of_one():
    write_field("other/A01_s1", count=2)
    assert "would serve 2 images" in run("other", status=1)


def test_resume_follows_new_labels():
    run()
    tifffile.imwrite("masks/B01_s1.tif", nuclei(2))
    assert run("--resume").count("already done") == 1
    assert column("out/summary.csv", "count_object") == ["5", "2"]


def test_objects_that_are_not_kept_leave_the_counts():
    assert "3 more not kept" in run("--keep", "centre_y < 40 and area > 10")
    assert column("out/summary.csv", "count_object") == ["2", "2"]
    assert column("out/groups.csv", "not_kept") == ["3", "1"]
    assert "4 objects were not kept" in report_text("out")


def test_tracks_keep_their_ids_and_their_own_calls():
    labels = np.stack([nuclei(2)] * 2)
    np.save("movie.npy", (labels > 0) * np.array([100, 900])[:, None, None])
    np.save("tracks.npy", labels)
    flags = ("--axes TYX --labels tracks.npy --positive", "mean_intensity > 500")
    command("measure movie.npy -o out", *flags)
    assert column("out/objects.csv", "label") == ["1", "2", "1", "2"]
    picture = np.asarray(Image.open("out/movie_check.png"))[:768]
    is_red = (picture == (255, 59, 78)).all(axis=-1)
    assert (is_red[:, :768].any(), is_red[:, 768:].any()) == (False, True)


def test_one_white_serves_all_batches_of_a_folder():
    def slide(name, glass, dab):
        density = (dab + 0.5 * (nuclei() == 1))[..., None] * np.array([0.269, 0.568, 0.778])
        noise = np.random.default_rng(0).normal(0, 1, density.shape)
        pixels = (np.array(glass) * 10**-density + noise).astype(np.uint8)
        tifffile.imwrite(name, pixels, photometric="rgb")

    slide("a.tif", (235, 215, 185), 0)
    slide("b.tif", (235, 215, 185), 0.12)
    np.save("n.npy", nuclei())
    for name in ("a.tif", "b.tif"):
        assert "several" not in command(f"measure {name} --labels n.npy -o out --stains hdab")
    dab = column("out/objects.csv", "mean_dab", float)
    assert [dab[1], dab[6]] == pytest.approx([0, 0.12], abs=0.01)
    flags = "--stains hdab --white 255,255,255 --resume"
    assert "--white" in command(f"measure a.tif --labels n.npy -o out {flags}")
    assert "white of 255,255,255" in report_text("out")
    flags = "--stains hdab --white 150,150,150 --resume"
    assert "the brightest part is" in command(f"measure a.tif --labels n.npy -o out {flags}")


def test_an_image_too_large_for_memory_gives_the_same_tables(monkeypatch):
    Path("masks/A01_s1_w1_cp_masks.png").unlink()
    tifffile.imwrite("masks/A01_s1.tif", nuclei().astype(np.float32))
    run("--expand 3")
    monkeypatch.setattr("napari_superpixels.pipeline.picture._SMALL_BYTES", 0)
    monkeypatch.setattr("napari_superpixels.pipeline.picture.opening._LOADED_BYTES", 0)
    command("measure in --labels masks -o tiled --expand 3 --tile 48", *READ)
    for name in ("label", "pixels", "cell_area"):
        assert column("tiled/objects.csv", name) == column("out/objects.csv", name)
