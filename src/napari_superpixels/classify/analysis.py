"""The one list of stages from a frame to its tables: classes, objects, cells, and what is counted.

Each stage is a pure function of the frame and of earlier stages' labels. The panel caches their
results, and a batch saves them. Objects from another tool enter after the second. Labels are arrays
in memory, or lazy where the resources call for tiles.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import core
from ..assay import Assay, Found, Regions, Tables
from ..assay.cells import frame_cells
from ..assay.light import doubt_of_white
from ..assay.measuring import commonest, doubt_of_rule, measure_frame
from ..core.progress import Progress, ignore, stage
from ..core.typing import Array
from ..pipeline import Picture, as_picture
from ..pipeline.measure import Table, region_table
from ..pipeline.outputs import save_frames, stored_labels
from ..pipeline.picture import FrameIndex
from ..pipeline.picture.fields import CHANNEL, Pattern
from ..pipeline.picture.reading import GREY
from ..pipeline.tiles import (
    Resources,
    blocks,
    count_pieces,
    fits,
    label_frame,
    map_frame,
    sample_patches,
)
from .classes import COLOURS
from .corrections import Correction, Objects, corrected
from .model import Model
from .prepared import Prepared

SCRATCH = 20  # bytes for each value of a frame: filters, features and probabilities

CLASSES, OBJECTS, CELLS, REGIONS = "classes", "objects", "cells", "regions"
CHILDREN = ("children", *(f"children{number}" for number in range(2, 9)))
STAGE_NAMES = (CLASSES, OBJECTS, CELLS, REGIONS, *CHILDREN)

Labels = Mapping[str, Any]  # those of one frame, by the name of their stage


class Frame(NamedTuple):
    """One frame with all its channels and, if there is a model, as the model sees it."""

    position: FrameIndex
    picture: Picture
    prepared: Prepared


class StageResult(NamedTuple):
    """A stage's labels for one frame."""

    labels: Any
    object_count: int | None = None  # if they are objects that are numbered from 1
    classes: Any = None  # if corrections have changed those
    uncertainty: Array | None = None


class Stage(NamedTuple):
    """How one kind of labels is made. Its result depends on the frame, `needs` and `options`."""

    name: str
    needs: tuple[str, ...]
    options: Mapping[str, Any]
    make: Callable[[Frame, Labels, Resources, Progress], StageResult]


class Child(NamedTuple):
    """A class whose objects are counted in each cell."""

    name: str
    value: int
    model: Model | None  # if it is not the one that finds the cells


