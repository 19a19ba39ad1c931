"""The classes of a model: a value, a name and a colour each."""

import re
from collections.abc import Mapping

from ..files.class_colours import CLASS_COLOURS

MOST_CLASSES = 255
COLOURS = CLASS_COLOURS


def check_looks(names: Mapping[int, str], colours: Mapping[int, str]) -> None:
    """Raise ValueError unless the names are different texts, and the colours "#rrggbb"."""
    texts = list(names.values())
    if not all(isinstance(name, str) and name for name in texts) or len(set(texts)) < len(texts):
        raise ValueError(f"names must be a different text for each class, not {texts}")
    for colour in colours.values():
        if not (isinstance(colour, str) and re.fullmatch("#[0-9a-fA-F]{6}", colour)):
            raise ValueError(f'colours must be like "#ff8800", not {colour!r}')
