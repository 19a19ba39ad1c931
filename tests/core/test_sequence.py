import tracemalloc
from dataclasses import replace
from itertools import pairwise, permutations

import numpy as np
import pytest
from scenes import assert_regions, dice, discs, nuclei
from scipy import ndimage
from skimage import data

from napari_superpixels import core
from napari_superpixels.core.methods.specks import region_count
from napari_superpixels.core.sequence import change

K = 80


def run(frames, method=core.imslic, count=K, usable=None, **options):
    """All frames' labels, checked against the guarantees of a sequence."""
    result = list(core.segment_sequence(frames, count, method, **options))
    retired, alive = set(), set()
    for index, labels in enumerate(result):
        mask = np.ones(labels.shape, bool) if usable is None else usable[index]
        islands = np.bincount(ndimage.label(mask)[0][mask])[1:]
        assert_regions(labels, region_count(count, islands), mask)
        ids = set(np.unique(labels)) - {0}
        assert not ids & retired
        assert all(new > max(retired | alive, default=0) for new in ids - alive)
        retired, alive = retired | (alive - ids), ids
    return result


def noisy(image, seed, sigma=5):
    return image + np.random.default_rng(seed).normal(0, sigma, image.shape)


def pan(image, frames, step=5, width=200):
    return [noisy(image[:160, t * step : t * step + width], t) for t in range(frames)]


def test_the_first_frame_is_the_methods_own(method):
    image = data.coins()[:150, :150]
    assert np.array_equal(run([image], method)[0], method(image, K))


@pytest.mark.parametrize("kind", ["photograph", "nuclei"])
def test_a_still_scene_keeps_its_ids(method, kind):
    if kind == "photograph":
        frames = pan(data.astronaut()[60:], 5, step=0)
    else:
        frames = [nuclei(discs(), seed) for seed in range(5)]
    for before, after in pairwise(run(frames, method)):
        assert (before == after).mean() >= 0.97


@pytest.mark.parametrize("image", [data.astronaut()[60:], data.coins()], ids=["colour", "grey"])
def test_a_pan_keeps_its_ids(method, image):
    for before, after in pairwise(run(pan(image, 6), method)):
        assert (before[:, 5:] == after[:, :-5]).mean() >= 0.9


def test_regions_that_leave_retire_and_new_content_gets_new_ids(method):
    result = run(pan(data.coins(), 16, step=8), method)
    gone = set(np.unique(result[0][:, :40])) - set(np.unique(result[0][:, 80:]))
    assert gone
    assert not gone & set(np.unique(result[-1]))
    assert (result[-1][:, -60:] > K).mean() > 0.8


def test_an_object_that_moves_alone_takes_its_ids_along(method):
    y, x = np.indices((128, 160))
    truths = [np.hypot(y - 64, x - 40 - 4 * t) < 20 for t in range(12)]
    result = run([nuclei(truth, t) for t, truth in enumerate(truths)], method, 40)
    carried = core.regions.carry_annotation(np.stack(result), truths[0].astype(int), 0)[-1] > 0
    assert dice(result[-1], truths[-1]) > 0.97
    assert (carried & truths[-1]).sum() > 0.7 * (carried | truths[-1]).sum()


def test_a_scene_cut_starts_afresh(method):
    old, new = data.coins()[:160, :200], data.camera()[100:260, 150:350] * 40.0
    result = run([old, old, new, new], method)
    assert np.array_equal(result[2], method(new, K) + K)
    assert np.array_equal(result[3], result[2])


def test_the_flow_does_not_bend_one_scene_into_another():
    scenes = [data.coins(), data.camera()[100:, 150:], data.cell()[300:, 300:]]
    for old, new in permutations(scenes, 2):
        assert run([old[:160, :200], new[:160, :200]])[1].min() > K


@pytest.mark.parametrize("blank", [0, 255])
def test_a_blank_frame_leaves_the_ids_alone(method, blank):
    image = data.coins()[:160, :200]
    result = run([image, np.full_like(image, blank), image], method)
    assert np.array_equal(result[2], result[0])


@pytest.mark.parametrize("first", [0, 1], ids=["black", "dark noise"])
def test_a_blank_first_frame_does_not_spoil_the_rest(method, first):
    truth = discs()
    dark = np.random.default_rng(0).poisson(3 * first, truth.shape).astype(np.uint16)
    assert dice(run([dark, nuclei(truth)], method)[1], truth) > 0.95


