"""Tiles leave no trace: no seams, one scaling, and regions shared out by content."""

import dask.array as da
import numpy as np
import pytest
from scenes import dice, discs, nuclei
from scipy import ndimage

from napari_superpixels import core, tiled
from napari_superpixels.tiled.joining import find_pieces, island_sizes
from napari_superpixels.tiled.layout import plan_tiling, within
from napari_superpixels.tiled.merging import Moments, TileContacts, merge
from napari_superpixels.tiled.runs import pack, paint
from napari_superpixels.tiled.survey import share_out


def blobs(shape, sigma):
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), sigma)


def seam_ratio(labels, side):
    on, off = [], []
    for axis in range(labels.ndim):
        borders = np.moveaxis(np.diff(labels, axis=axis) != 0, axis, 0)
        cut = np.arange(1, len(borders) + 1) % side == 0
        on.append(borders[cut].mean())
        off.append(borders[~cut].mean())
    return np.mean(on) / np.mean(off)


@pytest.mark.parametrize("method", core.METHODS)
def test_no_seams(method):
    labels = tiled.segment(blobs((384, 420), 4), 1200, method, tile=128).compute()
    assert seam_ratio(labels, 128) < 1.3


def test_no_seams_in_a_volume():
    assert seam_ratio(tiled.segment(blobs((72,) * 3, 2), 1500, tile=36).compute(), 36) < 1.3


def test_scaling_is_that_of_the_whole():
    image = blobs((128, 256), 2)
    image[:, 128:] *= 1e-3
    labels = tiled.segment(image, 400, tile=128).compute()
    # Scaled on its own, the faint tile would be as busy as the other and get as many regions.
    assert len(np.unique(labels[:, :128])) > 2 * len(np.unique(labels[:, 128:]))
    whole = core.imslic(image, 400)
    assert len(np.unique(labels[:, :128])) == pytest.approx(len(np.unique(whole[:, :128])), rel=0.1)


def test_bands_stand_for_the_content_of_a_large_tile():
    image = blobs((512, 1024), 2)
    image[:, 512:] *= 0.3
    labels, whole = tiled.segment(image, 6000, tile=512).compute(), core.imslic(image, 6000)
    assert len(np.unique(labels[:, :512])) == pytest.approx(len(np.unique(whole[:, :512])), rel=0.1)


def test_shares_follow_the_whole_where_the_scouts_see_only_background():
    image = blobs((384, 384), 2) * 1e-3
    image[:128, :256] *= 1e3
    labels, whole = tiled.segment(image, 1500, tile=128).compute(), core.imslic(image, 1500)
    busy = np.s_[:128, :256]
    assert len(np.unique(labels[busy])) == pytest.approx(len(np.unique(whole[busy])), rel=0.15)


@pytest.mark.parametrize("n_segments", [12, 400])
@pytest.mark.parametrize("name", ["depth", "boundaries", "array"])
def test_a_step_across_tiles_gets_a_border(name, n_segments):
    y, x = np.mgrid[:150, :150]
    step = x + 0.3 * y > 90
    edge = 255 * (step ^ ndimage.binary_dilation(step))
    given = {"depth": 1.0 + step, "boundaries": edge, "array": step}[name]
    arrays = {"array": np.ones(step.shape), name: da.from_array(given, chunks=64)}
    labels = tiled.segment(n_segments=n_segments, method="adaptive", tile=50, **arrays)
    assert core.metrics.asa(labels.compute(), step + 1) > 0.99


def test_a_faint_rare_object_on_a_flat_background_survives():
    image = np.zeros((1024, 1024), np.float32)
    image[700:703, 300:303] = 1e-6
    seen = []

    def spy(image, n_segments, scaling=None, **options):
        seen.append(scaling)
        return core.imslic(image, n_segments, scaling=scaling, **options)

    tiled.segment(image, 500, spy, tile=512).blocks[0, 0].compute()
    assert seen[-1].span == pytest.approx([1e-6])


