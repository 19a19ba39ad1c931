"""Reading OME-Zarr 0.4 and 0.5, and bare zarr arrays."""

from pathlib import Path
from typing import Any

import zarr

from .image_file import Stored
from .record import find_record

_LETTER_OF_TYPE = {"time": "T", "channel": "C"}


def is_zarr(path: Path) -> bool:
    """Whether this is the folder of a zarr array or group."""
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def read_zarr(path: Path) -> Stored:
    """The finest level, as a read-only zarr array."""
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        names = getattr(node.metadata, "dimension_names", None) or ()
        return Stored(node, "".join(_letter({"name": name}) for name in names))
    attributes: dict[str, Any] = node.attrs.asdict()
    ome = attributes.get("ome", attributes)  # 0.5 moved everything under this key
    if "multiscales" not in ome:
        if "bioformats2raw.layout" in ome and "0" in node and "1" not in node:
            return read_zarr(path / "0")
        raise ValueError(
            "it is a zarr group but not one image; give the path of an image inside it "
            f"(it holds {', '.join(sorted(node.keys())[:8]) or 'nothing'})"
        )
    pyramid = ome["multiscales"][0]
    finest = pyramid["datasets"][0]
    data = zarr.open_array(path, path=finest["path"], mode="r")
    axes = [{"name": a} if isinstance(a, str) else a for a in pyramid.get("axes", "tczyx")]
    scale = [1.0] * data.ndim
    for holder in (finest, pyramid):
        for step in holder.get("coordinateTransformations", ()):
            if step["type"] == "scale":
                scale = [a * b for a, b in zip(scale, step["scale"], strict=True)]
    letters = "".join(map(_letter, axes))
    lengths = {i: (scale[i], axes[i].get("unit")) for i, a in enumerate(letters) if a not in "TC"}
    if (z := letters.find("Z")) >= 0 and data.shape[z] == 1 and not lengths[z][1]:
        lengths[z] = lengths[letters.index("X")]  # a padding axis must not void the pixel size
    return Stored(
        data,
        letters,
        lengths,
        rgb=False,
        channel_names=[each.get("label") for each in ome.get("omero", {}).get("channels", ())],
        record=find_record(attributes),
    )


def _letter(axis: dict[str, Any]) -> str:
    name = str(axis["name"]).upper()
    return _LETTER_OF_TYPE.get(axis.get("type", ""), name if len(name) == 1 else "Q")
