"""Numbered objects come through the reader of marks as they were saved."""

import json

import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage import data

from napari_superpixels.pipeline.picture.marks import Mark, read_objects, read_scribbles
from napari_superpixels.pipeline.picture.opening import as_picture

OBJECTS = np.arange(100).reshape(10, 10).repeat(8, 0).repeat(8, 1)  # they fill the field
OBJECTS[3, 3] = 101  # a speck
PICTURE = as_picture(np.zeros(OBJECTS.shape))
COLOURS = np.random.default_rng(0).integers(1, 256, (256, 3), np.uint8)
COLOURS[0] = 0


def in_palette(path, objects):
    image = Image.fromarray(objects)
    image.putpalette(COLOURS.tobytes())
    image.save(path)


@pytest.mark.parametrize(
    ("name", "objects", "save"),
    [
        ("a.npy", OBJECTS * (2**31 // 101), np.save),
        ("a.tif", np.uint32(OBJECTS * (2**31 // 101)), tifffile.imwrite),
        ("a.png", np.uint16(OBJECTS * 600), lambda path, x: Image.fromarray(x).save(path)),
        ("a.png", np.uint8(OBJECTS), lambda path, x: Image.fromarray(x).convert("RGB").save(path)),
        ("a.png", np.uint8(OBJECTS), in_palette),
        ("a.tif", np.uint8(OBJECTS), in_palette),
    ],
)
def test_numbers_are_kept(tmp_path, name, objects, save):
    save(tmp_path / name, objects)
    scribbles = read_scribbles(tmp_path / name, PICTURE)
    np.testing.assert_array_equal(scribbles.marks, objects)
    assert scribbles.meaning(objects.max()).number == objects.max()


def test_each_colour_is_an_object(tmp_path):
    Image.fromarray(COLOURS[OBJECTS]).save(tmp_path / "a.png")
    found = read_objects(tmp_path / "a.png", PICTURE)
    pairs = np.unique([found.ravel(), OBJECTS.ravel()], axis=1)
    assert pairs.shape[1] == len(np.unique(found)) == 101 and not pairs[:, 0].any()
    speck = read_scribbles(tmp_path / "a.png", PICTURE).meaning(found[3, 3])
    assert speck == Mark(colour="#" + COLOURS[101].tobytes().hex())


def test_a_photograph_is_no_paint(tmp_path):
    photograph = data.astronaut()[:80, :80].copy()
    photograph[:9] = 0
    Image.fromarray(photograph).save(tmp_path / "a.png")
    with pytest.raises(ValueError, match="what is paint"):
        read_scribbles(tmp_path / "a.png", PICTURE)


def test_shapes_without_a_class_are_numbered_and_stay_on_their_plane(tmp_path):
    squares = [[[[x, 0], [x + 1, 0], [x + 1, 1], [x, 1]]] for x in (0, 1)]
    shapes = [{"type": "Polygon", "coordinates": square} for square in squares]
    (tmp_path / "a.geojson").write_text(json.dumps(shapes))
    found = read_objects(tmp_path / "a.geojson", as_picture(np.zeros((2, 1, 3)), axes="ZYX"))
    assert np.asarray(found).tolist() == [[[1, 2, 0]], [[0, 0, 0]]]
