"""What every method promises, on random small inputs."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import assert_guarantees, assert_regions, discs, nuclei
from scipy import ndimage

from napari_superpixels import core

PUBLISHED = partial(core.imslic, init="random", centroid="lmds", search="window")
VARIANTS = core.METHODS | {"published": PUBLISHED, "refined": partial(core.ssgd, refine=True)}


@st.composite
def calls(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    ndim = draw(st.sampled_from([2, 3]))
    shape = tuple(draw(st.integers(1, 60 if ndim == 2 else 14)) for _ in range(ndim))
    channels = draw(st.sampled_from([1, 2, 3, 11]))
    image = rng.integers(0, draw(st.sampled_from([1, 2, 256])), (*shape, channels)).astype(float)
    usable = rng.random(shape) < draw(st.sampled_from([1, 1, 0.9, 0.55, 0.05]))
    options = {"channel_axis": -1, "compactness": draw(st.sampled_from([10, 10, 0, 1e-9, 1e12]))}
    if draw(st.booleans()):
        options["mask"] = usable
    else:
        image[~usable, 0] = draw(st.sampled_from([np.nan, np.inf]))
    if draw(st.booleans()):
        options["spacing"] = 10 ** rng.uniform(-2, 2, ndim)
    if draw(st.booleans()):
        options["depth"] = rng.integers(0, 4, shape)
    options["max_num_iter"] = draw(st.sampled_from([1, 2, 10]))
    count = draw(st.integers(1, 12) | st.integers(1, usable.size + 2))
    return image, count, options, usable


@pytest.mark.parametrize("name", VARIANTS)
@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(call=calls())
def test_exactly_k_connected_regions_and_an_untouched_input(name, call):
    image, count, options, usable = call
    before = image.copy()
    labels = VARIANTS[name](image, count, **options)
    assert_guarantees(labels, count, usable)
    assert np.array_equal(image, before, equal_nan=True)
    assert np.array_equal(VARIANTS[name](np.asfortranarray(image), count, **options), labels)


@pytest.mark.parametrize("name", VARIANTS)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(call=calls())
def test_seeds_give_one_region_each_and_bare_islands_one_more(name, call):
    image, count, options, usable = call
    seeds = np.random.default_rng(0).permutation(np.argwhere(usable))[:count]
    if len(seeds):
        islands, total = ndimage.label(usable)
        bare = total - len(set(islands[tuple(seeds.T)]))
        labels = VARIANTS[name](image, seeds=seeds, **options)
        assert_regions(labels, len(seeds) + bare, usable)
        assert labels.max() == len(seeds) + bare


def test_seed_i_becomes_label_i_plus_one(method):
    seeds = np.array([[50, 80], [10, 10], [50, 10], [10, 80]])
    labels = method(nuclei(np.zeros((60, 90))), seeds=seeds + 0.3)
    assert labels[tuple(seeds.T)].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("shape", [(600, 500), (40, 80, 90)])
def test_the_labels_do_not_depend_on_the_workers(name, shape, small_tasks):
    image = nuclei(discs(shape))
    one, *others = (VARIANTS[name](image, 400, workers=n, max_num_iter=4) for n in (1, 2, 7))
    assert_guarantees(one, 400)
    assert all(np.array_equal(one, other) for other in others)


def test_calls_from_several_threads_agree(method, small_tasks):
    image = nuclei(discs((400, 400)))
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda _: method(image, 200, workers=3), range(4)))
    assert all(np.array_equal(result, results[0]) for result in results)


@pytest.mark.skipif(sys.platform != "linux", reason="fork is the default only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_agrees(method, small_tasks):
    image = nuclei(discs((400, 400)))
    expected = method(image, 200, workers=2)
    with multiprocessing.get_context("fork").Pool(1) as child:
        found = child.apply_async(method, (image, 200), {"workers": 2}).get(60)
    assert np.array_equal(found, expected)


def test_progress_rises_to_one_and_raising_from_it_cancels(method):
    image, fractions = nuclei(discs()), []
    method(image, 50, progress=fractions.append)
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert len(fractions) > 4

    def cancel(fraction):
        if fraction > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        method(image, 50, progress=cancel)


def run(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_the_core_loads_no_gui_and_no_dask():
    loaded = run(
        "import sys; from napari_superpixels.core import *; print(*sys.modules)"
    ).stdout.split()
    assert "napari_superpixels.core.metrics" in loaded
    assert not {"napari", "magicgui", "qtpy", "dask"} & set(loaded)


def test_a_new_process_loads_kernels_from_the_cache(method):
    image = "numpy.random.default_rng(0).random((40, 40, 3))"
    expected = method(eval(image, {"numpy": np}), 9)
    done = run(
        "import numpy; from napari_superpixels import core; "
        f"print(core.{method.__name__}({image}, 9).sum())"
    )
    assert int(done.stdout) == expected.sum()
    assert "Compiling" not in done.stderr
