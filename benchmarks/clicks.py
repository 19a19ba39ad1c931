"""A mask from a few clicks: how many a simulated user needs for an overlap of 0.9.

    python benchmarks/clicks.py FOLDER

FOLDER holds images/ and truth/, with files of the same names; a truth is not 0 on the figure.
The user clicks once deep in the figure and once deep in the background, and then each time on the
superpixel whose correction gains most pixels. The overlap is intersection over union.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy import ndimage

from napari_superpixels import comparison
from napari_superpixels.core import regions

OVERLAP, MOST_CLICKS = 0.9, 100
FIGURE, BACKGROUND = 1, 2


def clicks_needed(case: comparison.Case, labels: np.ndarray) -> tuple[float, list[float]]:
    """The clicks, infinite if too many, and the seconds that each took to spread."""
    figure = case.truths[0] != 0
    graph = regions.similarity_graph(
        labels, case.image, channel_axis=case.channel_axis, depth=case.depth, spacing=case.spacing
    )
    lead = np.bincount(labels.ravel(), np.where(figure, 1, -1).ravel())
    wanted = np.where(lead > 0, FIGURE, BACKGROUND)[labels]
    marks, seconds = np.zeros(labels.shape, np.uint8), []
    clicked = [deepest_label(labels, figure), deepest_label(labels, ~figure)]
    while len(clicked) <= MOST_CLICKS:
        np.copyto(marks, wanted, where=np.isin(labels, clicked), casting="unsafe")
        start = time.perf_counter()
        classes = regions.spread_classes(graph, marks)
        seconds.append(time.perf_counter() - start)
        mask = classes == FIGURE
        if (mask & figure).sum() >= OVERLAP * (mask | figure).sum():
            return len(clicked), seconds
        wrong = np.unique(labels[classes != wanted])
        if not len(wrong):
            break
        clicked.append(wrong[np.abs(lead[wrong]).argmax()])
    return np.inf, seconds


def deepest_label(labels: np.ndarray, mask: np.ndarray) -> int:
    depths = ndimage.distance_transform_edt(np.pad(mask, 1))
    return np.pad(labels, 1).flat[depths.argmax()]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", default=["adaptive", "imslic", "slic"])
    parser.add_argument("--n-segments", type=int, default=300)
    args = parser.parse_args()

    cases = comparison.open_dataset(args.folder)
    print("| Superpixels | Median clicks | Within 20 clicks | Median ms a click |")
    print("|---|---|---|---|")
    for method in args.methods:
        clicks, seconds = [], []
        for case in cases:
            labels = comparison.suited(method, case).segment(case, args.n_segments)
            count, times = clicks_needed(case, labels)
            clicks.append(count)
            seconds += times
        within = f"{np.count_nonzero(np.less_equal(clicks, 20))} of {len(clicks)}"
        print(f"| {method} | {np.median(clicks):g} | {within} | {1000 * np.median(seconds):.0f} |")


if __name__ == "__main__":
    main()
