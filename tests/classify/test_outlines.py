import numpy as np
import pytest
from fields import ELSEWHERE, discs, overlap, photo, scribbles
from scipy import ndimage, spatial

from napari_superpixels import classify
from napari_superpixels.core.metrics import evaluate_objects

TRUTH, GRID = discs(ELSEWHERE), discs(31 * np.argwhere(np.ones((5, 5))) + 18)
WALLS = {2: "background"}


def packed(seed):
    """Cells that fill the field, with faint walls between them."""
    rng = np.random.default_rng(seed)
    centres = 28 * np.argwhere(np.ones((7, 7))) + rng.uniform(4, 24, (49, 2))
    distances, nearest = spatial.KDTree(centres).query(np.argwhere(np.ones((196, 196))), 2)
    truth = ((nearest[:, 0] + 1) * (np.ptp(distances, axis=1) > 2.5)).reshape(196, 196)
    patchy = (1 + 9 * ndimage.gaussian_filter(rng.normal(size=truth.shape), 4)).clip(0.1, 1.5)
    image = 600 - 200 * ndimage.gaussian_filter((truth == 0) * patchy, 1)
    return rng.normal(image, 40), truth


def f1(model, image, truth):
    return evaluate_objects(model.predict(image).objects(1), truth)["f1"]


def test_outlines_alone_teach_and_survive_the_file(tmp_path):
    model = classify.train([photo(discs())], outlines=[1000 * discs()])
    assert (model.names, model.background) == ({1: "object", 2: "background"}, 2)
    assert model.lessons[0].outlined == 8
    model.save(tmp_path / "m")
    result, loaded = (x.predict(photo(TRUTH, 1)) for x in (model, classify.load(tmp_path / "m")))
    assert overlap(result.classes == 1, TRUTH) > 0.93
    assert result.objects(1).max() == 6
    np.testing.assert_equal(loaded.objects(1), result.objects(1))


def test_outlines_teach_where_borders_lie():
    wide = discs(ELSEWHERE, 13)
    model = classify.train([photo(discs())], outlines=[discs(radius=13)])
    assert overlap(model.predict(photo(TRUTH, 1)).classes == 1, wide) > 0.9 > overlap(TRUTH, wide)


def test_packed_cells_are_parted_where_their_walls_have_gaps():
    images, truths = zip(packed(0), packed(1), strict=True)
    marks = [np.where(truth > 0, 1, 2) * (np.arange(196) % 40 == 20) for truth in truths]
    models = classify.train(images, marks, names=WALLS), classify.train(images, outlines=truths)
    by_scribbles, by_outlines = (f1(model, *packed(2)) for model in models)
    assert min(by_scribbles, by_outlines) > 0.8


def test_outlines_teach_which_objects_are_real():
    def field(seed):
        real = np.random.default_rng(seed).random(26) < 0.6
        centres = 31 * np.argwhere(np.ones((5, 5))) + 18
        small = discs(centres, 5) * ~real[discs(centres, 5)]
        return photo(GRID * real[GRID] + small, seed), GRID * real[GRID]

    images, truths = zip(field(0), field(1), strict=True)
    assert f1(classify.train(images, outlines=truths, outlined=True), *field(2)) == 1


def test_objects_with_no_outline_are_background_only_if_that_is_said():
    image, some = photo(GRID), GRID * (GRID <= 5)
    with pytest.raises(classify.PartlyOutlined, match="outlined=False") as raised:
        classify.train([photo(TRUTH), image], outlines=[TRUTH, some])
    assert raised.value.images == (1,)
    box = np.indices(GRID.shape)[0] < 33
    for marks, outlined in ((None, False), (None, box), (scribbles(GRID) * (GRID == 0), False)):
        model = classify.train([image], [marks], [some], [outlined])
        assert f1(model, photo(TRUTH, 1), TRUTH) == 1


def test_an_outlined_object_has_the_class_that_is_scribbled_on_it():
    image = photo(GRID) + photo(GRID * (GRID % 2), contrast=700, noise=0)
    marks = (1 + 2 * (GRID % 2)) * ndimage.binary_erosion(GRID, iterations=8)
    result = classify.train([image], [marks], [GRID]).predict(image[::-1])
    assert [result.objects(value).max() for value in (1, 3)] == [12, 13]


def test_the_same_outlines_count_once():
    once = classify.train([photo(GRID)], outlines=[GRID])
    twice = classify.train([photo(GRID)], outlines=[GRID], model=once)
    for name in ("region_examples", "pixel_examples", "taught_objects", "trials", "networks"):
        np.testing.assert_equal(getattr(twice, name), getattr(once, name))


def test_splits_of_found_objects_teach_missed_walls():
    images, truths = zip(packed(0), packed(1), strict=True)
    marks = [np.where(truth > 0, 1, 2) * (np.arange(196) == 100) for truth in truths]
    before, outlines = classify.train(images, marks, names=WALLS), []
    for image, truth in zip(images, truths, strict=True):
        found = before.predict(image).objects(1)
        owners = [np.bincount(found[truth == number]).argmax() for number in np.unique(truth)[1:]]
        merged = np.isin(found, np.flatnonzero(np.bincount(owners) > 1)) & (found > 0)
        nearest = ndimage.distance_transform_edt(truth == 0, return_indices=True)[1]
        outlines.append(truth[*nearest] * merged)
    after = classify.train(images, marks, outlines, [each > 0 for each in outlines], names=WALLS)
    others = [packed(seed) for seed in (2, 3, 4)]
    assert sum(f1(after, *x) for x in others) > sum(f1(before, *x) for x in others)
