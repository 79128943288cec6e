"""The areas' boundaries, from GeoJSON to the outlines of the page's map."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from arealink.errors import InputError
from arealink.files.storage import read_bytes
from arealink.method.arrays import Floats
from arealink.method.standardise.strings import fold, sub
from arealink.method.tables import texts

MOST_CHARACTERS = 1_500_000
_FINEST = 2_000
"""Steps across the map. Points on one step merge, so neighbours still meet, and the outlines shrink to fit the page."""


def outlines(path: str, areas: Sequence[str]) -> dict[str, Any]:
    """The map's `size`, and its `shapes`: each an SVG path, with the place among `areas` of its area, or null."""
    try:
        features = [own for own in json.loads(read_bytes(path))["features"] if _polygons(own)]
        rings = [[np.array(ring, float)[:, :2] for each in _polygons(own) for ring in each] for own in features]
        names = [{"id": own.get("id")} | (own.get("properties") or {}) for own in features]
        points = np.vstack([ring for own in rings for ring in own])
    except (ValueError, KeyError, TypeError, IndexError, AttributeError):
        raise InputError(
            f"{path} is not a GeoJSON FeatureCollection of polygons. Export the boundaries as one"
        ) from None
    places, (low, high) = _places(path, names, areas), (points.min(axis=0), points.max(axis=0))
    degrees = (np.abs(points) <= (360, 90)).all()
    if across := degrees and high[0] - low[0] > 180 > np.ptp(points[:, 0] % 360):  # the antimeridian
        low[0], high[0] = (points[:, 0] % 360).min(), (points[:, 0] % 360).max()
    stretch = np.array([np.cos(np.radians((low[1] + high[1]) / 2)) if degrees else 1, -1])
    extent, corner, steps = np.abs((high - low) * stretch), np.array([low[0], high[1]]), float(_FINEST)
    while True:
        scale = stretch * steps / max(extent.max(), 1e-12)
        paths = [
            "".join(_path((ring + (ring < 0) * np.array([360 * across, 0]) - corner) * scale) for ring in own)
            for own in rings
        ]
        if sum(map(len, paths)) <= MOST_CHARACTERS:
            shapes = [shape for shape in zip(paths, places, strict=True) if shape[0]]
            return {"size": np.ceil(extent * np.abs(scale / stretch)).tolist(), "shapes": shapes}
        steps /= 1.5


def _polygons(feature: dict[str, Any]) -> list[Any]:
    geometry = feature["geometry"] or {"type": None}
    kinds = {"Polygon": [geometry.get("coordinates")], "MultiPolygon": geometry.get("coordinates")}
    return kinds.get(geometry["type"]) or []


def _places(path: str, properties: Sequence[dict[str, Any]], areas: Sequence[str]) -> list[int | None]:
    """By the property that names most of the areas, whatever its case, accents and leading zeros."""

    def plain(names: Sequence[object]) -> list[str]:
        return list(sub(fold(texts(list(map(str, names)))), r"^0+(\d+)$", r"\1").to_pylist())

    known = {name: place for place, name in enumerate(plain(areas))}
    keys = dict.fromkeys(key for own in properties for key in own)
    found = {key: list(map(known.get, plain([own.get(key) for own in properties]))) for key in keys}
    named = {key: len({*places} - {None}) for key, places in found.items()}
    best = [key for key in found if named[key] == max(named.values())]
    if not named[best[0]]:
        raise InputError(f"no property in {path} holds the names of this run's areas. It has: {', '.join(keys)}")
    if others := [key for key in best if found[key] != found[best[0]]]:
        raise InputError(f"both {best[0]} and {others[0]} in {path} could name the areas, and they differ. Remove one")
    return found[best[0]]


def _path(ring: Floats) -> str:
    points = np.rint(ring).astype(int)
    moves = np.diff(points, axis=0)
    moves = moves[moves.any(axis=1)]
    return f"M{points[0, 0]} {points[0, 1]}l{' '.join(map(str, moves.ravel()))}z" if len(moves) > 1 else ""
