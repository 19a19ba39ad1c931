"""Each image is in the tables once, and nothing that a user made is lost."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import psutil
import pytest
import tifffile
from fields import discs, photo, scribbles
from PIL import Image
from plates import column, command, field, nuclei, nucleus_model, rows, visible

from napari_superpixels import classify
from napari_superpixels.classify.batch import classify_batch
from napari_superpixels.files import read_image, read_raw, write_labels
from napari_superpixels.files.vectors import read_vectors
from napari_superpixels.project import Project, save_project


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
    Path(name).parent.mkdir(exist_ok=True)
    pixels = field(count, seed=seed)["dna"]
    Image.fromarray(pixels).save(name) if name.endswith("png") else tifffile.imwrite(name, pixels)


def run(arguments, status=0):
    return command("classify m", arguments, status=status)


def counts(folder="out"):
    """By file; the two tables and the label files must agree."""
    found = {row["file"]: int(row["count_nucleus"]) for row in rows(f"{folder}/summary.csv")}
    assert len(found) == len(rows(f"{folder}/summary.csv"))
    listed = column(f"{folder}/objects.csv", "file")
    assert {name: listed.count(name) for name in found} == found
    stored = [len(np.unique(read_raw(x).data)) - 1 for x in Path(folder).rglob("*_objects.tif")]
    assert sorted(stored) == sorted(found.values())
    return found


def without_hidden(source, target):
    shutil.copytree(source, target, ignore=shutil.ignore_patterns(".*"), copy_function=shutil.copy)


@pytest.mark.parametrize("noted", [True, False])
def test_a_namesake_that_comes_later_does_not_double_an_image(noted):
    run("A -o out")
    if not noted:
        shutil.rmtree("out/.superpixels")
    save("B/w.tif", 3)
    save("A/x.png", 2)
    assert run("A B -o out --resume").count("already done") == 2
    assert counts() == {"w.tif": 5, "x.tif": 4, "x.png": 2, "B/w.tif": 3}
    assert "already done" in run("B -o out --resume")
    save("A/w.tif", 1)
    run("B A -o out --overwrite")
    assert sorted(counts().values()) == [1, 2, 3, 4]


def test_a_renamed_image_counts_once_and_a_copy_twice():
    run("A -o out")
    Path("A/w.tif").rename("A/v.tif")
    shutil.copy("A/x.tif", "A/y.tif")
    run("A -o out --resume")
    assert counts() == {"v.tif": 5, "x.tif": 4, "y.tif": 4}
    save("A/w.tif", 2)
    run("A -o out --resume")
    assert counts() == {"v.tif": 5, "w.tif": 2, "x.tif": 4, "y.tif": 4}


@pytest.mark.parametrize("kind", ["objects.geojson", "objects.zip", "check.png", "cells.tif"])
def test_a_users_own_file_is_never_replaced(kind):
    run("A -o out")
    own = Path(f"out/w_{kind}")
    own.write_text('{"type": "FeatureCollection", "features": []}')
    os.utime(own, (0, 0))
    before = own.read_bytes()
    for flags in ("--resume", "--overwrite"):
        assert "no earlier result" in run(f"A -o out {flags} --geojson --rois --expand 2", 1)
    run("A -o out --overwrite", int(kind == "check.png"))
    assert own.read_bytes() == before
    assert counts() == {"w.tif": 5, "x.tif": 4}


def test_an_edited_output_goes_only_with_overwrite():
    run("A -o out --geojson")
    shapes = json.loads((path := Path("out/w_objects.geojson")).read_text())
    path.write_text(json.dumps(shapes | {"features": shapes["features"][1:]}))
    before = path.read_bytes()
    run("A -o out --resume --geojson")
    assert "discard your edits in w_objects.geojson" in run("A -o out --resume --expand 2", 1)
    assert path.read_bytes() == before
    run("A -o out --overwrite")
    assert len(json.loads(path.read_text())["features"]) == 5


def by_this_package(path, labels):
    write_labels(path, labels, options=read_raw(path).record["options"], overwrite=True)


def by_fiji(path, labels):
    tifffile.imwrite(path, labels.astype(np.float32), imagej=True)


@pytest.mark.parametrize("tile", ["", "--tile 64"])
@pytest.mark.parametrize("saver", [by_this_package, by_fiji, tifffile.imwrite])
def test_every_output_follows_corrected_objects(saver, tile):
    flags = f"A -o out --geojson --expand 3 {tile}"
    run(flags)
    path = Path("out/w_objects.tif")
    objects = np.array(read_image(path).data)
    objects[objects > 1] = 0
    objects[2:8, 40:50] = 9
    saver(path, objects)
    edited, picture = path.read_bytes(), Path("out/w_check.png").read_bytes()
    assert "do not show the edits in w_objects.tif" in run(f"A/x.tif -o out --resume {tile}")
    assert "nucleus: 2" in run(f"{flags} --resume")
    assert counts() == {"w.tif": 2, "x.tif": 4}
    assert set(column("out/objects.csv", "class")) == {"nucleus"}
    assert column("out/summary.csv", "area_fraction_nucleus", float)[0] == (objects > 0).mean()
    np.testing.assert_array_equal(read_image("out/w_classes.tif").data == 1, objects > 0)
    assert np.unique(read_vectors("out/w_objects.geojson", objects.shape).labels[...]).tolist() == [
        0,
        1,
        9,
    ]
    assert Path("out/w_check.png").read_bytes() != picture
    assert run(f"{flags} --resume").count("already done") == 2
    for other in ("", "--resume --min-pixels 3"):
        assert "discard your edits in w_objects.tif" in run(f"{flags} {other}", 1)
    assert path.read_bytes() == edited
    run(f"{flags} --resume --min-pixels 3 --overwrite")
    assert counts() == {"w.tif": 5, "x.tif": 4}


def test_a_painted_object_has_the_class_of_its_like():
    truth = nuclei()
    image = {"a": photo(truth), "b": photo(truth * (truth > 2), 1)}
    marks = scribbles(truth, 1)
    marks[(marks == 1) & (truth > 2)] = 3
    marks[20, 16:24] = marks[22, 66:74] = 1
    marks[52, 41:49] = marks[76, 14:22] = 3
    model = classify.train([image], [marks], names={1: "plain", 2: "background", 3: "marked"})
    tifffile.imwrite(
        "c.ome.tif",
        np.stack([*image.values()]),
        metadata={"axes": "CYX", "Channel": {"Name": ["a", "b"]}},
    )
    classify_batch(model, ["c.ome.tif"], "out")
    path = Path("out/c_objects.tif")
    objects = np.array(read_image(path).data)
    for labels in (objects * (objects != objects[52, 45]), objects):
        tifffile.imwrite(path, labels)
        [outcome] = classify_batch(model, ["c.ome.tif"], "out", resume=True).outcomes
    assert outcome.result.counts == {"plain": 2, "marked": 3}


def test_corrected_classes_give_new_objects():
    run("A -o out")
    classes = np.array(read_image("out/w_classes.tif").data)
    classes[:40] = 2
    tifffile.imwrite("out/w_classes.tif", classes)
    run("A -o out --resume")
    assert counts() == {"w.tif": 3, "x.tif": 4}


@pytest.mark.parametrize("ledger", [True, False])
def test_results_copied_without_hidden_files_take_more_images(ledger):
    run("A -o out")
    without_hidden("out", "copy")
    if not ledger:
        Path("copy/checksums.json").unlink()
        Path("copy/report.html").unlink()
    save("B/y.tif", 3)
    run("B -o copy")
    assert counts("copy") == {"w.tif": 5, "x.tif": 4, "y.tif": 3}
    assert run("A -o copy --resume").count("already done") == 2


@pytest.mark.parametrize("ledger", [True, False])
def test_an_edited_table_in_such_a_copy_is_noticed(ledger):
    run("A -o out")
    without_hidden("out", "copy")
    if not ledger:
        Path("copy/checksums.json").unlink()
    table = Path("copy/objects.csv")
    table.write_bytes(b"".join(table.read_bytes().splitlines(True)[:-1]))
    assert "discard your edits" in run("A -o copy --resume", 1)


def test_results_among_the_images_are_no_images():
    run("A -o A --expand 2")
    for name in ("w_classes.tif", "w_objects.tif"):
        Path("A", name).unlink()
    tifffile.imwrite("A/x_objects.tif", tifffile.imread("A/x_objects.tif"))
    assert "[2/2]" in run("A -o A --resume --expand 2")
    assert counts("A") == {"w.tif": 5, "x.tif": 4}


def test_a_model_reads_images_as_its_own_were():
    truth = discs(radius=10).repeat(4, 0).repeat(4, 1)
    tifffile.imwrite("fine.tif", photo(truth, blur=4))
    np.save(
        "fine_scribbles.npy",
        scribbles(truth, 8) + scribbles(truth.T, 8).T * (scribbles(truth, 8) == 0),
    )
    flags = "--spacing 0.25,0.25 --unit um --pixel-size 1"
    command("train fine.tif --names nucleus,background -o m --overwrite", flags)
    run("fine.tif -o plain")
    run(f"fine.tif -o flagged {flags}")
    assert visible("plain") == visible("flagged")
    assert counts("plain") == {"fine.tif": 8}
    assert classify.load("m").predict(tifffile.imread("fine.tif")).objects(1).max() == 8


def test_a_file_that_cannot_serve_as_a_model_says_why():
    with zipfile.ZipFile("m", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("model.json", "[" + "[]," * 2**22 + "[]]")
    assert "model.json has 12 MB" in run("A -o out", 1)
    save_project(Project(), "m")
    assert "scribble on at least two classes" in run("A -o out", 1)


def test_a_full_disk_names_the_file(monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tifffile, "imwrite", full)
    assert f"No space left on device: '{Path('out/w_classes.tif')}'" in run("A -o out", 1)


SLOW_BATCH = """
from napari_superpixels.cli import app
from napari_superpixels.pipeline.batch import workers
workers._STARTING_SECONDS = 0
app("classify m A -o out --workers 2".split())
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_workers_end_with_their_batch(name):
    for number in range(300):
        os.link("A/w.tif", f"A/{number}.tif")
    with subprocess.Popen(
        [sys.executable, "-u", "-c", SLOW_BATCH], stdout=subprocess.PIPE
    ) as batch:
        assert any(line.startswith(b"[6/") for line in batch.stdout)
        others = psutil.Process(batch.pid).children(recursive=True)
        batch.send_signal(getattr(signal, name))
        batch.communicate(timeout=120)  # it returns once no process holds the pipe
    assert len(others) >= 2
    deadline = time.monotonic() + 60
    while any(x.is_running() and x.status() != psutil.STATUS_ZOMBIE for x in others):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert Path("out/summary.csv").exists() == (name == "SIGTERM")
