import json
import weakref
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import tifffile

from napari_superpixels.files import read_image, write_labels
from napari_superpixels.files.formats import tiff, writing


@pytest.fixture(params=["labels.tif", "labels.ome.zarr"])
def path(request, tmp_path):
    return tmp_path / request.param


def ids(*shape):
    return np.random.default_rng(0).integers(0, 2**31, shape, np.int32)


@pytest.mark.parametrize(
    ("axes", "shape"),
    [
        ("YX", (8, 9)),
        ("YX", (1, 1)),
        ("ZYX", (5, 8, 1)),
        ("TYX", (2, 1, 1)),
        ("ZYX", (3, 8, 4)),
        ("TYX", (3, 8, 3)),
        ("TZYX", (2, 3, 8, 9)),
    ],
)
def test_round_trip(path, axes, shape):
    spacing = (2.5, 0.1, 1 / 3)[-len(axes.removeprefix("T")) :]
    options = {"n": np.int64(3), "w": np.array([1.5, 2]), "mask": Path("<µ&amp;>.tif"), "x": None}
    write_labels(path, ids(*shape), axes=axes, spacing=spacing, unit="um", options=options)
    back = read_image(path)
    np.testing.assert_array_equal(back.data[...], ids(*shape), strict=True)
    assert (back.axes, back.spacing, back.unit) == (axes, spacing, "µm")
    assert back.options == {"n": 3, "w": [1.5, 2], "mask": "<µ&amp;>.tif", "x": None}
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("spacing", "unit"),
    [
        (None, None),
        ((2, 1), None),
        ((2, 1), "furlong"),
        ((1, 1), "furlong"),
        ((1e-3, 1), "pm"),
        ((30, 30), "km"),
    ],
)
def test_unusual_pixel_sizes(path, spacing, unit):
    write_labels(path, ids(8, 9), spacing=spacing, unit=unit)
    back = read_image(path)
    assert (back.spacing, back.unit) == (spacing, unit)


def test_napari_opens_them_as_labels(path):
    create = pytest.importorskip("napari.layers").Layer.create
    read = pytest.importorskip("napari_builtins.io").magic_imread
    labels = np.arange(5 * 8 * 9, dtype=np.uint16).reshape(5, 8, 9)
    write_labels(path, labels)
    layer = create(read(path / "0" if path.is_dir() else path))
    assert type(layer).__name__ == "Labels"
    np.testing.assert_array_equal(np.asarray(layer.data), labels)


def test_each_lazy_chunk_is_computed_once_in_small_blocks(path, monkeypatch):
    monkeypatch.setattr(writing, "BLOCK_PIXELS", 1000)
    whole, computed, fractions = ids(6, 20, 30), [], []

    def count(block):
        computed.append(len(fractions))
        return block

    lazy = da.from_array(whole, chunks=(3, 10, 15)).map_blocks(count, meta=whole[:0])
    write_labels(path, lazy, progress=fractions.append)
    np.testing.assert_array_equal(read_image(path).data[...], whole)
    assert sorted(computed) == [0, 0, 1, 1, 2, 2, 3, 3]
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


@pytest.mark.parametrize(("shape", "axes"), [((6, 8, 9), "TYX"), ((6, 3, 8, 9), "TZYX")])
def test_frames_are_not_held_in_memory(path, shape, axes):
    seen = []

    def frames():
        for frame in ids(*shape):
            assert sum(each() is not None for each in seen) <= 3
            frame = frame.copy()
            seen.append(weakref.ref(frame))
            yield frame

    write_labels(path, frames())
    back = read_image(path)
    np.testing.assert_array_equal(back.data[...], ids(*shape))
    assert back.axes == axes


def test_large_planes_are_tiled(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff, "_TILED_ABOVE_PIXELS", 100)
    write_labels(tmp_path / "a.tif", ids(2, 520, 530))
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert file.pages.first.is_tiled
        np.testing.assert_array_equal(file.asarray(), ids(2, 520, 530))


def test_ids_beyond_32_bits_need_zarr(tmp_path):
    labels = np.full((8, 9), 2**32)
    with pytest.raises(ValueError, match="OME-Zarr"):
        write_labels(tmp_path / "a.tif", labels)
    write_labels(tmp_path / "a.tif", labels - 1)
    write_labels(tmp_path / "a.zarr", labels)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").data, labels - 1)
    np.testing.assert_array_equal(read_image(tmp_path / "a.zarr").data[...], labels)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a"])
def test_other_formats_are_refused(tmp_path, name):
    with pytest.raises(ValueError, match=r"\.tif or \.ome\.zarr"):
        write_labels(tmp_path / name, ids(8, 9))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"labels": np.zeros((8, 9))}, "labels"),
        ({"labels": -ids(8, 9)}, "labels"),
        ({"labels": ids(8)}, "labels"),
        ({"labels": []}, "labels"),
        ({"axes": "ZYX"}, "axes"),
        ({"labels": ids(8, 9, 2), "axes": "YXC"}, "axes"),
        ({"spacing": (1, 1, 1)}, "spacing"),
        ({"spacing": (0, 1)}, "spacing"),
        ({"options": {"method": print}}, "options"),
    ],
)
def test_bad_arguments_leave_nothing(path, arguments, named):
    with pytest.raises((TypeError, ValueError), match=named):
        write_labels(path, **{"labels": ids(8, 9), **arguments})
    assert not list(path.parent.iterdir())


def test_old_labels_survive_a_refusal_and_a_failed_write(path):
    write_labels(path, ids(8, 9))
    with pytest.raises(FileExistsError, match="overwrite"):
        write_labels(path, ids(5, 5))
    with pytest.raises(ValueError, match="frame 1"):
        write_labels(path, iter([ids(5, 5), ids(5, 6)]), overwrite=True)
    np.testing.assert_array_equal(read_image(path).data[...], ids(8, 9))
    write_labels(path, read_image(path, lazy=True).data, spacing=(2, 1), overwrite=True)
    np.testing.assert_array_equal(read_image(path).data[...], ids(8, 9))
    assert list(path.parent.iterdir()) == [path]


def test_a_folder_of_other_files_is_never_replaced(path):
    path.mkdir()
    (path / "notes.txt").touch()
    with pytest.raises(FileExistsError, match="folder"):
        write_labels(path, ids(8, 9), overwrite=True)
    assert (path / "notes.txt").exists()


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    write_labels(tmp_path / "a.zarr", ids(8, 9))
    file = tmp_path / "a.zarr" / "zarr.json"
    group = json.loads(file.read_text())
    group["attributes"]["napari-superpixels"]["format_version"] += 1
    file.write_text(json.dumps(group))
    with pytest.raises(ValueError, match="upgrade"):
        read_image(tmp_path / "a.zarr")
