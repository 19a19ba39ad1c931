"""``superpixels classify`` and ``measure``: one batch, of a model's objects or any tool's."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from . import flags
from .flags import Options, batch_flags, numbers, reading_flags, with_groups

if TYPE_CHECKING:
    from ..classify.batch import Report


def _assay_flags(
    expand: Annotated[
        float | None, Option(help="A cytoplasm this far round each object, in the image's unit.")
    ] = None,
    regions: Annotated[
        Path | None,
        Option(help="Named regions: shapes or labels, in a file or a folder by name; or a model."),
    ] = None,
    stains: Annotated[
        str | None, Option(metavar="hdab|he", help="Also measure these stains' optical density.")
    ] = None,
    white: Annotated[
        str | None,
        Option(metavar="R,G,B", help="The glass, for --stains. By default, one for the batch."),
    ] = None,
    keep: Annotated[
        str | None,
        Option(help='Count only these objects, such as "area > 20 and touches_frame < 1".'),
    ] = None,
    positive: Annotated[
        str | None,
        Option(help='What makes a cell positive, such as "ratio_protein > 1.2 and area > 20".'),
    ] = None,
    by: Annotated[
        str | None, Option(metavar="FIELD", help="What groups.csv sums over.  [default: well]")
    ] = None,
    truth: Annotated[
        Path | None, Option(help="True objects to score against: a folder matched by name.")
    ] = None,
) -> Options:
    return {
        "expand": expand,
        "regions": regions,
        "stains": stains,
        "white": numbers(white, float, "--white"),
        "keep": keep,
        "positive": positive,
        "by": by,
        "truth": truth,
    }


@with_groups(assay=_assay_flags, batch=batch_flags, images=reading_flags)
def classify(
    model: Annotated[Path, Argument(help="A model, from train or from napari.")],
    inputs: flags.Inputs,
    output: flags.OutputFolder,
    *,
    objects: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS",
            help="Count this class; give it once for each.  [default: all but the background]",
        ),
    ] = None,
    split: Annotated[bool, Option(help="Separate objects that touch.")] = True,
    min_pixels: Annotated[
        int | None, Option(help="Leave out smaller objects. By default the model says.")
    ] = None,
    body: Annotated[
        str | None, Option(metavar="CLASS", help="In place of --expand: cells fill this class.")
    ] = None,
    count: Annotated[
        list[str] | None,
        Option(metavar="CLASS_OR_MODEL", help="Count these in each cell; give it once for each."),
    ] = None,
    assay: Options,
    batch: Options,
    images: Options,
    scheduler: flags.Scheduler = None,
) -> None:
    """Apply a model to image files, and write labels, tables and a report."""
    from ..classify import load
    from ..classify.batch import classify_batch

    taught = load(model)
    # A class is given by its name, or else by its value.
    by_text = {str(value): value for value in taught.names} | {x: x for x in taught.names.values()}
    chosen = [by_text.get(text, text) for text in objects or ()]
    run = partial(classify_batch, taught, inputs, output, objects=chosen, split=split)
    options = assay | batch | images | {"on_cluster": bool(scheduler)}
    _run(run, scheduler, min_pixels=min_pixels, body=body, count=count, **options)


@with_groups(assay=_assay_flags, batch=batch_flags, images=reading_flags)
def measure(
    inputs: flags.Inputs,
    labels: Annotated[
        Path,
        Option(help="Numbered objects, as from Cellpose or StarDist: a folder matched by name."),
    ],
    output: flags.OutputFolder,
    *,
    count: Annotated[
        list[str] | None,
        Option(metavar="MODEL", help="Count this model's objects in each cell; give it for each."),
    ] = None,
    assay: Options,
    batch: Options,
    images: Options,
) -> None:
    """Measure the objects that any tool has found, and write tables and a report."""
    from ..classify.batch import measure_batch

    run = partial(measure_batch, inputs, labels, output, count=count)
    _run(run, None, **assay, **batch, **images)


def _run(batch: Callable[..., "Report"], scheduler: str | None, **options: Any) -> None:
    """Run a batch and say what came of it. Exit with 1 if an image failed."""
    from ..classify.batch.scoring import scores_text
    from ..pipeline.batch.workers import ImageSummary
    from .reporting import console, exit_if_any_failed

    def describe(done: ImageSummary) -> str:
        specks = f" (specks left out: {done.specks:,})" if done.specks else ""
        return done.numbers() + specks

    with console(describe, scheduler) as shown:
        report = batch(**options, progress=shown.progress, say=shown.warn, tell=shown.tell)
    if report.tables:
        typer.echo(f"The tables are {', '.join(map(str, report.tables))}")
    if report.pages:
        typer.echo(f"Look at {' and '.join(map(str, reversed(report.pages)))}")
    if report.scores:
        typer.echo(f"On the images that did not teach the model, {scores_text(report.scores)}")
    if doubtful := sum(bool(x.result and x.result.warning) for x in report.outcomes):
        typer.echo(f"Warning: {doubtful} of {len(report.outcomes)} images are doubtful", err=True)
    if report.warning:
        typer.echo(f"Warning: {report.warning}", err=True)
    exit_if_any_failed(report.outcomes)
