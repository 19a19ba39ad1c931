"""A mask selects the pixels that were drawn, however it was saved, or a message says why not."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage import data

from napari_superpixels import files
from napari_superpixels.files.vectors import write_vectors
from napari_superpixels.pipeline import Reading, Recipe, measure, open_picture, segment

DRAWN = np.hypot(*(np.indices((40, 50)) - 20)) < 12
INVERTING = np.arange(255, -1, -1).repeat(3).reshape(256, 3)
WHITE, BLACK, RED, BLUE = (255, 255, 255), (0, 0, 0), (255, 0, 0), (0, 0, 255)


def palette(indices, colours, **options):
    def write(path):
        picture = Image.fromarray(np.uint8(indices))
        picture.putpalette(np.uint8(colours).tobytes())
        picture.save(path, **options)

    return write


def tiff(array, **options):
    return lambda path: tifffile.imwrite(path, array, **options)


def mask_of(tmp_path, name, write, **reading):
    np.save(tmp_path / "a.npy", np.ones(DRAWN.shape))
    write(tmp_path / name)
    return np.asarray(
        open_picture(tmp_path / "a.npy", Reading(**reading), mask=tmp_path / name).mask
    )


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("m.png", palette(255 * DRAWN, INVERTING)),
        ("m.tif", palette(255 * DRAWN, INVERTING)),
        ("m.tif", tiff(np.uint8(255 * DRAWN), photometric="miniswhite")),
        ("m.tif", tiff(np.uint8(255 * DRAWN), imagej=True, colormap=np.uint16(INVERTING.T * 257))),
        ("m.png", palette(DRAWN, [WHITE, BLACK], transparency=0)),
        ("m.png", palette(~DRAWN, [BLACK, WHITE], transparency=1)),
        ("m.png", palette(DRAWN, [BLUE, RED])),
        ("m.png", palette(~DRAWN, [RED, BLACK])),
        ("m.tif", tiff(np.where(DRAWN, 1, np.nan))),
        ("m.tif", tiff(np.where(DRAWN, 1, -9999.0), extratags=[(42113, "s", 0, "-9999")])),
        ("m.geojson", lambda path: write_vectors(path, np.uint8(DRAWN))),
        ("m.zip", lambda path: write_vectors(path, np.uint8(DRAWN))),
    ],
)
def test_the_drawn_pixels(tmp_path, name, write):
    np.testing.assert_array_equal(mask_of(tmp_path, name, write), DRAWN)
    coarse = mask_of(tmp_path, name, lambda path: None, pixel_size=2)
    assert (coarse != DRAWN[1::2, 1::2]).mean() < 0.05


@pytest.mark.parametrize(
    "write",
    [
        palette(DRAWN, [WHITE, BLACK]),
        lambda path: Image.fromarray(np.uint8(np.where(DRAWN[..., None], RED, WHITE))).save(path),
    ],
)
def test_a_background_that_cannot_be_told_is_named(tmp_path, write):
    with pytest.raises(ValueError, match="background"):
        mask_of(tmp_path, "m.png", write)


@pytest.mark.parametrize("kind", ["glass", "glass with black filling", "dark field"])
def test_a_slide_at_a_coarser_pixel_size_on_its_tissue(tmp_path, kind):
    rng, inside = np.random.default_rng(0), np.hypot(*(np.indices((512, 512)) - 300)) < 150
    if kind == "dark field":
        slide = np.uint16(
            rng.poisson(100 + inside * 4.0 * (255 - data.immunohistochemistry()[..., 2]))
        )
    else:
        glass = rng.normal(238, 2, (512, 512, 3))
        slide = np.uint8(np.where(inside[..., None], data.immunohistochemistry() * 0.9, glass))
        slide[:64] *= kind == "glass"
    metadata = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(slide, subifds=1, tile=(64, 64), metadata=metadata)
        file.write(slide[::2, ::2], subfiletype=1, tile=(64, 64))
    picture = open_picture(tmp_path / "a.ome.tif", Reading(pixel_size=2, tissue=True))
    assert (picture.shape, picture.spacing) == ((128, 128), (2, 2))
    [(_, labels)] = segment(picture, Recipe(n_segments=1))
    table = measure(picture, labels)
    assert labels[inside[2::4, 2::4]].all()
    assert table["area"][0] < 0.25 * np.pi * (150 + 4 * 4) ** 2  # a margin of under 4 pixels
    assert [*table["centre_y"], *table["centre_x"]] == pytest.approx([150, 150], abs=1)
    assert files.read_image(tmp_path / "a.ome.tif").data.shape[:2] == inside.shape
