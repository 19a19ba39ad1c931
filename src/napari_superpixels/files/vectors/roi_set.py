"""Sets of ROIs for Fiji's ROI Manager."""

import re
import struct
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..class_colours import to_hex
from .roi_geometry import CLOSE, LINE_TO, MOVE_TO, roi_shapes
from .shapes import Shape

_LARGEST_INTEGER = 60_535  # of a plain ROI's coordinates; a composite one has 32-bit floats
_LARGEST_FLOAT = 2**24
_NUMBERED = re.compile(r"(.*?)(?:([\s_.#-]+)|(?<=\D))\(?(\d+)\)?")
_YELLOW = (255, 255, 0)  # how Fiji draws a ROI without a colour
_STORED_IN_1980 = b"\0\0\0\0\x21\0"  # an entry's method, time and date
_EMPTY_ZIP = b"PK\5\6" + bytes(18)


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
