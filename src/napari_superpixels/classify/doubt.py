"""Says when an image is unlike those that taught a model.

Each check gives a score that is 1 where ordinary images end. A fault of the optics shows in every
channel, whereas a control differs in one; so most checks go by the channel that is least odd. The
focus is also judged in each part of a frame, and in each channel that all objects are found by.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from ..core.typing import Array
from .features.appearance import Appearance, Measures
from .normalise.exposure import CLEAREST, Exposure, as_columns
from .normalise.light import Levels, Light

_SOFTER = 0.5  # of `Measures.sharpness`
_MORE_CLIPPED = 0.15
_LEAST_POLARITY = 0.1  # of the taught images, for a sign to mean something
_NOISIER = 4.0
_ZOOM = 1.8  # between the widths of the found and the taught objects
_FEW_OBJECTS = 5  # fewer small ones may be debris in an empty well
_UNFAMILIAR = 0.42  # of the regions
_ODD_REACH = 1.5  # times as far from the taught regions, for those of an odd patch
_ODD_PATCH = (0.005, 3)  # it is larger than this share of the frame, and than so many objects
_FEW_POINTS = 6  # nor is it fewer points of the grid than this
_DROPPED = 0.2  # of the pixels of the objects' classes
_LEAST_REACH = 0.35  # σ in each measure, within which two regions are always alike
_MOST_KNOWN = 2000  # regions that others are compared with


class Doubt(NamedTuple):
    """How far an image is from the taught ones."""

    score: float  # orders a batch; there is a reason from 1 on
    reason: str  # the likely fault in plain words, or ""


class TaughtMeasures(NamedTuple):
    """A row for each taught frame."""

    measures: Array  # (frames, the fields of `Measures`, guides)
    keys: Array


class TaughtRegions(NamedTuple):
    """A row for each region in the samples of the taught frames."""

    looks: Array
    keys: Array  # of its frame


def remembered(appearance: Appearance, key: int) -> tuple[TaughtMeasures, TaughtRegions]:
    """What a model keeps of a taught frame."""
    looks = np.vstack([appearance.typical, appearance.at_edges])
    return (
        TaughtMeasures(np.array([appearance.measures], float), np.array([key])),
        TaughtRegions(looks, np.full(len(looks), key)),
    )


class Doubter:
    """Compares a frame with the taught ones. `areas` are those of the taught objects, in grains.

    `leading` names the guides by which all kinds of object are found, by their places.
    """

    def __init__(
        self,
        light: Light,
        measures: TaughtMeasures,
        regions: TaughtRegions,
        areas: Array,
        ndim: int,
        leading: Mapping[int, str],
    ) -> None:
        self._light, self._areas, self._ndim, self._leading = light, areas, ndim, leading
        self._taught = Measures(*np.moveaxis(measures.measures, 1, 0))
        self._exposures = as_columns(light.taught.exposures)
        known = regions.looks[:: math.ceil(len(regions.looks) / _MOST_KNOWN)]
        self._columns = np.arange(known.shape[1])
        if leading:  # a marker may look like anything in a control
            per_guide = known.shape[1] // measures.measures.shape[-1]
            self._columns = self._columns[np.isin(self._columns // per_guide, list(leading))]
        self._centre = known[:, self._columns].mean(axis=0)
        self._spread = known[:, self._columns].std(axis=0) + 1e-3
        self._known = self._standard(known)
        apart = self._distances(known[:: len(known) // 500 + 1])
        usual = np.quantile(np.sort(apart)[:, :2].max(axis=1), 0.9)  # the nearest is itself
        self._reach = max(usual, _LEAST_REACH * math.sqrt(len(self._columns)))

    def doubt(
        self,
        parts: Sequence[Appearance],
        exposure: Exposure,
        levels: Levels,
        areas: Array,
        dropped: float,
    ) -> Doubt:
        """Of a frame, or of the whole of these `parts`, in which objects of `areas` were found.

        `dropped` is the area of the specks that were left out.
        """
        checks = [*self._of_signal(parts, exposure, levels, len(areas))]
        if not (levels.empty or levels.full):
            checks += [
                *self._of_edges(parts),
                *self._of_sizes(areas),
                self._of_specks(areas, dropped),
            ]
        if not levels.full:
            checks += [self._of_regions(parts), *map(self._of_patches, parts)]
        reasons = [*dict.fromkeys(check.reason for check in checks if check.score >= 1)]
        return Doubt(float(max(0, *(check.score for check in checks))), "; ".join(reasons[:2]))

    def _of_signal(
        self, parts: Sequence[Appearance], exposure: Exposure, levels: Levels, count: int
    ) -> Iterator[Doubt]:
        found, taught = as_columns(exposure.channels), self._exposures
        light = slice(len(exposure.channels) - self._light.depth)  # depth has no exposure
        clipped = np.mean([part.measures.clipped for part in parts], axis=0)
        more = (clipped - self._taught.clipped.max(axis=0))[: len(clipped) - self._light.depth]
        yield Doubt(
            more.max() / _MORE_CLIPPED, "it is saturated: many pixels have the highest value"
        )
        lowest, highest = (taught.low - taught.span / 2).min(axis=0), taught.top.max(axis=0)
        is_off = ((found.middle < lowest) | (found.middle > highest))[light].all()
        if is_off and all(len(x.typical) > 1 and not np.ptp(x.typical, 0).any() for x in parts):
            yield Doubt(_NOISIER, "all its pixels have one value, as if it were not exposed right")
        # More light raises the noise too, but no more than it raises the level.
        rises = found.noise / taught.noise.max(axis=0)
        gains = np.abs(found.middle) / np.maximum(np.abs(taught.middle), taught.noise).min(axis=0)
        noisier = rises / np.maximum(gains, 1)
        if not levels.empty:
            fainter = np.minimum(self._light.clarity, CLEAREST) * found.noise / levels.span
            noisier = np.maximum(noisier * (count == 0), fainter * (count > 0))
        yield Doubt(
            math.log(max(noisier[light].min(), 1), _NOISIER),
            "it is much noisier than the taught images, for its contrast",
        )

    def _of_edges(self, parts: Sequence[Appearance]) -> Iterator[Doubt]:
        measures = Measures(*np.median([part.measures for part in parts], axis=0))
        of_parts = np.median([part.softer_parts for part in parts], axis=0)
        softer, partly_softer, inverted, taught = {}, [], [], self._taught
        for guide in np.flatnonzero(measures.shown * taught.shown.any(axis=0)).tolist():
            rows = taught.shown[:, guide] > 0
            softest = taught.sharpness[rows, guide].min()
            softer[guide] = (softest - measures.sharpness[guide]) / _SOFTER
            partly_softer.append((softest - of_parts[guide]) / _SOFTER)
            usual = taught.polarity[rows, guide]
            has_sign = (usual * np.sign(usual[0])).min() > _LEAST_POLARITY
            ratio = -measures.polarity[guide] / usual.mean() if has_sign else 0
            inverted.append(min(ratio, 1 / ratio) if ratio > 0 else 0)
        blurred = "softer than in the taught images, as if it were out of focus"
        yield (whole := Doubt(min(softer.values(), default=0), f"its edges are {blurred}"))
        if whole.score < 1:
            yield Doubt(min(partly_softer, default=0), f"in a part of it, the edges are {blurred}")
            for guide in softer.keys() & self._leading.keys():
                yield Doubt(softer[guide], f"the edges in {self._leading[guide]} are {blurred}")
        yield Doubt(
            2 * min(inverted, default=0),
            "dark and bright are the other way round than in the taught images",
        )

    def _of_specks(self, areas: Array, dropped: float) -> Doubt:
        # A few specks in a nearly empty field are no loss.
        least = _FEW_OBJECTS * np.median(self._areas) if len(self._areas) else np.inf
        share = dropped / max(dropped + areas.sum(), least)
        return Doubt(
            share / _DROPPED,
            "much was left out as specks, which are far smaller or fainter than the taught objects",
        )

    def _of_sizes(self, areas: Array) -> Iterator[Doubt]:
        if not (len(areas) and len(self._areas)):
            return
        # Half of what was found lies in objects of at least this size, whatever specks there are.
        usual = np.quantile(areas, 0.5, weights=areas, method="inverted_cdf")
        smaller = np.quantile(self._areas, 0.2) / usual if len(areas) >= _FEW_OBJECTS else 1
        ratios = usual / self._areas.max(), smaller
        for ratio, word in zip(ratios, ("larger", "smaller"), strict=True):
            yield Doubt(
                math.log(ratio, _ZOOM) / self._ndim,
                f"its objects are much {word} than the taught ones, as at another magnification",
            )

    def _of_regions(self, parts: Sequence[Appearance]) -> Doubt:
        looks = np.vstack([part.typical[: len(part.typical) // len(parts) + 1] for part in parts])
        share = (self._distances(looks).min(axis=1) > self._reach).mean()
        return Doubt(share / _UNFAMILIAR, f"{share:.0%} of it looks like nothing that was taught")

    def _of_patches(self, part: Appearance) -> Doubt:
        nearest = self._distances(part.grid.reshape(-1, part.grid.shape[-1])).min(axis=1)
        is_odd = (nearest > _ODD_REACH * self._reach).reshape(part.grid.shape[:2])
        largest = np.bincount(scipy.ndimage.label(is_odd, np.ones((3, 3)))[0][is_odd], minlength=1)
        usual = np.median(self._areas) ** (2 / self._ndim) if len(self._areas) else 0
        least = max(
            _ODD_PATCH[0] * is_odd.size, _ODD_PATCH[1] * usual / part.grid_area, _FEW_POINTS
        )
        return Doubt(
            math.log(max(largest.max() / least, 1e-3), 4) + 1,
            "a patch of it looks like nothing that was taught, as a bubble or a clump of dye would",
        )

    def _distances(self, looks: Array) -> Array:
        """(looks, known regions)."""
        return scipy.spatial.distance.cdist(self._standard(looks), self._known)

    def _standard(self, looks: Array) -> Array:
        return (looks[:, self._columns] - self._centre) / self._spread
