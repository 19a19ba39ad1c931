"""Do corrections teach? A simulated user fixes the worst errors on the images that were taught.

    python benchmarks/corrections.py FOLDER[:TAUGHT] ... [--draws N] [--errors N]

The folders and the scribbles are those of accuracy.py. The user deletes what was invented, splits
what was merged, merges what was split, and outlines what was missed, the largest first. The table
has the F1 of the objects on the other images, before and after. Exits 1 if it falls on any set.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from accuracy import Draw, draws, model_scores, parser
from scipy import ndimage, sparse

from napari_superpixels import classify

NOISE = 0.002  # of F1: a fall of less is none


class Fix(NamedTuple):
    pixels: int
    image: int
    found: list[int]  # the objects that it replaces
    true: list[int]  # those that it is meant to give


def errors(image: int, objects: np.ndarray, truth: np.ndarray) -> list[Fix]:
    shared = sparse.coo_array((np.ones(truth.size), (objects.ravel(), truth.ravel()))).toarray()
    found, true = shared.sum(axis=1, keepdims=True), shared.sum(axis=0, keepdims=True)
    matches, holds, lies_in = (2 * shared > x for x in (found + true - shared, true, found))
    fixes = []
    for number in range(1, len(shared)):
        held = np.flatnonzero(holds[number, 1:]) + 1
        if len(held) > 1 or (lies_in[number, 0] and not matches[number, 1:].any()):
            fixes.append(Fix(found[number, 0], image, [number], list(held) * (len(held) > 1)))
    for number in range(1, shared.shape[1]):
        parts = np.flatnonzero(lies_in[1:, number]) + 1
        if len(parts) > 1 or (holds[0, number] and not matches[1:, number].any()):
            fixes.append(Fix(true[0, number], image, list(parts) * (len(parts) > 1), [number]))
    return fixes


def apply(
    fix: Fix, objects: np.ndarray, truth: np.ndarray, outlines: np.ndarray, outlined: np.ndarray
) -> None:
    """The tools move no outer border: only an added object gets its true outline."""
    own = np.isin(objects, fix.found) if fix.found else truth == fix.true[0]
    outlined |= own
    if fix.true:
        nearest = ndimage.distance_transform_edt(~np.isin(truth, fix.true), return_indices=True)[1]
        outlines[own] = truth[tuple(nearest[:, own])]


def before_and_after(draw: Draw, count: int) -> tuple[float, float]:
    images, truths = zip(*draw.taught, strict=True)
    model = classify.train(images, draw.scribbles)
    objects = [model.predict(image).objects(1) for image in images]
    fixes = [fix for i, truth in enumerate(truths) for fix in errors(i, objects[i], truth)]
    outlines = [np.zeros_like(truth) for truth in truths]
    outlined = [np.zeros(truth.shape, bool) for truth in truths]
    for fix in sorted(fixes, reverse=True)[:count]:
        apply(fix, *(each[fix.image] for each in (objects, truths, outlines, outlined)))
    corrected = classify.train(images, draw.scribbles, outlines, outlined)
    return model_scores(model, draw.others)[1], model_scores(corrected, draw.others)[1]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--errors", type=int, default=30, help="how many are fixed")
    arguments = options.parse_args()
    print("| Set | F1 from scribbles | With corrections |\n|---|---|---|")
    falls = []
    for folder in arguments.folders:
        rows = [before_and_after(x, arguments.errors) for x in draws(folder, arguments.draws)]
        before, after = np.mean(rows, axis=0)
        print(
            f"| `{Path(folder).name.partition(':')[0]}` | {before:.3f} | {after:.3f} |", flush=True
        )
        falls.append(after < before - NOISE)
    sys.exit(any(falls))


if __name__ == "__main__":
    main()
