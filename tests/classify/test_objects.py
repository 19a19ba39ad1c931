import numpy as np
import pytest
from fields import discs, overlap, photo
from scipy import ndimage

Y, X = np.indices((160, 160))
ANGLE, RADIUS = np.arctan2(Y - 80, X - 80), np.hypot(Y - 80, X - 80)
WHOLE = {
    "rod": (abs(Y - 80) < 8) & (abs(X - 80) < 60),
    "ellipse": np.hypot((X + Y - 160) / 80, (X - Y) / 20) < 1,
    "worm": ndimage.distance_transform_edt(abs(Y - 80 - 25 * np.sin(X / 14)) > 1)
    < 7 + np.sin(X / 4),
    "star": 30 + 14 * np.sin(7 * ANGLE) > RADIUS,
    "ragged": np.hypot((Y - 80) / 14, (X - 80) / 60) < 1 + 0.15 * np.sin(X / 2.3) * np.cos(Y / 3),
    "horseshoe": (abs(RADIUS - 35) < 8) & (abs(ANGLE) > 0.5),
    "ring": abs(RADIUS - 40) < 7,
    "holed": (RADIUS < 16) & (RADIUS > 4),
}


@pytest.mark.parametrize("name", WHOLE)
def test_long_and_ragged_objects_stay_whole(model, name):
    np.testing.assert_equal(model.objects(WHOLE[name], 1), WHOLE[name])
    assert model.predict(photo(WHOLE[name])).objects(1).max() == 1


@pytest.mark.parametrize(
    "centres",
    [
        [(80, 70), (80, 86)],
        [(70, 70), (82, 82)],
        [(70, 70), (70, 90), (88, 80)],
        [(80, 30 + 17 * i) for i in range(6)],
        [(70 + 18 * i, 70 + 18 * j) for i in range(3) for j in range(3)],
    ],
)
def test_touching_objects_are_separated(model, centres):
    result = model.predict(photo(discs(centres)))
    objects = result.objects("cell")
    assert objects.max() == len(centres)
    assert min(overlap(objects == objects[c], discs([c])) for c in centres) > 0.7
    assert result.objects(1, split=False).max() == 1


def test_objects_are_connected_parts_of_their_class(model):
    mask = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(120, 130)), 2) > 0.03
    objects = model.objects(mask, 1, min_pixels=1)
    np.testing.assert_equal(objects > 0, mask)
    assert all(ndimage.label(objects == i)[1] == 1 for i in range(1, objects.max() + 1))


def test_specks_are_left_out_unless_asked_for(model):
    classes = (discs([(30, 30)], 6) + discs([(90, 90)], 2)) > 0
    assert model.objects(classes, 1).max() == 1
    assert model.objects(classes, 1, min_pixels=12).max() == 2
    assert model.objects(classes, 1, min_pixels=13).max() == 1


def test_a_class_may_fill_the_image_or_be_absent(model):
    assert (model.objects(np.ones((19, 19), int), 1) == 1).all()
    assert not model.objects(np.ones((19, 19), int), 2).any()
    with pytest.raises(ValueError, match=r"no class 3; it has 1 \(cell\)"):
        model.objects(np.ones((19, 19), int), 3)
