"""How an array is stored changes neither its labels nor, by much, how often it is decoded."""

from collections import Counter
from itertools import product

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from scipy import ndimage

from napari_superpixels import tiled
from napari_superpixels.files import read_image
from napari_superpixels.files.lazy import as_dask
from napari_superpixels.tiled import reading, segmentation

NOISE = np.random.default_rng(0).normal(size=(300, 400))
IMAGE = (1000 + 3000 * ndimage.gaussian_filter(NOISE, 3)).astype(np.uint16)


class Decoded:
    """An array that counts how often each of its chunks is touched."""

    def __init__(self, array, chunks):
        self.array, self.chunks, self.counts = array, chunks, Counter()
        self.shape, self.dtype = array.shape, array.dtype

    def __getitem__(self, key):
        spans = zip(key, self.chunks, strict=True)
        self.counts.update(product(*(range(s.start // n, -(-s.stop // n)) for s, n in spans)))
        return self.array[key]


def test_default_tiles_give_the_same_labels_however_the_image_is_stored(tmp_path, monkeypatch):
    monkeypatch.setitem(segmentation._TILE_PIXELS, 2, 128**2)
    layouts = {"tiled": {"tile": (48, 80)}, "striped": {"rowsperstrip": 7}}
    for name, layout in layouts.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", IMAGE, compression="zlib", **layout)
    np.save(tmp_path / "image.npy", IMAGE)
    expected = tiled.segment(IMAGE, 1000)
    assert expected.numblocks == (3, 3)
    expected = expected.compute()
    for image in (
        *(read_image(tmp_path / f"{name}.tif", lazy=True).data for name in layouts),
        *(zarr.array(IMAGE, chunks=chunks) for chunks in [(50, 70), (300, 400)]),
        np.load(tmp_path / "image.npy", mmap_mode="r"),
        da.from_array(IMAGE, chunks=(300, 33)),
        as_dask(zarr.array(IMAGE[None, None], chunks=(1, 1, 64, 64)))[0].transpose(1, 2, 0),
    ):
        np.testing.assert_array_equal(tiled.segment(image, 1000).compute(), expected)


@pytest.mark.parametrize("chunks", [(1, 400), (7, 400), (45, 45), (300, 400)])
def test_a_chunk_is_decoded_once_for_the_survey_and_once_for_the_labels(tmp_path, chunks):
    image = Decoded(IMAGE, chunks)
    labels = tiled.segment(image, 2000, tile=64)
    assert max(image.counts.values()) == 2  # the scouts' chunks
    image.counts.clear()
    tiled.store(labels, tmp_path / "labels.zarr")
    assert set(image.counts.values()) == {1}


def test_a_table_does_not_decode_a_strip_for_each_tile(monkeypatch):
    monkeypatch.setattr("napari_superpixels.tiled.table._TILE_PIXELS", 2**14)
    labels = np.broadcast_to(np.arange(20_000) // 100 + 1, (8, 20_000))
    image = Decoded(labels, (4, 20_000))
    table = tiled.region_table(labels, image)
    np.testing.assert_array_equal(table["label"], np.arange(1, 201))
    assert set(image.counts.values()) == {1}


def test_planes_too_large_to_wait_for_their_tiles_are_read_in_panels(tmp_path, monkeypatch):
    volume = IMAGE.reshape(30, 40, 100)
    expected = tiled.segment(volume, 600, tile=20).compute()
    monkeypatch.setattr(reading, "_WAITING_BYTES", 20 * 40 * 60 * 2)
    image = Decoded(volume, (1, 40, 100))
    labels = tiled.segment(as_dask(image, image.chunks), 600, tile=20)
    image.counts.clear()
    np.testing.assert_array_equal(tiled.store(labels, tmp_path / "labels.zarr")[:], expected)
    assert set(image.counts.values()) == {2}


def test_tiles_are_begun_in_the_order_of_the_rows(tmp_path):
    image = Decoded(IMAGE, (10, 400))
    labels = tiled.segment(as_dask(image, image.chunks), 2000, tile=50)
    image.counts.clear()
    tiled.store(labels, tmp_path / "labels.zarr", workers=1)
    rows = [row // 5 for row, _ in image.counts]
    assert rows == sorted(rows)


@pytest.mark.parametrize(
    ("shape", "stored", "expected"),
    [
        ((9, 10**5, 10**5), (1, 256, 256), (1, 2048, 2048)),
        ((10**5, 10**5, 3), None, (1024, 2048, 3)),
        ((10**5, 2**15), (1, 2**15), (256, 2**15)),
        ((1000, 480, 854, 3), None, (1, 480, 854, 3)),
        ((10**6, 16, 16), None, (512, 16, 16)),
    ],
)
def test_lazy_blocks_fit_tiles_and_frames(shape, stored, expected):
    image = Decoded(np.broadcast_to(np.uint16(0), shape), stored)
    assert as_dask(image).chunksize == expected


@pytest.mark.parametrize("shape", [(10**9, 10**9), (10**8, 512, 512)])
def test_an_absurd_shape_is_refused(shape):
    with pytest.raises(ValueError, match="the limit is"):
        as_dask(np.broadcast_to(np.uint8(0), shape))
