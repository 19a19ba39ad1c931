"""Contour closure: the best F-measure against the number of solutions (IMSLIC paper, Fig. 15).

    python benchmarks/closure.py FOLDER --output closure.png

FOLDER holds images/ and truth/, with files of the same names; a truth is not 0 on the figure.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

from napari_superpixels import comparison
from napari_superpixels.core import closures, metrics

METHODS = ("imslic", "ssgd", "adaptive", "slic")
SOLUTIONS = range(1, 11)


def best_so_far(case: comparison.Case, method: str, n_segments: int) -> list[float]:
    """The best F among the first 1, 2, ... solutions. No solution scores 0."""
    labels = comparison.suited(method, case).segment(case, n_segments)
    figures = closures(
        case.image,
        labels,
        max(SOLUTIONS),
        channel_axis=case.channel_axis,
        depth=case.depth,
        spacing=case.spacing,
    )
    scores = [metrics.f_measure(figure, list(case.truths)) for figure in figures]
    return [max(scores[:count], default=0) for count in SOLUTIONS]


def plot(means: dict[str, np.ndarray], title: str) -> Figure:
    figure = Figure(figsize=(5.5, 4), layout="constrained")
    axes = figure.add_subplot()
    for (method, values), marker in zip(means.items(), "osD^", strict=True):
        axes.plot(SOLUTIONS, values, marker=marker, ms=4, label=method)
    axes.set(xlabel="Solutions", ylabel="Mean best F-measure", xticks=SOLUTIONS, title=title)
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, default=Path("closure.png"))
    parser.add_argument("--n-segments", type=int, default=100)
    parser.add_argument("--limit", type=int, help="use only the first images")
    args = parser.parse_args()
    if not (args.folder / "truth").is_dir():
        parser.error(f"{args.folder} has no truth/ folder")

    cases = comparison.open_dataset(args.folder, limit=args.limit)
    scores = [
        [best_so_far(case, method, args.n_segments) for method in METHODS]
        for case in tqdm(cases, unit="image", disable=None)
    ]
    means = dict(zip(METHODS, np.mean(scores, axis=0), strict=True))
    title = f"{len(cases)} images, {args.n_segments} superpixels"
    print(f"Mean best F-measure, {title}\n")
    print("| Solutions |", " | ".join(map(str, SOLUTIONS)), "|")
    print("|---" * (len(SOLUTIONS) + 1) + "|")
    for method, values in means.items():
        print(f"| {method} |", " | ".join(f"{value:.3f}" for value in values), "|")
    plot(means, title).savefig(args.output)


if __name__ == "__main__":
    main()
