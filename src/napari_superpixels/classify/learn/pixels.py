"""The learner for pixels: what is inside an object, and how near to its middle.

One small network answers from the filters of the image. A second answers again, and also sees
filters of the first one's answer: that closes gaps in walls, and finds the middle of a flat object.
"""

from typing import NamedTuple

import numpy as np

from ...core.grid.pool import Pool
from ...core.progress import Progress, ignore
from ...core.typing import Array
from ..features.pixels import BRIEF_SCALES, Filtered, PixelFeatures
from ..objects.basins import distances
from .examples import Group, joined, rows_of
from .network import Network, Schedule, fit_network

_MIDDLE_WEIGHT = 2.0
_SHADING = 0.25  # of the contrast, at the two ends of the made-up empty field
_WIDE = 0.03  # made-up examples of wide objects, for each real one

UNKNOWN = -1  # as a middle


class PixelExamples(NamedTuple):
    """A row for each pixel that teaches."""

    features: Array  # those of the image, then those of the first network's answer
    classes: Array
    middles: Array  # see `middles_of`
    guessed: Array  # whether its class is that of the model's own draft, and not the user's
    keys: Array  # as those of the examples of regions

    @classmethod
    def none(cls, features: int) -> "PixelExamples":
        whole, table = np.zeros(0, np.int64), np.zeros((0, features), np.float16)
        return cls(table, whole, np.zeros(0, np.float32), np.zeros(0, bool), whole)


def answer(
    networks: tuple[Network, ...],
    features: PixelFeatures,
    groups: int,
    pool: Pool,
    report: Progress = ignore,
) -> Array:
    """(1 + groups, z, y, x): how near each pixel is to a middle, and its chance of each group."""
    maps = np.empty((1 + groups, *features.shape), np.float32)
    for turn, network in enumerate(networks):
        report(turn / len(networks))
        _apply(network, with_context(features, maps) if turn else features, maps, pool)
    return maps


def with_context(features: PixelFeatures, maps: Array) -> PixelFeatures:
    """With the features of an `answer`."""
    context = [Filtered(x, features.sizes, detailed=False) for x in (maps[0], maps[1:].max(axis=0))]
    return features._replace(volumes=features.volumes + context)


def context_count(ndim: int) -> int:
    """How many features `with_context` adds."""
    return 2 * len(BRIEF_SCALES) * (ndim + 2)


def fit_to_examples(
    examples: PixelExamples,
    groups: list[Group],
    schedule: Schedule,
    report: Progress = ignore,
    weights: Array | float = 1,
) -> Network:
    """A network whose outputs are those of `answer`."""
    inside = [np.isin(examples.classes, group) for group in groups]
    wanted = np.column_stack([np.maximum(examples.middles, 0), *inside])
    by_output = np.ones(wanted.shape, np.float32) * np.reshape(weights, (-1, 1))
    by_output[:, 0] *= _MIDDLE_WEIGHT * (examples.middles != UNKNOWN)
    return fit_network(examples.features, wanted, by_output, schedule, report)


def with_wide_objects(examples: PixelExamples, is_level: Array) -> PixelExamples:
    """With flattened copies of some middles. Without them, a larger object would get a hole."""
    rng, middles = np.random.default_rng(0), np.flatnonzero(examples.middles > 0.6)
    copies = rows_of(examples, rng.permutation(middles)[: int(_WIDE * len(examples.keys))])
    factors = np.where(is_level, 1, rng.uniform(0, 0.7, (len(copies.keys), 1)))
    return joined([examples, copies._replace(features=(copies.features * factors).astype("f"))])


def empty_field(levels: Array, sizes: Array, colour: bool) -> PixelFeatures:
    """A made-up background, at about these `levels` of the guides, which no model should count.

    The light changes along x, and the noise grows along y. Taught images seldom show either.
    """
    rng = np.random.default_rng(0)
    shape = np.clip(np.array([8, 96, 160]) / sizes, 1, [8, 192, 320]).astype(int)
    shading, noise = (
        _SHADING * np.linspace(-1, 1, shape[2]) ** 3,
        np.linspace(0, 0.5, shape[1])[:, None] ** 2,
    )
    guides = [rng.normal(level + shading, noise, shape).astype("f") for level in levels]
    return PixelFeatures.of(guides, sizes, colour)


def depths_within(objects: Array, sizes: Array) -> Array:
    """How far each pixel is from the border of its own object, also where two touch."""
    inside = objects > 0
    for axis in range(3):
        here, there = ((slice(None),) * axis + (part,) for part in np.s_[:-1, 1:])
        touch = (objects[here] != objects[there]) & (objects[here] > 0) & (objects[there] > 0)
        inside[here] &= ~touch
        inside[there] &= ~touch
    return distances(inside, sizes)


def middles_of(objects: Array, sizes: Array) -> Array:
    """0 outside the objects and where two touch, rising to 1 at the deepest point of each."""
    depths, inside = depths_within(objects, sizes), objects > 0
    deepest = np.full(objects.max() + 1, 1e-6, np.float32)
    np.maximum.at(deepest, objects[inside], depths[inside])
    return depths / deepest.take(objects)


def _apply(network: Network, features: PixelFeatures, maps: Array, pool: Pool) -> None:
    strips, width = features.strips(), features.shape[2]

    def work(low: int, high: int) -> None:
        buffer = features.buffer()
        for strip in strips[low:high]:
            features.write(strip, buffer)
            found = network.probabilities(buffer, len(maps))[
                :, : (strip.bottom - strip.top) * width
            ]
            maps[:, strip.z, strip.top : strip.bottom] = found.reshape(len(maps), -1, width)

    pool.split(work, 0, len(strips), 2 * maps[0].size)
