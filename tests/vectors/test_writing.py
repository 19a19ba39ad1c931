import json
import zipfile

import dask.array as da
import numpy as np
import pytest
import rasterio.features
import roifile
import shapely
import zarr
from scipy import ndimage

from napari_superpixels.core import region_table
from napari_superpixels.files.vectors import is_own, read_vectors, tracing, write_vectors

SUFFIXES = [".geojson", ".zip"]


def features(tmp_path, labels, **options):
    write_vectors(tmp_path / "a.geojson", labels, overwrite=True, **options)
    text = (tmp_path / "a.geojson").read_text()
    return json.loads(text, parse_constant=pytest.fail)["features"]


def nested_rings():
    return np.abs(np.indices((21, 21)) - 10).max(axis=0) // 2 % 2


def awkward():
    rng = np.random.default_rng(0)
    yield from (nested_rings(), np.indices((6, 7)).sum(axis=0) % 2, np.ones((1, 9), bool))
    for share in (0.4, 0.6, 0.75, 0.9):
        yield (rng.random((40, 50)) < share).astype(np.uint8)
    yield rng.integers(0, 4, (30, 30)).astype(">u2")


@pytest.mark.parametrize("labels", [*awkward()])
def test_polygons_are_valid_and_rasterise_back(tmp_path, labels):
    pairs = [(f["geometry"], int(f["properties"]["name"])) for f in features(tmp_path, labels)]
    assert [label for _, label in pairs] == sorted({*labels.ravel().tolist()} - {0})
    for geometry, label in pairs:
        shape = shapely.geometry.shape(geometry)
        assert shape.is_valid, shapely.is_valid_reason(shape)
        assert shape.area == (labels == label).sum()
        assert shapely.get_num_geometries(shape) == ndimage.label(labels == label)[1]
    np.testing.assert_array_equal(rasterio.features.rasterize(pairs, labels.shape), labels)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "place", [{}, {"scale": 4, "offset": (70_000, -9)}, {"scale": (3.97, 2.01), "offset": 0.5}]
)
@pytest.mark.parametrize("axes", ["YX", "ZYX", "TYX", "TZYX"])
def test_labels_come_back_exactly(tmp_path, suffix, axes, place):
    labels = np.random.default_rng(0).choice([0, 3, 3, -8, 2**53 + 1], (2, 3, 9, 8)[-len(axes) :])
    labels[..., 0, 0] = 1
    write_vectors(tmp_path / f"a{suffix}", labels, axes=axes, **place)
    back = read_vectors(tmp_path / f"a{suffix}", labels.shape, axes, **place)
    np.testing.assert_array_equal(back.labels, labels)
    np.testing.assert_array_equal(back.mask, labels != 0)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_lazy_labels_give_the_same_file(tmp_path, suffix):
    labels = np.random.default_rng(0).integers(0, 5, (3, 9, 8))
    kinds = labels, da.from_array(labels, (2, 4, 5)), zarr.array(labels, chunks=(2, 4, 5))
    for i, kind in enumerate(kinds):
        write_vectors(tmp_path / f"{i}{suffix}", kind)
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_regions(tmp_path, suffix):
    write_vectors(tmp_path / f"a{suffix}", np.zeros((4, 5), int))
    assert not read_vectors(tmp_path / f"a{suffix}", (4, 5)).labels[...].any()


def test_what_qupath_is_given(tmp_path):
    table = {"frame": [1, 0, 0], "label": [7, 7, 9], "mean": [0.5, np.nan, 3], "unit": ["µm"] * 3}
    classes = {"class": ['Tumör "a"', None, "Stroma"], "colour": [(200, 0, 1)] * 3}
    first, second = features(
        tmp_path,
        [[[7, 0]], [[0, 7]]],
        axes="TYX",
        measurements=table,
        classes=classes,
        scale=(2, 4),
        offset=(10, 100),
    )
    assert first["properties"] == {
        "objectType": "detection",
        "name": "7",
        "measurements": {"label": 7},
    }
    assert second["properties"]["measurements"] == {"label": 7, "mean": 0.5}
    assert second["properties"]["classification"] == {"name": 'Tumör "a"', "color": [200, 0, 1]}
    assert second["geometry"] == {
        "type": "Polygon",
        "coordinates": [[[104, 10], [108, 10], [108, 12], [104, 12], [104, 10]]],
        "plane": {"c": -1, "z": 0, "t": 1},
    }


