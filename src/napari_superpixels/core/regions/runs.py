"""Labels as runs along rows, so that work on regions costs nothing for the background."""

from typing import NamedTuple

import numpy as np

from ..grid.jit import kernel
from ..labels import run_starts
from ..typing import Array


class LabelRuns(NamedTuple):
    """Stretches of one label other than 0 along the last axis, in raster order."""

    places: Array  # (n, 3): z, y and x of the first pixel, in the whole image
    lengths: Array
    labels: Array


class Meetings(NamedTuple):
    """Pairs of runs that overlap, as indices into two `LabelRuns`."""

    moved: Array
    still: Array
    pixels: Array  # how many they share


def find_runs(labels: Array, corner: tuple[int, ...] = ()) -> LabelRuns:
    """The runs of a 2-D or 3-D block, whose first pixel lies at `corner` of the whole image."""
    volume = labels if labels.ndim == 3 else labels[None]
    starts = run_starts(volume)
    places = np.unravel_index(starts, volume.shape)
    values = volume[places]
    kept = np.flatnonzero(values)
    return LabelRuns(
        np.column_stack([along[kept] for along in places]) + _in_3d(corner),
        np.diff(starts, append=volume.size)[kept],
        values[kept],
    )


def meetings(moved: LabelRuns, still: LabelRuns, step: Array) -> Meetings:
    """Where the runs of `moved`, shifted by `step`, overlap those of `still`."""
    found = np.empty((3, len(moved.lengths) + len(still.lengths)), np.int64)
    count = _meet(moved.places, moved.lengths, _in_3d(step), still.places, still.lengths, found)
    return Meetings(*found[:, :count])


def _in_3d(vector: Array | tuple[int, ...]) -> Array:
    return np.array([0, 0, 0, *vector][-3:], np.int64)


@kernel
def _meet(
    places: Array, lengths: Array, step: Array, others: Array, their_lengths: Array, found: Array
) -> int:
    """Walk both lists in raster order, always leaving behind the run that ends first."""
    count = i = j = 0
    while i < len(lengths) and j < len(their_lengths):
        ahead = (places[i, 0] + step[0] - others[j, 0]) or (places[i, 1] + step[1] - others[j, 1])
        if ahead == 0:  # the same row
            start = places[i, 2] + step[2]
            stop, their_stop = start + lengths[i], others[j, 2] + their_lengths[j]
            shared = min(stop, their_stop) - max(start, others[j, 2])
            found[0, count], found[1, count], found[2, count] = i, j, shared
            count += shared > 0
            ahead = stop - their_stop
        i += ahead <= 0
        j += ahead >= 0
    return count
