import csv

import numpy as np
import pytest

from napari_superpixels.files import write_csv
from napari_superpixels.pipeline import Picture
from napari_superpixels.pipeline.measure import region_table

LABELS = np.pad([[1, 1, 0, 2]], 2)
PICTURE = Picture(
    "a",
    10 * LABELS[..., None],
    "YX",
    ("dna",),
    spacing=(2, 2),
    zoom=(2, 2),
    mask=np.indices(LABELS.shape)[1] < 6,
)


@pytest.mark.parametrize("in_tiles", [False, True])
def test_the_edge_of_the_pictures_mask_is_a_frame(tmp_path, in_tiles):
    write_csv(tmp_path / "a.csv", region_table(PICTURE, LABELS, in_tiles=in_tiles))
    rows = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert [row["touches_frame"] for row in rows] == ["0", "1"]


@pytest.mark.parametrize("in_tiles", [False, True])
def test_statistics_alone(in_tiles):
    table = region_table(PICTURE, LABELS, in_tiles=in_tiles, statistics=["mean"], geometry=False)
    np.testing.assert_equal(table, {"label": [1, 2], "pixels": [2, 1], "mean_dna": [10, 20]})
