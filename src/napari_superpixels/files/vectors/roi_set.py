"""Sets of ROIs for Fiji's ROI Manager, and each ROI's shape as ImageJ itself takes it."""

import re
import struct
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from ...core.typing import Array
from ..marks import to_hex
from .shapes import Shape

_LARGEST_INTEGER = 60_535  # of a plain ROI's coordinates; a composite one has 32-bit floats
_LARGEST_FLOAT = 2**24
_NUMBERED = re.compile(r"(.*?)(?:([\s_.#-]+)|(?<=\D))\(?(\d+)\)?")
_YELLOW = (255, 255, 0)  # how Fiji draws a ROI without a colour
_STORED_IN_1980 = b"\0\0\0\0\x21\0"  # an entry's method, time and date
_EMPTY_ZIP = b"PK\5\6" + bytes(18)

MOVE_TO, LINE_TO, QUADRATIC_TO, CUBIC_TO, CLOSE = range(5)  # the steps of a composite ROI

_FLATNESS = 0.01  # in pixels: how near ImageJ follows a curve
_HANDLE = 4 * (np.sqrt(2) - 1) / 3  # of the cubic that stands for a quarter circle


def write(path: Path, shapes: Iterable[Shape]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for shape in shapes:  # a bare ZipInfo has a fixed date, so equal labels give equal files
            archive.writestr(zipfile.ZipInfo(_entry_name(shape)), _roi_bytes(shape))


def is_own(excerpt: bytes) -> bool:
    """Whether the start and end of a file show that `write` wrote it.

    Its ROIs state their labels, and are neither compressed nor dated, as those that Fiji saves are.
    """
    is_plain = excerpt.startswith(b"PK\3\4") and excerpt[8:14] == _STORED_IN_1980
    return excerpt == _EMPTY_ZIP or (is_plain and "label: ".encode("utf-16-be") in excerpt)


def _entry_name(shape: Shape) -> str:
    """What the ROI Manager lists. It is a file's name too, so it has nothing of a path."""
    kind = re.sub(r"[^\w +]", "_", shape.class_name[:50]) + "-" if shape.class_name else ""
    plane = "".join(f"-{k}{i + 1}" for k, i in (("t", shape.t), ("z", shape.z)) if i is not None)
    return f"{kind}{shape.label}{plane}.roi"


def _roi_bytes(shape: Shape) -> bytes:
    import roifile

    rings = [ring for polygon in shape.polygons for ring in polygon]
    points = rings[0] if len(rings) == 1 else np.concatenate(rings)
    low, high = points.min(axis=0), points.max(axis=0)
    (left, top), (right, bottom) = low.tolist(), high.tolist()
    if max(right, bottom, -left, -top) > _LARGEST_FLOAT:
        raise ValueError(f"a ROI cannot lie beyond {_LARGEST_FLOAT:,} pixels; write .geojson")
    roi = roifile.ImagejRoi(
        version=228, left=int(left), top=int(top), right=int(right), bottom=int(bottom)
    )
    small = min(left, top) >= 0 and max(right, bottom, len(points)) <= _LARGEST_INTEGER
    if len(rings) == 1 and points.dtype.kind == "i" and small:
        roi.roitype = roifile.ROI_TYPE.TRACED
        roi.integer_coordinates, roi.n_coordinates = points - low, len(points)
    else:
        steps = np.column_stack([np.full(len(points), LINE_TO), points]).astype(np.float32)
        ends = np.cumsum([len(ring) for ring in rings])
        steps[[0, *ends[:-1]], 0] = MOVE_TO
        roi.roitype = roifile.ROI_TYPE.RECT
        roi.multi_coordinates = path = np.insert(steps.ravel(), 3 * ends, CLOSE)
        roi.shape_roi_size = len(path)
    roi.name, roi.props = str(shape.label), f"label: {shape.label}\n"
    if shape.class_name and shape.colour:
        # roifile would count an emoji as one of ImageJ's characters, and cut the name short.
        roi.name = re.sub("[^\0-\ud7ff\ue000-\uffff]", "?", f"{shape.class_name}-{shape.label}")
        roi.stroke_color = bytes([255, *shape.colour])
    if shape.t is not None and shape.z is not None:
        roi.t_position, roi.z_position = shape.t + 1, shape.z + 1
    elif shape.t is not None or shape.z is not None:
        # Fiji finds the plane by this, whether it calls the stack's planes slices or frames.
        roi.position = (shape.t or shape.z or 0) + 1
    return roi.tobytes()


def read(entries: Iterable[tuple[Path, bytes]], frames: int, slices: int) -> list[Shape]:
    """The shapes of these named ROIs, on an image with this many frames and slices."""
    import roifile

    shapes, groups, names = [], [], []
    for entry, data in entries:
        try:
            roi: Any = roifile.ImagejRoi.frombytes(data)
            pieces = list(roi_shapes(roi))
        except (ValueError, TypeError, IndexError, struct.error) as error:
            raise ValueError(f"{entry} is damaged, or not a ROI ({error})") from None
        name = roi.name or entry.stem
        label = re.search(r"^label: (-?\d{1,18})$", roi.props, re.MULTILINE)
        paint = roi.stroke_color if any(roi.stroke_color) else roi.fill_color
        colour = tuple(paint[1:]) if any(paint) else None
        for shape, counter, position in pieces:
            t, z = _plane(roi, name, position, frames, slices)
            shapes.append(shape._replace(t=t, z=z, label=label and int(label[1]), colour=colour))
            groups.append(f"group {roi.group}" if roi.group else counter)
            names.append(name)
    classes = _classes(shapes, groups, names)
    return [
        shape._replace(class_name=kind, region=kind if group else _region(name) or kind)
        for shape, kind, group, name in zip(shapes, classes, groups, names, strict=True)
    ]


def _region(name: str) -> str | None:
    """A ROI's name, less the "-2" that Fiji adds to a name in use. CA1 and CA3 stay apart."""
    return re.sub(r"(-\d+)+$", "", name.strip()) if any(map(str.isalpha, name)) else None


def _plane(
    roi: Any, name: str, position: int, frames: int, slices: int
) -> tuple[int | None, int | None]:
    if not position and (roi.c_position or roi.z_position or roi.t_position):
        t, z = (i - 1 if i > 0 else None for i in (roi.t_position, roi.z_position))
        return t, z
    # The ROI Manager's own names are slice-y-x, and it goes by them if there is no position.
    named = re.fullmatch(r"(\d{4,6})-\d{4,6}-\d{4,6}(-\d+)*", name)
    position = position or max(roi.position, 0) or (int(named[1]) if named else 0)
    if not position or frames * slices == 1:  # where it can only count channels
        return None, None
    return divmod(position - 1, slices) if frames > 1 else (None, position - 1)


def _classes(
    shapes: list[Shape], groups: list[str | None], names: list[str]
) -> Sequence[str | None]:
    """Each ROI's class: by group, name or colour, whichever first tells two classes apart."""
    stems = _stems(names)
    stems_of: dict[str | None, set[str | None]] = {}
    for i, (shape, name) in enumerate(zip(shapes, names, strict=True)):
        if shape.label is not None and name.endswith(f"-{shape.label}"):  # as we write them
            stems[i] = name.removesuffix(f"-{shape.label}")
        stems_of.setdefault(groups[i], set()).add(stems[i])
    # A group's name stays in Fiji's settings, but its ROIs may bear it.
    titles = {group: stems.pop() for group, stems in stems_of.items() if group and len(stems) == 1}
    if len({*titles.values()} - {None}) == len(stems_of.keys() - {None}):
        groups = [titles.get(group) if group else None for group in groups]
    colours = [to_hex(shape.colour or _YELLOW) for shape in shapes]
    are_exported = all(shape.label is not None for shape in shapes) and any(stems)
    ways: list[Sequence[str | None]] = [groups, stems] if are_exported else [groups, stems, colours]
    best = next((way for way in ways if len({*way} - {None}) > 1), None)
    return best or (groups if any(groups) else stems)


def _stems(names: list[str]) -> list[str | None]:
    """The names without their running numbers; None for those that are only numbers."""
    parts = [_NUMBERED.fullmatch(name.strip()) for name in names]
    # Digits that touch the word run only if they start from 1: cell1 and cell2, not CD3 and CD8.
    counted = {part[1] for part in parts if part and int(part[3]) <= 1}
    stems = [
        part[1] if part and (part[2] or part[1] in counted) else name.strip()
        for name, part in zip(names, parts, strict=True)
    ]
    return [stem if any(map(str.isalpha, stem)) else None for stem in stems]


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
