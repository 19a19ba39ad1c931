"""ROI sets in both directions, with ImageJ itself as the judge."""

import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

from napari_superpixels.files.vectors import read_vectors, write_vectors

JAR = Path("/usr/share/java/ij.jar")  # from Debian's libij-java

pytestmark = pytest.mark.skipif(
    not (JAR.exists() and shutil.which("javac")), reason="needs ImageJ and a Java compiler"
)


def imagej(*arguments):
    """For each ROI: its set, entry, name, colour, frame, slice and pixels."""
    source = Path(__file__).with_name("Oracle.java")
    command = ["java", "-Djava.awt.headless=true", "-cp", JAR, source, *arguments]
    output = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    for line in output.splitlines():
        path, *text, t, z, pixels = line.split("\t")
        yield Path(path).stem, *text, int(t), int(z), np.array(pixels.split(), int).reshape(-1, 2)


def test_imagej_fills_our_rois_as_the_labels(tmp_path):
    noise = np.random.default_rng(0).choice([0, 1, 1, 1, 2], (2, 3, 20, 30))
    noise[..., 3:9, 4:6] = noise[..., 3:5, 4:12] = 3
    cases = {
        "flat": (noise[0, 0], 1, 0),
        "volume": (noise[0], 1, 0),
        "movie": (noise, 1, 0),
        "wrapped": (noise[0, 0], 3, 40_000),
        "far": (noise[0, 0], 3, 200_000),
    }
    classes = {"label": [1], "class": ["Tumör"], "colour": [(200, 10, 0)]}
    for name, (labels, scale, offset) in cases.items():
        write_vectors(tmp_path / f"{name}.zip", labels, classes=classes, scale=scale, offset=offset)
    expected = {name: x.repeat(s, -1).repeat(s, -2) for name, (x, s, _) in cases.items()}
    painted = {name: np.zeros_like(labels) for name, labels in expected.items()}
    for case, entry, name, colour, t, z, pixels in imagej("list", *tmp_path.glob("*.zip")):
        assert (name, colour) in {("Tumör-1", "c80a00"), ("2", ""), ("3", "")}
        assert entry.startswith(name)
        plane = painted[case][tuple(i - 1 for i in (t, z) if i)]
        plane[*(pixels - cases[case][2]).T] += int(name[-1])
    np.testing.assert_equal(painted, expected)


def test_we_fill_imagejs_rois_as_it_does(tmp_path):
    rois = [*imagej("draw", tmp_path / "drawn.zip")]
    assert len(rois) > 80
    with zipfile.ZipFile(tmp_path / "drawn.zip") as archive:
        archive.extractall(tmp_path)
    for _, entry, *_, pixels in rois:
        theirs = np.zeros((60, 80), bool)
        theirs[*pixels[((pixels >= 0) & (pixels < theirs.shape)).all(axis=1)].T] = True
        ours = read_vectors(tmp_path / entry, theirs.shape).labels[...] > 0
        # Our bends are round, and ImageJ computes splines with fewer digits.
        allowed = {"wide polyline": 0.06 * theirs.sum(), "spline": 1}.get(entry.split("-")[0], 0)
        assert (ours != theirs).sum() <= allowed, entry
