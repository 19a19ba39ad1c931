"""What all methods do first and last: check the shared arguments, and shape the result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import options
from ..grid import scratch
from ..grid.pool import Pool
from ..image.axes import ChannelAxis
from ..image.boundaries import boundary_strengths
from ..image.scaling import Scaling
from ..image.scene import Scene, lift
from ..image.source import Source, open_source
from ..progress import Progress, reporter
from ..typing import Array
from .seeding import check_seeds, island_centres, islands_without
from .specks import NO_SPECKS, Exactly, Specks, set_aside

Rng = int | np.random.Generator | None

# In regions of fewer pixels a centre has almost nowhere to go, so more work gains nothing.
SMALL_REGION, _SMALL_REGION_ITERATIONS = 16, 3


@dataclass(slots=True)
class MethodCall:
    """One checked call of a method."""

    source: Source
    scene: Scene
    count: int  # of regions in the scene; 0 if no pixel is usable
    seeds: Array | None  # the caller's, as flat indices
    roundness: float  # compactness, as a multiple of its default
    max_num_iter: int
    rng: Rng
    boundaries: Array | None  # flat strengths, 0 to 1
    report: Progress
    asked: int = 0  # n_segments, or the number of seeds
    specks: Specks = NO_SPECKS
    boundary_weight: float = 0.0  # how far the map is to be believed, from 0 to 1
    start_label: int = 1

    def without_specks(self) -> "MethodCall":
        """The call for the rest of the mask, with a seed for each island that the caller's miss.

        Left in, specks would draw seeds away, and make the average region seem small.
        """
        scene, seeds = self.scene, self.seeds
        if scene.n_islands < 2:
            return self
        scene, count, specks = set_aside(scene, self.asked, seeds)
        if seeds is not None:
            seeds = np.concatenate([seeds, island_centres(scene, islands_without(scene, seeds))])
            count = len(seeds)
        return replace(self, scene=scene, count=count, seeds=seeds, specks=specks)

    def finish(self, labels: Array | None) -> Array:
        """Flat labels in the caller's shape, with the specks after them. None is no regions."""
        if self.specks.total:
            labels = self.scene.grid.zeros(np.int32) if labels is None else labels
            labels[self.specks.pixels] = self.count + self.specks.numbers
        shaped = scratch.empty(self.source.shape, np.int32)
        if labels is None:
            shaped.fill(0)
        else:
            grid = self.scene.grid
            view, inner = shaped.reshape(grid.shape), grid.inner(labels)
            self.scene.pool.split(
                lambda low, high: np.copyto(view[:, low:high], inner[:, low:high]),
                0,
                grid.shape[1],
                grid.size // 16,
            )
        if self.start_label == 0:
            shaped -= 1
        self.report(1.0)
        return shaped


def start_call(
    image: Any,
    n_segments: int,
    bent: bool = False,
    /,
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
    start_label: int = options.START_LABEL.default,
    scaling: Scaling | None = None,
    max_num_iter: int = options.MAX_NUM_ITER.default,
    rng: Rng = options.RNG.default,
    workers: int | None = None,
    progress: Progress | None = None,
) -> MethodCall:
    """Check the arguments, and only then compute the scene, with or without the scaling's bend."""
    asked = options.N_SEGMENTS.check(n_segments)
    asked = Exactly(asked) if isinstance(n_segments, Exactly) else asked
    roundness = check_roundness(compactness)
    max_num_iter = options.MAX_NUM_ITER.check(max_num_iter)
    start_label = options.START_LABEL.check(start_label)
    if rng is not None and not isinstance(rng, np.random.Generator):
        rng = options.RNG.check(rng)
    pool = Pool(None if workers is None else options.WORKERS.check(workers))
    report = reporter(progress)
    source = open_source(image, channel_axis, mask, depth, spacing)
    pixels = None if seeds is None else check_seeds(seeds, source)
    strengths, weight = boundary_strengths(boundaries, source)

    report(0.0)
    scene = lift(source, pool, scaling, convert2lab, channel_weights, depth_weight, bent)
    asked = asked if pixels is None else len(pixels)
    count = max(min(asked, scene.pixels), scene.n_islands)
    if scene.pixels < SMALL_REGION * count:
        max_num_iter = min(max_num_iter, _SMALL_REGION_ITERATIONS)
    report(0.1)
    return MethodCall(
        source, scene, count, pixels, roundness, max_num_iter, rng, strengths, report, asked,
        boundary_weight=weight, start_label=start_label,
    )  # fmt: skip


def check_roundness(compactness: float) -> float:
    """Compactness as a multiple of its default."""
    roundness = options.COMPACTNESS.check(compactness) / options.COMPACTNESS.default
    return min(max(roundness, 1e-4), 1e4)  # beyond these nothing changes but the rounding
