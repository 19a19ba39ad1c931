import numpy as np
import pytest
from scenes import assert_guarantees, dice, discs, nuclei, random_scene, scene_of
from skimage import data, measure

from napari_superpixels.core import adaptive, hierarchy, imslic, refine_borders, ssgd
from napari_superpixels.core.methods.adaptive import borders, halving
from napari_superpixels.core.methods.adaptive.cells import oversegment
from napari_superpixels.core.methods.adaptive.gaussians import fit_models, region_moments
from napari_superpixels.core.methods.call import MethodCall, start_call


def blocks(shape, side):
    index = np.indices(shape) // side
    return np.ravel_multi_index(index, np.array(shape) // side + 1) + 1


def gaussian(scene, pixels, ridge):
    values = scene.features[:, pixels].astype(float)
    places = scene.grid.coordinates(pixels) * scene.grid.spacing
    return values.mean(axis=1), np.cov(values, bias=True) + ridge * np.eye(len(values)), places


@pytest.fixture(params=[(1, 70, 90), (7, 9, 11)])
def regions(request):
    scene, _, usable = random_scene(request.param)
    values = np.random.default_rng(1).integers(1, 5, request.param) * usable
    labels = scene.grid.embed(values, np.int32)
    return scene, labels, region_moments(scene, labels, 4)


def test_models_are_each_regions_gaussian(regions):
    scene, labels, moments = regions
    for label, model in enumerate(fit_models(moments, 3, 4.0, scene.pool)[1:], 1):
        mean, covariance, places = gaussian(scene, np.flatnonzero(labels == label), 4)
        inverse = np.linalg.inv(np.linalg.cholesky(covariance))[np.tril_indices(3)]
        expected = [np.linalg.slogdet(covariance)[1], *places.mean(axis=0), *mean, *inverse]
        np.testing.assert_allclose(model, expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("shape", [(1, 24, 24), (8, 12, 12)])
def test_a_pass_over_the_borders_lowers_the_energy_and_leaves_few_gains(shape, channels):
    features = np.random.default_rng(0).normal(0, 4, (channels, *shape)).cumsum(axis=0)
    features[0, ..., 5:] += 30
    scene = scene_of(features)
    grid, count = scene.grid, len(np.unique(blocks(shape, 6)))
    before = grid.embed(np.unique(blocks(shape, 6), return_inverse=True)[1] + 1, np.int32)
    after = before.copy()
    borders.polish(
        MethodCall(None, scene, count, None, 1.0, 1, 0, None, print), after, lambda done: None
    )

    def cost(labels, p, label, share_of_pairs=1.0):
        mean, covariance, places = gaussian(scene, np.flatnonzero(before == label), borders._RIDGE)
        gap = scene.features[:, p] - mean
        unlike = (labels[[*(p + grid.faces), *(p - grid.faces)]] != label).sum()
        away = ((grid.coordinates([p])[0] - places.mean(axis=0)) ** 2).sum()
        return (
            borders._MISFIT * gap @ np.linalg.solve(covariance, gap)
            + np.linalg.slogdet(covariance)[1]
            + borders._PULL * away / scene.pitch(count) ** 2
            + borders._PENALTY * 2 / grid.ndim * unlike * share_of_pairs
        )

    pixels = np.flatnonzero(before)
    energies = [sum(cost(each, p, each[p], 0.5) for p in pixels) for each in (before, after)]
    assert energies[1] < energies[0]
    gains = [
        cost(after, p, other) < cost(after, p, after[p]) - 0.01
        for p in pixels
        for other in set(after[[*(p + grid.faces), *(p - grid.faces)]]) - {0, after[p]}
    ]
    assert np.mean(gains) < 0.05  # those left would split a region
    assert_guarantees(grid.inner(after), count)


@pytest.mark.parametrize("shape", [(160, 160), (40, 48, 48)])
def test_refining_improves_any_labels_and_keeps_ids_and_pieces(shape):
    truth = discs(shape, 8, 10)
    labels = (blocks(shape, 8) % 97 * 1000).astype(np.uint32)  # sparse ids, in several pieces
    refined = refine_borders(nuclei(truth), labels)
    assert refined.dtype == labels.dtype
    assert np.array_equal(refined == 0, labels == 0)
    assert np.array_equal(np.unique(refined), np.unique(labels))
    pieces = [measure.label(each, connectivity=1) for each in (labels, refined)]
    assert pieces[1].max() <= pieces[0].max()  # pieces of one id may meet
    assert dice(pieces[1], truth) > max(dice(pieces[0], truth) + 0.05, 0.9)


@pytest.mark.parametrize("shape", [(60, 80, 3), (24, 20, 28, 1)])
def test_enlarged_regions_keep_their_centres_and_means(shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    call, coarse = halving.halve(start_call(image, 4, channel_axis=-1))
    assert coarse.block.max() == 2
    labels, moments = halving.enlarge(coarse, oversegment(call))
    exact = region_moments(coarse.full, labels, len(moments) - 1)
    columns = slice(1, 4 + shape[-1])
    means = [each[1:, columns] / each[1:, :1] for each in (moments, exact)]
    np.testing.assert_allclose(*means, atol=1e-3)


def test_refining_refuses_labels_that_do_not_fit():
    with pytest.raises(ValueError, match="labels has shape"):
        refine_borders(np.zeros((8, 8)), np.ones((8, 9), int))
    with pytest.raises(TypeError, match="labels must be integers"):
        refine_borders(np.zeros((8, 8)), np.ones((8, 8)))


@pytest.mark.parametrize("method", [imslic, ssgd])
def test_refine_is_the_public_refinement(method):
    image = data.coffee()[:160, :160]
    plain, refined = method(image, 60), method(image, 60, refine=True)
    assert_guarantees(refined, 60)
    assert not np.array_equal(plain, refined)
    if method is imslic:  # SSGD refines on its filtered image
        assert np.array_equal(refined, refine_borders(image, plain))


def test_a_hierarchy_nests_and_serves_every_count():
    truth = discs()
    mask = np.ones(truth.shape, bool)
    mask[:, 150] = False
    tree = hierarchy(nuclei(truth), 200, mask=mask)
    for count in (1, 2, 3, 57, 200):
        assert_guarantees(tree.cut(count), count, mask)
    fine, coarse = (tree.cut(count, refine=False) for count in (150, 40))
    assert len(set(zip(fine[mask], coarse[mask], strict=True))) == 150
    direct = adaptive(nuclei(truth), 200, mask=mask)
    assert dice(tree.cut(200), truth) > dice(direct, truth) - 0.01
    assert dice(tree.cut(40), truth) > 0.98
    with pytest.raises(ValueError, match="max_segments"):
        tree.cut(201)