@dataclass(frozen=True, kw_only=True)
class CellAnalysis:
    """What is done with objects from any tool. `region_model` finds named regions."""

    assay: Assay
    children: tuple[Child, ...] = ()
    region_model: Model | None = None

    def __post_init__(self) -> None:
        names = self.counted_names
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two of the classes to count are called {twice[0]}: rename one")
        if len(self.children) > len(CHILDREN):
            raise ValueError(f"at most {len(CHILDREN)} classes can be counted in the cells")

    @property
    def names(self) -> dict[int, str]:
        """Of the objects' classes, by value."""
        return {1: "object"}

    @property
    def colours(self) -> dict[str, str]:
        """Of the objects' classes, by name."""
        return dict.fromkeys(self.names.values(), COLOURS[0])

    @property
    def counted_names(self) -> list[str]:
        return [*self.names.values(), *(child.name for child in self.children)]

    def frame(self, picture: Picture, index: FrameIndex) -> Frame:
        """One frame of a picture. Nothing is read. ValueError if it cannot serve."""
        frame = picture.frame(index)
        return Frame(index, frame, Prepared(frame))

    def stages(self, corrections: Sequence[Correction] = ()) -> list[Stage]:
        """In the order in which they run. `corrections` are those of the objects."""
        assay, stages = self.assay, []
        if assay.has_cells:
            needs = (CLASSES, OBJECTS) if assay.body else (OBJECTS,)
            options = {"role": CELLS, "expand": assay.expand, "body": assay.body}
            stages.append(Stage(CELLS, needs, options, self._cells))
        if self.region_model is not None:
            options = _model_options(self.region_model, CLASSES)
            stages.append(Stage(REGIONS, (), options, partial(_regions, self.region_model)))
        pairs = zip(CHILDREN, self.children, strict=False)
        return stages + [self._child_stage(name, child) for name, child in pairs]

    def found(self, labels: Labels, regions: Sequence[Regions] = ()) -> Found:
        """The stages' labels, and any drawn `regions`, as the assay takes them."""
        if self.region_model is not None:
            regions = [Regions(labels[REGIONS], self.region_model.names)]
        pairs = zip(CHILDREN, self.children, strict=False)
        children = {child.name: labels[name] for name, child in pairs}
        classes, cells = labels.get(CLASSES), labels.get(CELLS)
        return Found(labels[OBJECTS], self.names, classes, cells, children, regions)

    def tables(self, frame: Frame, found: Found, resources: Resources) -> Tables:
        """The last stage. The summary also has each class's cover, and the doubt."""
        tables = measure_frame(frame.picture, found, self.assay, resources)
        doubt, reason = self.doubt(frame, found, tables.objects)
        reasons = [doubt_of_rule(tables.objects, self.assay)]
        if self.assay.stains and self.assay.white:
            glass = [tables.summary[f"background_{name}"] for name in frame.picture.channel_names]
            reasons.append(doubt_of_white(np.concatenate(glass), self.assay.white))
        if any(reasons):
            doubt = max(doubt, 1.0)
        warning = "; ".join(filter(None, [reason, *reasons]))
        row = self._cover(frame.picture, found) | {"doubt": round(doubt, 3), "warning": warning}
        columns = {name: np.array([value]) for name, value in row.items()}
        return tables._replace(summary=tables.summary | columns)

    def doubt(self, frame: Frame, found: Found, objects: Table) -> tuple[float, str]:
        """How far to doubt a frame's objects, where 1 earns a warning; and why."""
        if objects["pixels"].max(initial=0) > math.prod(frame.picture.shape) / 2:
            return 1.0, "one object covers most of the image, as if the background were not 0"
        return 0.0, ""

    def _cover(self, frame: Picture, found: Found) -> dict[str, Any]:
        usable = np.broadcast_to(True, frame.shape) if frame.mask is None else frame.mask
        pixels = {"object": 0, "background": 0}
        for objects, inside in blocks(found.objects, usable):
            pixels["object"] += int(np.count_nonzero(inside & (objects != 0)))
            pixels["background"] += int(np.count_nonzero(inside & (objects == 0)))
        return _cover_columns(frame, pixels)

    def _cells(
        self, frame: Frame, labels: Labels, resources: Resources, _: Progress
    ) -> StageResult:
        body = self._body(labels)
        cells = frame_cells(frame.picture, labels[OBJECTS], self.assay.expand, body, resources)
        return StageResult(cells)

    def _body(self, labels: Labels) -> Any:
        return None

    def _child_stage(self, name: str, child: Child) -> Stage:
        assert child.model is not None
        options = _model_options(child.model, OBJECTS) | {"objects": [child.name]}
        finder = Analysis(model=child.model, assay=Assay(), counted=(child.value,))
        return Stage(name, (), options, finder.classes_then_objects)


