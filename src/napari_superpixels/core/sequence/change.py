"""Which carried regions look different from when their borders were last drawn."""

import numpy as np

from ..grid.jit import Array
from ..image.scene import Scene
from .motion import T


def changed_regions(scene: Scene, carried: Array, reference: Array, count: int) -> Array | None:
    """For each label from 0, whether it changed. None if the whole frame is another scene.

    A region is unchanged while it differs from its reference about as little as neighbouring
    pixels differ from each other, which is what noise or a slip of one pixel would do.
    """
    known = carried > 0
    if not known.any():
        return None
    labels, pairs = carried[known], known[:-1] & scene.usable[1:]
    misfit, roughness, variance = np.zeros(len(labels)), np.zeros(len(pairs)), 0.0
    for values, old in zip(scene.features, reference, strict=True):
        now, before = values[known], old[known]
        now -= now.mean()
        before -= before.mean()
        spread, old_spread = float(now.std()), float(before.std())
        # Matching the contrast keeps bleaching and flicker from counting as change.
        gain = np.clip(spread / old_spread, 0.5, 2) if old_spread else 1
        misfit += (now - gain * before) ** 2
        roughness += np.diff(values) ** 2 * pairs
        variance += spread**2 + (gain * old_spread) ** 2

    noise = roughness.sum() / max(pairs.sum(), 1)
    if misfit.mean() - T["rough"] * noise > T["cut"] * max(variance - noise, 0) + 1e-6:
        return None
    sizes = np.maximum(np.bincount(labels, minlength=count + 1), 1)
    misfits = np.bincount(labels, misfit, count + 1) / sizes
    allowed = T["rough"] * np.bincount(carried[:-1], roughness, count + 1) / sizes
    # Noise that is smooth in space shows only in time: in the quietest regions' misfit.
    changed = misfits > np.maximum(allowed, T["quiet"] * np.quantile(misfits[1:], 0.25) + 1e-3)
    changed[0] = True
    return changed
