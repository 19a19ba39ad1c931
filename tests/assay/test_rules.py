"""The rules that keep objects and call them positive."""

import numpy as np
import pytest
from plates import field, nuclei, spots

from napari_superpixels import assay
from napari_superpixels.assay import Assay
from napari_superpixels.assay.rule import Rule
from napari_superpixels.pipeline import as_picture


def test_all_comparisons_must_hold_and_all_values_be_known():
    table = {"DNA and RNA": np.array([2, 2, 0, np.nan]), "b": np.array([3, 1, 3, 1])}
    rule = Rule.parse(" DNA and RNA>1  AND b >= 3e0")
    assert str(rule) == "DNA and RNA > 1 and b >= 3"
    np.testing.assert_equal(rule.calls(table), [1, 0, 0, np.nan])


@pytest.mark.parametrize(
    "text",
    ["", "a", "a > 1 and", "a > 1 or b > 2", "1 < a < 2", "a > b", "a > 1e999", "> 1", "a > 1,5"],
)
def test_other_text_is_refused_by_the_name_of_its_setting(text):
    with pytest.raises(ValueError, match=r"^keep must be one comparison"):
        Assay(keep=text)


def test_objects_that_are_not_kept_leave_every_count():
    objects = nuclei()
    picture = as_picture(100.0 * objects)
    found = assay.Found(
        objects, children={"spot": spots()}, regions=[assay.Regions(np.ones_like(objects))]
    )
    rules = {"keep": "label > 1 and label < 5", "positive": "mean_intensity > 350"}
    tables = assay.measure_cells(picture, found, **rules)
    assert tables.objects["kept"].tolist() == [0, 1, 1, 1, 0]
    np.testing.assert_equal(tables.objects["positive"], [np.nan, 0, 0, 1, np.nan])
    wells = assay.group_table(tables.objects, tables.summary, by="unit")
    for table in (tables.summary, tables.regions, wells):
        assert (table["count_object"], table["not_kept"]) == (3, 2)
        assert table["count_spot"] == tables.objects["count_spot"][1:4].sum()
        assert table["percent_positive"] == pytest.approx(100 / 3)
    assert wells["objects"] == 3
    assert "median_kept" not in wells


def test_a_frame_may_keep_nothing():
    picture, found = as_picture(field()["dna"]), assay.Found(nuclei())
    summary = assay.measure_cells(picture, found, keep="area < 0", positive="area > 1").summary
    assert (summary["count_object"], summary["not_kept"]) == (0, 5)
    assert np.isnan(summary["percent_positive"])


def test_a_channel_and_a_class_of_one_name_are_renamed_apart():
    before = Assay(
        count="spots", positive="count_spots > 2 and mean_spots > 1", keep="max_big_spots < 9"
    )
    after = before.with_channel_names({"spots": "foci"})
    assert (after.positive, after.keep) == ("count_spots > 2 and mean_foci > 1", before.keep)
    after = before.with_class_name("spots", "foci")
    assert (after.positive, after.count) == ("count_foci > 2 and mean_spots > 1", ("foci",))
    assert before.with_class_name("spots", None) == Assay(keep=before.keep)


def test_two_channels_may_swap_their_names():
    swapped = Assay(keep="ratio_a > 1 and sum_b > 2").with_channel_names({"a": "b", "b": "a"})
    assert swapped.keep == "ratio_b > 1 and sum_a > 2"
