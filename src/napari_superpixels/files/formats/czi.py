"""Reading Zeiss CZI, with pylibCZIrw, which joins the tiles of a mosaic."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw.czi import open_czi

from ..lazy import Slices
from ..raw import RawImage
from .reading import SeriesKey, choose_series, file_pixels, position_name, positions, read_planes

_DTYPES = {
    **dict.fromkeys(["Gray8", "Bgr24"], np.uint8),
    **dict.fromkeys(["Gray16", "Bgr48"], np.uint16),
    **dict.fromkeys(["Gray32Float", "Bgr96Float"], np.float32),
}
_DIMENSIONS = "Metadata/Information/Image/Dimensions"
_CHUNK_SIDE = 2048
_COARSEST_SIDE = 2048


def read(path: Path, series: SeriesKey, lazy: bool | None) -> RawImage:
    """One scene. So is each view, rotation or phase, and each channel of a colour camera."""
    with open_czi(str(path)) as czi:
        xml = ElementTree.fromstring(czi.raw_metadata)
        sizes = {a: n for a, (_, n) in czi.total_bounding_box.items() if n > 1 and a not in "YX"}
        kinds = czi.pixel_types
        scenes: Any = czi.scenes_bounding_rectangle_no_pyramid
        scenes = scenes or {None: czi.total_bounding_rectangle_no_pyramid}
    has_colour = any(kind.startswith("Bgr") for kind in kinds.values())
    axes = "".join(axis for axis in ("TZ" if has_colour else "TCZ") if axis in sizes)
    places = positions({axis: n for axis, n in sizes.items() if axis not in axes})
    found = [(scene, place) for scene in scenes for place in places]
    named = {e.get("Index"): e.get("Name") for e in xml.iterfind(f"{_DIMENSIONS}/S/Scenes/Scene")}
    given = [position_name(named.get(str(s)) or f"scene{s or 0}", place) for s, place in found]
    index, names = choose_series(given, series)
    scene, place = found[index]
    area = scenes[scene]
    pixel_types = [kinds[place["C"]]] if "C" in place else list(kinds.values())
    rgb = pixel_types[0].startswith("Bgr")
    dtype = np.result_type(*(_DTYPES[kind] for kind in pixel_types))
    colours = [3] if rgb else []

    def level(step: int, lazy: bool | None) -> Any:
        shape = [*(sizes[a] for a in axes), area.h // step, area.w // step, *colours]
        chunks = [*[1] * len(axes), _CHUNK_SIDE, _CHUNK_SIDE, *colours]
        where = {"scene": scene, "place": place, "corner": (area.y, area.x), "step": step}
        opener = partial(_open, axes=axes, dtype=dtype, **where)
        return file_pixels(path, opener, shape, dtype, chunks, lazy)

    step, all_axes = 1, axes + ("YXC" if rgb else "YX")
    raw = RawImage(level(step, lazy), all_axes, rgb=rgb, series=index, series_names=names)
    while max(area.h, area.w) > step * _COARSEST_SIDE and min(area.h, area.w) >= 2 * step:
        step *= 2
        raw.levels.append(level(step, lazy=True))
    if "C" in axes:
        raw.channel_names = _channel_names(xml)
    for i, axis in enumerate(raw.axes):
        metres = float(xml.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") or 0)
        if axis in "ZYX" and metres > 0:
            size = float(f"{metres * 1e6:.15g}")
            raw.lengths[i] = (size, "µm")
            raw.origins[i] = size * {"Y": area.y, "X": area.x}.get(axis, 0)
    if "T" in axes and (seconds := _time_step(xml)):
        raw.lengths[0] = (seconds, "s")
    return raw


def _channel_names(xml: ElementTree.Element) -> list[str | None]:
    """The names as acquired, or else as displayed. The two lists share only their order."""
    acquired = [x.get("Name") for x in xml.iterfind(f"{_DIMENSIONS}/Channels/Channel")]
    shown = [x.get("Name") for x in xml.iterfind("Metadata/DisplaySetting/Channels/Channel")]
    return [name or other for name, other in zip_longest(acquired, shown[: len(acquired) or None])]


def _time_step(xml: ElementTree.Element) -> float:
    """The stated seconds between frames, or else the mean from their times, or else 0."""
    increment = xml.findtext(f"{_DIMENSIONS}/T/Positions/Interval/Increment")
    times = xml.findtext(f"{_DIMENSIONS}/T/Positions/List/Offsets", "").split()
    mean = (float(times[-1]) - float(times[0])) / (len(times) - 1) if len(times) > 1 else 0
    return float(increment or 0) or mean


@contextmanager
def _open(path: Path, axes: str, dtype: np.dtype, **where: Any) -> Iterator[Any]:
    with open_czi(str(path)) as czi:
        yield partial(read_planes, partial(_read_plane, czi, axes, **where), len(axes), dtype)


def _read_plane(
    czi: Any,
    axes: str,
    indices: tuple[int, ...],
    box: Slices,
    *,
    scene: int | None,
    place: dict[str, int],
    corner: tuple[int, int],
    step: int,
) -> np.ndarray:
    y, x = (start + step * span.start for start, span in zip(corner, box, strict=False))
    height, width = (step * (span.stop - span.start) for span in box[:2])
    rgb = len(box) == 3
    block = czi.read(
        roi=(x, y, width, height),
        plane={**place, **dict(zip(axes, indices, strict=True))},
        scene=scene,
        zoom=1 / step,
        background_pixel=(float(rgb),) * 3,  # what was not scanned looks like bare glass
    )
    return block[..., ::-1][..., box[2]] if rgb else block[..., 0]
