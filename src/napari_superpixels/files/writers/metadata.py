"""What is stored beside the labels."""

from dataclasses import dataclass
from typing import Any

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
