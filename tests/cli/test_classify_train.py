"""``superpixels train`` makes the same model of the same scribbles, however they were saved."""

import json
from pathlib import Path

import fields
import numpy as np
import pytest
import roifile
import tifffile
from PIL import Image
from scenes import discs, nuclei
from scipy import ndimage
from typer.testing import CliRunner

from napari_superpixels import classify
from napari_superpixels.classify import teaching
from napari_superpixels.classify.batch import classify_batch
from napari_superpixels.cli import app
from napari_superpixels.files.lazy import LazyArray
from napari_superpixels.pipeline import as_picture
from napari_superpixels.pipeline.picture.marks import read_scribbles

RED, BLUE, GREEN = (255, 0, 0), (0, 0, 255), (0, 200, 0)
BOXES = {1: (20, 20, 26, 26), 2: (2, 40, 7, 60)}  # top, left, bottom, right


def scene(seed=0):
    truth = discs((64, 64), 2, 6, seed)
    truth[:12], truth[17:29, 17:29] = False, True
    return nuclei(truth, seed)


def marks():
    array = np.zeros((64, 64), np.uint8)
    for value, (top, left, bottom, right) in BOXES.items():
        array[top:bottom, left:right] = value
    return array


def painted(*colours):
    return np.array(colours, np.uint8)[marks()]


def feature(value, name, colour=RED, **plane):
    top, left, bottom, right = BOXES[value]
    ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
    geometry = {"type": "Polygon", "coordinates": [ring]} | ({"plane": plane} if plane else {})
    properties = {"objectType": "annotation", "classification": {"name": name, "color": colour}}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def write_features(path, *features):
    Path(path).write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def write_rois(path, names, position=0):
    rois = [
        roifile.ImagejRoi(
            roitype=roifile.ROI_TYPE.RECT, name=name, position=position,
            **dict(zip(("top", "left", "bottom", "right"), box, strict=True)),
        )
        for name, box in zip(names, BOXES.values(), strict=True)
    ]  # fmt: skip
    roifile.roiwrite(path, rois, mode="w")


def save_palette(path, indices, *colours):
    image = Image.fromarray(np.array(indices, np.uint8)[marks()])
    image.putpalette(bytes(np.array(colours, np.uint8)))
    image.save(path)


@pytest.fixture(autouse=True)
def in_folder_of_images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("s").mkdir()
    for seed, name in enumerate("abc"):
        tifffile.imwrite(f"in/{name}.tif", scene(seed))


