"""A change of light is undone, and a change in the specimen never is."""

import numpy as np
import pytest
from fields import discs, photo, strokes
from scipy import ndimage
from skimage.color import hed2rgb

from napari_superpixels import classify

COUNT = 16


def cells(seed):
    """In a random order, on a jittered grid."""
    rng = np.random.default_rng(seed)
    centres = 44 * np.argwhere(np.ones((4, 4))) + 26 + rng.uniform(-7, 7, (COUNT, 2))
    return discs(rng.permutation(centres), 10, (184, 184))


def camera(light, seed):
    return np.random.default_rng(seed).poisson(ndimage.gaussian_filter(1.0 * light, 1)) + 100


def two_stains(labels, positives, light=1.0):
    inside, positive = labels > 0, (labels > 0) & (labels <= positives)
    marker = 300 + 200 * inside + 1200 * positive
    return {"dna": camera(light * (300 + 700 * inside), 1), "marker": camera(light * marker, 2)}


def one_stain(labels, positives, light=1.0):
    return two_stains(labels, positives, light)["marker"]


def slide(labels, positives, light=1.0):
    brown = 0.1 * ((labels > 0) & (labels <= positives))
    amounts = np.dstack([0.01 + 0.04 * (labels > 0), 0 * labels, brown])
    colours = 240 * light * hed2rgb(ndimage.gaussian_filter(amounts, (1, 1, 0)))
    return np.random.default_rng(0).normal(colours, 2).clip(0, 255).astype(np.uint8)


def taught(make, negatives):
    labels = cells(0)
    classes = np.select([labels == 0, labels <= 7], [3, 1], negatives)
    return classify.train([make(labels, 7)], [strokes(classes)], names={3: "background"})


@pytest.mark.parametrize("negatives", [2, 3], ids=["a class", "background"])
@pytest.mark.parametrize(("make", "light"), [(two_stains, 3), (one_stain, 0.4), (slide, 0.7)])
def test_a_dose_series_counts_right_in_any_light_and_is_not_doubted(make, light, negatives):
    model = taught(make, negatives)
    for seed, positives in enumerate((0, 1, 9, COUNT), 1):
        for own in (1, light):
            image = classify.prepare(make(cells(seed), positives, own))
            result = model.predict(image)
            assert result.objects(1).max() == positives
            assert negatives == 3 or result.objects(2).max() == COUNT - positives
            assert not model.doubt([image], np.bincount(result.objects(1).ravel())[1:]).reason


def test_a_cell_has_one_class():
    labels, model = cells(5), taught(two_stains, 2)
    image = two_stains(labels, 0)
    uneven = np.linspace(0, 1, 184)[:, None] + 0.3 * np.sin(np.arange(184) / 3)
    image["marker"] = camera(300 + (labels > 0) * (200 + 1200 * uneven.clip(0)), 3)
    classes = model.predict(image).classes
    own = [set(classes[labels == number].tolist()) - {3} for number in range(1, COUNT + 1)]
    assert {len(each) for each in own} == {1}
    assert set.union(*own) == {1, 2}


@pytest.mark.parametrize("gain", [1, 1.2])
def test_a_full_field_is_full_and_an_empty_one_empty(model, gain):
    full, empty = (gain * photo(np.full((160, 160), value), 4) for value in (1, 0))
    assert (model.predict(full).classes == 1).all()
    assert (model.predict(empty).classes == 2).all()


def test_a_giant_cell_is_whole_and_small_ones_count(model):
    giant = discs([(100, 100)], 70, (200, 200))
    objects = model.predict(photo(giant, 1)).objects(1)
    assert objects.max() == 1
    assert (objects[giant > 0] > 0).mean() > 0.97
    assert model.predict(photo(discs(radius=5), 1)).objects(1).max() == 8
