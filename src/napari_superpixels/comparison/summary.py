"""Average rows of results over images and seeds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import Any

from ..core.metrics import METRICS
from .runs import Row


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
        spreads = {}
        for key in figure_keys(runs):
            samples = [[row[key] for row in seeds] for seeds in images]
            line[key] = fmean(map(fmean, samples))
            deviations = [stdev(sample) for sample in samples if len(sample) > 1]
            spreads[f"{key}_sd"] = fmean(deviations) if deviations else None
        summary.append(line | spreads)
    return summary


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
