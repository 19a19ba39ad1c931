import math

import numpy as np
import pytest
from scipy import ndimage

from napari_superpixels.core.metrics import (
    OBJECT_METRICS,
    ObjectCounts,
    ObjectMatch,
    Outcome,
    evaluate_objects,
    object_errors,
)


def row(text):
    return np.array([[0 if letter == "." else ord(letter) for letter in text]])


def blobs(seed, shape):
    noise = np.random.default_rng(0).random(shape) + 0.4 * np.random.default_rng(seed).random(shape)
    smooth = ndimage.gaussian_filter(noise, 1.2)
    return ndimage.label(smooth > np.quantile(smooth, 0.6 if len(shape) == 2 else 0.85))[0]


def drawn(errors):
    return "".join(".=-+MS"[value] for value in errors[0])


def test_one_of_each_outcome():
    truth = row("aaaa.bb....ccdd.eeeeee")
    found = row(".ppp....qq.rrrr.ssttuu")
    assert drawn(object_errors(found, truth)) == "====.--.++.MMMM.SSSSSS"
    scores = evaluate_objects(found, truth)
    assert list(scores) == list(OBJECT_METRICS)
    assert list(scores.values()) == [2 / 11, 1 / 6, 1 / 5, 6, 5, 1 / 5, 13 / 18, 1, 1, 1, 2, 1]


@pytest.mark.parametrize(
    ("found", "truth", "expected"),
    [
        ("pp..", "aaaa", "----"),  # exactly half is no match
        ("pppp", "aa..", "--++"),
        ("pppppp", "aaaabb", "====MM"),
        ("ppppqq", "aaaaaa", "====++"),
    ],
)
def test_borderline_cases(found, truth, expected):
    assert drawn(object_errors(row(found), row(truth))) == expected


@pytest.mark.parametrize("shape", [(60, 70), (14, 20, 22)])
@pytest.mark.parametrize("seed", [2, 3])
def test_scores_match_a_comparison_of_every_pair(shape, seed):
    found, truth = blobs(1, shape), blobs(seed, shape)
    matched = sum(
        ((found == i) & (truth == j)).sum() > ((found == i) | (truth == j)).sum() / 2
        for i in range(1, found.max() + 1)
        for j in range(1, truth.max() + 1)
    )
    scores = evaluate_objects(found * np.int64(2**40), -truth)
    assert 0 < scores["f1"] == 2 * matched / (found.max() + truth.max()) < 1
    assert sum(scores[key] for key in ("matched", "missed", "merged", "split")) == truth.max()
    shown = set(np.unique(object_errors(found, truth))) - {0}
    assert shown == {outcome for outcome in Outcome if scores[outcome.key]}


def test_tiles_and_images_add_up():
    found, truth = blobs(1, (60, 70)), blobs(2, (60, 70))
    parts = np.s_[:25, :30], np.s_[:25, 30:], np.s_[25:]
    match = ObjectMatch.of_tiles(ObjectMatch.of(found[part], truth[part]) for part in parts)
    assert match.counts().scores() == evaluate_objects(found, truth)
    errors = match.errors(found[25:], truth[25:])
    np.testing.assert_array_equal(errors, object_errors(found, truth)[25:])

    pooled = sum([match.counts(), ObjectMatch.of(truth, truth).counts()], ObjectCounts())
    assert pooled.scores() == evaluate_objects([found, -truth], [truth, -truth])


def test_empty_images():
    nothing, one = row(".."), row("a.")
    keys = "f1", "precision", "recall", "count_error", "overlap"
    for found, truth, expected in [
        (nothing, nothing, [1, 1, 1, 0, 1]),
        (nothing, one, [0, math.nan, 0, -1, 0]),
        (one, nothing, [0, 0, math.nan, math.nan, 0]),
    ]:
        np.testing.assert_equal([evaluate_objects(found, truth)[key] for key in keys], expected)


def test_only_the_mask_is_scored():
    found, truth, mask = row("pp.qq"), row("aa..."), row("xxx..") > 0
    assert evaluate_objects(found, truth, mask=mask)["f1"] == 1
    assert drawn(object_errors(found, truth, mask=mask)) == "==..."


@pytest.mark.parametrize("options", [{"objects": [[0.5, 1]]}, {"truth": [[1]]}, {"mask": [[True]]}])
def test_bad_input_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        evaluate_objects(**{"objects": [[1, 0]], "truth": [[1, 0]], **options})
