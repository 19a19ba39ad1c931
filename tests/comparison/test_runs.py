import numpy as np
import pytest

from napari_superpixels import core
from napari_superpixels.comparison import Case, Contender, Plan, compare, runs

TRUTH = np.tile(np.arange(12) // 6, (8, 1))
CASE = Case("halves", TRUTH * 100.0, [TRUTH], depth=TRUTH + 1.0, spacing=(2, 1))


@pytest.fixture
def calls(monkeypatch):
    """Adds a method that records its options and, by a mock clock, is slow on first use."""
    calls = []

    def stripes(image, n_segments, **options):
        calls.append(options)
        rows, columns = image.shape
        labels = np.tile(np.arange(columns) * n_segments // columns + 1, (rows, 1))
        return np.where(np.isnan(image), 0, labels)

    monkeypatch.setattr(core, "METHODS", {"stripes": stripes})
    monkeypatch.setattr(runs, "perf_counter", lambda: len(calls) + 100 * bool(calls))
    return calls


def test_rows_are_scored_and_leave_out_the_first_use(calls):
    rows = [row for row, _ in compare([CASE], Plan([Contender("stripes")], [1, 4]))]
    assert [(r["count"], r["asa"], r["seconds"]) for r in rows] == [(1, 0.5, 1), (4, 1, 1)]
    assert len(calls) == 3


def test_a_method_gets_the_facts_the_options_and_each_seed(calls):
    plan = Plan([Contender("stripes", {"init": "random"}), Contender("slic")], [2], seeds=3)
    rows = [row for row, _ in compare([CASE], plan)]
    assert [row["seed"] for row in rows] == [0, 1, 2, None]
    assert len(plan) == 4
    assert [call["rng"] for call in calls[1:]] == [0, 1, 2]
    assert (calls[0]["init"], calls[0]["spacing"]) == ("random", (2, 1))
    assert calls[0]["depth"] is CASE.depth


def test_pixels_with_no_superpixel_are_not_one(calls):
    case = Case("holes", np.where(TRUTH, np.nan, 1))
    ((row, _),) = compare([case], Plan([Contender("stripes")], [2]))
    assert row["count"] == 1


def test_resizing_blends_the_image_but_not_labels_or_depth():
    image = np.stack([TRUTH * 200] * 5).astype(np.uint8)
    case = Case("c", image, [TRUTH * 9], 0, depth=TRUTH * 1000, scored=TRUTH > 0).resized(2)
    assert (case.image.shape, case.image.dtype) == ((5, 16, 24), np.uint8)
    assert len(np.unique(case.image)) > 2
    doubled = TRUTH.repeat(2, 0).repeat(2, 1)
    assert (case.truths[0] == doubled * 9).all()
    assert (case.depth == doubled * 1000).all()
    assert (case.scored == doubled).all()


def test_an_error_names_the_method_and_the_image():
    with pytest.raises(TypeError, match=r"slic:sigmas=1 on halves: .*sigmas"):
        next(compare([CASE], Plan([Contender("slic", {"sigmas": 1})], [2])))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("contenders", []),
        ("counts", [0]),
        ("counts", [2.5]),
        ("seeds", 0),
        ("scales", [0]),
        ("scales", [100]),
    ],
)
def test_a_bad_plan_is_refused(key, value):
    with pytest.raises(ValueError, match=key):
        Plan(**{"contenders": [Contender("slic")], "counts": [2], key: value})
