"""Short digests that tell whether labels were made from these pixels, wherever they now lie."""

import hashlib
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ...files import source_files
from .picture import Picture

_CORNER = 64
_BLOCK_BYTES = 2**22


def fingerprints(picture: Picture) -> dict[str, str]:
    """One for the image, as "source", and one for each of its maps.

    A small picture is known by all its pixels. To decode a large one would take as long as a
    quarter of the work, so it is known by its files' bytes and a few of its pixels.
    """
    if picture.is_small:
        picture = picture.loaded()
    found = {}
    for name, array in {"source": picture.pixels, **picture.maps()}.items():
        dtype = array.dtype.newbyteorder("=")
        digest = hashlib.sha256(f"{[n for n in array.shape if n > 1]} {dtype}".encode())
        if not picture.is_small:
            paths = picture.inputs[name].paths if name in picture.inputs else ()
            digest.update(_checksum(file for path in paths for file in source_files(path)))
            array = _corner(array)
        digest.update(np.ascontiguousarray(array, dtype).data)
        found[name] = digest.hexdigest()[:32]
    return found


def _corner(array: Any) -> Any:
    """A block from the middle, where there is most likely something to see."""
    sides = [_CORNER if length > 4 * _CORNER else 2 for length in array.shape]
    middle = [length // 2 for length in array.shape]
    return np.asarray(array[tuple(slice(m, m + n) for m, n in zip(middle, sides, strict=True))])


def _checksum(files: Iterable[Path]) -> bytes:
    total = 0
    for path in files:
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                total = zlib.crc32(block, total)
    return total.to_bytes(4)
