import pytest
from fields import discs, photo, scribbles

from napari_superpixels import classify


@pytest.fixture(scope="session")
def model():
    return classify.train([photo(discs())], [scribbles(discs())], names={1: "cell"})
