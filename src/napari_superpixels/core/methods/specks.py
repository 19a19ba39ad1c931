"""Specks: islands of the mask so small that they must not use up the regions asked for."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..image.scene import ONE_ISLAND, Scene
from ..typing import Array

_SPECKS_TO_A_REGION = 4  # an island is a speck if more than this many would fit in a region
_REGIONS_TO_A_SPECK = 5  # specks count among the regions asked for while they are this rare


class Exactly(int):
    """An `n_segments` that already holds an id for each speck, as a tile's share does."""


class Specks(NamedTuple):
    """The specks that were taken out of a scene. Each becomes a region as it is."""

    total: int
    pixels: Array  # flat indices
    numbers: Array  # of each pixel's speck, from 1


NO_SPECKS = Specks(0, np.zeros(0, np.int64), np.zeros(0, np.int64))


def is_speck(n_segments: int, island_sizes: Array) -> Array:
    """Whether each island, given by its number of pixels, is far smaller than a region."""
    return island_sizes < island_sizes.sum() / (_SPECKS_TO_A_REGION * n_segments)


def region_count(n_segments: int, island_sizes: Array) -> int:
    """How many labels every method gives to a mask with these islands."""
    specks = is_speck(n_segments, island_sizes)
    on_top = int(specks.sum())
    if on_top * _REGIONS_TO_A_SPECK <= n_segments or isinstance(n_segments, Exactly):
        on_top = 0
    sizes = island_sizes[~specks] if on_top else island_sizes
    return max(min(n_segments, int(sizes.sum())), len(sizes)) + on_top


def island_sizes(scene: Scene) -> Array:
    """The number of pixels in each island."""
    if scene.n_islands < 2:
        return np.full(scene.n_islands, scene.pixels)
    return np.bincount(scene.islands[scene.usable])[1:]


def set_aside(
    scene: Scene, n_segments: int, seeds: Array | None = None
) -> tuple[Scene, int, Specks]:
    """The scene without the specks that hold no seed, how many regions it is to have, and those."""
    sizes = island_sizes(scene)
    total, removed = region_count(n_segments, sizes), is_speck(n_segments, sizes)
    if seeds is not None:
        removed[scene.islands[seeds] - 1] = False
    if not removed.any() or (seeds is None and total - removed.sum() > sizes[~removed].sum()):
        return scene, total, NO_SPECKS
    scene, specks = _take_out(scene, removed)
    return scene, total - specks.total, specks


def _take_out(scene: Scene, removed: Array) -> tuple[Scene, Specks]:
    """The scene without some of its islands, and those as specks. Its arrays are reused."""
    pixels = np.flatnonzero(np.append(False, removed)[scene.islands])
    numbers = np.cumsum(removed)[scene.islands[pixels] - 1]
    scene.usable[pixels], scene.features[:, pixels] = False, 0
    kept = np.append(0, np.cumsum(~removed) * ~removed).astype(np.int32)
    left = int(kept.max())
    islands = kept[scene.islands] if left > 1 else ONE_ISLAND
    rest = replace(scene, pixels=scene.pixels - len(pixels), islands=islands, n_islands=left)
    return rest, Specks(int(removed.sum()), pixels, numbers)
