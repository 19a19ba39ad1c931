"""The record of how labels were made, which is stored with them."""

import json
import math
import os
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np

from .migrations import RECORD_VERSION, upgrade_record

KEY = "napari-superpixels"


def make_record(options: Mapping[str, Any] | None, unit: str | None) -> dict[str, Any]:
    """The record for these options, in plain JSON types."""
    return {
        "format_version": RECORD_VERSION,
        "software_version": version(KEY),
        "unit": unit,  # the formats' own fields take only the units that they list
        "options": plain(options or {}),
    }


def find_record(holder: Mapping[str, Any] | str | None) -> dict[str, Any] | None:
    """The record in a file's attributes or its JSON description, if there is one."""
    if isinstance(holder, str):
        holder = json.loads(holder) if holder.startswith(f'{{"{KEY}"') else None
    if not isinstance(holder, Mapping) or KEY not in holder:
        return None
    return upgrade_record(holder[KEY])


def plain(value: Any, name: str = "options") -> Any:
    """A value in JSON's types."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item, f"{name}[{key!r}]") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, name) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # JSON has no word for these
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"{name} cannot be stored: give numbers, text, paths or lists, not {value!r}")
