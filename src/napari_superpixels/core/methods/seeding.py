"""First centres: distinct usable pixels, with at least one on each island of the mask."""

from functools import partial
from typing import Any

import numpy as np

from ..grid import scratch
from ..grid.centres import mean_positions, move_anchors
from ..grid.jit import inline, kernel
from ..grid.members import find_members
from ..grid.pool import spans
from ..image.scene import ONE_ISLAND, Scene
from ..image.source import Source
from ..typing import Array

_PIXELS_FOR_A_CUT = 16  # a cut takes about as long as this many pixels' work


def check_seeds(seeds: Any, source: Source) -> Array:
    """The caller's seeds as flat indices."""
    points, ndim = np.asarray(seeds), len(source.shape)
    if points.dtype.kind not in "iuf" or points.shape[1:] != (ndim,) or not len(points):
        raise ValueError(
            f"seeds must be an (n, {ndim}) array of pixel coordinates with n of 1 or more, "
            f"not {points.dtype} of shape {points.shape}"
        )

    def refuse(wrong: Array, fault: str) -> None:
        if wrong.any():
            index = int(wrong.argmax())
            raise ValueError(f"seeds[{index}] = {points[index].tolist()} {fault}: move or drop it")

    nearest = np.floor(points + 0.5)
    inside = ((nearest >= 0) & (nearest < source.shape)).all(axis=1)
    refuse(~inside, f"is outside the image, whose shape is {source.shape}")
    pixels = source.to_pixels(nearest.astype(np.int64))
    if source.usable is not None:
        where = source.grid.coordinates(pixels) - source.grid.border
        refuse(~source.usable[tuple(where.T)], "is on a pixel that is masked out or not finite")
    refuse(~_firsts(pixels), "is on the same pixel as an earlier seed")
    return pixels


