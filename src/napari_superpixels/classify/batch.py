"""A model applied to files and folders: what the command and the panel both do."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..core.options import WORKERS
from ..core.progress import Progress, ignore
from ..files.atomic import StrPath
from ..pipeline import Reading
from ..pipeline.batch.folder_tables import SUFFIXES, JointTables
from ..pipeline.batch.names import Item, names_one_file, plan_batch
from ..pipeline.batch.resuming import Policy
from ..pipeline.batch.workers import Outcome, Work, work_through
from .job import CHECK, EXTRAS, GEOJSON, ROIS, Classifying
from .model.model import Model
from .summary import counted_classes


class Report(NamedTuple):
    """What came of a batch."""

    outcomes: list[Outcome]  # each with an `error`, or a `result` with `written` and `counts`
    tables: list[Path]  # objects.csv and summary.csv, unless no image has a result
    warning: str | None


def classify_batch(
    model: Model,
    inputs: Sequence[StrPath],
    output: StrPath,
    *,
    objects: Sequence[int | str] | None = None,
    split: bool = True,
    min_pixels: float | None = None,
    geojson: bool = False,
    rois: bool = False,
    suffix: str = SUFFIXES[0],
    overwrite: bool = False,
    resume: bool = False,
    reading: Reading | None = None,
    maps: Mapping[str, Path] | None = None,
    movie: bool = False,
    series: str | None = None,
    tile: Sequence[int] | None = None,
    on_cluster: bool = False,
    workers: int | None = None,
    progress: Progress = ignore,
    runner: Callable[[Sequence[Item], Reading, Work], Iterable[Outcome]] | None = None,
) -> Report:
    """Write each image's classes, objects and picture, and the folder's two tables.

    An image that fails does not stop the rest. Raising from `progress` cancels, and the tables
    then hold the images that were done.

    Parameters
    ----------
    model : Model
    inputs : list of paths
        Image files, or folders of them.
    output : path
        A folder.
    objects : list, optional
        The classes that become objects, by name or value. By default all but the background.
    split, min_pixels
        As for `Model.objects`.
    suffix : {".tif", ".ome.zarr"}
    reading : Reading, optional
        How to read the images, where they do not say.
    maps : dict, optional
        The file or folder of a "mask" or of "depth".
    on_cluster : bool
        Work in tiles on the current dask client.
    runner : callable, optional
        Takes the place of `work_through`, and so of `workers` and `progress`.
    geojson, rois, overwrite, resume, movie, series, tile, workers
        As the command's flags.
    """
    output = Path(output)
    if names_one_file(output):
        raise ValueError(
            f"the output {output} names one file, but there are several: give a folder"
        )
    if suffix not in SUFFIXES:
        raise ValueError(f"suffix must be {' or '.join(SUFFIXES)}, not {suffix!r}")
    if min_pixels is not None and not 0 <= min_pixels < float("inf"):
        raise ValueError(f"min_pixels must be 0 or more, not {min_pixels!r}")
    workers = None if workers is None else WORKERS.check(workers)
    chosen = counted_classes(model, objects)
    items = plan_batch(
        list(map(Path, inputs)), output, main=f"classes{suffix}",
        others=(f"objects{suffix}", *EXTRAS), maps=maps, movie=movie, series=series,
    )  # fmt: skip
    tables = JointTables(output)
    tables.check(overwrite)
    work = Classifying(
        model, model.digest, chosen, split, min_pixels,
        [CHECK, *[GEOJSON] * geojson, *[ROIS] * rois], suffix, Policy(overwrite, resume), tables,
        tile, on_cluster,
    )  # fmt: skip
    runner = runner or partial(
        work_through, workers=workers, progress=progress, side_by_side=not on_cluster
    )
    outcomes = []
    try:
        for outcome in runner(items, reading or Reading(), work):
            outcomes.append(outcome)
            if outcome.error is not None and overwrite:
                tables.forget(outcome.item)  # its old rows would pass for new ones
    finally:
        written = tables.write()
    mixed = written and len(tables.models()) > 1
    warning = (
        f"{output} holds results of several models: the summary's last column tells them apart"
    )
    return Report(outcomes, written, warning if mixed else None)
