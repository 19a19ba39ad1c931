"""Labels drawn for people and for other programs: a picture, and outlines."""

from pathlib import Path
from typing import Any

from .. import files
from ..files.vectors import write_vectors
from .measure import Table
from .picture import Picture, file_shape, placement, sliceable


def write_picture(path: Path, picture: Picture, labels: Any) -> None:
    """The outlines over the middle slice and frame."""
    middle = tuple(length // 2 for length in picture.shape[:-2])
    image = files.ImageFile(Path(picture.name), picture.pixels[middle], "YXC", rgb=picture.colour)
    files.write_outlines(path, image, labels[middle], overwrite=True)


def write_outline_shapes(
    path: Path,
    picture: Picture,
    labels: Any,
    table: Table | None = None,
    nuclei: Any = None,
    **options: Any,
) -> None:
    """Outlines for QuPath or Fiji, in the full image's pixels. `options` are `write_vectors`'."""

    def as_in_a_file(array: Any) -> Any:
        shape = file_shape(picture)
        return (
            array
            if array is None or tuple(array.shape) == shape
            else sliceable(array).reshape(shape)
        )

    write_vectors(
        path,
        as_in_a_file(labels),
        nuclei=as_in_a_file(nuclei),
        axes=placement(picture)["axes"],
        measurements=table,
        scale=picture.zoom and picture.zoom[-2:],
        overwrite=True,
        **options,
    )
