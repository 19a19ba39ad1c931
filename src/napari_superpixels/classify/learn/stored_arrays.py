"""A model's tables as named arrays, and back. What is read is checked, as kernels check nothing."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from ...core.typing import Array
from ...files.archive import Archive, require
from ..features.appearance import Measures
from ..features.brightness import Brightness
from ..features.description import MOST_FILTERED, close_looks, feature_count
from ..features.exposure import ChannelExposure, as_columns
from ..features.spec import FeatureSpec
from .classifier import Classifier
from .doubt import TaughtMeasures, TaughtRegions
from .evidence import QUESTIONS, Cases, Evidence
from .examples import Examples
from .forest import Forest
from .learner import Learner, Line
from .taught_objects import ALONE, Coverage, TaughtObjects

_KEYS = {"keys": "<i8 rows"}
# For each table of a classifier: its folder in the file, and each column's type and axes.
# Axes of one name have one length; `rows` only within a table.
_TABLES = {
    "examples": (
        "examples",
        {
            "features": "<f4 rows features",
            "classes": "<i8 rows",
            "pixels": "<i8 rows",
            "outlined": "|b1 rows",
            **_KEYS,
        },
    ),
    "learner.forest": (
        "learner",
        {
            "roots": "<i4 trees",
            "columns": "<i4 rows",
            "thresholds": "<f4 rows",
            "children": "<i4 rows two",
            "votes": "<f4 rows classes",
        },
    ),
    "learner.line": (
        "learner",
        {
            "centre": "<f4 features",
            "spread": "<f4 features",
            "slopes": "<f4 features classes",
            "offsets": "<f4 classes",
        },
    ),
    "coverage": ("coverage", {"classes": "<i8 rows", "shares": "<f8 rows", **_KEYS}),
    "taught_objects": (
        "objects",
        {
            "classes": "<i8 rows",
            "areas": "<f8 rows",
            "contrasts": "<f8 rows",
            "layers": "<i8 rows",
            **_KEYS,
        },
    ),
    "light.taught": (
        "brightness",
        {
            "frames": "<i8 rows",
            "classes": "<i8 rows",
            "exposures": "<f8 rows channels exposure",
            **dict.fromkeys(("levels", "noises", "rejected", "faint"), "<f8 rows channels"),
        },
    ),
    "taught_measures": ("frames", {"measures": "<f8 rows measures guides", **_KEYS}),
    "taught_regions": ("regions", {"looks": "<f4 rows looks", **_KEYS}),
}
for _question in QUESTIONS:
    _TABLES[_question] = _question, {"weights": f"<f4 classes {_question}+1"}
    _TABLES[f"{_question}.cases"] = (
        f"{_question}/cases",
        {
            "classes": "<i8 rows",
            "plain": "<f4 rows",
            "measures": f"<f4 rows {_question}",
            "answers": "|b1 rows",
            "weights": "<f4 rows",
            **_KEYS,
        },
    )

# The arrays of format 1, in the order of its file.
FIRST_ARRAYS = (
    *(f"examples/{name}" for name in Examples._fields[:3]),
    *(f"learner/{name}" for name in (*Forest._fields, *Line._fields)),
    *(f"coverage/{name}" for name in ("classes", "shares", "wholeness")),
    *(f"scribbled/{name}" for name in ("classes", "areas", "bulks")),
)


def arrays_of(classifier: Classifier) -> dict[str, Array]:
    """By their names in the file."""
    return {
        f"{folder}/{name}": np.asarray(attrgetter(f"{table}.{name}")(classifier), form[:3])
        for table, (folder, columns) in _TABLES.items()
        for name, form in columns.items()
    }


def read_tables(
    archive: Archive, version: int, spec: FeatureSpec, classes: list[int]
) -> tuple[dict[str, Any], Brightness]:
    """The tables among a classifier's fields, and the brightness for its `Light`."""
    lengths = {
        "two": 2,
        "classes": len(classes),
        "features": feature_count(spec),
        "channels": len(spec.channels) + spec.depth,
        "exposure": len(ChannelExposure._fields),
        "measures": len(Measures._fields),
        "guides": min(len(spec.channels) + spec.depth, MOST_FILTERED),
        "looks": close_looks(np.zeros((0, feature_count(spec))), spec).shape[1],
    }
    for question, (measures, _) in QUESTIONS.items():
        lengths |= {question: measures, f"{question}+1": measures + 1}
    added = _added_since_first(archive, lengths) if version == 1 else {}

    def read(table: str) -> list[Array]:
        (folder, columns), own = _TABLES[table], dict(lengths)
        names = {f"{folder}/{name}": form for name, form in columns.items()}
        return [
            _checked(name, added[name] if name in added else archive.array(name), form, own)
            for name, form in names.items()
        ]

    examples, coverage = Examples(*read("examples")), Coverage(*read("coverage"))
    forest, line = Forest(*read("learner.forest")), Line(*read("learner.line"))
    objects, brightness = TaughtObjects(*read("taught_objects")), Brightness(*read("light.taught"))
    _check_trees(forest, lengths["features"])
    require(set(examples.classes.tolist()) == set(classes), "its examples are of other classes")
    seen = as_columns(brightness.exposures)
    sizes = examples.pixels, line.spread, coverage.shares, objects.areas, seen.span, seen.noise
    require(all((values > 0).all() for values in sizes), "a size is not positive")
    tables = {
        "examples": examples,
        "learner": Learner(forest, line),
        "coverage": coverage,
        "taught_objects": objects,
        "taught_measures": TaughtMeasures(*read("taught_measures")),
        "taught_regions": TaughtRegions(*read("taught_regions")),
        **{x: Evidence(Cases(*read(f"{x}.cases")), *read(x)) for x in QUESTIONS},
    }
    return tables, brightness