@dataclass(frozen=True, kw_only=True)
class Analysis(CellAnalysis):
    """A model finds the objects. They are of the classes that are `counted`."""

    model: Model
    counted: tuple[int, ...]
    split: bool = True
    min_pixels: float | None = None

    @classmethod
    def of(
        cls, model: Model, assay: Assay, chosen: Sequence[int | str] | None = None, **options: Any
    ) -> "Analysis":
        """By default all classes become objects but the background, the body and the children."""
        children = children_of(assay, model)
        parts = {child.value for child in children if child.model is None}
        if assay.body is not None:
            parts.add(model.value_of(assay.body))
        values = set(map(model.value_of, chosen or ()))
        values = values or set(model.names) - {model.background, *parts}
        if not values or values & parts:
            raise ValueError(
                "the cells need objects of a class that is neither their body nor counted in them; "
                f"the model has {', '.join(model.names.values())}"
            )
        if assay.stains and not assay.white:
            assay = replace(assay, white=model.white)
        counted = tuple(sorted(values))
        return cls(model=model, assay=assay, counted=counted, children=children, **options)

    @property
    def names(self) -> dict[int, str]:
        return {value: self.model.names[value] for value in self.counted}

    @property
    def colours(self) -> dict[str, str]:
        return {name: self.model.colours[value] for value, name in self.names.items()}

    def frame(self, picture: Picture, index: FrameIndex) -> Frame:
        frame = picture.frame(index)
        return Frame(index, frame, self.prepare(frame))

    def stages(self, corrections: Sequence[Correction] = ()) -> list[Stage]:
        of_classes = _model_options(self.model, CLASSES)
        if corrections:  # they change the classes too
            of_classes["corrections"] = tuple(corrections)
        of_objects = of_classes | {"role": OBJECTS, "objects": list(self.names.values())}
        of_objects |= {"split": self.split, "min_pixels": self.min_pixels}
        if self._inner:
            of_objects["children"] = [self.model.names[value] for value in self._inner]
        return [
            Stage(CLASSES, (), of_classes, self._classes),
            Stage(OBJECTS, (CLASSES,), of_objects, partial(self._objects, corrections)),
            *super().stages(),
        ]

    def prepare(self, frame: Picture) -> Prepared:
        return prepare_for(self.model, frame)

    def classes(self, image: Prepared, resources: Resources, progress: Progress = ignore) -> Any:
        """A class for each pixel."""
        return _classify(self.model, image, resources, progress).labels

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

    def classes_then_objects(
        self, frame: Frame, _: Labels, resources: Resources, progress: Progress
    ) -> StageResult:
        """Both stages in one, for a model whose objects are counted in another's cells."""
        image = self.prepare(frame.picture)
        classes = self.classes(image, resources.for_part(CLASSES), stage(progress, 0, 0.7))
        if not isinstance(classes, np.ndarray):  # or each tile would be classified many times
            assert resources.checkpoint is not None
            path = resources.checkpoint / "classes.zarr"
            with resources.computing(here=False):
                save_frames(
                    path, frame.picture, [classes], {}, overwrite=True, workers=resources.workers
                )
            classes = stored_labels(path, frame.picture)
        last = stage(progress, 0.7, 1)
        return StageResult(*self.objects(image, classes, resources.for_part(OBJECTS), last))

    def classes_after_edit(self, frame: Picture, classes: Any, objects: Any) -> Any:
        """A frame's classes, once a user has deleted, painted or reshaped some of its objects."""
        ids, values = self._object_classes(frame, classes, objects)
        look_up = partial(_look_up, np.append(0, ids), np.append(0, values))
        is_lazy = not isinstance(objects, np.ndarray)
        painted = objects.map_blocks(look_up, dtype=int) if is_lazy else look_up(objects)
        return self._following(classes, objects, painted)

    def doubt(self, frame: Frame, found: Found, objects: Table) -> tuple[float, str]:
        image = frame.prepared
        patches = [image] if fits(image.picture, SCRATCH) else sample_patches(image.picture)
        dropped = 0
        if self.min_pixels is None:  # or the user has said what a speck is
            for classes, labels in blocks(found.classes, found.objects):
                dropped += int(np.isin(classes[labels == 0], self.counted).sum())
        return self.model.doubt(patches, objects["pixels"], dropped)

    def _cover(self, frame: Picture, found: Found) -> dict[str, Any]:
        model = self.model
        pixels = {model.names[value]: 0 for value in model.classes}
        for [block] in blocks(found.classes):
            for value in model.classes:
                pixels[model.names[value]] += int(np.count_nonzero(block == value))
        specks = count_pieces(np.isin(found.classes, self.counted) & (found.objects == 0))
        return _cover_columns(frame, pixels) | {"specks": specks}

    def _classes(
        self, frame: Frame, _: Labels, resources: Resources, progress: Progress
    ) -> StageResult:
        return _classify(self.model, frame.prepared, resources, progress)

    def _objects(
        self,
        corrections: Sequence[Correction],
        frame: Frame,
        labels: Labels,
        resources: Resources,
        progress: Progress,
    ) -> StageResult:
        objects, count = self.objects(frame.prepared, labels[CLASSES], resources, progress)
        corrections = [x for x in corrections if x.frame == frame.position]
        if not corrections:
            return StageResult(objects, count)
        classes, objects = np.asarray(labels[CLASSES]), np.asarray(objects)
        values = self._object_classes(frame.picture, classes, objects)[1]
        objects, values = corrected(Objects(objects, values), corrections)
        classes = self._following(classes, objects, np.append(0, values)[objects])
        return StageResult(objects, len(values), classes)

    def _body(self, labels: Labels) -> Any:
        if self.assay.body is None:
            return None
        body = self.model.value_of(self.assay.body)
        return np.isin(labels[CLASSES], [body, *self.counted, *self._inner])

    def _child_stage(self, name: str, child: Child) -> Stage:
        if child.model is not None:
            return super()._child_stage(name, child)
        options = _model_options(self.model, OBJECTS) | {"objects": [child.name]}
        finder = Analysis(model=self.model, assay=Assay(), counted=(child.value,))
        return Stage(name, (CLASSES,), options, partial(finder._objects, ()))

    def _object_classes(self, frame: Picture, classes: Any, objects: Any) -> tuple[Array, Array]:
        """The objects' ids, and for each the class that the model gave most of it.

        One that lies on none of the objects' classes has that of the object which is most like it
        in its channels' means.
        """
        table = region_table(frame, objects, statistics=["mean"], geometry=False)
        votes = commonest(classes, objects * np.isin(classes, self.counted))
        is_known = np.isin(table["label"], votes.groups)
        values = np.full(len(is_known), self.counted[0])
        values[is_known] = votes.values
        if is_known.any():
            columns = [column for name, column in table.items() if name.startswith("mean_")]
            means = np.nan_to_num(np.column_stack(columns))
            means /= means.std(axis=0) + 1e-30
            for row in np.flatnonzero(~is_known):
                distances = np.square(means[is_known] - means[row]).sum(axis=1)
                values[row] = values[is_known][distances.argmin()]
        return table["label"], values

    def _following(self, classes: Any, objects: Any, object_classes: Any) -> Any:
        """Classes that agree with corrected objects, whose pixels have `object_classes`."""
        outside = np.where(np.isin(classes, self.counted), self.model.background, classes)
        return np.where((objects != 0) & ~np.isin(classes, self._inner), object_classes, outside)

    @property
    def _inner(self) -> list[int]:
        """The model's own classes that are counted in the cells."""
        return [child.value for child in self.children if child.model is None]

    def _find(self, image: Any, classes: Array, **options: Any) -> Array:
        if self._inner:  # or a spot would be a hole in its nucleus
            around = np.where(np.isin(classes, self._inner), 0, classes)
            classes = core.grow(around, mask=classes != 0)
        return self.model.find_objects(
            image, classes, self.counted, split=self.split, min_pixels=self.min_pixels, **options
        )


