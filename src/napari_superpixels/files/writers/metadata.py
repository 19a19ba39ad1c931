"""What is stored beside the labels."""

from dataclasses import dataclass
from typing import Any

from ..formats import FileFormat, format_of
from ..raw import RawImage


@dataclass(frozen=True)
class Metadata:
    """The checked arguments of `write_labels`."""

    axes: str
    sizes: dict[str, float]  # by axis letter; empty if unknown
    origins: dict[str, float]  # the same
    unit: str | None
    time_step: tuple[float, str | None] | None
    record: dict[str, Any]
    like: RawImage | None

    def image_of(self, format: FileFormat) -> RawImage | None:
        """The image that was labelled, if it is from a file of this format."""
        path = self.like and self.like.path
        return self.like if path and path.exists() and format_of(path) is format else None
