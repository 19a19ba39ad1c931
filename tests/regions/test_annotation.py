import numpy as np
import pytest
from scipy import ndimage
from skimage import data
from skimage.segmentation import slic

from napari_superpixels.core.regions import (
    Stroke,
    carry_annotation,
    fill_regions,
    objects,
    split_region,
)


def blocks(side=10, count=4):
    return np.arange(1, count**2 + 1).reshape(count, count).repeat(side, 0).repeat(side, 1)


@pytest.mark.parametrize("shape", [(300, 400), (70, 80, 90)])
def test_a_click_fills_exactly_its_region(shape):
    rng = np.random.default_rng(0)
    labels, _ = ndimage.label(
        ndimage.gaussian_filter(rng.normal(size=shape), 4) > 0, np.ones((3,) * len(shape))
    )
    for point in rng.integers(0, shape, (8, len(shape))):
        annotation = np.zeros(shape, np.uint8)
        fill_regions(annotation, labels, point, 3)
        np.testing.assert_equal(annotation, 3 * ((labels == labels[*point]) & (labels > 0)))


def test_a_quick_drag_skips_no_region_and_may_leave_the_image():
    annotation = np.zeros((40, 40), int)
    fill_regions(annotation, blocks(), [(15, -20), (15, 70)], 2)
    np.testing.assert_equal(annotation, 2 * np.isin(blocks(), [5, 6, 7, 8]))


def test_a_stroke_reads_only_its_surroundings_and_yields_a_region_once():
    class Counted:
        shape, read = (4000, 4000), 0

        def __getitem__(self, index):
            y, x = (np.arange(4000)[i] // 50 for i in index)
            window = np.add.outer(y * 80, x) + 1
            self.read += window.size
            return window

    labels = Counted()
    stroke = Stroke(labels)
    assert [len(y) for y, _ in stroke.extend((2010, 2010))] == [2500]
    assert stroke.extend((2020, 2020)) == []
    assert labels.read < 50_000


@pytest.mark.parametrize("gain", [1, 1e-6])
@pytest.mark.parametrize("shape", [(24, 24), (6, 24, 24)])
def test_split_follows_the_edge_despite_noise_and_a_hot_pixel(shape, gain):
    rng = np.random.default_rng(0)
    labels = np.ones(shape, np.int32)
    labels[..., 20:, :] = 7
    bright = np.indices(shape)[-1] >= 15
    signal = 100 * bright + rng.normal(0, 5, shape)
    signal[..., 3, 3], signal[..., 5, 5] = 100, np.nan
    signal.flat[30] = 65535
    image = gain * np.stack([rng.normal(0, 500, shape), signal], axis=-1)
    expected = np.where(bright & (labels == 1), 8, labels)
    assert list(split_region(labels, image, np.zeros(len(shape)))) == [8]
    np.testing.assert_equal(labels, expected)


def test_a_stripe_through_a_region_gives_three_parts():
    labels, image = np.ones((10, 30), int), np.zeros((10, 30))
    image[:, 12:20] = 1
    split_region(labels, image, (0, 0))
    np.testing.assert_equal(labels, np.tile([1] * 12 + [3] * 8 + [2] * 10, (10, 1)))


def test_parts_are_connected_and_no_other_id_changes():
    image = data.astronaut()[::4, ::4]
    labels = slic(image, 30)
    for point in np.random.default_rng(0).integers(0, 128, (20, 2)):
        before, old = labels.copy(), labels[*point]
        new = split_region(labels, image, point)
        assert new.min() == before.max() + 1
        np.testing.assert_equal(np.where(np.isin(labels, new), old, labels), before)
        assert all(ndimage.label(labels == part)[1] == 1 for part in (old, *new))


@pytest.mark.parametrize(
    ("label", "image", "point", "cause"),
    [
        (1, np.ones((4, 4)), (0, 0), "no edge"),
        (0, np.eye(4), (0, 0), "no region"),
        (1, np.eye(4), (-1, 0), "no region"),
        (255, np.tri(4), (0, 0), "no id left"),
    ],
)
def test_a_refused_split_changes_nothing(label, image, point, cause):
    labels = np.full((4, 4), label, np.uint8)
    with pytest.raises(ValueError, match=cause):
        split_region(labels, image, point)
    assert (labels == label).all()


def test_annotation_follows_the_ids():
    labels = np.array([[[9, 1, 1, 1, 2, 2]], [[1, 1, 1, 2, 2, 2]], [[2, 2, 3, 3, 1, 0]]])
    carried = carry_annotation(labels, [[4, 4, 0, 0, 0, 5]], 1)
    np.testing.assert_equal(
        carried[:, 0], [[0, 4, 4, 4, 0, 0], [4, 4, 4, 0, 0, 0], [0, 0, 0, 0, 4, 0]]
    )


def test_objects_are_the_connected_regions_of_one_class():
    classes = [[1, 2, 1, 1], [2, 1, 2, 2]]
    np.testing.assert_equal(objects(classes, 1), [[1, 0, 2, 2], [0, 3, 0, 0]])
    np.testing.assert_equal(objects(classes, 1, min_pixels=2), [[0, 0, 1, 1], [0, 0, 0, 0]])