def test_every_slice_of_a_region_has_its_measurements(tmp_path):
    labels = np.array([[[1, 2]], [[1, 1]]])
    found = features(tmp_path, labels, measurements=region_table(labels))
    pairs = [
        (f["geometry"]["plane"]["z"], f["properties"]["measurements"]["volume"]) for f in found
    ]
    assert pairs == [(0, 3), (0, 1), (1, 3)]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("names", [("class 2", "class 10"), ("1", "2"), ("a/b", "Zelle ü")])
def test_classes_come_back(tmp_path, suffix, names):
    classes = {"label": [5, 6, 8], "class": [names[1], names[0], names[1]]}
    classes["colour"] = [(9, 8, 7), (0, 0, 0), (9, 8, 7)]
    write_vectors(tmp_path / f"a{suffix}", [[5, 6, 7, 8]], classes=classes)
    back = read_vectors(tmp_path / f"a{suffix}", (1, 4))
    assert (back.class_names, back.class_colours) == (names, ((0, 0, 0), (9, 8, 7)))
    assert back.classes[...].tolist() == [[2, 1, 0, 2]]


@pytest.mark.parametrize("axes", ["YX", "ZYX", "TYX", "TZYX"])
@pytest.mark.parametrize("lazy", [False, True])
def test_cells_have_their_nuclei(tmp_path, monkeypatch, axes, lazy):
    for name, value in {"_SIDE": 4, "_STRIP_PIXELS": 8, "_BATCH_CORNERS": 10}.items():
        monkeypatch.setattr(tracing, name, value)
    rng, shape = np.random.default_rng(0), (2, 3, 12, 15)[-len(axes) :]
    cells = rng.integers(0, 12, (*shape[:-2], 4, 5)).repeat(3, -1).repeat(3, -2)
    nuclei = cells * (rng.random(shape) < 0.3) * (cells != 5)
    strays = np.where(cells == 0, 1, nuclei)
    given = [da.from_array(x, (2, 2, 4, 5)[-len(axes) :]) if lazy else x for x in (cells, strays)]
    painted = np.zeros_like(nuclei)
    for each in features(tmp_path, given[0], nuclei=given[1], axes=axes):
        assert each["properties"]["objectType"] == "cell"
        if nucleus := each.get("nucleusGeometry"):
            assert nucleus.get("plane") == each["geometry"].get("plane")
            plane = tuple(nucleus["plane"][axis.lower()] for axis in axes[:-2])
            pairs = [(nucleus, int(each["properties"]["name"]))]
            painted[plane] += rasterio.features.rasterize(pairs, shape[-2:])
    np.testing.assert_array_equal(painted, nuclei)
    write_vectors(tmp_path / "a.zip", given[0], nuclei=given[1], axes=axes)
    for name in ("a.geojson", "a.zip"):
        np.testing.assert_array_equal(read_vectors(tmp_path / name, shape, axes).labels, cells)


@pytest.mark.parametrize("count", [0, 3, 3000])
def test_our_geojson_is_known_after_edits(tmp_path, count):
    path = tmp_path / "a.geojson"
    write_vectors(path, np.arange(count + 1)[None])
    text = path.read_text()
    old = text.replace('"creator":"napari-superpixels",', "")
    versions = [text, old, text + "\n"]
    for each in (text, old) if count else (text,):
        loaded = json.loads(each)
        loaded["features"][:1] = [{"type": "Feature", "id": "x", "properties": {"name": "mine"}}]
        versions += [json.dumps(loaded), json.dumps(loaded, indent=4, sort_keys=True)]
    for version in versions:
        path.write_text(version, newline="")
        assert is_own(path)


