"""A model's tables as named arrays, and back. What is read is checked, as kernels check nothing."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.typing import Array
from ..files.archive import require
from .doubt import TaughtMeasures, TaughtRegions
from .features.appearance import Measures
from .features.guides import MOST_GUIDES
from .features.pixels import pixel_feature_count
from .features.regions import close_looks, feature_count
from .learn.examples import RegionExamples
from .learn.forest import Forest
from .learn.joins import FINE_SETTINGS, JoinCases, Trials
from .learn.network import Network, layer_widths
from .learn.pixels import PixelExamples, context_count
from .learn.regions import LogisticRegression, RegionLearner
from .learn.taught_objects import Coverage, TaughtObjects
from .normalise.brightness import Brightness
from .normalise.exposure import ChannelExposure, as_columns
from .normalise.spec import FeatureSpec
from .objects.splitting import JoinWeights, SplitRules

if TYPE_CHECKING:
    from .model import Model

_WHOLE, _FLAG, _REAL = "<i8 rows", "|b1 rows", "<f8 rows"
_PLAIN_RULES = SplitRules._fields.index("joins")
_BY_CHANNEL = "<f8 rows channels"
# For each table: its folder in the file, and the type and the axes of each of its columns.
# Axes of one name have one length; `rows` only within a table.
TABLES: dict[Any, tuple[str, list[str]]] = {
    RegionExamples: ("examples", ["<f4 rows features", _WHOLE, _WHOLE, _FLAG, _WHOLE]),
    Forest: ("learner", ["<i4 trees", "<i4 rows", "<f4 rows", "<i4 rows two", "<f4 rows classes"]),
    LogisticRegression: (
        "learner",
        ["<f4 features", "<f4 features", "<f4 features classes", "<f4 classes"],
    ),
    Coverage: ("coverage", [_WHOLE, _REAL, _WHOLE]),
    TaughtObjects: ("objects", [_WHOLE, _REAL, _REAL, _WHOLE, _WHOLE]),
    Brightness: ("brightness", [_WHOLE, _WHOLE, f"{_BY_CHANNEL} exposure", *[_BY_CHANNEL] * 4]),
    TaughtMeasures: ("frames", ["<f8 rows measures guides", _WHOLE]),
    TaughtRegions: ("regions", ["<f4 rows looks", _WHOLE]),
    PixelExamples: ("pixels", ["<f2 rows pixel_features", _WHOLE, "<f4 rows", _FLAG, _WHOLE]),
    Trials: ("trials", [_WHOLE, "<f8 rows settings", _WHOLE]),
    JoinCases: ("pairs", [_WHOLE, "<f8 rows join_measures", _FLAG, _REAL, _WHOLE]),
}


def arrays_of(model: "Model") -> dict[str, Array]:
    """By their names in the file."""
    tables: list[Any] = [model.region_examples, *model.region_learner, model.coverage]
    tables += [model.taught_objects, model.light.taught, model.taught_measures]
    tables += [model.taught_regions, model.pixel_examples, model.trials, model.join_cases]
    arrays = {"split_rules": rules_array(model.split_rules)}
    for table in tables:
        for (name, form), column in zip(columns_of(type(table)).items(), table, strict=True):
            arrays[name] = np.asarray(column, form[:3])
    for number, network in enumerate(model.networks):
        arrays |= {f"network-{number}/{name}": x for name, x in network._asdict().items()}
    return arrays


def rules_array(split_rules: Sequence[SplitRules]) -> Array:
    return np.array([(*rules[:_PLAIN_RULES], *rules.joins) for rules in split_rules], "<f8")


def columns_of(kind: Any) -> dict[str, str]:
    """The name in the file, and the form, of each column of a table."""
    folder, forms = TABLES[kind]
    return {f"{folder}/{name}": form for name, form in zip(kind._fields, forms, strict=True)}


def axis_lengths(spec: FeatureSpec, classes: int) -> dict[str, int]:
    channels = len(spec.channels) + spec.depth
    return {
        "two": 2,
        "classes": classes,
        "features": feature_count(spec),
        "channels": channels,
        "exposure": len(ChannelExposure._fields),
        "measures": len(Measures._fields),
        "guides": min(channels, MOST_GUIDES),
        "looks": close_looks(np.zeros((0, feature_count(spec))), spec).shape[1],
        "pixel_features": pixel_feature_count(spec) + context_count(spec.ndim),
        "settings": len(FINE_SETTINGS),
        "join_measures": len(JoinWeights._fields),
    }


def read_tables(
    array: Callable[[str], Array], header: dict[str, Any], spec: FeatureSpec, classes: list[int]
) -> tuple[dict[str, Any], Brightness]:
    """The tables among a model's fields, and the brightness for its `Light`."""
    lengths = axis_lengths(spec, len(classes))

    def read(kind: Any) -> Any:
        of_table = dict(lengths)
        return kind(*(_checked(array, *column, of_table) for column in columns_of(kind).items()))

    examples, coverage, objects = read(RegionExamples), read(Coverage), read(TaughtObjects)
    forest, regression, brightness = read(Forest), read(LogisticRegression), read(Brightness)
    _check_trees(forest, lengths["features"])
    require(set(examples.classes.tolist()) == set(classes), "its examples are of other classes")
    exposures = as_columns(brightness.exposures)
    sizes = [examples.pixels, regression.spread, coverage.shares, objects.areas]
    sizes += exposures.span, exposures.noise
    require(all((values > 0).all() for values in sizes), "a size is not positive")

    groups = len(objects.groups(set(classes) - {header["background"]}))
    rules = _checked(
        array, "split_rules", f"<f8 {groups} {_PLAIN_RULES + len(JoinWeights._fields)}", {}
    )
    require((rules[:, :_PLAIN_RULES] >= 0).all(), "a rule for splitting is out of range")
    require(header["networks"] in (0, 2) and 0 <= header["pixel_share"] <= 1, "bad networks")
    require(abs(header["generosity"]) < 1, "bad generosity")
    inputs = pixel_feature_count(spec), lengths["pixel_features"]
    networks = (_network(array, i, inputs[i], 1 + groups) for i in range(header["networks"]))
    tables = {
        "region_examples": examples,
        "region_learner": RegionLearner(forest, regression),
        "coverage": coverage,
        "taught_objects": objects,
        "taught_measures": read(TaughtMeasures),
        "taught_regions": read(TaughtRegions),
        "pixel_examples": read(PixelExamples),
        "trials": read(Trials),
        "join_cases": read(JoinCases),
        "networks": tuple(networks),
        "pixel_share": float(header["pixel_share"]),
        "generosity": float(header["generosity"]),
        "split_rules": tuple(
            SplitRules._make([*row[:_PLAIN_RULES], JoinWeights(*row[_PLAIN_RULES:])])
            for row in rules.tolist()
        ),
    }
    return tables, brightness


def _network(array: Callable[[str], Array], number: int, inputs: int, outputs: int) -> Network:
    forms = [f"<f4 {inputs}"] * 2
    forms += [f"<f4 {a + 1} {b}" for a, b in pairwise(layer_widths(inputs, outputs))]
    names = (f"network-{number}/{name}" for name in Network._fields)
    network = Network(*(_checked(array, *x, {}) for x in zip(names, forms, strict=True)))
    require((network.spread > 0).all(), "a size is not positive")
    return network


def _checked(array: Callable[[str], Array], name: str, form: str, lengths: dict[str, int]) -> Array:
    """An axis of the form is a number, or a name. A new name is added to the `lengths`."""
    values, (dtype, *axes) = array(name), form.split()
    require(values.dtype == np.dtype(dtype), f"{name} is of another type")
    for axis, length in zip(axes, values.shape, strict=True):
        wanted = int(axis) if axis.isdigit() else lengths.setdefault(axis, length)
        require(length == wanted, f"{name} has the wrong shape")
    require(np.isfinite(values).all(), f"{name} is not finite")
    return values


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
