"""Results of tasks kept on disk, so that an interrupted run need not compute them again.

Format 1: ``FOLDER/v1-DIGEST/NAME.npz``, plain NumPy arrays by name. The digest covers the
software's version and all that the caller says the results depend on, so entries of another run
are never seen. An entry is renamed into place, and the zip format's checksums expose one that a
power cut left short.
"""

import os
import secrets
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from dask.tokenize import tokenize

from ..core.typing import Array
from ..files.atomic import StrPath

FORMAT = 1
_DIGEST_LENGTH = 16  # names are short, as a path on Windows ends at 260 characters

Entry = dict[str, Array]


def run_folder(checkpoint: StrPath | None, *identity: Any) -> Path | None:
    """The folder for the entries of a run that depends on `identity`: arrays, numbers and text."""
    if checkpoint is None:
        return None
    if not isinstance(checkpoint, str | os.PathLike):
        raise TypeError(f"checkpoint must be the path of a folder, not {checkpoint!r}")
    digest = tokenize(version("napari-superpixels"), *identity)[:_DIGEST_LENGTH]
    folder = Path(checkpoint).resolve() / f"v{FORMAT}-{digest}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def save(path: Path, entry: Entry) -> None:
    """Write an entry, whole or not at all."""
    draft = path.with_suffix(f".{secrets.token_hex(4)}")
    arrays: dict[str, Any] = {name: np.asarray(value) for name, value in entry.items()}
    if any(array.dtype.hasobject for array in arrays.values()):
        raise TypeError("a kept task must return a dict of plain arrays")
    with draft.open("wb") as file:
        np.savez(file, **arrays)
    draft.replace(path)


def load(path: Path, *_after: Any) -> Entry:
    """Read an entry. Further arguments only make its task wait for theirs."""
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return dict(arrays)


def is_whole(path: Path) -> bool:
    """Whether an entry is there, and undamaged."""
    try:
        load(path)
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile):
        return False
    return True
