"""GeoJSON as QuPath reads and writes it."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...core.typing import Array
from ..marks import Colour
from ..migrations import is_unmarked_geojson
from ..record import KEY
from .shapes import Polygons, Shape

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_LABEL = re.compile(r"-?\d{1,18}")
_CREATOR = re.compile(rf'"creator"\s*:\s*"{KEY}"')


def write(path: Path, shapes: Iterable[Shape]) -> None:
    with path.open("w", encoding="ascii", newline="") as file:
        file.write(f'{{"type":"FeatureCollection","creator":"{KEY}","features":[')
        for number, shape in enumerate(shapes):
            file.write((",\n" if number else "\n") + _encode(_feature(shape)))
        file.write("\n]}\n")


def is_own(excerpt: bytes) -> bool:
    """Whether the start and end of a file show that `write` wrote it."""
    text = excerpt.decode("latin-1")
    return bool(_CREATOR.search(text)) or is_unmarked_geojson(text)


def _feature(shape: Shape) -> dict[str, Any]:
    feature = {"type": "Feature", "geometry": _geometry(shape.polygons, shape)}
    if shape.nucleus:
        feature["nucleusGeometry"] = _geometry(shape.nucleus, shape)
    kind = "detection" if shape.nucleus is None else "cell"
    # The label is the name too, which keeps all its digits on the way through QuPath.
    properties: dict[str, Any] = {"objectType": kind, "name": str(shape.label)}
    if shape.class_name:
        properties["classification"] = {"name": shape.class_name, "color": shape.colour}
    properties["measurements"] = {**(shape.measurements or {}), "label": shape.label}
    return {**feature, "properties": properties}


def _geometry(polygons: Polygons, shape: Shape) -> dict[str, Any]:
    """The polygons with closed rings, on the shape's plane."""
    parts = [[[*ring.tolist(), ring[0].tolist()] for ring in polygon] for polygon in polygons]
    geometry: dict[str, Any] = {"type": "MultiPolygon", "coordinates": parts}
    if len(parts) == 1:
        geometry = {"type": "Polygon", "coordinates": parts[0]}
    if shape.z is not None or shape.t is not None:
        geometry["plane"] = {"c": -1, "z": shape.z or 0, "t": shape.t or 0}
    return geometry


def read(text: bytes) -> list[Shape]:
    try:
        found = list(_shapes(json.loads(text, object_hook=_compact), {}))
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not valid JSON ({error.msg})") from None
    except UnicodeDecodeError:
        raise ValueError("it is not text in UTF-8") from None
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError) as error:
        raise ValueError(f"it is not laid out as GeoJSON ({error!r})") from None
    # QuPath names every plane but the first.
    stacked = any(shape.z is not None or shape.t is not None for shape, _ in found)
    return [
        shape._replace(t=shape.t or 0, z=shape.z or 0) if stacked and from_qupath else shape
        for shape, from_qupath in found
    ]


def _compact(node: dict[str, Any]) -> dict[str, Any]:
    """Shrink an object as soon as it is parsed: lists of numbers are ten times the size."""
    if "measurements" in node:
        measurements = node["measurements"]
        node["measurements"] = isinstance(measurements, dict) and "label" in measurements
    kind = node.get("type")
    if "coordinates" not in node or not isinstance(kind, str):
        return node
    parts = node.pop("coordinates") or []
    if not kind.startswith("Multi"):
        parts = [parts] if parts else []
    if kind.endswith("Polygon"):
        node["polygons"] = [[_points(ring) for ring in part if ring] for part in parts if any(part)]
    elif kind.endswith(("LineString", "Point")):
        node["lines"] = [_points([part] if kind.endswith("Point") else part) for part in parts]
    return node


def _points(positions: Any) -> Array:
    try:
        points = np.array(positions, float)
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.ndim != 2 or points.shape[1] < 2:
        raise ValueError(f"the coordinates {str(positions)[:60]} are not a list of [x, y]")
    return points[:, :2]


def _shapes(
    node: Any, properties: dict[str, Any], plane: Any = None
) -> Iterator[tuple[Shape, bool]]:
    """Each shape, and whether it is an object of QuPath's."""
    if isinstance(node, list):
        for item in node:
            yield from _shapes(item, properties, plane)
    elif "features" in node:
        yield from _shapes(node["features"], {})
    elif "geometry" in node:
        stated = node.get("properties") or {}
        if str(node.get("id")).startswith("Path") or "object_type" in stated:  # before QuPath 0.4
            stated.setdefault("objectType", stated.get("object_type") or node.get("id"))
        yield from _shapes(node["geometry"] or [], stated)
        yield from _shapes(stated.get("childObjects") or [], {})
    elif "geometries" in node:
        yield from _shapes(node["geometries"], properties, node.get("plane"))
    elif "polygons" in node or "lines" in node:
        plane = node.get("plane") or plane or {}
        indices = (int(plane.get(key, -1)) for key in "tz")
        t, z = (None if index < 0 else index for index in indices)
        name = str(properties.get("name") or "")
        label = int(name) if properties.get("measurements") and _LABEL.fullmatch(name) else None
        class_name, colour = _classification(properties.get("classification"))
        shape = Shape(
            node.get("polygons", ()),
            node.get("lines", ()),
            t=t,
            z=z,
            label=label,
            class_name=class_name,
            colour=colour,
            region=class_name or (name if label is None else None),
            is_detection=bool(
                re.search("(?i)detection|cell|tile", str(properties.get("objectType")))
            ),
        )
        yield shape, "objectType" in properties
    else:
        raise ValueError(f"{str(node)[:60]} is no GeoJSON feature or geometry")


def _classification(given: Any) -> tuple[str | None, Colour | None]:
    if not isinstance(given, dict):
        given = {"names": given} if isinstance(given, list) else {"name": given}
    name = ": ".join(given["names"]) if given.get("names") else given.get("name")
    if name in (None, "", "Region*"):  # with which QuPath marks where to work
        return None, None
    colour = given.get("color", given.get("colorRGB"))
    if isinstance(colour, int):
        colour = colour >> 16, colour >> 8, colour
    if not isinstance(colour, list | tuple):
        return str(name), None
    return str(name), (int(colour[0]) & 255, int(colour[1]) & 255, int(colour[2]) & 255)
