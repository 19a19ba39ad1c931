"""Cells, children, regions and stains, of objects from any tool."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from fields import discs, photo, strokes
from plates import CENTRES, SHAPE, column, command, field, nuclei, nucleus_model, rows, spots
from skimage import data, measure

from napari_superpixels import assay, classify
from napari_superpixels.assay.cells import frame_cells
from napari_superpixels.assay.light import STAINS, doubt_of_white, estimate_white
from napari_superpixels.files import read_image
from napari_superpixels.pipeline import as_picture, tiles
from napari_superpixels.pipeline.tiles import Resources


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def measured(picture, objects, expand=4, **options):
    cells = assay.grow_cells(picture, objects, expand=expand)
    return assay.measure_cells(picture, assay.Found(objects, cells=cells), **options)


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1, 30_000), (0.01, -7)])
def test_a_ratio_depends_on_no_gain_or_offset(gain, offset):
    protein = field(moved=2)["protein"] * float(gain) + offset
    table = measured(as_picture(protein), 7 * nuclei(), positive="ratio_intensity > 1").objects
    assert table["label"].tolist() == [7, 14, 21, 28, 35]
    assert table["ratio_intensity"] == pytest.approx([3, 3, 0.5, 0.5, 0.5], rel=0.02)
    assert table["positive"].tolist() == [1, 1, 0, 0, 0]
    assert table["cell_area"] == pytest.approx(np.pi * 12**2, rel=0.06)


@pytest.mark.parametrize("offset", [0, 30_000])
@pytest.mark.parametrize("moved", [0, 2, 5])
def test_fluorescence_saved_in_colour_measures_as_its_grey_channels(offset, moved):
    channels = field(moved=moved, offset=50)
    planes = {"red": 0 * channels["dna"], "green": channels["protein"], "blue": channels["dna"]}
    planes = {name: plane + float(offset) for name, plane in planes.items()}
    in_colour = as_picture(np.dstack([*planes.values()]), convert2lab=True)
    tables = [
        measured(picture, nuclei(), positive="ratio_green > 1")
        for picture in (in_colour, as_picture(planes))
    ]
    assert tables[0].summary["percent_positive"] == 20 * moved
    np.testing.assert_equal(tables[0].objects, tables[1].objects)


def test_a_real_slide_has_its_glass_as_background():
    picture = as_picture(data.immunohistochemistry())
    summary = measured(picture, discs([(99, 99)], 5, picture.shape)).summary
    assert summary["background_green"] > 200


def test_a_cell_has_its_own_neighbours_and_contact_with_the_frame():
    objects = discs([(10, 30), (40, 30), (40, 50)], 4, (64, 80))
    table = measured(as_picture(photo(objects)), objects, expand=8).objects
    assert not table["touches_frame"].any()
    assert not table["neighbours"].any()
    assert table["cell_touches_frame"].tolist() == [1, 0, 0]
    assert table["cell_neighbours"].tolist() == [0, 1, 1]


def test_padding_is_no_background():
    padded = np.pad(field(moved=5)["protein"], 30)
    table = measured(as_picture(padded), np.pad(nuclei(), 30)).objects
    assert table["ratio_intensity"] == pytest.approx(3, rel=0.02)


def test_a_cell_with_no_cytoplasm_has_no_ratio_and_no_call():
    objects, mask = nuclei(), discs(CENTRES[:1], 14, SHAPE) == nuclei(1)
    picture = as_picture(field(moved=3)["protein"], mask=mask)
    tables = measured(picture, objects, positive="ratio_intensity > 1")
    assert np.isnan(tables.objects["ratio_intensity"]).tolist() == [True, *[False] * 4]
    assert tables.summary["percent_positive"].tolist() == [50]


def test_a_ring_in_a_volume_has_its_physical_width():
    spacing = (2, 0.5, 0.5)
    objects = discs([(16, 12, 12)], 5, (16, 48, 48), spacing)
    picture = as_picture(photo(objects), spacing=spacing, unit="um")
    [volume] = measured(picture, objects, expand=4).objects["cell_volume"]
    assert volume == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.2)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("by_body", [False, True])
def test_no_cell_is_cut_at_a_seam(seed, by_body, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_PIXELS", 300**2)
    centres = np.random.default_rng(seed).uniform(0, 400, (120, 2))
    objects = measure.label(discs(centres, 4, (400, 400)) > 0, connectivity=1)
    body = discs(centres, 11, (400, 400)) > 0
    frame, how = as_picture(photo(body)), (None, body) if by_body else (5, None)
    cells = np.asarray(frame_cells(frame, objects, *how, Resources(tile=[64])))
    assert (cells == frame_cells(frame, objects, *how)).mean() >= (0.995 if by_body else 1)
    assert measure.label(cells, connectivity=1).max() == objects.max()


def test_large_cells_in_a_tiled_volume_are_those_of_the_whole():
    shape, centres = (60, 100, 100), [(30, 30, 28), (30, 45, 72), (30, 80, 40)]
    objects, body = discs(centres, 6, shape), discs(centres, 28, shape) > 0
    frame = as_picture(photo(body))
    cells = np.asarray(frame_cells(frame, objects, None, body, Resources(tile=[50])))
    whole = frame_cells(frame, objects, None, body)
    np.testing.assert_array_equal(cells > 0, body)
    assert np.bincount(cells.ravel()) == pytest.approx(np.bincount(whole.ravel()), rel=0.03)
    in_one_tile = np.asarray(frame_cells(frame, objects, None, body, Resources(tile=[100])))
    assert (cells == in_one_tile)[body].mean() > 0.999


def test_a_ring_too_wide_for_tiles_is_refused(monkeypatch):
    monkeypatch.setattr(tiles, "TILE_PIXELS", 20**2)
    with pytest.raises(ValueError, match="too wide"):
        frame_cells(as_picture(nuclei()), nuclei(), 30, None, Resources(tile=[20]))


def test_one_model_gives_nuclei_their_bodies_and_their_spots():
    bodies = discs(CENTRES, 17, SHAPE)
    image = {"dna": photo(nuclei()), "body": photo(bodies, 1), "foci": field()["foci"]}
    classes = np.select([nuclei() > 0, bodies > 0], [1, 3], 2)
    marks = strokes(classes) | strokes(classes.T).T
    marks[discs([(y, x + dx) for y, x in CENTRES for dx in (-3, 4)], 4, SHAPE) > 0] = 0
    for y, x in CENTRES:
        marks[y - 6 : y - 4, x - 2 : x + 2] = 1
    marks[spots() > 0] = 4
    names = {1: "nucleus", 2: "background", 3: "cytoplasm", 4: "spot"}
    classify.train([image], [marks], names=names).save("m")
    metadata = {"axes": "CYX", "Channel": {"Name": list(image)}}
    tifffile.imwrite(
        "a.ome.tif", np.stack([*image.values()]), metadata=metadata, photometric="minisblack"
    )
    command("classify m a.ome.tif -o out --body cytoplasm --count spot")
    assert column("out/objects.csv", "class") == ["nucleus"] * 5
    assert sorted(column("out/objects.csv", "count_spot", int)) == [0, 1, 1, 2, 2]
    assert column("out/objects.csv", "area", float) == pytest.approx([np.pi * 64] * 5, rel=0.15)
    assert ((read_image("out/a_cells.tif").data > 0) == (bodies > 0)).mean() > 0.96


def stained(amounts, stains, lamp=240):
    vectors = np.array(list(STAINS[stains].values()))
    light = np.array(lamp) * 10 ** -(
        amounts @ (vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    )
    return (
        (light + np.random.default_rng(0).normal(0, 1, light.shape))
        .round()
        .clip(0, 255)
        .astype(np.uint8)
    )


@pytest.mark.parametrize(("stains", "second"), [("hdab", "dab"), ("he", "eosin")])
@pytest.mark.parametrize(
    ("lamp", "everywhere"), [(240, 0), (170, 0), (255, 0.4), ((235, 215, 185), 0)]
)
def test_stains_are_optical_densities_against_the_glass(stains, second, lamp, everywhere):
    objects = nuclei()
    amounts = np.dstack([0.5 * (objects > 0), 0.1 * objects + everywhere])
    picture = as_picture(stained(amounts, stains, lamp))
    table = assay.measure_cells(picture, assay.Found(objects), stains=stains).objects
    assert table["mean_haematoxylin"] == pytest.approx(0.5, abs=0.015)
    assert table[f"mean_{second}"] == pytest.approx(0.1 * np.arange(1, 6) + everywhere, abs=0.015)


def test_one_white_keeps_a_stain_that_is_everywhere():
    objects, lamp = nuclei(), (235, 215, 185)
    clean, brown = (
        as_picture(stained(np.dstack([0.5 * (objects > 0), 0 * objects + dab]), "hdab", lamp))
        for dab in (0, 0.12)
    )
    white = estimate_white([brown, clean, as_picture(objects)])
    assert white == pytest.approx(lamp, abs=1)
    tables = assay.measure_cells(brown, assay.Found(objects), stains="hdab", white=white)
    assert tables.objects["mean_dab"] == pytest.approx(0.12, abs=0.015)
    glass = np.concatenate([tables.summary[f"background_{x}"] for x in ("red", "green", "blue")])
    assert not doubt_of_white(glass, white)
    assert doubt_of_white(np.array([235, 215, 185]), (245, 245, 245))
    for other in ((170, 170, 170), (60_000,) * 3):
        assert "the white for the stains" in doubt_of_white(glass, other)


@pytest.mark.parametrize("white", [(1, 2), (0, 1, 1), "235", 235, (1, 1, np.nan)])
def test_a_white_is_three_positive_numbers(white):
    with pytest.raises(ValueError, match="white must be"):
        assay.Assay(white=white)


def box(name, left, right):
    ring = [[left, 0], [right, 0], [right, 96], [left, 96], [left, 0]]
    return {
        "type": "Feature",
        "properties": {"classification": name},
        "geometry": {"type": "Polygon", "coordinates": [ring]},
    }


@pytest.mark.parametrize("tile", ["", "--tile 48"])
def test_nested_regions_give_counts_and_densities(tile):
    nucleus_model(named=False).save("m")
    tifffile.imwrite("a.tif", field()["dna"])
    Path("a.geojson").write_text(json.dumps([box("Tumor", 0, 30), box("Tissue", 0, 60)]))
    command("classify m a.tif -o out --regions a.geojson --spacing 2,2 --unit um", tile)
    assert sorted(column("out/objects.csv", "region")) == ["", "", "Tissue", "Tumor", "Tumor"]
    found = {
        x["region"]: (int(x["count_nucleus"]), float(x["area"])) for x in rows("out/regions.csv")
    }
    assert found == {"Tumor": (2, 4 * 30 * 96), "Tissue": (3, 4 * 60 * 96)}
    for row in rows("out/regions.csv"):
        assert float(row["per_mm2_nucleus"]) == pytest.approx(
            1e6 * int(row["count_nucleus"]) / float(row["area"])
        )


def test_many_regions_are_painted_in_a_few_images():
    picture, objects = as_picture(np.zeros((96, 1024))), np.zeros((96, 1024), int)
    objects[50, 1::4] = np.arange(1, 257)
    strips = [box(f"strip {i}", 4 * i, 4 * i + 6) for i in range(256)]
    Path("a.geojson").write_text(json.dumps([*strips, box("all", 0, 1024)]))
    regions = assay.read_regions(Path("a.geojson"), picture)
    assert len(regions) <= 5
    table = assay.measure_cells(picture, assay.Found(objects, regions=regions)).regions
    assert table["region"].tolist() == ["all", *(f"strip {i}" for i in range(256))]
    assert table["count_object"].tolist() == [256, *[2] * 255, 1]
    assert table["area"].tolist() == [96 * 1024, *[6 * 96] * 255, 4 * 96]


def test_regions_from_labels_or_a_model_and_no_density_without_a_pixel_size():
    halves = 1 + (np.indices(SHAPE)[1] > 56)
    image = {"dna": field()["dna"], "tissue": photo(halves - 1)}
    nucleus_model().save("m")
    names = {1: "stroma", 2: "tumour"}
    classify.train([{"tissue": image["tissue"]}], [strokes(halves)], names=names).save("t.spmodel")
    np.save("a.npy", np.stack([*image.values()]))
    np.save("halves.npy", 5 * halves)
    for regions, wanted in (("t.spmodel", ["stroma", "tumour"]), ("halves.npy", ["5", "10"])):
        command(
            "classify m a.npy --axes CYX --channels dna,tissue -o out --resume --regions", regions
        )
        assert column("out/regions.csv", "region") == wanted
        assert column("out/regions.csv", "count_nucleus", int) == [3, 2]
        assert "per_mm2_nucleus" not in rows("out/regions.csv")[0]


def test_groups_are_over_objects_not_images():
    objects = {
        "well": np.array(list("aaab")),
        "label": np.arange(4),
        "area": np.array([1, 2, 9, 5.0]),
    }
    objects["positive"] = np.array([1, 0, 0, np.nan])
    summary = {
        "well": np.array(list("aabc")),
        "count_x": np.array([1, 2, 1, 0]),
        "percent_positive": np.array([100, 0, np.nan, np.nan]),
    }
    groups = assay.group_table(objects, summary)
    assert groups["count_x"].tolist() == [3, 1, 0]
    np.testing.assert_allclose(groups["percent_positive"], [100 / 3, np.nan, np.nan])
    np.testing.assert_equal(groups["median_area"], [2, 5, np.nan])