def test_other_files_are_not_ours(tmp_path):
    [feature] = features(tmp_path, [[7]])
    feature["properties"]["measurements"]["label"] = 7.0  # on its way through QuPath
    texts = ["", "{", '{"properties": 3}', '{"type":"FeatureCollection","features":[]}']
    for text in (*texts, json.dumps({"features": [feature]})):
        for suffix in SUFFIXES:
            (tmp_path / f"b{suffix}").write_text(text)
            assert not is_own(tmp_path / f"b{suffix}")
    assert not any(map(is_own, [tmp_path, tmp_path / "gone.zip"]))

    write_vectors(tmp_path / "ours.zip", [[1, 2]])
    write_vectors(tmp_path / "empty.zip", [[0]])
    roifile.roiwrite(tmp_path / "drawn.zip", [roifile.ImagejRoi.frompoints([[0, 0], [2, 3]])])
    with (
        zipfile.ZipFile(tmp_path / "ours.zip") as ours,
        zipfile.ZipFile(tmp_path / "fiji.zip", "w", zipfile.ZIP_DEFLATED) as saved,
    ):
        saved.writestr("1.roi", ours.read("1.roi"))
    found = [is_own(tmp_path / f"{name}.zip") for name in ("ours", "empty", "drawn", "fiji")]
    assert found == [True, True, False, False]


def test_entries_are_plain_file_names(tmp_path):
    classes = {"label": [1], "class": ["../Tumör: CD8+"]}
    write_vectors(tmp_path / "a.zip", [[[[1, 2]]]], classes=classes)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert archive.namelist() == ["___Tumör_ CD8+-1-t1-z1.roi", "2-t1-z1.roi"]


def test_only_holes_and_pieces_need_a_composite_roi(tmp_path):
    write_vectors(tmp_path / "a.zip", [[1, 1, 1, 3], [1, 2, 1, 0], [1, 1, 1, 3]])
    rois = roifile.roiread(tmp_path / "a.zip")
    assert [(roi.name, roi.composite) for roi in rois] == [("1", True), ("2", False), ("3", True)]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_output_is_whole_or_absent(tmp_path, suffix):
    def cancel(fraction):
        if fraction > 0.6:
            raise KeyboardInterrupt

    path, fractions = tmp_path / f"a{suffix}", []
    write_vectors(path, nested_rings(), progress=fractions.append)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    before = path.read_bytes()
    with pytest.raises(FileExistsError):
        write_vectors(path, [[1]])
    with pytest.raises(KeyboardInterrupt):
        write_vectors(path, np.ones((4, 2, 2), int), overwrite=True, progress=cancel)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "a.roi"}, "suffix"),
        ({"labels": [[0.5]]}, "whole numbers"),
        ({"labels": [1]}, "axes"),
        ({"axes": "ZYX"}, "axes"),
        ({"nuclei": [[1, 1]]}, "nuclei"),
        ({"scale": 0}, "scale"),
        ({"offset": (1, 2, 3)}, "offset"),
        ({"measurements": {"area": [1]}}, "label"),
        ({"measurements": {"label": [1, 1]}}, "twice"),
        ({"measurements": {"label": [1, 1], "frame": [0, 1]}}, "several frames"),
        ({"classes": {"label": [1]}}, "class"),
        ({"classes": {"label": [1], "class": ["a"], "colour": ["red"]}}, "colour"),
        ({"path": "a.zip", "offset": 2**25}, "geojson"),
    ],
)
def test_bad_input_is_named(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((TypeError, ValueError), match=message):
        write_vectors(**{"path": "a.geojson", "labels": [[1]], **options})
    assert not [*tmp_path.iterdir()]
