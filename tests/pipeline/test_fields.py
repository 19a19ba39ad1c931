"""Images whose channels are files, and reading one image as another was read."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

from napari_superpixels.pipeline import Reading, as_picture, open_picture
from napari_superpixels.pipeline.picture.fields import Pattern
from napari_superpixels.pipeline.picture.opening import pattern_values
from napari_superpixels.pipeline.picture.reading import ReadingDefaults

PLATE = "{well}_s{site}_w{channel}"


@pytest.fixture(autouse=True)
def plate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for site in (1, 2):
        for channel in (1, 2, 10):
            pixels = np.full((8, 12), 100 * site + channel, np.uint16)
            tifffile.imwrite(f"A01_s{site}_w{channel}.tif", pixels)


@pytest.mark.parametrize(
    "text", ["{well", "plain", "{a}{a}", "{}", "{a:3}", "x/{a}", "{class}_{b}"]
)
def test_a_bad_pattern_is_refused(text):
    with pytest.raises(ValueError, match=r"pattern|column"):
        Pattern(text)


def test_any_file_of_a_field_opens_all_its_channels():
    picture = open_picture("A01_s2_w2.tif", Reading(pattern=PLATE, channels={"1": "dna"}))
    assert (picture.name, picture.channel_names) == ("A01_s2", ("dna", "2", "10"))
    assert picture.pixels[0, 0].tolist() == [201, 202, 210]
    assert pattern_values(picture) == {"well": "A01", "site": "2"}
    assert as_picture("A01_s2_w1.tif", pattern=PLATE).pixels.shape == (8, 12, 3)


def test_several_fields_are_a_movie():
    picture = open_picture(sorted(Path().iterdir()), Reading(pattern=PLATE))
    assert picture.axes == "TYX"
    assert np.asarray(picture.pixels)[:, 0, 0].tolist() == [[101, 102, 110], [201, 202, 210]]
    assert pattern_values(picture) == {"well": "A01"}


def test_an_odd_channel_is_named():
    tifffile.imwrite("A01_s1_w2.tif", np.zeros((8, 9), np.uint16))
    with pytest.raises(ValueError, match=r"A01_s1_w2\.tif has shape \(8, 9\)"):
        open_picture("A01_s1_w1.tif", Reading(pattern=PLATE))
    np.save("A01_s2_w2.npy", np.zeros((8, 12)))
    with pytest.raises(ValueError, match="both channel 2"):
        open_picture("A01_s2_w1.tif", Reading(pattern=PLATE))


def test_channels_are_named_by_position_or_name():
    tifffile.imwrite("c.tif", np.zeros((2, 8, 8), np.uint8), imagej=True, metadata={"axes": "CYX"})
    for channels in ({"2": "dna"}, {"Channel 1": "dna"}):
        assert open_picture("c.tif", Reading(channels=channels)).channel_names[1] == "dna"
    for channels, message in [({"3": "x"}, "no channel 3"), ({"1": "x", "2": "X"}, "its own")]:
        with pytest.raises(ValueError, match=message):
            open_picture("c.tif", Reading(channels=channels))


@pytest.mark.parametrize(
    ("stated", "spacing", "unit"),
    [(None, 2, "µm"), ((1, "um"), 2, "µm"), ((250, "nm"), 2000, "nm")],
)
def test_a_precedent_gives_the_same_working_size(stated, spacing, unit):
    reading = Reading(spacing=(0.5, 0.5), unit="um", pixel_size=2)
    like = ReadingDefaults.of(open_picture("A01_s1_w1.tif", reading))
    assert ReadingDefaults.from_plain(like.as_plain()) == like
    size, own_unit = stated or (1, None)
    described = {"resolution": (1 / size,) * 2, "metadata": {"unit": own_unit}} if stated else {}
    tifffile.imwrite("b.tif", np.zeros((32, 32), np.uint8), imagej=True, **described)
    picture = open_picture("b.tif", like=like)
    assert (picture.spacing, picture.unit) == (pytest.approx((spacing,) * 2), unit)
    assert open_picture("b.tif", Reading(pixel_size=1e-3), like=like).shape == (32, 32)