def children_of(assay: Assay, model: Model | None) -> tuple[Child, ...]:
    """What `assay.count` means: classes of this model, and the objects of other models."""
    children = []
    for counted in assay.count:
        if isinstance(counted, Model):
            values = [value for value in counted.classes if value != counted.background]
            children += [Child(counted.names[value], value, counted) for value in values]
        else:
            assert model is not None
            children.append(Child(counted, model.value_of(counted), None))
    return tuple(children)


def _model_options(model: Model, role: str) -> dict[str, Any]:
    classes = [
        {"value": value, "name": model.names[value], "colour": model.colours[value]}
        for value in model.classes
    ]
    return {"role": role, "model": model, "classes": classes}


def prepare_for(model: Model, frame: Picture) -> Prepared:
    """A frame as a model is to see it. ValueError if it cannot serve."""
    reading = frame.reading
    if model.channels == GREY and len(frame.channel_names) > 1 and reading and reading.pattern:
        # Taught on single files of such a plate, it is for the channel that those were.
        pattern, names = Pattern(reading.pattern), reading.channels or {}
        keys = {(pattern.match(lesson.name) or {}).get(CHANNEL, "") for lesson in model.lessons}
        taught = {names.get(key, key) for key in keys}
        if len(taught) == 1 and taught <= set(frame.channel_names):
            frame = frame.select(list(taught))
    model.spec.match(frame)
    return Prepared(as_picture(frame, like=model.reading_defaults))


def _classify(
    model: Model, image: Prepared, resources: Resources, progress: Progress
) -> StageResult:
    frame = image.picture
    if not resources.in_tiles(frame, SCRATCH):
        result = model.predict(image, workers=resources.workers, progress=progress)
        return StageResult(result.classes, uncertainty=result.uncertainty)
    levels = model.fit_levels(sample_patches(frame, lambda _: progress(0)))
    halo = model.halo(frame.spacing, frame.unit)
    classify_tile = partial(_classes_of_tile, model, levels)
    return StageResult(map_frame(classify_tile, frame, halo, resources, SCRATCH))


def _classes_of_tile(model: Model, levels: Any, tile: Picture) -> Array:
    return model.predict(tile, levels=levels, workers=1).classes


def _regions(
    model: Model, frame: Frame, _: Labels, resources: Resources, progress: Progress
) -> StageResult:
    image = prepare_for(model, frame.picture)
    return StageResult(_classify(model, image, resources, progress).labels)


def _cover_columns(frame: Picture, pixels: Mapping[str, int]) -> dict[str, Any]:
    """From the number of pixels of each class: its share, and the size of them all."""
    size = "area" if len(frame.shape) == 2 else "volume"
    total = sum(pixels.values())
    shares = {
        f"{size}_fraction_{name}": count / total if total else math.nan
        for name, count in pixels.items()
    }
    return shares | {size: float(total) * math.prod(frame.spacing or ())}


def _look_up(ids: Array, values: Array, labels: Array) -> Array:
    return values[ids.searchsorted(labels)]
