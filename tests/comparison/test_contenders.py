import numpy as np
import pytest
from skimage import data

from napari_superpixels import core
from napari_superpixels.comparison import (
    Case,
    Plan,
    available_methods,
    compare,
    parse_contenders,
    peers,
)
from napari_superpixels.comparison.contenders import family_of

needs_opencv = pytest.mark.skipif(not peers.has_opencv(), reason="OpenCV is not installed")


def test_variants_are_parsed_and_named():
    specs = ["slic", "slic: compactness=5/0.1, mode=fast, slic_zero=false", "slic"]
    plain, low, lower = parse_contenders(specs)
    assert (plain.name, plain.options) == ("slic", {})
    assert low.options == {"compactness": 5, "mode": "fast", "slic_zero": False}
    assert parse_contenders([lower.name]) == [lower]
    assert family_of(low.name) == family_of(lower.name) == "slic:mode=fast,slic_zero=False"


@pytest.mark.parametrize("spec", ["slick", "slic:sigma", "slic:=1", "slic:sigma=1,sigma=2"])
def test_a_bad_spec_is_named(spec):
    with pytest.raises(ValueError, match=spec):
        parse_contenders([spec])


def test_missing_opencv_is_left_out_or_asked_for(monkeypatch):
    monkeypatch.setattr(peers, "has_opencv", lambda: False)
    assert available_methods() == [*core.METHODS, "slic"]
    with pytest.raises(ValueError, match="needs opencv-contrib"):
        parse_contenders(["opencv-lsc"])


@pytest.mark.parametrize("colour", [True, False])
def test_every_installed_method_covers_the_image(colour):
    image = data.astronaut()[::6, ::4] if colour else data.coins()[::3, ::3].astype(">u2") * 200
    case = Case("sample", image)
    for row, labels in compare([case], Plan(parse_contenders(available_methods(case)), [60])):
        assert labels.shape == case.shape
        assert labels.min() > 0, row["method"]
        assert 10 < row["count"] < 600, row["method"]


def test_slic_does_not_depend_on_the_unit_of_spacing():
    volume = np.random.default_rng(0).random((6, 20, 20))
    (slic,) = parse_contenders(["slic:compactness=0.5"])
    microns, nanometres = (
        slic.segment(Case("v", volume, spacing=(2 * unit, unit, unit)), 8) for unit in (0.25, 250)
    )
    assert (microns == nanometres).all()


@needs_opencv
@pytest.mark.parametrize("method", peers.OPENCV)
def test_opencv_is_kept_from_input_that_would_crash_it(method):
    (contender,) = parse_contenders([method])
    volume, narrow = Case("v", np.ones((8, 8, 8))), Case("n", np.ones((101, 18)))
    assert method not in available_methods(volume)
    with pytest.raises(ValueError, match="only 2-D"):
        contender.segment(volume, 4)
    for count in (23, 1000):
        with pytest.raises(ValueError, match=f"n_segments={count}"):
            contender.segment(narrow, count)
