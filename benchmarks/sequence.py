"""Superpixels through time: error against single frames, time a frame, and a carried mask.

    python benchmarks/sequence.py FOLDER

FOLDER holds one folder for each video, with images/ and truth/; a truth is not 0 on the object.
Also prints the share of pixels that keep their id in a still and in a panning photograph.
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


def video_row(folder: Path, method: Method, count: int) -> list[str]:
    cases = list(comparison.open_dataset(folder))
    frames, truths = [case.image for case in cases], np.stack([case.truths[0] for case in cases])
    list(core.segment_sequence(frames[:2], count, method))  # compile before anything is timed
    start = time.perf_counter()
    tracked = np.stack(list(core.segment_sequence(frames, count, method)))
    seconds = (time.perf_counter() - start) / len(frames)

    errors, alone = (
        np.array([100 - 100 * core.metrics.asa(*pair) for pair in zip(result, truths, strict=True)])
        for result in (tracked, [method(frame, count) for frame in frames])
    )
    ratios = errors / alone
    carried, objects = carry_annotation(tracked, truths[0], 0) > 0, truths > 0
    overlap = (carried & objects).sum(axis=(1, 2)) / (carried | objects).sum(axis=(1, 2))
    return [
        f"{errors.mean():.2f} ({alone.mean():.2f})",
        f"{ratios[1:6].mean():.2f}, {ratios[-5:].mean():.2f}",
        f"{ratios.max():.2f}",
        f"{(ratios > 1.15).sum()} of {len(frames)}",
        f"{overlap.mean():.2f}, {overlap[-1]:.2f}",
        f"{core.metrics.mean_lifetime(tracked):.1f}",
        f"{seconds:.2f}",
    ]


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
        "| Method | Video | Error (alone) | Ratio: early, late | Worst | Frames over 1.15 "
        "| Mask overlap: mean, last | Lifetime | s a frame |\n" + "|---" * 9 + "|"
    )
    for name, method in core.METHODS.items():
        for video in videos:
            row = video_row(video, method, args.n_segments)
            print("|", " | ".join([name, video.name, *row]), "|", flush=True)
    for name, method in core.METHODS.items():
        still, pan = (ids_kept(method, args.n_segments, step) for step in (0, 5))
        print(f"{name}: ids kept in the worst frame: still {still:.1%}, panning {pan:.1%}")


if __name__ == "__main__":
    main()
