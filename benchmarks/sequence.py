"""Superpixels through time: error against single frames, time a frame, and a carried mask.

    python benchmarks/sequence.py FOLDER

FOLDER holds one folder for each video, with images/ and truth/; a truth is not 0 on the object.
Scores are means over the videos, but for the ids kept in a still and in a panning photograph.
"""

import argparse
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
from skimage import data

from napari_superpixels import comparison, core
from napari_superpixels.core.regions import carry_annotation

Method = Callable[..., np.ndarray]


def video_scores(folder: Path, method: Method, count: int) -> list[float]:
    cases = list(comparison.open_dataset(folder))
    frames, truths = [case.image for case in cases], np.stack([case.truths[0] for case in cases])
    list(core.segment_sequence(frames[:2], count, method))  # compile before anything is timed
    start = time.perf_counter()
    tracked = np.stack(list(core.segment_sequence(frames, count, method)))
    seconds = (time.perf_counter() - start) / len(frames)

    error, alone = (
        np.mean([100 - 100 * core.metrics.asa(*pair) for pair in zip(result, truths, strict=True)])
        for result in (tracked, [method(frame, count) for frame in frames])
    )
    carried, objects = carry_annotation(tracked, truths[0], 0) > 0, truths > 0
    overlap = (carried & objects).sum(axis=(1, 2)) / (carried | objects).sum(axis=(1, 2))
    return [error, alone, overlap.mean(), overlap[-1], core.metrics.mean_lifetime(tracked), seconds]


def ids_kept(method: Method, count: int, step: int) -> float:
    """The lowest share, over ten frames of a noisy photograph that moves `step` pixels each."""
    rng, photo = np.random.default_rng(0), data.coffee()
    frames = (
        photo[:, t * step : t * step + 500] + rng.normal(0, 5, (400, 500, 3)) for t in range(10)
    )
    pairs = pairwise(core.segment_sequence(frames, count, method))
    return min((before[:, step:] == after[:, : 500 - step]).mean() for before, after in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--n-segments", type=int, default=300)
    args = parser.parse_args()
    videos = sorted(path.parent for path in args.folder.glob("*/truth"))
    if not videos:
        parser.error(f"no folder in {args.folder} has a truth/ folder")

    print(
        "| Method | Error % (alone) | Overlap (last frame) | Lifetime in frames "
        "| Ids kept: still, panning | Seconds a frame |\n" + "|---" * 6 + "|"
    )
    for name, method in core.METHODS.items():
        scores = [video_scores(video, method, args.n_segments) for video in videos]
        error, alone, overlap, last, lifetime, seconds = np.mean(scores, axis=0)
        still, pan = (ids_kept(method, args.n_segments, step) for step in (0, 5))
        print(
            f"| `{name}` | {error:.2f} ({alone:.2f}) | {overlap:.2f} ({last:.2f}) | {lifetime:.1f} "
            f"| {still:.1%}, {pan:.1%} | {seconds:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
