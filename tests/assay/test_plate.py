"""From a folder with a file for each channel to a row for each cell and each well."""

import json
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import tifffile
from fields import scribbles
from plates import (
    PATTERN,
    column,
    command,
    field,
    nuclei,
    nucleus_model,
    rows,
    spot_model,
    visible,
    write_field,
)

from napari_superpixels import classify
from napari_superpixels.assay import Assay
from napari_superpixels.classify.batch import report
from napari_superpixels.files import read_image

READ = ("--pattern", PATTERN, "--channels 1=dna,2=protein,3=foci")
ASSAY = (*READ, "--expand 4 --count spots --positive", "ratio_protein > 1.2")


@pytest.fixture(scope="module")
def models():
    return nucleus_model(), spot_model()


@pytest.fixture(autouse=True)
def plate(tmp_path, monkeypatch, models):
    monkeypatch.chdir(tmp_path)
    models[0].save("m")
    models[1].save("spots")
    write_field("in/A01_s1", count=5, moved=0)
    write_field("in/B02_s1", count=5, moved=5, offset=9000)
    write_field("in/B02_s2", count=1, moved=0)
    write_field("in/C03_s1", count=0)


def run(*words, status=0):
    return command("classify m in -o out", *words, status=status)


def test_cells_spots_and_wells():
    run(*ASSAY, "--geojson")
    cells = rows("out/objects.csv")
    assert [(x["file"], x["well"], x["site"]) for x in cells[4:6]] == [
        ("A01_s1", "A01", "1"),
        ("B02_s1", "B02", "1"),
    ]
    assert column("out/objects.csv", "positive") == list("00000111110")
    assert column("out/objects.csv", "ratio_protein", float)[:10] == pytest.approx(
        [0.5] * 5 + [3] * 5, rel=0.2
    )
    assert sorted(column("out/objects.csv", "count_spot", int)[:5]) == [0, 1, 1, 2, 2]
    for child in rows("out/children.csv"):
        place = round(float(child["centre_y"])), round(float(child["centre_x"]))
        assert read_image(f"out/{child['file']}_cells.tif").data[place] == int(child["cell"]) > 0
    assert column("out/summary.csv", "background_protein", float) == pytest.approx(
        [500, 9000, 500, 500], abs=4
    )
    wells = rows("out/groups.csv")
    assert [(x["well"], x["count_nucleus"], x["count_spot"]) for x in wells] == [
        ("A01", "5", "6"),
        ("B02", "6", "7"),
        ("C03", "0", "0"),
    ]
    assert [x["percent_positive"] for x in wells] == ["0.0", str(500 / 6), ""]
    assert float(wells[1]["median_ratio_protein"]) == np.median(
        column("out/objects.csv", "ratio_protein", float)[5:]
    )
    feature = json.loads(Path("out/A01_s1_objects.geojson").read_text())["features"][0]
    assert feature["properties"]["objectType"] == "cell"
    assert "nucleusGeometry" in feature
    assert Path("out/plate.png").exists()


def test_a_changed_rule_classifies_nothing_again(monkeypatch):
    run(*ASSAY)
    monkeypatch.setattr(classify.Model, "predict", None)
    run(*ASSAY[:-1], "ratio_protein < 1", "--resume --by site")
    assert column("out/objects.csv", "positive") == list("11111000001")
    assert column("out/groups.csv", "percent_positive") == ["50.0", "100.0"]
    output = command(
        "classify m in/B02_s2_w1.tif in/B02_s2_w2.tif in/B02_s2_w3.tif -o out --resume", *ASSAY
    )
    assert "several rules" in output
    run(*READ, "--resume")
    assert not [name for name in visible("out") if "cells" in name or "children" in name]
    assert "positive" not in rows("out/objects.csv")[0]


def test_a_model_carries_its_reading_and_its_assay(models):
    np.save("in/A01_s1_w1_scribbles.npy", scribbles(nuclei()))
    command("train in -o taught --use dna --names nucleus,background", *READ)
    taught = classify.load("taught")
    assert taught.channels == ("dna",)
    command("classify taught in -o flagged", *ASSAY)
    replace(taught, assay=Assay(4, count=models[1], positive="ratio_protein>1.2")).save("m")
    run()
    assert visible("out") == visible("flagged")
    run("--resume --expand 0 --positive=")
    assert "ratio_protein" not in rows("out/objects.csv")[0]


def test_a_model_of_single_files_is_for_their_channel():
    np.save("marks.npy", scribbles(nuclei()))
    command("train in/A01_s1_w1.tif --scribbles marks.npy -o m --overwrite")
    assert f'--pattern "{PATTERN}"' in run(status=1)
    assert not Path("out").exists()
    run(*READ)
    assert column("out/summary.csv", "count_class 1", int) == [5, 5, 1, 0]


def test_a_bad_field_fails_by_name_and_the_rest_go_on():
    Path("in/A01_s1_w2.tif").unlink()
    tifffile.imwrite("in/B02_s2_w3.tif", np.zeros((9, 9), np.uint16))
    tifffile.imwrite("in/overview.tif", np.zeros((9, 9), np.uint16))
    output = run(*ASSAY, status=1)
    assert "A01_s1 has no file for channel 2" in output
    assert "B02_s2_w3.tif has shape (9, 9)" in output
    assert "does not match: " in output
    assert column("out/summary.csv", "file") == ["B02_s1", "C03_s1"]


