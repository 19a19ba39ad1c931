"""What is to be measured beyond the objects themselves."""

import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..core.regions.sums import STATISTICS
from .light import STAINS, White
from .rule import Rule

_RULES = ("positive", "keep")
_CHANNEL_MEASURES = (*STATISTICS, "ratio", "cytoplasm_mean")  # as in mean_CHANNEL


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
        One comparison, such as "ratio_protein > 1.2", or several joined by "and".
    by : str, optional
        The column that tells the groups apart. By default "well", if there is one.
    keep : str, optional
        A rule like `positive`. Objects for which it does not hold are left out of the counts.
    white : (red, green, blue), optional
        The colour of bare glass, for `stains`. By default it is estimated from the image.
    """

    expand: float | None = None
    body: str | None = None
    count: tuple[Any, ...] = ()
    stains: str | None = None
    positive: str | None = None
    by: str | None = None
    keep: str | None = None
    white: White | None = None

    def __post_init__(self) -> None:
        if self.expand is not None and not _is_positive_number(self.expand):
            raise ValueError(f"expand must be a positive distance, not {self.expand!r}")
        if self.expand is not None and self.body is not None:
            raise ValueError("expand and body both say what the cells are: give one of them")
        texts = (self.body, self.positive, self.by, self.keep)
        if not all(isinstance(text, str | None) for text in texts):
            raise TypeError("body, positive, by and keep must be text")
        if self.stains not in (None, *STAINS):
            raise ValueError(f"stains must be {' or '.join(STAINS)}, not {self.stains!r}")

        # One spelling of each setting, so that equal assays compare equal.
        several = isinstance(self.count, list | tuple)
        object.__setattr__(self, "count", tuple(self.count) if several else (self.count,))
        if self.expand is not None:
            object.__setattr__(self, "expand", float(self.expand))
        if self.white is not None:
            object.__setattr__(self, "white", _checked_white(self.white))
        for setting, rule in self._rules().items():
            object.__setattr__(self, setting, str(rule))

    @property
    def rule(self) -> Rule | None:
        """`positive`, parsed."""
        return self._rules().get("positive")

    @property
    def keep_rule(self) -> Rule | None:
        """`keep`, parsed."""
        return self._rules().get("keep")

    @property
    def rule_columns(self) -> set[str]:
        """The columns that `positive` and `keep` need."""
        return {column for rule in self._rules().values() for column in rule.columns}

    @property
    def has_cells(self) -> bool:
        """Whether the objects get a cytoplasm."""
        return self.expand is not None or self.body is not None

    def with_channel_names(self, names: Mapping[str, str]) -> "Assay":
        """The assay once channels have new names, which are given by their old ones."""
        columns = {
            f"{measure}_{old}": f"{measure}_{new}"
            for old, new in names.items()
            for measure in _CHANNEL_MEASURES
        }
        return self._with_column_names(columns)

    def with_class_name(self, old: str, new: str | None) -> "Assay":
        """The assay once a class has a new name or, with None, is deleted."""
        if old not in (self.body, *self.count):
            return self
        count = [new if counted == old else counted for counted in self.count]
        assay = replace(
            self,
            body=new if self.body == old else self.body,
            count=tuple(counted for counted in count if counted is not None),
        )
        if new is None:
            return assay.without_rules_on(lambda column: column == f"count_{old}")
        return assay._with_column_names({f"count_{old}": f"count_{new}"})

    def without_rules_on(self, is_gone: Callable[[str], bool]) -> "Assay":
        """The assay without any rule that needs a column which is gone."""
        dropped: dict[str, Any] = {
            setting: None
            for setting, rule in self._rules().items()
            if any(map(is_gone, rule.columns))
        }
        return replace(self, **dropped)

    def _with_column_names(self, columns: Mapping[str, str]) -> "Assay":
        texts: dict[str, Any] = {
            setting: str(rule.renamed(columns)) for setting, rule in self._rules().items()
        }
        return replace(self, **texts)

    def _rules(self) -> dict[str, Rule]:
        texts = {setting: getattr(self, setting) for setting in _RULES}
        return {name: Rule.parse(text, name) for name, text in texts.items() if text is not None}


def _is_positive_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and 0 < float(value) < math.inf


def _checked_white(white: Any) -> White:
    levels = list(white) if hasattr(white, "__iter__") else []
    if len(levels) != 3 or not all(map(_is_positive_number, levels)):
        raise ValueError(
            "white must be the red, green and blue of the glass, three positive numbers such as "
            f"235,215,185, not {white!r}"
        )
    return tuple(map(float, levels))
