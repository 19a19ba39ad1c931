"""Chooses the finest detail that counts, and with it the size of the regions."""

import math

import numpy as np

from .description import guides_of, scaled_channels
from .exposure import Exposure
from .filters import coarser, level_of, shape_table
from .light import own_levels
from .spec import ChannelStack

_GRAINS = (1, 2, 4, 8)  # in pixels
_SHARP = 0.4  # of the steepest slope at any scale


def find_grain(frame: ChannelStack, exposure: Exposure) -> float:
    """The least blur that edges notice: 1 pixel unless they are blurred already. Blank: infinite.

    Slope times σ is the same at every σ across a sharp edge, and falls below a soft one's width.
    """
    grain = math.inf
    guides = guides_of(scaled_channels(frame, own_levels(exposure)), frame)
    blank = guides_of([np.array(seen.blank) for seen in exposure.channels], frame)
    for guide in (guide for guide, share in zip(guides, blank, strict=True) if share < 1):
        level, slopes = level_of(np.clip(guide, -2, 3)), []
        for scale in (*_GRAINS, 2 * _GRAINS[-1]):
            level = coarser(level, scale / frame.sizes)
            slope = shape_table(level)[..., 1].ravel()
            slopes.append(np.sqrt((slope**4).sum() / max((slope**2).sum(), 1e-20)))
        sharp = [
            g for g, slope in zip(_GRAINS, slopes, strict=False) if slope >= _SHARP * max(slopes)
        ]
        grain = min(grain, *sharp, _GRAINS[-1])
    return grain
