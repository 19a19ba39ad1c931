"""Make the table of classification accuracy, from folders of images and their true objects.

    python benchmarks/accuracy.py FOLDER[:TAUGHT] ... [--draws N] [--peers]

A folder holds images/, and truth/ with a label image of the same name for each; in a plain
mask, each piece is an object. TAUGHT of them, 2 unless said, are drawn to teach a model: by
simulated scribbles, and then by their whole outlines. It is scored on the others. A cell is the
overlap of the foreground, then the F1 of the objects.

With --peers, a pixel forest learns from the same scribbles, and Otsu's threshold from nothing. Each
gets the best of three ways to make objects, and the forest the better of raw and scaled input.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage import feature, filters, morphology, segmentation

from napari_superpixels import classify
from napari_superpixels.classify.classes import as_objects
from napari_superpixels.core.metrics import evaluate_objects
from napari_superpixels.pipeline import as_picture

STROKES = 12  # of each class, on each taught image
STEPS = 30  # pixels along a stroke, which is 3 wide


class Case(NamedTuple):
    image: classify.Prepared
    truth: np.ndarray


class Draw(NamedTuple):
    taught: list[Case]
    scribbles: list[np.ndarray]
    others: list[Case]


def read_cases(folder: Path) -> list[Case]:
    truths = {path.stem: path for path in (folder / "truth").iterdir()}
    return [
        Case(classify.prepare(path), as_objects(as_picture(truths[path.stem]).pixels[..., 0]))
        for path in sorted((folder / "images").iterdir())
    ]


def draws(argument: str, count: int) -> Iterator[Draw]:
    """For a FOLDER[:TAUGHT]."""
    folder, _, taught = argument.rpartition(":")
    folder, taught = (folder, int(taught)) if folder and taught.isdigit() else (argument, 2)
    cases = read_cases(Path(folder))
    if not 0 < taught < len(cases):
        raise SystemExit(f"{folder} has {len(cases)} images: teach on 1 to {len(cases) - 1}")
    for seed in range(count):
        rng = np.random.default_rng(100 + seed)
        order = [cases[i] for i in rng.permutation(len(cases))]
        scribbles = [scribble(case.truth, rng) for case in order[:taught]]
        yield Draw(order[:taught], scribbles, order[taught:])


def scribble(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """1 on some objects and 2 on the background, half of that near them. A volume gets 3 slices."""
    marks = np.zeros(truth.shape, np.uint8)
    if truth.ndim == 3:
        for z in np.linspace(0, len(truth), 5)[1:-1].astype(int):
            marks[z] = scribble(truth[z], rng)
        return marks
    clear = ndimage.distance_transform_edt(~segmentation.find_boundaries(truth))
    inside, outside = (truth > 0) & (clear >= 1), (truth == 0) & (clear >= 1)
    for number in rng.permutation(np.unique(truth[inside]))[:STROKES]:
        own = inside & (truth == number)
        marks[stroke(own & (clear >= clear[own].max() / 2), own, rng)] = 1
    for near in np.arange(STROKES) % 2 if outside.any() else ():
        marks[stroke(outside & (clear <= 5) if near else outside, outside, rng)] = 2
    return marks


def stroke(starts: np.ndarray, allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A hand goes both ways from one of `starts`, until it would leave what is `allowed`."""
    drawn, angle = np.zeros(starts.shape, bool), rng.uniform(0, np.pi)
    start = rng.choice(np.argwhere(starts if starts.any() else allowed))
    for way in (1, -1):
        for step in range(STEPS // 2):
            at = np.rint(start + way * step * np.array([np.sin(angle), np.cos(angle)])).astype(int)
            if (at < 0).any() or (at >= drawn.shape).any() or not allowed[*at]:
                break
            drawn[*at] = True
    return ndimage.binary_dilation(drawn) & allowed


def scores(find: Callable[[Case], tuple[np.ndarray, np.ndarray]], cases: list[Case]) -> np.ndarray:
    """The mean overlap and F1. `find` gives a case's foreground and its objects."""
    rows = []
    for case in cases:
        (found, objects), true = find(case), case.truth > 0
        overlap = (found & true).sum() / max((found | true).sum(), 1)
        rows.append((overlap, evaluate_objects(objects, case.truth)["f1"]))
    return np.mean(rows, axis=0)


def model_scores(model: classify.Model, cases: list[Case]) -> np.ndarray:
    def find(case: Case) -> tuple[np.ndarray, np.ndarray]:
        result = model.predict(case.image)
        return result.classes == 1, result.objects(1)

    return scores(find, cases)


def by_scribbles(draw: Draw) -> np.ndarray:
    images = [case.image for case in draw.taught]
    return model_scores(classify.train(images, draw.scribbles), draw.others)


def by_outlines(draw: Draw) -> np.ndarray:
    images, truths = zip(*draw.taught, strict=True)
    return model_scores(classify.train(images, outlines=truths, outlined=True), draw.others)


def best_peer(masks: list[Callable[[Case], np.ndarray]], cases: list[Case]) -> np.ndarray:
    """The scores of the mask and the way to make objects that give the highest F1."""

    def find(found: dict[int, np.ndarray], dip: float | None, case: Case) -> tuple:
        mask = found[id(case)]
        depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), 1)
        seeds = ndimage.label(mask if dip is None else morphology.h_maxima(depth, dip))[0]
        objects = segmentation.watershed(-depth, seeds, mask=mask)
        return mask, objects * (np.bincount(objects.ravel()) >= 20)[objects]

    found = [{id(case): mask(case) for case in cases} for mask in masks]
    ways = product(found, (None, 1.0, 3.0))
    return max((scores(partial(find, *way), cases) for way in ways), key=lambda row: row[1])


