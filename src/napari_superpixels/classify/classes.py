"""The classes of a model: a value, a name and a colour each."""

import re
from collections.abc import Mapping

MOST_CLASSES = 255
# Okabe and Ito's, which stay apart with any colour vision.
COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#f0e442", "#d55e00", "#0072b2")


def check_looks(names: Mapping[int, str], colours: Mapping[int, str]) -> None:
    """Raise ValueError unless the names are different texts, and the colours "#rrggbb"."""
    texts = list(names.values())
    if not all(isinstance(name, str) and name for name in texts) or len(set(texts)) < len(texts):
        raise ValueError(f"names must be a different text for each class, not {texts}")
    for colour in colours.values():
        if not (isinstance(colour, str) and re.fullmatch("#[0-9a-fA-F]{6}", colour)):
            raise ValueError(f'colours must be like "#ff8800", not {colour!r}')
