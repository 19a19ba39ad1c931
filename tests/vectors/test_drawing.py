import json
import pickle
import zipfile

import numpy as np
import pytest
import shapely
from roifile import ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from napari_superpixels.files.vectors import read_vectors


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def feature(coordinates, kind="Polygon", plane=None, **properties):
    geometry = {"type": kind, "coordinates": coordinates} | ({"plane": plane} if plane else {})
    properties = {"objectType": "annotation", **properties}
    return {"type": "Feature", "id": "2f0c", "geometry": geometry, "properties": properties}


def pixel_roi(x, **fields):
    return ImagejRoi(**{"roitype": ROI_TYPE.RECT, "left": x, "right": x + 1, "bottom": 1, **fields})


@pytest.fixture
def qupath(tmp_path):
    def read(content, shape=(6, 8), axes=None, encoding="utf-8", **options):
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        (tmp_path / "a.geojson").write_text(text, encoding)
        return read_vectors(tmp_path / "a.geojson", shape, axes, **options)

    return read


@pytest.fixture
def fiji(tmp_path):
    def read(rois, shape=(1, 3), axes=None):
        with zipfile.ZipFile(tmp_path / "a.ZIP", "w") as archive:
            archive.writestr("__MACOSX/._0.roi", "not a ROI")
            for number, roi in enumerate(rois):
                archive.writestr(f"set/{number}.roi", roi.tobytes())
        return read_vectors(tmp_path / "a.ZIP", shape, axes)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda f: f,
        lambda f: [f],
        lambda f: f["geometry"],
        lambda f: f | {"properties": None},
        lambda f: {"type": "FeatureCollection", "features": [f | {"geometry": None}, f]},
        lambda f: {"type": "GeometryCollection", "geometries": [f["geometry"]]},
        lambda f: f | {"geometry": None, "properties": {"childObjects": [f]}},
    ],
)
def test_every_layout_gives_the_mask(qupath, wrap, encoding):
    expected = np.zeros((6, 8), bool)
    expected[:4, 2:] = True
    expected[1:3, 4] = False
    ring = feature([box(2, -3, 20, 4), box(4, 1, 5, 3)])
    np.testing.assert_array_equal(qupath(wrap(ring), encoding=encoding).mask, expected)


@pytest.mark.parametrize("seed", range(5))
def test_pixels_are_those_whose_centres_lie_inside(qupath, seed):
    ring = np.random.default_rng(seed).uniform(-20, 120, (12, 2))
    mask = qupath(feature([ring.tolist()]), (30, 40), scale=(3, 2), offset=(5, 7)).mask
    y, x = np.indices(mask.shape) + 0.5
    expected = shapely.contains_xy(shapely.Polygon(ring), x * 2 + 7, y * 3 + 5)
    np.testing.assert_array_equal(mask, expected)
    np.testing.assert_array_equal(mask[7:19, 11:33], expected[7:19, 11:33])


def test_a_slides_mask_is_lazy_and_can_be_pickled(qupath):
    drawing = qupath(feature([box(10, 10, 900_000, 900_000)]), (10**6, 10**6))
    mask = pickle.loads(pickle.dumps(drawing.mask))
    assert mask[899_998:900_002, 500_000].tolist() == [True, True, False, False]


def test_any_box_is_a_part_of_the_whole(qupath):
    rng = np.random.default_rng(0)
    corners, sides = rng.integers(-600, 1500, (80, 2)), rng.choice([3, 300, 511, 512, 513], (80, 2))
    boxes = np.hstack([corners, corners + sides])
    labels = qupath([feature([box(*each)]) for each in boxes.tolist()], (1600, 1600)).labels
    expected = np.zeros(labels.shape, int)
    for i in np.argsort(-sides.prod(axis=1), kind="stable"):
        left, top, right, bottom = boxes[i].clip(0)
        expected[top:bottom, left:right] = i + 1
    for y, x in [(0, 0), (511, 1023), (512, 1024), (1025, 700)]:
        np.testing.assert_array_equal(labels[y:, x : x + 600], expected[y:, x : x + 600])


