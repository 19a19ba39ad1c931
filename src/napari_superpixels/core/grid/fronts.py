"""Labels that spread from face to face, cheapest path first (Dial's algorithm).

A step costs the change in the straight distance from its own object. So the cost of a path is the
Euclidean distance, although paths keep to the axes; and since a pixel is only ever reached through
a face of its own label, no label falls into pieces.

In an image a step also pays a toll where the pixel differs, in the same direction, both from its
surroundings and from what the path has lately passed. A membrane does, dark or bright, and so does
the far side of an edge. Cytoplasm that fades does only the second, and the flank of a membrane only
the first.
"""

import math
from typing import NamedTuple

import numpy as np

from ..typing import Array, Scalar
from .jit import inline, kernel
from .layout import Grid
from .nearest import nearest_pixels
from .pixels import place

_BUCKETS = 1 << 17  # a ring, which no step goes round
_MOST_STEP = _BUCKETS - 1
_EVEN_UNITS, _IMAGE_UNITS = 256.0, 16.0  # the cost of a unit of length; tolls need room
# Of its length, the least that a step costs, or going round an object would be free. From every
# pixel one step leads towards the object more steeply than this, so straight reaches stay exact.
_LEAST_SHARE = 0.25
_CONTRAST = 0.6  # where features differ by this much, the toll equals the step's length
_ALONG = 0.15  # the share of the toll for a path that is on a membrane already, and runs along it
_MEMORY = 9.0  # the length over which a path forgets what it has passed
_HALO = 3.0  # an object's own edge is no border: from the pixel beside it, tolls rise up to here

_CLOSED, _OPEN, _WAITING = 0, 1, 2
# One record a pixel, as the search jumps about the image and would miss the cache for each array.
# Unsigned indices spare numba its test for negative ones.
_NODE = np.dtype(
    [
        ("label", np.int64),  # of the nearest object; once reached, of the one that reached it
        ("source", np.uint32),  # that object's nearest pixel
        ("square", np.float32),  # of the distance to that
        ("parent", np.uint32),  # the neighbour that made the cheapest offer
        ("bucket", np.int32),  # that offer's cost, round the ring
        ("before", np.uint32),  # a bucket is a linked list; pixel 0, in the border, ends them all
        ("after", np.uint32),
    ]
)


class _Search(NamedTuple):
    states: Array
    nodes: Array
    heads: Array  # the first pixel of each bucket
    image: Array  # a pixel's features, once it is reached, are their running mean along the path
    faces: Array  # offsets along x, y and z
    sides: Array  # in that order too
    row: int
    plane: int
    units: float
    most_square: float


def spread_labels(
    grid: Grid, labels: Array, free: Array, sides: Array, reach: float, image: Array | None
) -> None:
    """Spread flat int64 `labels` over the `free` pixels, in place.

    `sides` are those of a pixel along z, y and x, the least being 1. No pixel gets a label from
    further than `reach`. `image` is (pixels, 2, features), and is overwritten: the features, and
    how far they lie above the mean of their surroundings.
    """
    squares, sources = nearest_pixels((labels[: grid.end] != 0).reshape(grid.padded), sides, reach)
    tolled = np.zeros((grid.end, 2, 0), np.float32) if image is None else image
    search = _Search(
        states=(free[: grid.end] & np.isfinite(squares.ravel())).view(np.uint8),
        nodes=np.empty(grid.end, _NODE),
        heads=np.zeros(_BUCKETS, np.uint32),
        image=tolled,
        faces=grid.faces,
        sides=sides[::-1].copy(),
        row=grid.row,
        plane=grid.plane,
        units=_EVEN_UNITS if image is None else _IMAGE_UNITS,
        most_square=reach**2,
    )
    # A way round the mask counts against the reach, or it could lead arbitrarily far.
    dearest = (reach + 1) * search.units if image is None else math.inf
    _spread(search, squares.ravel(), sources.ravel(), dearest, labels)


