import numpy as np
import pytest
from fields import discs, overlap, photo, scribbles, strokes
from scipy import ndimage

from napari_superpixels import classify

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
        [(70, 70), (70, 89), (87, 80)],
        [(80, 30 + 17 * i) for i in range(6)],
        *([(60 + d * i, 60 + d * j) for i in range(3) for j in range(3)] for d in (18, 20)),
    ],
)
def test_touching_objects_are_separated(model, centres):
    result = model.predict(photo(discs(centres)))
    objects = result.objects("cell")
    assert objects.max() == len(centres)
    assert min(overlap(objects == objects[c], discs([c])) for c in centres) > 0.65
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


def test_a_diagonal_pair_is_cut_straight_across(model):
    objects = model.objects(discs([(60, 60), (92, 92)], 30) > 0, 1)
    assert objects.max() == 2
    assert overlap(objects == objects[60, 60], (objects > 0) & (X + Y < 151)) > 0.97


def test_spots_of_a_few_pixels_are_counted():
    def field(seed):
        grid = np.argwhere(np.random.default_rng(seed).random((6, 6)) < 0.6)
        return discs(24 * grid + 18.5, 1.5)

    marks = np.where(field(0) > 0, 1, 2 * (Y % 24 == 8))
    model = classify.train([photo(field(0), blur=0.7)], [marks])
    assert model.predict(photo(field(1), 1, blur=0.7)).objects(1).max() == field(1).max()


def test_single_cells_survive_when_only_a_clump_was_taught():
    clump = discs([(50 + 17 * i, 50 + 17 * j) for i in range(2) for j in range(5)])
    model = classify.train([photo(clump)], [scribbles(clump)])
    assert model.predict(photo(discs(), 1)).objects(1).max() == 8


def test_a_small_object_that_was_scribbled_stays():
    truth = discs(radius=14) + discs([(110, 80)], 3)
    marks = np.maximum(scribbles(truth), discs([(110, 80)], 1))
    assert classify.train([photo(truth)], [marks]).predict(photo(truth)).objects(1).max() == 9


def count_in_given_mask(model, radius, contrast):
    truth = discs([(80, 80)], radius)
    image = photo(discs([(30, 30), (130, 130)])) + photo(truth, 0, contrast, 0, 0)
    return model.find_objects(image, np.where(truth > 0, 1, 2)).max()


def test_a_speck_is_both_small_and_faint():
    model = classify.train([photo(discs())], [scribbles(discs())], rough=True)
    assert count_in_given_mask(model, 5, 400) == 1
    assert count_in_given_mask(model, 5, 100) == 0
    assert count_in_given_mask(model, 7, 100) == 1
    assert count_in_given_mask(model, 5, 0) == 1  # where nothing shows, a user has painted it


@pytest.mark.parametrize("radius", [4, 5.5])
def test_a_clear_object_in_a_tight_mask_is_no_speck(model, radius):
    assert count_in_given_mask(model, radius, 400) == 1


def test_two_tissues_that_touch_are_not_taken_for_kinds_of_cell():
    def field(classes, seed):
        return photo(classes < 3, seed) + 400 * (classes == 1)

    apart = np.select([abs(Y - 80) > 65, abs(X - 40) < 30, abs(X - 120) < 30], [3, 1, 2], 3)
    model = classify.train([field(apart, 0)], [strokes(apart)], rough=True)
    touching = np.select([RADIUS > 70, X < 55], [3, 1], 2)
    assert (model.predict(field(touching, 1)).classes == touching).mean() > 0.95
