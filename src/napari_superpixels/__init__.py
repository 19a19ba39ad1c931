"""Exactly K connected superpixels for scientific images."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .widgets.segment.console import add_superpixels as add_superpixels
    from .widgets.segment.storage import open_labels as open_labels


def __getattr__(name: str) -> Any:
    # These need napari, which importing the package, and so its core, must not load.
    if name == "add_superpixels":
        from .widgets.segment.console import add_superpixels

        return add_superpixels
    if name == "open_labels":
        from .widgets.segment.storage import open_labels

        return open_labels
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), "add_superpixels", "open_labels"]
