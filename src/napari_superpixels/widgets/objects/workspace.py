"""A viewer's project, and which of its images is being worked on. It needs no window."""

import weakref
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias

from napari.components import ViewerModel
from napari.layers import Layer
from psygnal import Signal

from ...pipeline import Picture
from ...pipeline.batch.inputs import some
from ...project import AnnotatedImage, Project
from ...project.images import is_found_again, same_image, source_paths
from ...project.recovery import Recovery
from ..common.forms import data_folder
from ..layers.families import image_of, open_images, owner_of
from ..layers.geometry import bring_into_view
from ..layers.pictures import LayerImage
from ..layers.sources import provenance
from .views import View, add_layers, read_view, title, with_time
from .work_layers import WorkLayers

Entry: TypeAlias = AnnotatedImage | Layer
"""An image to choose: one of the project, or the first layer of one that is only open."""


class Workspace:
    """It lasts as long as its viewer, whether or not a dock shows it.

    An image that has scribbles or corrections stays in the project when its layers are deleted.
    """

    changed = Signal()
    """Another image is current, or the current one is read in another way."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = weakref.ref(viewer)
        self.project = Project()
        self.recovery = Recovery(data_folder() / "unsaved")
        self.overlay: WorkLayers | None = None
        self.unread = LayerImage()  # the last that could not be read, as its axes may be in doubt
        self._visitor: AnnotatedImage | None = None
        self._views: dict[AnnotatedImage, View] = {}
        self._hidden = weakref.WeakSet[Layer]()

    @classmethod
    def of(cls, viewer: ViewerModel) -> "Workspace":
        if viewer not in _workspaces:
            _workspaces[viewer] = cls(viewer)
        return _workspaces[viewer]

    @property
    def viewer(self) -> ViewerModel:
        viewer = self._viewer()
        assert viewer is not None
        return viewer

    @property
    def annotated(self) -> AnnotatedImage | None:
        return self.overlay.annotated if self.overlay else None

    def current(self) -> WorkLayers:
        if self.overlay is None:
            raise ValueError("Open an image first: drag its file onto napari.")
        return self.overlay

    def entries(self) -> dict[Entry, str]:
        """Every image that can be chosen, with its name."""
        free: dict[Entry, str] = {image.layers[0]: title(image) for image in self._free()}
        return {annotated: annotated.picture.name for annotated in self.project.images} | free

    def follow_layers(self, wanted: LayerImage, is_new: bool) -> None:
        """Take in what has happened to the layers. Turn to the image `wanted` if it `is_new`."""
        images = open_images(self.viewer)
        for annotated, view in list(self._views.items()):
            if annotated is self.annotated:
                self.current().read()
            known = set(view.choice.layers)
            now = next((image for image in images if known & set(image.layers)), None)
            if now is None or (now.inputs() != view.choice.inputs() and not annotated.has_work):
                self._release(annotated)
            elif set(now.layers) > known:
                self._add_channels(annotated, replace(view.choice, layers=now.layers))
        for choice in self._free():
            self._recognise(choice)
        if wanted.layers and (is_new or self.overlay is None):
            bound = filter(None, map(self._annotated_of, wanted.layers))
            self.choose(next(bound, wanted.layers[0]))

    def choose(self, entry: Entry) -> None:
        """Work on an image. Its layers are opened if need be, and other images' are hidden."""
        annotated = entry if isinstance(entry, AnnotatedImage) else self._annotated_of(entry)
        if annotated is not None and annotated is self.annotated:
            return
        if annotated is None:
            self.unread = image_of(self.viewer, entry)
            view, picture = read_view(self.unread)
            annotated = AnnotatedImage(self.project.with_known_names(picture))
            self.project.images = [*self.project.images, annotated]
            self._bind(annotated, view)
        elif annotated.missing:
            raise ValueError(missing_message([annotated]))
        elif not self._is_open(annotated):
            self._bind(annotated, read_view(add_layers(self.viewer, annotated.picture))[0])
        self.unread = LayerImage()
        self._show(annotated)

    def visit(self, picture: Picture) -> None:
        """Work on an image of a batch. The one visited before is closed, unless it has work."""
        images, before = self.project.images, self._visitor
        present = (image for image in images if not image.missing)
        annotated = next((image for image in present if same_image(image.picture, picture)), None)
        if annotated is None:
            annotated = self._visitor = AnnotatedImage(picture)
            self.project.images = [*images, annotated]
            for choice in self._free():
                self._recognise(choice)
        self.choose(annotated)
        if before is not None and before is not annotated and not before.has_work:
            for layer in self._views[before].choice.inputs() if before in self._views else ():
                if layer in self.viewer.layers:
                    self.viewer.layers.remove(layer)

    def read_as_time(self, is_time: bool) -> None:
        overlay = self.current()
        overlay.read()
        self._reread(overlay.annotated, with_time(overlay.view, is_time))

    def forget(self) -> None:
        """Remove the current image's scribbles and corrections."""
        overlay = self.current()
        overlay.annotated.scribbles, overlay.annotated.corrections = {}, ()
        overlay.redraw_scribbles()

    def replace_project(self, project: Project, shown: AnnotatedImage | None = None) -> None:
        """Work on another project. Open images that belong to it are not opened again."""
        before = self.overlay and self.overlay.view.image
        self._leave()
        self.project, self._views = project, {}
        for choice in self._free():
            self._recognise(choice)
        found = [image for image in (shown, *project.images) if image and not image.missing]
        if found or before in self.viewer.layers:
            self.choose(found[0] if found else before)
        self.changed.emit()

    def _is_open(self, annotated: AnnotatedImage) -> bool:
        layers = self._views[annotated].choice.layers if annotated in self._views else ()
        return any(layer in self.viewer.layers for layer in layers)

    def _free(self) -> list[LayerImage]:
        """The open images that are not in the project."""
        images = open_images(self.viewer)
        return [image for image in images if not any(map(self._annotated_of, image.layers))]

    def _annotated_of(self, layer: Layer) -> AnnotatedImage | None:
        owners = (image for image, view in self._views.items() if layer in view.choice.inputs())
        return next(owners, None)

    def _recognise(self, choice: LayerImage) -> None:
        """Give layers the work that was done on their image before."""
        names = title(choice), provenance(choice.layers[0]).name
        for annotated in [image for image in self.project.images if image not in self._views]:
            first_file = [path.name for path in source_paths(annotated.picture)[:1]]
            if {annotated.picture.name, *first_file}.isdisjoint(names):
                continue
            with suppress(ValueError):
                view, picture = read_view(choice)
                if picture.axes != annotated.picture.axes:
                    view, picture = read_view(with_time(view, "T" in annotated.picture.axes))
                if annotated.missing and is_found_again(annotated.missing, picture):
                    annotated.found_again(picture)
                if not annotated.missing and same_image(annotated.picture, picture):
                    self._bind(annotated, view)
                    return

    def _bind(self, annotated: AnnotatedImage, view: View) -> None:
        self._views[annotated] = view
        for layer in view.choice.inputs():
            for event in (layer.events.data, layer.events.scale, layer.events.units):
                event.connect(self._on_layer_changed)
            layer.events.name.connect(self._on_renamed)

    def _add_channels(self, annotated: AnnotatedImage, choice: LayerImage) -> None:
        """More of an image's channels were opened. Its work stays."""
        view, picture = read_view(choice)
        before = self._views[annotated].choice.layers
        self.project.add_channels(annotated, picture, sorted(map(choice.layers.index, before)))
        self._bind(annotated, view)
        if annotated is self.annotated:
            self._show(annotated, read=False)

    def _on_renamed(self, event: Any) -> None:
        """A layer's name is that of its channel."""
        if (annotated := self._annotated_of(event.source)) is not None:
            with suppress(ValueError):  # such as two channels of one name
                before, view = self._views[annotated], read_view(self._views[annotated].choice)[0]
                channels = annotated.picture.channel_names
                names = zip(channels, before.channel_names, view.channel_names, strict=True)
                self.project.rename_channels({name: new for name, old, new in names if old != new})
                self._views[annotated] = view
                self.changed.emit()

    def _on_layer_changed(self, event: Any) -> None:
        annotated = self._annotated_of(event.source)
        if annotated is not None:
            if annotated is self.annotated:
                self.current().read()
            try:
                self._reread(annotated, self._views[annotated].choice)
            except ValueError:  # it is another image now
                self._release(annotated)

    def _reread(self, annotated: AnnotatedImage, choice: LayerImage) -> None:
        view, picture = read_view(choice)
        old = annotated.picture
        if len(old.channel_names) == len(picture.channel_names):
            picture = replace(picture, channel_names=old.channel_names)
        reading = old.reading
        if reading and picture.reading:
            reading = replace(picture.reading, pattern=reading.pattern, channels=reading.channels)
        kept: dict[str, Any] = {"name": old.name, "inputs": old.inputs, "raw": old.raw}
        annotated.reread(replace(picture, reading=reading, **kept))
        before, self._views[annotated] = self._views[annotated].layout.letters, view
        if annotated is self.annotated and before != view.layout.letters:
            self._show(annotated, read=False)
        else:
            self.changed.emit()

    def _release(self, annotated: AnnotatedImage) -> None:
        if annotated is self.annotated:
            self._leave()
        del self._views[annotated]
        if not annotated.has_work:
            self.project.images = [image for image in self.project.images if image is not annotated]
        self.changed.emit()

    def _leave(self, read: bool = True) -> None:
        if self.overlay is not None:
            if read:
                self.overlay.read()
            self.overlay.remove()
        self.overlay = None

    def _show(self, annotated: AnnotatedImage, read: bool = True) -> None:
        viewer, view = self.viewer, self._views[annotated]
        moved = self.overlay is not None or len(open_images(viewer)) > 1
        self._leave(read)
        shown = view.choice.inputs()
        others = {layer for image in open_images(viewer) for layer in image.inputs()} - set(shown)
        for layer in viewer.layers:
            owner = owner_of(viewer, layer)
            if owner in others and layer.visible:
                layer.visible = False
                self._hidden.add(layer)
            elif owner in shown and layer in self._hidden:
                layer.visible = True
                self._hidden.discard(layer)
        if not any(layer.visible for layer in view.choice.layers):
            for layer in view.choice.layers:
                layer.visible = True
        self.overlay = WorkLayers(viewer, self.project, annotated, view)
        if moved:
            bring_into_view(viewer, view.image)
        self.changed.emit()


def missing_message(images: list[AnnotatedImage]) -> str:
    names = some([source_paths(annotated.picture)[0].name for annotated in images])
    return (
        f"Not found, or changed: {names}. Its work waits, and is back when you open the image that "
        "it was done on."
    )


_workspaces = weakref.WeakKeyDictionary[ViewerModel, Workspace]()
