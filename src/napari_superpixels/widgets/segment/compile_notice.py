"""Carries the core's word that it is compiling from a worker thread to the GUI thread."""

import logging
from collections.abc import Callable

from qtpy.QtCore import QObject, QTimer

from ...core.grid.jit import logger
from ..common.jobs import POLL_MS


class CompileNotice(logging.Handler):
    """Listens only while told to, and leaves the worker thread no Qt object to touch."""

    def __init__(self, parent: QObject, say: Callable[[str], object]) -> None:
        super().__init__()
        self._say, self._text = say, ""
        self._timer = QTimer(parent)
        self._timer.timeout.connect(self._pass_on)

    def listen(self, on: bool) -> None:
        self._text = ""
        (logger.addHandler if on else logger.removeHandler)(self)
        self._timer.start(POLL_MS) if on else self._timer.stop()

    def emit(self, record: logging.LogRecord) -> None:
        self._text = record.getMessage()

    def _pass_on(self) -> None:
        if self._text:
            self._say(self._text)
            self._text = ""
