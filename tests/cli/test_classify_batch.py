"""``superpixels classify`` gives what the model gives, and its tables follow the output folder."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scenes import discs, nuclei
from typer.testing import CliRunner

from napari_superpixels import classify, pipeline
from napari_superpixels.classify.batch import classify_batch
from napari_superpixels.cli import app
from napari_superpixels.files import read_image, read_raw, write_labels
from napari_superpixels.files.vectors import read_vectors

NAMES = {1: "nucleus", 2: "background"}


def scene(seed, count=5, shape=(96, 96)):
    return nuclei(discs(shape, count, 8, seed) & (count > 0), seed)


def teach(seed=0, shape=(96, 96), names=NAMES):
    truth = discs(shape, 5, 8, seed)
    marks = np.where(truth, 1, 2)
    marks[..., np.arange(shape[-1]) % 6 > 0] = 0
    return classify.train([nuclei(truth, seed)], [marks], names=names, colours={1: "#ff8800"})


@pytest.fixture(scope="module")
def model():
    return teach()


@pytest.fixture(autouse=True)
def in_folder_of_images(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    model.save("m.spmodel")
    Path("in").mkdir()
    for name, seed in (("a2", 1), ("a10", 2)):
        tifffile.imwrite(f"in/{name}.tif", scene(seed))


def run(arguments, status=0, model="m.spmodel"):
    command = ["classify", model, *arguments.split()]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def column(path, name):
    return [row[name] for row in rows(path)]


def stored(path):
    return np.asarray(read_image(path).data)


def files_in_tables(folder="out"):
    listed = column(f"{folder}/summary.csv", "file")
    assert list(dict.fromkeys(column(f"{folder}/objects.csv", "file"))) == listed
    return listed


@pytest.mark.parametrize(("flags", "suffix"), [("", ".tif"), ("--format zarr", ".ome.zarr")])
def test_results_are_the_models(model, flags, suffix):
    tifffile.imwrite("in/empty.tif", scene(3, count=0))
    run(f"in -o out --spacing 0.5,0.5 --unit um {flags}")
    result = model.predict(scene(1))
    objects = result.objects(1)
    np.testing.assert_array_equal(stored(f"out/a2_classes{suffix}"), result.classes)
    np.testing.assert_array_equal(stored(f"out/a2_objects{suffix}"), objects)
    table = pipeline.measure(pipeline.as_picture(scene(1), spacing=(0.5, 0.5), unit="um"), objects)
    own = [row for row in rows("out/objects.csv") if row["file"] == "a2.tif"]
    assert list(own[0]) == ["file", "class", *table]
    assert {row["class"] for row in own} == {"nucleus"}
    for name, values in table.items():
        assert [row[name] for row in own] == list(map(str, values))
    first, _, empty = rows("out/summary.csv")
    assert int(first["count_nucleus"]) == objects.max() > 2
    assert float(first["area_fraction_nucleus"]) == (result.classes == 1).mean()
    assert float(first["area"]) == 96 * 96 / 4
    assert (empty["file"], empty["count_nucleus"]) == ("empty.tif", "0")
    assert float(empty["area_fraction_background"]) == 1
    for role in ("classes", "objects"):
        options = read_raw(f"out/a2_{role}{suffix}").record["options"]
        assert options["role"] == role
        assert options["classes"][0] == {"value": 1, "name": "nucleus", "colour": "#ff8800"}
        assert str(Path.cwd()) not in json.dumps(options)


def test_function_and_command_write_the_same(model):
    run("in -o out")
    report = classify_batch(model, [Path("in").resolve()], "other")
    assert [path.name for path in report.tables] == ["objects.csv", "summary.csv"]
    for name in ("objects.csv", "summary.csv", "a2_check.png"):
        assert Path("out", name).read_bytes() == Path("other", name).read_bytes()
    assert run("in -o other --resume").count("already done") == 2


def test_picture_and_outlines_have_the_classes_colours():
    run("in/a2.tif -o out --geojson --rois")
    objects = stored("out/a2_objects.tif")
    shown = np.asarray(Image.open("out/a2_check.png"))[:768]
    outline = (shown == (255, 136, 0)).all(axis=-1)
    large = objects.repeat(8, 0).repeat(8, 1)
    assert set(large[outline]) == set(objects.ravel()) - {0}
    assert outline.sum() < 0.2 * np.count_nonzero(large)
    assert shown[(large > 0) & ~outline].mean() > shown[large == 0].mean() + 50
    for name in ("a2_objects.geojson", "a2_objects.zip"):
        drawing = read_vectors(f"out/{name}", objects.shape)
        assert (drawing.class_names, drawing.class_colours) == (("nucleus",), ((255, 136, 0),))
        np.testing.assert_array_equal(drawing.labels[...], objects)
    feature = json.loads(Path("out/a2_objects.geojson").read_bytes())["features"][0]
    measured = feature["properties"]["measurements"]
    assert measured["pixels"] == (objects == measured["label"]).sum()


def test_chosen_classes_become_objects():
    run("in/a2.tif -o out --objects background --objects 1 --no-split")
    classes, objects = stored("out/a2_classes.tif"), stored("out/a2_objects.tif")
    for row in rows("out/objects.csv"):
        assert {NAMES[x] for x in classes[objects == int(row["label"])]} == {row["class"]}
    assert column("out/summary.csv", "count_background") == ["1"]
    made = Path("out/a2_classes.tif").stat().st_mtime_ns
    assert "another objects, split" in run("in/a2.tif -o out --resume", 1)
    run("in/a2.tif -o out --resume --overwrite --min-pixels 9999")
    assert rows("out/objects.csv") == []
    assert Path("out/a2_classes.tif").stat().st_mtime_ns == made


def test_a_movie_has_a_row_for_each_frame(model):
    frames = np.stack([scene(1), scene(3, count=0), scene(2)])
    Path("movie").mkdir()
    for number, frame in enumerate(frames):
        tifffile.imwrite(f"movie/t{number}.tif", frame)
    run("movie --movie -o out --geojson")
    objects = model.predict(frames, axes="TYX").objects(1)
    np.testing.assert_array_equal(stored("out/movie_objects.tif"), objects)
    counts = [len(np.unique(frame)) - 1 for frame in objects]
    assert column("out/summary.csv", "frame") == ["0", "1", "2"]
    assert column("out/summary.csv", "count_nucleus") == list(map(str, counts))
    assert column("out/objects.csv", "frame") == ["0"] * counts[0] + ["2"] * counts[2]


def test_namesakes_series_and_masks():
    Path("more").mkdir()
    with tifffile.TiffWriter("more/a2.ome.tif") as file:
        for name, shape in (("left", (96, 96)), ("right", (80, 90))):
            file.write(scene(4, shape=shape), metadata={"axes": "YX", "Name": name})
    run("in more -o out")
    assert [(row["file"], row["series"]) for row in rows("out/summary.csv")] == [
        ("a10.tif", ""),
        ("in/a2.tif", ""),
        ("more/a2.ome.tif", "left"),
        ("more/a2.ome.tif", "right"),
    ]
    Path("masks").mkdir()
    np.save("masks/a2_mask.npy", np.tri(96))
    np.save("masks/a10.npy", np.zeros((96, 96)))
    run("in -o masked --mask masks")
    half, nothing = rows("masked/summary.csv")
    assert float(half["area"]) == np.tri(96).sum()
    assert (nothing["count_nucleus"], nothing["area_fraction_nucleus"]) == ("0", "")


def test_failure_then_resume():
    Path("in/a5.tif").write_bytes(b"not an image")
    assert "1 of 3 images failed" in run("in -o out", 1)
    assert files_in_tables() == ["a2.tif", "a10.tif"]
    tifffile.imwrite("in/a5.tif", scene(5))
    assert run("in -o out --resume").count("already done") == 2
    run("in -o clean")
    for name in ("objects.csv", "summary.csv"):
        assert Path("out", name).read_bytes() == Path("clean", name).read_bytes()
    Path("in/a5.tif").write_bytes(b"not an image")
    run("in -o out --overwrite", 1)
    assert files_in_tables() == ["a2.tif", "a10.tif"]


def test_resume_notices_another_image_or_model():
    run("in -o out")
    assert "pass --overwrite" in run("in -o out", 1)
    assert files_in_tables() == ["a2.tif", "a10.tif"]
    shutil.copy("m.spmodel", "renamed.zip")
    tifffile.imwrite("in/a2.tif", scene(7))
    output = run("in -o out --resume", 1, "renamed.zip")
    assert "another source" in output
    assert "already done" in output
    teach(1).save("m.spmodel")
    assert "another model" in run("in/a10.tif -o out --resume", 1)
    assert "several models" in run("in/a10.tif -o out --resume --overwrite")
    assert "several models" not in run("in -o out --resume --overwrite")


def test_tables_follow_the_folder():
    run("in -o out")
    teach(shape=(24, 40, 40), names={1: "Zellkern µ"}).save("volumes.spmodel")
    np.save("v.npy", scene(1, shape=(24, 40, 40)))
    run("v.npy -o out --spacing 1,1,1 --unit um", model="volumes.spmodel")
    assert files_in_tables() == ["a2.tif", "a10.tif", "v.npy"]
    flat, *_, deep = rows("out/objects.csv")
    assert (flat["volume"], flat["unit"], deep["area"]) == ("", "pixel", "")
    assert (deep["class"], deep["volume"]) == ("Zellkern µ", deep["pixels"] + ".0")
    Path("out/v_objects.tif").unlink()
    edited = read_raw("out/a2_objects.tif")
    write_labels(edited.path, edited.data == 1, options=edited.record["options"], overwrite=True)
    run("in -o out --resume")
    assert files_in_tables() == ["a2.tif", "a10.tif"]
    assert rows("out/summary.csv")[0]["count_nucleus"] == "1"


def test_a_users_files_are_kept():
    Path("out").mkdir()
    Path("out/summary.csv").write_text("mine")
    assert "no earlier result" in run("in -o out --overwrite", 1)
    Path("out/summary.csv").unlink()
    shutil.copy("in/a2.tif", "out/a2_objects.tif")
    assert "no earlier result" in run("in -o out --overwrite", 1)
    assert Path("out/a2_objects.tif").read_bytes() == Path("in/a2.tif").read_bytes()
    with Path("out/summary.csv").open("a") as file:
        file.write("my note\n")
    assert "may have been edited" in run("in -o out --resume", 1)
    assert "my note" in Path("out/summary.csv").read_text()


def test_outputs_and_scribbles_beside_the_inputs_are_no_inputs():
    Image.fromarray(np.zeros((96, 96), np.uint8)).save("in/a2_scribbles.png")
    run("in -o in")
    run("in -o in --overwrite")
    assert files_in_tables("in") == ["a2.tif", "a10.tif"]


def test_cancel_keeps_what_is_done(model):
    def progress(fraction):
        if fraction > 0.5:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        classify_batch(model, ["in"], "out", progress=progress)
    assert files_in_tables() == ["a2.tif"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o a.tif", "give a folder"),
        ("-o out --objects cell", "no class 'cell'"),
        ("-o out --min-pixels -1", "min_pixels"),
        ("-o out --tile 1", "too small"),
    ],
)
def test_bad_flags(flags, message):
    assert message in run(f"in {flags}", 1)
    assert not list(Path().glob("out/[!.]*"))
