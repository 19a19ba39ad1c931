"""Putting a region table into a Labels layer, so that hovering and clicking a row agree."""

import numpy as np
from napari.layers import Labels

from ...core.labels import Array

OUR_COLUMNS = "superpixels_columns"
MAX_PADDING_CELLS = 10_000_000


def set_features(layer: Labels, table: dict[str, Array]) -> bool:
    """Replace the columns measured before, and keep those that came from elsewhere.

    Hovering finds a label by the column `index`, but napari's table takes a row's position for
    its label. So there is a row for every number from 0, unless the labels are too sparse for
    that; then the result is False, and only hovering is right.
    """
    old = layer.features
    foreign = old.drop(columns=["index", *layer.metadata.get(OUR_COLUMNS, [])], errors="ignore")
    foreign.index = old.get("index", old.index).to_numpy()
    measured = type(old)(table, index=table["label"])
    ids = np.union1d(table["label"], foreign.index if foreign.shape[1] else []).astype(np.int64)
    padding = int(ids.max(initial=0)) - len(ids)
    dense = bool(ids.min(initial=0) >= 0 and padding * len(table) <= MAX_PADDING_CELLS)
    if dense:
        ids = np.arange(ids.max(initial=0) + 1)
    measured = measured.reindex(ids).assign(label=ids)
    clashes = {name: f"{name} (earlier)" for name in foreign if name in table}
    foreign = foreign.rename(columns=clashes)
    merged = measured.join(foreign[~foreign.index.duplicated()]).assign(index=ids)
    layer.metadata[OUR_COLUMNS] = list(table)
    layer.features = merged.reset_index(drop=True)
    return dense
