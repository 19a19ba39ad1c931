"""The one comparison that makes a cell positive. It is parsed, never evaluated."""

import difflib
import math
import operator
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

CALL_COLOURS = {"positive": "#ff3b4e", "negative": "#3d9bff", "unknown": "#bbbbbb"}

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class Rule(NamedTuple):
    """Such as ``ratio_protein > 1.2``."""

    column: str
    comparison: str
    value: float

    @classmethod
    def parse(cls, text: str) -> "Rule":
        """ValueError unless the text is a column, one of ``> >= < <=``, and a number."""
        number = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
        found = re.fullmatch(rf"([^<>]+)([<>]=?)\s*({number})", text.strip())
        if not found or not math.isfinite(float(found[3])):
            raise ValueError(
                f'positive must be one comparison, such as "mean_dab > 0.2", not {text!r}'
            )
        return cls(found[1].strip(), found[2], float(found[3]))

    def __str__(self) -> str:
        return f"{self.column} {self.comparison} {self.value:.12g}"

    def check(self, columns: Collection[str]) -> None:
        """ValueError, which lists them, unless its column is among these."""
        if self.column not in columns:
            near = difflib.get_close_matches(self.column, columns, 1)
            hint = f" Did you mean {near[0]}?" if near else ""
            raise ValueError(
                f"the rule {self} needs a column {self.column}, and there is none.{hint} "
                f"The columns are {', '.join(columns)}"
            )

    def calls(self, table: Mapping[str, np.ndarray]) -> np.ndarray:
        """For each row 1 if it is positive and 0 if not; NaN if its value is unknown."""
        self.check([name for name, values in table.items() if values.dtype.kind in "biuf"])
        values = table[self.column].astype(float)
        return np.where(np.isnan(values), np.nan, _COMPARISONS[self.comparison](values, self.value))


def call_names(calls: np.ndarray) -> np.ndarray:
    """The key of `CALL_COLOURS` for each value of the column `positive`."""
    return np.select([calls == 1, calls == 0], ["positive", "negative"], "unknown")
