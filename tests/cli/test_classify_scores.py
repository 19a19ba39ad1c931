"""``classify --truth`` scores a model, and doubtful images are named."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from fields import scribbles
from plates import column, command, field, nuclei, rows
from scipy import ndimage

from napari_superpixels.core import metrics


@pytest.fixture(autouse=True)
def taught_on_the_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("in", "truth"):
        Path(folder).mkdir()
    for seed, name in enumerate("abcd"):
        tifffile.imwrite(f"in/{name}.tif", field(seed=seed)["dna"])
    np.save("marks.npy", scribbles(nuclei()))
    command("train in/a.tif --scribbles marks.npy -o m")


@pytest.mark.parametrize("tile", ["", "--tile 48"])
def test_images_that_taught_are_marked_and_left_out(tile):
    truths = {"a": nuclei(1), "b_masks": nuclei(4), "c": 255 * (nuclei() > 0)}
    for name, truth in truths.items():
        np.save(f"truth/{name}.npy", truth)
    output = command("classify m in -o out --truth truth", tile)
    assert column("out/summary.csv", "taught") == ["1", "0", "0", ""]
    row, scores = (
        rows("out/summary.csv")[1],
        metrics.evaluate_objects(tifffile.imread("out/b_objects.tif"), nuclei(4)),
    )
    for name in ("f1", "precision", "recall", "true_count", "overlap", "count_error"):
        assert float(row[name]) == scores[name]
    assert (row["invented"], row["recall"]) == ("1", "1.0")
    overall = f"F1 is {2 * 9 / 19:.3f}, precision 0.900, recall 1.000, the count error +11.1%"
    assert overall in output
    assert overall in Path("out/report.html").read_text("utf-8")
    assert [x.name[0] for x in sorted(Path("out").glob("*_errors.png"))] == ["a", "b", "c"]


def test_truths_of_no_image_are_refused():
    np.save("truth/z.npy", nuclei())
    assert "holds no truth" in command("classify m in -o out --truth truth", status=1)


def test_a_doubtful_image_is_named_everywhere_and_comes_first():
    tifffile.imwrite("in/c.tif", ndimage.gaussian_filter(field()["dna"], 6))
    tifffile.imwrite("in/d.tif", field(count=0)["dna"])
    for flags in ("", "--resume"):
        output = command("classify m in -o out", flags)
        [_, _, warning, _] = warnings = column("out/summary.csv", "warning")
        assert list(map(bool, warnings)) == [False, False, True, False]
        assert f"c.tif: {warning}" in output
    page = Path("out/report.html").read_text("utf-8")
    assert page.index("c_check.png") < page.index("a_check.png")
