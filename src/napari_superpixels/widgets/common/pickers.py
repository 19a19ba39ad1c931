"""Choosers of layers that follow the viewer they are given, with or without a window."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import ComboBox, Select
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtWidgets import QSizePolicy

Test = Callable[[Any], bool]
Kinds = type[Layer] | tuple[type[Layer], ...]


class _Picker:
    """What both pickers share: which layers they offer, and when they look again."""

    _viewer: ViewerModel | None = None  # magicgui resets the choices while it builds the widget

    def _follow(self, viewer: ViewerModel, kinds: Kinds, accept: Test) -> None:
        self._viewer, self._kinds, self._accept = viewer, kinds, accept
        self.reset_choices()
        events = viewer.layers.events
        for event in (events.inserted, events.removed, events.reordered, events.renamed):
            event.connect(self.reset_choices)

    def reset_choices(self, _: Any = None) -> None:
        if self._viewer is not None:
            layers = self._viewer.layers
            self._offer([x for x in layers if isinstance(x, self._kinds) and self._accept(x)])

    def _offer(self, layers: list[Layer]) -> None:
        raise NotImplementedError


class LayerPicker(_Picker, ComboBox):
    """One layer of the given kinds, or None. `changed` fires only when the layer changes.

    Layers that fail `accept` are not offered. A layer that passes `prefer` is chosen as soon as
    it is added. An `optional` picker offers "none", and chooses no other layer by itself.
    """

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
        self._prefer, self._optional = prefer, optional
        self._offered: list[Layer] = []
        super().__init__(choices=[], **options)
        # A long layer name must not widen the dock.
        self.native.setSizeAdjustPolicy(
            self.native.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self._follow(viewer, kinds, accept)

    def _offer(self, layers: list[Layer]) -> None:
        before = self.native.currentData()
        fresh = [x for x in layers if x not in self._offered and self._prefer(x)]
        fallback = [None] if self._optional or not layers else layers
        chosen = (fresh or ([before] if before in layers else fallback))[-1]
        self._offered = layers
        nothing = "none"
        while any(x.name == nothing for x in layers):  # magicgui merges choices of the same name
            nothing += " "
        with self.changed.blocked():
            self.choices = [(nothing, None)] * self._optional + [(x.name, x) for x in layers]
            if self.choices:
                self.value = chosen
        if chosen is not before:
            self.changed.emit(chosen)


class LayersPicker(_Picker, Select):
    """Any number of layers of the given kinds. `changed` fires only when the choice changes."""

    def __init__(
        self, viewer: ViewerModel, kinds: Kinds, *, accept: Test = lambda _: True, **options: Any
    ) -> None:
        super().__init__(choices=[], **options)
        self.max_height = 64
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self._follow(viewer, kinds, accept)

    def _offer(self, layers: list[Layer]) -> None:
        before = list(self.value)
        with self.changed.blocked():
            self.choices = []  # or magicgui keeps the old order
            self.choices = [(x.name, x) for x in layers]
            self.value = [x for x in layers if x in before]
        if set(self.value) != set(before):
            self.changed.emit(self.value)
