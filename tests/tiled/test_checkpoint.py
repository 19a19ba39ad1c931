"""An interrupted run goes on from the tiles that were done."""

import subprocess
import sys

import dask.threaded
import numpy as np
import pytest
from scipy import ndimage

from napari_superpixels import core, tiled
from napari_superpixels.tiled import survey

IMAGE = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(200, 240)), 3)
CALLS = 1 + 16 + 33  # of the method: the check of the options, the tiles and the windows
CHILD = """
import sys, time
import numpy as np
from napari_superpixels import tiled

def stall(fraction):
    if fraction > 0.5:
        print("halfway", flush=True)
        time.sleep(600)

labels = tiled.segment(np.load("image.npy"), int(sys.argv[1]), tile=(50, 60), checkpoint="kept")
tiled.store(labels, "labels.zarr", progress=stall)
"""


@pytest.fixture
def calls(monkeypatch):
    made, call = [], survey.MethodCall.__call__
    monkeypatch.setattr(
        survey.MethodCall, "__call__", lambda *given: made.append(1) or call(*given)
    )
    return made


def segment(folder, n_segments=900, image=IMAGE, **options):
    return tiled.segment(image, n_segments, tile=(50, 60), checkpoint=folder, **options)


def finished(folder):
    return [*folder.glob("*/tile-*.npz"), *folder.glob("*/window-*.npz")]


@pytest.mark.parametrize("n_segments", [5, 900])
def test_a_killed_run_goes_on_and_gives_the_same_labels(tmp_path, calls, n_segments):
    expected = segment(None, n_segments).compute()
    assert len(calls) == CALLS
    np.save(tmp_path / "image.npy", IMAGE)
    command = [sys.executable, "-c", CHILD, str(n_segments)]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "halfway\n"
        finally:
            child.kill()
    done = len(finished(tmp_path / "kept"))
    assert 0 < done < CALLS - 1
    assert not (tmp_path / "labels.zarr").exists()

    calls.clear()
    stored = tiled.store(segment(tmp_path / "kept", n_segments), tmp_path / "labels.zarr")
    np.testing.assert_array_equal(stored[:], expected)
    assert len(calls) == CALLS - done


def test_damaged_entries_are_made_again(tmp_path, calls):
    expected = segment(tmp_path).compute()
    empty, short, altered, missing = finished(tmp_path)[::12][:4]
    empty.write_bytes(b"")
    short.write_bytes(short.read_bytes()[:-30])
    data = altered.read_bytes()
    altered.write_bytes(data[:500] + bytes(50) + data[550:])
    missing.unlink()
    calls.clear()
    np.testing.assert_array_equal(segment(tmp_path).compute(), expected)
    assert len(calls) == 1 + 4


@pytest.mark.parametrize(
    "other",
    [{"n_segments": 901}, {"image": IMAGE[::-1]}, {"compactness": 3}, {"method": core.adaptive}],
)
def test_the_entries_of_another_run_are_not_used(tmp_path, other):
    segment(tmp_path).compute()
    expected = segment(None, **other).compute()
    np.testing.assert_array_equal(segment(tmp_path, **other).compute(), expected)


@pytest.mark.parametrize("name", ["image", "mask"])
def test_an_edit_anywhere_is_noticed(tmp_path, name):
    arrays = {"image": IMAGE.copy(), "mask": np.ones(IMAGE.shape, bool)}
    before = segment(tmp_path, **arrays).compute()
    arrays[name][3:12, 3:12] = 0
    after = segment(tmp_path, **arrays).compute()
    np.testing.assert_array_equal(after, segment(None, **arrays).compute())
    assert (after != before).any()


def test_a_run_needs_nothing_of_dasks_private_state(tmp_path, monkeypatch):
    expected, get = segment(None).compute(), dask.threaded.get

    def without_state(tasks, keys, callbacks, **options):
        [(_, start, _, after, _)] = callbacks
        hooks = (None, lambda *_: start(None, {}), None, lambda *_: after(), None)
        return get(tasks, keys, callbacks=[hooks], **options)

    monkeypatch.setattr(dask.threaded, "get", without_state)
    np.testing.assert_array_equal(tiled.store(segment(None), tmp_path / "a.zarr")[:], expected)


@pytest.mark.parametrize("shared", [True, False])
def test_a_run_on_a_cluster_goes_on(tmp_path, monkeypatch, calls, shared):
    distributed = pytest.importorskip("distributed")
    expected = segment(None).compute()

    def cancel(fraction):
        if fraction > 0.5:
            raise InterruptedError

    local = {"processes": False, "dashboard_address": None, "protocol": "inproc://"}
    with distributed.Client(n_workers=1, threads_per_worker=1, **local) as client:
        if not shared:
            monkeypatch.setattr(client, "run", lambda *_: {"worker": False})
        with pytest.raises(InterruptedError):
            tiled.store(segment(tmp_path), tmp_path / "labels.zarr", progress=cancel)
    done = len(finished(tmp_path))
    assert done
    with distributed.Client(n_workers=1, threads_per_worker=1, **local) as client:
        if not shared:
            monkeypatch.setattr(client, "run", lambda *_: {"worker": False})
        calls.clear()
        stored = tiled.store(segment(tmp_path), tmp_path / "labels.zarr")
    np.testing.assert_array_equal(stored[:], expected)
    assert len(calls) == CALLS - done


def test_its_paths_are_short(tmp_path):
    segment(tmp_path).compute()
    assert 0 < max(len(str(path.relative_to(tmp_path))) for path in tmp_path.rglob("*")) < 45
