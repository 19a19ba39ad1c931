"""Brings the header of a project file from an earlier release to today's format.

Version 1 (0.2.0) had no settings and no fingerprints. It gave each file's full path after its
relative one, and took a channel with a lookup table for three colours.
Version 2 (0.3.0) did not note the last batch.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..pipeline import Reading, open_picture
from .images import places

VERSION = 3


def upgraded(header: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Today's header, but for its `version`. The project's file lies in `folder`."""
    if header["version"] < 2:
        images = [
            image | {"picture": _picture_of_version_1(image["picture"], folder)}
            for image in header["images"]
        ]
        settings: dict[str, Any] = {"assay": {"count": []}, "channels": None, "pattern": None}
        header = header | settings | {"images": images}
    if header["version"] < 3:
        header = header | {"batch": None}
    return header


def _picture_of_version_1(record: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """With no fingerprint, an image is known by its name and shape until it is saved again."""
    record = {**record, "fingerprint": None}
    spellings: Sequence[Sequence[str]] = list(zip(*record["files"], strict=True))
    record["files"] = [[names[0]] for names in record["files"]]
    for paths in (paths for names in spellings for paths in places(names, folder)):
        with suppress(ValueError, OSError):
            source: Any = paths[0] if len(paths) == 1 else paths
            picture = open_picture(source, Reading(**record["reading"]), series=record["series"])
            has_lookup_table = picture.raw is not None and picture.raw.palette is not None
            if has_lookup_table and tuple(record["shape"]) == (*picture.shape, 3):
                record["shape"], record["colour"] = picture.pixels.shape, False
                record["channel_names"] = picture.channel_names
            if tuple(record["shape"]) == picture.pixels.shape:
                return record | {"files": [[str(path.absolute())] for path in paths]}
    return record
