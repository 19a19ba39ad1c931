"""Finds the regions and pixels of a frame that have changed since they were last assigned.

Bleaching and changes of light do not count: the scaling follows them.
"""

from typing import NamedTuple

import numpy as np

from ..grid import scratch
from ..grid.jit import kernel, summing_kernel
from ..grid.lanes import LANES, load, spread, store
from ..grid.pool import Pool
from ..image.scaling import Scaling, follow_exposure
from ..image.scene import Scene, raw_scene
from ..image.source import Source
from ..typing import Array

_CUT = 0.3  # of the variance: a frame that differs by more shows another scene
_ROUGH = 0.25  # of the squared difference between neighbours: less is a shift of under a pixel
_QUIET = 2.0  # times the change in the quietest quarter of the regions
_BEYOND_CHANCE = 3.0
_CLEAR = 10.0  # a difference in one pixel's features that is worth a look,
_SIGMAS = 5.0  # if it is also this many times the usual one
_FAR = 200.0  # from the middle of the features' range

_SAMPLES = 8192


class Change(NamedTuple):
    """Masks of what has changed."""

    regions: Array  # for each label from 0
    pixels: Array  # single ones, as where the flow has missed an edge by a little


def find_change(scene: Scene, carried: Array, reference: Array, count: int) -> Change | None:
    """Compare a frame with its carried earlier features. None if it shows another scene.

    A region's change is the product of neighbouring pixels' differences from the reference.
    Fresh noise adds nothing to that on average, however strong it is.
    """
    known = carried > 0
    if not known.any():
        return None
    ordinary = known.copy()
    for values in (*scene.features, *reference):
        _drop_outliers(values, ordinary)
    ordinary = ordinary if ordinary.any() else known
    means, spreads = np.array([_moments(values, ordinary) for values in scene.features]).T
    old_means, old_spreads = np.array([_moments(values, ordinary) for values in reference]).T
    # Matching the contrast keeps bleaching and flicker from counting as change.
    gains = np.divide(spreads, old_spreads, out=np.ones(len(means)), where=old_spreads > 0)
    gains = gains.clip(0.5, 2)
    variance = float((spreads**2 + (gains * old_spreads) ** 2).sum())

    squares, products, roughness = scratch.empty((3, len(known)), np.float32)
    offsets, sums = means - gains * old_means, np.zeros((count + 1, 3))
    _compare(scene.features, reference, gains, offsets, squares, products, roughness)
    _sum_by_label(carried, products, roughness, sums)
    sizes, changes, roughnesses = sums[1:].T
    # Debris or padding that comes or goes makes no other scene.
    plain = np.bincount(carried[known & ~ordinary], minlength=count + 1)[1:] == 0
    size, change, rough = sums[1:][plain | (plain.mean() < 0.5)].sum(axis=0)
    if change > max(_CUT * (variance * size - rough), _ROUGH * rough):
        return None
    # Noise that is smooth in space does add to it, but in the quietest regions too.
    floor = _QUIET * max(np.quantile(changes / np.maximum(sizes, 1), 0.25), 0) + 1e-3
    usual = np.maximum(_ROUGH * roughnesses, floor * sizes)
    # Among hundreds of regions, chance alone lifts one or two a little above that.
    regions = np.append(True, (changes > usual) & (changes > _BEYOND_CHANCE * usual).any())
    some = np.s_[known.argmax() :: max(len(known) // _SAMPLES | 1, 7)]
    limit = max(_CLEAR**2, _SIGMAS**2 * float(np.median(squares[some][known[some]])))
    return Change(regions, known & (squares > limit))


@kernel
def _drop_outliers(values: Array, ordinary: Array) -> None:
    for i in range(len(values)):
        ordinary[i] &= abs(values[i] - np.float32(50)) < np.float32(_FAR)


@summing_kernel
def _moments(values: Array, known: Array) -> tuple[float, float]:
    """The mean and σ of the known values."""
    count = total = squares = 0.0
    for i in range(len(values)):
        value = np.float64(values[i]) * known[i]
        count += known[i]
        total += value
        squares += value * value
    return total / count, np.sqrt(max(squares / count - (total / count) ** 2, 0.0))


@kernel
def _compare(
    now: Array,
    before: Array,
    gains: Array,
    offsets: Array,
    squares: Array,
    products: Array,
    roughness: Array,
) -> None:
    """Each pixel's squared change, its change times the next's, and its squared rise to that."""
    end = len(squares) - LANES - 1  # the rest lies beyond the grid
    squares[end:] = products[end:] = roughness[end:] = 0
    for p in range(0, end, LANES):
        square = product = rough = spread(np.float32(0))
        for i in range(len(now)):
            here, beside = load(now[i], p), load(now[i], p + 1)
            change = here - gains[i] * load(before[i], p) - offsets[i]
            product = product + change * (beside - gains[i] * load(before[i], p + 1) - offsets[i])
            square, rough = square + change * change, rough + (beside - here) * (beside - here)
        store(squares, p, square, LANES)
        store(products, p, product, LANES)
        store(roughness, p, rough, LANES)


@kernel
def _sum_by_label(labels: Array, products: Array, roughness: Array, sums: Array) -> None:
    """Each label's size and sums, over the pixels whose next one has a label too."""
    size = change = rough = 0.0
    for i in range(len(labels) - 1):
        if labels[i + 1]:
            size, change, rough = size + 1, change + products[i], rough + roughness[i]
        if labels[i + 1] != labels[i]:
            total = sums[labels[i]]
            total[0], total[1], total[2] = total[0] + size, total[1] + change, total[2] + rough
            size = change = rough = 0.0


class ExposureHistory(NamedTuple):
    """The scaling in use, and the `tones` that later frames should keep."""

    scaling: Scaling
    first_tones: Array  # of the scene's first frame

    def follow(self, source: Source, pool: Pool) -> Scene:
        """The frame's scene, with a refitted scaling if that brings its tones nearer the first's.

        A fitted range can jump while the frame stays the same, as when objects pass for debris.
        """
        scene = raw_scene(source, pool, self.scaling)
        fitted = follow_exposure(self.scaling, source)
        if fitted is self.scaling:
            return scene
        choices = scene, raw_scene(source, pool, fitted)
        return min(choices, key=lambda choice: np.abs(tones(choice) - self.first_tones).sum())


def tones(scene: Scene) -> Array:
    """Each feature's mean and σ, with outliers held in."""
    if not scene.pixels:
        return np.zeros((2, len(scene.features)))
    pixels = np.flatnonzero(scene.usable)[:: scene.pixels // _SAMPLES | 1]
    values = scene.features[:, pixels].clip(-100, 200)
    return np.array([values.mean(axis=1), values.std(axis=1)])
