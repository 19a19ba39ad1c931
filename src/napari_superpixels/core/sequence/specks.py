"""Specks of the mask stay out of the tracking: they would crowd out the regions' own turnover."""

import numpy as np

from ..image.scene import Scene
from ..methods.specks import NO_SPECKS, Specks, is_speck, island_sizes, region_count, take_out
from ..typing import Array


def set_aside(scene: Scene, n_segments: int) -> tuple[Scene, int, Specks]:
    """The scene without its specks, how many regions it is to have, and the specks."""
    sizes = island_sizes(scene)
    total, small = region_count(n_segments, sizes), is_speck(n_segments, sizes)
    if not small.any() or total - small.sum() > sizes[~small].sum():
        return scene, total, NO_SPECKS
    scene, specks = take_out(scene, small)
    return scene, total - specks.total, specks


def inherit(specks: Specks, ids: Array, labels: Array, sources: Array) -> Array:
    """Each speck's id: that of an earlier speck which lay in its place or has moved there, or 0.

    `ids` and `labels` are those of the frame before, where specks have an id but no label.
    """
    places = np.concatenate([specks.pixels, sources[specks.pixels]])
    offers = np.stack([np.tile(specks.numbers, 2), ids[places] * (labels[places] == 0)])
    offers = offers[:, offers[1] > 0]
    for side in range(2):  # each speck takes its first offer, and each id goes to one speck
        offers = offers[:, np.sort(np.unique(offers[side], return_index=True)[1])]
    inherited = np.zeros(specks.total + 1, np.int64)
    inherited[offers[0]] = offers[1]
    return inherited
