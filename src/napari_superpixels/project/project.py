"""Classes and images with their scribbles, and the model and the objects that follow from them."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..assay import Assay
from ..assay.measuring import as_written, with_calls
from ..classify import Model, Prepared, train
from ..classify.analysis import Analysis
from ..classify.classes import MOST_CLASSES
from ..classify.corrections import CorrectedImage, as_examples
from ..core.progress import Progress, ignore, stage
from ..files.marks import Mark
from ..pipeline import Picture
from ..pipeline.measure import join_frames
from ..pipeline.picture import FrameIndex
from ..pipeline.picture.opening import pattern_values
from ..pipeline.picture.reading import ReadingDefaults
from .annotated_image import AnnotatedImage
from .answers import Answer, FrameWork
from .classes import FIRST_CLASSES, Class, looks, matched, named, with_class
from .images import fingerprint, source_paths, with_new_names


class LastBatch(NamedTuple):
    """The folders of a batch: of its images, its results and any depth maps."""

    folder: Path
    output: Path
    depth: Path | None = None


class Project:
    """One thread may edit it while others ask for its model or answers, and they take turns.

    Attributes
    ----------
    classes : dict of Class
        By the value that is scribbled.
    base : Model or None
        A model from elsewhere, which the scribbles teach further.
    assay : Assay
        What to measure.
    channels : tuple of str or None
        Those to learn from, if not all.
    pattern : str or None
        For the names in a folder, where the images were not read by one.
    batch : LastBatch or None
        The one to review.
    """

    def __init__(self, base: Model | None = None) -> None:
        self.base = base
        self.classes = FIRST_CLASSES
        self.assay = base.assay if base else Assay()
        self.channels: tuple[str, ...] | None = None
        self.pattern: str | None = None
        self.batch: LastBatch | None = None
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
        self._work: dict[tuple[Picture, FrameIndex], FrameWork] = {}
        self._in_view: tuple[Picture, FrameIndex] | None = None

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
        self.assay = self.assay.with_class_name(old.name, name)

    def rename_channels(self, names: Mapping[str, str]) -> None:
        """Give channels new names in every image, and in the rule."""
        for image in self.images:
            image.picture = with_new_names(image.picture, names)
        self.channels = self.channels and tuple(names.get(name, name) for name in self.channels)
        self.assay = self.assay.with_channel_names(names)

    def add_channels(self, image: AnnotatedImage, picture: Picture, before: Sequence[int]) -> None:
        """Take an image's picture with more channels. Those at the places `before` teach on."""
        picture = self.with_known_names(picture)
        if self.channels is None and not picture.colour:
            self.channels = tuple(picture.channel_names[place] for place in before)
        image.reread(picture)

    def with_known_names(self, picture: Picture) -> Picture:
        """A new picture, with the names that were given to such channels of the others."""
        readings = [self.reading_defaults().reading, *(x.picture.reading for x in self.images)]
        names = next((x.channels for x in readings if x and x.channels), {})
        return with_new_names(picture, names)

    def remove_class(self, value: int) -> None:
        """Remove a class, and its scribbles on every image."""
        if len(self.classes) <= 2:
            raise ValueError("Two classes are the fewest. Rename this one, or add another first.")
        if self.base is not None and value in self.base.classes:
            raise ValueError("This class came with the model that was opened, so it stays.")
        for annotated in self.images:
            annotated.erase(value)
        self.assay = self.assay.with_class_name(self.classes[value].name, None)
        self.classes = {x: kept for x, kept in self.classes.items() if x != value}

    def taught_values(self) -> set[int]:
        """The classes that have examples. A model takes two."""
        images = [image for image in self.images if not image.missing]
        taught = set(self.base.classes if self.base else ()).union(*(x.values() for x in images))
        outlined = set().union(*(image.outlined_values() for image in images))
        around = named(self.classes, FIRST_CLASSES[2].name)  # outlines show it too
        return taught | outlined | ({around} if outlined and around else set())

    def state(self) -> list[Any]:
        """All that is saved. Each part is replaced when it changes."""
        return [self.assay, self.pattern, self.batch, *self._lessons(with_missing=True)]

    @property
    def is_saved(self) -> bool:
        return is_same_state(self._saved, self.state())

    def note_saved(self, path: Path, state: list[Any], model: Model | None = None) -> None:
        """The file holds this state. A `model` is what its scribbles teach."""
        self.path, self._saved = path, state
        if model is not None:
            self._taught = self._lessons(), model

    def note_unsaved(self) -> None:
        """No file of the user's holds it."""
        self.path, self._saved = None, []

    def model(self, progress: Progress = ignore) -> Model:
        """The model, with all that a batch needs to give what the panel shows."""
        learnt, images = self._learnt(progress), [x for x in self.images if not x.missing]
        corrected = {
            fingerprint(x.picture): CorrectedImage(x.picture.shape, x.corrections)
            for x in images
            if x.corrections
        }
        corrections = {**(self.base.corrections if self.base else {}), **corrected}
        return replace(
            learnt,
            assay=self.assay,
            reading_defaults=self.reading_defaults(),
            corrections=corrections,
        )

    def quality_text(self) -> str:
        """How well the marks were learnt; "" until that is known."""
        return self._taught[1].quality_text if self._taught and self._is_learnt() else ""

    def reading_defaults(self) -> ReadingDefaults:
        """How to read a folder's images: as that with the most channels which was worked on."""
        defaults = self.base.reading_defaults if self.base else ReadingDefaults()
        pictures = [x.picture for x in self.images if x.has_work and not x.missing]
        if examples := [picture for picture in pictures if picture.reading or picture.zoom]:
            defaults = ReadingDefaults.of(max(examples, key=lambda x: len(x.channel_names)))
        reading = replace(defaults.reading, pattern=self.pattern or defaults.reading.pattern)
        return replace(defaults, reading=reading)

    def get_ready(
        self, image: AnnotatedImage, frame: FrameIndex, progress: Progress = ignore
    ) -> None:
        """Describe a frame, and load all that teaching needs, before the first stroke asks."""
        picture = image.picture
        marks = np.ones(picture.frame_shape, np.uint8)
        marks[..., picture.frame_shape[-1] // 2 :] = 2
        marks.ravel()[np.arange(marks.size) % max(marks.size // 50, 1) > 0] = 0
        with self._turn, suppress(ValueError):  # any fault of the image is told at the first stroke
            self._look_at(picture, frame)
            prepared = self._prepared(picture, frame)
            model = train([prepared], [marks], rough=True, progress=progress)
            self._work[picture, frame].answer(
                Analysis.of(model, Assay()), prepared, (), False, progress
            )

    def answers(
        self,
        image: AnnotatedImage,
        first: FrameIndex,
        progress: Progress = ignore,
        early: bool = False,
    ) -> Iterator[Answer]:
        """The answer for one frame, and then for every frame in order.

        With `early`, a rough answer for that frame comes before all, if the marks have changed.
        Numbers go on from frame to frame, so only the last answer for `first` has its own.
        """
        picture, corrections = image.picture, image.corrections
        if self.base is not None and self.base.corrections:
            corrections = (*self.base.corrections_of(fingerprint(picture)), *corrections)

        def answer(model: Model, frame: FrameIndex, report: Progress) -> Answer:
            analysis = Analysis.of(model, _for_classes(self.assay, model))
            with self._turn:
                report(0)
                prepared = self._prepared(picture, frame)
                is_in_view = self._in_view == (picture, frame)
                found = self._work[picture, frame].answer(
                    analysis, prepared, corrections, is_in_view, report
                )
                self._tidy()
                return found

        with self._turn:
            self._look_at(picture, first)
            sketch = None
            if early and not self._is_learnt():
                model = self._early_model(stage(progress, 0, 0.1))
                sketch = answer(model, first, stage(progress, 0.1, 0.2))
        if sketch:
            yield sketch._replace(is_rough=True)
        model = self._learnt(stage(progress, 0.2, 0.9))
        yield answer(model, first, stage(progress, 0.9, 1))
        count, frames = 0, picture.frames()
        for done, frame in enumerate(frames if len(frames) > 1 else []):
            found = answer(
                model, frame, stage(progress, done / len(frames), (done + 1) / len(frames))
            )
            yield found.after(count)
            count += len(found.classes)

    def table(self, image: AnnotatedImage, progress: Progress = ignore) -> dict[str, Any]:
        """A row for each object of each frame, with the columns of a batch's table."""
        picture, frames, raw = image.picture, image.picture.frames(), image.picture.raw
        tables = {
            x.frame: with_calls(x.table, self.assay)
            for x in self.answers(image, frames[0], progress)
        }
        table = join_frames(picture, [tables[frame] for frame in frames])
        first = {"file": picture.inputs["source"].name if source_paths(picture) else picture.name}
        if raw is not None and len(raw.series_names) > 1:
            first["series"] = raw.series_names[raw.series]
        first |= pattern_values(picture, self.pattern)
        names = {name: np.full(len(table["unit"]), text) for name, text in first.items()}
        return names | as_written(table)

    def _lessons(self, with_missing: bool = False) -> list[Any]:
        images = [x for x in self.images if x.has_work and (with_missing or not x.missing)]
        parts = (part for x in images for part in (x.picture, x.scribbles, x.corrections))
        return [self.classes, self.channels, *parts]

    def _early_model(self, progress: Progress) -> Model:
        """After a mere correction it is the last one, so that other objects stay as they are."""
        lessons = self._lessons()
        if self._taught is not None:
            earlier, model = self._taught
            is_same = is_same_state(_without_corrections(earlier), _without_corrections(lessons))
            if is_same and self.taught_values() <= set(model.classes):
                return model
        return self._teach(lessons, progress, rough=True)

    def _is_learnt(self) -> bool:
        return self._taught is not None and is_same_state(self._taught[0], self._lessons())

    def _learnt(self, progress: Progress) -> Model:
        """What the scribbles and corrections teach. It is taught again only after they change."""
        with self._turn:
            lessons = self._lessons()
            if self._taught is None or not self._is_learnt():
                self._taught = lessons, self._teach(lessons, progress)
            return self._taught[1]

    def _teach(self, lessons: list[Any], progress: Progress, rough: bool = False) -> Model:
        classes, _, *parts = lessons
        image_states = (parts[start : start + 3] for start in range(0, len(parts), 3))
        images, scribbles, outlines, outlined = [], [], [], []
        for picture, strokes, corrections in image_states:
            shape = picture.frame_shape
            for frame in sorted({*strokes, *(x.frame for x in corrections if x.outlines)}):
                marks = (
                    strokes[frame].as_array(shape)
                    if frame in strokes
                    else np.zeros(shape, np.uint8)
                )
                objects = known = None
                if of_frame := [x for x in corrections if x.frame == frame and x.outlines]:
                    (objects, kinds), known = as_examples(of_frame, shape)
                    _mark_classes(marks, objects, kinds)
                images.append(self._prepared(picture, frame))
                scribbles.append(marks)
                outlines.append(objects)
                outlined.append(known)
        names, colours = looks(classes)
        return train(
            images, scribbles, outlines, outlined, names=names, colours=colours, model=self.base,
            rough=rough, progress=progress,
        )  # fmt: skip

    def _look_at(self, picture: Picture, frame: FrameIndex) -> None:
        self._in_view = picture, frame
        self._tidy()

    def _prepared(self, picture: Picture, frame: FrameIndex) -> Prepared:
        if (picture, frame) not in self._work:
            self._work[picture, frame] = FrameWork(picture, frame)
        return self._work[picture, frame].prepared(self.channels)

    def _tidy(self) -> None:
        """Keep the descriptions of the frames that teach, and the answers of the image in view."""
        teaching = {
            (x.picture, frame)
            for x in self.images
            for frame in (*x.scribbles, *(c.frame for c in x.corrections))
        }
        for key, work in list(self._work.items()):
            if key != self._in_view:
                work.uncertainty = None
                work.image = work.image if key in teaching else None
            if key not in teaching and self._in_view and key[0] is not self._in_view[0]:
                del self._work[key]


def _for_classes(assay: Assay, model: Model) -> Assay:
    """Without any class that has no examples yet."""
    known = model.names.values()
    count = tuple(x for x in assay.count if isinstance(x, Model) or x in known)
    return replace(assay, body=assay.body if assay.body in known else None, count=count)


def _without_corrections(lessons: list[Any]) -> list[Any]:
    classes, channels, *parts = lessons
    pairs = zip(parts[0::3], parts[1::3], strict=True)
    return [classes, channels, *(x for pair in pairs if pair[1] for x in pair)]


def _mark_classes(marks: Any, objects: Any, classes: Any) -> None:
    """An outlined object has the class that is scribbled on it, so give each a dot of its own."""
    places = np.flatnonzero(objects)
    order = np.argsort(objects.flat[places], kind="stable")
    ids, starts, sizes = np.unique(
        objects.flat[places][order], return_index=True, return_counts=True
    )
    marks.flat[places[order[starts + sizes // 2]]] = classes[ids - 1]


def is_same_state(one: list[Any], other: list[Any]) -> bool:
    """Whether two lists hold the very same parts."""
    return list(map(id, one)) == list(map(id, other))
