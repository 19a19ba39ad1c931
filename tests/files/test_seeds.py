import numpy as np
import pytest

from napari_superpixels.core import region_table
from napari_superpixels.files import write_csv
from napari_superpixels.files.seeds import Seeds, read_seeds

POINTS = [[5.5, 6], [30, 40.25]]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "seeds.csv").write_bytes(text.encode(encoding))
        return read_seeds(tmp_path / "seeds.csv")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "5.5,6\n30,40.25",
        "5.5, 6\r\n\r\n30, 40.25\r\n,\r\n",
        "5,5;6\r30;40,25",
        "5,5\t6\n30\t40,25",
        '"5,5",6\n30,"40,25"',
        "# y x\n5.5e0 6\n30   40.25",
        "y,x\n5.5,6\n30,40.25",
        "x,y\n6,5.5\n40.25,30",
        "sep=;\nMy seeds\n\nname;x;y\na, b;6;5,5\nc;40,25;30",
        "index,axis-0,axis-1,note\n0,5.5,6,a;b\n1,30,40.25,",
        "0,1\n5.5,6\n30,40.25",
        ",0,1\n0,5.5,6\n1,30,40.25",
        "label,centroid-0,centroid-1\n1,5.5,6\n2,30,40.25",
        "X (px),Y (px)\n6,5.5\n40.25,30",
    ],
)
def test_every_spelling_gives_the_same_points(read, text, encoding):
    seeds = read(text, encoding)
    assert (seeds.points.tolist(), seeds.unit) == (POINTS, None)


def test_more_axes(read):
    assert read("x,y,z\n1,2,3").points.tolist() == [[3, 2, 1]]
    assert read("0,1,2\n3,2,1").points.tolist() == [[3, 2, 1]]
    assert read("index,axis-0,axis-1,axis-2,axis-3\n0,1,2,3,4").points.tolist() == [[1, 2, 3, 4]]


def test_a_point_at_0_1_is_no_header(read):
    assert read("0,1").points.tolist() == [[0, 1]]
    assert read("0.0,1.0\n2,3").points.tolist() == [[0, 1], [2, 3]]
    assert read("2,3\n0,1\n4,5").points.tolist() == [[2, 3], [0, 1], [4, 5]]


def test_fijis_results(read):
    seeds = read(" ,Label,Area,X,Y,Slice\n1,a:1,0,6,5.5,1\n2,a:2,0,40.25,30,3\n3,Mean,0,23,17,2")
    assert seeds.points.tolist() == [[0, 5.5, 6], [2, 30, 40.25]]
    assert seeds.unit == "unknown"
    assert seeds.in_pixels((3, 50, 50)).tolist() == seeds.points.tolist()
    assert seeds.in_pixels((3, 25, 25), (7, 2, 2), "µm").tolist() == [[0, 2.75, 3], [2, 15, 20.125]]
    flat = read(" \tX\tY\tSlice\n1\t6\t5\t1")
    assert flat.in_pixels((9, 9)).tolist() == [[5, 6]]


def test_points_that_may_be_calibrated():
    def place(*points):
        return Seeds(np.array(points), "unknown").in_pixels((99, 99), (0.3, 0.3), "µm")

    np.testing.assert_allclose(place([50, 7]), [[50, 7]])  # in µm it would lie outside
    np.testing.assert_allclose(place([5, 7]), [[5, 7]])
    np.testing.assert_allclose(place([2.1, 3.3]), [[7, 11]])
    with pytest.raises(ValueError, match=r"X \(px\)"):
        place([2.17, 3.33])


@pytest.mark.parametrize(
    ("spacing", "written", "unit"),
    [
        (1, "pixel", None),
        (0.5, "micrometer", "micrometer"),
        (1, None, None),
        (0.5, None, "unknown"),
    ],
)
def test_our_own_table(tmp_path, spacing, written, unit):
    table = region_table(np.array([[1, 1, 2]] * 3), spacing=(spacing, spacing))
    write_csv(tmp_path / "t.csv", table | ({"unit": [written] * 2} if written else {}))
    seeds = read_seeds(tmp_path / "t.csv")
    assert seeds.unit == unit
    np.testing.assert_allclose(seeds.points / spacing, [[1, 0.5], [1, 2]])


def test_lengths_become_pixels(read):
    seeds = read("Centroid X µm\tCentroid Y µm\n2\t1")
    np.testing.assert_allclose(seeds.in_pixels((9, 9), (250, 500), "nanometer"), [[4, 4]])
    with pytest.raises(ValueError, match="no pixel size"):
        seeds.in_pixels((9, 9))
    with pytest.raises(ValueError, match="2 coordinates"):
        seeds.in_pixels((9, 9, 9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no points"),
        ("y,x\n", "no points"),
        ("a,b\n1,2", "line 1: 'a' is not a number.*y,x"),
        ("1,2\n3,nan", "line 2: 'nan'"),
        ("y,x\n1,2\n3", "line 3.*2 cells"),
        ("y,x\n5,5,6,5", "line 2.*decimal commas"),
        ("y;x\n1,234;56", "line 2.*thousands"),
        ("y;x\n1.234;5,6", "line 2.*thousands"),
        ("1.234;56", "line 1.*thousands"),
        ("1\n2", "line 1.*two numbers"),
        ("y,x,x\n1,2,3", "two columns called x"),
        ("frame,y,x\n0,1,2\n1,1,2", "several frames"),
        ("index,axis-0,axis-1\n0,1,2\nTotal,1,2", "line 3.*sums up"),
        ("x,y,name\n1,2,a\n1,2,Grand Total", "line 3.*sums up"),
        ("n,y,x\n1,1,2\n2,3,4\n3,5,6.5\n合計,9,12.5", "line 5.*sums up"),
        ("\x93NUMPY\x01\x00v\x00", "line 1"),
    ],
)
def test_unclear_files_are_explained(read, text, message):
    with pytest.raises(ValueError, match=f"seeds.csv.*{message}"):
        read(text)
