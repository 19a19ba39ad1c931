"""Exactly K connected superpixels for scientific images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .widgets.layers.reader import open_image as open_image
    from .widgets.layers.reader import open_labels as open_labels
    from .widgets.segment.console import add_superpixels as add_superpixels

# These need napari, which importing the package, and so its core, must not load.
_IN_NAPARI = {
    "add_superpixels": "segment.console",
    "open_image": "layers.reader",
    "open_labels": "layers.reader",
}


def __getattr__(name: str) -> Any:
    if name in _IN_NAPARI:
        return getattr(import_module(f".widgets.{_IN_NAPARI[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *_IN_NAPARI]
