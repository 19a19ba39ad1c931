"""Things that are no round nuclei: packed rods, thin networks, and sheets of cells."""

import numpy as np
import pytest
from fields import discs, overlap, photo, scribbles
from scipy import ndimage, spatial

from napari_superpixels import classify
from napari_superpixels.core.metrics import evaluate_objects

SHAPE = (192, 192)
PIXELS = np.argwhere(np.ones(SHAPE))


def rods(seed):
    """Dark rods that lie side by side in rafts, with only a paler line between them."""
    rng, truth = np.random.default_rng(seed), np.zeros(SHAPE, int)
    depths = np.zeros(SHAPE)
    for centre in 96 * np.argwhere(np.ones((2, 2))) + 48:
        angle = rng.uniform(0, np.pi)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        along, across = ((PIXELS - centre) @ turn).T.reshape(2, *SHAPE)
        for row in range(-2, 3):
            joint = rng.uniform(-6, 6)
            for middle in (joint - 16, joint + 16):
                away = np.hypot(np.maximum(abs(along - middle) - 11.5, 0), across - 9 * row)
                truth[away < 5] = truth.max() + 1
                depths = np.maximum(depths, np.sqrt(np.maximum(1 - (away / 5.2) ** 2, 0)))
    return rng.normal(900 - 400 * ndimage.gaussian_filter(depths, 0.7), 12), truth


def honeycomb(seed, side):
    """Each pixel's cell, and how near it is to a wall."""
    rng, count = np.random.default_rng(seed), 192 // side + 1
    centres = side * (np.argwhere(np.ones((count, count))) + rng.uniform(0.1, 0.9, (count**2, 2)))
    distances, nearest = spatial.KDTree(centres).query(PIXELS, 2)
    return nearest[:, 0].reshape(SHAPE) + 1, np.ptp(distances, axis=1).reshape(SHAPE)


def network(seed):
    """Faint lines, two or three pixels wide, that enclose an uneven background."""
    truth, rng = honeycomb(seed, 48)[1] < 2.5, np.random.default_rng(seed)
    ground = 600 + 3000 * ndimage.gaussian_filter(rng.normal(size=SHAPE), 12)
    return rng.normal(ground - 90 * ndimage.gaussian_filter(1.0 * truth, 0.7), 15), 1 * truth


def sheet(seed):
    """Cells that fill the field, with patchy walls."""
    (cells, away), rng = honeycomb(seed, 27), np.random.default_rng(seed)
    patchy = (1 + 5 * ndimage.gaussian_filter(rng.normal(size=SHAPE), 4)).clip(0.2, 1.5)
    walls = ndimage.gaussian_filter((away < 2.5) * patchy, 1)
    return rng.normal(600 - 200 * walls, 30), cells * (away >= 2.5)


def strokes(truth, seed=0):
    """Along the middle of up to twelve objects, and in patches of the background."""
    rng, marks = np.random.default_rng(seed), np.zeros(truth.shape, np.uint8)
    for number in rng.permutation(np.unique(truth)[1:])[:12]:
        depths = ndimage.distance_transform_edt(truth == number)
        marks[depths >= min(0.7 * depths.max(), 2 if truth.max() == 1 else np.inf)] = 1
    patches = rng.random((12, 12)).repeat(16, 0).repeat(16, 1) < 0.15
    marks[(truth == 0) & patches & (ndimage.uniform_filter(1.0 * (truth == 0), 3) > 0.6)] = 2
    return marks


def scores(model, make):
    image, truth = make(9)
    result = model.predict(image)
    return overlap(result.classes == 1, truth), evaluate_objects(result.objects(1), truth)["f1"]


@pytest.mark.parametrize(
    ("make", "by_scribbles", "by_outlines"),
    [
        (rods, (0.8, 0.8), (0.9, 0.95)),
        (network, (0.6, 0), (0.75, 0)),
        (sheet, (0.8, 0.8), (0.9, 0.9)),
    ],
)
def test_overlap_and_f1_on_a_new_image(make, by_scribbles, by_outlines):
    images, truths = zip(make(0), make(1), strict=True)
    model = classify.train(images, list(map(strokes, truths)))
    assert np.all(np.array(found := scores(model, make)) >= by_scribbles), found
    model = classify.train(images, outlines=truths)
    assert np.all(np.array(found := scores(model, make)) >= by_outlines), found
    assert not model.quality.is_poor


def test_dabs_on_the_wrong_places_teach_no_specks_and_no_splits():
    images, truths = zip(sheet(0), sheet(1), strict=True)
    marks = list(map(strokes, truths))
    before = classify.train(images, marks)
    for image, truth, drawn in zip(images, truths, marks, strict=True):
        found = before.predict(image).classes
        for value, wrong in ((1, (truth > 0) & (found == 2)), (2, (truth == 0) & (found == 1))):
            pieces = ndimage.label(wrong)[0]
            drawn[np.isin(pieces, np.argsort(np.bincount(pieces.ravel()))[-13:-1])] = value
    assert scores(classify.train(images, marks), sheet)[1] > scores(before, sheet)[1] - 0.03


