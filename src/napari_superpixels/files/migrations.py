"""What earlier versions stored with labels and outlines, in today's form."""

import json
import re
from contextlib import suppress
from typing import Any

RECORD_VERSION = 2

_EMPTY_GEOJSON = '{"type":"FeatureCollection","features":[\n]}\n'


def upgrade_record(record: dict[str, Any]) -> dict[str, Any]:
    """The labels' record in today's format. ValueError if a later version wrote it.

    Version 1 has the same fields. Its options stay as they were written, with the inputs' full
    paths and no fingerprints, since they are all that tells how those labels were made.
    """
    if record["format_version"] > RECORD_VERSION:
        raise ValueError(
            f"it has format version {record['format_version']}, and this napari-superpixels reads "
            f"up to {RECORD_VERSION}; upgrade napari-superpixels"
        )
    return {**record, "format_version": RECORD_VERSION}


def is_unmarked_geojson(excerpt: str) -> bool:
    """Whether this is part of outlines from 0.2.0, which named no creator in them.

    Their features have a label that is a whole number, and is their name too. QuPath saves every
    measurement with a decimal point.
    """
    for found in re.finditer(r'"properties"\s*:\s*', excerpt):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            feature = json.JSONDecoder().raw_decode(excerpt, found.end())[0]
            label = feature["measurements"]["label"]
            is_named_by_label = isinstance(label, int) and feature["name"] == str(label)
            if is_named_by_label and feature["objectType"] == "detection":
                return True
    return excerpt == _EMPTY_GEOJSON
