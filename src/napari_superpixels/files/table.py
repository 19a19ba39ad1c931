"""Tables as CSV files that are safe to open in a spreadsheet."""

import csv
import math
import numbers
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from .atomic import StrPath, atomic_output

# Where a formula could begin: at the start of the cell, or after a character at which
# spreadsheets in some locales split cells.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
_FORMULA, _PADDED_FORMULA = r"""[ "]*[=+\-@＝＋－＠]""", r"\s[\s']*[=+\-@]"
_FORMULA_START = re.compile(rf"{_CELL_START}(?='*{_FORMULA})|^(?='*{_PADDED_FORMULA})")
# The apostrophe that is put there. One that the text had there itself is doubled.
_GUARD = re.compile(rf"{_CELL_START}'(?='*{_FORMULA})|^'(?='*{_PADDED_FORMULA})")


def write_csv(
    path: StrPath, columns: Mapping[str, Collection[Any]], overwrite: bool = False
) -> None:
    """Write a table as CSV.

    Numbers keep all their digits; NaN and None are empty cells. Text that a spreadsheet would
    run as a formula gets an apostrophe in front.

    Parameters
    ----------
    path : path
        The file to write.
    columns : mapping
        Name to values, all of one length.
    overwrite : bool
        Replace an existing file.
    """
    lengths = {name: len(values) for name, values in columns.items()}
    if len(set(lengths.values())) != 1:
        raise ValueError(f"columns must be one or more sequences of one length, not {lengths}")
    for name, values in columns.items():
        if getattr(values, "ndim", 1) != 1:
            raise ValueError(f"columns[{name!r}] has several axes; give each its own column")
    # Excel needs the byte-order mark to read UTF-8, but it trips up other programs.
    encoding = "ascii" if all(map(_is_ascii, [columns, *columns.values()])) else "utf-8-sig"
    with (
        atomic_output(path, overwrite) as draft,
        draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows(zip(*map(_cells, columns.values()), strict=True))


def cell_text(cell: str) -> str:
    """The text that `write_csv` was given for a cell, without the apostrophes that it added."""
    return _GUARD.sub("", cell)


def _is_ascii(values: Collection[Any]) -> bool:
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return True
    return all(str(value).isascii() for value in values)


def _cells(values: Collection[Any]) -> Iterable[Any]:
    if isinstance(values, np.ndarray) and (values.dtype.kind in "iu" or values.dtype == float):
        return (None if value != value else value for value in values.tolist())  # much faster
    return map(_cell, values)


def _cell(value: Any) -> str:
    if isinstance(value, numbers.Real):
        return "" if math.isnan(value) else str(value)
    return "" if value is None else _FORMULA_START.sub("'", str(value))
