"""A project's file: the zip of its model, with two more entries. It holds no pickle.

So whatever reads a model reads a project as its model.
"""

import io
import json
import tempfile
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..classify import is_model, load
from ..classify.classes import MOST_CLASSES, check_looks
from ..files.archive import MOST_BYTES
from ..files.atomic import StrPath, atomic_output
from ..pipeline import Picture
from .annotated_image import AnnotatedImage, Strokes
from .classes import Class
from .corrections import DELETE, MERGE, SPLIT, Correction
from .images import find_picture, store_picture
from .project import Project

FORMAT = "napari-superpixels project"
VERSION = 1
SUFFIX = ".spproj"

_HEADER, _ARRAYS, _BASE = "project.json", "project.npz", "base.spmodel"
_POINTS = {MERGE: 2, SPLIT: 2, DELETE: 1}


def save_project(project: Project, path: StrPath, shown: AnnotatedImage | None = None) -> None:
    """Write the project, in place of any file there. It will open on the image `shown`."""
    path, state = Path(path), project.state()
    images = [annotated for annotated in project.images if annotated.has_work or annotated is shown]
    arrays: dict[str, Any] = {}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "classes": [{"value": x, **own._asdict()} for x, own in project.classes.items()],
        "shown": images.index(shown) if shown in images else 0,
        "images": [_entry(x, path.resolve().parent, arrays, i) for i, x in enumerate(images)],
    }
    packed = io.BytesIO()
    np.savez_compressed(packed, allow_pickle=False, **arrays)
    if packed.tell() > MOST_BYTES * 0.9:
        raise ValueError("The images that have no file are too large: save them as files first.")
    with atomic_output(path, overwrite=True) as draft:
        base = None
        if project.base is not None:
            project.base.save(draft)
            base = draft.read_bytes()
            draft.unlink()
        with suppress(ValueError):  # the scribbles teach nothing yet, but they are worth keeping
            project.model().save(draft)
        with zipfile.ZipFile(draft, "a") as archive:
            archive.writestr(_HEADER, json.dumps(header, indent=1))
            archive.writestr(_ARRAYS, packed.getvalue())
            if base is not None:
                archive.writestr(_BASE, base)
    project.note_saved(path, state)


def load_project(path: StrPath) -> tuple[Project, AnnotatedImage | None]:
    """A saved project, with the image that was on show; or a new project that has this model.

    Raises ValueError if the file is neither, or damaged. An image whose file is not found is
    `missing`, and keeps its work.
    """
    path = Path(path)
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                names = archive.namelist()
                if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
                    raise ValueError("it is too large")
                if _HEADER not in names and is_model(path):
                    return Project(load(path)), None
                header = json.loads(archive.read(_HEADER))
                _require(header["format"] == FORMAT, "it is of another format")
                if header["version"] == VERSION:
                    return _project(header, archive, path)
        except Exception as error:  # zip, zlib, JSON and NumPy each raise their own kinds
            raise ValueError(
                f"{path.name} is not a superpixels project or model, or is damaged: {error}"
            ) from error
    raise ValueError(
        f"{path.name} is a project of format {header['version']!r}, and this version of "
        f"napari-superpixels reads format {VERSION}: upgrade it"
    )


def _entry(
    annotated: AnnotatedImage, folder: Path, arrays: dict[str, Any], number: int
) -> dict[str, Any]:
    picture, record = annotated.picture, annotated.missing
    record, own = (record, picture.maps()) if record else store_picture(picture, folder)
    scribbles = annotated.scribbles
    for i, strokes in enumerate(scribbles.values()):
        own |= {f"places-{i}": strokes.places, f"marks-{i}": strokes.marks}
    arrays |= {f"{number}-{name}": array for name, array in own.items()}
    corrections = [correction._asdict() for correction in annotated.corrections]
    return {"picture": record, "scribbled_frames": list(scribbles), "corrections": corrections}


def _project(
    header: dict[str, Any], archive: zipfile.ZipFile, path: Path
) -> tuple[Project, AnnotatedImage | None]:
    base = None
    if _BASE in archive.namelist():
        with tempfile.TemporaryDirectory() as folder:
            base = load(archive.extract(_BASE, folder))
    project = Project(base)
    project.classes = {x["value"]: Class(x["name"], x["colour"]) for x in header["classes"]}
    values = list(project.classes)
    _require(all(type(x) is int and 0 < x <= MOST_CLASSES for x in values), "bad classes")
    _require(len(values) >= 2, "too few classes")
    check_looks(*({x: own[i] for x, own in project.classes.items()} for i in (0, 1)))
    with np.load(io.BytesIO(archive.read(_ARRAYS)), allow_pickle=False) as stored:
        for number, entry in enumerate(header["images"]):
            names = [name for name in stored if name.startswith(f"{number}-")]
            arrays = {name.partition("-")[2]: stored[name] for name in names}
            project.images.append(_annotated_image(entry, arrays, path.resolve().parent))
    _require(all(x.values() <= set(values) for x in project.images), "a scribble has no class")
    model = None
    with suppress(ValueError):  # without one, the scribbles teach it again
        model = load(path)
    project.note_saved(path, project.state(), model)
    return project, project.images[header["shown"]] if project.images else None


def _annotated_image(
    entry: dict[str, Any], arrays: Mapping[str, Any], folder: Path
) -> AnnotatedImage:
    picture, missing = find_picture(entry["picture"], arrays, folder)
    annotated = AnnotatedImage(picture)
    annotated.missing, size = entry["picture"] if missing else None, np.prod(picture.frame_shape)
    scribbles = {}
    for i, frame in enumerate(entry["scribbled_frames"]):
        places, marks = arrays[f"places-{i}"], arrays[f"marks-{i}"]
        whole = places.dtype.kind == "i" and marks.dtype == np.uint8
        _require(whole and places.shape == marks.shape == (len(marks),), "bad scribbles")
        _require(0 <= places.min() <= places.max() < size, "a scribble is off its image")
        scribbles[_index(frame, picture.shape[: -len(picture.space)])] = Strokes(places, marks)
    annotated.scribbles = scribbles
    annotated.corrections = tuple(_correction(picture, **each) for each in entry["corrections"])
    return annotated


def _correction(picture: Picture, action: str, frame: Any, points: Any, cut: Any) -> Correction:
    ndim = len(picture.space)
    _require(len(points) == _POINTS[action], "bad correction")
    _require(len(cut) == (ndim + 1) * (action == SPLIT), "bad cut")
    places = tuple(_index(point, picture.frame_shape) for point in points)
    return Correction(action, _index(frame, picture.shape[:-ndim]), places, tuple(map(float, cut)))


def _index(entries: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    pairs = zip(entries, shape, strict=True)
    _require(all(type(at) is int and 0 <= at < n for at, n in pairs), "a place is off its image")
    return tuple(entries)


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
