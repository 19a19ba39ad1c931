"""A dask graph, built a task at a time.

`dask.delayed` would copy all that a task depends on into each task that takes a list of others.
"""

import uuid
from collections.abc import Callable
from typing import Any

from dask.core import flatten
from dask.task_spec import List, Task, TaskRef


class Graph:
    """Tasks by key."""

    def __init__(self, tasks: Any = ()) -> None:
        self.tasks: dict[Any, Any] = dict(tasks)
        self._token = uuid.uuid4().hex

    def add(self, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        """A call to make later. Its arguments may be results of others, or lists of them."""
        key = (f"{function.__name__.strip('_')}-{self._token}", len(self.tasks))
        nested = (List(*each) if isinstance(each, list) else each for each in arguments)
        self.tasks[key] = Task(key, function, *nested)
        return TaskRef(key)

    def adopt(self, array: Any) -> list[TaskRef]:
        """Take in the tasks of a dask array. Returns its blocks, in C order."""
        self.tasks.update(array.__dask_graph__())
        return [TaskRef(key) for key in flatten(array.__dask_keys__())]
