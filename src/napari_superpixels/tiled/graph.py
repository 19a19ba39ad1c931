"""A dask graph that is built a task at a time, and whose results can be kept in a checkpoint.

`dask.delayed` would copy all that a task depends on into each task that takes a list of others.

A checkpoint of format 1 is ``FOLDER/v1-DIGEST/NAME.npz``, plain NumPy arrays by name. The digest
covers the software's version and all that the results depend on, so entries of another run are
never seen. The zip format's checksums expose an entry that a power cut left short.
"""

import os
import secrets
import uuid
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from dask.base import optimize
from dask.core import flatten, get_dependencies
from dask.task_spec import Alias, List, Task, TaskRef
from dask.tokenize import tokenize

from ..core.typing import Array
from ..files.atomic import StrPath

FORMAT = 1
_DIGEST_LENGTH = 16  # names are short, as a path on Windows ends at 260 characters

NamedArrays = dict[str, Array]


@dataclass(frozen=True)
class Saving:
    """A function whose result is also written to a checkpoint."""

    function: Callable[..., NamedArrays]
    path: Path

    def __call__(self, *arguments: Any) -> NamedArrays:
        entry = self.function(*arguments)
        save(self.path, entry)
        return entry


class TaskGraph:
    """Tasks by key. On threads, those that wait for no other start in the order of their adding."""

    def __init__(self, tasks: Any = ()) -> None:
        self.tasks: dict[Any, Any] = dict(tasks)
        self.folder: Path | None = None  # from `run_folder`, for `keep`
        self._token = uuid.uuid4().hex
        self._loaded: set[Any] = set()

    def add(self, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        """A call to make later. Its arguments may be results of others, or lists of them."""
        return self._add(function, arguments)

    def keep(self, name: str, function: Callable[..., NamedArrays], *arguments: Any) -> TaskRef:
        """Like `add`, but the result is saved in `folder`, or taken from there if it is there."""
        if self.folder is None:
            return self.add(function, *arguments)
        path = self.folder / f"{name}.npz"
        if not is_whole(path):
            return self._add(Saving(function, path), arguments)
        # Waiting for the entries that this one was made from keeps few in memory at a time.
        sources = (x for x in flatten(list(arguments)) if isinstance(x, TaskRef))
        task = self.add(load, path, *(source for source in sources if source.key in self._loaded))
        self._loaded.add(task.key)
        return task

    def adopt(self, array: Any) -> list[TaskRef]:
        """Take in the tasks of a dask array. Returns its blocks, in C order."""
        self.tasks.update(array.__dask_graph__())
        return [TaskRef(key) for key in flatten(array.__dask_keys__())]

    def copy(self, arrays: Iterable[Any]) -> list[list[TaskRef]]:
        """Like `adopt` for each array, but under new keys, so that no other graph shares them."""
        originals = TaskGraph()
        blocks = [originals.adopt(array) for array in optimize(*arrays)]
        movable = (key for key, task in originals.tasks.items() if isinstance(task, Task | Alias))
        new = {key: (f"read-{self._token}", len(self.tasks) + i) for i, key in enumerate(movable)}
        for key, task in originals.tasks.items():
            moved = task.substitute(new, key=new[key]) if key in new else task
            self.tasks[new.get(key, key)] = moved
        return [[TaskRef(new.get(task.key, task.key)) for task in refs] for refs in blocks]

    def take(self, other: "TaskGraph", wanted: Iterable[TaskRef]) -> None:
        """Take in some tasks of another graph, with all that they need."""
        keys = [task.key for task in wanted]
        while keys:
            if (key := keys.pop()) not in self.tasks:
                self.tasks[key] = other.tasks[key]
                keys += get_dependencies(other.tasks, key)

    def _add(self, function: Callable[..., Any], arguments: Iterable[Any]) -> TaskRef:
        label = getattr(getattr(function, "function", function), "__name__", "task")
        key = (f"{label.strip('_')}-{self._token}", len(self.tasks))
        nested = (List(*x) if isinstance(x, list) else x for x in arguments)
        self.tasks[key] = Task(key, function, *nested)
        return TaskRef(key)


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


def save(path: Path, entry: NamedArrays) -> None:
    """Write an entry, whole or not at all."""
    draft = path.with_suffix(f".{secrets.token_hex(4)}")
    arrays: dict[str, Any] = {name: np.asarray(value) for name, value in entry.items()}
    if any(array.dtype.hasobject for array in arrays.values()):
        raise TypeError("a kept task must return a dict of plain arrays")
    with draft.open("wb") as file:
        np.savez(file, **arrays)
    draft.replace(path)


def load(path: Path, *_after: Any) -> NamedArrays:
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
