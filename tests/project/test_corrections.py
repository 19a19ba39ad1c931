import numpy as np
import pytest
import scipy

from napari_superpixels.classify.corrections import (
    ACCEPT,
    Correction,
    Objects,
    Outlines,
    as_examples,
    corrected,
)
from napari_superpixels.pipeline import as_picture
from napari_superpixels.project import plan_add, plan_cut, plan_delete, plan_merge


def balls(centres, radius=10, shape=(50, 90), sides=1):
    """Each pixel within reach of a centre has the number of the nearest."""
    grid = np.moveaxis(np.indices(shape), 0, -1)
    distances = np.stack([np.linalg.norm((grid - c) * sides, axis=-1) for c in centres])
    return ((distances.argmin(axis=0) + 1) * (distances.min(axis=0) <= radius)).astype(np.int32)


def objects(labels):
    return Objects(labels, np.arange(labels.max(), dtype=np.uint8) + 1)


def agreement(labels, truth):
    return sum(np.bincount(labels[truth == x]).max() for x in (1, 2)) / (truth > 0).sum()


def test_edits_hold_for_a_later_result_with_other_outlines_and_numbers():
    centres = [(12, 12), (12, 32), (35, 50), (35, 75)]
    labels = balls(centres)
    edits = [
        plan_merge(objects(labels), (), (12, 3), (12, 41)),
        plan_delete(objects(labels), (), (35, 41)),
    ]
    later = corrected(objects(balls(centres[::-1], radius=7)), edits)
    assert [later.labels[at] for at in centres] == [2, 2, 0, 1]
    assert later.classes.tolist() == [1, 4]  # a merged object has the class of the first


@pytest.mark.parametrize("click", [(25, 37), (22, 33), (27, 41)])
def test_a_click_near_a_neck_cuts_there(click):
    truth = balls([(22, 30), (28, 45)])
    clump = (truth > 0).astype(np.int32)
    edits = [plan_cut(objects(clump), (), click)]
    labels = corrected(objects(clump), edits).labels
    assert labels.max() == 2
    assert agreement(labels, truth) > 0.95
    assert labels[22, 30] != labels[28, 45]
    np.testing.assert_equal(corrected(objects(truth), edits).labels, truth)  # it is met already


def test_a_cut_in_an_anisotropic_volume():
    truth = balls([(4, 15, 15), (9, 15, 18)], shape=(14, 30, 34), sides=(3, 1, 1))
    clump = (truth > 0).astype(np.int32)
    labels = corrected(
        objects(clump), [plan_cut(objects(clump), (), (6, 15, 16), (3, 1, 1))]
    ).labels
    assert labels[4, 15, 15] != labels[9, 15, 18]
    assert agreement(labels, truth) > 0.9


def test_a_cut_of_one_arm_spares_the_other():
    bend = np.zeros((60, 40), np.int32)
    bend[5:55, 5:11] = bend[5:55, 25:31] = bend[49:55, 5:31] = 1
    labels = corrected(objects(bend), [plan_cut(objects(bend), (), (30, 8))]).labels
    assert labels[6, 8] != labels[52, 18] == labels[6, 28]
    assert [scipy.ndimage.label(labels == x)[1] for x in (1, 2)] == [1, 1]


def test_clicks_that_mean_nothing_are_refused():
    labels = balls([(12, 12)])
    labels[40, 40] = 2
    for point in [(30, 30), (-38, 12), (12, 500)]:
        with pytest.raises(ValueError, match="no object there"):
            plan_delete(objects(labels), (), point)
    with pytest.raises(ValueError, match="same object"):
        plan_merge(objects(labels), (), (12, 12), (12, 14))
    with pytest.raises(ValueError, match="too small"):
        plan_cut(objects(labels), (), (40, 40))


@pytest.mark.parametrize("shape", [(50, 90), (30, 40, 60)])
def test_a_click_adds_the_object_that_is_there(shape):
    centres = [(15, 15, 15)[-len(shape) :], (15, 22, 42)[-len(shape) :]]
    truth = balls(centres, 8, shape)
    image = as_picture(100 * (truth > 0) + np.random.default_rng(0).normal(0, 8, shape))
    found = objects(truth * (truth == 1))
    labels, classes = corrected(found, [plan_add(found, image, (), [centres[1]], 7)])
    assert classes.tolist() == [1, 7]
    assert ((labels == 2) & (truth == 2)).sum() / ((labels == 2) | (truth == 2)).sum() > 0.8
    with pytest.raises(ValueError, match="there already"):
        plan_add(found, image, (), [centres[0]], 7)


def test_a_drawn_object_takes_the_place_of_the_models():
    found, corners = objects(balls([(12, 12), (35, 50)])), [(3, 3), (3, 20), (20, 20), (20, 3)]
    edit = plan_add(found, as_picture(found.labels), (), corners, 1)
    for later in (found, objects(balls([(35, 50)]))):
        labels = corrected(later, [edit]).labels
        assert labels.max() == 2
        assert (labels == 2).sum() == (labels[3:21, 3:21] == 2).sum() == 18**2


def test_a_correction_holds_where_a_later_result_has_lost_its_objects():
    found = objects(balls([(12, 12), (12, 30)]))
    merged = corrected(objects(balls([(12, 12)])), [plan_merge(found, (), (12, 12), (12, 30))])
    np.testing.assert_equal(merged.labels, found.labels > 0)


def test_what_corrections_teach():
    centres = [(12, 12), (12, 30), (35, 50), (35, 75)]
    found = objects(balls(centres))
    edits = [plan_merge(found, (), *centres[:2]), plan_delete(found, (), centres[2])]
    (labels, _), known = as_examples(edits, found.labels.shape)
    np.testing.assert_equal(known, np.isin(found.labels, [1, 2, 3]))
    np.testing.assert_equal(labels, np.isin(found.labels, [1, 2]))
    edits.append(Correction(ACCEPT, (), outlines=Outlines.of(after := corrected(found, edits))))
    assert as_examples(edits, labels.shape)[1].all()
    np.testing.assert_equal(corrected(objects(balls([(30, 30)])), edits), after)
