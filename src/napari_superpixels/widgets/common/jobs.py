"""Work off the GUI thread, with a progress bar, a message and Cancel.

superqt's workers do not serve: they stop only at a yield, and one that is cancelled inside a kernel
holds a thread of Qt's small pool, for which the next run and napari's exit then wait.
"""

import inspect
import logging
import queue
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from magicgui.widgets import ProgressBar, PushButton, Widget
from napari.components import ViewerModel
from napari.layers import Layer
from psygnal import Signal
from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from vispy.gloo.context import get_current_canvas

from ...core.progress import Progress
from .compiling import JOB_THREAD, notice, prepare_drawing, start_compiling
from .forms import Form, Note, side_by_side

_POLL_MS = 10
# These carry a message written for the user. Anything else is a fault, logged with its traceback.
USER_ERRORS = (ValueError, TypeError, MemoryError, OSError)

logger = logging.getLogger(__name__)


class _Cancelled(Exception):
    pass


@dataclass
class _Run:
    """All that the worker thread touches. It holds no Qt object, so it may outlive the widget."""

    work: Callable[[Progress], Any]
    fraction: float = 0
    cancelled: threading.Event = field(default_factory=threading.Event)
    news: "queue.SimpleQueue[tuple[str, Any]]" = field(default_factory=queue.SimpleQueue)

    def progress(self, fraction: float) -> None:
        if self.cancelled.is_set():
            raise _Cancelled
        self.fraction = fraction

    def __call__(self) -> None:
        try:
            prepare_drawing()
            result = self.work(self.progress)
            for item in result if inspect.isgenerator(result) else [result]:
                self.news.put(("result", item))
                self.progress(self.fraction)
            self.news.put(("end", None))
        except _Cancelled:
            pass
        except Exception as error:
            self.news.put(("error", error))
        finally:
            notice.expire()


class BackgroundTask(Form):
    """Runs one function at a time in the background. Put it at the foot of a widget.

    `running_changed` tells when work starts and stops. `message` is the text on show.
    """

    running_changed = Signal(bool)

    def __init__(self, viewer: ViewerModel) -> None:
        self._bar = ProgressBar(max=100)
        self.cancel_button = PushButton(text="Cancel")
        self._row, self._status = side_by_side(self._bar, self.cancel_button), Note()
        super().__init__([self._row, self._status], labels=False)
        self._row.hide()
        self._run: _Run | None = None
        self._layers: list[Layer | None] = []
        self._timer = QTimer(self.native)
        self._timer.timeout.connect(self._poll)
        self.cancel_button.clicked.connect(lambda: self.cancel())
        viewer.layers.events.removed.connect(self._on_removed)
        for event in (viewer.layers.events.removed, viewer.layers.events.end_batch):
            event.connect(_select_canvas, position="first")

    @property
    def running(self) -> bool:
        return self._run is not None

    @property
    def message(self) -> str:
        return self._status.value

    def say(self, message: str, *, error: bool = False) -> None:
        style = "color: #e5534b" if error else ""
        if style != self._status.native.styleSheet():  # setting one is slow
            self._status.native.setStyleSheet(style)
        self._status.value = message

    def fail(self, error: Exception) -> None:
        """Show what went wrong."""
        if not isinstance(error, USER_ERRORS):
            logger.error("Unexpected error", exc_info=error)
        text = str(error) if isinstance(error, USER_ERRORS) else repr(error)
        self.say(text or type(error).__name__, error=True)

    def guard(self, action: Callable[[], object]) -> Callable[[], None]:
        """Wrap a button's action, so that its complaint about the input shows here."""

        def guarded() -> None:
            try:
                action()
            except USER_ERRORS as error:
                self.fail(error)

        return guarded

    def button(self, text: str, action: Callable[[], object], **options: Any) -> PushButton:
        """A button whose action is guarded."""
        button = PushButton(text=text, **options)
        button.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # or Space would press it, not pan
        button.clicked.connect(self.guard(action))
        return button

    def start(
        self,
        work: Callable[[Progress], Any],
        on_result: Callable[[Any], object],
        *,
        on_end: Callable[[], object] = lambda: None,
        message: str = "Working…",
        layers: Iterable[Layer | None] = (),
    ) -> None:
        """Call `work(progress)` on a thread, then `on_result(result)` on the GUI thread.

        `work` must touch no widget or layer. If it is a generator, `on_result` gets each item as
        it comes. `on_end` follows the last result of a run that neither failed nor was
        cancelled. A run is cancelled by the next one, and by deleting any of `layers`.
        """
        self.cancel()
        self._run, self._layers = _Run(work), list(layers)
        self._on_result, self._on_end, self._busy_message = on_result, on_end, message
        self.say(message)
        self._bar.value = 0
        self._row.show()
        self._timer.start(_POLL_MS)
        self.running_changed.emit(True)
        threading.Thread(target=self._run, name=JOB_THREAD, daemon=True).start()

    def save(self, path: Path, write: Callable[[Progress], object]) -> None:
        """Write a file in the background, and say so."""
        self.start(write, lambda _: self.say(f"Saved {path.name}."), message="Saving…")

    def cancel(self, message: str = "Cancelled.") -> None:
        """Stop at once. The thread ends at its next report of progress, and is not heard again."""
        if self._run is not None:
            self._stop()
            self.say(message)

    def _stop(self) -> None:
        if self._run is not None:
            self._run.cancelled.set()
        self._run, self._layers = None, []
        self._timer.stop()
        self._row.hide()
        self.running_changed.emit(False)

    def _poll(self) -> None:
        run = self._run
        while run is not None and run is self._run:
            self._bar.value = round(100 * min(max(run.fraction, 0), 1))
            if notice.text and self.message == self._busy_message:
                self._busy_message = notice.text
                self.say(notice.text)
            if run.news.empty():
                return
            kind, content = run.news.get()
            try:
                if kind == "error":
                    raise content
                if kind == "result":
                    self._on_result(content)
                else:
                    self._stop()
                    if self.message == self._busy_message:
                        self.say("")
                    self._on_end()
            except Exception as error:
                self._stop()
                self.fail(error)

    def _on_removed(self, event: Any) -> None:
        if event.value in self._layers:
            self.cancel(f"Cancelled: the layer {event.value.name} was deleted.")


def _select_canvas() -> None:
    """Make the canvas's OpenGL context the current one, before napari removes a layer from it.

    napari sends its commands to whichever is current. After a button or a progress bar was painted
    that is the window's, and the next drawing of the canvas can then crash.
    """
    if (canvas := get_current_canvas()) is not None:
        with suppress(RuntimeError):  # its window is gone
            canvas.set_current()


class _DockFilter(QObject):
    def __init__(self, parent: QObject, callback: Callable[[], object]) -> None:
        super().__init__(parent)
        self._callback = callback

    def eventFilter(self, watched: Any, event: Any) -> bool:
        # napari closes a dock by taking the widget out of it, which sends no close event.
        orphaned = event.type() == QEvent.Type.ParentChange and watched.parent() is None
        if orphaned or event.type() == QEvent.Type.Close:
            self._callback()
        elif event.type() == QEvent.Type.Show:
            start_compiling()
        return False


def on_close(widget: Widget, callback: Callable[[], object]) -> None:
    """Call back when a dock's top widget is closed: `on_close(self, self.job.cancel)`.

    Showing such a widget starts to compile the core.
    """
    widget.native.installEventFilter(_DockFilter(widget.native, callback))
