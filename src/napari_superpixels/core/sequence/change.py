"""What looks different from when its borders were last drawn."""

from typing import NamedTuple

import numpy as np

from ..grid.jit import Array
from ..image.scene import Scene

_CUT = 0.3  # of the variance: a frame that differs by more shows another scene
_ROUGH = 0.25  # of the squared difference between neighbours: less is a shift of under a pixel
_QUIET = 2.0  # times the change in the quietest quarter of the regions
_CLEAR = 10.0  # a difference in one pixel's features that is worth a look,
_SIGMAS = 5.0  # if it is also this many times the usual one


class Change(NamedTuple):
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
    squares = np.zeros(len(known), np.float32)
    products, roughness = np.zeros((2, len(known) - 1), np.float32)
    variance = 0.0
    for values, old in zip(scene.features, reference, strict=True):
        now, before = values - values[known].mean(), old - old[known].mean()
        spread, old_spread = float(now[known].std()), float(before[known].std())
        # Matching the contrast keeps bleaching and flicker from counting as change.
        gain = min(max(spread / old_spread, 0.5), 2) if old_spread else 1
        difference = now - gain * before
        squares += difference**2
        products += difference[:-1] * difference[1:]
        roughness += np.diff(values) ** 2
        variance += spread**2 + (gain * old_spread) ** 2

    labels = carried[:-1] * known[1:]
    sizes, changes, roughnesses = (
        np.bincount(labels, weights, count + 1)[1:] for weights in (None, products, roughness)
    )
    structure = variance - roughnesses.sum() / max(sizes.sum(), 1)
    if changes.sum() > max(_CUT * structure * sizes.sum(), _ROUGH * roughnesses.sum()):
        return None
    # Noise that is smooth in space does add to it, but in the quietest regions too.
    floor = _QUIET * max(np.quantile(changes / np.maximum(sizes, 1), 0.25), 0) + 1e-3
    regions = np.append(True, changes > np.maximum(_ROUGH * roughnesses, floor * sizes))
    limit = max(_CLEAR**2, _SIGMAS**2 * float(np.median(squares[known][::7])))
    return Change(regions, known & (squares > limit))
