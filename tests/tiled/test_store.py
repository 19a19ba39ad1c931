"""Storing tiled labels, on threads and on a cluster, and measuring them."""

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from scipy import ndimage

from napari_superpixels import core, tiled
from napari_superpixels.files import read_image

NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
IMAGE = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(200, 240)), 3)


class Cancelled(Exception):
    pass


def cancel(fraction):
    if fraction > 0.5:
        raise Cancelled


class Watched:
    """An array that notes what is read from it."""

    shape, dtype, chunks = IMAGE.shape, IMAGE.dtype, (50, 60)

    def __init__(self):
        self.reads = []

    def __getitem__(self, key):
        self.reads.append(IMAGE[key].size)
        return IMAGE[key]


@pytest.mark.parametrize("name", ["labels.ome.zarr", "labels.tif"])
@pytest.mark.parametrize("n_segments", [5, 900])
def test_stores_the_labels_and_reads_each_tile_once(tmp_path, name, n_segments):
    image, fractions = Watched(), []
    labels = tiled.segment(image, n_segments, tile=(50, 60))
    image.reads.clear()
    stored = tiled.store(labels, tmp_path / name, spacing=(2, 2), progress=fractions.append)
    assert sum(image.reads) == IMAGE.size
    np.testing.assert_array_equal(stored[:], labels.compute())
    assert read_image(tmp_path / name).spacing == (2, 2)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


def test_cancel_leaves_nothing_and_keeps_what_was_there(tmp_path):
    with pytest.raises(Cancelled):
        tiled.segment(IMAGE, 900, tile=60, progress=cancel)
    labels, path = tiled.segment(IMAGE, 900, tile=60), tmp_path / "labels.ome.zarr"
    with pytest.raises(Cancelled):
        tiled.store(labels, path, progress=cancel)
    assert not list(tmp_path.iterdir())

    tiled.store(da.ones((4, 4), dtype=int), path)
    with pytest.raises(FileExistsError):
        tiled.store(labels, path)
    with pytest.raises(Cancelled):
        tiled.store(labels, path, overwrite=True, progress=cancel)
    assert list(tmp_path.iterdir()) == [path]
    assert read_image(path).data.shape == (4, 4)


def test_a_folder_that_a_worker_cannot_see_is_not_taken_for_blank(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = zarr.create_array("image.zarr", data=IMAGE)
    monkeypatch.chdir(tmp_path / "image.zarr")
    with pytest.raises(FileNotFoundError, match="all workers"):
        tiled.segment(image, tile=100)


def test_a_cluster_gives_the_same_labels_though_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    psutil = pytest.importorskip("psutil")
    image = zarr.create_array(tmp_path / "image.zarr", data=IMAGE, chunks=(64, 64))
    expected = tiled.segment(image, 1500, tile=70).compute()
    local = {"host": "127.0.0.1", "scheduler_kwargs": NO_DASHBOARD, "threads_per_worker": 1}
    with (
        # Or the other worker waits half a minute for an answer from the dead one.
        dask.config.set({"distributed.comm.timeouts.connect": "5s"}),
        distributed.LocalCluster(n_workers=2, **local) as cluster,
        tiled.cluster(cluster.scheduler_address),
    ):
        victims = [psutil.Process(cluster.workers[0].pid)]

        def kill_one(fraction):
            if fraction > 0 and victims:
                victims.pop().kill()

        labels = tiled.segment(image, 1500, tile=70)
        with pytest.raises(Cancelled):
            tiled.store(labels, tmp_path / "cancelled.zarr", progress=cancel)
        stored = tiled.store(labels, tmp_path / "labels.zarr", progress=kill_one)
        assert not victims
        assert cluster.scheduler.n_tasks > labels.npartitions
    np.testing.assert_array_equal(stored[:], expected)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["image.zarr", "labels.zarr"]


@pytest.mark.parametrize("shape", [(50, 60), (12, 20, 18)])
@pytest.mark.parametrize("usable", [0, 0.9, 1])
def test_the_table_is_that_of_the_core(shape, usable):
    rng = np.random.default_rng(0)
    image, depth = rng.random((2, *shape)), rng.integers(3, size=shape)
    labels = core.imslic(image, 30, channel_axis=0, mask=rng.random(shape) < usable)
    options = {"channel_axis": 0, "depth": depth, "spacing": (3, 2, 1)[: len(shape)]}
    table = tiled.region_table(da.from_array(labels, 9), da.from_array(image), tile=9, **options)
    expected = core.region_table(labels, image, **options)
    assert list(table) == list(expected)
    for name, column in expected.items():
        np.testing.assert_allclose(table[name], column, atol=1e-9, err_msg=name)
