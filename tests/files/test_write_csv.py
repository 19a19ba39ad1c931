import codecs
import csv
import itertools

import numpy as np
import pytest

from napari_superpixels.files import write_csv
from napari_superpixels.files.table import cell_text


def written(tmp_path, columns, delimiter=","):
    write_csv(tmp_path / "a.csv", columns, overwrite=True)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_numbers_stay_numbers(tmp_path):
    columns = {"a": np.array([-1, 2**62]), "b": np.float32([-0.1, np.nan]), "c": [1 / 3, None]}
    assert written(tmp_path, columns) == [
        ["a", "b", "c"],
        ["-1", "-0.1", repr(1 / 3)],
        [str(2**62), "", ""],
    ]
    assert (tmp_path / "a.csv").read_bytes().startswith(b"a,")


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1"])
def test_formulas_become_text(tmp_path, text):
    for (cell,) in written(tmp_path, {text: [text]}):
        assert cell.startswith("'")
        assert cell.replace("'", "") == text


def test_no_formula_where_semicolons_split_cells(tmp_path):
    assert written(tmp_path, {"a;=1+1": []}, ";") == [["a", "'=1+1"]]


def test_other_text_is_kept_and_marked_as_utf8(tmp_path):
    text = 'area, "µm²"\nC-1'
    assert written(tmp_path, {text: ["x"]}) == [[text], ["x"]]
    assert written(tmp_path, {"x": [text]}) == [["x"], [text]]
    assert (tmp_path / "a.csv").read_bytes().startswith(codecs.BOM_UTF8)


@pytest.mark.parametrize("columns", [{}, {"a": [1], "b": [1, 2]}, {"a": np.zeros((2, 2))}])
def test_bad_columns(tmp_path, columns):
    with pytest.raises(ValueError, match="columns"):
        write_csv(tmp_path / "a.csv", columns)


def test_an_existing_table_is_kept(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(FileExistsError):
        write_csv(tmp_path / "a.csv", {"a": [1]})
    assert (tmp_path / "a.csv").read_text() == "old"


def test_any_text_comes_back_from_its_cell(tmp_path):
    texts = ["".join(x) for n in range(1, 5) for x in itertools.product("a'-; \t\"", repeat=n)]
    _, *cells = written(tmp_path, {"text": texts})
    assert [cell_text(cell) for [cell] in cells] == texts
