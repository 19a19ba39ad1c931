"""Classes and images with their scribbles, and the model and the objects that follow from them."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..classify import train
from ..classify.classes import MOST_CLASSES
from ..classify.features.prepared import Prepared, prepare
from ..classify.model.model import Model
from ..classify.summary import find_objects, object_table
from ..core.grid.jit import Array
from ..core.progress import Progress, ignore, stage
from ..pipeline import Picture
from ..pipeline.measure import Table, join_frames
from ..pipeline.picture import FrameIndex
from ..pipeline.picture.marks import Mark
from ..tiled.runs import Runs, pack
from .annotated_image import AnnotatedImage
from .classes import FIRST_CLASSES, Class, matched, named, with_class
from .corrections import Correction, Objects, corrected
from .images import source_paths


class Answer(NamedTuple):
    """One frame's objects after its corrections. `table` has a row for each, in their order."""

    frame: FrameIndex
    runs: Runs
    classes: Array
    table: Table
    uncertainty: Array | None  # from 0 to 255; only for the frame that was asked for first

    def labels(self) -> Array:
        return self.runs.unpack()


@dataclass
class _Found:
    runs: Runs  # before any correction
    classes: Array
    corrections: list[Correction] | None = None
    answer: Answer | None = None


class Project:
    """One thread may edit it while others ask for its model or answers, and they take turns.

    Attributes
    ----------
    classes : dict of Class
        By the value that is scribbled.
    base : Model or None
        A model from elsewhere, which the scribbles teach further.
    """

    def __init__(self, base: Model | None = None) -> None:
        self.base = base
        self.classes = FIRST_CLASSES
        if base is not None:
            self.classes = {x: Class(base.names[x], base.colours[x]) for x in base.classes}
            if max(self.classes) > MOST_CLASSES:
                raise ValueError(
                    f"Only a model whose classes are 1 to {MOST_CLASSES} can be opened."
                )
        self.images: list[AnnotatedImage] = []
        self.path: Path | None = None
        self._saved = self.state()
        self._turn = threading.RLock()
        self._taught: tuple[list[Any], Model] | None = None
        self._prepared: dict[tuple[Picture, FrameIndex], Prepared] = {}
        self._asked: tuple[Picture, FrameIndex] | None = None
        self._found_by: tuple[Model, Picture] | None = None
        self._found: dict[FrameIndex, _Found] = {}
        self._uncertainty: dict[FrameIndex, Array] = {}

    def add_class(self) -> int:
        """The value of a new class."""
        self.classes, value = with_class(self.classes)
        return value

    def adopt(self, values: set[int]) -> None:
        """Make a class of each scribbled value that is none yet."""
        for value in sorted(values - set(self.classes)):
            self.classes = with_class(self.classes, value)[0]

    def match_classes(self, marks: Sequence[Mark], chosen: int) -> list[int]:
        """The class for each mark of a file, as `classes.matched` has it."""
        self.classes, values = matched(self.classes, marks, chosen, self.taught_values())
        return values

    def change_class(self, value: int, name: str | None = None, colour: str | None = None) -> None:
        old = self.classes[value]
        name = old.name if name is None else name.strip()
        if not name or named(self.classes, name) not in (None, value):
            raise ValueError("Each class needs a name of its own.")
        self.classes = {**self.classes, value: Class(name, colour or old.colour)}

    def remove_class(self, value: int) -> None:
        """Remove a class, and its scribbles on every image."""
        if len(self.classes) <= 2:
            raise ValueError("Two classes are the fewest. Rename this one, or add another first.")
        if self.base is not None and value in self.base.classes:
            raise ValueError("This class came with the model that was opened, so it stays.")
        for annotated in self.images:
            annotated.erase(value)
        self.classes = {x: own for x, own in self.classes.items() if x != value}

    def taught_values(self) -> set[int]:
        """The classes that have examples. A model takes two."""
        drawn = (annotated.values() for annotated in self.images if not annotated.missing)
        return set(self.base.classes if self.base else ()).union(*drawn)

    def state(self) -> list[Any]:
        """All that is saved. Each part is replaced when it changes."""
        images = [annotated for annotated in self.images if annotated.has_work]
        parts = [
            (annotated.picture, annotated.scribbles, annotated.corrections) for annotated in images
        ]
        return [self.classes, *(part for each in parts for part in each)]

    @property
    def is_saved(self) -> bool:
        return _same(self._saved, self.state())

    def note_saved(self, path: Path, state: list[Any], model: Model | None = None) -> None:
        """The file holds this state. A `model` is what its scribbles teach."""
        self.path, self._saved = path, state
        if model is not None:
            self._taught = self._lessons(), model

    def model(self, progress: Progress = ignore) -> Model:
        """What the scribbles teach. It is taught again only after they have changed."""
        with self._turn:
            lessons = self._lessons()
            if self._taught is None or not _same(self._taught[0], lessons):
                classes, images, scribbles = lessons[0], [], []
                for picture, strokes in zip(lessons[1::2], lessons[2::2], strict=True):
                    images += [self._frame(picture, frame) for frame in strokes]
                    scribbles += [each.as_array(picture.frame_shape) for each in strokes.values()]
                names = {value: own.name for value, own in classes.items()}
                colours = {value: own.colour for value, own in classes.items()}
                model = train(
                    images, scribbles, names=names, colours=colours, model=self.base,
                    progress=progress,
                )  # fmt: skip
                self._taught = lessons, model
            return self._taught[1]

    def get_ready(
        self, annotated: AnnotatedImage, frame: FrameIndex, progress: Progress = ignore
    ) -> None:
        """Describe a frame, and load all that teaching needs, before the first stroke asks."""
        picture = annotated.picture
        marks = np.ones(picture.frame_shape, np.uint8)
        marks[..., picture.frame_shape[-1] // 2 :] = 2
        marks.ravel()[np.arange(marks.size) % max(marks.size // 50, 1) > 0] = 0
        with self._turn, suppress(ValueError):  # any fault of the image is told at the first stroke
            self._ask(picture, frame)
            image = self._frame(picture, frame)
            model = train([image], [marks], progress=progress)
            progress(1)
            classes = model.predict(image).classes
            own = picture.frame(frame)
            _table(model, own, _objects(model, own, classes))

    def answers(
        self, annotated: AnnotatedImage, first: FrameIndex, progress: Progress = ignore
    ) -> Iterator[Answer]:
        """The answer for one frame, and then for every frame in order.

        Numbers go on from frame to frame, so only the second answer for `first` has its own.
        """
        picture, corrections = annotated.picture, annotated.corrections
        with self._turn:
            self._ask(picture, first)
            model = self.model(stage(progress, 0, 0.6))
            soonest = self._answer(model, picture, first, corrections, stage(progress, 0.6, 1))
        yield soonest
        count, frames = 0, picture.frames()
        for done, frame in enumerate(frames if len(frames) > 1 else []):
            part = stage(progress, done / len(frames), (done + 1) / len(frames))
            answer = self._answer(model, picture, frame, corrections, part)
            numbers = np.insert(answer.table["label"] + count, 0, 0).astype(np.int32)
            table = {**answer.table, "label": answer.table["label"] + count}
            yield answer._replace(runs=answer.runs.renumbered(numbers), table=table)
            count += len(answer.classes)

    def table(self, annotated: AnnotatedImage, progress: Progress = ignore) -> Table:
        """A row for each object of each frame, with the columns of a batch's table."""
        picture, frames = annotated.picture, annotated.picture.frames()
        tables = {x.frame: x.table for x in self.answers(annotated, frames[0], progress)}
        table, raw = join_frames(picture, [tables[frame] for frame in frames]), picture.raw
        first = {"file": picture.inputs["source"].name if source_paths(picture) else picture.name}
        if raw is not None and len(raw.series_names) > 1:
            first["series"] = raw.series_names[raw.series]
        return {name: np.full(len(table["unit"]), text) for name, text in first.items()} | table

    def _answer(
        self,
        model: Model,
        picture: Picture,
        frame: FrameIndex,
        corrections: tuple[Correction, ...],
        progress: Progress,
    ) -> Answer:
        with self._turn:
            progress(0)
            if self._found_by != (model, picture):
                self._found_by, self._found, self._uncertainty = (model, picture), {}, {}
            asked, box = self._asked == (picture, frame), tuple((0, n) for n in picture.frame_shape)
            if frame not in self._found or (asked and frame not in self._uncertainty):
                image = self._frame(picture, frame)
                result = model.predict(image, progress=stage(progress, 0, 0.7))
                labels, classes = _objects(model, picture.frame(frame), result.classes)
                self._found[frame] = _Found(pack(labels, box), classes)
                if asked:
                    self._uncertainty = {frame: (255 * result.uncertainty).astype(np.uint8)}
                self._drop_descriptions()
            found, own = self._found[frame], [x for x in corrections if x.frame == frame]
            if found.answer is None or found.corrections != own:
                objects = corrected(Objects(found.runs.unpack(), found.classes), own)
                table = _table(model, picture.frame(frame), objects)
                found.answer = Answer(
                    frame, pack(objects.labels, box), objects.classes, table, None
                )
                found.corrections = own
            return found.answer._replace(uncertainty=self._uncertainty.get(frame))

    def _lessons(self) -> list[Any]:
        pairs = [(x.picture, x.scribbles) for x in self.images if x.scribbles and not x.missing]
        return [self.classes, *(part for pair in pairs for part in pair)]

    def _ask(self, picture: Picture, frame: FrameIndex) -> None:
        self._asked = picture, frame
        self._drop_descriptions()

    def _frame(self, picture: Picture, frame: FrameIndex) -> Prepared:
        if (picture, frame) not in self._prepared:
            self._prepared[picture, frame] = prepare(picture.frame(frame))
        return self._prepared[picture, frame]

    def _drop_descriptions(self) -> None:
        """Keep those of the frames that teach, and of the one in view."""
        wanted = {(x.picture, frame) for x in self.images for frame in x.scribbles} | {self._asked}
        self._prepared = {key: each for key, each in self._prepared.items() if key in wanted}


def _objects(model: Model, frame: Picture, classes: Array) -> Objects:
    labels = find_objects(model, frame, classes)
    own = np.zeros(labels.max() + 1, np.uint8)
    own[labels] = classes
    return Objects(labels, own[1:])


def _table(model: Model, frame: Picture, objects: Objects) -> Table:
    classes = np.insert(objects.classes, 0, 0).take(objects.labels)
    return object_table(model, frame, classes, objects.labels)


def _same(one: list[Any], other: list[Any]) -> bool:
    return list(map(id, one)) == list(map(id, other))
