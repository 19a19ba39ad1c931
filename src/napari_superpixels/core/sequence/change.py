"""Which carried regions look different from when their borders were last drawn."""

import numpy as np

from ..grid.jit import Array
from ..image.scene import Scene

_CUT = 0.5  # of the variance: a frame that differs by more shows another scene
_ROUGH = 0.25  # of the squared difference between neighbours: less change is a sub-pixel shift
_QUIET = 2.0  # times the change in the quietest quarter of the regions


def changed_regions(scene: Scene, carried: Array, reference: Array, count: int) -> Array | None:
    """For each label from 0, whether it changed. None if the whole frame is another scene.

    Change is measured as the product of neighbouring pixels' differences from the reference.
    Fresh noise adds nothing to that on average, however strong it is.
    """
    known = carried > 0
    if not known.any():
        return None
    pairs = known[:-1] & known[1:]
    change, roughness = np.zeros((2, len(pairs)), np.float32)
    variance = 0.0
    for values, old in zip(scene.features, reference, strict=True):
        now, before = values - values[known].mean(), old - old[known].mean()
        spread, old_spread = float(now[known].std()), float(before[known].std())
        # Matching the contrast keeps bleaching and flicker from counting as change.
        gain = min(max(spread / old_spread, 0.5), 2) if old_spread else 1
        difference = now - gain * before
        change += difference[:-1] * difference[1:]
        roughness += np.diff(values) ** 2
        variance += spread**2 + (gain * old_spread) ** 2

    labels = carried[:-1] * pairs
    sizes = np.bincount(labels, minlength=count + 1)[1:]
    changes, roughnesses = (np.bincount(labels, each, count + 1)[1:] for each in (change, roughness))
    structure = variance - roughnesses.sum() / max(sizes.sum(), 1)
    if changes.sum() > max(_CUT * structure * sizes.sum(), _ROUGH * roughnesses.sum()):
        return None
    # Noise that is smooth in space does add to it, but in the quietest regions too.
    floor = _QUIET * max(np.quantile(changes / np.maximum(sizes, 1), 0.25), 0) + 1e-3
    return np.append(True, changes > np.maximum(_ROUGH * roughnesses, floor * sizes))
