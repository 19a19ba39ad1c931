"""Pixels to rings, and rings to pixels.

An outline along pixel edges is fixed by its corners alone: along a row or a column of the lattice,
a label's corners pair off into edges. So corners can be gathered tile by tile, and joined later.
"""

import math

from ...core.grid.jit import kernel
from ...core.typing import Array

# Where a corner's two edges go; and whether, with the label on the right, the level one leaves it.
EAST, SOUTH, LEAVES_LEVEL = 1, 2, 4


@kernel
def find_corners(pixels: Array, corners: Array) -> int:
    """Count the corners between the pixels, and fill `corners` with label, y, x and kind.

    Pixels that touch only at a point get a corner each. Rows that do not fit are only counted.
    """
    count = 0
    for y in range(pixels.shape[0] - 1):
        for x in range(pixels.shape[1] - 1):
            a, b, c, d = pixels[y, x], pixels[y, x + 1], pixels[y + 1, x], pixels[y + 1, x + 1]
            if (a == b and c == d) or (a == c and b == d):
                continue
            for kind in range(4):
                row, column = kind >> 1, kind & 1
                here, facing = pixels[y + row, x + column], pixels[y + 1 - row, x + 1 - column]
                beside, over = pixels[y + row, x + 1 - column], pixels[y + 1 - row, x + column]
                convex = here != beside and here != over
                concave = here != facing and beside == facing and over == facing
                for turn in range(2):
                    label = facing if turn else here
                    if label != 0 and (concave if turn else convex):
                        if count < len(corners):
                            level = LEAVES_LEVEL if (row == column) != (turn == 1) else 0
                            corners[count, 0], corners[count, 1] = label, y
                            corners[count, 2], corners[count, 3] = x, kind + level
                        count += 1
    return count


@kernel
def follow_rings(following: Array, place: Array, ring_of: Array, rank: Array, work: Array) -> int:
    """Give each corner its ring and its rank in it, and count the rings. `ring_of` starts at -1.

    A walk that comes to a `place` again is cut there, since a valid ring never touches itself.
    """
    stack, depth_at = work[0], work[1]
    depth_at[:] = -1
    rings = 0
    for first in range(len(following)):
        if ring_of[first] >= 0:
            continue
        corner, depth = first, 0
        while True:
            earlier = depth_at[place[corner]]
            if earlier >= 0:
                for i in range(earlier, depth):
                    ring_of[stack[i]], rank[stack[i]] = rings, i - earlier
                    depth_at[place[stack[i]]] = -1
                rings += 1
                depth = earlier
                if corner == first:
                    break
            stack[depth], depth_at[place[corner]] = corner, depth
            depth += 1
            corner = following[corner]
    return rings


@kernel
def find_shells(x: Array, kind: Array, ring_of: Array, shell_of: Array, above: Array) -> None:
    """The outer ring around each ring, from corners in reading order. `shell_of` starts at -1.

    A ring's first edge is its top. Over a hole's top lie the label's pixels, up to an edge of the
    same piece, which `above` remembers for each column.
    """
    for west in range(0, len(x), 2):
        is_top = kind[west] & LEAVES_LEVEL
        ring = ring_of[west if is_top else west + 1]
        if shell_of[ring] < 0:
            shell_of[ring] = ring if is_top else above[x[west]]
        if is_top:
            above[x[west] : x[west + 1]] = shell_of[ring]


@kernel
def fill_edges(
    edges: Array, spans: Array, boxes: Array, top: int, left: int, flips: Array, out: Array
) -> None:
    """Paint polygons by the even-odd rule into `out`, whose first pixel is at `top`, `left`.

    A row of `spans` has a polygon's range of `edges` and its value; one of `boxes`, its pixels in
    `out`. A centre on the outline is inside at the right and the bottom, as in ImageJ.
    """
    for i in range(len(spans)):
        y0, x0, y1, x1 = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
        flips[y0:y1, x0 : x1 + 1] = 0
        for edge in range(spans[i, 0], spans[i, 1]):
            xa, ya, xb, yb = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
            start = max(math.floor(min(ya, yb) + 0.5) - top, y0)
            for y in range(start, min(math.floor(max(ya, yb) + 0.5) - top, y1)):
                crossing = xa + (y + top + 0.5 - ya) * (xb - xa) / (yb - ya)
                flips[y, min(max(math.floor(crossing + 0.5 + 1e-8) - left, x0), x1)] ^= 1
        for y in range(y0, y1):
            inside = 0
            for x in range(x0, x1):
                inside ^= flips[y, x]
                if inside:
                    out[y, x] = spans[i, 2]
