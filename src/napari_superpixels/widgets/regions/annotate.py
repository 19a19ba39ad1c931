"""The Annotate tab: fill whole superpixels with a class, and split those that straddle an edge."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, Container, RadioButtons, Widget
from qtpy.QtWidgets import QSizePolicy

from ...core.progress import Progress
from ...core.regions import carry_annotation, objects, plan_split
from ...core.regions.annotation import piece_at
from ...project.classes import Classes, named, with_class
from ..common import BackgroundTask
from ..common.class_list import ClassList
from ..common.forms import Form, is_behind, side_by_side, single_shot
from ..common.jobs import USER_ERRORS
from ..layers.families import image_of, is_accessory, origin_of, topmost_image
from ..layers.geometry import in_layer
from ..layers.looks import label_colours
from ..layers.metadata import RECORD
from ..segment.request import compute, make_request
from ..segment.results import Results
from .filling import Filler
from .labelling import FolderForm
from .mask_folder import classes_in, entries_of
from .shared import SharedLayers

OFF, FILL, SPLIT = "Off", "Fill", "Split"
HINTS = {
    OFF: "Choose Fill to label by hand, a superpixel at a time.",
    FILL: "Click or drag to fill, and right-click to erase. Hold Space to pan; Ctrl+Z undoes.",
    SPLIT: "Click a superpixel to split it along its edge. Ctrl+Z undoes.",
}
_TWO_CLASSES = "Click the object once, and right-click the background once."
_CORRECT = "Click what is missing, and right-click what is background. Ctrl+Z undoes."
_LEFT, _RIGHT = 1, 2  # the buttons of the mouse
_WAIT_MS = 200


class Annotate(Container[Widget]):
    """The tab. Each tool selects the layer that it edits, so that napari's undo applies to it."""

    def __init__(self, source: SharedLayers) -> None:
        self._source, self._viewer = source, source.viewer
        self._results = Results(self._viewer)
        self._target: Any = None
        self._armed_on: tuple[Any, Any] = None, None  # the image and its superpixels
        self.filler: Filler | None = None
        self._background: int | None = 0
        self._is_panning = False
        self.job = BackgroundTask(self._viewer)
        guard = self.job.guard
        self.tool = RadioButtons(choices=list(HINTS), orientation="horizontal")
        self.tool.value = OFF
        self.tool.native.setStyleSheet("QGroupBox { border: none; margin: 0; padding: 0 }")
        self.fill_rest = CheckBox(
            text="Fill the rest",
            tooltip="Spread your clicks over the superpixels that you have not filled",
        )
        self.class_list = ClassList("Click a class to fill with it")
        self.add_class = self.job.button("Add class", self._add_class)
        self.make_objects = self.job.button(
            "Make objects",
            self._make_objects,
            tooltip="Number each connected piece of this class, to measure",
        )
        self.carry = self.job.button(
            "Carry to all frames",
            self._carry,
            tooltip="Give each id, in every frame, the class that it has in this one",
        )
        self.folder = FolderForm(source, self.job)
        beside_list = side_by_side(Form([self.add_class, self.make_objects], labels=False))
        beside_list.native.layout().insertWidget(0, self.class_list, stretch=1)
        tools = side_by_side(self.tool, self.fill_rest)
        rows = [tools, beside_list, self.carry, self.folder, self.job]
        super().__init__(widgets=rows, labels=False)
        for row in (tools, beside_list):
            row.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self._show_classes(self.classes)
        self.class_list.value = 1

        self._arming = single_shot(self.native, self._follow_layers)  # layers arrive one by one
        self.tool.changed.connect(self._arm)
        self.fill_rest.changed.connect(guard(self._on_fill_rest))
        self.class_list.currentRowChanged.connect(lambda: self._push_class())
        self.class_list.itemPressed.connect(lambda: self._choose_fill())
        self.class_list.renamed.connect(self._rename_class)
        self.folder.begun.connect(self._on_begun)
        self.folder.moved.connect(self._on_moved)
        for signal in (source.changed, source.choice.switched, self._viewer.layers.events.inserted):
            signal.connect(self._arm_soon)
        source.changed.connect(self._offer_carry)
        self._offer_carry()
        self.job.say(HINTS[OFF])

    @property
    def classes(self) -> Classes:
        return self.folder.settings.classes

    def release(self) -> None:
        """Give the mouse back to napari."""
        self.tool.value = OFF

    # Getting a tool ready

    def _choose_fill(self) -> None:
        self.tool.value = FILL

    def _arm_soon(self) -> None:
        if self.tool.value != OFF:
            self._arming.start(0)

    def _follow_layers(self) -> None:
        image, superpixels = self._source.choice.layer, self._source.superpixels.value
        lost_annotation = self.filler is not None and self._target not in self._viewer.layers
        lost_superpixels = self._target is not None and superpixels is None
        if image is self._armed_on[0] and (lost_annotation or lost_superpixels):
            self.release()
        elif is_behind(self.native) and superpixels in (None, self._armed_on[1]):
            self._arming.start(_WAIT_MS)  # another dock's user keeps their layers
        else:
            self._arm()

    def _on_moved(self) -> None:
        self.job.cancel("")
        self.class_list.value = self.class_list.value or 1
        with self.tool.changed.blocked():
            self.tool.value = FILL
        self._arm()

    def _arm(self) -> None:
        self._disarm()
        try:
            if self.tool.value == OFF:
                self.job.say(HINTS[OFF])
            elif self._has_superpixels():
                self._take_target()
        except USER_ERRORS as error:
            self.release()
            self.job.fail(error)
        self._arming.stop()

    def _disarm(self) -> None:
        if self._target is not None:
            self._viewer.mouse_drag_callbacks.remove(self._on_drag)
            self._viewer.bind_key("Space", None, overwrite=True)
            self._target.events.selected_label.disconnect(self._pull_class)
        self._target, self.filler, self._is_panning = None, None, False

    def _has_superpixels(self) -> bool:
        """Turn to the image on show, and start to make its superpixels if it has none."""
        source, layers = self._source, self._viewer.layers
        top, chosen = topmost_image(self._viewer).layers[:1], source.choice.layer
        if top and chosen and top[0] not in source.image.layers and top[0].visible:
            below = max(layers.index(layer) for layer in source.inputs() if layer is not None)
            if layers.index(top[0]) > below and not is_accessory(top[0]):
                source.turn_to(image_of(self._viewer, top[0]))
        self.folder.follow_image()
        if source.superpixels.value is not None:
            if origin_of(self._viewer, source.superpixels.value).layers:
                self._results.give_way(source.choice.layer, source.superpixels.value)
            return True
        labelling = self.folder.labelling
        if labelling is not None and labelling.has_begun and not labelling.scene.layers:
            return False  # its image could not be opened
        if source.choice.layer is None:
            raise ValueError("There is no image. Open one, or a folder of images.")
        if not self.job.running:
            self._make_superpixels()
        return False

    def _make_superpixels(self) -> None:
        image = self._source.image
        request = make_request(image, self.folder.settings.recipe(), self._viewer.dims)
        if request.folder is not None:
            raise ValueError(f"{request.picture.name} is too large to annotate. Use a crop.")
        output = self._results.begin(request)

        def finish() -> None:
            output.close()
            self._arm()

        work, message = partial(compute, request), "Making superpixels…"
        self.job.start(work, output.add, on_end=finish, message=message, layers=image.inputs())

    def _take_target(self) -> None:
        source, tool = self._source, self.tool.value
        superpixels = source.superpixel_layer()
        layer = self.folder.annotation_layer() if tool == FILL else superpixels
        if not isinstance(layer.data, np.ndarray) or not layer.data.flags.writeable:
            raise ValueError(f"{layer.name} is lazy or read-only, so it cannot be edited.")
        spreads = tool == FILL and self.fill_rest.value
        frames = source.frames() if spreads else source.labels_alone(superpixels)
        shown = frames.shown(self._viewer, superpixels)
        self._background = 0
        if isinstance(superpixels.data, np.ndarray):  # a lazy layer is not read whole for this
            self._background = frames.background(frames.labels(shown))
        self._target, self._armed_on = layer, (source.choice.layer, superpixels)
        layer.mode, layer.visible = "pan_zoom", True
        self._viewer.mouse_drag_callbacks.append(self._on_drag)
        self._viewer.bind_key("Space", self._pan_while_held, overwrite=True)
        layer.events.selected_label.connect(self._pull_class)
        self._viewer.layers.selection.active = layer
        if tool == FILL:
            self.filler = filler = Filler(layer, frames, self._background)
            self._take_classes(layer)
        hint = HINTS[tool]
        if spreads:
            hint = _CORRECT if layer.data[shown].any() else _TWO_CLASSES
        if spreads and not self.job.running:
            self.job.start(
                lambda _: filler.graph(shown),
                lambda _: self.job.say(hint),
                message="Comparing the superpixels…",
                layers=source.inputs(),
            )
        elif not self.job.running:
            self.job.say(hint)

    # Classes and settings

    def _take_classes(self, layer: Any) -> None:
        """List a layer's classes too. If it has none of those listed, go on with one of them."""
        values = [value for value in np.unique(layer.data[layer.data > 0]).tolist() if value < 256]
        is_foreign = bool(values) and set(values).isdisjoint(self.classes)
        noted = layer.metadata.get(RECORD, {}).get("classes")
        self._show_classes({**self.classes, **(classes_in(noted) if noted else {})}, values)
        if is_foreign:
            self.class_list.value = values[0]
        self._push_class()

    def _on_begun(self) -> None:
        with self.fill_rest.changed.blocked():
            self.fill_rest.value |= self.folder.settings.fill_the_rest
        self._show_classes(self.classes)

    def _show_classes(self, classes: Classes, values: Iterable[int] = ()) -> None:
        """Use these classes, and a new one for each of the values that has none."""
        for value in set(values) - set(classes):
            classes = with_class(classes, value)[0]
        self.folder.change(classes=classes)
        self.folder.change(fill_the_rest=self.fill_rest.value)
        self.class_list.show_classes(self.classes)
        if self.filler is not None:
            record, entries = self._target.metadata.get(RECORD, {}), entries_of(self.classes)
            if record.get("classes") != entries:  # the names are for when the layer is saved
                self._target.metadata[RECORD] = {**record, "classes": entries}
                colours = {value: look.colour for value, look in self.classes.items()}
                self._target.colormap = label_colours(colours, others="white")

    def _add_class(self) -> None:
        classes, value = with_class(self.classes)
        self._show_classes(classes)
        self.class_list.value = value
        self.class_list.start_renaming()

    def _rename_class(self, value: int, name: str) -> None:
        name = name.strip()
        if value == 0:
            self.job.say("The background keeps its name.", error=True)
        elif not name or named(self.classes, name) not in (None, value):
            self.job.say("Each class needs a name of its own.", error=True)
        else:
            classes = {**self.classes, value: self.classes[value]._replace(name=name)}
            self.job.guard(partial(self._show_classes, classes))()

    def _push_class(self) -> None:
        if self.filler is not None:
            self._target.selected_label = self.class_list.value

    def _pull_class(self) -> None:
        if self.filler is not None and 0 <= (value := int(self._target.selected_label)) < 256:
            self._show_classes(self.classes, [value])
            self.class_list.value = value

    def _on_fill_rest(self) -> None:
        self._show_classes(self.classes)
        if self.fill_rest.value:
            with self.tool.changed.blocked():
                self.tool.value = FILL
        self._arm()
        if self.fill_rest.value and self.filler is not None and self._target.data.any():
            self.filler.spread(self.filler.frames.shown(self._viewer, self._armed_on[1]))

    # The mouse

    def _pan_while_held(self, viewer: Any) -> Iterator[None]:
        layer = self._viewer.layers.selection.active or self._target
        mode, layer.mode, self._is_panning = layer.mode, "pan_zoom", True
        yield
        layer.mode, self._is_panning = mode, False

    def _on_drag(self, viewer: Any, event: Any) -> Iterator[None]:
        # napari's brushes, turning the 3-D view, and other docks' tools go on working as usual.
        layer, active = self._target, self._viewer.layers.selection.active
        is_brush = active is not None and active.mode != "pan_zoom"
        is_elsewhere = is_behind(self.native) and active is not layer
        is_busy = is_brush or self._viewer.dims.ndisplay == 3 or self._is_panning
        is_busy |= "Alt" in event.modifiers  # napari zooms to a box
        if is_busy or is_elsewhere or event.button not in (_LEFT, _RIGHT) or not layer.visible:
            return
        self._viewer.layers.selection.active = layer
        layer.mouse_pan = False
        try:
            if self.filler is not None:
                yield from self._fill(self.filler, event)
            else:
                self._split(layer, event.position)
                while event.type != "mouse_release":
                    yield
        except USER_ERRORS as error:
            self.job.fail(error)
        finally:
            layer.mouse_pan = layer.mode == "pan_zoom"

    def _fill(self, filler: Filler, event: Any) -> Iterator[None]:
        superpixels = self._source.superpixel_layer()
        self._source.annotation_layer()  # complains if it no longer fits
        frames = self._source.labels_alone(superpixels)
        if superpixels.data is not filler.frames.data:
            self._arm()
            filler = self.filler or filler
        frame = frames.at(superpixels.world_to_data(event.position))
        value = 0 if event.button == _RIGHT else self._target.selected_label
        with filler.stroke(frame, value, self.fill_rest.value) as draw_to:
            while event.type != "mouse_release":
                draw_to(superpixels.world_to_data(event.position)[list(frames.space_axes)])
                yield
        if self.fill_rest.value and not self.job.running:
            self.job.say(_TWO_CLASSES if filler.is_waiting else _CORRECT)

    def _split(self, layer: Any, position: Any) -> None:
        frames = self._source.frames()
        point = layer.world_to_data(position)
        frame = frames.at(point)
        pixel = np.rint(point[list(frames.space_axes)]).astype(int)
        background = self._background

        def work(progress: Progress) -> tuple[tuple[Any, ...], Any, Any]:
            labels = frames.labels(frame)
            if (piece := piece_at(labels, pixel, background)) is None:
                raise ValueError("There is no superpixel there.")
            corner, label = [side.start for side in piece.box], labels[*pixel]
            indices, values = plan_split(
                piece.inside.astype(labels.dtype),
                frames.channels(frame, piece.box),  # it may be lazy
                pixel - corner,
                first_new=max(int(frames.data.max()), 0) + 1,  # unused in the other frames too
            )
            return in_layer(tuple(map(np.add, indices, corner)), frame), values, label

        def apply(result: tuple[tuple[Any, ...], Any, Any]) -> None:
            indices, values, label = result
            if layer.data is not frames.data or (layer.data[indices] != label).any():
                raise ValueError("The superpixel changed meanwhile. Click it again.")
            layer.data_setitem(indices, values, refresh=False)
            layer.refresh()  # wide outlines reach beyond the part that napari would redraw
            self.job.say(f"Split into {len(np.unique(values)) + 1} parts. Ctrl+Z undoes.")

        self.job.start(work, apply, message="Splitting…", layers=self._source.inputs())

    # Layers made from the annotation

    def _offer_carry(self) -> None:
        layer = self._source.superpixels.value
        letters = "" if layer is None else self._source.letters(layer)
        self.carry.visible = "T" in letters or "P" in letters

    def _carry(self) -> None:
        superpixels, annotation = self._source.superpixel_layer(), self._source.annotation_layer()
        frames = self._source.labels_alone(superpixels)
        here = frames.shown(self._viewer, superpixels)
        time = frames.letters.index("T" if "T" in frames.letters else "P")
        through_time = (*here[:time], slice(None), *here[time + 1 :])
        marks = np.array(annotation.data[here])
        if not marks.any():
            raise ValueError("This frame has no annotation. Fill some superpixels first.")

        def work(progress: Progress) -> Any:
            labels = np.moveaxis(frames.labels(through_time), time, 0)
            result = np.zeros(frames.shape, marks.dtype)
            carried = carry_annotation(labels, marks, here[time], progress=progress)
            result[through_time] = np.moveaxis(carried, 0, time)
            return result

        def show(data: Any) -> None:
            # A layer of its own, so that what was drawn on other frames is not overwritten.
            self._source.add_labels(data, superpixels, "carried", name="carried annotation")

        self.job.start(work, show, message="Carrying…", layers=[superpixels])

    def _make_objects(self) -> None:
        layer, value = self._source.annotations.value, self.class_list.value
        if layer is None or value == 0:
            raise ValueError("Fill some superpixels with a class first.")
        frames, name = self._source.labels_alone(layer), self.classes[value].name

        def work(progress: Progress) -> tuple[Any, int]:
            result, count, every = np.empty(frames.shape, np.int32), 0, frames.all()
            for done, frame in enumerate(every):
                progress(done / len(every))
                found = objects(frames.labels(frame), value)
                result[frame] = np.where(found > 0, found + count, 0)
                count += int(found.max())
            if count == 0:
                raise ValueError(f"Nothing has the class {name} yet.")
            return result, count

        def show(result: tuple[Any, int]) -> None:
            self.release()
            self._source.add_labels(result[0], layer, "objects", name=f"objects of {name}")
            self.job.say(f"Objects made: {result[1]}. See the Measure tab.")

        self.job.start(work, show, message="Making objects…", layers=[layer])
