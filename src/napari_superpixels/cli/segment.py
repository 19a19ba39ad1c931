"""``superpixels segment``: the options, and the loop over the files."""

import inspect
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from ..core import METHODS
from ..core.options import N_SEGMENTS, WORKERS, tuning_options

if TYPE_CHECKING:
    from .batch import Item
    from .settings import Settings


class Format(StrEnum):
    tif = "tif"
    zarr = "zarr"


def _with_tuning_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace `**tuning` with the methods' options, so that none is written down twice."""
    signature = inspect.signature(command)
    parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    owners = {name: tuning_options(method) for name, method in METHODS.items()}
    for option in dict.fromkeys(each for options in owners.values() for each in options):
        names = [name for name, options in owners.items() if option in options]
        only = "" if len(names) == len(owners) else f"; {' and '.join(names)} only"
        flag = Option(
            help=f"{option.help}  [default: {option.default}{only}]",
            metavar="|".join(option.choices) or None,
            show_default=False,
        )
        hint: Any = Annotated[type(option.default) | None, flag]
        command.__annotations__[option.name] = hint
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(option.name, kind, default=None, annotation=hint))
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return command


@_with_tuning_options
def segment(
    inputs: Annotated[
        list[Path],
        Argument(help="TIFF, PNG, JPEG, NumPy or OME-Zarr images, or folders of them."),
    ],
    output: Annotated[
        Path,
        Option("--output", "-o", help="A folder or, for one image, a .tif or .ome.zarr name."),
    ],
    n_segments: Annotated[
        int, Option("--n-segments", "-n", help=N_SEGMENTS.help)
    ] = N_SEGMENTS.default,
    method: Annotated[
        str, Option("--method", "-m", metavar="|".join(METHODS), help="How to segment.")
    ] = "imslic",
    outlines: Annotated[
        bool, Option("--outlines", help="Also write a picture of the borders on the image.")
    ] = False,
    table: Annotated[
        bool, Option("--table", help="Also write each region's size, shape and intensity as CSV.")
    ] = False,
    format: Annotated[
        Format | None, Option(help="Of the labels in an output folder.  [default: tif]")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace existing outputs.")] = False,
    resume: Annotated[
        bool, Option("--resume", help="Skip images that are already done with these options.")
    ] = False,
    axes: Annotated[
        str | None,
        Option(help="The axes, such as CYX, ZYX or TYX, where a file does not say or is wrong."),
    ] = None,
    spacing: Annotated[
        str | None, Option(help="Pixel size, such as 2,0.5,0.5, in place of the file's.")
    ] = None,
    unit: Annotated[str | None, Option(help="The unit of --spacing, such as um.")] = None,
    mask: Annotated[
        Path | None,
        Option(help="Segment only where this is not 0. A file, or a folder matched by name."),
    ] = None,
    depth: Annotated[
        Path | None, Option(help="A depth map. A file, or a folder matched by name.")
    ] = None,
    boundaries: Annotated[
        Path | None,
        Option(help="A boundary map, for adaptive. A file, or a folder matched by name."),
    ] = None,
    seeds: Annotated[
        Path | None,
        Option(help="Starting centres in place of -n: a CSV file, as napari saves Points."),
    ] = None,
    convert2lab: Annotated[
        bool | None, Option(help="Whether the channels are sRGB. By default the file says.")
    ] = None,
    channel_weights: Annotated[
        str | None, Option(help="The weight of each channel, such as 1,0.5,0.")
    ] = None,
    flow: Annotated[bool, Option(help="Follow motion in a time series by optical flow.")] = True,
    workers: Annotated[int | None, Option(help=f"{WORKERS.help} By default, all cores.")] = None,
    tile: Annotated[
        str | None,
        Option(help="Work in tiles of this size, such as 1024 or 64,512,512, even if all fits."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work in tiles, on this dask scheduler.")
    ] = None,
    **tuning: Any,
) -> None:
    """Make superpixels of image files, and write the labels."""
    from .batch import plan_batch
    from .settings import Settings, check_tuning, numbers, read_seeds

    if unit is not None and spacing is None:
        raise ValueError("--unit is the unit of --spacing: give both")
    maps = {"mask": mask, "depth": depth, "boundaries": boundaries}
    settings = Settings(
        method=method,
        n_segments=N_SEGMENTS.check(n_segments),
        tuning=check_tuning(method, tuning, boundaries is not None),
        axes=axes and axes.upper(),
        spacing=numbers(spacing, float, "--spacing"),
        unit=unit,
        maps={name: path for name, path in maps.items() if path is not None},
        seeds=None if seeds is None else read_seeds(seeds),
        convert2lab=convert2lab,
        channel_weights=numbers(channel_weights, float, "--channel-weights"),
        flow=flow,
        tile=numbers(tile, int, "--tile"),
        on_cluster=scheduler is not None,
        workers=None if workers is None else WORKERS.check(workers),
        outlines=outlines,
        table=table,
        overwrite=overwrite,
        resume=resume,
    )
    items = plan_batch(inputs, output, format, list(settings.maps.values()))
    with ExitStack() as stack:
        if scheduler is not None:
            from ..tiled import cluster

            stack.enter_context(cluster(scheduler))
        failed = _run_batch(items, settings)
    if failed:
        if len(items) > 1:
            names = ", ".join(str(path) for path in failed)
            typer.echo(f"{len(failed)} of {len(items)} images failed: {names}", err=True)
        raise typer.Exit(1)


def _run_batch(items: list["Item"], settings: "Settings") -> list[Path]:
    """Do every image that can be done; returns those that could not."""
    from tqdm import tqdm

    from .one_file import process

    failed = []
    live = sys.stderr.isatty()  # a log gets a line now and then instead
    shown = "{desc}{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(
        total=len(items),
        bar_format=shown,
        leave=False,
        miniters=0,
        mininterval=0.1 if live else 30,
        delay=0 if live else 30,
    ) as bar:

        def say(text: str, err: bool = False) -> None:
            if live:
                bar.clear()
            typer.echo(text, err=err)

        for done, item in enumerate(items):
            count = f"[{done + 1}/{len(items)}]"
            bar.set_description(f"{count} {item.source.name}", refresh=live)

            def progress(fraction: float, done: int = done) -> None:
                bar.update(max(0, done + fraction - bar.n))

            with warnings.catch_warnings(record=True) as notes:
                warnings.simplefilter("default", UserWarning)
                try:
                    say(f"{count} {item.source}: {process(item, settings, progress)}")
                except Exception as error:  # decoders raise all kinds, and the rest must go on
                    failed.append(item.source)
                    say(f"{count} Error: {_describe(error, item.source)}", err=True)
            for note in notes:
                say(f"{count} Warning: {note.message}", err=True)
    return failed


def _describe(error: Exception, source: Path) -> str:
    expected = isinstance(error, ValueError | TypeError | OSError)
    text = str(error) if expected else f"{type(error).__name__}: {error}"
    return text if str(source) in text else f"{source}: {text}"
