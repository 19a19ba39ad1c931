import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image

from napari_superpixels.comparison import open_dataset

TRUTH = np.tile(np.array([1, 1, 0, 0, 1, 1, 2, 2], np.uint8), (6, 1))


def save(root, name, array=TRUTH):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(root / name)


def test_the_bsds_layout(tmp_path):
    cells = np.empty((1, 2), object)
    cells[0] = [{"Segmentation": TRUTH}, {"Segmentation": TRUTH + 1}]
    for split in ("train", "val"):
        save(tmp_path, f"images/{split}/7.jpg", np.dstack([TRUTH] * 3))
        (tmp_path / "images" / split / "Thumbs.db").touch()
        (tmp_path / "groundTruth" / split).mkdir(parents=True)
        scipy.io.savemat(tmp_path / "groundTruth" / split / "7.mat", {"groundTruth": cells})
    assert len(open_dataset(tmp_path)) == 2
    (case,) = open_dataset(tmp_path, splits=["val"])
    assert case.name == "val/7.jpg"
    assert np.array_equal(case.truths, [TRUTH, TRUTH + 1])
    with pytest.raises(ValueError, match="choose from train, val"):
        open_dataset(tmp_path, splits=["test"])
    (tmp_path / "groundTruth/val/7.mat").write_text("damaged")
    with pytest.raises(ValueError, match=r"7\.mat is not a BSDS500"):
        list(open_dataset(tmp_path))


def test_the_plain_layout(tmp_path):
    for name in ("images/a.png", "truth/a.tif", "images/b.png", "truth/b/1.png", "truth/b/2.png"):
        save(tmp_path, name)
    for name in ("depth/a.png", "depth/b.png"):
        save(tmp_path, name, TRUTH.astype(np.uint16) * 1000)
    a, b = open_dataset(tmp_path)
    assert (len(a.truths), len(b.truths), a.depth.max(), a.scored) == (1, 2, 2000, None)
    (a,) = open_dataset(tmp_path, limit=1, unlabelled=True, semantic=True)
    assert (a.scored == (TRUTH != 0)).all()
    assert len(np.unique(a.truths[0][a.scored])) == 3


def test_a_truth_saved_in_colour(tmp_path):
    save(tmp_path, "images/a.png")
    save(tmp_path, "truth/a.png", np.array([[0, 0, 0], [9, 0, 0], [0, 9, 0]], np.uint8)[TRUTH])
    (case,) = open_dataset(tmp_path, unlabelled=True)
    assert (case.scored == (TRUTH != 0)).all()
    assert len(np.unique(case.truths[0])) == 3


def test_axes_settle_an_ambiguous_stack(tmp_path):
    for folder in ("images", "truth"):
        (tmp_path / folder).mkdir()
        tifffile.imwrite(tmp_path / folder / "a.tif", np.stack([TRUTH] * 2))
    with pytest.raises(ValueError, match="ambiguous"):
        list(open_dataset(tmp_path))
    (case,) = open_dataset(tmp_path, axes="ZYX")
    assert case.shape == case.truths[0].shape == (2, 6, 8)


@pytest.mark.parametrize(
    ("truths", "message"),
    [
        ({"other.png": TRUTH}, "one image named a.* holds 0"),
        ({"a.png": TRUTH, "a.tif": TRUTH}, "one image named a.* holds 2"),
        ({"a.png": TRUTH.T}, r"a\.png: truth has shape"),
        ({"a.jpg": TRUTH}, "JPEG"),
    ],
)
def test_a_bad_truth_is_named(tmp_path, truths, message):
    save(tmp_path, "images/a.png")
    for name, truth in truths.items():
        save(tmp_path, f"truth/{name}", truth)
    with pytest.raises(ValueError, match=message):
        list(open_dataset(tmp_path))
