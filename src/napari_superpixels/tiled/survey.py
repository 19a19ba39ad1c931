"""A first look at each tile: its usable pixels, its content, and patches for the scaling."""

import math
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core import content_density
from ..core.grid.pool import Pool
from ..core.image.boundaries import (
    BoundarySample,
    BoundaryScale,
    fit_boundary_scale,
    known_values,
    sample_boundaries,
)
from ..core.image.scene import raw_scene
from ..core.image.source import open_source
from ..core.typing import Array
from .checkpoint import Entry
from .inputs import Call, Pixels, usable_pixels
from .joining import find_pieces

MOSAIC_PATCHES = 2048
LEAST_PATCHES = 64  # from a tile: it may be the only one inside the mask
_PATCH = (4, 32)
_PATCHED = ("image", "mask", "depth")
_SAMPLED = [f"boundaries_{name}" for name in BoundarySample._fields]
_BAND = 1.25  # regions high
_ONE_BAND_IN = 4
_FEWEST_BANDS = 8
_MOST_MISFIT = 0.25  # of the contrast


class Gauge(NamedTuple):
    """All that a tile's content depends on, beside its pixels."""

    call: Call  # with a scaling
    size: float  # of an average region, in pixels
    pitch: float
    row_step: float  # from one row to the next, in the units of the pitch


def look(pixels: Pixels, number: int, n_patches: int, gauge: Gauge | None) -> Entry:
    """A tile's pieces, checksums, boundary sample, content if there is a gauge, and patches.

    The patches are stacked along a first axis; all but the last are placed at random.
    """
    usable = usable_pixels(pixels)
    image = np.ma.getdata(pixels["image"])
    shape = image.shape[:-1]
    found = find_pieces(usable, shape)
    found["checksums"] = np.array(
        [zlib.crc32(np.ascontiguousarray(x).data) for x in pixels.values()]
    )
    if not (count := int(found["sizes"].sum())):
        return found
    picks = np.random.default_rng(number).integers(count, size=n_patches)
    picks = picks if usable is None else np.flatnonzero(usable)[picks]
    picks = np.append(picks, _rare_pixel(image, usable, picks))

    *slices, y, x = (at[:, None, None] for at in np.unravel_index(picks, shape))
    y, x = y + np.arange(_PATCH[0])[:, None], x + np.arange(_PATCH[1])
    key = (*slices, np.minimum(y, shape[-2] - 1), np.minimum(x, shape[-1] - 1))
    inside = (y < shape[-2]) & (x < shape[-1])
    found |= {"image": image[key], "mask": inside if usable is None else inside & usable[key]}
    if "depth" in pixels:
        found["depth"] = np.ma.filled(pixels["depth"][key], 0)
    if "boundaries" in pixels:
        source = open_source(pixels["image"], -1, usable, pixels.get("depth"))
        values = known_values(source.aligned("boundaries", pixels["boundaries"]), source.usable)
        if sample := sample_boundaries(values, source):
            found |= dict(zip(_SAMPLED, sample, strict=True))
    return found if gauge is None else found | content(pixels, gauge, count)


def boundary_scale(looks: Sequence[Entry]) -> BoundaryScale | None:
    """One scale for the boundary map in all tiles, or None if they have none."""
    sampled = [entry for entry in looks if _SAMPLED[0] in entry]
    samples = [BoundarySample(*(entry[name] for name in _SAMPLED)) for entry in sampled]
    return fit_boundary_scale(samples) if samples else None


def mosaic(looks: Sequence[Entry]) -> Pixels:
    """One small image that stands for the whole, each tile by its usable pixels."""
    sampled = [entry for entry in looks if "image" in entry]
    usable = np.array([entry["sizes"].sum() for entry in sampled], float)
    drawn = len(sampled[0]["image"]) - 1
    wanted = min(MOSAIC_PATCHES, drawn * usable.sum() / usable.max())
    shares = np.diff(np.rint(np.cumsum(usable) * wanted / usable.sum()), prepend=0).astype(int)
    rows = [np.arange(min(share, drawn)) for share in shares]
    # A few rare pixels cannot move a robust range, but they give one to a flat background.
    varied = [i for i, entry in enumerate(sampled) if _is_varied(entry)]
    for i in varied[:: max(1, math.ceil(len(varied) * 256 / wanted))]:
        rows[i] = np.append(rows[i], drawn)
    return {
        name: np.concatenate(
            [
                patch
                for entry, taken in zip(sampled, rows, strict=True)
                for patch in entry[name][taken]
            ]
        )
        for name in _PATCHED
        if name in sampled[0]
    }


def content(pixels: Pixels, gauge: Gauge, usable: int) -> Entry:
    """A tile's area on IMSLIC's manifold. In one of many regions, some bands stand for all."""
    options = gauge.call.shared("scaling", "compactness", "spacing", "channel_axis", "workers")
    *_, height, _, _ = pixels["image"].shape
    rows = math.ceil(_BAND * gauge.pitch / gauge.row_step)
    period = rows * _ONE_BAND_IN
    bands: list[slice] = [slice(None)]
    if height >= _FEWEST_BANDS * period and usable * 2 > math.prod(pixels["image"].shape[:-1]):
        bands = [slice(y, y + rows) for y in range((period - rows) // 2, height - rows, period)]
    area, counted = 0.0, 0
    for band in bands:
        key = (*[slice(None)] * (pixels["image"].ndim - 3), band)
        part = {name: pixels[name][key] for name in _PATCHED if name in pixels}
        inside = usable if len(bands) == 1 else _count_usable(part)
        count = max(round(inside / gauge.size), 1)
        area += float(content_density(part.pop("image"), count, **part, **options).sum())
        counted += inside
    return {"content": np.array(area * usable / counted if counted else usable, float)}


def are_alike(one: Gauge, other: Gauge, patches: Pixels) -> bool:
    """Whether two gauges see about the same contrast across a region, all over these patches."""
    source = open_source(patches["image"], -1, patches["mask"], patches.get("depth"))
    contrasts = []
    for gauge in (one, other):
        scene = raw_scene(source, Pool(1), gauge.call.options["scaling"])
        rises = np.linalg.norm(scene.features[:, 4:] - scene.features[:, :-4], axis=0)
        contrasts.append(gauge.pitch * rises[scene.usable[4:] & scene.usable[:-4]])
    return bool(np.abs(contrasts[0] - contrasts[1]).sum() <= _MOST_MISFIT * contrasts[1].sum())


def _count_usable(pixels: Pixels) -> int:
    usable = usable_pixels(pixels)
    return math.prod(pixels["image"].shape[:-1]) if usable is None else int(usable.sum())


def _rare_pixel(image: Array, usable: Array | None, picks: Array) -> int:
    """A pixel that differs in a channel in which all the picks are alike, if there is one."""
    sample = image[np.unravel_index(picks, image.shape[:-1])]
    for channel in np.flatnonzero((sample == sample[0]).all(axis=0)):
        differs = image[..., channel] != sample[0, channel]
        differs = differs if usable is None else differs & usable
        if differs.any():
            return int(differs.argmax())
    return int(picks[(sample != sample[0]).any(axis=1).argmax()])


def _is_varied(patches: Entry) -> bool:
    return bool((patches["image"][-1, 0, 0] != patches["image"][0, 0, 0]).any())