def pixel_forest(draw: Draw) -> np.ndarray:
    from sklearn.ensemble import RandomForestClassifier

    def features(case: Case, scaled: bool) -> np.ndarray:
        pixels = np.asarray(case.image.picture.pixels, np.float32)
        low, high = np.percentile(pixels, (1, 99.8)) if scaled else (0, 1)
        found = feature.multiscale_basic_features(
            (pixels - low) / (high - low), sigma_min=1, sigma_max=16, channel_axis=-1
        )
        return found.reshape(-1, found.shape[-1])

    def taught(scaled: bool) -> Callable[[Case], np.ndarray]:
        pairs = zip(draw.taught, draw.scribbles, strict=True)
        known = np.vstack([features(case, scaled)[marks.ravel() > 0] for case, marks in pairs])
        forest = RandomForestClassifier(100, n_jobs=-1, random_state=0)
        forest.fit(known, np.concatenate([marks[marks > 0] for marks in draw.scribbles]))
        return lambda case: forest.predict(features(case, scaled)).reshape(case.truth.shape) == 1

    return best_peer([taught(False), taught(True)], draw.others)


def otsu(draw: Draw) -> np.ndarray:
    def mask(case: Case, bright: bool) -> np.ndarray:
        grey = ndimage.gaussian_filter(np.asarray(case.image.picture.pixels).mean(axis=-1), 1)
        return (grey > filters.threshold_otsu(grey)) == bright

    return best_peer([partial(mask, bright=side) for side in (True, False)], draw.others)


def parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", metavar="FOLDER[:TAUGHT]")
    parser.add_argument("--draws", type=int, default=3, help="of the taught images and the strokes")
    return parser


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--peers", action="store_true", help="add two slow columns")
    arguments = options.parse_args()
    columns = {"Scribbles": by_scribbles, "Outlines": by_outlines}
    if arguments.peers:
        columns |= {"Pixel forest": pixel_forest, "Otsu's threshold": otsu}
    print(f"| Set | Images taught | {' | '.join(columns)} |\n{'|---' * (2 + len(columns))}|")
    for folder in arguments.folders:
        own = list(draws(folder, arguments.draws))
        means = np.mean([[column(draw) for column in columns.values()] for draw in own], axis=0)
        cells = " | ".join(f"{overlap:.3f} / {f1:.3f}" for overlap, f1 in means)
        name = Path(folder).name.partition(":")[0]
        print(f"| `{name}` | {len(own[0].taught)} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
