"""What must be known of the whole before a tile is segmented: the scaling, and each one's share."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..core import content_density
from ..core.grid.jit import Array
from .inputs import Call, Pixels, usable_pixels

MOSAIC_PATCHES = 2048
LEAST_PATCHES = 64  # from a tile: it may be the only one inside the mask
_PATCH = (4, 32)


class Survey(NamedTuple):
    """A first look at one tile."""

    usable: int
    pieces: int  # of the mask; each needs a region
    strongest_boundary: float
    patches: Pixels  # stacked along a first axis; all but the last are placed at random


def survey_tile(pixels: Pixels, number: int, n_patches: int) -> Survey:
    """Count a tile's usable pixels and their pieces, and take patches from among them."""
    usable = usable_pixels(pixels)
    image = np.ma.getdata(pixels["image"])
    shape = image.shape[:-1]
    places = None if usable is None else np.flatnonzero(usable)
    count = math.prod(shape) if places is None else len(places)
    if not count:
        return Survey(0, 0, 0, {})
    picks = np.random.default_rng(number).integers(count, size=n_patches)
    picks = picks if places is None else places[picks]
    picks = np.append(picks, _rare_pixel(image, usable, picks))

    *slices, y, x = (at[:, None, None] for at in np.unravel_index(picks, shape))
    y, x = y + np.arange(_PATCH[0])[:, None], x + np.arange(_PATCH[1])
    key = (*slices, np.minimum(y, shape[-2] - 1), np.minimum(x, shape[-1] - 1))
    inside = (y < shape[-2]) & (x < shape[-1])
    patches = {"image": image[key], "mask": inside if usable is None else inside & usable[key]}
    if "depth" in pixels:
        patches["depth"] = np.ma.filled(pixels["depth"][key], 0)

    strongest = 0.0
    if "boundaries" in pixels:
        known = np.isfinite(pixels["boundaries"]) & (True if usable is None else usable)
        strongest = float(np.max(np.asarray(pixels["boundaries"]), initial=0, where=known))
    pieces = 1 if usable is None else ndimage.label(usable)[1]
    return Survey(count, pieces, strongest, patches)


def mosaic(surveys: Sequence[Survey]) -> Pixels:
    """One small image that stands for the whole, each tile by its usable pixels."""
    seen = [survey for survey in surveys if survey.usable]
    usable = np.array([survey.usable for survey in seen], float)
    drawn = len(seen[0].patches["image"]) - 1
    wanted = min(MOSAIC_PATCHES, drawn * usable.sum() / usable.max())
    shares = np.diff(np.rint(np.cumsum(usable) * wanted / usable.sum()), prepend=0).astype(int)
    rows = [np.arange(min(share, drawn)) for share in shares]
    # A few rare pixels cannot move a robust range, but they give one to a flat background.
    varied = [i for i, survey in enumerate(seen) if _is_varied(survey.patches)]
    for i in varied[:: max(1, math.ceil(len(varied) * 256 / wanted))]:
        rows[i] = np.append(rows[i], drawn)
    return {
        name: np.concatenate(
            [patch for s, taken in zip(seen, rows, strict=True) for patch in s.patches[name][taken]]
        )
        for name in seen[0].patches
    }


def content(call: Call, pixels: Pixels, count: int) -> float:
    """A tile's area on IMSLIC's manifold."""
    options = call.shared("scaling", "compactness", "spacing", "channel_axis", "workers")
    arrays = {name: pixels[name] for name in ("mask", "depth") if name in pixels}
    return float(content_density(pixels["image"], count, **arrays, **options).sum())


def share_out(total: int, weights: Array, least: Array, most: Array) -> Array:
    """Whole numbers that add up to `total`, in proportion to `weights` as far as bounds allow."""
    low, high = 0.0, float((most[weights > 0] / weights[weights > 0]).max()) * 2
    for _ in range(100):
        rate = (low + high) / 2
        if np.clip(rate * weights, least, most).sum() <= total:
            low = rate
        else:
            high = rate
    exact = np.clip(low * weights, least, most)
    shares = exact.astype(np.int64)
    remainders = np.where(shares < most, exact - shares, -1)
    shares[np.argsort(-remainders, kind="stable")[: total - shares.sum()]] += 1
    return shares


def _rare_pixel(image: Array, usable: Array | None, picks: Array) -> int:
    """A pixel that differs in a channel in which all the picks are alike, if there is one."""
    sample = image[np.unravel_index(picks, image.shape[:-1])]
    for channel in np.flatnonzero((sample == sample[0]).all(axis=0)):
        differs = image[..., channel] != sample[0, channel]
        differs = differs if usable is None else differs & usable
        if differs.any():
            return int(differs.argmax())
    return int(picks[(sample != sample[0]).any(axis=1).argmax()])


def _is_varied(patches: Pixels) -> bool:
    return bool((patches["image"][-1, 0, 0] != patches["image"][0, 0, 0]).any())
