from collections import Counter

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops

from napari_superpixels.core.regions import (
    adjacency,
    centres,
    mean_image,
    region_table,
    value_image,
)

pytestmark = pytest.mark.tiny


def random_labels(shape, ids=(0, 1, 2, 5, 9)):
    return np.random.default_rng(0).choice(ids, shape)


@pytest.mark.parametrize("spacing", [(0.5, 2), (3, 0.5, 1)])
def test_table_matches_regionprops(spacing):
    labels = random_labels((7, 8, 9)[-len(spacing) :])
    image = np.random.default_rng(1).normal(size=labels.shape)
    table = region_table(labels, image, spacing=spacing)
    expected = regionprops(labels, image, spacing=spacing)
    for ours, theirs in {
        "label": "label",
        "area" if labels.ndim == 2 else "volume": "area",
        "diameter": "equivalent_diameter_area",
        "mean_intensity": "intensity_mean",
        "std_intensity": "intensity_std",
        "min_intensity": "intensity_min",
        "max_intensity": "intensity_max",
    }.items():
        np.testing.assert_allclose(table[ours], [region[theirs] for region in expected])
    np.testing.assert_allclose(table["centre_x"], [region.centroid[-1] for region in expected])


@pytest.mark.parametrize("shape", [(9, 12), (4, 5, 6)])
def test_a_centre_is_the_centroid_or_else_the_nearest_pixel_of_its_region(shape):
    labels = np.random.default_rng(0).integers(-2, 30, shape)
    labels[:2, :3] = 40
    ids, moved = np.setdiff1d(labels, 0), 0
    for label, point in zip(ids, centres(labels), strict=True):
        pixels = np.argwhere(labels == label)
        assert labels[*np.rint(point).astype(int)] == label
        assert labels[*np.floor(point + 0.5).astype(int)] == label
        gap = np.linalg.norm(point - pixels.mean(axis=0))
        if gap > 1e-9:
            moved += 1
            assert gap == pytest.approx(np.linalg.norm(pixels - pixels.mean(axis=0), axis=1).min())
    assert 0 < moved < len(ids)
    assert centres(np.zeros(shape, int)).shape == (0, len(shape))


def test_shape_of_a_rectangle_and_of_a_ball():
    table = region_table(np.ones((2, 6), int), spacing=(1, 2))
    assert (table["border"], table["neighbours"]) == (28, 0)
    np.testing.assert_allclose(table["elongation"], 6)
    np.testing.assert_allclose(table["compactness"], 4 * np.pi * 24 / 28**2)
    ball = (np.square(np.indices((31, 31, 31)) - 15).sum(axis=0) <= 144).astype(int)
    for column in ("diameter", "major_axis", "minor_axis"):
        np.testing.assert_allclose(region_table(ball)[column], 24, rtol=0.01)


@pytest.mark.parametrize("ids", [(0, 1, 2, 5, 9), (0, -3, 7, 2**40), (1,), (0,)])
@pytest.mark.parametrize("spacing", [(0.5, 2), (3, 0.5, 1)])
def test_adjacency_matches_a_walk_over_pixels(ids, spacing):
    labels = random_labels((4, 5, 6)[-len(spacing) :], ids)
    expected = Counter()
    for here in np.ndindex(labels.shape):
        for axis, step in enumerate(np.eye(labels.ndim, dtype=int)):
            if here[axis] + 1 < labels.shape[axis]:
                a, b = sorted((labels[here], labels[*(here + step)]))
                if a != b and 0 not in (a, b):
                    expected[a, b] += np.prod(spacing) / spacing[axis]
    pairs, lengths = adjacency(labels, spacing=spacing)
    assert list(zip(map(tuple, pairs), lengths, strict=True)) == sorted(expected.items())
    table = region_table(labels)
    assert list(table["neighbours"]) == [(pairs == label).sum() for label in table["label"]]


@pytest.mark.parametrize("count", [1, 2, 4, 200])
@pytest.mark.parametrize("axis", [0, -1])
def test_any_number_of_channels(count, axis):
    labels = random_labels((6, 7))
    image = np.stack([labels * c for c in range(count)], axis)
    table = region_table(labels, image)
    np.testing.assert_allclose(table[f"mean_c{count - 1}"], table["label"] * (count - 1))


def test_holes_and_nan_are_left_out():
    table = region_table([[1, 1, 1, 2]], {"a": [[4, np.nan, np.inf, 0]]}, depth=[[0, 2, 4, 0]])
    np.testing.assert_equal(table["mean_a"], [4, 0])
    np.testing.assert_equal(table["mean_depth"], [3, np.nan])
    np.testing.assert_equal(table["min_depth"], [2, np.nan])


@pytest.mark.parametrize("dtype", [bool, np.uint8, ">u2", np.int64, np.float16, float])
def test_sums_and_medians_match_numpy(dtype):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 200, (20, 30)) ** 2 // 300  # of odd, even and tiny sizes
    image = (rng.random(labels.shape) * 20).round(1).astype(dtype)
    table = region_table(np.asfortranarray(labels), image)
    own = [image[labels == label].astype(float) for label in table["label"]]
    np.testing.assert_allclose(table["sum_intensity"], [values.sum() for values in own])
    np.testing.assert_array_equal(table["median_intensity"], list(map(np.median, own)))


@pytest.mark.parametrize("shape", [(30, 40), (8, 9, 10)])
def test_touching_the_frame_matches_a_dilation(shape):
    rng = np.random.default_rng(0)
    labels = rng.integers(1, np.prod(shape), shape).repeat(2, -1)
    mask, image = rng.random(labels.shape) > 0.02, rng.random((*labels.shape, 2))
    image[image < 0.01] = np.nan
    unusable = ~mask | np.isnan(image).any(axis=-1)
    near = ndimage.binary_dilation(unusable, border_value=1)
    table = region_table(labels, image, mask=mask, depth=rng.integers(0, 2, labels.shape))
    assert 0.1 < table["touches_frame"].mean() < 0.95
    np.testing.assert_array_equal(table["touches_frame"], np.isin(table["label"], labels[near]))


