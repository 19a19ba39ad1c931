"""Parametric minimum cut: every set of regions that minimises gap − λ·area for some λ."""

from collections.abc import Iterator

import numpy as np
import scipy

from ..typing import Array

# scipy's max-flow counts in int32, and an edge's residual can reach twice its capacity.
CAPACITY = 2**29


def nested_sets(gaps: "scipy.sparse.csr_array", areas: Array) -> Iterator[Array]:
    """Yield the solutions as boolean vectors, by rising gap / area; the last is the full set.

    `gaps` is symmetric. Node 0 is the outside, which no set contains. The solutions nest, so
    between two known ones only the nodes in which they differ need a cut.
    """
    lower = np.zeros(len(areas), bool)
    pending = [np.arange(len(areas)) > 0] if len(areas) > 1 else []
    while pending:
        between = _solution_between(gaps, areas, lower, pending[-1])
        if between is None:
            lower = pending.pop()
            yield lower
        else:
            pending.append(between)


def _solution_between(
    gaps: "scipy.sparse.csr_array", areas: Array, lower: Array, upper: Array
) -> Array | None:
    free = np.flatnonzero(upper & ~lower)
    if len(free) == 1:
        return None
    rows = gaps[free]
    # Taking a node in opens its border with the outside and closes that with `lower`.
    added_gap = rows @ ((~upper).astype(float) - lower)
    # At this λ the two known solutions cost the same.
    cost = added_gap - added_gap.sum() / areas[free].sum() * areas[free]
    links = rows[:, free]
    taken = _minimum_cut(links, cost)
    gain = -cost[taken].sum() - (links @ (~taken).astype(float))[taken].sum()
    if taken.all() or gain <= 1e-12 * np.abs(added_gap).sum():
        return None
    between = lower.copy()
    between[free[taken]] = True
    return between


def _minimum_cut(links: "scipy.sparse.csr_array", cost: Array) -> Array:
    """The smallest set that minimises its nodes' cost plus the links that leave it."""
    count = len(cost)
    most_flow = np.abs(cost).sum()
    if most_flow == 0:
        return np.zeros(count, bool)
    source, sink, nodes, edges = count, count + 1, np.arange(count), links.tocoo()
    starts = np.concatenate([edges.row, np.where(cost < 0, source, nodes)])
    ends = np.concatenate([edges.col, np.where(cost < 0, nodes, sink)])
    # No link above the whole flow is ever cut, so capping those keeps precision for the rest.
    shares = np.minimum(np.concatenate([edges.data, np.abs(cost)]) / most_flow, 1)
    network = scipy.sparse.csr_array(
        (
            np.rint(shares * CAPACITY).astype(np.int32),
            (starts.astype(np.int32), ends.astype(np.int32)),
        ),
        (count + 2, count + 2),
    )
    residual = network - scipy.sparse.csgraph.maximum_flow(network, source, sink).flow
    reached = scipy.sparse.csgraph.breadth_first_order(
        residual > 0, source, return_predecessors=False
    )
    return np.isin(nodes, reached)
