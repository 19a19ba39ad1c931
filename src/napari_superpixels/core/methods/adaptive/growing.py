"""The adaptive method's three steps, on a copy of half the size where regions are large."""

from ...progress import stage
from ...typing import Array
from ..call import MethodCall
from .borders import move_borders, polish
from .cells import oversegment
from .halving import enlarge, halve
from .merging import merge_order, replay

# Large regions have room to follow a long shape: they need smooth borders more than a pull to
# their centres. Both are by the number of dimensions.
_SMOOTHNESS, _PULL = {2: 1.6, 3: 0.35}, {2: 0.2, 3: 0.8}


def grow(call: MethodCall) -> Array:
    """Flat labels of the call's regions."""
    in_blocks, coarse = halve(call)
    block = int(coarse.block.prod())
    cells = oversegment(in_blocks, block)
    call.report(0.4)
    merges = merge_order(in_blocks, cells, call.count, stage(call.report, 0.4, 0.6), block)
    labels, moments = enlarge(coarse, replay(cells, merges, call.scene.pool, call.seeds))
    del in_blocks, coarse, cells
    if block == 1:
        polish(call, labels, stage(call.report, 0.6, 1))
    else:
        ndim = call.scene.grid.ndim
        roundness, pull = _SMOOTHNESS[ndim] * call.roundness, _PULL[ndim]
        move_borders(
            call.scene, labels, call.count, roundness, call.boundaries, pull=pull, moments=moments
        )
    return labels
