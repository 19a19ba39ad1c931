"""Says when an image is unlike those that taught a model."""

from typing import NamedTuple


class Doubt(NamedTuple):
    """How far an image is from the taught ones."""

    score: float  # orders a batch; there is a reason from 1 on
    reason: str  # the likely fault in plain words, or ""
