"""Fit the network behind the adaptive method's merge cost, and write its weights into the package.

    python benchmarks/fit_merge_cost.py BSDS500 EDGES

BSDS500 holds images/train and groundTruth/train; no other split is read. EDGES holds a detector's
border probabilities for some of those images, as NAME.png. The scenes of synthetic.py are added.
It takes about a quarter of an hour, and 8 GB of memory.

The method merges each example, and a sample of the contacts that it meets is labelled with the
error that a merge would add. The network is fitted to those. Then all is done again, so that
it learns from the regions that its own merges make. Fits differ with their random
start, so the last is made several times, and the one that merges the examples best is kept.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import synthetic
from PIL import Image
from synthetic import Example
from tqdm import tqdm

from napari_superpixels import comparison
from napari_superpixels.core.grid.pool import Pool
from napari_superpixels.core.methods.adaptive import merge_cost
from napari_superpixels.core.methods.adaptive.cells import oversegment
from napari_superpixels.core.methods.adaptive.halving import enlarge, halve
from napari_superpixels.core.methods.adaptive.merging import merge_rounds
from napari_superpixels.core.methods.call import start_call

ROWS = [
    "output",
    "bias",
    *merge_cost.SETTING_CUES,
    *(f"border's {name}" for name in merge_cost.BORDER_CUES),
    *(f"{which}'s {name}" for which in ("smaller", "larger") for name in merge_cost.REGION_CUES),
]
SCENES = {
    synthetic.fluorescence: 130,
    synthetic.stained: 30,
    synthetic.membranes: 30,
    synthetic.spectra: 60,
}
STARTS = 5
VIEWS = 1, 1, 2  # of each example, in each turn of merging and fitting
CONTACTS_A_ROUND = {2: 800, 3: 1500}  # by dimensions: volumes are few
FOCUS = 2.0  # the dearest contact of a round counts e to this power less than the cheapest
SHORT_BORDER = 0.1  # in 2-D a risk is raised by this power of shortness, for round shapes
STEPS, BATCH, RATE, DECAY = 30_000, 2048, 0.02, 0.01


def examples(bsds: Path, edges: Path, rng: np.random.Generator) -> Iterator[Example]:
    """The photographs, each in several forms, and then the made-up scenes."""
    for case in comparison.open_dataset(bsds, splits=["train"]):
        photo = Example(case.image, list(case.truths), 300, {})
        other_count = photo._replace(n_segments=int(synthetic.between(rng, 100, 1200)))
        change = synthetic.in_grey if rng.random() < 0.6 else synthetic.with_depth
        made = [photo, other_count, change(other_count, rng)]
        if (path := edges / f"{Path(case.name).stem}.png").exists():
            detected = np.asarray(Image.open(path)) / 255
            others = synthetic.other_maps(photo, detected, rng)
            maps = [detected, *(others[i] for i in rng.permutation(len(others))[:4])]
            made += [photo._replace(options={"boundaries": each}) for each in maps]
            made.append(other_count._replace(options={"boundaries": detected}))
        yield from made
    for make, count in SCENES.items():
        for number in range(count):
            scene = make(rng)
            yield scene if number % 4 else synthetic.with_map(scene, rng)


def rounds(
    example: Example, weights: np.ndarray
) -> Iterator[tuple[merge_cost.Cues, list[np.ndarray]]]:
    """Each round's cues, and for each truth the pixels that each region has of each segment.

    The tables are updated in place, so at the end they are those of the last regions.
    """
    call, coarse = halve(start_call(example.image, example.n_segments, **example.options))
    block = int(coarse.block.prod())
    cells = oversegment(call, block)
    pixels = coarse.full.grid.inner(enlarge(coarse, cells).labels).ravel()
    overlaps = []
    for truth in example.truths:
        shape = cells.total + 1, int(truth.max()) + 1
        counts = np.bincount(pixels * shape[1] + truth.ravel(), minlength=np.prod(shape))
        overlaps.append(counts.reshape(shape).astype(np.float32) / block)
    for cues, merges in merge_rounds(call, cells, call.count, block, weights):
        yield cues, overlaps
        for overlap in overlaps:
            np.add.at(overlap, merges[:, 0], overlap[merges[:, 1]])
            overlap[merges[:, 1]] = 0


def merged_error(example: Example, weights: np.ndarray) -> float:
    """1 - ASA after merging."""
    *_, (_, overlaps) = rounds(example, weights)
    return float(np.mean([1 - each.max(axis=1).sum() / each.sum() for each in overlaps]))


def lessons(example: Example, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A row for each sampled contact: its cues, and then its true risk."""
    rows, ndim = [], example.truths[0].ndim
    for cues, overlaps in rounds(example, weights):
        costs = cues.pixels * merge_cost.merge_risks(cues, weights, Pool(1))
        log_sizes = cues.regions[cues.ends[:, 0], merge_cost.REGION_CUES.index("size")]
        # Mistakes matter most for large regions, and among the contacts that are next to merge.
        ranks = np.searchsorted(np.sort(costs), costs) / len(costs)
        odds = np.exp2(log_sizes) * np.exp(-FOCUS * ranks)
        at = rng.choice(len(costs), CONTACTS_A_ROUND[ndim], p=odds / odds.sum())
        small, large = cues.ends[at].T
        added = [o[small].max(1) + o[large].max(1) - (o[small] + o[large]).max(1) for o in overlaps]
        shortness = np.exp2(
            log_sizes[at] / 2 - cues.borders[at, merge_cost.BORDER_CUES.index("length")]
        )
        risks = np.maximum(np.mean(added, axis=0), 0) / cues.pixels[at]
        if ndim == 2:
            risks *= shortness**SHORT_BORDER
        setting = np.tile(cues.setting, (len(at), 1))
        columns = setting, cues.borders[at], cues.regions[small], cues.regions[large]
        rows.append(np.column_stack([*columns, risks]).astype(np.float32))
    return np.concatenate(rows)


