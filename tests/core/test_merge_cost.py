import runpy
from pathlib import Path

import numpy as np
import pytest
from scenes import dice, discs, random_scene
from skimage import data

from napari_superpixels.core import adaptive
from napari_superpixels.core.grid.neighbours import find_contacts
from napari_superpixels.core.methods.adaptive import merge_cost, merging
from napari_superpixels.core.methods.adaptive.cells import Tessellation, oversegment
from napari_superpixels.core.methods.adaptive.gaussians import region_moments
from napari_superpixels.core.methods.call import MethodCall, start_call

LABELS = np.arange(1, 10, dtype=np.int32)


@pytest.fixture(params=[1, 3, 9])
def described(request, shape):
    scene, _, usable = random_scene(shape, channels=request.param)
    rng = np.random.default_rng(1)
    stripes = np.arange(usable.size).reshape(shape) * 7 // usable.size
    labels = scene.grid.embed((stripes + rng.integers(1, 4, shape)) * usable, np.int32)
    strengths = rng.uniform(0, 0.3, scene.grid.size).astype(np.float32)
    contacts = find_contacts(scene.grid, labels, strengths, scene.pool, scene.features)
    describer = merge_cost.Describer(MethodCall(None, scene, 1, None, 1.0, 1, 0, None, print), 9, 1)
    for _ in range(2):  # the work space is reused
        cues = describer.describe(region_moments(scene, labels, 9), contacts, LABELS)
    return scene, labels, contacts, cues


def test_cues_are_what_their_names_say(described):
    scene, labels, (pairs, amounts), cues = described
    grid, channels = scene.grid, len(scene.features)

    def log_det_and_scatter(*members):
        pixels = np.flatnonzero(np.isin(labels, members))
        covariance = np.cov(scene.features[:, pixels], bias=True) + 4 * np.eye(channels)
        places = grid.coordinates(pixels) * grid.spacing
        return len(pixels) * np.array([np.linalg.slogdet(covariance)[1], places.var(axis=0).sum()])

    def table(values):
        square = np.zeros((10, 10))
        square[*pairs.T] = values
        return (square + square.T)[1:, 1:]

    sizes, (a, b) = np.bincount(labels)[1:], pairs.T - 1
    alone = np.array([log_det_and_scatter(label) for label in LABELS])
    rises, scatter = ([log_det_and_scatter(*pair) for pair in pairs] - alone[a] - alone[b]).T
    rises *= 1 / sizes[a] + 1 / sizes[b]
    lengths, maps, slopes = amounts[:, 0], *(amounts[:, 1:] / amounts[:, :1]).T
    shares = table(lengths) / table(lengths).sum(axis=1, keepdims=True)
    means = np.array([scene.features[:, labels == label].mean(axis=1) for label in LABELS])
    near = shares @ means + means / 2
    contrasts = [((each[a] - each[b]) ** 2).sum(axis=1) + 1 for each in (near, shares @ near)]
    side = (sizes.mean() * grid.spacing[-grid.ndim :].prod()) ** (1 - 1 / grid.ndim)
    borders = [lengths / side, maps + 0.01, slopes + 0.5, rises + 0.05, *contrasts]
    regions = [
        np.log2(sizes / sizes.mean()),
        np.log2((shares * table(slopes)).sum(axis=1) + 0.5),
        np.log2((shares * table(rises)).sum(axis=1) + 0.05),
        alone[:, 0] / sizes / channels,
    ]
    np.testing.assert_allclose(cues.borders.T, np.log2(borders), atol=0.01)
    np.testing.assert_allclose(cues.regions[1:, :4].T, regions, atol=0.01)
    np.testing.assert_allclose(cues.scatter, scatter, rtol=0.01)
    np.testing.assert_array_equal(np.sort(cues.ends), pairs)
    np.testing.assert_array_equal(cues.pixels, np.minimum(sizes[a], sizes[b]))
    np.testing.assert_array_equal(cues.pixels, sizes[cues.ends[:, 0] - 1])


@pytest.mark.parametrize("colour", [False, True])
def test_tint_is_the_distance_from_grey_or_from_the_background(colour):
    image = np.full((20, 20, 3), 90, np.uint8)
    image[:6] = 200, 40, 40
    call = start_call(image if colour else image[..., 0], 2)
    labels = call.scene.grid.embed(1 + (image[..., 0] > 90), np.int32)
    cells = Tessellation(labels, region_moments(call.scene, labels, 2))
    cues, _ = next(merging.merge_rounds(call, cells, 1, 1, merge_cost.shipped_weights()))
    features = call.scene.features[:, labels == 2][:, 0]
    away = features[1:] if colour else features - call.scene.features[:, labels == 1][:, 0]
    np.testing.assert_allclose(cues.regions[1:, 4], np.log2([4, away @ away + 4]), atol=0.01)


def test_risks_are_a_plain_networks(described):
    scene, _, _, cues = described
    weights = np.random.default_rng(0).normal(0, 0.1, merge_cost.shipped_weights().shape)
    setting = np.tile(cues.setting, (len(cues.ends), 1))
    inputs = np.hstack([setting, cues.borders, *cues.regions[cues.ends.T]])
    output = (
        np.maximum(inputs @ weights[2:] + weights[1], 0) @ weights[0] + merge_cost.USUAL_LOG_RISK
    )
    risks = merge_cost.merge_risks(cues, weights.astype(np.float32), scene.pool)
    np.testing.assert_allclose(risks, np.exp(np.minimum(output, 0)), rtol=1e-4)


def test_replayed_regions_have_their_own_moments_and_their_seeds_numbers():
    seeds = np.array([[70, 5], [3, 3], [3, 4], [40, 60]])
    call = start_call(data.coffee()[:80, :80], 1, seeds=seeds)
    cells = oversegment(call)
    merges = merging.merge_order(call, cells, 4, lambda done: None)
    labels, moments = merging.replay(cells, merges, call.scene.pool, call.seeds)
    assert labels[call.seeds].tolist() == [1, 2, 3, 4]
    np.testing.assert_allclose(moments, region_moments(call.scene, labels, 4), rtol=1e-4)


def test_the_shipped_weights_beat_those_that_fitting_starts_from(monkeypatch):
    folder = Path(__file__).parents[2] / "benchmarks"
    monkeypatch.syspath_prepend(folder)
    script = runpy.run_path(str(folder / "fit_merge_cost.py"))
    lines = merge_cost.WEIGHTS_FILE.read_text().splitlines()[1:]
    assert [line.split(",")[0] for line in lines] == script["ROWS"]

    rng = np.random.default_rng(0)
    truth = discs((200, 200), 30, 9)
    scene = script["Example"](truth + rng.normal(0, 0.5, truth.shape), [truth * 1], 100, {})
    rows = script["lessons"](scene, merge_cost.shipped_weights(), rng)
    losses = []
    for weights in (script["first_weights"](), merge_cost.shipped_weights()):
        hidden = np.maximum(rows[:, :-1] @ weights[2:] + weights[1], 0)
        log_risks = hidden @ weights[0] + merge_cost.USUAL_LOG_RISK
        losses.append(np.mean(np.exp(log_risks) - rows[:, -1] * log_risks))
    assert losses[1] < losses[0]


@pytest.mark.parametrize("shape", [(400, 400), (64, 96, 96)])
def test_crisp_objects_lose_nothing_to_the_halved_copy(shape):
    truth = discs(shape, 10, 15)
    assert dice(adaptive(truth, 100), truth) > 0.995
