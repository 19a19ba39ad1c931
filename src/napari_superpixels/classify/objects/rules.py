"""Which neighbouring parts are one object, and which objects are real.

Each rule is a sentence that gives log odds. Outlines then teach what it misses: a weight for each
of the measures that come with it.
"""

from typing import NamedTuple

import numpy as np

from ...core.typing import Array
from .parts import Parts

JOIN_MEASURES, REAL_MEASURES = 11, 11

_SPECK = 0.09  # of the weight of a small taught object
_SPARED = 0.9  # of that of the lightest, which must stay
_FAINT = 1.5  # the power of its contrast in an object's weight
_CRUMB = 0.15  # of the area of a small taught object: a smaller part never stands by itself


class ObjectRules(NamedTuple):
    """What the objects of a class are like. Areas are in grains; 0 if no object was taught."""

    small: float = 0.0
    usual: float = 0.0
    large: float = 0.0
    contrast: float = 0.0  # the usual one; 0 if it is unknown, or the image is not at hand
    lightest: float = 0.0  # the least weight of an object that is smaller than `small`
    crumb: float = 0.0  # the area under which a part joins a neighbour
    walled: float = 0.0  # 1 where objects of any size and shape fill the image, parted by walls
    joins: Array = np.zeros(JOIN_MEASURES + 1)  # a weight for each measure, and an offset
    reals: Array = np.zeros(REAL_MEASURES + 1)

    @classmethod
    def of(cls, areas: Array, contrasts: Array, ndim: int, walled: float) -> "ObjectRules":
        """From the taught objects."""
        if not len(areas):
            return cls()
        small, usual, large = np.quantile(areas, [0.2, 0.5, 0.8], method="lower").tolist()
        rules = cls(small, usual, large, max(float(np.median(contrasts)), 0))
        # What was marked must stay, unless it may be a mere fragment between ragged walls.
        least = 1 if walled > 0.5 else rules._weights(areas, contrasts, ndim).min()
        crumb = _CRUMB ** (ndim / 2) * small
        return rules._replace(lightest=min(_SPECK, _SPARED * least), crumb=crumb, walled=walled)

    def join_odds(self, parts: Parts, borders: Array, thin: Array, thick: Array) -> "Odds":
        """Two parts are two objects if their waist is deeper than they are irregular, the more so
        if they are too large for one, or a seam runs between them.
        """
        ndim, areas, peaks = len(parts.sides), parts.areas, parts.peaks
        length, tones, steps = parts.borders[:, borders]
        waist = np.sqrt(np.maximum(1 - parts.passes[borders] / peaks[thin], 0))
        each = parts.irregularity(thin), parts.irregularity(thick)
        irregular, lesser = np.maximum(*each), np.minimum(areas[thin], areas[thick])
        size = _log_ratio(areas[thin] + areas[thick], self.large, ndim)
        contrast = self.contrast or np.inf
        seam = (np.minimum(parts.tones[thin], parts.tones[thick]) - tones / length) / contrast
        unlike = np.abs(parts.tones[thin] - parts.tones[thick]) / contrast
        seam, unlike = np.clip([seam, unlike], -2, 2)
        by_shape = 0.3 + 12 * irregular - 7 * waist - 0.7 * np.clip(size, 0, 1) + 2.5 * self.walled
        by_tone = -3.5 * seam - 1.5 * unlike
        measures = [
            waist,
            np.log(np.maximum(peaks[thin] - parts.passes[borders], 0) + 0.3),
            peaks[thin] / peaks[thick],
            irregular,
            np.minimum(*each),
            parts.irregularity(thin, thick),
            np.log(length ** (1 / (ndim - 1)) / lesser ** (1 / ndim)),
            length / np.minimum(parts.outlines[thin], parts.outlines[thick]),
            seam,
            unlike,
            np.minimum(steps / length / contrast, 1),
        ]
        stakes = np.minimum(2 * lesser / (self.usual or 1), 1)
        return Odds(by_shape + by_tone, np.stack(measures, axis=1), self.joins, stakes)

    def real_odds(self, parts: Parts, which: Array) -> "Odds":
        """An object that is smaller than the small taught ones is a speck if it is faint too."""
        ndim, areas, contrasts = len(parts.sides), parts.areas[which], parts.contrasts[which]
        size = _log_ratio(areas, self.small, ndim)
        odds = np.full(len(which), 4.0)
        if self.small:
            odds = np.log(self._weights(areas, contrasts, ndim) / self.lightest)
            odds = np.where(size < 0, odds, np.maximum(odds, 1 + size))
        length, _, steps = parts.rims[:, which]
        measures = [
            np.minimum(size, 0),
            np.clip(size, 0, 2),
            np.clip(np.log(areas), 0, 4),
            parts.irregularity(which),
            np.clip(np.log(areas / parts.peaks[which] ** ndim), 1, 4),
            np.clip(parts.tones[which], -1, 2),
            np.log(self._clearness(contrasts)),
            np.log(np.clip(steps / (length + 1e-9), 0.01, 1)),
            np.minimum(parts.textures[which], 0.5),
            length / parts.outlines[which],
            parts.at_frame[which] / (parts.at_frame[which] + parts.outlines[which]),
        ]
        return Odds(odds, np.stack(measures, axis=1), self.reals)

    def _clearness(self, contrasts: Array) -> Array:
        """Contrasts over the usual one."""
        ratios = (contrasts + 0.02) / (self.contrast + 0.02) if self.contrast else 1 + 0 * contrasts
        return np.clip(ratios, 0.1, 1.4)

    def _weights(self, areas: Array, contrasts: Array, ndim: int) -> Array:
        """1 for a small taught object of the usual contrast."""
        return (areas / self.small) ** (2 / ndim) * self._clearness(contrasts) ** _FAINT


class Odds(NamedTuple):
    """Log odds that the answer is yes."""

    plain: Array  # by the rule alone
    measures: Array  # (cases, measures)
    weights: Array
    stakes: Array | float = 1  # how much a wrong answer matters

    @property
    def taught(self) -> Array:
        return self.plain + np.einsum("nm,m", self.measures, self.weights[:-1]) + self.weights[-1]


def _log_ratio(areas: Array, taught: float, ndim: int) -> Array:
    """Of two areas, with volumes brought to the same scale; 0 if none was taught."""
    return np.clip(np.log(areas / taught) * 2 / ndim, -5, 3) if taught else 0 * areas
