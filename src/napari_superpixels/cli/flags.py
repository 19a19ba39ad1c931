"""The flags that commands share. A group of flags is a function that turns them into options."""

import functools
import inspect
import math
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from ..core.options import WORKERS

Number = TypeVar("Number", int, float)
Command = Callable[..., None]
Options = dict[str, Any]

Inputs = Annotated[list[Path], Argument(help="Image files, or folders of them.")]
OutputFolder = Annotated[Path, Option("--output", "-o", help="The folder for the results.")]
Workers = Annotated[int | None, Option(help=f"{WORKERS.help} By default, all cores.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work in tiles, on this dask scheduler.")
]


class Format(StrEnum):
    tif = "tif"
    zarr = "zarr"


def with_groups(**groups: Callable[..., Options]) -> Callable[[Command], Command]:
    """Put each group's flags in place of the parameter of that name, which gets its result."""
    flags_of = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**values: Any) -> None:
            for name, group in groups.items():
                values[name] = group(**{flag: values.pop(flag) for flag in flags_of[name]})
            command(**values)

        flags: list[inspect.Parameter] = []
        for name, parameter in inspect.signature(command).parameters.items():
            flags += flags_of[name].values() if name in groups else [parameter]
        return set_flags(run, flags)

    return decorate


def set_flags(function: Any, flags: list[inspect.Parameter]) -> Any:
    """Give a function of keywords the signature from which typer makes its flags."""
    function.__signature__ = inspect.Signature([x.replace(kind=x.KEYWORD_ONLY) for x in flags])
    function.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return function


def reading_flags(
    pattern: Annotated[
        str | None,
        Option(
            help='What the file names say, as in "{well}_s{site}_w{channel}". Files that differ '
            "only in {channel}, {z} or {time} are one image."
        ),
    ] = None,
    channels: Annotated[
        str | None,
        Option(help="Names for the channels, by {channel}, name or place: 1=dna,2=protein."),
    ] = None,
    axes: Annotated[
        str | None,
        Option(help="The axes, such as CYX, ZYX or TYX, where a file does not say or is wrong."),
    ] = None,
    spacing: Annotated[
        str | None, Option(help="Pixel size, such as 2,0.5,0.5, in place of the file's.")
    ] = None,
    unit: Annotated[str | None, Option(help="The unit of --spacing, such as um.")] = None,
    series: Annotated[
        str | None, Option(help="One series, scene or well, by name or from 0. By default, all.")
    ] = None,
    movie: Annotated[
        bool, Option("--movie", help="The images in a folder are a movie's frames.")
    ] = False,
    pixel_size: Annotated[
        float | None, Option(help="Work at about this coarser pixel size, in the image's unit.")
    ] = None,
    tissue: Annotated[bool | None, Option(help="Leave out a slide's empty background.")] = None,
    mask: Annotated[
        Path | None,
        Option(help="Work only inside this mask or these outlines. A file, or a folder by name."),
    ] = None,
    depth: Annotated[
        Path | None, Option(help="A depth map. A file, or a folder matched by name.")
    ] = None,
    fourth_channel: Annotated[
        str | None,
        Option(metavar="alpha|depth|channel", help="What the last of four channels holds."),
    ] = None,
) -> Options:
    """How to find and read the images: the keywords of `find_items`."""
    from ..pipeline import Reading

    if unit is not None and spacing is None:
        raise ValueError("--unit is the unit of --spacing: give both")
    reading = Reading(
        axes=axes and axes.upper(),
        spacing=numbers(spacing, float, "--spacing"),
        unit=unit,
        fourth_channel=fourth_channel,
        pixel_size=pixel_size,
        tissue=tissue,
        pattern=pattern,
        channels=names(channels, "--channels", "1=dna,2=protein") or None,
    )
    maps = given(mask=mask, depth=depth)
    return {"reading": reading, "maps": maps, "movie": movie, "series": series}


def batch_flags(
    geojson: Annotated[
        bool, Option("--geojson", help="Also write the outlines for QuPath.")
    ] = False,
    rois: Annotated[
        bool, Option("--rois", help="Also write the outlines as a ROI set for Fiji.")
    ] = False,
    format: Annotated[
        Format | None, Option(help="Of the labels in an output folder.  [default: tif]")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier outputs.")] = False,
    resume: Annotated[
        bool, Option("--resume", help="Skip the images, and the tiles, that are already done.")
    ] = False,
    workers: Workers = None,
    tile: Annotated[
        str | None,
        Option(help="Work in tiles of this size, such as 1024 or 64,512,512, even if all fits."),
    ] = None,
) -> Options:
    """What a batch writes, and how it works: keywords of `classify_batch`."""
    return given(
        geojson=geojson,
        rois=rois,
        suffix=format and {Format.tif: ".tif", Format.zarr: ".ome.zarr"}[format],
        overwrite=overwrite,
        resume=resume,
        workers=workers,
        tile=numbers(tile, int, "--tile"),
    )


def names(text: str | None, flag: str, example: str) -> dict[str, str]:
    """The names in a list with commas, by what stands before "=" or else by their place from 1."""
    found = {}
    for number, entry in enumerate(text.split(",") if text else (), 1):
        key, _, name = (part.strip() for part in entry.rpartition("="))
        key = key or str(number)
        if not name or key in found:
            raise ValueError(f"{flag} must be like {example}, not {text!r}")
        found[key] = name
    return found


def numbers(text: str | None, kind: Callable[[str], Number], flag: str) -> list[Number] | None:
    """The numbers in a list with commas."""
    if text is None:
        return None
    try:
        values = [kind(part) for part in text.split(",")]
    except ValueError:
        values = []
    if not values or not all(0 <= value < math.inf for value in values):
        what = "whole numbers" if kind is int else "numbers"
        raise ValueError(f"{flag} must be {what} with commas between, none negative: {text!r}")
    return values


def given(**values: object) -> dict[str, Any]:
    """Those that are not None."""
    return {name: value for name, value in values.items() if value is not None}
