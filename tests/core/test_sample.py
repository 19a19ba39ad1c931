import numpy as np
import pytest
from skimage import data

from napari_superpixels.core.image.sample import pick, specimens

pytestmark = pytest.mark.tiny


@pytest.mark.parametrize("side", [None, 45, 3, 1])
@pytest.mark.parametrize("damage", [None, "padding", "debris"])
@pytest.mark.parametrize("name", ["coins", "camera", "moon", "text"])
def test_counting_8_bit_values_gives_what_sorting_gives(name, damage, side):
    channel = getattr(data, name)()[None, :side, :side].copy()
    if damage == "padding":
        channel[:, :40] = 0
    elif damage == "debris":
        channel //= 16
        channel[:, :8] = np.random.default_rng(0).integers(200, 256, channel[:, :8].shape)
    places = pick(channel.shape, None)
    counted, ordered = (
        specimens(x[None], None, places)[0] for x in (channel, channel.astype(np.uint16))
    )
    np.testing.assert_array_equal(counted.places, ordered.places)
    assert (*counted.levels, counted.median) == pytest.approx((*ordered.levels, ordered.median))
