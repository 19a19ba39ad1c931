"""Specks in a mask do not starve the rest of regions."""

import numpy as np
import pytest
from scenes import assert_guarantees, assert_regions, dice, discs, nuclei
from scipy import ndimage

from napari_superpixels import core
from napari_superpixels.core.methods.specks import Exactly, region_count


def speckled(kind, shape):
    chance = np.random.default_rng(0).random(shape)
    if kind == "holes":
        return chance > (0.25 if len(shape) == 2 else 0.45)
    mask = chance < 0.01
    mask[: shape[0] // 2] = True
    return mask


def main_part(mask):
    islands = ndimage.label(mask)[0]
    return islands == np.bincount(islands[mask]).argmax()


@pytest.mark.parametrize("kind", ["strays", "holes"])
@pytest.mark.parametrize("shape", [(300, 300), (40, 60, 60)])
def test_the_main_part_gets_the_regions_asked_for(method, kind, shape):
    mask, truth = speckled(kind, shape), discs(shape)
    labels = method(np.where(mask, nuclei(truth), np.nan), 100)
    assert_guarantees(labels, 100, mask)
    main = main_part(mask)
    assert len(np.unique(labels[main])) == 100
    assert dice(labels[main], truth[main]) > 0.9


@pytest.mark.parametrize("count", [3, 30, 100])
def test_a_cut_counts_specks_as_the_methods_do(count):
    mask = speckled("strays", (200, 200))
    labels = core.hierarchy(nuclei(discs(mask.shape)), 100, mask=mask).cut(count)
    assert_guarantees(labels, count, mask)
    assert len(np.unique(labels[main_part(mask)])) == count


@pytest.mark.parametrize("count", [120, 400, 9000])
def test_an_exact_count_includes_the_specks(method, count):
    mask = speckled("strays", (140, 140))
    assert_regions(method(nuclei(discs(mask.shape)), Exactly(count), mask=mask), count, mask)


@pytest.mark.parametrize(
    ("sizes", "count"),
    [
        ([], 0),
        ([40], 40),
        ([9000] + [1] * 20, 100),
        ([9000] + [1] * 21, 121),
        ([9000] + [500] * 60, 100),
        ([500] * 130, 130),
        ([1] * 5000, 5000),
    ],
)
def test_specks_come_on_top_where_they_would_take_over_a_fifth(sizes, count):
    assert region_count(100, np.array(sizes, int)) == count