def test_a_frame_with_no_usable_pixel_is_all_zero(method):
    image = data.coins()[:100, :100].astype(float)
    result = list(core.segment_sequence([image, image * np.nan, image], K, method))
    assert not result[1].any()
    assert np.array_equal(result[2], result[0])


def test_bleaching_does_not_degrade_later_frames(method):
    wide, rng = discs((128, 200)), np.random.default_rng(0)
    truths = [wide[:, 3 * t : 3 * t + 128] for t in range(14)]
    frames = [rng.poisson(20 + 3000 * 0.75**t * truth) for t, truth in enumerate(truths)]
    result = run(frames, method)
    assert dice(result[-1], truths[-1]) >= dice(method(frames[-1], K), truths[-1]) - 0.02
    assert (result[-1] <= K).mean() > 0.6


def test_volumes(method):
    wide = discs((24, 48, 64), 6, 7)
    truths = [wide[..., 2 * t : 2 * t + 48] for t in range(4)]
    frames = np.stack([nuclei(truth, t) for t, truth in enumerate(truths)])
    result = run(frames, method, spacing=(1.5, 1, 1))
    assert dice(result[-1], truths[-1]) > 0.9
    assert (result[-2][..., 2:] == result[-1][..., :-2]).mean() > 0.75


def test_channels_first(method):
    frames = np.stack([[nuclei(discs(seed=c), t) for c in range(5)] for t in range(3)])
    result = run(frames, method, channel_axis=0)
    assert (result[0] == result[-1]).mean() >= 0.97


def test_depth_alone_carries_the_regions(method):
    wide = discs((128, 160))
    truths = [wide[:, 4 * t : 4 * t + 128] for t in range(5)]
    depth = (2000 - 800 * truth for truth in truths)
    result = run(np.full((5, 128, 128, 3), 90, np.uint8), method, depth=depth)
    assert dice(result[-1], truths[-1]) > 0.95
    assert (result[-2][:, 4:] == result[-1][:, :-4]).mean() > 0.75


def test_a_boundary_map_holds_in_later_frames():
    frames = pan(data.gravel(), 4)
    lines = np.zeros((160, 200))
    lines[77] = 1
    crossing = [
        [len(np.intersect1d(labels[:76], labels[79:])) for labels in result]
        for result in (run(frames, core.adaptive, boundaries=maps) for maps in (None, [lines] * 4))
    ]
    assert min(crossing[0]) >= 10
    assert max(crossing[1]) <= 2


