"""Chunks that are read and written directly, against zarr itself."""

import numpy as np
import pytest
import zarr
from zarr.codecs import BloscCodec, BytesCodec, GzipCodec, TransposeCodec

from napari_superpixels.files.lazy import as_dask
from napari_superpixels.files.zarr_chunks import ChunkFiles

PLAIN = {
    "zstd": {},
    "gzip, with dots": {
        "compressors": GzipCodec(),
        "chunk_key_encoding": {"name": "default", "separator": "."},
    },
    "bytes": {"dtype": "u1"},
    "not a number": {"dtype": "f4", "fill_value": np.nan},
    "version 2": {"zarr_format": 2, "compressors": {"id": "blosc"}, "fill_value": None},
    "version 2, big end first": {"zarr_format": 2, "dtype": ">u2"},
}
OTHERS = {
    "shards": {"shards": (4, 14, 16)},
    "no compressor": {"compressors": None},
    "blosc": {"compressors": BloscCodec()},
    "big end first": {"serializer": BytesCodec(endian="big")},
    "asked to be big end first": {"dtype": ">u2"},
    "transposed": {"filters": [TransposeCodec(order=(2, 1, 0))]},
    "version 2, by columns": {"zarr_format": 2, "order": "F"},
}


def create(folder, layout):
    layout = {"dtype": "u2", "fill_value": 9} | layout
    return zarr.create_array(folder, name="a/b", shape=(5, 23, 31), chunks=(2, 7, 8), **layout)


def boxes(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        ends = (np.sort(rng.choice(n + 1, 2, replace=False)).tolist() for n in (5, 23, 31))
        box = tuple(slice(*pair) for pair in ends)
        yield box, rng.integers(250, size=[span.stop - span.start for span in box])


@pytest.mark.parametrize("kind", PLAIN | OTHERS)
def test_any_array_reads_as_in_zarr(tmp_path, kind):
    array = create(tmp_path, (PLAIN | OTHERS)[kind])
    for box, values in boxes(3):  # which leave some chunks unwritten
        array[box] = values
    assert kind in OTHERS or ChunkFiles.of(array)
    np.testing.assert_array_equal(as_dask(array, (3, 10, 16)).compute(), array[...])


@pytest.mark.parametrize("kind", PLAIN)
def test_zarr_reads_what_was_written(tmp_path, kind):
    array = create(tmp_path, PLAIN[kind])
    expected = array[...]
    for box, values in [*boxes(6), (np.s_[2:4, 7:21, 0:16], np.ones((2, 14, 16)))]:
        ChunkFiles.of(array)[box] = expected[box] = values
    np.testing.assert_array_equal(array[...], expected)


def test_a_chunk_that_is_cut_short_is_an_error(tmp_path):
    array = create(tmp_path, {})
    array[...] = 1
    chunk = tmp_path / "a/b/c/0/0/0"
    chunk.write_bytes(chunk.read_bytes()[:-3])
    with pytest.raises(RuntimeError):
        as_dask(array).compute()
