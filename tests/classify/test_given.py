import numpy as np
import pytest

from napari_superpixels.classify import classify, describe, predict

LABELS = np.arange(1, 101).reshape(10, 10).repeat(6, 0).repeat(6, 1)
TRUTH = np.where(np.random.default_rng(0).random(101) < 0.4, 1, 4)[LABELS]
NOISE = np.random.default_rng(1).normal(size=LABELS.shape)


def scribbles():
    marks = np.zeros_like(TRUTH)
    marks[[9, 33]] = TRUTH[[9, 33]]
    return marks


@pytest.mark.parametrize(
    "image",
    [TRUTH + NOISE, (TRUTH + NOISE) * 1e-9, TRUTH + NOISE + 1e9, TRUTH * NOISE],
    ids=["plain", "faint", "offset", "texture"],
)
def test_two_lines_classify_the_rest(image):
    np.testing.assert_equal(classify(LABELS, image, scribbles()).classes, TRUTH)


def test_doubt_is_highest_between_the_classes_and_a_correction_holds():
    image, marks = TRUTH + 0.1 * NOISE, scribbles()
    image[LABELS == 78] = 2.5
    uncertainty = classify(LABELS, image, marks).uncertainty
    assert LABELS.flat[uncertainty.argmax()] == 78
    assert (uncertainty[marks > 0] == 0).all()
    marks[-1, -1] = 9
    assert (classify(LABELS, image, marks).classes[LABELS == 100] == 9).all()


def test_background_stays_empty_and_holes_are_classified():
    labels = np.where(LABELS == 1, 0, LABELS)
    depth = np.where(LABELS > 90, 0, 5.0)
    result = classify(labels, TRUTH + 0.1 * NOISE, scribbles(), depth=depth)
    np.testing.assert_equal(result.classes, np.where(labels == 0, 0, TRUTH))


def test_scribbles_on_one_frame_serve_another():
    frames = [describe(LABELS, truth + NOISE) for truth in (TRUTH, TRUTH.T)]
    np.testing.assert_equal(predict(frames, [scribbles(), 0 * TRUTH])[1].classes, TRUTH.T)


@pytest.mark.parametrize("marks", [0 * TRUTH, TRUTH == 1, TRUTH[1:], TRUTH / 3])
def test_unusable_scribbles_are_named(marks):
    with pytest.raises(ValueError, match="scribbles"):
        classify(LABELS, NOISE, marks)
