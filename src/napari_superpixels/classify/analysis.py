"""From a frame to its classes, objects, cells and children: what a batch and the panel both do.

Each is an array in memory, or lazy where the resources call for tiles.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import core
from ..assay import Assay
from ..assay.cells import frame_cells
from ..core.progress import Progress, ignore
from ..core.typing import Array
from ..pipeline import Picture, as_picture
from ..pipeline.picture.fields import CHANNEL, Pattern
from ..pipeline.picture.reading import GREY
from ..pipeline.run import Resources
from ..pipeline.tiles import label_frame, map_frame, sample_patches
from .corrections import Objects
from .model import Model
from .prepared import Prepared

SCRATCH = 20  # bytes for each value of a frame: filters, features and probabilities


class Child(NamedTuple):
    """A class whose objects are counted in each cell."""

    name: str
    value: int
    model: Model | None  # if it is not the one that finds the cells


@dataclass(frozen=True)
class Analysis:
    """A model, and what is asked of it.

    Attributes
    ----------
    counted : tuple of int
        The classes that become objects.
    body : int or None
        The class that the cells fill.
    """

    model: Model
    assay: Assay
    counted: tuple[int, ...]
    children: tuple[Child, ...] = ()
    body: int | None = None
    split: bool = True
    min_pixels: float | None = None

    @classmethod
    def of(
        cls, model: Model, assay: Assay, chosen: Sequence[int | str] | None = None, **options: Any
    ) -> "Analysis":
        """By default all classes become objects but the background, the body and the children."""
        children = []
        for each in assay.count:
            if isinstance(each, str):
                children.append(Child(each, model.value_of(each), None))
            else:
                own = (value for value in each.classes if value != each.background)
                children += [Child(each.names[value], value, each) for value in own]
        body = None if assay.body is None else model.value_of(assay.body)
        parts = {body, *(child.value for child in children if child.model is None)}
        values = set(map(model.value_of, chosen or ())) or set(model.names) - {
            model.background,
            *parts,
        }
        names = [*(model.names[value] for value in values), *(child.name for child in children)]
        if not values or values & parts:
            raise ValueError(
                "the cells need objects of a class that is neither their body nor counted in them; "
                f"the model has {', '.join(model.names.values())}"
            )
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two of the classes to count are called {twice[0]}: rename one")
        return cls(model, assay, tuple(sorted(values)), tuple(children), body, **options)

    @property
    def names(self) -> dict[int, str]:
        """Of the classes that become objects."""
        return {value: self.model.names[value] for value in self.counted}

    def of_child(self, child: Child) -> "Analysis":
        """That which finds a child's objects."""
        return Analysis(child.model or self.model, Assay(), (child.value,))

    def prepare(self, frame: Picture) -> Prepared:
        """A frame as the model is to see it. ValueError if it cannot serve."""
        model, reading = self.model, frame.reading
        if model.channels == GREY and len(frame.channel_names) > 1 and reading and reading.pattern:
            # Taught on single files of such a plate, it is for the channel that those were.
            fields = (Pattern(reading.pattern).match(lesson.name) or {} for lesson in model.lessons)
            taught = {(reading.channels or {}).get(x := own.get(CHANNEL, ""), x) for own in fields}
            if len(taught) == 1 and taught <= set(frame.channel_names):
                frame = frame.select(list(taught))
        model.spec.match(frame)
        return Prepared(as_picture(frame, like=model.reading_defaults))

    def classes(self, image: Prepared, resources: Resources, progress: Progress = ignore) -> Any:
        """A class for each pixel."""
        model, frame = self.model, image.picture
        if not resources.in_tiles(frame, SCRATCH):
            return model.predict(image, workers=resources.workers, progress=progress).classes
        levels = model.fit_levels(sample_patches(frame, lambda _: progress(0)))
        halo = model.halo(frame.spacing, frame.unit)
        return map_frame(partial(_classes_of_part, model, levels), frame, halo, resources, SCRATCH)

    def objects(
        self, image: Prepared, classes: Any, resources: Resources, progress: Progress = ignore
    ) -> tuple[Any, int]:
        """The objects, numbered from 1, and their count."""
        frame = image.picture
        if not resources.in_tiles(frame, SCRATCH):
            objects = self._find(image, np.asarray(classes), workers=resources.workers)
            return objects, int(objects.max())
        find = partial(self._find, levels=self.model.fit_levels(sample_patches(frame)), workers=1)
        return label_frame(find, frame, classes, self.counted, resources, progress)

    def cells(self, frame: Picture, classes: Any, objects: Any, resources: Resources) -> Any:
        """A cell for each object, with its id."""
        body = (
            None
            if self.body is None
            else np.isin(classes, [self.body, *self.counted, *self._inner])
        )
        return frame_cells(frame, objects, self.assay.expand, body, resources)

    def with_classes(self, classes: Array, objects: Array) -> Objects:
        """Objects from 1 that are in memory, each with the class that most of it has."""
        inside = objects > 0
        ids, own = objects[inside], classes[inside]
        votes = [np.bincount(ids, own == value, objects.max() + 1)[1:] for value in self.counted]
        return Objects(objects, np.array(self.counted)[np.argmax(votes, axis=0)])

    def following(self, classes: Any, objects: Any, own_classes: Any) -> Any:
        """Classes that agree with corrected objects, whose pixels have `own_classes`."""
        is_counted = np.isin(classes, self.counted)
        outside = np.where(is_counted, self.model.background, classes)
        return np.where((objects != 0) & ~np.isin(classes, self._inner), own_classes, outside)

    @property
    def _inner(self) -> list[int]:
        return [child.value for child in self.children if child.model is None]

    def _find(self, image: Any, classes: Array, **options: Any) -> Array:
        if self._inner:  # or a spot would be a hole in its nucleus
            around = np.where(np.isin(classes, self._inner), 0, classes)
            classes = core.grow(around, mask=classes != 0)
        return self.model.find_objects(
            image, classes, self.counted, split=self.split, min_pixels=self.min_pixels, **options
        )


def _classes_of_part(model: Model, levels: Any, part: Picture) -> Array:
    return model.predict(part, levels=levels, workers=1).classes
