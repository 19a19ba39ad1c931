"""Works through a batch with a progress bar and a line for each image."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import typer
from tqdm import tqdm

from ..pipeline import Reading
from ..pipeline.batch.names import Item
from ..pipeline.batch.workers import Outcome, Work, work_through


def run_batch(
    items: Sequence[Item],
    reading: Reading,
    work: Work,
    describe: Callable[[Outcome], str],
    workers: int | None,
    scheduler: str | None,
) -> list[Outcome]:
    """Do every image that can be done. `describe` says what came of one that did not fail."""
    live = sys.stderr.isatty()  # a log gets a line now and then instead
    style: dict[str, Any] = {"mininterval": 0.1} if live else {"mininterval": 30, "delay": 30}
    shown = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    outcomes = []
    with ExitStack() as stack:
        if scheduler is not None:
            from ..tiled import cluster

            stack.enter_context(cluster(scheduler))
        bar = stack.enter_context(tqdm(total=1, bar_format=shown, leave=False, miniters=0, **style))
        for outcome in work_through(
            items,
            reading,
            work,
            workers,
            lambda fraction: bar.update(max(0, fraction - bar.n)),
            side_by_side=scheduler is None,
        ):
            outcomes.append(outcome)
            if live or bar.format_dict["elapsed"] > 30:
                bar.clear()
            count = f"[{len(outcomes)}/{len(items)}]"
            if outcome.error is None:
                typer.echo(f"{count} {outcome.item.title}: {describe(outcome)}")
            else:
                typer.echo(f"{count} Error: {outcome.error}", err=True)
    return outcomes


def exit_if_any_failed(outcomes: Sequence[Outcome]) -> None:
    if failed := [outcome.item.title for outcome in outcomes if outcome.error is not None]:
        if len(outcomes) > 1:
            names = ", ".join(failed)
            typer.echo(f"{len(failed)} of {len(outcomes)} images failed: {names}", err=True)
        raise typer.Exit(1)
