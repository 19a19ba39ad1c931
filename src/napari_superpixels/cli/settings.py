"""The checked options of ``superpixels segment``."""

import csv
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ..core import METHODS
from ..core.options import tuning_options

Number = TypeVar("Number", int, float)


@dataclass(frozen=True)
class Settings:
    """What is the same for every image of a batch."""

    method: str
    n_segments: int
    tuning: dict[str, Any]
    axes: str | None
    spacing: list[float] | None
    unit: str | None
    maps: dict[str, Path]  # mask, depth and boundaries: files or folders
    seeds: list[list[float]] | None
    convert2lab: bool | None
    channel_weights: list[float] | None
    flow: bool
    tile: list[int] | None
    on_cluster: bool
    workers: int | None
    outlines: bool
    table: bool
    overwrite: bool
    resume: bool

    def record(self, source: Path, maps: dict[str, Path]) -> dict[str, Any]:
        """All that decides an image's labels, as it is stored with them."""
        given = ("axes", "spacing", "unit", "seeds", "convert2lab", "channel_weights", "tile")
        return {
            "method": self.method,
            "n_segments": self.n_segments if self.seeds is None else len(self.seeds),
            **self.tuning,
            **{name: getattr(self, name) for name in given if getattr(self, name) is not None},
            **({} if self.flow else {"flow": False}),
            **{name: str(path.resolve()) for name, path in {"source": source, **maps}.items()},
        }


def check_tuning(method: str, given: dict[str, Any], boundaries: bool) -> dict[str, Any]:
    """All the method's tuning options, checked. Those of other methods are refused."""
    if method not in METHODS:
        raise ValueError(f"--method must be one of {', '.join(METHODS)}, not {method!r}")
    given = {name: value for name, value in given.items() if value is not None}
    for name in [*given, *["boundaries"] * boundaries]:
        owners = [m for m, f in METHODS.items() if name in inspect.signature(f).parameters]
        if method not in owners:
            flag = name.replace("_", "-")
            raise ValueError(f"--{flag} is for --method {' or '.join(owners)}, not {method}")
    return {
        option.name: option.check(given.get(option.name, option.default))
        for option in tuning_options(METHODS[method])
    }


def numbers(text: str | None, kind: Callable[[str], Number], option: str) -> list[Number] | None:
    """The numbers in a list with commas."""
    if text is None:
        return None
    try:
        values = [kind(part) for part in text.split(",")]
    except ValueError:
        values = []
    if not values or not all(0 <= value < math.inf for value in values):
        what = "whole numbers" if kind is int else "numbers"
        raise ValueError(f"{option} must be {what} with commas between, none negative: {text!r}")
    return values


def read_seeds(path: Path) -> list[list[float]]:
    """Points from a CSV file: its columns axis-0, axis-1, ... or, with no header, all of them."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = [(n, row) for n, row in enumerate(csv.reader(file), 1) if "".join(row).strip()]
    header = [name.strip().lower() for name in rows[0][1]] if rows else []
    columns = [header.index(f"axis-{axis}") for axis in range(5) if f"axis-{axis}" in header]
    points = []
    for line, row in rows[bool(columns) :]:
        try:
            points.append([float(row[column]) for column in columns or range(len(header))])
            if len(row) != len(header) or (header[0] == "index" and float(row[0]) < 0):
                raise ValueError
        except (ValueError, IndexError):
            raise ValueError(
                f"--seeds {path}, line {line}: cannot read {','.join(row)[:60]!r}. Give UTF-8 "
                "text with one point a line and commas between its coordinates, under no header "
                "or under napari's: index,axis-0,axis-1"
            ) from None
    if not points:
        raise ValueError(f"--seeds {path} holds no points")
    return points
