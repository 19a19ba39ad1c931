"""The group `labels` of an OME-Zarr image, which lists the labels that belong to it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import zarr

from ..atomic import StrPath
from ..formats import ZARR, image_suffix
from ..readers.ome_zarr import ome_attributes


def is_label_slot(path: StrPath) -> bool:
    """Whether this is ``IMAGE/labels/NAME`` for an OME-Zarr image. NAME need not exist."""
    path = Path(path).resolve()
    named_well = not path.name.startswith((".", "__")) and path.name != "zarr.json"
    if path.parent.name != "labels" or not named_well:
        return False
    try:
        is_image = "multiscales" in ome_attributes(path.parent.parent)
    except (ValueError, OSError):
        return False
    return is_image and image_suffix(path) in ("", *ZARR.suffixes)


def zarr_format_of(image: Path) -> Literal[2, 3]:
    """2 for OME-Zarr 0.4, and 3 for 0.5."""
    return 3 if (image / "zarr.json").is_file() else 2


@contextmanager
def listed(slot: Path) -> Iterator[None]:
    """List the labels once they are written. If that fails, leave no empty group."""
    try:
        yield
    except BaseException:
        with suppress(OSError):
            slot.parent.rmdir()
        raise
    zarr_format = zarr_format_of(slot.parent.parent)
    group = zarr.open_group(slot.parent, mode="a", zarr_format=zarr_format, use_consolidated=False)
    ome: dict[str, Any] = ome_attributes(slot.parent)
    names = list(dict.fromkeys([*ome.get("labels", ()), slot.name]))
    if zarr_format == 2:
        group.attrs["labels"] = names
    else:
        group.attrs["ome"] = {"version": "0.5", **ome, "labels": names}
