"""A model's file: a zip of JSON and NumPy arrays, with no pickle. Nothing in it is trusted."""

import io
import json
import math
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ...core.grid.jit import Array
from ...files.atomic import StrPath, atomic_output
from ..features.description import feature_count
from ..features.spec import FeatureSpec
from .learner import Examples, Learner
from .model import Model
from .taught_objects import Coverage, Scribbled
from .training import METHOD, MOST_CLASSES, check_looks

FORMAT = "napari-superpixels model"
VERSION = 1
SUFFIX = ".spmodel"
MOST_BYTES = 2**30  # unpacked

_HEADER = "model.json"
# Each array's type and axes. Axes of one name have one length.
_ARRAYS = {
    "examples/features": ("<f4", "examples features"),
    "examples/classes": ("<i8", "examples"),
    "examples/pixels": ("<i8", "examples"),
    "learner/roots": ("<i4", "trees"),
    "learner/columns": ("<i4", "nodes"),
    "learner/thresholds": ("<f4", "nodes"),
    "learner/children": ("<i4", "nodes two"),
    "learner/votes": ("<f4", "nodes classes"),
    "learner/centre": ("<f4", "features"),
    "learner/spread": ("<f4", "features"),
    "learner/slopes": ("<f4", "features classes"),
    "learner/offsets": ("<f4", "classes"),
    "coverage/classes": ("<i8", "surveyed"),
    "coverage/shares": ("<f8", "surveyed"),
    "coverage/wholeness": ("<f8", "surveyed"),
    "scribbled/classes": ("<i8", "objects"),
    "scribbled/areas": ("<f8", "objects"),
    "scribbled/bulks": ("<f8", "objects"),
}
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
    OSError,
    ArithmeticError,
)


def save(model: Model, path: StrPath, overwrite: bool) -> None:
    """The same model always gives the same bytes."""
    if overwrite and Path(path).is_file() and Path(path).stat().st_size and not is_model(path):
        raise FileExistsError(f"{path} exists and is no model; choose another name")
    header = {
        "format": FORMAT,
        "version": VERSION,
        "classes": [
            {"value": value, "name": model.names[value], "colour": model.colours[value]}
            for value in model.classes
        ],
        "background": model.background,
        "plan": asdict(model.spec),
        "clarity": [value if value < math.inf else None for value in model.clarity.tolist()],
    }
    with atomic_output(path, overwrite) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1))
        for name, (dtype, _) in _ARRAYS.items():
            part, column = name.split("/")
            data = io.BytesIO()
            np.save(data, np.ascontiguousarray(getattr(getattr(model, part), column), dtype))
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), data.getvalue(), zipfile.ZIP_DEFLATED)


def is_model(path: StrPath) -> bool:
    """Whether a file looks like a model, of any version. A project, which holds more, is none."""
    try:
        with zipfile.ZipFile(path) as archive:
            return [name for name in archive.namelist() if name.endswith(".json")] == [_HEADER]
    except _DAMAGE:
        return False


def load(path: StrPath) -> Model:
    """Read what `Model.save` wrote. Raises ValueError if the file is anything else, or damaged."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                unpacked = sum(entry.file_size for entry in archive.infolist())
                _require(unpacked <= MOST_BYTES, f"it unpacks to over {MOST_BYTES >> 20} MB")
                header = json.loads(archive.read(_HEADER))
                _require(header["format"] == FORMAT, "it is of another format")
                if header["version"] == VERSION:
                    return _model(header, archive)
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is not a superpixels model, or is damaged: {error}"
            ) from error
    raise ValueError(
        f"{path} is a model of format {header['version']!r}, and this version of "
        f"napari-superpixels reads format {VERSION}: upgrade it"
    )


def _model(header: dict[str, Any], archive: zipfile.ZipFile) -> Model:
    spec = _plan(header["plan"])
    names = {entry["value"]: entry["name"] for entry in header["classes"]}
    colours = {entry["value"]: entry["colour"] for entry in header["classes"]}
    check_looks(names, colours)
    whole = all(
        type(value) is int and 0 < value < 2**31 for value in [*names, header["background"]]
    )
    _require(
        whole and 2 <= len(names) <= MOST_CLASSES and header["background"] in names, "bad classes"
    )
    clarity = np.array([math.inf if value is None else value for value in header["clarity"]], float)
    _require(
        clarity.shape == (len(spec.channels) + spec.depth,) and (clarity > 0).all(), "bad clarity"
    )

    features = feature_count(len(spec.channels), spec.colour, spec.depth, spec.ndim)
    lengths = {"two": 2, "classes": len(names), "features": features}
    arrays = [_array(archive, name, lengths) for name in _ARRAYS]
    examples, learner = Examples(*arrays[:3]), Learner(*arrays[3:12])
    coverage, scribbled = Coverage(*arrays[12:15]), Scribbled(*arrays[15:])
    _check_trees(learner, features)
    _require(set(examples.classes.tolist()) == set(names), "its examples are of other classes")
    positive = (examples.pixels, learner.spread, coverage.shares, scribbled.areas)
    _require(all((values > 0).all() for values in positive), "a size is not positive")
    return Model(
        names, colours, header["background"], spec, clarity, examples, learner, coverage, scribbled
    )


def _plan(entries: dict[str, Any]) -> FeatureSpec:
    spec = FeatureSpec(**{**entries, "channels": tuple(entries["channels"])})
    METHOD.check(spec.method)
    texts = all(isinstance(text, str) for text in (*spec.channels, spec.unit or ""))
    _require(texts and len(set(spec.channels)) == len(spec.channels) > 0, "bad channels")
    _require(type(spec.colour) is type(spec.depth) is bool and type(spec.ndim) is int, "bad spec")
    _require(spec.ndim in (2, 3) and (len(spec.channels) == 3 or not spec.colour), "bad spec")
    pixel = 1 if spec.pixel_size is None else spec.pixel_size
    _require(pixel > 0 and 0.01 <= spec.grain / pixel <= 1000, "bad region size")
    return spec


def _array(archive: zipfile.ZipFile, name: str, lengths: dict[str, int]) -> Array:
    """Its header is checked against its bytes, so that it cannot ask for more memory than they."""
    dtype, axes = _ARRAYS[name]
    data = io.BytesIO(archive.read(f"{name}.npy"))
    _require(np.lib.format.read_magic(data) == (1, 0), f"{name} is of another version")
    shape, fortran, stored = np.lib.format.read_array_header_1_0(data)
    _require(stored == np.dtype(dtype) and not fortran, f"{name} is of another type")
    array = np.frombuffer(data.read(), dtype).reshape(shape).copy()
    wanted = tuple(lengths.setdefault(x, n) for x, n in zip(axes.split(), array.shape, strict=True))
    _require(array.shape == wanted, f"{name} has the wrong shape")
    _require((np.abs(array) < 1e18).all(), f"{name} is not finite")
    return array


def _check_trees(learner: Learner, features: int) -> None:
    """The kernel checks no index. Each child comes after its parent, so every walk ends."""
    roots, columns, children = learner.roots, learner.columns, learner.children
    forks = np.flatnonzero(columns >= 0)
    ascending = len(roots) and roots[0] == 0 and (roots[1:] > roots[:-1]).all()
    _require(ascending and roots[-1] < len(columns), "a tree starts nowhere")
    _require((columns < features).all(), "a tree tests a feature that there is not")
    onward = (children[forks] > forks[:, None]) & (children[forks] < len(columns))
    _require(onward.all(), "a branch leads nowhere")
    _require(((learner.votes >= 0) & (learner.votes <= 1)).all(), "a vote is out of range")


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
