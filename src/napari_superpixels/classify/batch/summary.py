"""What a frame's classes add to its row of the summary, and how they follow edited objects."""

import math
from functools import partial
from typing import Any

import numpy as np

from ...assay import Found
from ...assay.measuring import commonest, doubt_of_rule
from ...core.typing import Array
from ...pipeline import Picture
from ...pipeline.measure import Table, region_table
from ...pipeline.run import fits
from ...pipeline.tiles import blocks, count_pieces, sample_patches
from ..analysis import SCRATCH, Analysis
from ..prepared import Prepared
from .scoring import score_columns


def summary_columns(
    analysis: Analysis, image: Prepared, found: Found, table: Table, truth: Any = None
) -> Table:
    """Each class's share, the specks, any scores and the doubt, for a frame with this `table`."""
    model, frame = analysis.model, image.picture
    pixels = np.zeros(len(model.classes))
    for [block] in blocks(found.classes):
        pixels += [np.count_nonzero(block == value) for value in model.classes]
    size, total = "area" if len(frame.shape) == 2 else "volume", pixels.sum()
    row: dict[str, Any] = {
        f"{size}_fraction_{model.names[value]}": count / total if total else math.nan
        for value, count in zip(model.classes, pixels, strict=True)
    }
    row[size] = total * math.prod(frame.spacing or ())
    row["specks"] = count_pieces(np.isin(found.classes, analysis.counted) & (found.objects == 0))
    if truth is not None:
        row |= score_columns(frame, found.objects, truth) | {"taught": int(model.taught_on(image))}
    patches = [image] if fits(frame, SCRATCH) else sample_patches(frame)
    doubt, reason = model.doubt(patches, table["pixels"])
    if unreliable := doubt_of_rule(table, analysis.assay):
        doubt, reason = max(doubt, 1.0), "; ".join(filter(None, (reason, unreliable)))
    row |= {"doubt": round(doubt, 3), "warning": reason}
    return {name: np.array([value]) for name, value in row.items()}


def classes_after_edit(analysis: Analysis, frame: Picture, classes: Any, objects: Any) -> Any:
    """A frame's classes, once a user has deleted, painted or reshaped some of its objects.

    An object has the class that the model gave most of it. One that lies on none of the objects'
    classes has that of the object which is most like it in its channels' means.
    """
    table = region_table(frame, objects, statistics=["mean"], geometry=False)
    ids, is_counted = table["label"], np.isin(classes, analysis.counted)
    known = np.isin(
        ids, region_table(frame, objects * is_counted, statistics=[], geometry=False)["label"]
    )
    own = np.full(len(ids), analysis.counted[0])
    own[known] = commonest(classes, objects * is_counted)
    means = np.nan_to_num(
        np.column_stack([x for name, x in table.items() if name.startswith("mean_")])
    )
    for row in np.flatnonzero(~known) if known.any() else ():
        distances = np.square((means[known] - means[row]) / (means.std(axis=0) + 1e-30)).sum(axis=1)
        own[row] = own[known][distances.argmin()]
    look_up = partial(_look_up, np.append(0, ids), np.append(0, own))
    painted = (
        look_up(objects)
        if isinstance(objects, np.ndarray)
        else objects.map_blocks(look_up, dtype=int)
    )
    return analysis.following(classes, objects, painted)


def _look_up(ids: Array, values: Array, labels: Array) -> Array:
    return values[ids.searchsorted(labels)]