@pytest.mark.parametrize("seed", range(4))
def test_masks_that_change(method, seed):
    masks = [discs((90, 90), 2 + t % 3, 14, seed + t // 2) for t in range(6)]
    frames = [noisy(data.camera()[100:190, 200:290], t) for t in range(6)]
    run(frames, method, 20, usable=masks, mask=masks)


@pytest.mark.parametrize("flicker", [False, True])
@pytest.mark.parametrize("share", [0.01, 0.75], ids=["stray pixels", "holes"])
def test_specks_neither_starve_the_regions_nor_upset_their_ids(method, share, flicker):
    masks = [np.random.default_rng(t * flicker).random((160, 200)) < share for t in range(4)]
    for mask in masks:
        mask[20:140, 20:180] |= share < 0.5
    frames = pan(data.astronaut()[60:], 4)
    result = run(frames, method, usable=masks, mask=masks)
    assert np.array_equal(result[0], method(frames[0], K, mask=masks[0]))
    islands = ndimage.label(masks[-1])[0]
    main = islands == np.bincount(islands[masks[-1]]).argmax()
    assert len(np.unique(result[-1][main])) >= 0.8 * K
    before, after = result[-2][:, 5:], result[-1][:, :-5]
    assert (before == after)[(before > 0) & (after > 0)].mean() > 0.75
    if not flicker:
        assert np.array_equal(result[-1][~main], result[0][~main])


@pytest.mark.parametrize("fault", ["padding", "debris"])
def test_padding_or_debris_that_appears_is_no_scene_cut(method, fault):
    truth, rest = discs((160, 200), 20, seed=1), np.s_[:, 80:]
    frames = [nuclei(truth, t) + np.uint16(30_000) for t in range(4)]
    for frame in frames[1:3]:
        if fault == "padding":
            frame[:, :50] = 0
        else:
            frame[60:86, 10:36] = 60_000
    result = run(frames, method)
    for labels in result:
        assert dice(labels[rest], truth[rest]) > 0.96
    assert (result[-1][rest] == result[0][rest]).mean() > 0.7


def test_a_range_that_jumps_on_a_still_scene_is_not_followed(monkeypatch):
    monkeypatch.setattr(change, "follow_exposure", lambda old, _: replace(old, span=old.span / 3))
    result = run([nuclei(discs(), seed) for seed in range(3)])
    assert (result[0] == result[-1]).mean() >= 0.97


def test_a_still_frame_is_not_segmented_again():
    calls = []

    def counted(*arguments, **options):
        calls.append(1)
        return core.imslic(*arguments, **options)

    run(pan(data.astronaut()[60:], 5, step=0), counted)
    assert len(calls) == 1


def test_one_mask_serves_all_frames(method):
    mask = discs((160, 200), 5, 30)
    run(pan(data.coins(), 3), method, usable=[mask] * 3, mask=mask)


@pytest.mark.parametrize("shape", [(1, 40), (40, 1), (2, 2), (5, 7), (30, 3)])
@pytest.mark.parametrize("count", [1, 4])
def test_tiny_frames_of_noise(method, shape, count):
    run(np.random.default_rng(0).random((4, *shape)), method, count)


def test_seeds_start_the_first_frame_and_set_the_count(method):
    frames = pan(data.coins(), 3)
    seeds = [(30, 40), (30, 150), (120, 40), (120, 150), (80, 100)]
    result = list(core.segment_sequence(frames, method=method, seeds=seeds))
    assert np.array_equal(result[0], method(frames[0], seeds=seeds))
    for labels in result:
        assert_regions(labels, 5)
    assert set(np.unique(result[-1])) == {1, 2, 3, 4, 5}


def test_the_flow_may_be_replaced_or_left_out():
    shapes = []

    def no_motion(reference, moving):
        shapes.append(moving.shape)
        return np.zeros((2, *reference.shape))

    frames = pan(data.coins(), 3)
    assert np.array_equal(run(frames, flow=no_motion), run(frames, flow=None))
    assert len(shapes) == 2
    assert not np.array_equal(run(frames, flow=None), run(frames))


def test_labels_do_not_depend_on_workers(method):
    frames = pan(data.astronaut(), 3)
    assert np.array_equal(run(frames, method, workers=1), run(frames, method, workers=3))


def test_frames_are_read_as_needed_and_not_kept():
    read = []

    coins = data.coins()[:100, :100]  # read once: its reader keeps arrays until they are collected

    def frames():
        for t in range(1000):
            read.append(t)
            yield np.roll(coins, 3 * t, axis=1)

    stream, held = core.segment_sequence(frames(), 30, flow=None), []
    numpy_only = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
    tracemalloc.start()
    for _ in range(30):
        next(stream)
        arrays = tracemalloc.take_snapshot().filter_traces([numpy_only])
        held.append(sum(trace.size for trace in arrays.traces))
    tracemalloc.stop()
    assert len(read) == 30
    assert held[-1] - held[9] < 5 * 100 * 100 * 4  # twenty more frames leave less than five


def test_progress_rises_to_one():
    fractions = []
    run(pan(data.coins(), 3), progress=fractions.append)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


@pytest.mark.parametrize(
    ("frames", "options", "error", "words"),
    [
        (3, {}, TypeError, "frames must be"),
        ([np.ones((9, 9)), np.ones((9, 8))], {}, ValueError, "frame 1 has"),
        (np.ones((2, 9, 9)), {"method": "imslic"}, TypeError, "method must be"),
        (np.ones((2, 9, 9)), {"flow": True}, TypeError, "flow must be"),
        (np.ones((2, 9, 9)), {"depth": np.ones((3, 9, 9))}, ValueError, "each of the 2 frames"),
        (np.ones((2, 9, 9)), {"depth": iter(np.ones((1, 9, 9)))}, ValueError, "before frame 1"),
        (pan(data.coins(), 2), {"flow": lambda a, b: a}, ValueError, "flow must return"),
    ],
)
def test_bad_input_is_named(frames, options, error, words):
    with pytest.raises(error, match=words):
        list(core.segment_sequence(frames, 4, **options))


def test_with_start_label_0_every_id_is_one_less():
    frames = pan(data.gravel(), 3)
    from_0, from_1 = (
        list(core.segment_sequence(frames, 30, start_label=first)) for first in (0, 1)
    )
    assert np.array_equal(from_0, np.subtract(from_1, 1))