@kernel
def _spread(search: _Search, squares: Array, sources: Array, dearest: float, labels: Array) -> None:
    nodes, waiting, cost = search.nodes, 0, 0
    for p in range(len(nodes)):
        if search.states[p] == _OPEN or labels[p]:
            node = nodes[p]
            node["label"], node["source"], node["square"] = (
                labels[sources[p]],
                sources[p],
                squares[p],
            )
    for p in range(len(nodes)):
        if labels[p]:
            waiting += _offer(search, p, 0)
    while waiting and cost <= dearest:
        bucket = cost & _MOST_STEP
        pixel = search.heads[bucket]
        if pixel == 0:
            cost += 1
            continue
        _unlink(search, pixel)
        _accept(search, pixel)
        labels[pixel] = nodes[pixel]["label"]
        waiting += _offer(search, pixel, bucket) - 1


@inline
def _accept(search: _Search, p: int) -> None:
    """Give p the label of its cheapest offer, and carry that path on."""
    node, image = search.nodes[p], search.image
    parent = node["parent"]
    node["square"], node["source"] = _source(search, parent, p)
    node["label"], search.states[p] = search.nodes[parent]["label"], _CLOSED
    if image.shape[2]:
        offset = max(p, parent) - min(p, parent)
        axis = 0 if offset == 1 else 1 if offset == search.row else 2
        kept = _past_halo(search.nodes[parent]["square"]) * _MEMORY / (_MEMORY + search.sides[axis])
        for feature in range(image.shape[2]):
            image[p, 0, feature] += kept * (image[parent, 0, feature] - image[p, 0, feature])


@inline
def _offer(search: _Search, p: int, now: int) -> int:
    """Offer p's label to its neighbours. Returns how many more pixels then wait."""
    states, nodes, heads, added = search.states, search.nodes, search.heads, 0
    distance = int(math.sqrt(nodes[p]["square"]) * search.units)
    weight = _past_halo(nodes[p]["square"]) / _CONTRAST**2
    for side in range(2 * len(search.faces)):
        axis = side >> 1
        q: Scalar = np.uint32(p + search.faces[axis] if side & 1 else p - search.faces[axis])
        if states[q] == _CLOSED:
            continue
        square, _ = _source(search, p, q)
        if square > search.most_square:
            continue
        length, node = search.sides[axis] * search.units, nodes[q]
        further = max(abs(int(math.sqrt(square) * search.units) - distance), _LEAST_SHARE * length)
        step = int(min(further + length * weight * _toll(search.image, p, q), _MOST_STEP))
        if states[q] == _OPEN:
            states[q] = _WAITING
            added += 1
        elif step < (int(node["bucket"]) - now) & _MOST_STEP:
            _unlink(search, q)
        else:
            continue
        bucket = (now + step) & _MOST_STEP
        node["parent"], node["bucket"], node["before"], node["after"] = p, bucket, 0, heads[bucket]
        nodes[heads[bucket]]["before"] = q
        heads[bucket] = q
    return added


@inline
def _toll(image: Array, p: int, q: int) -> float:
    toll = 0.0
    for feature in range(image.shape[2]):
        change, detail = image[q, 0, feature] - image[p, 0, feature], image[q, 1, feature]
        toll += max(change * detail, 0.0) + _ALONG * detail * detail
    return toll


@inline
def _past_halo(square: float) -> float:
    """From 0 to 1: how far the image counts, at this squared distance from the object."""
    return min(max((math.sqrt(square) - 1) / (_HALO - 1), 0.0), 1.0)


@inline
def _unlink(search: _Search, p: int) -> None:
    node = search.nodes[p]
    search.nodes[node["after"]]["before"] = node["before"]
    if node["before"]:
        search.nodes[node["before"]]["after"] = node["after"]
    else:
        search.heads[node["bucket"]] = node["after"]


@inline
def _source(search: _Search, p: int, q: int) -> tuple[Scalar, Scalar]:
    """The squared distance from q to the object that has reached its neighbour p, and its pixel.

    Where another object is nearer to q, p's source stands in, which may be a little too far.
    """
    if search.nodes[q]["label"] == search.nodes[p]["label"]:
        return search.nodes[q]["square"], search.nodes[q]["source"]
    source = search.nodes[p]["source"]
    z, y, x = place(q, search.plane, search.row)
    its_z, its_y, its_x = place(source, search.plane, search.row)
    along_x, along_y, along_z = search.sides[0], search.sides[1], search.sides[2]
    square = (along_z * (z - its_z)) ** 2 + (along_y * (y - its_y)) ** 2
    return np.float32(square + (along_x * (x - its_x)) ** 2), source
