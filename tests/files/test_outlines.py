import dask.array as da
import numpy as np
import pytest

from napari_superpixels.files import outlines, read_image, write_outlines

HALVES = np.broadcast_to(np.repeat([1, 2], 30), (50, 60))


def drawn(tmp_path, image, labels, **options):
    write_outlines(tmp_path / "a.png", image, labels, overwrite=True, **options)
    picture = read_image(tmp_path / "a.png").data
    return picture, np.all(picture == (255, 255, 0), axis=-1)


@pytest.mark.parametrize("gain", [np.uint16(20), -1e-9, np.float32(1e30)])
def test_contrast_ignores_range_and_hot_pixels(tmp_path, gain):
    image = HALVES * gain
    image[0, 0] *= 1000
    picture, yellow = drawn(tmp_path, image, HALVES)
    assert yellow[:, 29].all()
    assert yellow.sum() == 50
    assert {picture[9, 0, 0], picture[9, -1, 0]} == {0, 255}


def test_8_bit_colour_is_kept_and_not_modified(tmp_path):
    image = np.random.default_rng(0).integers(0, 200, (50, 60, 3), np.uint8)
    picture, yellow = drawn(tmp_path, image, HALVES)
    np.testing.assert_array_equal(picture[~yellow], image[~yellow])
    assert image.max() < 200


@pytest.mark.parametrize("value", [0.0, np.nan, np.inf])
def test_blank_images(tmp_path, value):
    picture, yellow = drawn(tmp_path, np.full(HALVES.shape, value), HALVES)
    assert not picture[~yellow].any()


def test_a_lazy_volume_shows_its_middle_slice_and_dim_channels(tmp_path):
    labels, image = np.ones((5, 50, 60), int), np.zeros((5, 2, 50, 60), np.uint16)
    labels[2], image[2, 0, :10], image[2, 1, -10:] = HALVES, 60000, 3
    picture, yellow = drawn(tmp_path, da.from_array(image), da.from_array(labels))
    assert yellow.sum() == 50
    assert picture[[0, 25, -1], 0].tolist() == [[255, 0, 255], [0, 0, 0], [0, 255, 0]]


def test_huge_planes_are_subsampled(tmp_path, monkeypatch):
    monkeypatch.setattr(outlines, "MAX_SIDE", 30)
    picture, yellow = drawn(tmp_path, HALVES, HALVES)
    assert picture.shape == (25, 30, 3)
    assert yellow[:, 14].all()


def test_refusals(tmp_path):
    with pytest.raises(ValueError, match="labels"):
        drawn(tmp_path, HALVES, HALVES.T)
    with pytest.raises(ValueError, match=r"axes.*CZYX.*ZCYX"):
        drawn(tmp_path, np.zeros((2, 2, 8, 9)), np.ones((2, 8, 9), int))
    with pytest.raises(ValueError, match=r"\.png"):
        write_outlines(tmp_path / "a.gif", HALVES, HALVES)
    assert not list(tmp_path.iterdir())
