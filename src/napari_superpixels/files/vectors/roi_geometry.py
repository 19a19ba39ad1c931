"""The area, line or points of one ImageJ ROI, as ImageJ itself takes them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from ...core.typing import Array
from .shapes import Shape

MOVE_TO, LINE_TO, QUADRATIC_TO, CUBIC_TO, CLOSE = range(5)  # the steps of a composite ROI

_FLATNESS = 0.01  # in pixels: how near ImageJ follows a curve
_HANDLE = 4 * (np.sqrt(2) - 1) / 3  # of the cubic that stands for a quarter circle


def roi_shapes(roi: Any) -> Iterator[tuple[Shape, str | None, int]]:
    """The ROI's shape; or, of points, one for each counter and stack position, with those."""
    from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE

    kind = roi.roitype
    if kind == ROI_TYPE.NOROI or roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        return
    if roi.multi_coordinates is not None:
        yield Shape([_path_rings(roi.multi_coordinates.tolist())]), None, 0
        return
    if kind in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        size = np.array([roi.right - roi.left, roi.bottom - roi.top])
        ring = _oval(size) if kind == ROI_TYPE.OVAL else _rectangle(size, roi.rounded_rect_arc_size)
        yield Shape([[ring + np.array([roi.left, roi.top])]]), None, 0
        return
    points = np.array(roi.coordinates(), float)
    if not len(points):
        return
    closed = kind in (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
    if roi.options & ROI_OPTIONS.SPLINE_FIT and len(points) > 2:
        points = _spline(points, closed)
    if closed:
        yield Shape([[points]]), None, 0
        return
    points += 0.5  # those of lines and points name pixels, and not their corners
    if kind != ROI_TYPE.POINT:
        yield Shape(lines=[points], width=roi.float_stroke_width or roi.stroke_width), None, 0
    elif roi.counters is None:
        yield Shape(lines=list(points[:, None])), None, 0
    else:
        marks = np.column_stack([roi.counters, roi.counter_positions])
        for counter, position in np.unique(marks, axis=0).tolist():
            dots = points[(marks == (counter, position)).all(axis=1), None]
            name = f"counter {counter}" if roi.counters.any() else None
            yield Shape(lines=list(dots)), name, position


def _oval(size: Array) -> Array:
    """A vertex on every row's centre line makes the pixels those of the true ellipse."""
    y = np.concatenate([[0], np.arange(size[1]) + 0.5, size[1:]])
    half = np.sqrt(1 - (2 * y / max(size[1], 1) - 1) ** 2)
    return np.column_stack(
        [np.append(1 + half, 1 - half[::-1]) * size[0] / 2, np.append(y, y[::-1])]
    )


def _rectangle(size: Array, corner_diameter: int) -> Array:
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)
    if corner_diameter <= 0:
        return corners * size
    radius, ring = np.minimum(corner_diameter, size) / 2, []
    for i, corner in enumerate(corners):
        back, on = ((corners[(i + way) % 4] - corner) * radius for way in (-1, 1))
        curve = corner * size + [back, back * (1 - _HANDLE), on * (1 - _HANDLE), on]
        ring += [curve[0].tolist(), *_flatten(curve)]
    return np.array(ring)


def _path_rings(path: list[float]) -> list[Array]:
    rings: list[list[list[float]]] = []
    at = 0
    while at < len(path):
        step = int(path[at])
        count = {MOVE_TO: 2, LINE_TO: 2, QUADRATIC_TO: 4, CUBIC_TO: 6, CLOSE: 0}.get(step)
        if count is None:
            raise ValueError(f"its path has a step of kind {step}")
        values, at = path[at + 1 : at + 1 + count], at + 1 + count
        if step == MOVE_TO:
            rings.append([values])
        elif step == LINE_TO:
            rings[-1].append(values)
        elif step != CLOSE:
            rings[-1] += _flatten(np.reshape(rings[-1][-1] + values, (-1, 2)))
    return [np.array(ring) for ring in rings]


def _flatten(curve: Array, halvings: int = 10) -> list[list[float]]:
    """A Bézier curve's points after the first, by halving it until it is flat."""
    chord, handles = curve[-1] - curve[0], curve[1:-1] - curve[0]
    along = (handles @ chord / (chord @ chord or 1)).clip(0, 1)
    if not halvings or not np.hypot(*(handles - along[:, None] * chord).T).max() >= _FLATNESS:
        return [curve[-1].tolist()]
    levels = [curve]
    while len(levels[-1]) > 1:
        levels.append((levels[-1][:-1] + levels[-1][1:]) / 2)
    halves = [level[0] for level in levels], [level[-1] for level in levels[::-1]]
    return [point for half in halves for point in _flatten(np.array(half), halvings - 1)]


def _spline(nodes: Array, closed: bool) -> Array:
    """A centripetal cubic spline, with a point for every two pixels and at least 100."""
    nodes = np.vstack([nodes, nodes[:1]]) if closed else nodes
    lengths = np.hypot(*np.diff(nodes, axis=0).T)
    knots = np.append(0, np.cumsum(np.sqrt(lengths).clip(0.001)))
    curve = scipy.interpolate.CubicSpline(knots, nodes, bc_type="periodic" if closed else "natural")
    return curve(np.linspace(0, knots[-1], int(np.clip(lengths.sum() / 2, 100, 10**6))))
