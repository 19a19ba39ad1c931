"""The adaptive method's three steps, on a copy of half the size where regions are large."""

from dataclasses import replace

from ...grid.jit import Array
from ..job import Job, stage
from .borders import move_borders, polish
from .cells import oversegment
from .halving import enlarge, halve
from .merging import merge_order, replay

_MERGING_PULL, _BORDER_PULL = 0.55, 0.3  # large regions have room to follow a long shape


def grow(job: Job) -> Array:
    """Flat labels of the job's regions."""
    scene, coarse = job.scene, halve(job)
    if coarse is None:
        labels = _merged(job, 1, 1.0)
        polish(job, labels, stage(job.report, 0.6, 1))
        return labels
    labels = _merged(replace(job, scene=coarse.scene), int(coarse.block.prod()), _MERGING_PULL)
    move_borders(coarse.scene, labels, job.count, job.roundness, None, pull=_BORDER_PULL)
    job.report(0.75)
    labels = enlarge(coarse, labels, job.count)
    del coarse
    move_borders(scene, labels, job.count, job.roundness, None, pull=_BORDER_PULL)
    return labels


def _merged(job: Job, block: int, pull: float) -> Array:
    cells, count = oversegment(job, block)
    job.report(0.4)
    merges = merge_order(job, cells, count, job.count, stage(job.report, 0.4, 0.6), pull)
    return replay(cells, count, merges, job.scene.pool)
