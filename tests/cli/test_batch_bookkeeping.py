"""Batches as users really run them: twice, otherwise, interrupted, copied and edited by hand."""

import itertools
import json
import shutil
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
import tifffile
from plates import (
    PATTERN,
    column,
    command,
    field,
    nuclei,
    nucleus_model,
    report_text,
    rows,
    visible,
    write_field,
)

from napari_superpixels.classify.batch import classify_batch
from napari_superpixels.files import read_image
from napari_superpixels.pipeline.batch import ledger, names


@pytest.fixture(scope="module")
def model():
    return nucleus_model(named=False)


@pytest.fixture(autouse=True)
def in_folder_of_images(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    model.save("m")
    save("A/w.tif", 5)
    save("A/x.tif", 4)


def save(name, count, seed=0):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    tifffile.imwrite(name, field(count, seed=seed)["dna"])


def run(*words, status=0):
    return command("classify m", *words, status=status)


def counts(folder="out", name="nucleus"):
    return {row["file"]: int(row[f"count_{name}"]) for row in rows(f"{folder}/summary.csv")}


def without_hidden(source, target):
    shutil.copytree(source, target, ignore=shutil.ignore_patterns(".*"))


@pytest.mark.parametrize(
    ("first", "second", "flag", "methods"),
    [
        ("--expand 2", "--expand 5", "--expand", ["width 2 pixels", "width 5 pixels"]),
        ("", "--min-pixels 3", "--min-pixels", ["fewer than 3 pixels"]),
        ("", "--no-split", "--split", ["were not separated"]),
        ("", "--keep=area>3", "--keep", ["only if area > 3"]),
        ("--spacing 1,1 --unit um", "--spacing 2,2 --unit um", "--spacing", ["1 × 1", "2 × 2 µm"]),
    ],
)
def test_a_second_batch_with_other_options_is_told_apart(first, second, flag, methods):
    assert "Warning" not in run("A/w.tif -o out", first)
    assert flag in run("A/x.tif -o out", second)
    assert all(text in report_text("out") for text in (flag, *methods))
    assert "several" not in run("A -o out --resume --overwrite", second)
    assert "For 1 image" not in report_text("out")


def test_images_that_state_other_pixel_sizes_are_no_mixed_options():
    for name, size in (("w", 0.5), ("x", 0.51)):
        metadata = {"PhysicalSizeX": size, "PhysicalSizeY": size}
        tifffile.imwrite(f"A/{name}.tif", field()["dna"], ome=True, metadata=metadata)
    assert "Warning" not in run("A -o out")


def test_an_interrupted_change_of_options_is_told(model):
    def interrupt(*_):
        raise KeyboardInterrupt

    run("A -o out --expand 2")
    said = []
    with pytest.raises(KeyboardInterrupt):
        classify_batch(model, ["A"], "out", expand=5, resume=True, tell=interrupt, say=said.append)
    assert "--expand: 5 for 1 image, 2 for 1 image" in said[-1]
    assert "For 1 image (x.tif): " in report_text("out")
    assert run("A -o out --expand 5 --resume").count("already done") == 1


@pytest.mark.parametrize("moment", range(4))
def test_a_change_of_options_goes_on_from_wherever_it_stopped(monkeypatch, moment):
    saves, save = itertools.count(), ledger.Entry.write

    def write(entry, base):
        if next(saves) == moment:
            raise KeyboardInterrupt
        save(entry, base)

    run("A/w.tif -o out --expand 2")
    flags = "--expand 5 --min-pixels 3 --resume --overwrite"
    with monkeypatch.context() as patch:
        patch.setattr(ledger.Entry, "write", write)
        run("A/w.tif -o out", flags, status=130)
    run("A/w.tif -o out --expand 5 --min-pixels 3 --resume")
    run("A/w.tif -o clean", flags)
    for name in ("objects.csv", "summary.csv", "report.html"):
        assert Path("out", name).read_bytes() == Path("clean", name).read_bytes()


@pytest.mark.parametrize("flags", ["", "--resume", "--overwrite"])
def test_files_that_are_read_again_with_a_pattern_count_once(flags):
    for channel in "12":
        save(f"P/A01_s1_w{channel}.tif", 5, int(channel))
    run("P -o out --pattern", "{name}")
    Path("out/A01_s1_w1_objects.geojson").write_text("mine")
    nucleus_model().save("m", overwrite=True)
    run("P -o out --pattern", PATTERN, flags, status=1)  # no channel is called dna
    assert len(counts()) == 2
    assert "are removed" in run("P -o out --channels 1=dna --pattern", PATTERN, flags)
    assert (counts(), len(rows("out/objects.csv"))) == ({"A01_s1": 5}, 5)
    assert [path.name for path in Path("out").glob("*_w?_*")] == ["A01_s1_w1_objects.geojson"]


def test_edits_go_with_their_reading_only_by_overwrite():
    for channel in "12":
        save(f"P/A01_s1_w{channel}.tif", 5, int(channel))
    run("P -o out --pattern", "{name}")
    replace(nucleus_model(), names={1: "nucleus", 2: "background"}).save("m")
    flags = ("P -o out --channels 1=dna --pattern", PATTERN)
    tifffile.imwrite("out/A01_s1_w2_objects.tif", nuclei(2))
    before = visible("out")
    assert "your edits in A01_s1_w2_objects.tif" in run(*flags, "--resume", status=1)
    assert visible("out") == before
    run(*flags, "--overwrite")
    assert counts() == {"A01_s1": 5}
    assert [path.name for path in Path("out").glob("*_objects.tif")] == ["A01_s1_objects.tif"]


@pytest.mark.parametrize("flags", ["", "--resume", "--overwrite"])
def test_a_second_plate_with_the_same_names_is_held_too(flags):
    read = ("--pattern", "{well}")
    save("one/A01.tif", 5)
    save("two/A01.tif", 3, seed=1)
    save("two/B01.tif", 2, seed=2)
    run("one -o out", *read)
    run("two -o out", *read, flags)
    assert counts() == {"A01.tif": 5, "two/A01.tif": 3, "B01.tif": 2}
    wells = {(x["folder"], x["well"]): x["count_nucleus"] for x in rows("out/groups.csv")}
    assert wells == {(".", "A01"): "5", ("two", "A01"): "3", ("two", "B01"): "2"}
    assert run("two one -o out --resume", *read).count("already done") == 3


def test_another_image_in_the_same_place_says_what_overwrite_would_cost():
    run("A -o out")
    save("A/w.tif", 2, seed=1)
    assert "discard the results of the earlier image" in run("A/w.tif -o out", status=1)


@pytest.mark.parametrize("after_a_run", [False, True])
def test_a_users_own_summary_survives(after_a_run):
    if after_a_run:
        run("A -o out")
    Path("out").mkdir(exist_ok=True)
    Path("out/summary.csv").write_text(own := "file,dose,unit\nw.tif,3,mM\n")
    assert "no earlier result" in run("A -o out --overwrite", status=1)
    assert Path("out/summary.csv").read_text() == own


@pytest.mark.parametrize("name", ["CD4+;-CD8", "error"])
def test_names_stay_text_also_in_a_copy_without_hidden_folders(model, name):
    replace(model, names={1: name, 2: "background"}).save("m")
    save("B/-ctrl.tif", 5)
    save("B/+drug.tif", 4)
    Path("truth").mkdir()
    np.save("truth/-ctrl.npy", nuclei(4))
    assert f"{name}: 5" in run("B -o out --truth truth --by file")
    without_hidden("out", "copy")
    run("A/x.tif -o copy --by file")
    guarded = name.replace(";", ";'")
    expected = {"'+drug.tif": 4, "'-ctrl.tif": 5, "x.tif": 4}
    assert counts("copy", guarded) == expected
    assert {x["file"]: int(x[f"count_{guarded}"]) for x in rows("copy/groups.csv")} == expected
    assert [row for row in rows("copy/objects.csv") if row["file"] != "x.tif"] == rows(
        "out/objects.csv"
    )
    text = report_text("copy")
    assert f"{name} 13 " in text
    assert "'" not in text.partition("most doubtful first")[2]


@pytest.mark.parametrize("kind", ["objects", "classes"])
def test_a_correction_may_be_saved_as_a_plain_mask(kind):
    run("A -o out --expand 2")
    tifffile.imwrite(f"out/w_{kind}.tif", 255 * (nuclei(3) > 0).astype(np.uint8))
    run("A -o out --expand 2 --resume")
    assert counts() == {"w.tif": 3, "x.tif": 4}
    assert float(rows("out/summary.csv")[0]["area"]) == nuclei().size
    assert np.unique(read_image("out/w_cells.tif").data).tolist() == [0, 1, 2, 3]


def test_the_report_says_that_objects_were_edited():
    run("A -o out")
    for name in "wx":
        tifffile.imwrite(f"out/{name}_objects.tif", nuclei(2))
    run("A -o out --resume")
    assert "Objects were edited" in report_text("out")
    assert "were found with" not in report_text("out")


def test_a_well_with_a_raised_background_is_marked():
    nucleus_model().save("m")
    for seed, well in enumerate(["A01", "A02", "B01", "B02"]):
        write_field(f"P/{well}_s1", seed=seed, offset=1500 if well == "B01" else 500)
    flags = ("--channels 1=dna,2=protein --pattern", PATTERN, "--positive", "mean_protein > 1200")
    assert "In B01_s1, the background is far" in run("P -o out", *flags)
    assert list(map(bool, column("out/groups.csv", "warning"))) == [False, False, True, False]
    page = Path("out/report.html").read_text("utf-8")
    assert page.count("<tr class=doubtful>") == 2  # the well, and its image
    assert "with the threshold 1200" in page


def test_a_raised_background_is_marked_with_no_rule_too():
    for seed, well in enumerate(["A01", "A02", "B01"]):
        write_field(f"P/{well}_s1", seed=seed, offset=1500 if well == "A02" else 500)
    nucleus_model().save("m", overwrite=True)
    run("P -o out --channels 1=dna --pattern", PATTERN)
    assert list(map(bool, column("out/groups.csv", "warning"))) == [False, True, False]


def test_channels_that_are_named_otherwise_are_mixed_options():
    nucleus_model().save("m", overwrite=True)
    write_field("P/A01_s1")
    write_field("Q/A02_s1")
    run("P -o out --channels 1=dna,2=protein,3=foci --pattern", PATTERN)
    assert "--channels" in run("Q -o out --channels 1=dna,2=foci,3=protein --pattern", PATTERN)


@pytest.mark.parametrize("name", ["images", "warning", "count_nucleus"])
def test_a_field_with_the_name_of_a_column_is_refused_before_any_work(name):
    assert f"a column {name}" in run("A -o out --pattern", f"{{{name}}}", status=1)
    assert not Path("out").exists()


def test_the_report_gives_the_cover_and_the_regions():
    np.save("halves.npy", 1 + (np.indices(nuclei().shape)[1] >= 48))
    run("A/w.tif -o out --regions halves.npy --spacing 2,2 --unit um")
    text, [row] = report_text("out"), rows("out/summary.csv")
    cover, per_mm2 = 100 * float(row["area_fraction_nucleus"]), 5 / (0.192**2)
    assert f"nucleus 5 {per_mm2:.0f} {cover:.1f} " in text
    assert "36,864 µm²" in text
    assert "w.tif 1 3 18,432 163 w.tif 2 2 18,432 109" in text


def test_files_that_macos_leaves_are_skipped():
    run("A -o out")
    for path in list(Path("out").rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\x00\x05\x16\x07\xff\xfe Mac OS X")
    save("A/y.tif", 3)
    assert "Warning" not in run("A -o out --resume")
    assert counts() == {"w.tif": 5, "x.tif": 4, "y.tif": 3}


def test_a_table_that_another_program_holds_open_is_named(monkeypatch):
    def refuse(draft, target, move=Path.replace):
        if target.name == "objects.csv":
            raise PermissionError(13, "Access is denied")
        return move(draft, target)

    run("A/w.tif -o out")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refuse)
        assert "objects.csv is out of date" in run("A -o out --resume")
    run("A -o out --resume")
    assert len(rows("out/objects.csv")) == 9


def test_namesakes_on_two_drives_stay_apart():
    sources = [PureWindowsPath(x) for x in ("C:/data/a.tif", "D:/data/a.tif", "//nas/lab/a.tif")]
    folders = [names._folder_names(source) for source in sources]
    assert folders == [["C", "data"], ["D", "data"], ["nas_lab"]]


def test_a_folder_from_a_later_version_is_left_alone():
    run("A -o out")
    ledger = Path("out/checksums.json")
    ledger.write_text(json.dumps(json.loads(ledger.read_text()) | {"version": 99}))
    assert "later version" in run("A -o out --overwrite", status=1)