@pytest.mark.parametrize("seed", range(30))
def test_shares_add_up_within_their_bounds(seed):
    rng = np.random.default_rng(seed)
    least = rng.integers(1, 5, 12)
    most = least + rng.integers(0, 30, 12)
    total = rng.choice([least.sum(), most.sum(), rng.integers(least.sum(), most.sum())])
    shares = share_out(total, rng.random(12) ** 4, least, most)
    assert shares.sum() == total
    assert ((least <= shares) & (shares <= most)).all()


def test_merging_joins_the_most_alike_neighbours():
    sums = np.array([[1.0, 0, value, value**2] for value in (0, 1, 50, 52, 0)])
    chain = TileContacts(np.array([[1, 2, 3, 4], [2, 3, 4, 5]]), np.ones(4), np.zeros(4))
    new_ids = merge([Moments(np.arange(1, 6), sums)], [chain], 3, np.ones(1))
    assert new_ids.tolist() == [0, 1, 1, 2, 2, 3]


@pytest.mark.parametrize("shape", [(4, 5, 6), (1, 1), (2, 140_000)])
def test_runs_lose_nothing(shape):
    labels = np.random.default_rng(0).integers(3, size=shape)
    labels[..., 6:] = 7
    runs = pack(labels, tuple((2, 2 + length) for length in shape))
    np.testing.assert_array_equal(np.repeat(runs.ids, runs.lengths), labels.ravel())
    np.testing.assert_array_equal(runs.unpack(), labels)


@pytest.mark.parametrize("seed", range(30))
def test_painting_runs_is_like_copying_pixels(seed):
    rng = np.random.default_rng(seed)
    ndim = 2 + seed % 2
    canvas, layers = np.zeros((12,) * ndim, int), []
    ends = [np.sort([rng.permutation(13)[:2] for _ in range(ndim)]).tolist() for _ in range(5)]
    view, *boxes = (tuple(map(tuple, each)) for each in ends)
    for box in boxes:
        part = canvas[within(box, ((0, 12),) * ndim)]
        labels = rng.integers(3, size=part.shape)
        np.copyto(part, labels, where=labels > 0)
        layers.append(pack(labels, box))
    np.testing.assert_array_equal(paint(view, layers), canvas[within(view, ((0, 12),) * ndim)])


@pytest.mark.parametrize("shape", [(50, 60), (14, 20, 18)])
def test_islands_are_found_across_tiles(shape):
    mask = blobs(shape, 1) > 0.05
    mask[:9, :9] = True
    tiling = plan_tiling(shape, None, 0, 9)
    parts = [mask[tuple(slice(*span) for span in box)] for box in tiling.boxes().values()]
    pieces = [find_pieces(None if m.all() else m, m.shape) for m in parts]
    expected = np.bincount(ndimage.label(mask)[0][mask])[1:]
    assert sorted(island_sizes(pieces, tiling)) == sorted(expected)


@pytest.mark.parametrize("fault", ["padding", "debris"])
def test_padding_and_debris_do_not_set_the_scale(fault):
    truth = discs((256, 256), 24)
    image = nuclei(truth) + np.uint16(30_000 if fault == "padding" else 0)
    spoilt, rest = image.copy(), np.s_[:, 64:]
    if fault == "padding":
        spoilt[:, :64] = 0
    else:
        spoilt[100:136, 10:46] = 60_000 + image[:36, :36]
    clean, found = (tiled.segment(each, 400, tile=128).compute() for each in (image, spoilt))
    assert dice(found[rest], truth[rest]) > dice(clean[rest], truth[rest]) - 0.03


def test_tiles_are_about_cubes_in_physical_space():
    layout = plan_tiling((2000, 8000, 8000), (8, 1, 1), 2**21)
    assert [sides[0] for sides in layout.chunks] == [32, 256, 256]
