import numpy as np
import pytest
from fields import ELSEWHERE, discs, photo, scribbles
from scipy import ndimage
from skimage import data

from napari_superpixels import classify

TRUTH = discs(ELSEWHERE)
IMAGE = photo(TRUTH, 1)
FIELD = discs(40 * np.argwhere(np.ones((8, 8))) + 20, shape=(320, 320))
Y, X = np.indices(FIELD.shape)
RADIUS = np.hypot(Y - 150, X - 170)


def doubt(model, image):
    image = classify.prepare(image)
    result = model.predict(image)
    objects = result.objects(1)
    dropped = np.count_nonzero(result.classes[objects == 0] == 1)
    return model.doubt([image], np.bincount(objects.ravel())[1:], dropped)


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (photo(TRUTH, 1, blur=5), "out of focus"),
        (np.minimum(IMAGE, 750), "saturated"),
        (2000 - IMAGE, "other way round"),
        (photo(discs(ELSEWHERE, shape=(480, 480), spacing=1 / 3)), "much larger"),
        (photo(discs(ELSEWHERE, radius=4.5)), "much smaller"),
        (photo(TRUTH, 1, noise=300), "noisier"),
        (np.zeros(IMAGE.shape), "one value"),
        (IMAGE + 300 * (np.arange(160) % 12 < 4), "nothing that was taught"),
        (np.where(X < 190, photo(FIELD, blur=4), photo(FIELD)), "in a part of it"),
        (photo(FIELD) - 450 * np.exp(-(((RADIUS - 50) / 8) ** 2)), "a bubble"),
        (photo(FIELD) + photo(RADIUS < 28, contrast=2500, offset=0, blur=3), "a clump of dye"),
        (data.camera()[::2, ::2], ""),
    ],
)
def test_a_fault_is_named(model, image, words):
    score, reason = doubt(model, image)
    assert score >= 1
    assert reason
    assert words in reason


@pytest.mark.parametrize(
    "image",
    [
        IMAGE,
        3 * IMAGE + 1000,
        photo(FIELD),
        photo(FIELD * (X < 100)),
        photo(TRUTH, 2, contrast=200),
        photo(TRUTH * (TRUTH == 1)),
        photo(discs(27 * np.argwhere(np.ones((6, 6))) + 13)),
        photo(0 * TRUTH, 3),
        5 * photo(0 * TRUTH, 3),
        photo(1 + 0 * TRUTH, 3),
        np.pad(IMAGE, ((0, 0), (60, 0))),
        np.where(np.arange(160) < 100, IMAGE, np.nan),
        IMAGE * np.nan,
    ],
)
def test_an_ordinary_image_is_not_doubted(model, image):
    score, reason = doubt(model, image)
    assert (score < 1, reason) == (True, "")


def test_patches_stand_for_a_large_image(model):
    for blur, is_doubted in ((1, False), (5, True)):
        patches = [photo(truth, 1, blur=blur) for truth in (TRUTH, discs(), 0 * TRUTH)]
        assert bool(model.doubt(patches).reason) == is_doubted


def test_what_was_taught_is_no_longer_doubted_also_from_the_file(model, tmp_path):
    soft = photo(TRUTH, 1, blur=5)
    marks = np.where(TRUTH > 0, 1, 2) * (np.arange(160) % 10 == 0)
    classify.train([soft], [marks], model=model).save(tmp_path / "m")
    loaded = classify.load(tmp_path / "m")
    assert doubt(model, soft).reason
    assert not any(doubt(loaded, image).reason for image in (soft, IMAGE))


def test_the_channel_that_shows_the_objects_is_judged_alone_and_a_marker_is_not():
    cytoplasm = ndimage.maximum_filter(FIELD, 15)
    taught = {"dna": photo(discs()), "marker": photo(discs() == 1, 2)}
    model = classify.train([taught], [scribbles(discs())])
    assert not doubt(model, {"dna": photo(FIELD), "marker": photo(cytoplasm, 2, 3000)}).reason
    blurred = {"dna": photo(FIELD, blur=4), "marker": photo(FIELD, 2)}
    assert "the edges in dna are softer" in doubt(model, blurred).reason


def test_many_specks_get_a_warning_and_a_few_in_an_empty_field_none(model):
    areas = np.bincount(TRUTH.ravel())[1:]
    assert "left out as specks" in model.doubt([IMAGE], areas, dropped=areas.sum() // 2).reason
    assert not model.doubt([IMAGE], [], dropped=100).reason
