"""A zip of JSON and NumPy arrays, as models and projects are. Nothing in one is trusted or run."""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .atomic import StrPath

MOST_BYTES = 2**30  # unpacked
_MOST_JSON_BYTES = 2**23  # parsed, it takes some thirty times as much


class Refusal(ValueError):
    """A file that is whole, but cannot serve. The message says why."""


class Archive:
    """The entries of an open zip."""

    def __init__(self, file: zipfile.ZipFile, title: str, most_bytes: int = MOST_BYTES) -> None:
        self._file, self.title = file, title
        self.names = file.namelist()
        unpacked = sum(entry.file_size for entry in file.infolist())
        require(unpacked <= most_bytes, f"it unpacks to over {most_bytes >> 20} MB")

    def read(self, name: str) -> bytes:
        return self._file.read(name)

    def json(self, name: str) -> Any:
        size = self._file.getinfo(name).file_size
        limit = f"its {name} has {size >> 20} MB, and the limit is {_MOST_JSON_BYTES >> 20}"
        require(size <= _MOST_JSON_BYTES, limit)
        return json.loads(self.read(name))

    def header(self, kind: str, newest: int) -> dict[str, Any]:
        """The entry ``KIND.json``, which must be of a format version up to `newest`."""
        header = self.json(f"{kind}.json")
        require(header["format"] == _format(kind), "it is of another format")
        if header["version"] not in range(1, newest + 1):
            raise Refusal(
                f"{self.title} is a {kind} of format {header['version']!r}, and this version of "
                f"napari-superpixels reads up to {newest}: upgrade it"
            )
        return header

    def array(self, name: str) -> np.ndarray:
        """The entry ``NAME.npy``. It is made of its bytes, so its header cannot ask for more."""
        data = io.BytesIO(self.read(f"{name}.npy"))
        require(np.lib.format.read_magic(data) == (1, 0), f"{name} is of another version")
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(data)
        require(dtype.kind in "biuf", f"{name} is of another type")
        order: Any = "F" if fortran else "C"
        return np.frombuffer(data.read(), dtype).reshape(shape, order=order).copy()

    def inner(self, name: str, most_bytes: int = MOST_BYTES) -> "Archive":
        """An entry that is a zip itself."""
        return Archive(zipfile.ZipFile(io.BytesIO(self.read(name))), self.title, most_bytes)


@contextmanager
def open_archive(path: StrPath, expected: str) -> Iterator[Archive]:
    """Any error within the block becomes a ValueError that says the file is not as `expected`."""
    with Path(path).open("rb") as file:
        try:
            yield Archive(zipfile.ZipFile(file), str(path))
        except Refusal:
            raise
        except Exception as error:  # zip, zlib, JSON and NumPy each raise their own kinds
            raise ValueError(
                f"{path} is not a superpixels {expected}, or is damaged: {error}"
            ) from error


def header_entry(kind: str, version: int, content: Mapping[str, Any]) -> dict[str, bytes]:
    """What `Archive.header` reads."""
    header = {"format": _format(kind), "version": version, **content}
    return {f"{kind}.json": json.dumps(header, indent=1).encode()}


def array_entries(arrays: Mapping[str, Any]) -> dict[str, bytes]:
    """What `Archive.array` reads."""
    entries = {}
    for name, array in arrays.items():
        data = io.BytesIO()
        np.save(data, np.ascontiguousarray(array), allow_pickle=False)
        entries[f"{name}.npy"] = data.getvalue()
    return entries


def zipped(entries: Mapping[str, bytes], most_bytes: int = MOST_BYTES) -> bytes:
    """The zip of these entries. It holds no date, so the same entries give the same bytes."""
    if sum(map(len, entries.values())) > most_bytes:
        raise ValueError(f"there is too much to keep in one file: over {most_bytes >> 20} MB")
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as file:
        for name, content in entries.items():
            method = zipfile.ZIP_STORED if content.startswith(b"PK") else zipfile.ZIP_DEFLATED
            file.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
    return data.getvalue()


def require(condition: Any, fault: str) -> None:
    """For checks within `open_archive`."""
    if not condition:
        raise ValueError(fault)


def _format(kind: str) -> str:
    return f"napari-superpixels {kind}"
