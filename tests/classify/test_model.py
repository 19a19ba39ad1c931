import numpy as np
import pytest
import tifffile
from fields import CENTRES, ELSEWHERE, discs, overlap, photo, scribbles, strokes
from scipy import ndimage

from napari_superpixels import classify, files
from napari_superpixels.classify import prepared
from napari_superpixels.pipeline import as_picture

TAUGHT, TRUTH = discs(), discs(ELSEWHERE)
IMAGE, MARKS = photo(TRUTH, 1), scribbles(TAUGHT)


def assert_same(one, other):
    np.testing.assert_equal(one.classes, other.classes)
    np.testing.assert_equal(one.uncertainty, other.uncertainty)


def test_doubt_lies_along_the_borders(model):
    result = model.predict(IMAGE)
    assert 0 <= result.uncertainty.min() < result.uncertainty.max() <= 1
    near = ndimage.binary_dilation(TRUTH, iterations=3) & ~ndimage.binary_erosion(TRUTH)
    assert result.uncertainty[near].mean() > 5 * result.uncertainty[~near].mean()


def test_channels_go_by_name():
    model = classify.train([{"dapi": photo(TAUGHT), "gfp": photo(TRUTH, 2)}], [MARKS])
    dapi, gfp = IMAGE, photo(TAUGHT, 3)
    result = model.predict({"dapi": dapi, "gfp": gfp})
    assert overlap(result.classes == 1, TRUTH) > 0.8
    assert_same(model.predict({"gfp": gfp, "cy5": gfp, "DAPI": dapi}), result)
    stack = np.stack([gfp, dapi])
    assert_same(model.predict(stack, channel_axis=0, channel_names=["gfp", "dapi"]), result)
    for lacking in ({"dapi": dapi}, {"dapi": dapi, "rfp": gfp}):
        with pytest.raises(ValueError, match="no channel 'gfp'"):
            model.predict(lacking)
    with pytest.raises(ValueError, match="channel_names"):
        model.predict(stack, channel_axis=0)


def test_a_channel_may_be_empty():
    def field(truth, positive, seed):
        return {"dapi": photo(truth, seed), "gfp": photo(truth * positive, seed + 1)}

    marks = strokes(np.where(TAUGHT > 0, 1 + TAUGHT % 2, 3))
    model = classify.train([field(TAUGHT, TAUGHT % 2, 0)], [marks])
    for positive, counts in ((TRUTH > 4, [4, 2]), (0, [6, 0]), (1, [0, 6])):
        result = model.predict(field(TRUTH, positive, 5))
        assert [result.objects(value).max() for value in (1, 2)] == counts


@pytest.mark.parametrize("size", [0.4, 0.7, 2])
def test_another_pixel_size_gives_the_same_objects(size):
    model = classify.train([photo(TAUGHT)], [MARKS], spacing=(1, 1), unit="um")
    assert (model.region_size, model.spec.unit) == (5.5, "µm")
    truth = discs([*ELSEWHERE, (70, 87)], shape=(round(160 / size),) * 2, spacing=size)
    image = photo(truth, blur=1 / size)
    result = model.predict(image, spacing=(size, size), unit="µm")
    assert result.objects(1).max() == 7
    assert overlap(result.classes == 1, truth) > 0.85
    assert_same(model.predict(image, spacing=(1000 * size,) * 2, unit="nm"), result)
    with pytest.raises(ValueError, match="pixel size"):
        model.predict(image, spacing=(size, size), unit="mm")


def test_blurred_images_get_larger_regions(model):
    truth = discs(shape=(640, 640), spacing=0.25)
    soft = classify.train([photo(truth, blur=6)], [scribbles(truth, 8)])
    assert soft.region_size > model.region_size == 5.5
    assert classify.train([photo(TAUGHT)], [MARKS], region_size=11).region_size == 11