def _added_since_first(archive: Archive, lengths: Mapping[str, int]) -> dict[str, Array]:
    """The arrays that format 1 lacks: zeros, and no rows in a table that is new."""
    added = {f"objects/{x}": archive.array(f"scribbled/{x}") for x in ("classes", "areas")}
    rows = {x: len(archive.array(f"{x}/classes")) for x in ("examples", "coverage")}
    rows["objects"] = len(added["objects/classes"])
    added["objects/layers"] = np.full(rows["objects"], ALONE, np.int64)
    for folder, columns in _TABLES.values():
        own = {**lengths, "rows": rows.get(folder, 0)}
        for name, form in columns.items():
            if f"{folder}/{name}" not in (*FIRST_ARRAYS, *added):
                dtype, *axes = form.split()
                added[f"{folder}/{name}"] = np.zeros([own[axis] for axis in axes], dtype)
    return added


def _checked(name: str, array: Array, form: str, lengths: dict[str, int]) -> Array:
    dtype, *axes = form.split()
    require(array.dtype == np.dtype(dtype), f"{name} is of another type")
    wanted = tuple(lengths.setdefault(x, n) for x, n in zip(axes, array.shape, strict=True))
    require(array.shape == wanted, f"{name} has the wrong shape")
    require(np.isfinite(array).all(), f"{name} is not finite")
    return array


def _check_trees(forest: Forest, features: int) -> None:
    """Each child comes after its parent, so every walk ends."""
    roots, columns, children = forest.roots, forest.columns, forest.children
    forks = np.flatnonzero(columns >= 0)
    ascending = len(roots) and roots[0] == 0 and (roots[1:] > roots[:-1]).all()
    require(ascending and roots[-1] < len(columns), "a tree starts nowhere")
    require((columns < features).all(), "a tree tests a feature that there is not")
    onward = (children[forks] > forks[:, None]) & (children[forks] < len(columns))
    require(onward.all(), "a branch leads nowhere")
    require(((forest.votes >= 0) & (forest.votes <= 1)).all(), "a vote is out of range")
