import csv
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from napari_superpixels.cli import app

TRUTH = np.tile(np.arange(40, dtype=np.uint8) // 20, (40, 1))


@pytest.fixture(autouse=True)
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, array in (("images", TRUTH * 200), ("truth", TRUTH)):
        (tmp_path / "set" / folder).mkdir(parents=True)
        for name in ("=a.png", "b.png"):
            Image.fromarray(array).save(tmp_path / "set" / folder / name)


def run(options, folder="set"):
    return CliRunner().invoke(
        app, ["benchmark", folder, *f"-m slic --counts 4,16 {options}".split()]
    )


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_tables_and_plots_are_written_and_replaced_only_on_request(tmp_path):
    output = tmp_path / "benchmark"
    result = run("--scales 1,2 --panels asa,seconds")
    assert result.exit_code == 0, result.output
    assert "8/8" in result.stderr
    rows = read(output / "results.csv")
    assert [row["pixels"] for row in rows] == ["1600", "1600", "6400", "6400"] * 2
    assert (rows[0]["image"], rows[0]["count"], rows[0]["asa"]) == ("'=a.png", "4", "1.0")
    assert len(read(output / "summary.csv")) == 4
    for plot in ("overview", "asa", "seconds", "against_size", "against_compactness"):
        with Image.open(output / f"{plot}.png") as picture:
            assert np.ptp(picture.convert("L")) == 255

    assert "--overwrite" in run("--limit 1").stderr
    assert read(output / "results.csv") == rows

    (tmp_path / "set/truth").rename(tmp_path / "set/elsewhere")
    assert run("--limit 1 --overwrite").exit_code == 0
    assert len(read(output / "results.csv")) == 2
    assert not (output / "asa.png").exists()


def test_a_failure_keeps_the_runs_that_finished(tmp_path):
    (tmp_path / "set/images/b.png").write_text("damaged")
    result = run("")
    assert result.exit_code == 1
    assert "b.png" in result.stderr
    assert len(read(tmp_path / "benchmark/unfinished-1.csv")) == 2


@pytest.mark.parametrize(
    ("folder", "options", "message"),
    [
        ("nowhere", "", "no images/ folder"),
        ("set", "-m slick", "'slick' is unknown"),
        ("set", "-m slic:sigmas=1", "sigmas"),
        ("set", "--counts 10.5", "--counts must be whole numbers"),
        ("set", "--scales nan", "scales must be"),
        ("set", "--limit 0", "limit must be"),
        ("set", "--split val", "no splits"),
        ("set", "--panels speed", "--panels must be among asa"),
    ],
)
def test_bad_input_prints_a_message(folder, options, message):
    result = run(options, folder)
    assert (result.exit_code, type(result.exception)) == (1, SystemExit)
    assert message in result.stderr


def test_the_command_loads_no_heavy_library_to_start():
    code = "import sys, napari_superpixels.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"skimage", "matplotlib", "napari", "dask", "zarr"} & set(loaded)