@pytest.mark.parametrize("bright", [2, 3, 4])
def test_classes_that_differ_in_brightness(bright):
    def field(truth, count, seed):
        classes = np.where(truth > count, 7, np.where(truth > 0, 300, 2))
        return photo(truth, seed) + photo(classes == 300, contrast=800, noise=0), classes

    image, classes = field(TAUGHT, 4, 0)
    model = classify.train([image], [strokes(classes)], colours={300: "#102030"})
    assert (model.classes, model.background, model.colours[300]) == ((2, 7, 300), 2, "#102030")
    image, classes = field(TRUTH, bright, 1)
    result = model.predict(image)
    assert [result.objects(value).max() for value in (7, 300)] == [6 - bright, bright]


def test_five_colours():
    palette = np.array([[230, 220, 230], [200, 40, 40], [40, 160, 60], [50, 60, 190], [90, 80, 90]])

    def field(truth, seed):
        classes = np.where(truth > 0, truth % 4 + 1, 0)
        noise = np.random.default_rng(seed).normal(0, 5, (*truth.shape, 3))
        return (palette[classes] + noise).astype(np.uint8), classes + 1

    image, classes = field(TAUGHT, 0)
    model = classify.train([image], [strokes(classes)])
    for truth in (TRUTH, TRUTH * (TRUTH == 3)):
        image, classes = field(truth, 1)
        found = model.predict(image // 2).classes
        assert (found == classes)[truth > 0].mean() > 0.95 < (found == classes).mean()


def test_classes_that_differ_only_in_texture():
    def field(rough, seed):
        return np.random.default_rng(seed).normal(100, np.where(rough, 12, 4))

    y, x = np.indices((160, 160))
    model = classify.train([field(x < 80, 0)], [scribbles(x < 80)])
    assert overlap(model.predict(field(y > 100, 1)).classes == 1, y > 100) > 0.85


def test_many_bands():
    def field(truth, seed):
        return np.stack([photo(truth * (band % 7 == 3), seed + band) for band in range(20)])

    model = classify.train([field(TAUGHT, 0)], [MARKS], channel_axis=0)
    assert model.predict(field(TRUTH, 50), channel_axis=0).objects(1).max() == 6


def test_anisotropic_volumes():
    def volume(centres, spacing, seed):
        truth = discs(centres, 10, tuple(int(80 / side) for side in spacing), spacing)
        return photo(truth, seed, blur=1 / np.array(spacing)), truth

    image, truth = volume([(20, 28, 20), (55, 54, 30), (40, 28, 60)], (4, 1, 1), 0)
    model = classify.train([image], [scribbles(truth, 1)], spacing=(4, 1, 1))
    for spacing in ((4, 1, 1), (2, 1, 1)):
        image, truth = volume([(25, 20, 20), (41, 20, 20), (50, 60, 55)], spacing, 1)
        result = model.predict(image, spacing=spacing)
        assert overlap(result.classes == 1, truth) > 0.8
        assert result.objects(1).max() == 3
    assert model.predict(photo(0 * truth), spacing=spacing).objects(1).max() == 0
    with pytest.raises(ValueError, match="3-D"):
        model.predict(IMAGE)


def test_depth_shows_what_colour_does_not():
    def scene(truth, seed):
        rng = np.random.default_rng(seed)
        depth = (2000 - 300 * (truth > 0)) * (rng.random(truth.shape) > 0.03)
        return rng.integers(100, 140, (*truth.shape, 3), np.uint8), depth

    colour, depth = scene(TAUGHT, 0)
    model = classify.train([colour], [MARKS], depth=[depth])
    colour, depth = scene(TRUTH, 1)
    result = model.predict(colour, depth=depth / 1000)
    assert overlap(result.classes == 1, TRUTH) > 0.85
    with pytest.raises(ValueError, match="depth"):
        model.predict(colour)


def test_each_frame_of_a_movie_stands_alone(model):
    movie = np.stack([IMAGE, photo(TAUGHT), photo(0 * TRUTH)])
    for marks in ({1: MARKS}, np.stack([0 * MARKS, MARKS, 0 * MARKS])):
        result = classify.train([movie], [marks], axes="TYX").predict(movie, axes="TYX")
        np.testing.assert_equal(result.classes[0], model.predict(IMAGE).classes)
    assert list(result.objects(1).max(axis=(1, 2))) == [6, 6 + len(CENTRES), 0]


def test_every_way_to_pass_an_image(model, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", IMAGE)
    for image in (path, files.read_image(path), as_picture(IMAGE), {"x": IMAGE}, IMAGE.T.copy().T):
        assert_same(model.predict(image), model.predict(IMAGE))


@pytest.mark.parametrize("method", ["ssgd", "adaptive"])
def test_other_methods(method):
    model = classify.train(photo(TAUGHT), MARKS, method=method)
    assert overlap(model.predict(IMAGE).classes == 1, TRUTH) > 0.85


def test_threads_change_nothing(model):
    image = np.tile(IMAGE, (4, 4))
    assert_same(model.predict(image, workers=1), model.predict(image, workers=3))


def test_prepared_images_are_described_once(model, monkeypatch):
    calls, describe, expected = [], prepared.find_regions, model.predict(IMAGE)
    monkeypatch.setattr(prepared, "find_regions", lambda *a: calls.append(a) or describe(*a))
    images = [classify.prepare(photo(TAUGHT)), classify.prepare(IMAGE)]
    for marks in (MARKS * (np.arange(160) < 100), MARKS):
        result = classify.train(images, [marks, None]).predict(images[1])
    assert len(calls) == 2
    assert_same(result, expected)


def test_a_small_correction_counts_beside_large_fills():
    truth = np.tile(TAUGHT, (3, 3))
    marks = np.where(truth > 0, 1, 2)
    marks[ndimage.binary_dilation(discs(CENTRES[:1], shape=truth.shape), iterations=8)] = 0
    marks[21:29, 26:34] = 3
    model = classify.train([photo(truth)], [marks])
    assert np.bincount(model.region_examples.classes).max() <= 3000
    assert model.predict(photo(truth)).classes[25, 30] == 3


def test_tiles_with_the_levels_of_the_whole(model):
    truth = np.hstack([TRUTH, TAUGHT, 0 * TRUTH])
    image = photo(truth)
    levels = model.fit_levels([image[:80, :80], image[80:, 200:280], image[:80, 400:]])
    _, halo = model.halo()
    left = model.predict(image[:, : 240 + halo], levels=levels).classes[:, :240]
    right = model.predict(image[:, 240 - halo :], levels=levels).classes[:, halo:]
    classes = np.hstack([left, right])
    assert overlap(classes == 1, model.predict(image).classes == 1) > 0.95
    assert model.objects(classes, "cell").max() == 14
    missed = model.fit_levels([image[:, 400:]])
    assert model.predict(image, levels=missed).objects(1).max() == 14


def test_progress_rises_to_1_and_can_cancel(model):
    for run in (
        lambda report: model.predict(np.stack([IMAGE] * 2), axes="TYX", progress=report),
        lambda report: classify.train([photo(TAUGHT)] * 2, [MARKS] * 2, progress=report),
    ):
        run((seen := []).append)
        assert np.diff(seen).min() > -1e-9
        assert (seen[0], seen[-1]) == (0, 1)
        with pytest.raises(ZeroDivisionError):
            run(lambda fraction: 1 / (fraction < 0.5))


@pytest.mark.parametrize(
    ("marks", "options", "message"),
    [
        ([MARKS == 1], {}, "two classes"),
        ([None], {}, "two classes"),
        ([], {}, "an entry for each"),
        ([MARKS[1:]], {}, "shape"),
        ([-MARKS], {}, "a class from 1"),
        ([MARKS / 3], {}, "whole numbers"),
        ([{3: MARKS}], {}, "frame"),
        ([np.arange(160**2).reshape(160, 160)], {}, "limit is 255"),
        ([MARKS], {"mask": TAUGHT > 0}, "two classes"),
        ([MARKS], {"mask": [TAUGHT > 0] * 2}, "list of 1"),
        ([MARKS], {"method": "slic"}, "method"),
        ([MARKS], {"region_size": 0.1}, "region_size"),
        ([MARKS], {"names": {1: "a", 2: "a"}}, "names"),
        ([MARKS], {"colours": {1: "red"}}, "colours"),
    ],
)
def test_bad_lessons_are_named(marks, options, message):
    with pytest.raises(ValueError, match=message):
        classify.train([photo(TAUGHT)], marks, **options)
