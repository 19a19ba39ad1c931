import numpy as np

from napari_superpixels.files.view import AxesView

DATA = np.arange(2 * 3 * 4 * 5).reshape(2, 3, 4, 5)


def test_holds_orders_and_adds_axes():
    view = AxesView(DATA, "TCYX", "ZYXC", {"T": 1})
    expected = np.moveaxis(DATA[1], 0, -1)[None]
    assert view.shape == expected.shape
    np.testing.assert_array_equal(view, expected)
    np.testing.assert_array_equal(view[0, 1:3, ::2], expected[0, 1:3, ::2])
    np.testing.assert_array_equal(view[:, 2, :, 1], expected[:, 2, :, 1])