def run(arguments, status=0):
    result = CliRunner().invoke(app, ["train", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def assert_taught(path, count, nucleus="nucleus"):
    """As from clean arrays, up to the classes' numbers."""
    model, clean = (
        classify.load(path),
        classify.train(list(map(scene, range(count))), [marks()] * count),
    )
    assert len(model.classes) == 2
    np.testing.assert_array_equal(model.region_examples.features, clean.region_examples.features)
    is_nucleus = model.region_examples.classes == model.value_of(nucleus)
    np.testing.assert_array_equal(is_nucleus, clean.region_examples.classes == 1)
    return model


def test_numbered_scribbles_beside_the_images():
    tifffile.imwrite("in/a_scribbles.tif", marks().astype(np.int32))
    Image.fromarray(marks()).convert("RGB").save("in/b_scribbles.png")
    Path("in/a.json").write_text('{"scanner": "x"}')
    for flags in ("", "--scribbles in --overwrite"):
        output = run(f"in -o m --names nucleus,background {flags}")
        assert f"no scribbles: {Path('in/c.tif')}\n" in output
        assert "2: background (the background)" in output
        assert assert_taught("m", 2).names == {1: "nucleus", 2: "background"}


def test_one_file_of_any_name_serves_one_image():
    np.save("Labels.npy", marks().astype(float))
    run("in/a.tif --scribbles Labels.npy -o m")
    assert_taught("m", 1, "class 1")
    assert "no image has scribbles" in run("in --scribbles Labels.npy -o n", 1)


def soft():
    """On white, with a rim of blends round each stroke."""
    blurred = ndimage.gaussian_filter(painted((255,) * 3, RED, BLUE), (1.5, 1.5, 0))
    return np.where(marks()[..., None] > 0, painted(RED, RED, BLUE), blurred)


def on_the_image():
    grey = (scene(1) // 2).astype(np.uint8)[..., None]
    return np.where(marks()[..., None] > 0, painted(RED, RED, BLUE), grey)


@pytest.mark.parametrize(
    "save",
    [
        lambda path: Image.fromarray(painted((0, 0, 0), RED, BLUE)).save(path),
        lambda path: Image.fromarray(painted((9, 9, 9, 0), (*RED, 255), (*BLUE, 200))).save(path),
        lambda path: Image.fromarray(soft()).save(path),
        lambda path: Image.fromarray(on_the_image()).save(path),
        lambda path: save_palette(path, (0, 2, 1), (0, 0, 0), BLUE, RED),
        lambda path: save_palette(path, (2, 1, 0), BLUE, RED, (0, 0, 0)),
    ],
)
def test_paint_is_matched_by_colour(save):
    save_palette("s/a.png", (0, 1, 2), (0, 0, 0), RED, BLUE)
    save("s/b_scribbles.png")
    run("in --scribbles s -o m --names #FF0000=nucleus")
    assert assert_taught("m", 2).colours == {1: "#ff0000", 2: "#0000ff"}


def test_shapes_are_matched_by_name():
    write_features("s/a.geojson", feature(1, "Nucleus", GREEN), feature(2, "Other", BLUE))
    write_rois("s/b.zip", ["nucleus-1", "glass-1"])
    np.save("s/c.npy", marks())
    np.save("s/d.npy", marks())
    assert "must be matched by name: name 1, 2" in run("in --scribbles s -o m", 1)
    output = run("in --scribbles s -o m --names Nucleus,Other,glass=Other")
    assert f"no image of their name: {Path('s/d.npy')}" in output
    assert assert_taught("m", 3, "Nucleus").colours == {1: "#00c800", 2: "#0000ff"}


def test_teaching_further():
    tifffile.imwrite("in/b.tif", tifffile.imread("in/b.tif") + 1)
    write_features("s/a.geojson", feature(1, "nucleus"), feature(2, "stroma"))
    run("in --scribbles s -o m")
    write_features("more.geojson", feature(1, "stroma"), feature(2, "debris", GREEN))
    assert "pass --overwrite" in run("in/b.tif --scribbles more.geojson --model m -o m", 1)
    before = classify.load("m")
    run("in/b.tif --scribbles more.geojson --model m -o m --overwrite")
    after = classify.load("m")
    assert after.names == {1: "nucleus", 2: "stroma", 3: "debris"}
    old, new = (x.region_examples.classes for x in (before, after))
    np.testing.assert_array_equal(new[: len(old)], old)
    assert set(new[len(old) :]) == {2, 3}


@pytest.mark.parametrize("axes", ["ZYX", "TYX"])
def test_a_shape_teaches_only_its_own_plane(axes):
    picture = as_picture(np.zeros((5, 64, 64)), axes=axes)

    def planes(path):
        return np.asarray(read_scribbles(Path(path), picture).marks).any(axis=(1, 2)).tolist()

    write_features("a.geojson", feature(1, "a"), feature(2, "b"))
    assert planes("a.geojson") == [1, 0, 0, 0, 0]
    write_features("a.geojson", feature(1, "a"), feature(2, "b", c=-1, z=2, t=0))
    assert planes("a.geojson") == [1, 0, 1, 0, 0]
    write_rois("a.zip", "ab", position=4)
    assert planes("a.zip") == [0, 0, 0, 1, 0]
    write_rois("a.zip", "ab")
    np.save("a.npy", marks())
    for path in ("a.zip", "a.npy"):
        with pytest.raises(ValueError, match="which slice or frame"):
            planes(path)


@pytest.mark.parametrize("axes", ["CYX", "ZYX"])
@pytest.mark.parametrize("tags", [{"photometric": "minisblack"}, {"photometric": "rgb"}])
def test_scribbles_on_one_plane_of_three(axes, tags):
    picture = as_picture(np.zeros((3, 64, 64)), axes=axes)
    stack = np.stack([0 * marks(), marks(), 0 * marks()])
    tifffile.imwrite("a.tif", stack, **tags)
    found = read_scribbles(Path("a.tif"), picture).marks
    np.testing.assert_array_equal(found, marks() if axes == "CYX" else stack)


def test_only_the_surroundings_of_a_slides_scribbles_are_read(monkeypatch):
    side, pattern, read = 4096, scene(), []

    def pixels(box):
        read.append(np.prod([part.stop - part.start for part in box]))
        return pattern[np.ix_(*(np.arange(part.start, part.stop) % 64 for part in box))]

    monkeypatch.setattr("napari_superpixels.files.lazy._CHUNK_SIDE", 256)
    slide = as_picture(LazyArray(pixels, (side, side), pattern.dtype, (256, 256)))
    monkeypatch.setattr("napari_superpixels.pipeline.batch.inputs.Item.open", lambda *_: slide)
    monkeypatch.setattr("napari_superpixels.pipeline.tiles._PATCHES", 4)
    monkeypatch.setattr("napari_superpixels.pipeline.picture._SMALL_BYTES", 2**20)
    monkeypatch.setattr(teaching, "_WHOLE_PIXELS", 2**20)
    monkeypatch.setattr(teaching, "_CELL_PIXELS", 2**16)
    far = np.zeros((side, side), np.uint8)
    far[3072:3136, 1024:1088] = marks()
    np.save("s/a.npy", far)
    run("in/a.tif --scribbles s -o m")
    assert sum(read) < side**2 / 4
    classes = classify.load("m").predict(np.tile(pattern, (2, 2))).classes
    assert ((classes == 1) == np.tile(pattern > 250, (2, 2))).mean() > 0.97


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("in -o in/b.tif --overwrite", "is no model"),
        ("in -o m --scribbles none", "none does not exist"),
        ("in -o m --scribbles s", "no image has scribbles"),
        ("in -o m --names 3=fat", "have only 1, 2"),
        ("in -o m --names 1=a,1=b", "--names must be"),
        ("in/b.tif -o m --scribbles small.npy", "small.npy has shape (5, 5)"),
        ("in/b.tif -o m --scribbles half.npy", "half.npy must hold 0"),
        ("in/b.tif -o m --scribbles a.jpg", "save it as PNG"),
        ("in -o m --model in/b.tif", "not a superpixels model"),
    ],
)
def test_bad_input(flags, message):
    np.save("in/a_scribbles.npy", marks())
    np.save("small.npy", np.ones((5, 5)))
    np.save("half.npy", marks() / 2)
    Image.fromarray(marks()).save("a.jpg")
    assert message in run(flags, 1)
    assert not Path("m").exists()


def grid_of_cells():
    return fields.discs([(y, x) for y in range(20, 160, 30) for x in range(20, 160, 30)], 9)


@pytest.mark.parametrize("flag", ["--outlines", "--scribbles"])
def test_numbered_objects_teach_as_outlines(flag):
    Path("cells").mkdir()
    tifffile.imwrite("cells/a.tif", fields.photo(grid_of_cells()))
    Image.fromarray(grid_of_cells().astype(np.uint16)).save("cells/a_cp_masks.png")
    given = "cells" if flag == "--outlines" else "cells/a_cp_masks.png"
    assert "the outlines in a_cp_masks.png" in run(f"cells {flag} {given} --names cell,glass -o m")
    model = classify.load("m")
    assert (model.names, model.background) == ({1: "cell", 2: "glass"}, 2)
    assert model.predict(fields.photo(fields.discs())).objects("cell").max() == 8


def test_objects_with_no_outline_are_not_taught_as_background_unasked():
    tifffile.imwrite("a.tif", fields.photo(truth := grid_of_cells()))
    np.save("some.npy", truth * (truth < 9))
    assert "--some-outlined" in run("a.tif --outlines some.npy -o m", 1)
    run("a.tif --outlines some.npy -o m --some-outlined")
    assert classify.load("m").predict("a.tif").objects(1).max() == 25


def test_scribbles_that_a_model_knows_count_once():
    np.save("s/a.npy", marks())
    run("in --scribbles s -o first")
    np.save("s/b.npy", marks())
    run("in --scribbles s -o further --model first")
    run("in --scribbles s -o at_once")
    further, at_once = (
        classify.load(name).region_examples.classes for name in ("further", "at_once")
    )
    assert len(further) == len(at_once)


def test_outlines_stay_on_their_own_image_also_after_more_teaching():
    truth = fields.discs()
    truth[80:90, 76:85] = 20  # cuts an object where the image shows no border
    tifffile.imwrite("cells.tif", fields.photo(truth))
    np.save("outlines.npy", truth)
    assert "did not learn from, the overlap" in run("cells.tif --outlines outlines.npy -o m")
    other = fields.discs(fields.ELSEWHERE)
    further = classify.train([fields.photo(other)], outlines=[other], model=classify.load("m"))
    classify_batch(further, ["cells.tif"], "out")
    found = tifffile.imread("out/cells_objects.tif")
    assert found.max() == 9 == np.unique([found.ravel(), truth.ravel()], axis=1).shape[1] - 1