def test_classes_of_nested_annotations_lines_and_points(qupath):
    drawing = qupath(
        [
            feature(
                [box(1, 0, 2, 1)], classification={"names": ["Tumör", "+"], "color": [1, 2, 3]}
            ),
            feature([[0.2, 1.5], [2.5, 1.5]], "LineString", classification="Zone"),
            feature([[3.9, 0.1], [4, 1]], "MultiPoint", classification="Zone"),
            feature([box(0, 0, 5, 2)], classification={"name": "Stroma", "colorRGB": -6895466}),
            feature([box(2, 0, 3, 1)]),
            feature([box(0, 0, 6, 2)], classification={"name": "Region*"}),
        ],
        (2, 6),
    )
    assert drawing.class_names == ("Stroma", "Tumör: +", "Zone")
    assert drawing.class_colours[:2] == ((150, 200, 150), (1, 2, 3))
    assert drawing.classes[...].tolist() == [[1, 2, 1, 3, 1, 0], [3, 3, 3, 1, 3, 0]]
    assert drawing.labels[...].tolist() == [[4, 1, 5, 3, 4, 6], [2, 2, 2, 4, 3, 6]]


def test_a_line_survives_a_coarse_pixel_size(qupath):
    line = feature([[5, 5], [795, 395]], "LineString", classification="a")
    assert qupath(line, (20, 40), scale=20).classes[...].any(axis=0).all()


def test_qupaths_planes(qupath):
    plain, placed = feature([box(0, 0, 1, 1)]), feature([box(1, 0, 2, 1)], plane={"z": 1, "t": 0})
    assert qupath(plain, (2, 3, 1, 2)).mask[..., 0].all()
    for axes in ("ZYX", "TYX"):
        labels = qupath([plain, placed], (3, 1, 2), axes).labels
        assert labels[:, 0].tolist() == [[1, 0], [0, 2], [0, 0]]
    with pytest.raises(ValueError, match="slice 2, but the image has 1"):
        qupath(placed)


@pytest.mark.parametrize(
    ("fields", "axes", "expected"),
    [
        ({}, "TZYX", [[1, 1, 1], [1, 1, 1]]),
        ({"c_position": 2}, "ZYX", [1, 1, 1]),
        ({"z_position": 2}, "TZYX", [[0, 1, 0], [0, 1, 0]]),
        ({"z_position": 3, "t_position": 2}, "TZYX", [[0, 0, 0], [0, 0, 1]]),
        ({"position": 4}, "TZYX", [[0, 0, 0], [1, 0, 0]]),
        ({"position": 2}, "TYX", [0, 1, 0]),
        ({"position": 2}, "YX", 1),
        ({"c_position": 1, "z_position": 2, "t_position": 1}, "TYX", [0, 1, 0]),
        ({"name": "0003-0012-0034"}, "ZYX", [0, 0, 1]),
    ],
)
def test_fijis_positions(fiji, fields, axes, expected):
    drawing = fiji([pixel_roi(0, **fields)], (2, 3, 1, 1)[-len(axes) :], axes)
    assert drawing.labels[..., 0, 0].tolist() == expected


@pytest.mark.parametrize(
    ("columns", "names", "classes"),
    [
        ({"group": [2, 1, 2]}, ("group 1", "group 2"), [2, 1, 2]),
        ({"group": [2, 1, 0], "name": ["a", "b", "c"]}, ("a", "b"), [1, 2, 0]),
        ({"group": [2, 1, 2], "name": ["a", "b", "c"]}, ("group 1", "group 2"), [2, 1, 2]),
        ({"name": ["cell 12", "bg", "cell_3"]}, ("bg", "cell"), [2, 1, 2]),
        ({"name": ["cell1", "bg1", "cell2"]}, ("bg", "cell"), [2, 1, 2]),
        ({"name": ["CD3", "CD8", "CD3-1"]}, ("CD3", "CD8"), [1, 2, 1]),
        ({"name": ["cell", "0012-0034", "cell-1"]}, ("cell",), [1, 0, 1]),
        (
            {"stroke_color": [b"\xff\xff\0\0", bytes(4), bytes(4)]},
            ("#ff0000", "#ffff00"),
            [1, 2, 2],
        ),
    ],
)
def test_fijis_classes(fiji, columns, names, classes):
    drawing = fiji([pixel_roi(x, **{k: v[x] for k, v in columns.items()}) for x in range(3)])
    assert (drawing.class_names, drawing.classes[0].tolist()) == (names, classes)


