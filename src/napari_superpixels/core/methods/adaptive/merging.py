"""Merges neighbouring cells, the cheapest first, in rounds."""

import numpy as np

from ...grid.jit import Array, kernel
from ...grid.neighbours import find_contacts, regroup
from ...grid.pool import Pool
from ...progress import Progress
from ..call import MethodCall
from .borders import centre_pull
from .gaussians import Prices, merge_costs, merge_pairs, start_regions
from .moments import region_moments

_RIDGE = 4.0  # added to each variance, with the noise's
_SPREAD = 0.25  # the weight of squared distances, in region widths
_ROUND = 0.25  # the cheapest share of the contacts is tried before costs are brought up to date
_BOUNDARY_TOLL = 200.0


def merge_order(
    call: MethodCall, cells: Array, count: int, least: int, report: Progress, pull: float = 1.0
) -> Array:
    """The merges, as (kept, absorbed), that take `count` cells down to `least` regions.

    The first cells hold the caller's seeds, and never merge with each other. `pull`
    lowers the weight of distances.
    """
    scene, grid = call.scene, call.scene.grid
    pinned = np.zeros(count + 1, bool)
    if call.seeds is not None:
        pinned[1 : call.count + 1] = True
    moments, ridge = region_moments(scene, cells, count), _RIDGE + scene.noise**2
    regions = start_regions(moments, len(scene.features), ridge, pinned, scene.pool)
    contacts = find_contacts(grid, cells, call.boundaries, scene.pool)
    pixel_volume = float(grid.spacing[-grid.ndim :].prod())
    pitch = scene.pitch(call.count)
    pull = centre_pull(scene, pull)

    rounds, left = [np.zeros((0, 2), np.int32)], count
    while left > least:
        if left < call.count:
            pitch = scene.pitch(left)
        spread = _SPREAD * call.roundness * pull / pitch**2
        prices = Prices(spread, pixel_volume, grid.ndim == 3, _BOUNDARY_TOLL)
        costs = merge_costs(regions, contacts, prices, scene.pool)
        share = int(_ROUND * len(costs))
        limit = float(np.partition(costs, share)[share])
        cheap = np.flatnonzero((costs <= limit) & (costs < np.inf))
        cheap = cheap[_ranks(costs[cheap])]
        rounds.append(merge_pairs(regions, contacts, prices, cheap, limit, left - least))
        left -= len(rounds[-1])
        contacts = regroup(contacts, regions.parent)
        report((count - left) / (count - least))
    return np.concatenate(rounds)


def _ranks(costs: Array) -> Array:
    """A stable argsort of float32 costs that are not negative, at the speed of a plain sort."""
    keys = costs.view(np.int32).astype(np.int64) << 32 | np.arange(len(costs))
    return np.sort(keys) & 0xFFFFFFFF


def replay(cells: Array, count: int, merges: Array, pool: Pool) -> Array:
    """Labels from 1 after these merges, in the order of each region's first cell."""
    table = np.arange(count + 1, dtype=np.int32)
    table[merges[:, 1]] = merges[:, 0]
    _number(table)
    labels = np.empty_like(cells)
    flat, out = cells.reshape(-1), labels.reshape(-1)
    pool.split(lambda low, high: _look_up(table, flat[low:], out[low:high]), 0, len(flat))
    return labels


@kernel
def _number(table: Array) -> None:
    regions = 0
    for cell in range(1, len(table)):
        regions += table[cell] == cell
        table[cell] = regions if table[cell] == cell else table[table[cell]]


@kernel
def _look_up(table: Array, cells: Array, labels: Array) -> None:
    for i in range(len(labels)):
        labels[i] = table[np.uint32(cells[i])]