def test_plates_in_two_folders_stay_apart():
    write_field("other/A01_s1", count=2)
    command("classify m in other -o out", *READ)
    wells = [
        (x["folder"], x["count_nucleus"]) for x in rows("out/groups.csv") if x["well"] == "A01"
    ]
    assert wells == [("in", "5"), ("other", "2")]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((*READ, "--expand 4 --positive", "ratio_protien > 1"), "Did you mean ratio_protein"),
        ((*READ, "--positive", "ratio_protein > 1"), "mean_protein, "),
        ((*READ, "--positive", "area > __import__('os')"), "one comparison"),
        (("--pattern", "{well}-{channel}"), "such as A01_s1_w1"),
        (("--pattern", PATTERN, "--channels 7=dna"), "no file has"),
        ((*READ, "--stains hdab"), "needs a colour image"),
        ((*READ, "--stains pas"), "hdab or he"),
        ((*READ, "--by plate"), "no field plate"),
        ((*READ, "--expand -1"), "positive distance"),
        ((*READ, "--expand 1 --body nucleus"), "give one of them"),
        ((*READ, "--body cytoplasm"), "no class 'cytoplasm'"),
        ((*READ, "--count foci"), "classes nucleus, background"),
        ((*READ, "--count m"), "called nucleus"),
        (("--pattern", PATTERN, "--channels 1=dna --count spots"), "no channel 'foci'"),
        ((*READ, "--regions nowhere"), "nowhere does not exist"),
        ((*READ, "--truth m.tif"), "does not exist"),
    ],
)
def test_bad_options_fail_before_any_work(words, message):
    assert message in run(*words, status=1)
    assert not Path("out").exists()


def test_tiles_give_the_numbers_of_the_whole():
    run(*ASSAY)
    command("classify m in -o tiled --tile 48", *ASSAY)
    for name in ("count_nucleus", "count_spot", "percent_positive"):
        assert column("tiled/groups.csv", name) == column("out/groups.csv", name)


def test_the_frames_of_a_movie_are_measured_alone():
    frames = np.stack([np.stack([*field(5 - t, moved=t).values()]) for t in range(3)])
    metadata = {"axes": "TCYX", "Channel": {"Name": ["dna", "protein", "foci"]}}
    tifffile.imwrite("movie.ome.tif", frames, metadata=metadata, photometric="minisblack")
    command("classify m movie.ome.tif -o out --by frame", *ASSAY[3:])
    assert column("out/groups.csv", "percent_positive", float) == pytest.approx([0, 25, 200 / 3])
    objects, cells = (read_image(f"out/movie_{x}.tif").data for x in ("objects", "cells"))
    assert objects.max() == 12
    np.testing.assert_array_equal(cells[objects > 0], objects[objects > 0])
    assert max(column("out/children.csv", "cell", int)) > 9


def test_the_report_stands_alone_stays_small_and_keeps_text_as_text(monkeypatch, models):
    class Page(HTMLParser):
        tags, texts = [], []

        def handle_starttag(self, tag, attributes):
            self.tags.append((tag, dict(attributes)))

        def handle_data(self, data):
            self.texts.append(data)

    name = "<script>$x_{$"
    replace(models[0], names={1: name, 2: "background"}).save("m")
    write_field('in/"<img onerror=x>_s1')
    monkeypatch.setattr(report, "_MOST_PICTURES", 2)
    run(*ASSAY)
    (page := Page()).feed(Path("out/report.html").read_text("utf-8"))
    pictures = [attributes for tag, attributes in page.tags if tag == "img"]
    assert len(pictures) == 1 + 1 + 2  # the plate, the histogram, and images
    assert all(set(x) == {"alt", "src"} and x["src"].startswith("data:") for x in pictures)
    assert "script" not in dict(page.tags)
    [methods] = [text for text in page.texts if "were found with" in text]
    assert name in methods
    assert "ratio_protein > 1.2" in methods


def test_a_ratio_with_no_background_to_go_by_gets_a_warning():
    sheet = 900 + 800 * (nuclei() > 0) + np.random.default_rng(0).normal(0, 5, nuclei().shape)
    tifffile.imwrite("in/A01_s1_w2.tif", sheet.astype(np.uint16))
    assert "A01_s1: ratio_protein is unreliable" in run(*ASSAY)
    assert list(map(bool, column("out/summary.csv", "warning"))) == [True, False, False, False]


def test_another_pattern_for_the_same_files_counts_them_once():
    run(*READ)
    run("--pattern", "{well}_*{place}_w{channel}", "--channels 1=dna,2=protein,3=foci --resume")
    assert column("out/summary.csv", "place") == ["s1", "s1", "s2", "s1"]


def test_segment_reads_fields_too():
    command("segment in -o out -n 5 --table", *READ)
    row = rows("out/B02_s2_table.csv")[0]
    assert (row["well"], row["site"], "mean_protein" in row) == ("B02", "2", True)
