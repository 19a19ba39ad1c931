import numpy as np

from napari_superpixels.core.grid import scratch


def test_memory_is_used_again_only_when_no_view_of_it_is_left():
    view = scratch.zeros((300, 400), np.int32)[5:].T
    others = [scratch.empty((300, 400), np.int32) for _ in range(20)]
    assert not any(np.shares_memory(view, other) for other in others)
    view[...], address = 7, view.ctypes.data - 5 * 400 * 4
    del view
    again = scratch.zeros((400, 300), np.float32)
    assert again.ctypes.data == address
    assert not again.any()