def test_counted_points_have_their_own_classes_and_slices(fiji):
    points = ImagejRoi.frompoints([[0, 0], [2, 0]], name="0001-0001")
    points.roitype = ROI_TYPE.POINT
    points.counters, points.counter_positions = np.array([1, 0]), np.array([1, 2])
    assert fiji([points], (2, 1, 3)).classes[:, 0].tolist() == [[2, 0, 0], [0, 0, 1]]


def test_captions_are_not_shapes(fiji):
    caption = pixel_roi(1, subtype=ROI_SUBTYPE.TEXT, text="here")
    assert fiji([pixel_roi(0), caption]).mask[0].tolist() == [True, False, False]


def test_what_a_drawing_cannot_give_is_explained(qupath, fiji):
    with pytest.raises(ValueError, match="group, name or colour"):
        fiji([pixel_roi(0, name="0001-0002"), pixel_roi(1, name="0001-0003")]).classes  # noqa: B018
    with pytest.raises(ValueError, match="set the class"):
        qupath(feature([box(0, 0, 1, 1)])).classes  # noqa: B018
    with pytest.raises(ValueError, match="closed shapes"):
        qupath(feature([1, 1], "Point")).mask  # noqa: B018


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not valid JSON"),
        ('{"type": "Feature",\n', "line 2"),
        ("[" * 100_000, "not laid out"),
        ("[1]", "not laid out"),
        ({"shapes": []}, "no GeoJSON"),
        (feature([[1, 2], [3, 4]]), "coordinates"),
        (feature([[[1, 2], [3]]]), "coordinates"),
        (feature([[[1, 2], [3, None], [4, 4]]]), "missing"),
        (feature([box(50, 50, 60, 60)]), "no shape covers"),
        (feature([box(0, 0, 5, 5)], plane={"z": -1, "t": "soon"}), "soon"),
    ],
)
def test_bad_geojson_is_explained(qupath, content, message):
    with pytest.raises(ValueError, match=f"a.geojson.*{message}"):
        qupath(content)


def test_damaged_rois_are_explained(tmp_path):
    data = ImagejRoi.frompoints(np.arange(200).reshape(-1, 2)).tobytes()
    for name in ("a.roi", "a.zip", "a.txt"):
        (tmp_path / name).write_bytes(data[:100])
        with pytest.raises(ValueError, match=f"{name}.*(damaged|suffix)"):
            read_vectors(tmp_path / name, (9, 9))


def test_regions_nest_and_are_named_by_class_or_else_by_name(qupath):
    cell = feature([box(0, 0, 1, 1)], objectType="cell", classification="Positive")
    shapes = [
        feature([box(0, 0, 4, 1)], classification="Tumor", name="first"),
        feature([box(1, 0, 2, 1)], name="core"),
        feature([box(3, 0, 5, 1)], classification="Tumor"),
        feature([box(4, 0, 6, 1)]),
        feature([[0, 0], [6, 0]], "LineString", name="ruler"),
    ]
    regions = qupath([*shapes, cell], (1, 6)).regions
    assert {name: np.flatnonzero(mask).tolist() for name, mask in regions.items()} == {
        "core": [1],
        "region": [4, 5],
        "Tumor": [0, 1, 2, 3, 4],
    }
    assert list(qupath([cell]).regions) == ["Positive"]
    with pytest.raises(ValueError, match="closed shape"):
        _ = qupath(shapes[-1:]).regions


def test_regions_from_fiji_keep_the_digits_of_their_names(fiji):
    names = ["CA1", "CA3", "CA3-1", "0012-0034"]
    regions = fiji([pixel_roi(x, name=name) for x, name in enumerate(names)], (1, 4)).regions
    found = {name: np.flatnonzero(mask).tolist() for name, mask in regions.items()}
    assert found == {"CA1": [0], "CA3": [1, 2], "region": [3]}
