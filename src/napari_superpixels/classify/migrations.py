"""Brings a stored model of an older format to today's. The rest of the code knows only that."""

import hashlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..core.typing import Array
from ..files.archive import Archive
from ..pipeline.picture.reading import ReadingDefaults
from .learn.joins import ROUGH_RULES
from .learn.taught_objects import ALONE, Coverage, TaughtObjects
from .normalise.spec import FeatureSpec
from .stored_arrays import TABLES, axis_lengths, columns_of, rules_array

VERSION = 3
USE = "use.json"


class StoredModel(NamedTuple):
    """What a model's file holds, but for its corrections and the models that it counts with."""

    header: dict[str, Any]
    arrays: dict[str, Array]
    use: dict[str, Any]


def digest_of_entries(contents: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(contents)).hexdigest()[:32]


def upgraded(archive: Archive, header: dict[str, Any], spec: FeatureSpec) -> StoredModel:
    """The model in a zip of any format, as today's would hold it."""
    end = archive.names.index(USE) if header["version"] > 1 else len(archive.names)
    names = [name for name in archive.names[:end] if name.endswith(".npy")]
    arrays = {name[:-4]: archive.array(name[:-4]) for name in names}
    stored = StoredModel(header, arrays, archive.json(USE) if header["version"] > 1 else {})
    if header["version"] == 1:
        _from_first(stored)
    if header["version"] < VERSION:
        # The results that it made bear this digest.
        digest = digest_of_entries(map(archive.read, ["model.json", *names]))
        stored.use["digest"] = stored.use["digest"] or digest
        _add_missing_columns(stored, spec)
        _from_second(stored, spec)
    return stored


def _from_first(stored: StoredModel) -> None:
    """Format 1 knew the sizes of scribbled objects, and nothing about how it is used."""
    arrays = stored.arrays
    arrays |= {f"objects/{name}": arrays[f"scribbled/{name}"] for name in ("classes", "areas")}
    arrays["objects/layers"] = np.full(len(arrays["objects/classes"]), ALONE, np.int64)
    stored.use.update(software_version="0.2.0", digest=None, lessons=[], corrected={})
    stored.use.update(precedent=ReadingDefaults().as_plain(), assay={"count": []})


def _from_second(stored: StoredModel, spec: FeatureSpec) -> None:
    """Format 2 had no networks, so the model is a rough one until it is taught further."""
    header, arrays = stored.header, stored.arrays
    header.update(networks=0, pixel_share=0.0, generosity=_generosity(arrays))
    stored.use["quality"] = None
    objects = TaughtObjects(*map(arrays.__getitem__, columns_of(TaughtObjects)))
    coverage = Coverage(*map(arrays.__getitem__, columns_of(Coverage)))
    values = sorted({entry["value"] for entry in header["classes"]} - {header["background"]})
    groups = objects.groups(values)
    rules = [objects.rules(group, coverage, spec.ndim, ROUGH_RULES) for group in groups]
    arrays["split_rules"] = rules_array(rules)


def _generosity(arrays: dict[str, Array]) -> float:
    """Format 2 kept pixels near the borders of outlines. This shift gets the most of them right."""
    if not len(arrays.get("borders/cases/plain", ())):
        return 0.0
    margins, answers = arrays["borders/cases/plain"], arrays["borders/cases/answers"]
    shifts = np.linspace(-0.2, 0.2, 9)
    return float(min(shifts, key=lambda shift: np.sum((margins + shift > 0) != answers)))


def _add_missing_columns(stored: StoredModel, spec: FeatureSpec) -> None:
    """A new column holds zeros, and a new table has no rows."""
    lengths = axis_lengths(spec, len(stored.header["classes"]))
    for kind in TABLES:
        columns = columns_of(kind)
        lengths["rows"] = len(stored.arrays.get(next(iter(columns)), ()))
        for name, form in columns.items():
            if name not in stored.arrays:
                dtype, *axes = form.split()
                stored.arrays[name] = np.zeros([lengths[axis] for axis in axes], dtype)
