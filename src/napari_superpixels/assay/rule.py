"""Rules on the columns of a table, such as "area > 20 and mean_dab > 0.2".

They are parsed, and never evaluated as Python.
"""

import difflib
import math
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

CALL_COLOURS = {"positive": "#ff3b4e", "negative": "#3d9bff", "unknown": "#bbbbbb"}

_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# "and" joins only after a number, so a channel may be called "DNA and RNA".
_COMPARISON = re.compile(
    rf"(?P<column>[^<>\s][^<>]*)(?P<sign>[<>]=?)\s*(?P<value>{_NUMBER})(?:\s+(?i:and)\s+|\Z)"
)


class Comparison(NamedTuple):
    """Such as ``ratio_protein > 1.2``."""

    column: str
    sign: str
    value: float

    def __str__(self) -> str:
        return f"{self.column} {self.sign} {self.value:.12g}"

    def calls(self, values: np.ndarray) -> np.ndarray:
        """For each value of the column: 1 if the comparison holds, 0 if not, NaN if it is NaN."""
        values = values.astype(float)
        return np.where(np.isnan(values), np.nan, _SIGNS[self.sign](values, self.value))


@dataclass(frozen=True)
class Rule:
    """Comparisons that must all hold."""

    comparisons: tuple[Comparison, ...]

    @classmethod
    def parse(cls, text: str, setting: str = "the rule") -> "Rule":
        """ValueError, which names the setting, unless the text is comparisons joined by "and"."""
        comparisons: list[Comparison] = []
        rest = text.strip()
        while rest or not comparisons:
            found = _COMPARISON.match(rest)
            if not found or not math.isfinite(float(found["value"])):
                raise ValueError(
                    f'{setting} must be one comparison, such as "mean_dab > 0.2", or several '
                    f'joined by "and", not {text!r}'
                )
            column, sign, value = found.groups()
            comparisons.append(Comparison(column.strip(), sign, float(value)))
            rest = rest[found.end() :]
        return cls(tuple(comparisons))

    def __str__(self) -> str:
        return " and ".join(map(str, self.comparisons))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(comparison.column for comparison in self.comparisons)

    @property
    def first(self) -> Comparison:
        """The comparison that a histogram shows."""
        return self.comparisons[0]

    def with_first(self, comparison: Comparison) -> "Rule":
        """The rule with another first comparison."""
        return Rule((comparison, *self.comparisons[1:]))

    def renamed(self, columns: Mapping[str, str]) -> "Rule":
        """The rule with new names for some columns."""
        return Rule(
            tuple(
                Comparison(columns.get(column, column), sign, value)
                for column, sign, value in self.comparisons
            )
        )

    def calls(self, table: Mapping[str, np.ndarray]) -> np.ndarray:
        """For each row: 1 if the rule holds, 0 if not, and NaN if any of its values is unknown.

        ValueError, which lists the table's columns of numbers, if it lacks one of the rule's.
        """
        known = [name for name, values in table.items() if values.dtype.kind in "biuf"]
        for column in self.columns:
            if column not in known:
                near = difflib.get_close_matches(column, known, 1)
                hint = f" Did you mean {near[0]}?" if near else ""
                raise ValueError(
                    f"the rule {self} needs a column {column}, and there is none.{hint} "
                    f"The columns are {', '.join(known)}"
                )
        return np.prod([part.calls(table[part.column]) for part in self.comparisons], axis=0)


def call_names(calls: np.ndarray) -> np.ndarray:
    """The key of `CALL_COLOURS` for each value of the column `positive`."""
    return np.select([calls == 1, calls == 0], ["positive", "negative"], "unknown")
