"""What all methods do first and last: check the shared arguments, and shape the result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import options
from ..grid.jit import Array
from ..grid.pool import Pool
from ..image.axes import ChannelAxis
from ..image.scaling import Scaling
from ..image.scene import Scene, lift
from ..image.source import Source, open_source
from .seeding import check_seeds, island_centres, islands_without

Progress = Callable[[float], object]
Rng = int | np.random.Generator | None


@dataclass(frozen=True)
class Job:
    """One checked call of a method."""

    source: Source
    scene: Scene
    count: int  # of regions; 0 if no pixel is usable
    seeds: Array | None  # the caller's, as flat indices, and one for each island that they miss
    roundness: float  # compactness, as a multiple of its default
    max_num_iter: int
    rng: Rng
    boundaries: Array | None  # flat, 0 to 1
    report: Progress

    def finish(self, labels: Array | None) -> Array:
        """Flat labels in the caller's shape; all 0 for None."""
        shaped = np.zeros(self.source.shape, np.int32)
        if labels is not None:
            grid = self.scene.grid
            view, inner = shaped.reshape(grid.shape), grid.inner(labels)
            self.scene.pool.split(
                lambda low, high: np.copyto(view[:, low:high], inner[:, low:high]),
                0,
                grid.shape[1],
                grid.size // 16,
            )
        self.report(1.0)
        return shaped


def start_job(
    image: Any,
    n_segments: int,
    *,
    compactness: float = options.COMPACTNESS.default,
    channel_axis: ChannelAxis = "auto",
    convert2lab: bool | None = None,
    channel_weights: Any = None,
    depth: Any = None,
    depth_weight: float = options.DEPTH_WEIGHT.default,
    mask: Any = None,
    spacing: Any = None,
    seeds: Any = None,
    boundaries: Any = None,
    scaling: Scaling | None = None,
    max_num_iter: int = options.MAX_NUM_ITER.default,
    rng: Rng = options.RNG.default,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Job:
    """Check the arguments, and only then compute the scene."""
    n_segments = options.N_SEGMENTS.check(n_segments)
    roundness = check_roundness(compactness)
    max_num_iter = options.MAX_NUM_ITER.check(max_num_iter)
    if rng is not None and not isinstance(rng, np.random.Generator):
        rng = options.RNG.check(rng)
    pool = Pool(None if workers is None else options.WORKERS.check(workers))
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of the fraction done, not {progress!r}")
    report = progress or (lambda fraction: None)
    source = open_source(image, channel_axis, mask, depth, spacing)
    pixels = None if seeds is None else check_seeds(seeds, source)
    strengths = None if boundaries is None else check_boundaries(boundaries, source)

    report(0.0)
    scene = lift(source, pool, scaling, convert2lab, channel_weights, depth_weight)
    count = max(min(n_segments, scene.pixels), scene.n_islands)
    if pixels is not None:
        pixels = np.concatenate([pixels, island_centres(scene, islands_without(scene, pixels))])
        count = len(pixels)
    report(0.1)
    return Job(source, scene, count, pixels, roundness, max_num_iter, rng, strengths, report)


def check_roundness(compactness: float) -> float:
    """Compactness as a multiple of its default."""
    roundness = options.COMPACTNESS.check(compactness) / options.COMPACTNESS.default
    return min(max(roundness, 1e-4), 1e4)  # beyond these nothing changes but the rounding


def check_boundaries(boundaries: Any, source: Source) -> Array:
    """A boundary map as flat strengths from 0 to 1."""
    values = source.aligned("boundaries", boundaries)
    known = np.isfinite(values) if source.usable is None else np.isfinite(values) & source.usable
    values = np.where(known, values, 0)
    if values.min() < 0:
        raise ValueError("boundaries has negative values: give 0 where there is no boundary")
    # Probabilities stay as they are; 8-bit maps and the like are scaled by their highest value.
    return source.grid.embed(values / np.float32(max(float(values.max()), 1)), np.float32)


def stage(report: Progress, start: float, stop: float) -> Progress:
    """A progress function for the part of the work between two fractions."""
    return lambda fraction: report(min(start + (stop - start) * fraction, stop))