def test_a_lone_slice_has_no_frame_above_it():
    assert region_table(np.pad([[1]], 1)[None])["touches_frame"] == 0


def test_only_the_chosen_columns():
    table = region_table([[1, 1, 0, 3]], [[1, 2, 9, 5]], statistics=["sum"], geometry=False)
    np.testing.assert_equal(table, {"label": [1, 3], "pixels": [2, 1], "sum_intensity": [3, 5]})


def test_faint_signal_on_a_large_offset():
    assert region_table([[1, 1]], [[1e9, 1e9 + 1]])["std_intensity"] == 0.5


def test_a_hundred_thousand_regions():
    labels = np.arange(1, 100_001).reshape(250, 400).repeat(2, axis=1)
    assert (region_table(labels, labels)["mean_intensity"] == np.arange(1, 100_001)).all()
    assert len(adjacency(labels).pairs) == 249 * 400 + 250 * 399


def test_means_and_values_are_painted_back():
    labels = np.array([[1, 1, 0, 7, 7]])
    image = np.array([[[10, 20, 99, 250, 254]], [[0, 2, 99, 4, 4]]], np.uint8)
    means = mean_image(labels, image, 0)
    assert means.dtype == np.uint8
    np.testing.assert_equal(means, [[[15, 15, 0, 252, 252]], [[1, 1, 0, 4, 4]]])
    np.testing.assert_equal(value_image(labels, [7, 3], [0.5, 9]), [[np.nan] * 3 + [0.5] * 2])


@pytest.mark.parametrize(
    ("options", "culprit"),
    [
        ({"labels": [[0.5, 1]]}, "labels"),
        ({"labels": [1, 2]}, "labels"),
        ({"image": np.ones((3, 3))}, "image"),
        ({"image": [[1j, 1]]}, "image"),
        ({"image": np.ones((1, 2, 3)), "channel_axis": 0}, "channel_axis"),
        ({"image": np.ones((1, 2, 3)), "channel_names": ["a", "a", "b"]}, "channel_names"),
        ({"depth": [[1]]}, "depth"),
        ({"spacing": (1, 0)}, "spacing"),
        ({"mask": [[True]]}, "mask"),
        ({"statistics": ["mode"]}, "statistics"),
        ({"progress": 1}, "progress"),
    ],
)
def test_bad_input_is_named(options, culprit):
    with pytest.raises((ValueError, TypeError), match=culprit):
        region_table(**{"labels": [[1, 2]], **options})


def smooth_outline(labels, spacing=None):
    table = region_table(labels, spacing=spacing)
    names = ("perimeter", "circularity") if "area" in table else ("surface", "sphericity")
    return table[names[0]], table[names[1]]


def positions(reach, spacing):
    sides = [(np.arange(-(reach // s) - 2, reach // s + 3) + 0.3) * s for s in spacing]
    return np.meshgrid(*sides, indexing="ij", sparse=True)


@pytest.mark.parametrize("pixels", [4, 9])
@pytest.mark.parametrize(
    "spacing", [(1, 1), (1.5, 1), (0.1, 1), (1, 1, 1), (2, 0.3, 0.3), (3, 1, 0.7)]
)
def test_discs_and_balls_are_round(spacing, pixels):
    radius = pixels * max(spacing)
    inside = sum(side**2 for side in positions(radius, spacing)) <= radius**2
    outline, roundness = smooth_outline(inside.astype(int), spacing)
    true = 2 * np.pi * radius if len(spacing) == 2 else 4 * np.pi * radius**2
    np.testing.assert_allclose(outline, true, rtol=0.03)
    assert 0.97 < roundness <= 1


@pytest.mark.parametrize("angle", [0, 0.2, np.pi / 4, np.pi / 2])
@pytest.mark.parametrize("spacing", [(1, 1), (1, 0.2)])
def test_perimeter_of_turned_squares_and_ellipses(angle, spacing):
    y, x = positions(60, spacing)
    u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    square = (abs(u) < 30) & (abs(v) < 30)
    ellipse = (u / 60) ** 2 + (v / 15) ** 2 < 1
    np.testing.assert_allclose(smooth_outline(square * 1, spacing)[0], 240, rtol=0.03)
    np.testing.assert_allclose(smooth_outline(ellipse * 1, spacing)[0], 257.35, rtol=0.03)


def test_outline_of_specks_threads_and_cubes():
    assert smooth_outline([[1]])[1] == smooth_outline([[[1]]])[1] == 1
    np.testing.assert_allclose(smooth_outline(np.ones((1, 50), int))[0], 102, rtol=0.04)
    np.testing.assert_allclose(smooth_outline(np.ones((40, 40, 40), int))[0], 9600, rtol=0.09)


@pytest.mark.parametrize("spacing", [(1, 1), (2.5, 1), (4, 1, 1)])
def test_outline_depends_on_the_region_alone_and_not_on_the_unit(spacing):
    labels = random_labels((3, 4, 5)[-len(spacing) :]).repeat(3, -1).repeat(2, -2)
    together = smooth_outline(labels, spacing)[0]
    alone = [smooth_outline(np.pad(labels == i, 9) * 1, spacing)[0][0] for i in (1, 2, 5, 9)]
    np.testing.assert_allclose(together, alone)
    scaled = smooth_outline(labels, np.multiply(spacing, 0.07))[0]
    np.testing.assert_allclose(scaled, together * 0.07 ** (len(spacing) - 1))
