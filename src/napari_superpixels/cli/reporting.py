"""What the commands print while they work through a batch: a bar, and a line for each image."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import typer
from tqdm import tqdm

from ..pipeline.batch.workers import ImageOutcome, ImageSummary


class Console:
    """`describe` says what came of an image that did not fail."""

    def __init__(self, bar: Any, describe: Callable[[ImageSummary], str]) -> None:
        self._bar, self._describe, self._count = bar, describe, 0

    def progress(self, fraction: float) -> None:
        self._bar.update(max(0, fraction - self._bar.n))

    def warn(self, text: str) -> None:
        self._echo(f"Warning: {text}", err=True)

    def tell(self, outcome: ImageOutcome, total: int) -> None:
        self._count += 1
        count = f"[{self._count}/{total}]"
        item, done, error, _ = outcome
        if done is None:
            self._echo(f"{count} Error: {error}", err=True)
            return
        said = self._describe(done) if done.written else f"already done in {item.labels}"
        self._echo(f"{count} {item.title}: {said}")
        if done.warning:
            self.warn(f"{item.title}: {done.warning}")

    def _echo(self, line: str, err: bool = False) -> None:
        if sys.stderr.isatty() or self._bar.format_dict["elapsed"] > 30:
            self._bar.clear()
        typer.echo(line, err=err)


@contextmanager
def console(describe: Callable[[ImageSummary], str], scheduler: str | None) -> Iterator[Console]:
    """In this block tiles go to any scheduler, and SIGTERM ends a batch as tidily as Ctrl-C."""
    live = sys.stderr.isatty()  # a log gets a line now and then instead
    style: dict[str, Any] = {"mininterval": 0.1} if live else {"mininterval": 30, "delay": 30}
    shown = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, before)
        if scheduler is not None:
            from ..tiled import cluster

            stack.enter_context(cluster(scheduler))
        bar = stack.enter_context(tqdm(total=1, bar_format=shown, leave=False, miniters=0, **style))
        yield Console(bar, describe)


def exit_if_any_failed(outcomes: Sequence[ImageOutcome]) -> None:
    if failed := [outcome.item.title for outcome in outcomes if outcome.error is not None]:
        if len(outcomes) > 1:
            names = ", ".join(failed)
            typer.echo(f"{len(failed)} of {len(outcomes)} images failed: {names}", err=True)
        raise typer.Exit(1)
