"""Choosers of layers that follow the viewer they are given, with or without a window."""

from collections.abc import Callable, Sequence
from typing import Any

from magicgui.widgets import ComboBox, Select
from napari.components import ViewerModel
from napari.layers import Layer
from psygnal import Signal
from qtpy.QtWidgets import QSizePolicy

Test = Callable[[Any], bool]
Kinds = type[Layer] | tuple[type[Layer], ...]


class _Picker:
    """What both pickers share: which layers they offer, and when they look again."""

    chosen = Signal(object)
    """The user made a choice. Unlike `changed`, it does not come when layers come and go."""
    _is_following = False
    _viewer: ViewerModel | None = None  # magicgui resets the choices while it builds the widget

    def _follow(self, viewer: ViewerModel, kinds: Kinds, accept: Test) -> None:
        self._viewer, self._kinds, self._accept = viewer, kinds, accept
        self.reset_choices()
        self.changed.connect(self._on_changed)  # type: ignore[attr-defined]
        events = viewer.layers.events
        for event in (events.inserted, events.removed, events.reordered, events.renamed):
            event.connect(self.reset_choices)

    def reset_choices(self, _: Any = None) -> None:
        if self._viewer is not None:
            of_kind = [layer for layer in self._viewer.layers if isinstance(layer, self._kinds)]
            self._is_following = True
            try:
                self._offer(list(filter(self._accept, of_kind)))
            finally:
                self._is_following = False

    def _on_changed(self, value: Any) -> None:
        if not self._is_following:
            self.chosen.emit(value)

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

    def show_choice(self, layer: Layer | None) -> None:
        """Set the choice without a signal, if it is on offer."""
        if layer in self.choices:
            with self.changed.blocked():
                self.value = layer

    def _offer(self, layers: list[Layer]) -> None:
        before = self.native.currentData()
        preferred = [
            layer for layer in layers if layer not in self._offered and self._prefer(layer)
        ]
        if preferred:
            chosen = preferred[-1]
        elif before in layers:
            chosen = before
        else:
            chosen = layers[-1] if layers and not self._optional else None
        self._offered = layers
        choices: list[tuple[str, Layer | None]] = [(layer.name, layer) for layer in layers]
        if self._optional:
            nothing = "none"
            while nothing in dict(choices):  # magicgui merges choices of the same name
                nothing += " "
            choices.insert(0, (nothing, None))
        with self.changed.blocked():
            self.choices = choices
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

    def show_choice(self, layers: Sequence[Layer]) -> None:
        """Set the choice without a signal."""
        if set(layers) != set(self.value):
            with self.changed.blocked():
                self.value = [layer for layer in self.choices if layer in layers]

    def _offer(self, layers: list[Layer]) -> None:
        before = list(self.value)
        with self.changed.blocked():
            self.choices = []  # or magicgui keeps the old order
            self.choices = [(layer.name, layer) for layer in layers]
            self.value = [layer for layer in layers if layer in before]
        if set(self.value) != set(before):
            self.changed.emit(self.value)
