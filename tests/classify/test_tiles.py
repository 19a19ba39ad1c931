"""In tiles the classes and objects are nearly those of the whole.

A rough model looks only a few pixels far when it splits, so its objects are exactly the same.
"""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scenes import discs, nuclei
from scipy import ndimage

from napari_superpixels import classify, tiled
from napari_superpixels.assay import Assay
from napari_superpixels.classify.analysis import Analysis
from napari_superpixels.classify.batch import classify_batch
from napari_superpixels.core.metrics import evaluate_objects
from napari_superpixels.files import read_image
from napari_superpixels.pipeline import Reading, as_picture, tiles

SHAPE = (200, 260)


def teach(shape, rough=True):
    truth = discs(shape, 8, 7)
    marks = np.where(truth, 1, 2)
    marks[..., np.arange(shape[-1]) % 6 > 0] = 0
    return classify.train([nuclei(truth)], [marks], rough=rough)


@pytest.fixture(scope="module")
def flat():
    return teach((128, 128))


@pytest.fixture(scope="module")
def deep():
    return teach((32, 48, 48))


@pytest.fixture(autouse=True)
def in_folder_with_an_image(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", nuclei(discs(SHAPE, 30, 7, 1)))


def stored(folder, kind="objects"):
    return np.asarray(read_image(f"{folder}/a_{kind}.tif").data)


def run(model, folder, **options):
    [outcome] = classify_batch(model, ["a.npy"], folder, **options).outcomes
    assert outcome.error is None


def assert_same_objects(one, other):
    np.testing.assert_array_equal(one > 0, other > 0)
    pairs = np.unique([one.ravel(), other.ravel()], axis=1)
    assert pairs.shape[1] - 1 == one.max() == other.max()


def by_tiles(model, classes, pixels, monkeypatch, **options):
    monkeypatch.setattr(tiles, "TILE_PIXELS", pixels)
    analysis = Analysis.of(model, Assay(), **options)
    image = analysis.prepare(as_picture(nuclei(classes == 1), channel_axis=None))
    lazy, count = analysis.objects(image, classes, tiles.Resources(1, [99], False, Path("kept")))
    assert lazy.npartitions > 3
    objects = lazy.compute()
    assert count == objects.max()
    return objects, analysis.objects(image, classes, tiles.Resources())[0]


@pytest.mark.parametrize("seed", range(3))
def test_touching_objects_are_split_as_in_the_whole(flat, seed, monkeypatch):
    classes = 2 - discs((400, 500), 300, 7, seed).astype(np.uint8)
    objects, whole = by_tiles(flat, classes, 128**2, monkeypatch)
    assert whole.max() > ndimage.label(classes == 1)[1]
    assert_same_objects(objects, whole)


def test_the_networks_split_nearly_as_in_the_whole(monkeypatch):
    classes = 2 - discs((400, 500), 300, 7, 0).astype(np.uint8)
    objects, whole = by_tiles(teach((128, 128), rough=False), classes, 128**2, monkeypatch)
    assert whole.max() > ndimage.label(classes == 1)[1]
    assert evaluate_objects(objects, whole)["f1"] > 0.95


def test_objects_of_a_volume(deep, monkeypatch):
    monkeypatch.setitem(tiles._MOST_HALO, 3, 1)  # which holds each clump
    classes = 2 - discs((70, 70, 90), 40, 7).astype(np.uint8)
    assert_same_objects(*by_tiles(deep, classes, 32**3, monkeypatch))


@pytest.mark.parametrize("split", [True, False])
def test_objects_larger_than_a_tile_stay_whole(flat, split, monkeypatch):
    y, x = np.indices((256, 384))
    from_centre = np.hypot(y - 110, x - 110)
    inside = (from_centre < 60) | (abs(from_centre - 90) < 4)
    inside[10:200, 250:260] = inside[10:200, 330:340] = inside[190:200, 250:340] = True
    inside[230, 20:370] = inside[220:250, 20:50] = True  # its tail alone is too small to count
    objects, whole = by_tiles(flat, 2 - inside, 64**2, monkeypatch, split=split, min_pixels=200)
    assert whole.max() == 4
    assert_same_objects(objects, whole)


@pytest.mark.parametrize("tile", [(50, 90), (128,)])
def test_each_pixel_comes_from_its_own_place_with_the_same_levels(flat, tile, monkeypatch):
    image, mask, seen = np.load("a.npy"), np.tri(*SHAPE, dtype=bool), set()

    def by_pixel(self, picture, levels, workers):
        seen.add(levels)
        return SimpleNamespace(classes=picture.pixels[..., 0] * picture.mask)

    monkeypatch.setattr(classify.Model, "predict", by_pixel)
    analysis = Analysis.of(flat, Assay())
    lazy = analysis.classes(
        analysis.prepare(as_picture(image, mask=mask)), tiles.Resources(tile=tile)
    )
    np.testing.assert_array_equal(lazy.compute(), image * mask)
    assert len(seen) == 1


def test_an_image_that_does_not_fit_goes_in_tiles(flat, monkeypatch):
    run(flat, "whole")
    sizes, predict = [], classify.Model.predict

    def watched(self, picture, **options):
        sizes.append(picture.pixels.size)
        return predict(self, picture, **options)

    monkeypatch.setattr(classify.Model, "predict", watched)
    monkeypatch.setattr(tiles, "fits_in_memory", lambda shape, *_: np.prod(shape) < 200**2)
    monkeypatch.setattr(tiles, "TILE_PIXELS", 96**2)
    run(flat, "tiled")
    assert max(sizes) < np.prod(SHAPE) / 2
    classes = stored("tiled", "classes")
    assert (classes == stored("whole", "classes")).mean() > 0.99
    assert_same_objects(stored("tiled"), flat.find_objects("a.npy", classes))
    assert len(Path("tiled/objects.csv").read_text().splitlines()) == stored("tiled").max() + 1
    assert not list(Path("tiled").glob(".*.tiles"))


def test_frames_and_volumes_in_tiles(flat, deep):
    frames = np.stack([nuclei(discs((60, 90), 4, 7, seed) & (seed != 1)) for seed in range(3)])
    np.save("a.npy", frames)
    run(flat, "movie", tile=[64], reading=Reading("TYX"))
    whole = flat.predict(frames, axes="TYX").objects(1)
    assert stored("movie").max(axis=(1, 2)).tolist() == whole.max(axis=(1, 2)).tolist()
    truth = discs((32, 48, 64), 6, 7, 1)
    np.save("a.npy", nuclei(truth))
    run(deep, "volume", tile=[16, 48, 32])
    assert ((stored("volume") > 0) == truth).mean() > 0.98


KILLED = """
import sys, time
from napari_superpixels import classify
from napari_superpixels.cli import app

predict, calls = classify.Model.predict, []

def stalling(*arguments, **options):
    calls.append(1)
    if len(calls) > 3:
        print("three are done", flush=True)
        time.sleep(600)
    return predict(*arguments, **options)

classify.Model.predict = stalling
app("classify m a.npy -o out --tile 100 --workers 1".split())
"""


def test_a_killed_run_goes_on_from_its_tiles(flat, monkeypatch):
    flat.save("m")
    with subprocess.Popen([sys.executable, "-c", KILLED], stdout=subprocess.PIPE) as child:
        line = child.stdout.readline()
        child.kill()
    assert b"three are done" in line
    assert not list(Path("out").glob("[!.]*"))
    calls, predict = [], classify.Model.predict
    monkeypatch.setattr(
        classify.Model, "predict", lambda *a, **k: calls.append(1) or predict(*a, **k)
    )
    run(flat, "out", tile=[100], resume=True)
    assert len(calls) == 6 - 3
    run(flat, "clean", tile=[100])
    np.testing.assert_array_equal(stored("out", "classes"), stored("clean", "classes"))
    assert Path("out/objects.csv").read_bytes() == Path("clean/objects.csv").read_bytes()


def test_on_a_cluster(flat):
    distributed = pytest.importorskip("distributed")
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    local = {"host": "127.0.0.1", "scheduler_kwargs": quiet, "protocol": "tcp://"}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        with tiled.cluster(cluster.scheduler_address):
            run(flat, "out", tile=[130], on_cluster=True)
        assert cluster.scheduler.n_tasks > 0
    run(flat, "here", tile=[130])
    np.testing.assert_array_equal(stored("out"), stored("here"))
    assert Path("out/objects.csv").read_bytes() == Path("here/objects.csv").read_bytes()
