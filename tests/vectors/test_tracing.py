import tracemalloc
from collections import Counter

import numpy as np
import pytest

from napari_superpixels.files.lazy import LazyArray
from napari_superpixels.files.vectors import tracing


def slow_edges(labels):
    """Each side of a pixel with another label beyond it, with the pixel on its right."""
    edges, padded = Counter(), np.pad(labels, [(0, 0)] * (labels.ndim - 2) + [(1, 1)] * 2)
    for *plane, y, x in np.argwhere(labels).tolist():
        corners = [(x, y), (x + 1, y), (x + 1, y + 1), (x, y + 1)]
        for side, (dy, dx) in enumerate([(-1, 0), (0, 1), (1, 0), (0, -1)]):
            label = labels[*plane, y, x]
            if padded[*plane, y + 1 + dy, x + 1 + dx] != label:
                edges[*plane, label, corners[side], corners[(side + 1) % 4]] += 1
    return edges


def traced_edges(labels):
    edges, seen = Counter(), Counter()
    for found in tracing.trace(labels, lambda fraction: None):
        seen.update((found.plane, label) for label in found.labels)
        owners = found.labels.repeat(np.diff(found.label_starts))
        rings = np.split(found.points, found.ring_starts[1:-1])
        for label, ring in zip(owners, rings, strict=True):
            for start, stop in zip(ring, np.roll(ring, -1, axis=0), strict=True):
                step = np.sign(stop - start)
                for i in range(abs(stop - start).sum()):
                    ends = tuple(start + i * step), tuple(start + (i + 1) * step)
                    edges[*found.plane, label, *ends] += 1
    assert set(seen.values()) <= {1}
    return edges


@pytest.mark.parametrize("ids", [(0, 1), (0, 1, 2, 3), (-4, 2**40, 7, 7, 7), (0,), (5,)])
@pytest.mark.parametrize(
    ("shape", "chunks"),
    [
        ((1, 1), None),
        ((13, 17), None),
        ((8, 12), (4, 3)),
        ((3, 9, 7), (2, 5, 2)),
        ((2, 3, 5, 6), None),
    ],
)
def test_rings_are_the_pixel_edges_whatever_the_blocks(monkeypatch, ids, shape, chunks):
    labels = np.random.default_rng(0).choice(ids, shape)
    expected = slow_edges(labels)
    assert traced_edges(labels) == expected
    for name, value in {"_SIDE": 4, "_STRIP_PIXELS": 12, "_BATCH_CORNERS": 9}.items():
        monkeypatch.setattr(tracing, name, value)
    assert traced_edges(LazyArray(labels.__getitem__, shape, labels.dtype, chunks)) == expected


def test_memory_does_not_grow_with_the_image():
    def peak(side):
        def read(box):
            y, x = np.ogrid[box]
            return (y // 16 * side + x // 16 + 1).astype(np.int32)

        labels = LazyArray(read, (side, side), np.dtype(np.int32))
        tracemalloc.start()
        count = sum(len(found.labels) for found in tracing.trace(labels, lambda fraction: None))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert count == (side // 16) ** 2
        return most

    peak(16)  # loads the kernels
    assert peak(8192) < 1.5 * peak(4112)
