"""Choosers of layers that follow the viewer they are given, with or without a window."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import ComboBox, Select
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtWidgets import QSizePolicy

Test = Callable[[Any], bool]
Kinds = type[Layer] | tuple[type[Layer], ...]


def _follow(viewer: ViewerModel, refresh: Callable[[], None]) -> None:
    events = viewer.layers.events
    for event in (events.inserted, events.removed, events.reordered, events.renamed):
        event.connect(refresh)


class LayerPicker(ComboBox):
    """One layer of the given kinds, or None. `changed` fires only when the layer changes.

    Layers that fail `accept` are not offered. A layer that passes `prefer` is chosen as soon as
    it is added. An `optional` picker offers "none", and chooses no other layer by itself.
    """

    _built = False  # magicgui resets the choices while it is still building the widget

    def __init__(
        self,
        viewer: ViewerModel,
        kinds: Kinds,
        *,
        accept: Test = lambda _: True,
        prefer: Test = lambda _: False,
        optional: bool = False,
        **options: Any,
    ) -> None:
        self._viewer, self._kinds, self._accept, self._prefer = viewer, kinds, accept, prefer
        self._optional = optional
        self._offered: list[Layer] = []
        super().__init__(choices=[], **options)
        self._built = True
        # A long layer name must not widen the dock.
        self.native.setSizeAdjustPolicy(
            self.native.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.reset_choices()
        _follow(viewer, self._refresh)

    def _refresh(self) -> None:
        self.reset_choices()

    def reset_choices(self, *_: Any) -> None:
        if not self._built:
            return
        layers = [x for x in self._viewer.layers if isinstance(x, self._kinds) and self._accept(x)]
        before = self.native.currentData()
        fresh = [x for x in layers if x not in self._offered and self._prefer(x)]
        fallback = [None] if self._optional or not layers else layers
        chosen = (fresh or ([before] if before in layers else fallback))[-1]
        self._offered = layers
        nothing = "none"
        while nothing in self._viewer.layers:  # magicgui merges choices of the same name
            nothing += " "
        with self.changed.blocked():
            self.choices = [(nothing, None)] * self._optional + [(x.name, x) for x in layers]
            if self.choices:
                self.value = chosen
        if chosen is not before:
            self.changed.emit(chosen)


class LayersPicker(Select):
    """Any number of layers of the given kinds. `changed` fires only when the choice changes."""

    _built = False

    def __init__(
        self, viewer: ViewerModel, kinds: Kinds, *, accept: Test = lambda _: True, **options: Any
    ) -> None:
        self._viewer, self._kinds, self._accept = viewer, kinds, accept
        super().__init__(choices=[], **options)
        self._built = True
        self.max_height = 64
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.reset_choices()
        _follow(viewer, self._refresh)

    def _refresh(self) -> None:
        self.reset_choices()

    def reset_choices(self, *_: Any) -> None:
        if not self._built:
            return
        layers = [x for x in self._viewer.layers if isinstance(x, self._kinds) and self._accept(x)]
        before = list(self.value)
        with self.changed.blocked():
            self.choices = []  # or magicgui keeps the old order
            self.choices = [(x.name, x) for x in layers]
            self.value = [x for x in layers if x in before]
        if set(self.value) != set(before):
            self.changed.emit(self.value)
