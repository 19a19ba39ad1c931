"""A model's file: a zip of JSON and NumPy arrays, with no pickle. Nothing in it is trusted."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..assay import Assay
from ..core.typing import Array
from ..files.archive import (
    Archive,
    Refusal,
    array_entries,
    header_entry,
    open_archive,
    require,
    zipped,
)
from ..files.atomic import StrPath, atomic_output, check_output
from ..files.record import plain
from ..pipeline.picture.reading import ReadingDefaults
from .classes import MOST_CLASSES, check_looks
from .corrections import CorrectedImage, read_corrections, store_corrections
from .lessons import Lesson
from .migrations import USE, VERSION, digest_of_entries, upgraded
from .normalise.light import Light
from .normalise.spec import METHOD, FeatureSpec
from .quality import Quality
from .stored_arrays import arrays_of, read_tables

if TYPE_CHECKING:
    from .model import Model

SUFFIX = ".spmodel"


def save(model: "Model", path: StrPath, overwrite: bool) -> None:
    """The same model always gives the same bytes."""
    check_model_output(path, overwrite)
    with atomic_output(path, overwrite) as draft:
        draft.write_bytes(zipped(entries_of(model)))


def check_model_output(path: StrPath, overwrite: bool) -> None:
    """Raise what saving a model there would raise. Only an earlier model is ever replaced."""
    path = Path(path)
    if path.is_dir() or (path.is_file() and path.stat().st_size and not is_model(path)):
        raise FileExistsError(f"{path} exists and is no model; choose another name")
    check_output(path, overwrite)


def is_model(path: StrPath) -> bool:
    """Whether a file looks like a model, of any version. A project, which holds more, is none."""
    try:
        with open_archive(path, "model") as archive:
            return "model.json" in archive.names and "project.json" not in archive.names
    except (ValueError, OSError):
        return False


def entries_of(model: "Model") -> dict[str, bytes]:
    """All that a model's zip holds: what it has learnt, and how it is used."""
    (assay, entries), corrected = store_assay(model.assay, "model"), {}
    for key, (shape, corrections) in model.corrections.items():
        described, outlines = store_corrections(corrections, f"corrections-{key}")
        corrected[key], entries = {"shape": shape, "corrections": described}, entries | outlines
    use = {
        "software_version": model.software_version,
        "digest": model.inherited_digest,
        "quality": model.quality and model.quality._asdict(),
        "lessons": [lesson._asdict() for lesson in model.lessons],
        "precedent": model.reading_defaults.as_plain(),
        "assay": assay,
        "corrected": corrected,
    }
    return _learnt_entries(model) | {USE: json.dumps(plain(use), indent=1).encode()} | entries


