"""A project's file: the zip of its model, with more entries. So what reads a model reads it too."""

import os
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..classify import Model
from ..classify.classes import MOST_CLASSES, check_looks
from ..classify.corrections import checked_index, read_corrections, store_corrections
from ..classify.storing import entries_of, read_assay, read_model, store_assay
from ..files.archive import Archive, array_entries, header_entry, open_archive, require, zipped
from ..files.atomic import StrPath, atomic_output
from ..pipeline import Picture
from .annotated_image import AnnotatedImage, Strokes
from .classes import Class, looks
from .images import MOST_BYTES_INSIDE, StoredPicture, find_picture, relative_path, store_picture
from .migrations import VERSION, upgraded
from .project import LastBatch, Project

SUFFIX = ".spproj"

_ARRAYS, _BASE = "project.npz", "base.spmodel"
_MOST_ARRAY_BYTES = 4 * MOST_BYTES_INSIDE
_stored = weakref.WeakKeyDictionary[Picture, StoredPicture]()


def save_project(project: Project, path: StrPath, shown: AnnotatedImage | None = None) -> None:
    """Write the project, in place of any file there. It will open on the image `shown`."""
    state, entries = project.state(), {}
    _stored.clear()  # files may have changed
    with suppress(ValueError):  # the scribbles teach nothing yet, but they are worth keeping
        entries = entries_of(project.model())
    write_work(project, Path(path), shown, entries)
    project.note_saved(Path(path), state)


def write_work(
    project: Project,
    path: Path,
    shown: AnnotatedImage | None,
    model: Mapping[str, bytes] | None = None,
) -> None:
    """Write all that the user made, with or without the entries of the `model` that it teaches."""
    images = [image for image in project.images if image.has_work or image is shown]
    assay, entries = store_assay(project.assay, "project")
    arrays, described = dict[str, Any](), []
    folder, batch = path.resolve().parent, project.batch
    for number, image in enumerate(images):
        if not image.missing and image.picture not in _stored:
            _stored[image.picture] = store_picture(image.picture)
        stored, scribbles = image.missing or _stored[image.picture], image.scribbles
        of_image = dict(stored.arrays)
        for i, strokes in enumerate(scribbles.values()):
            of_image |= {f"places-{i}": strokes.places, f"marks-{i}": strokes.marks}
        arrays |= {f"{number}-{name}": array for name, array in of_image.items()}
        corrections, outlines = store_corrections(image.corrections, f"image-{number}")
        entries |= outlines
        picture = stored.placed(folder)
        described.append(
            {"picture": picture, "scribbled_frames": list(scribbles), "corrections": corrections}
        )
    header = {
        "classes": [{"value": value, **look._asdict()} for value, look in project.classes.items()],
        "shown": images.index(shown) if shown in images else 0,
        "images": described,
        "assay": assay,
        "channels": project.channels,
        "pattern": project.pattern,
        "batch": batch and [place and relative_path(place.resolve(), folder) for place in batch],
    }
    entries |= header_entry("project", VERSION, header)
    entries[_ARRAYS] = zipped(array_entries(arrays), _MOST_ARRAY_BYTES)
    if project.base is not None:
        entries[_BASE] = zipped(entries_of(project.base))
    content = zipped({**(model or {}), **entries})
    with atomic_output(path, overwrite=True) as draft:
        draft.write_bytes(content)


def load_project(path: StrPath) -> tuple[Project, AnnotatedImage | None]:
    """A saved project, with the image that was on show; or a new project that has this model.

    Raises ValueError if the file is neither, or damaged. An image whose file is not found, or has
    changed, is `missing`, and keeps its work.
    """
    path = Path(path)
    with open_archive(path, "project or model") as archive:
        if "project.json" not in archive.names:
            return Project(read_model(archive, Model)), None
        folder = path.resolve().parent
        header = upgraded(archive.header("project", VERSION), folder)
        project = _project(header, archive, folder)
        # An earlier version's model is taught again, and so gets the present behaviour.
        is_lost = any(image.missing for image in project.images)
        has_model = "model.json" in archive.names and (header["version"] == VERSION or is_lost)
        project.note_saved(path, project.state(), read_model(archive, Model) if has_model else None)
        return project, project.images[header["shown"]] if project.images else None


def _project(header: dict[str, Any], archive: Archive, folder: Path) -> Project:
    project = Project(read_model(archive.inner(_BASE), Model) if _BASE in archive.names else None)
    project.classes = {x["value"]: Class(x["name"], x["colour"]) for x in header["classes"]}
    values = list(project.classes)
    require(all(type(x) is int and 0 < x <= MOST_CLASSES for x in values), "bad classes")
    require(len(values) >= 2, "too few classes")
    check_looks(*looks(project.classes))
    project.assay = read_assay(header["assay"], archive, Model)
    project.channels = header["channels"] and tuple(map(str, header["channels"]))
    project.pattern = header["pattern"] and str(header["pattern"])
    if header["batch"]:
        paths = [name and Path(os.path.normpath(folder / name)) for name in header["batch"]]
        project.batch = LastBatch(*paths)
    stored = archive.inner(_ARRAYS, _MOST_ARRAY_BYTES)
    for number, entry in enumerate(header["images"]):
        names = [x.removesuffix(".npy") for x in stored.names if x.startswith(f"{number}-")]
        arrays = {name.partition("-")[2]: stored.array(name) for name in names}
        image = _image(entry, arrays, folder)
        shapes = image.picture.shape[: -len(image.picture.space)], image.picture.frame_shape
        image.corrections = read_corrections(
            entry["corrections"], archive, f"image-{number}", *shapes
        )
        require(image.values() | image.outlined_values() <= set(values), "a mark has no class")
        project.images.append(image)
    return project


def _image(entry: dict[str, Any], arrays: Mapping[str, Any], folder: Path) -> AnnotatedImage:
    picture, missing = find_picture(entry["picture"], arrays, folder)
    image, scribbles, size = AnnotatedImage(picture), {}, np.prod(picture.frame_shape)
    for i, frame in enumerate(entry["scribbled_frames"]):
        places, marks = arrays[f"places-{i}"], arrays[f"marks-{i}"]
        whole = places.dtype.kind == "i" and marks.dtype == np.uint8
        require(whole and places.shape == marks.shape == (len(marks),), "bad scribbles")
        require(0 <= places.min() <= places.max() < size, "a scribble is off its image")
        index = checked_index(frame, picture.shape[: -len(picture.space)])
        scribbles[index] = Strokes(places, marks)
    image.scribbles, image.missing = scribbles, missing
    return image
