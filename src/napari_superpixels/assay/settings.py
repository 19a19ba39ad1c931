"""What is to be measured beyond the objects themselves."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

from .light import STAINS
from .rule import Rule


@dataclass(frozen=True)
class Assay:
    """What to measure in each cell, and how to call it. A model can carry one.

    Attributes
    ----------
    expand : float, optional
        The cytoplasm reaches this far round each object, in the unit of the pixel size.
    body : str, optional
        In place of `expand`: cells fill the class of this name.
    count : tuple
        Names of classes, or other models, whose objects are counted in each cell.
    stains : {"hdab", "he"}, optional
        Adds a colour image's optical densities as channels.
    positive : str, optional
        One comparison, such as "ratio_protein > 1.2".
    by : str, optional
        The column that tells the groups apart. By default "well", if there is one.
    """

    expand: float | None = None
    body: str | None = None
    count: tuple[Any, ...] = ()
    stains: str | None = None
    positive: str | None = None
    by: str | None = None

    def __post_init__(self) -> None:
        reach: Any = self.expand
        if reach is not None and not (
            isinstance(reach, numbers.Real) and 0 < float(reach) < math.inf
        ):
            raise ValueError(f"expand must be a positive distance, not {reach!r}")
        if reach is not None and self.body is not None:
            raise ValueError("expand and body both say what the cells are: give one of them")
        if not all(isinstance(text, str | None) for text in (self.body, self.positive, self.by)):
            raise TypeError("body, positive and by must be text")
        if self.stains not in (None, *STAINS):
            raise ValueError(f"stains must be {' or '.join(STAINS)}, not {self.stains!r}")
        object.__setattr__(self, "expand", reach and float(reach))
        several = isinstance(self.count, list | tuple)
        object.__setattr__(self, "count", tuple(self.count) if several else (self.count,))
        if self.positive is not None:
            object.__setattr__(self, "positive", str(Rule.parse(self.positive)))

    @property
    def rule(self) -> Rule | None:
        return None if self.positive is None else Rule.parse(self.positive)

    @property
    def has_cells(self) -> bool:
        """Whether the objects get a cytoplasm."""
        return self.expand is not None or self.body is not None
