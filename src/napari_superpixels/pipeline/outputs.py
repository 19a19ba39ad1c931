"""What is made from stored labels: the table, a picture, and outlines for other programs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import files
from ..core.progress import Progress, ignore, stage
from ..files.vectors import write_vectors
from .measure import Table, measure
from .picture import Picture, arrange, sliceable
from .picture.opening import open_raw
from .picture.placement import file_shape, placement

TABLE, OUTLINES, GEOJSON, ROIS = EXTRAS = (
    "table.csv",
    "outlines.png",
    "outlines.geojson",
    "rois.zip",
)


def stored_labels(path: Path, picture: Picture) -> Any:
    """A picture's labels from their file, with the axes of `placement`, and lazy if large."""
    raw = open_raw(path)
    axes, shape = placement(picture)["axes"], file_shape(picture)
    data = raw.data if raw.axes == axes else arrange(raw.data, raw.axes, axes)
    if tuple(data.shape) != shape:
        raise ValueError(f"{path} has shape {data.shape}, which does not fit the image's {shape}")
    return data


def write_extras(
    picture: Picture, labels: Any, paths: Mapping[str, Path], progress: Progress = ignore
) -> None:
    """Write those of `EXTRAS` that have a path, in place of any files there."""
    if OUTLINES in paths:
        write_picture(paths[OUTLINES], picture, labels)
    table = None
    if TABLE in paths or GEOJSON in paths:
        table = measure(picture, labels, stage(progress, 0, 0.6))
    if table is not None and TABLE in paths:
        files.write_csv(paths[TABLE], table, overwrite=True)
    for kind in {GEOJSON, ROIS} & set(paths):
        write_outline_shapes(paths[kind], picture, labels, table, progress=stage(progress, 0.6, 1))


def write_picture(path: Path, picture: Picture, labels: Any) -> None:
    """The outlines over the middle slice and frame."""
    middle = tuple(length // 2 for length in picture.shape[:-2])
    plane = sliceable(labels).reshape(picture.shape)[middle]
    image = files.ImageFile(Path(picture.name), picture.pixels[middle], "YXC", rgb=picture.colour)
    files.write_outlines(path, image, plane, overwrite=True)


def write_outline_shapes(
    path: Path, picture: Picture, labels: Any, table: Table | None = None, **options: Any
) -> None:
    """Outlines for QuPath or Fiji, in the full image's pixels. `options` are `write_vectors`'."""
    shape = file_shape(picture)
    write_vectors(
        path,
        labels if tuple(labels.shape) == shape else sliceable(labels).reshape(shape),
        axes=placement(picture)["axes"],
        measurements=table,
        scale=picture.zoom and picture.zoom[-2:],
        overwrite=True,
        **options,
    )