def store_assay(assay: Assay, name: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    """An assay in plain values, and the zip's entries for the models that it counts with."""
    count, entries = list(assay.count), {}
    for i, counted in enumerate(assay.count):
        if not isinstance(counted, str):
            count[i] = {"model": f"{name}-count-{i}{SUFFIX}"}
            entries[count[i]["model"]] = zipped(entries_of(counted))
    return {**vars(assay), "count": count}, entries


def read_assay(stored: dict[str, Any], archive: Archive, make: Callable[..., "Model"]) -> Assay:
    """The inverse of `store_assay`. `make` is the class of models."""
    count = [
        x if isinstance(x, str) else read_model(archive.inner(x["model"]), make)
        for x in stored["count"]
    ]
    return Assay(**{**stored, "count": count})


def digest_of(model: "Model") -> str:
    """A digest of what a model has learnt, which is the same in memory and from its file."""
    return model.inherited_digest or digest_of_entries(_learnt_entries(model).values())


def read_model(archive: Archive, make: Callable[..., "Model"]) -> "Model":
    """The model in an open zip. `make` is its class."""
    if "model.json" not in archive.names and "project.json" in archive.names:
        raise Refusal(
            f"{archive.title} is a project that has learnt nothing yet: open it in Find objects, "
            "and scribble on at least two classes"
        )
    header = archive.header("model", VERSION)
    spec = _plan(header["plan"])
    header, arrays, use = upgraded(archive, header, spec)
    learnt = _learnt_fields(header, arrays, spec)
    ndim, corrections = spec.ndim, {}
    for key, entry in use["corrected"].items():
        shape, name = tuple(entry["shape"]), f"corrections-{key}"
        found = read_corrections(entry["corrections"], archive, name, shape[:-ndim], shape[-ndim:])
        corrections[key] = CorrectedImage(shape, found)
    return make(
        **learnt,
        software_version=str(use["software_version"]),
        inherited_digest=use["digest"] and str(use["digest"]),
        quality=use["quality"] and _quality(use["quality"], learnt["names"]),
        lessons=tuple(map(_lesson, use["lessons"])),
        reading_defaults=ReadingDefaults.from_plain(use["precedent"]),
        assay=read_assay(use["assay"], archive, make),
        corrections=corrections,
    )


def _lesson(entry: dict[str, Any]) -> Lesson:
    counts = int(entry["scribbled"]), int(entry["outlined"])
    return Lesson(str(entry["name"]), *counts, tuple(map(str, entry["fingerprints"])))


def _quality(entry: dict[str, Any], names: dict[int, str]) -> Quality:
    require(entry["value"] in names, "its quality is of another class")
    overlap = None if entry["overlap"] is None else float(entry["overlap"])
    return Quality(overlap, entry["value"], bool(entry["outlined"]))


def _learnt_entries(model: "Model") -> dict[str, bytes]:
    header = {
        "classes": [
            {"value": value, "name": model.names[value], "colour": model.colours[value]}
            for value in model.classes
        ],
        "background": model.background,
        "plan": asdict(model.spec),
        "networks": len(model.networks),
        "pixel_share": model.pixel_share,
        "generosity": model.generosity,
        "clarity": [value if value < math.inf else None for value in model.light.clarity.tolist()],
    }
    return header_entry("model", VERSION, header) | array_entries(arrays_of(model))


def _learnt_fields(
    header: dict[str, Any], arrays: dict[str, Array], spec: FeatureSpec
) -> dict[str, Any]:
    names = {entry["value"]: entry["name"] for entry in header["classes"]}
    colours = {entry["value"]: entry["colour"] for entry in header["classes"]}
    check_looks(names, colours)
    whole = all(
        type(value) is int and 0 < value < 2**31 for value in [*names, header["background"]]
    )
    require(
        whole and 2 <= len(names) <= MOST_CLASSES and header["background"] in names, "bad classes"
    )
    clarity = np.array([math.inf if value is None else value for value in header["clarity"]], float)
    require(
        clarity.shape == (len(spec.channels) + spec.depth,) and (clarity > 0).all(), "bad clarity"
    )

    tables, taught = read_tables(arrays.__getitem__, header, spec, list(names))
    background = header["background"]
    light = Light(clarity, taught, background, spec.colour, spec.depth)
    return tables | {
        "names": names,
        "colours": colours,
        "background": background,
        "spec": spec,
        "light": light,
    }


def _plan(entries: dict[str, Any]) -> FeatureSpec:
    spec = FeatureSpec(**{**entries, "channels": tuple(entries["channels"])})
    METHOD.check(spec.method)
    texts = all(isinstance(text, str) for text in (*spec.channels, spec.unit or ""))
    require(texts and len(set(spec.channels)) == len(spec.channels) > 0, "bad channels")
    require(type(spec.colour) is type(spec.depth) is bool and type(spec.ndim) is int, "bad spec")
    require(spec.ndim in (2, 3) and (len(spec.channels) == 3 or not spec.colour), "bad spec")
    pixel = 1 if spec.pixel_size is None else spec.pixel_size
    require(pixel > 0 and 0.01 <= spec.grain / pixel <= 1000, "bad region size")
    return spec
