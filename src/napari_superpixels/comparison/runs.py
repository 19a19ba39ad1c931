"""Run contenders over images and counts; time and score each result, and average the scores."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from statistics import fmean, stdev
from time import perf_counter
from typing import Any, NamedTuple

from ..core.metrics import METRICS, TOLERANCE, evaluate
from ..core.progress import Progress, reporter, stage
from ..core.typing import Array
from .cases import Case, blame
from .contenders import Contender

MAX_SCALE = 16

Row = dict[str, Any]


class Run(NamedTuple):
    """One result.

    `row` holds ``method``, ``image``, ``scale``, ``pixels``, ``n_segments`` (asked for), ``seed``,
    ``seconds``, and all that `evaluate` returns, ``count`` (returned) among it.
    """

    row: Row
    labels: Array


@dataclass(frozen=True)
class Plan:
    """What to run on each image. Its length is the number of runs an image.

    Attributes
    ----------
    contenders : sequence of Contender
    counts : sequence of int
        The values of ``n_segments``.
    seeds : int, optional
        Repeat each of our methods with ``rng`` from 0 to ``seeds - 1``.
    scales : sequence of float
        Resize each image by each of these factors.
    """

    contenders: Sequence[Contender]
    counts: Sequence[int]
    seeds: int | None = None
    scales: Sequence[float] = (1.0,)

    def __post_init__(self) -> None:
        if not self.contenders:
            raise ValueError("contenders is empty; choose at least one method")
        if not len(self.counts) or not all(map(_is_count, self.counts)):
            raise ValueError(f"counts must be whole numbers, 1 or more, not {self.counts}")
        if self.seeds is not None and not _is_count(self.seeds):
            raise ValueError(f"seeds must be a whole number, 1 or more, not {self.seeds}")
        if not len(self.scales) or not all(0 < scale <= MAX_SCALE for scale in self.scales):
            raise ValueError(f"scales must be above 0 and at most {MAX_SCALE}, not {self.scales}")

    def __len__(self) -> int:
        return len(self.scales) * len(self.steps())

    def steps(self) -> list[tuple[Contender, int, int | None]]:
        """Contender, count and seed. Contenders take turns, so that load affects them alike."""
        return [
            (contender, int(count), seed)
            for count in self.counts
            for contender in self.contenders
            for seed in (range(self.seeds) if self.seeds and contender.takes_seed else [None])
        ]


def compare(
    cases: Iterable[Case], plan: Plan, *, progress: Progress | None = None
) -> Iterator[Run]:
    """Carry out `plan` on each case, yielding each run as it finishes.

    A contender's first run on each kind of image is made twice and timed the second time, so
    that ``seconds`` leaves out compilation and imports. `progress` is called with the fraction
    of the current case that is done; raise from it, or stop iterating, to cancel.
    """
    report = reporter(progress)
    warm: set[Hashable] = set()
    for original in cases:
        done = 0
        for scale in plan.scales:
            case = original.resized(scale)
            kind = case.image.dtype, len(case.shape), case.channels_last.shape[-1]
            for contender, count, seed in plan.steps():
                within = stage(report, done / len(plan), (done + 1) / len(plan))
                within(0)
                done += 1
                with blame(f"{contender.name} on {case.name}"):
                    if (key := (contender.name, kind, case.depth is None)) not in warm:
                        contender.segment(case, count, seed, within)
                        warm.add(key)
                    start = perf_counter()
                    labels = contender.segment(case, count, seed, within)
                    seconds = perf_counter() - start
                    scores = score(labels, case)
                row = {
                    "method": contender.name,
                    "image": case.name,
                    "scale": scale,
                    "pixels": math.prod(case.shape),
                    "n_segments": count,
                    "seed": seed,
                    "seconds": seconds,
                }
                yield Run(row | scores, labels)


def score(
    labels: Array, case: Case, *, background: int | None = 0, tolerance: int = TOLERANCE
) -> dict[str, float]:
    """All the scores that a case allows. Its image may have no channels."""
    return evaluate(
        labels,
        list(case.truths) or None,
        case.image if case.image.size else None,
        channel_axis=case.channel_axis,
        spacing=case.spacing,
        tolerance=tolerance,
        mask=case.scored,
        background=background,
    )


def summarise(rows: Sequence[Row]) -> list[Row]:
    """One row for each ``method``, ``scale`` and ``n_segments``.

    Each figure is the mean over images of its mean over seeds. ``<key>_sd`` is the mean over
    images of its standard deviation over seeds, as in the IMSLIC paper; None for a single seed.
    """
    summary = []
    for (method, scale, n_segments), runs in group(rows, "method", "scale", "n_segments").items():
        images = group(runs, "image").values()
        line = {"method": method, "scale": scale, "n_segments": n_segments, "images": len(images)}
        line["pixels"] = fmean(seeds[0]["pixels"] for seeds in images)
        line |= mean_figures(runs)
        for key in figure_keys(runs):
            spreads = [stdev(row[key] for row in seeds) for seeds in images if len(seeds) > 1]
            line[f"{key}_sd"] = fmean(spreads) if spreads else None
        summary.append(line)
    return summary


def mean_figures(rows: Sequence[Row]) -> dict[str, float]:
    """Each figure's mean over images, of its mean over the rows of one image."""
    images = group(rows, "image").values()
    return {
        key: fmean(fmean(row[key] for row in repeats) for repeats in images)
        for key in figure_keys(rows)
    }


def figure_keys(rows: Sequence[Row]) -> list[str]:
    """The measured figures that every row holds."""
    return [key for key in (*METRICS, "seconds") if all(key in row for row in rows)]


def as_columns(rows: Sequence[Row]) -> dict[str, list[Any]]:
    """Rows as columns for `write_csv`, with None where a row has no value."""
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: [row.get(key) for row in rows] for key in keys}


def group(rows: Iterable[Row], *keys: str) -> dict[tuple[Any, ...], list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return groups


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and int(value) >= 1
