"""Small fields of cells in three stains, with known answers, and the command that reads them."""

import csv
import html
import re
from pathlib import Path

import numpy as np
import tifffile
from fields import discs, photo, scribbles
from typer.testing import CliRunner

from napari_superpixels import classify
from napari_superpixels.cli import app

CENTRES = [(20, 20), (22, 70), (52, 45), (76, 18), (78, 74)]
SHAPE = (96, 96)
PATTERN = "{well}_s{site}_w{channel}"


def nuclei(count=5):
    return discs(CENTRES[:count], 8, SHAPE)


def spots(count=5):
    """The n-th nucleus has n % 3 spots."""
    centres = [
        (y, x + 7 * i - 3) for n, (y, x) in enumerate(CENTRES[:count], 1) for i in range(n % 3)
    ]
    return discs(centres, 2.2, SHAPE)


def field(count=5, moved=0, seed=0, offset=500):
    """In the first `moved` cells the protein is 3 times as bright in the nucleus; else half."""
    inner, bodies = nuclei(count), discs(CENTRES[:count], 15, SHAPE)
    protein = 400 * (bodies > 0) * np.where(inner == 0, 1, np.where(inner <= moved, 3, 0.5))
    noise = np.random.default_rng(seed).normal(0, 5, SHAPE)
    channels = (
        photo(inner, seed),
        protein + offset + noise,
        photo(spots(count), seed, 1500, blur=0.5),
    )
    return {
        name: x.astype(np.uint16)
        for name, x in zip(("dna", "protein", "foci"), channels, strict=True)
    }


def write_field(stem, **options):
    Path(stem).parent.mkdir(exist_ok=True, parents=True)
    for number, pixels in enumerate(field(**options).values(), 1):
        tifffile.imwrite(f"{stem}_w{number}.tif", pixels)


def nucleus_model(named=True):
    image = {"dna": field()["dna"]} if named else field()["dna"]
    return classify.train([image], [scribbles(nuclei())], names={1: "nucleus", 2: "background"})


def spot_model():
    marks = scribbles(spots(), margin=2)
    marks[discs([(y, x - 3) for y, x in (CENTRES[0], CENTRES[1], CENTRES[3])], 1.5, SHAPE) > 0] = 1
    return classify.train([{"foci": field()["foci"]}], [marks], names={1: "spot", 2: "background"})


def command(*words, status=0):
    """What it prints. Each word that is text with no braces or sign is split at its spaces."""
    split = [x for word in words for x in ([word] if set(word) & set("{<>") else word.split())]
    result = CliRunner().invoke(app, split, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def column(path, name, kind=str):
    return [kind(row[name]) for row in rows(path)]


def visible(folder):
    """The bytes of each file that is not hidden."""
    paths = (x.relative_to(folder) for x in Path(folder).rglob("*") if x.is_file())
    return {x.as_posix(): Path(folder, x).read_bytes() for x in paths if "/." not in f"/{x}"}


def report_text(folder):
    """The words of a report, with one space between them."""
    page = Path(folder, "report.html").read_text("utf-8")
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())
