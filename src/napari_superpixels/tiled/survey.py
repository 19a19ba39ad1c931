"""A first look at each tile, which decides the scaling and how many regions each tile makes."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import TaskRef

from ..core import content_density, fit_scaling, ssgd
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
from ..core.methods.specks import is_speck, region_count
from ..core.progress import Progress, stage
from ..core.typing import Array
from ..files.atomic import StrPath
from .graph import NamedArrays, TaskGraph, run_folder
from .joining import find_pieces, island_sizes
from .layout import Index, Tiling, dimensions, extent
from .reading import MethodCall, Pixels, usable_pixels
from .running import gather

MOSAIC_PATCHES = 2048
LEAST_PATCHES = 64  # from a tile: it may be the only one inside the mask
_PATCH = (4, 32)
_PATCHED = ("image", "mask", "depth")
_SAMPLED = [f"boundaries_{name}" for name in BoundarySample._fields]
_BAND = 1.25  # regions high
_ONE_BAND_IN = 4
_FEWEST_BANDS = 8
_MOST_MISFIT = 0.25  # of the contrast

_FEWEST_ACROSS = 5  # regions to a tile; any larger are merged from cells
_CELLS_ACROSS = {2: 32, 3: 12}
_CELLS_PER_REGION = 8
_LEAST_CELL = 100  # pixels
_MOST_SLIVERS = 0.1  # for each region: so many may use up ids
_TILES_TO_A_PILOT = 16
_MOST_PILOTS = 8
_FITTED = ("convert2lab", "channel_weights", "depth_weight")


class ContentMeasure(NamedTuple):
    """All that a tile's content depends on, beside its pixels."""

    call: MethodCall  # with a scaling
    size: float  # of an average region, in pixels
    pitch: float
    row_step: float  # from one row to the next, in the units of the pitch


def survey_tile(
    pixels: Pixels, number: int, n_patches: int, measure: ContentMeasure | None
) -> NamedArrays:
    """A tile's pieces, checksums, boundary sample, content if there is a `measure`, and patches.

    The patches are stacked along a first axis; all but the last are placed at random.
    """
    usable = usable_pixels(pixels)
    image = np.ma.getdata(pixels["image"])
    shape = image.shape[:-1]
    found = find_pieces(usable, shape)
    checksums = [zlib.crc32(np.ascontiguousarray(array).data) for array in pixels.values()]
    found["checksums"] = np.array(checksums)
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
    return found if measure is None else found | content(pixels, measure, count)


def boundary_scale(surveys: Sequence[NamedArrays]) -> BoundaryScale | None:
    """One scale for the boundary map in all tiles, or None if they have none."""
    sampled = [entry for entry in surveys if _SAMPLED[0] in entry]
    samples = [BoundarySample(*(entry[name] for name in _SAMPLED)) for entry in sampled]
    return fit_boundary_scale(samples) if samples else None


def mosaic(surveys: Sequence[NamedArrays]) -> Pixels:
    """One small image that stands for the whole, each tile by its usable pixels."""
    sampled = [entry for entry in surveys if "image" in entry]
    usable = np.array([entry["sizes"].sum() for entry in sampled], float)
    drawn = len(sampled[0]["image"]) - 1
    wanted = min(MOSAIC_PATCHES, drawn * usable.sum() / usable.max())
    shares = np.diff(np.rint(np.cumsum(usable) * wanted / usable.sum()), prepend=0).astype(int)
    rows = [np.arange(min(share, drawn)) for share in shares]
    # A few rare pixels cannot move a robust range, but they give one to a flat background.
    varied = [i for i, entry in enumerate(sampled) if _is_varied(entry)]
    for i in varied[:: max(1, math.ceil(len(varied) * 256 / wanted))]:
        rows[i] = np.append(rows[i], drawn)
    patched = {}
    for name in (name for name in _PATCHED if name in sampled[0]):
        stacks = [entry[name][taken] for entry, taken in zip(sampled, rows, strict=True)]
        patched[name] = np.concatenate([patch for stack in stacks for patch in stack])
    return patched


