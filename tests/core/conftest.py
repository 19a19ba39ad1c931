import pytest

from napari_superpixels import core


@pytest.fixture(params=core.METHODS)
def method(request):
    return core.METHODS[request.param]


@pytest.fixture(params=[(1, 23, 31), (7, 9, 11)], ids=["2-D", "3-D"])
def shape(request):
    return request.param
