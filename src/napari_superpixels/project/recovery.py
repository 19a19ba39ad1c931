"""Unsaved work is copied to a folder of the user's, from where the next start offers it again."""

import logging
import os
import threading
import time
import uuid
from pathlib import Path
from typing import Any

import psutil

from .annotated_image import AnnotatedImage
from .project import Project, is_same_state
from .storing import SUFFIX, write_work

_CALM_SECONDS = 1.0  # so that a run of strokes is written once, and their answers come first
_THREAD = "superpixels-recovery"

logger = logging.getLogger(__name__)


class Recovery:
    """The copy of one project. It is there only while that has work which is not saved."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"{os.getpid()}-{uuid.uuid4().hex}{SUFFIX}"
        self._lock = threading.Lock()
        self._state: list[Any] = []
        self._waiting: tuple[Project, AnnotatedImage | None] | None = None
        self._is_writing = False
        self._replaced: list[Path] = []

    def left_behind(self) -> list[Path]:
        """The copies of windows that were closed, or that crashed, the latest first."""
        for thread in threading.enumerate():
            if thread.name == _THREAD:
                thread.join()
        copies = set(self._path.parent.glob(f"*-*{SUFFIX}")) - {self._path, *self._replaced}
        return sorted(filter(_is_abandoned, copies), key=lambda x: x.stat().st_mtime, reverse=True)

    def take_over(self, copy: Path) -> None:
        """The project came from this copy, which goes once there is a newer one."""
        self._replaced.append(copy)

    def follow(self, project: Project, shown: AnnotatedImage | None) -> None:
        """Bring the copy up to date, soon. Python waits for that before it ends."""
        state = [project.is_saved, *project.state()]
        if is_same_state(state, self._state):
            return
        with self._lock:
            self._state, self._waiting = state, (project, shown)
            if not self._is_writing:
                self._is_writing = True
                threading.Thread(target=self._write, name=_THREAD, daemon=False).start()

    def _write(self) -> None:
        while True:
            with self._lock:
                waiting, self._waiting = self._waiting, None
                if waiting is None:
                    self._is_writing = False
                    return
            project, shown = waiting
            try:
                if project.is_saved or not any(image.has_work for image in project.images):
                    self._path.unlink(missing_ok=True)
                else:
                    time.sleep(_CALM_SECONDS)
                    write_work(project, self._path, shown)
                while self._replaced:
                    self._replaced.pop().unlink(missing_ok=True)
            except Exception as error:  # the work is unharmed, and the user may still save it
                logger.warning("Cannot keep a copy of the unsaved scribbles: %s", error)


def _is_abandoned(copy: Path) -> bool:
    """One of this process is of an earlier window. A later process may have an ended one's id."""
    try:
        owner = psutil.Process(int(copy.name.partition("-")[0]))
        return owner.pid == os.getpid() or owner.create_time() > copy.stat().st_mtime + 1
    except (psutil.Error, ValueError):
        return True