def content(pixels: Pixels, measure: ContentMeasure, usable: int) -> NamedArrays:
    """A tile's area on IMSLIC's manifold. In one of many regions, some bands stand for all."""
    options = measure.call.shared("scaling", "compactness", "spacing", "channel_axis", "workers")
    *_, height, _, _ = pixels["image"].shape
    rows = math.ceil(_BAND * measure.pitch / measure.row_step)
    period = rows * _ONE_BAND_IN
    bands: list[slice] = [slice(None)]
    if height >= _FEWEST_BANDS * period and usable * 2 > math.prod(pixels["image"].shape[:-1]):
        bands = [slice(y, y + rows) for y in range((period - rows) // 2, height - rows, period)]
    area, counted = 0.0, 0
    for band in bands:
        key = (*[slice(None)] * (pixels["image"].ndim - 3), band)
        part = {name: pixels[name][key] for name in _PATCHED if name in pixels}
        inside = usable if len(bands) == 1 else _count_usable(part)
        count = max(round(inside / measure.size), 1)
        area += float(content_density(part.pop("image"), count, **part, **options).sum())
        counted += inside
    return {"content": np.array(area * usable / counted if counted else usable, float)}


def are_alike(one: ContentMeasure, other: ContentMeasure, patches: Pixels) -> bool:
    """Whether two measures see about the same contrast across a region, all over these patches."""
    source = open_source(patches["image"], -1, patches["mask"], patches.get("depth"))
    contrasts = []
    for measure in (one, other):
        scene = raw_scene(source, Pool(1), measure.call.options["scaling"])
        rises = np.linalg.norm(scene.features[:, 4:] - scene.features[:, :-4], axis=0)
        contrasts.append(measure.pitch * rises[scene.usable[4:] & scene.usable[:-4]])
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


def _is_varied(patches: NamedArrays) -> bool:
    return bool((patches["image"][-1, 0, 0] != patches["image"][0, 0, 0]).any())


class Quotas(NamedTuple):
    """What the tiles are to make."""

    call: MethodCall  # with the scaling of the whole
    regions: Array  # for each tile
    usable: Array  # pixels in each tile
    total: int  # of regions in the result; if the tiles make more, they are merged


def find_quotas(
    graph: TaskGraph,
    tiles: dict[Index, TaskRef],
    tiling: Tiling,
    call: MethodCall,
    n_segments: int,
    checkpoint: StrPath | None,
    workers: int | None,
    report: Progress,
) -> Quotas | None:
    """Read every tile, as a rule once. None if no pixel is usable.

    A tile's share follows its content, which depends on the scaling, which depends on all tiles.
    So pilot tiles give a first scaling, and the content is measured again only if that was off.
    """
    boxes = tiling.boxes()
    numbers = {at: number for number, at in enumerate(boxes)}
    patches = max(LEAST_PATCHES, MOSAIC_PATCHES // len(tiles))
    by_content = call.method is not ssgd and call.options.get("init") != "grid"

    pilots = _pilot_tiles(tiling)
    tasks = [graph.add(survey_tile, tiles[at], numbers[at], 256, None) for at in pilots]
    surveys = gather(graph, tasks, stage(report, 0, 0.05), workers)
    whole = math.prod(tiling.shape) / sum(math.prod(extent(boxes[at])) for at in pilots)
    first = _content_measure(surveys, whole, tiling, call, n_segments) if by_content else None

    tasks = [graph.add(survey_tile, tiles[at], numbers[at], patches, first) for at in boxes]
    surveys = gather(graph, tasks, stage(report, 0.05, 0.9), workers)
    pixels = [
        (survey["checksums"], survey["sizes"]) for survey in surveys
    ]  # an edit starts a new run
    graph.folder = run_folder(checkpoint, _identity(call), n_segments, tiling.chunks, pixels)
    if (measure := _content_measure(surveys, 1, tiling, call, n_segments)) is None:
        return None
    usable = np.array([survey["sizes"].sum() for survey in surveys])
    weights = usable.astype(float)
    if by_content:
        busy = {at: number for at, number in numbers.items() if usable[number]}
        contents = [surveys[number] for number in busy.values()]
        if first is None or not are_alike(first, measure, mosaic(surveys)):
            tasks = [
                graph.keep(f"content-{number}", content, tiles[at], measure, usable[number])
                for at, number in busy.items()
            ]
            contents = gather(graph, tasks, stage(report, 0.9, 1), workers)
        weights[usable > 0] = [survey["content"] for survey in contents]

    islands = island_sizes(surveys, tiling)
    count = region_count(n_segments, islands)
    cells = _cells(tiling, usable.sum(), n_segments)
    regions = _regions([survey["sizes"] for survey in surveys], weights, islands, n_segments, cells)
    call = replace(measure.call, boundary_scale=boundary_scale(surveys))
    return Quotas(call, regions.reshape(tiling.counts), usable.reshape(tiling.counts), count)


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


def _pilot_tiles(tiling: Tiling) -> list[Index]:
    """Tiles from the middle row, which share their strips or planes if the file has such."""
    row = list(np.ndindex(tiling.counts[1:]))
    count = min(math.ceil(math.prod(tiling.counts) / _TILES_TO_A_PILOT), _MOST_PILOTS, len(row))
    picks = ((2 * i + 1) * len(row) // (2 * count) for i in range(count))
    return [(tiling.counts[0] // 2, *row[pick]) for pick in picks]


def _identity(call: MethodCall) -> tuple[Any, ...]:
    name = getattr(call.method, "__qualname__", type(call.method).__qualname__)
    return call.method.__module__, name, dict(call.options)


def _content_measure(
    surveys: list[NamedArrays], whole: float, tiling: Tiling, call: MethodCall, n_segments: int
) -> ContentMeasure | None:
    """What follows from some tiles, where the image is `whole` times as large as they are."""
    usable = whole * sum(int(survey["sizes"].sum()) for survey in surveys)
    if not usable:
        return None
    if call.options.get("scaling") is None:
        given: dict[str, Any] = call.shared(*_FITTED) | mosaic(surveys)
        scaling = fit_scaling(**given, channel_axis=-1)
        call = replace(call, options={**call.options, "scaling": scaling})
    size = max(usable / _cells(tiling, usable, n_segments), 1)
    return ContentMeasure(call, size, tiling.pitch(size), tiling.spacing[-2])


def _cells(tiling: Tiling, usable: float, n_segments: int) -> int:
    """`n_segments`, or more where regions would be too large for the tiles."""
    if tiling.narrowest() >= _FEWEST_ACROSS * tiling.pitch(usable / n_segments):
        return n_segments
    side = tiling.narrowest() / _CELLS_ACROSS[dimensions(tiling.shape)]
    cells = usable / max(tiling.pixels(side), _LEAST_CELL)
    return max(round(cells), _CELLS_PER_REGION * n_segments)


def _regions(
    pieces: list[Array], weights: Array, islands: Array, n_segments: int, cells: int
) -> Array:
    """Each tile's count: an id for each of its small pieces, and a share of the rest."""
    homes = np.repeat(np.arange(len(pieces)), [len(sizes) for sizes in pieces])
    sizes = np.concatenate(pieces)
    small = is_speck(cells, sizes)
    fixed, least = (np.bincount(homes[chosen], minlength=len(pieces)) for chosen in (small, ~small))
    most = np.bincount(homes[~small], sizes[~small], len(pieces)).astype(np.int64)

    total = region_count(n_segments, islands) + cells - n_segments
    slivers = int(small.sum() - is_speck(cells, islands).sum())  # cut off by the tiles
    if slivers > _MOST_SLIVERS * n_segments:
        total += slivers
    total = int(np.clip(total, len(sizes), sizes.sum()))
    rest = total - int(fixed.sum())
    if rest > most.sum():  # nearly every pixel is a region
        usable = np.bincount(homes, sizes, len(pieces)).astype(np.int64)
        return share_out(total, weights, fixed + least, usable)
    return fixed + share_out(rest, weights, least, most)
