import pickle

import numpy as np
import pytest

from napari_superpixels.files import read_raw


@pytest.fixture
def read_both():
    """read_raw, once it is sure that lazy reading, in another process too, gives the same."""

    def read(path, series=0):
        raw = read_raw(path, series=series, lazy=False)
        sent = pickle.dumps(read_raw(path, series=series, lazy=True).data)
        assert len(sent) < 5000
        lazy, whole = pickle.loads(sent), raw.data[...]
        np.testing.assert_array_equal(lazy[...], whole, strict=True)
        part = tuple(slice(n // 3, n - n // 4) for n in whole.shape)
        np.testing.assert_array_equal(lazy[part], whole[part], strict=True)
        assert len(lazy.chunks) == whole.ndim
        return raw

    return read
