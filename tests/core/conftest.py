import sys

import pytest

from napari_superpixels import core


@pytest.fixture(params=core.METHODS)
def method(request):
    return core.METHODS[request.param]


@pytest.fixture(params=[(1, 23, 31), (7, 9, 11)], ids=["2-D", "3-D"])
def shape(request):
    return request.param


@pytest.fixture
def small_tasks(monkeypatch):
    """Cut small images into many tasks and share them among threads, as with large ones."""
    for name, module in list(sys.modules.items()):
        for constant in ("PIXELS_PER_TASK", "PIXELS_FOR_THREADS"):
            if name.startswith("napari_superpixels.core") and constant in vars(module):
                monkeypatch.setattr(module, constant, 8192)