def test_a_stroke_holds_on_its_own_image_against_all_other_marks():
    marks, lone = scribbles(discs()), discs() == 5
    marks[lone] = 2
    classes = classify.train([photo(discs())], [marks]).predict(photo(discs())).classes
    assert (classes[lone] == 2).mean() > 0.85 < (classes[(discs() > 0) & ~lone] == 1).mean()


def test_spots_that_nearly_touch_are_counted():
    def field(seed, apart):
        rng, light = np.random.default_rng(seed), np.zeros(SHAPE)
        centres = 30 * np.argwhere(np.ones((6, 5))) + 20
        centres = np.vstack([centres, centres + apart * rng.permuted([[0, 1]] * 30, axis=1)])
        light[*centres.T] = 6000
        return rng.poisson(100 + ndimage.gaussian_filter(light, 1.3)), light > 0

    image, centres = field(0, 12)
    marks = ndimage.binary_dilation(centres) + 2 * (np.arange(192) % 30 == 10)[:, None]
    assert classify.train([image], [marks]).predict(field(1, 4)[0]).objects(1).max() == 60


def test_true_masks_are_not_cut_along_stripes_within_their_objects():
    def field(seed):
        y, x = np.indices(SHAPE) % 64 - 32
        truth = ndimage.label(np.hypot(y / 13, x / 27) < 1)[0]
        stripes = np.sin(np.arange(192) / 2 + seed) > 0.5
        return photo(truth, seed) - photo(truth * stripes, contrast=350, noise=0, offset=0), truth

    model = classify.train([field(0)[0]], outlines=[field(0)[1]])
    image, truth = field(1)
    assert model.find_objects(image, np.where(truth > 0, 1, 2)).max() == 9


def test_a_few_bright_cells_teach_a_dense_field_of_dimmer_and_smaller_ones():
    sparse = discs([(30, 30), (40, 120), (90, 70), (130, 30), (130, 130)], 11)
    dense = discs(18 * np.argwhere(np.ones((10, 10))) + 15, 7, SHAPE)
    image = photo(dense, contrast=200) + photo(
        dense * (dense % 3 == 0), contrast=200, noise=0, offset=0
    )
    model = classify.train([photo(sparse)], [scribbles(sparse)])
    assert model.predict(image).objects(1).max() == 100


def test_the_quality_says_whether_the_marks_could_be_learnt(model, tmp_path):
    assert model.quality.overlap > 0.95
    assert "“cell”" in model.quality_text
    assert model.quality_text.endswith("good.")
    model.save(tmp_path / "m")
    assert classify.load(tmp_path / "m").quality == model.quality
    blank = photo(0 * discs())
    assert "poor. Draw more" in classify.train([blank], [scribbles(discs())]).quality_text
    by_outlines = classify.train([blank], outlines=[discs()], outlined=True)
    assert "poor. Outline more" in by_outlines.quality_text
    few = scribbles(discs()) * (np.arange(160) == 28)[:, None] * (np.arange(160) < 36)
    assert "too few marks" in classify.train([photo(discs())], [few]).quality_text


def test_cells_of_any_size_and_shape_in_a_tissue_stay_whole():
    def tissue(seed):
        rng = np.random.default_rng(seed)
        centres = rng.uniform(0, 192, (60, 2))
        clusters = spatial.KDTree(rng.uniform(0, 192, (14, 2))).query(centres)[1]
        owners = np.where(clusters < 8, 100 + clusters, np.arange(60))
        cells = owners[spatial.KDTree(centres).query(PIXELS)[1]].reshape(SHAPE)
        walls = ndimage.maximum_filter(cells, 3) != ndimage.minimum_filter(cells, 3)
        grains = ndimage.binary_dilation(rng.random(SHAPE) < 0.004, iterations=2)
        image = rng.normal(600 - 200 * ndimage.gaussian_filter(1.0 * (walls | grains), 1), 20)
        return image, ndimage.label(~walls)[0]

    images, truths = zip(tissue(0), tissue(1), strict=True)
    found = scores(classify.train(images, list(map(strokes, truths))), tissue)
    assert found[1] > 0.95


def test_rods_are_found_where_the_stain_is_weaker():
    images, truths = zip(rods(0), rods(1), strict=True)
    image, truth = rods(9)
    image[:, 96:] = 900 + 0.4 * (image[:, 96:] - 900)
    objects = classify.train(images, outlines=truths).predict(image).objects(1)
    assert evaluate_objects(objects, truth)["f1"] > 0.8
