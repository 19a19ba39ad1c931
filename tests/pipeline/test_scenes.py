"""A stack is a movie or unrelated scenes, by what it shows."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from skimage import data

from napari_superpixels import core, pipeline
from napari_superpixels.pipeline.segmenting.scenes import are_unrelated

PHOTOGRAPHS = [
    image[50:250, 100:380] for image in (data.coffee(), data.astronaut(), data.chelsea())
]


def is_unrelated(frames, axes):
    return are_unrelated(pipeline.as_picture(np.stack(frames), axes=axes))


def noisy(frames, sigma):
    return np.stack(frames) + np.random.default_rng(0).normal(0, sigma, np.shape(frames))


def test_unrelated_photographs_stand_alone():
    assert is_unrelated(PHOTOGRAPHS, "TYXC")


def test_shared_shading_and_hot_pixels_do_not_make_a_movie():
    shading = np.hanning(200)[:, None] * np.hanning(280)
    frames = np.stack([image.mean(axis=-1) + 300 * shading for image in PHOTOGRAPHS])
    frames[:, ::50, ::70] = 65_535
    assert is_unrelated(frames, "TYX")


PAN = [data.coins()[40:240, 15 * t : 15 * t + 280] for t in range(6)]
MOVIES = {
    "a pan": PAN,
    "under strong noise": noisy(PAN, 150),
    "bleaching": [frame * 0.5**t for t, frame in enumerate(PAN)],
    "one cut": [*PAN, *[PHOTOGRAPHS[0][..., 0]] * 6],
    "blank": np.full((3, 40, 40), 7),
    "only noise": noisy(np.zeros((3, 90, 90)), 1),
    "not finite": np.full((3, 40, 40), np.nan),
    "one row": noisy(np.zeros((3, 1, 9)), 1),
}


@pytest.mark.parametrize("name", MOVIES)
def test_a_movie_stays_one(name):
    assert not is_unrelated(MOVIES[name], "TYX")


def test_scenes_run_side_by_side_and_get_the_labels_that_each_gets_alone(monkeypatch):
    both_at_work = threading.Barrier(2, timeout=60)

    def method(image, n_segments, workers, **options):
        both_at_work.wait()
        return core.imslic(image, n_segments, **options)

    monkeypatch.setitem(core.METHODS, "imslic", method)
    picture = replace(pipeline.as_picture(np.stack(PHOTOGRAPHS * 2), axes="TYXC"), axes="PYX")
    found = list(pipeline.segment(picture, pipeline.Recipe("imslic", 50, options={"workers": 2})))
    assert [index for index, _ in found] == picture.frames()
    for (_, labels), image in zip(found, PHOTOGRAPHS * 2, strict=True):
        assert np.array_equal(labels, core.imslic(image, 50))
