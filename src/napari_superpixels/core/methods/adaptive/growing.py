"""The adaptive method's three steps, on a copy of half the size where regions are large."""

from dataclasses import replace

from ...grid.jit import Array
from ...progress import stage
from ..call import MethodCall
from .borders import move_borders, polish
from .cells import oversegment
from .halving import enlarge, halve
from .merging import merge_order, replay

_MERGING_PULL, _BORDER_PULL = 0.55, 0.3  # large regions have room to follow a long shape


def grow(call: MethodCall) -> Array:
    """Flat labels of the call's regions."""
    scene, coarse = call.scene, halve(call)
    if coarse is None:
        labels = _merged(call, 1, 1.0)
        polish(call, labels, stage(call.report, 0.6, 1))
        return labels
    labels = _merged(replace(call, scene=coarse.scene), int(coarse.block.prod()), _MERGING_PULL)
    move_borders(coarse.scene, labels, call.count, call.roundness, None, pull=_BORDER_PULL)
    call.report(0.75)
    labels = enlarge(coarse, labels, call.count)
    del coarse
    move_borders(scene, labels, call.count, call.roundness, None, pull=_BORDER_PULL)
    return labels


def _merged(call: MethodCall, block: int, pull: float) -> Array:
    cells, count = oversegment(call, block)
    call.report(0.4)
    merges = merge_order(call, cells, count, call.count, stage(call.report, 0.4, 0.6), pull)
    return replay(cells, count, merges, call.scene.pool)