def first_weights() -> np.ndarray:
    """A network whose risk is in proportion to the rise in n log det Σ."""
    weights = np.zeros((len(ROWS), merge_cost.HIDDEN), np.float32)
    weights[ROWS.index("border's rise"), :2] = 1, -1
    weights[0, :2] = np.log(2), -np.log(2)
    return weights


def fit(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Weights as `merge_risks` takes them, by Adam on a Poisson loss."""
    rows = rng.permutation(rows)
    inputs, risks = rows[:, :-1], rows[:, -1]
    mean = inputs.mean(axis=0, dtype=float).astype(np.float32)
    sigma = inputs.std(axis=0, dtype=float).astype(np.float32)
    inputs = np.column_stack([np.ones(len(rows), np.float32), (inputs - mean) / sigma])
    weights = rng.normal(0, 0.15, (len(ROWS), merge_cost.HIDDEN)).astype(np.float32)
    momentum, energy = np.zeros((2, *weights.shape), np.float32)
    for step in range(1, STEPS + 1):
        start = rng.integers(len(rows) - BATCH)
        batch = slice(start, start + BATCH)
        hidden = np.maximum(inputs[batch] @ weights[1:], 0)
        guesses = np.exp(np.minimum(hidden @ weights[0] + merge_cost.USUAL_LOG_RISK, 1))
        errors = (guesses - risks[batch]) / BATCH
        back = errors[:, None] * weights[0] * (hidden > 0)
        gradient = np.vstack([errors @ hidden, inputs[batch].T @ back])
        momentum += 0.1 * (gradient - momentum)
        energy += 0.01 * (gradient**2 - energy)
        change = momentum / (np.sqrt(energy / (1 - 0.99**step)) + 1e-8) + DECAY * weights
        weights -= RATE * (1 - step / STEPS) * change
    weights[2:] /= sigma[:, None]
    weights[1] -= mean @ weights[2:]
    return weights


def write(weights: np.ndarray, path: Path) -> None:
    lines = ["# Written by benchmarks/fit_merge_cost.py. A column for each hidden unit."]
    for name, row in zip(ROWS, weights, strict=True):
        lines.append(",".join([name, *(f"{weight:.4f}" for weight in row)]))
    path.write_text("\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bsds500", type=Path)
    parser.add_argument("edges", type=Path)
    parser.add_argument("--output", type=Path, default=merge_cost.WEIGHTS_FILE)
    given = parser.parse_args()
    rng, weights = np.random.default_rng(0), first_weights()
    taught = list(tqdm(examples(given.bsds500, given.edges, rng), "examples"))
    for turn, views in enumerate(VIEWS, 1):
        turned = (synthetic.turned(example, view) for view in range(views) for example in taught)
        progress = tqdm(turned, f"merging, {turn} of {len(VIEWS)}", views * len(taught))
        rows = np.concatenate([lessons(each, weights, rng) for each in progress])
        weights = fit(rows, rng)

    def mean_log_error(candidate: np.ndarray) -> float:
        return np.mean([np.log(merged_error(each, candidate) + 0.005) for each in taught])

    candidates = [weights, *(fit(rows, rng) for _ in range(STARTS - 1))]
    write(min(tqdm(candidates, "choosing"), key=mean_log_error), given.output)


if __name__ == "__main__":
    main()
