"""Each metric against its definition, written with sets of pixels."""

from itertools import combinations, product
from statistics import fmean

import numpy as np
import pytest
from pytest import approx

from napari_superpixels.core import metrics


def regions(labels):
    return [set(map(tuple, np.argwhere(labels == value))) for value in np.unique(labels)]


def faces(pixel):
    for axis, step in product(range(len(pixel)), (-1, 1)):
        yield (*pixel[:axis], pixel[axis] + step, *pixel[axis + 1 :])


def border(parts):
    everything = set().union(*parts)
    return {p for part in parts for p in part if set(faces(p)) & (everything - part)}


def share_near(pixels, others, tolerance):
    def close(p, q):
        return all(abs(a - b) <= tolerance for a, b in zip(p, q, strict=True))

    return fmean(any(close(p, q) for q in others) for p in pixels) if pixels else 1


def naive_with_truth(labels, truth, mask, tolerance):
    scored = set(map(tuple, np.argwhere(mask)))
    ours = [s & scored for s in regions(labels) if s & scored]
    true = [g & scored for g in regions(truth) if g & scored]
    unions = [set().union(*c) for n in range(len(ours)) for c in combinations(ours, n + 1)]
    edge, true_edge = border(regions(labels)), border(regions(truth)) & scored
    total = len(scored)
    return {
        "asa": sum(max(len(s & g) for g in true) for s in ours) / total,
        "corrected_undersegmentation_error": sum(min(len(s - g) for g in true) for s in ours)
        / total,
        "undersegmentation_error": fmean(
            (sum(len(s) for s in ours if len(s & g) > len(s) / 20) - len(g)) / len(g) for g in true
        ),
        "neubert_protzel_error": sum(min(len(s & g), len(s - g)) for s in ours for g in true)
        / total,
        "best_dice": fmean(max(2 * len(a & g) / (len(a) + len(g)) for a in unions) for g in true),
        "boundary_recall": share_near(true_edge, edge, tolerance),
        "boundary_precision": share_near(edge & scored, true_edge, tolerance),
    }


def naive_compactness(labels):
    total = 0
    for s in regions(labels):
        surface = sum(q not in s for p in s for q in faces(p))
        if labels.ndim == 2:
            total += len(s) * 4 * np.pi * len(s) / surface**2
        else:
            total += len(s) * 36 * np.pi * len(s) ** 2 / surface**3
    return total / labels.size


def cells(rng, shape, n):
    """Voronoi cells with a few stray pixels."""
    offsets = (
        np.moveaxis(np.indices(shape), 0, -1)[..., np.newaxis, :]
        - rng.random((n, len(shape))) * shape
    )
    return np.where(rng.random(shape) < 0.02, 0, np.linalg.norm(offsets, axis=-1).argmin(-1))


@pytest.mark.parametrize("shape", [(13, 17), (1, 30), (4, 6, 7)])
@pytest.mark.parametrize("seed", range(3))
def test_metrics_match_their_definitions(shape, seed):
    rng = np.random.default_rng(seed)
    labels, truths = cells(rng, shape, 6), [cells(rng, shape, 3), cells(rng, shape, 5)]
    image, mask = rng.random((*shape, 2)), rng.random(shape) < (0.8 if seed else 1)
    options = {"mask": mask, "split_pieces": False}

    each = [naive_with_truth(labels, truth, mask, seed) for truth in truths]
    expected = {key: fmean(one[key] for one in each) for key in each[0]}
    for key, value in expected.items():
        extra = {"tolerance": seed} if key.startswith("boundary") else {}
        assert getattr(metrics, key)(labels, truths, **extra, **options) == approx(value), key

    flat = image.copy()
    for value in np.unique(labels):
        flat[labels == value] = image[labels == value].mean(0)
    variance = image.reshape(-1, 2).var(0).sum()
    expected["explained_variation"] = flat.reshape(-1, 2).var(0).sum() / variance
    expected["compactness"] = naive_compactness(labels)
    expected["contour_density"] = len(border(regions(labels))) / labels.size
    expected["count"] = len(regions(labels))
    assert metrics.evaluate(labels, truths, image, tolerance=seed, **options) == approx(expected)
    assert metrics.contour_density(labels) == approx(expected["contour_density"])

    leaks = metrics.leaking_pixels(labels, truths[0], **options)
    assert leaks.sum() / mask.sum() == approx(1 - each[0]["asa"])


@pytest.mark.parametrize("shape", [(4, 9, 8), (3, 3, 5, 4)])
def test_sequence_metrics_match_their_definitions(shape):
    rng = np.random.default_rng(0)
    labels, truth = cells(rng, shape, 12), cells(rng, shape, 3)
    ours, true = regions(labels), regions(truth)
    homes = [max(true, key=lambda g, s=s: len(s & g)) for s in ours]
    assert metrics.evaluate_sequence(iter(labels), iter(truth)) == approx(
        {
            "mean_lifetime": fmean(len({p[0] for p in s}) for s in ours),
            "undersegmentation_error_3d": fmean(
                sum(len(s) for s in ours if s & g) / len(g) - 1 for g in true
            ),
            "segmentation_accuracy_3d": fmean(
                sum(len(s & g) for s, home in zip(ours, homes, strict=True) if home is g) / len(g)
                for g in true
            ),
        }
    )


@pytest.mark.parametrize(
    "recode",
    [
        lambda a: a - 3,
        lambda a: (a * 50 - 128).astype(np.int8),
        lambda a: a * 10**15,
        lambda a: a.astype(np.uint64) + np.uint64(2**63),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(">u2"),
        np.asfortranarray,
    ],
)
@pytest.mark.parametrize("split_pieces", [True, False])
def test_label_values_and_types_do_not_matter(recode, split_pieces):
    rng = np.random.default_rng(1)
    labels, truth = cells(rng, (12, 15), 6), cells(rng, (12, 15), 4)
    for function in (metrics.evaluate, metrics.leaking_pixels):
        expected = function(labels, truth, split_pieces=split_pieces)
        assert function(recode(labels), recode(truth), split_pieces=split_pieces) == approx(
            expected
        )


def test_a_hundred_thousand_labels_on_both_sides():
    """A dense table of overlaps would need 80 GB."""
    pixels = np.arange(400_000).reshape(500, 800)
    scores = metrics.evaluate(pixels // 4, np.roll(pixels // 4, 1, axis=1))
    assert (scores["count"], scores["asa"]) == (100_000, 0.75)