def stratified_seeds(scene: Scene, areas: Array, count: int) -> Array:
    """One seed in each of `count` boxes of equal area, found by cutting again and again."""
    grid = scene.grid
    area_table, pixel_table = scratch.empty((2, grid.size), np.float64)
    _sum_tables(areas[: grid.end], scene.usable, grid.plane, grid.row, area_table, pixel_table)
    boxes = np.zeros((count, 7), np.int64)
    z0, z1, y0, y1 = grid.whole
    boxes[0] = z0, y0, 1, z1, y1, grid.row - 1, count
    seeds = np.empty(count, np.int64)
    cut = partial(_cut_boxes, area_table, pixel_table, grid.strides, grid.spacing)

    def finish(first: int) -> None:
        rows = slice(first, first + int(boxes[first, 6]))
        cut(boxes[rows], 1)
        _centres(areas, grid.strides, boxes[rows], seeds[rows])

    # After the first few cuts, each box is a task of its own.
    cut(boxes, -(-count // len(spans(0, count, grid.size + _PIXELS_FOR_A_CUT * count))))
    scene.pool.map(finish, boxes[:, 6].nonzero()[0].tolist())
    return seeds


def grid_seeds(scene: Scene, count: int) -> Array:
    """Seeds as near to a regular grid as the count and the mask allow."""
    return stratified_seeds(scene, scene.usable.astype(np.float32), count)


def random_seeds(areas: Array, count: int, rng: np.random.Generator) -> Array:
    """Distinct pixels drawn in proportion to their areas (IMSLIC §5.1)."""
    # The least of exponential variates with these rates are a weighted draw without replacement.
    pixels = np.flatnonzero(areas)
    rings = rng.standard_exponential(len(pixels), np.float32) / areas[pixels]
    return np.sort(pixels[np.argpartition(rings, count - 1)[:count]])


def cover_islands(scene: Scene, seeds: Array) -> Array:
    """Move spare seeds, taken evenly from all over, to the islands that have none."""
    if scene.n_islands < 2 or not len(bare := islands_without(scene, seeds)):
        return seeds
    spare = np.flatnonzero(~_firsts(scene.islands[seeds]))
    moved = seeds.copy()
    evenly = (2 * np.arange(len(bare)) + 1) * len(spare) // (2 * len(bare))
    moved[spare[evenly]] = island_centres(scene, bare)
    return moved


def islands_without(scene: Scene, seeds: Array) -> Array:
    """The numbers of the islands that hold no seed."""
    if scene.n_islands < 2:
        return np.zeros(0, np.int64)
    return np.setdiff1d(np.arange(1, scene.n_islands + 1), scene.islands[seeds])


def island_centres(scene: Scene, islands: Array) -> Array:
    """The most central pixel of each of these islands."""
    if not len(islands):
        return islands
    members = find_members(scene.grid, scene.islands, scene.n_islands, scene.pool)
    means = mean_positions(
        scene.grid, scene.islands, scene.usable.astype(np.float32), scene.n_islands
    )
    anchors = members.starts[members.first[:-1]].astype(np.int64)
    return move_anchors(scene.grid, scene.islands, ONE_ISLAND, means, anchors)[0][islands - 1]


def _firsts(values: Array) -> Array:
    """Whether each value occurs here for the first time."""
    first = np.zeros(len(values), bool)
    first[np.unique(values, return_index=True)[1]] = True
    return first


@kernel
def _sum_tables(
    areas: Array, usable: Array, plane: int, row: int, area_table: Array, pixel_table: Array
) -> None:
    """Summed-area tables. The border supplies the zeros before the first row and column."""
    for start in range(0, len(areas), row):
        area, pixels = 0.0, 0
        for p in range(np.uint64(start), np.uint64(start + row)):
            area += areas[p]
            pixels += usable[p]
            area_table[p], pixel_table[p] = area, pixels
        if start % plane:
            _add_earlier(area_table, pixel_table, start, row)
    for start in range(plane, len(areas), plane):
        _add_earlier(area_table, pixel_table, start, plane)


@inline
def _add_earlier(area_table: Array, pixel_table: Array, start: int, length: int) -> None:
    areas, earlier_areas = area_table[start:], area_table[start - length :]
    pixels, earlier_pixels = pixel_table[start:], pixel_table[start - length :]
    for i in range(length):
        areas[i] += earlier_areas[i]
        pixels[i] += earlier_pixels[i]


@inline
def _box_sum(table: Array, strides: Array, box: Array) -> float:
    """The sum over a box, from a summed-area table."""
    top, bottom = (box[1] - 1) * strides[1], (box[4] - 1) * strides[1]
    left, right = box[2] - 1, box[5] - 1
    total = 0.0
    for side in range(2 if box[0] else 1):
        layer = ((box[0] if side else box[3]) - 1) * strides[0]
        lower = table[np.uint64(layer + bottom + right)] - table[np.uint64(layer + bottom + left)]
        upper = table[np.uint64(layer + top + right)] - table[np.uint64(layer + top + left)]
        total += upper - lower if side else lower - upper
    return total


@kernel
def _cut_boxes(
    area_table: Array, pixel_table: Array, strides: Array, spacing: Array, boxes: Array, most: int
) -> None:
    """Cut `boxes[0]` until no box is for more than `most` seeds.

    A row is (z0, y0, x0, z1, y1, x1, seeds). A box for n seeds owns its row and the next n - 1.
    """
    index = 0
    while index < len(boxes):
        box = boxes[index]
        count = box[6]
        if count <= most:
            index += count
            continue
        axis, longest, volume, axes = 0, 0.0, 1.0, 0
        for candidate in range(3):
            if box[candidate + 3] - box[candidate] > 1:
                extent = (box[candidate + 3] - box[candidate]) * spacing[candidate]
                volume, axes = volume * extent, axes + 1
                if extent > longest:
                    axis, longest = candidate, extent
        # Cutting between whole layers of cells, not in the middle, keeps the cells square.
        layers = 2
        if count > 2:
            cell = volume / count
            side = cell if axes == 1 else np.sqrt(cell) if axes == 2 else np.cbrt(cell)
            layers = min(max(int(longest / side + 0.5), 2), count)
        area, pixels = _box_sum(area_table, strides, box), _box_sum(pixel_table, strides, box)
        wanted = area * (count * (layers // 2) // layers) / count
        end = box[axis + 3]
        low, high, below, above = box[axis], end, 0.0, area
        while high - low > 1:
            box[axis + 3] = middle = (low + high) // 2
            before = _box_sum(area_table, strides, box)
            if before < wanted:
                low, below = middle, before
            else:
                high, above = middle, before
        take_low = high == end or (low > box[axis] and wanted - below < above - wanted)
        cut, before = (low, below) if take_low else (high, above)
        box[axis + 3] = cut
        room = _box_sum(pixel_table, strides, box)
        share = min(max(int(count * before / area + 0.5), 1), count - 1)
        share = int(min(max(share, count - (pixels - room)), room))
        if share < count:
            rest = boxes[index + share]
            for column in range(6):
                rest[column] = box[column]
            rest[axis], rest[axis + 3], rest[6] = cut, end, count - share
            if share:
                box[6] = share


@kernel
def _centres(areas: Array, strides: Array, boxes: Array, seeds: Array) -> None:
    """In each box, the usable pixel nearest the centre of its area."""
    for k in range(len(boxes)):
        z0, y0, x0 = boxes[k, 0], boxes[k, 1], boxes[k, 2]
        z1, y1, x1 = boxes[k, 3], boxes[k, 4], boxes[k, 5]
        total = mean_z = mean_y = mean_x = 0.0
        for z in range(z0, z1):
            for y in range(y0, y1):
                start = z * strides[0] + y * strides[1] + x0
                weight = moment = 0.0
                for i in range(x1 - x0):
                    area = areas[np.uint64(start + i)]
                    weight, moment = weight + area, moment + area * i
                total += weight
                mean_z, mean_y = mean_z + weight * z, mean_y + weight * y
                mean_x += moment + weight * x0
        mean_z, mean_y, mean_x = mean_z / total, mean_y / total, mean_x / total
        seeds[k] = int(mean_z + 0.5) * strides[0] + int(mean_y + 0.5) * strides[1]
        seeds[k] += int(mean_x + 0.5)
        if areas[seeds[k]] > 0:
            continue
        least = np.inf
        for z in range(z0, z1):
            for y in range(y0, y1):
                for x in range(x0, x1):
                    p = z * strides[0] + y * strides[1] + x
                    gap = (z - mean_z) ** 2 + (y - mean_y) ** 2 + (x - mean_x) ** 2
                    if areas[p] > 0 and gap < least:
                        least, seeds[k] = gap, p
