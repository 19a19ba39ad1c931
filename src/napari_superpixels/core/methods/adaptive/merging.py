"""Merges neighbouring cells, the cheapest first, in rounds.

A merge costs the pixels that it is expected to mislabel, and a little for spreading a region out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...grid.jit import kernel
from ...grid.members import look_up
from ...grid.neighbours import Contacts, find_contacts, regroup
from ...grid.pool import Pool
from ...image.boundaries import SUREST, WALL
from ...progress import Progress
from ...typing import Array
from ..call import MethodCall
from .borders import centre_pull
from .cells import Tessellation
from .merge_cost import Cues, Describer, merge_risks, shipped_weights

_ROUND = 0.45  # the cheapest share of the contacts is tried before costs are brought up to date
_GROWTH = 0.6  # a region that has gained this share of its pixels in a round waits for the next
_CRUMB = 16  # pixels: a region this small is not worth keeping, even behind a wall


class _Manner(NamedTuple):
    spread: float  # the weight of squared distances, in region widths
    absorbed: float  # the most regions that one round absorbs, as a share
    confidence: float  # below 1, log risks are drawn towards the usual one


# Small regions are merged from single pixels, whose statistics are noisier than those of blocks.
_CAUTIOUS = _Manner(0.008, 0.33, 0.8)
_BOLD = {2: _Manner(0.001, 0.43, 1.0), 3: _Manner(0.008, 0.43, 1.0)}  # by dimensions


def merge_order(
    call: MethodCall, cells: Tessellation, least: int, report: Progress, block: int = 1
) -> Array:
    """The merges, as (kept, absorbed), that take the cells down to `least` regions."""
    rounds, done = [np.zeros((0, 2), np.int32)], 0
    for _, merges in merge_rounds(call, cells, least, block, shipped_weights()):
        rounds.append(merges)
        done += len(merges)
        report(done / (cells.total - least))
    return np.concatenate(rounds)


def merge_rounds(
    call: MethodCall, cells: Tessellation, least: int, block: int, weights: Array
) -> Iterator[tuple[Cues, Array]]:
    """Each round's cues, and the merges that they led to.

    Cells that hold the caller's seeds never merge with each other. `block` is how many of the
    image's pixels each of the scene's stands for.
    """
    scene, moments = call.scene, cells.moments.copy()
    pinned = np.zeros(len(moments), bool)
    if call.seeds is not None:
        pinned[cells.labels[call.seeds]] = True
    contacts = find_contacts(scene.grid, cells.labels, call.boundaries, scene.pool, scene.features)
    describer = Describer(call, cells.total, block)
    parent = np.arange(len(moments), dtype=np.int32)
    labels = parent[1:].copy()
    spread, absorbed, confidence = _CAUTIOUS if block == 1 else _BOLD[scene.grid.ndim]
    weights = weights.copy()
    weights[0] *= confidence
    pull, pitch = spread * call.roundness**2 * centre_pull(scene, 1), scene.pitch(call.count)

    while len(labels) > least:
        if len(labels) < call.count:
            pitch = scene.pitch(len(labels))
        cues = describer.describe(moments, contacts, labels)
        risks = merge_risks(cues, weights, scene.pool)
        if call.boundaries is not None:
            risks += _wall_risks(contacts, cues.pixels)
        costs = cues.pixels * risks + cues.scatter * np.float32(pull / pitch**2)
        if call.seeds is not None:
            costs[pinned[cues.ends].all(axis=1)] = np.inf
        most = min(len(labels) - least, int(absorbed * len(labels)) + 1)
        merges, gains = np.empty((most, 2), np.int32), np.zeros(len(moments))
        made = _merge(cues.ends, _cheapest(costs), moments, pinned, gains, parent, merges)
        yield cues, merges[:made].copy()
        labels = labels.compress(parent.take(labels) == labels)
        if len(labels) > least:
            contacts = regroup(contacts, parent)


def replay(
    cells: Tessellation, merges: Array, pool: Pool, seeds: Array | None = None
) -> Tessellation:
    """The regions after these merges, numbered in the order of the seeds, or else of the cells."""
    table = np.ones(len(cells.moments), np.int32)
    table[0] = table[merges[:, 1]] = 0
    table *= table.cumsum(dtype=np.int32)
    moments = np.zeros((len(table) - len(merges), cells.moments.shape[1]))
    _collect(merges, cells.moments, table, moments)
    if seeds is not None:
        order = np.append(0, table[cells.labels[seeds]])
        table, moments = np.argsort(order).astype(np.int32)[table], moments[order]
    return Tessellation(look_up(table, cells.labels, pool), moments)


def _wall_risks(contacts: Contacts, pixels: Array) -> Array:
    """The share of each border that is wall; for a whole wall, more as the smaller region grows."""
    strengths = contacts.amounts[:, 1] / contacts.amounts[:, 0]
    shares = np.maximum(strengths - SUREST, 0) / (WALL - SUREST)
    return shares * (1 + shares**4 * pixels / _CRUMB)


def _cheapest(costs: Array) -> Array:
    """The contacts to try in a round, in order. The bits of float32 costs sort as they do."""
    halves = costs.astype("<f4", copy=False).view("<u2").reshape(-1, 2)  # for a radix sort
    return np.lexsort(halves.T)[: int(_ROUND * len(costs)) + 1]


@kernel
def _merge(
    ends: Array,
    order: Array,
    moments: Array,
    pinned: Array,
    gains: Array,
    parent: Array,
    merges: Array,
) -> int:
    """Merge contacts in this order until `merges` is full, and return how many were merged.

    A cost is out of date once its smaller region has changed, or its larger has grown by much.
    """
    made = 0
    for i in order:
        small, large = np.uint32(ends[i, 0]), np.uint32(ends[i, 1])
        outdated = (gains[small] > 0) | (gains[large] > _GROWTH * moments[large, 0])
        if outdated | (pinned[small] & pinned[large]) | (made == len(merges)):
            continue
        gains[large] += moments[small, 0]
        gains[small], parent[small] = np.inf, large
        pinned[large] |= pinned[small]
        for column in range(moments.shape[1]):
            moments[large, column] += moments[small, column]
        merges[made, 0], merges[made, 1] = large, small
        made += 1
    return made


@kernel
def _collect(merges: Array, cell_moments: Array, table: Array, moments: Array) -> None:
    """Give each absorbed cell its region's number in `table`, and add up the moments."""
    for i in range(len(merges) - 1, -1, -1):
        table[merges[i, 1]] = table[merges[i, 0]]
    for cell in range(len(table)):
        for column in range(moments.shape[1]):
            moments[np.uint32(table[cell]), column] += cell_moments[cell, column]
