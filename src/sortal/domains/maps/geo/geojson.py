"""Writing GeoJSON as its features come, in WGS 84 as RFC 7946 has it."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import shapely

from sortal.domains.maps.geo.ground import Ground

AddFeatures: TypeAlias = Callable[[np.ndarray, Sequence[dict[str, Any]]], None]
"""Takes geometries, and the properties of each."""

_METRES_IN_A_DEGREE = 111_320


def in_degrees(geometries: np.ndarray, ground: Ground) -> np.ndarray:
    """From the mosaic's pixels, to a hundredth of one or better."""
    digits = max(9, math.ceil(math.log10(100 * _METRES_IN_A_DEGREE / min(ground.step))))
    placed = shapely.transform(geometries, lambda points: ground.degrees(points).round(digits))
    return np.asarray(shapely.orient_polygons(placed))


@contextmanager
def layer(path: Path) -> Iterator[AddFeatures]:
    with path.open("x", encoding="utf-8", newline="") as stream:
        separator = ""

        def add(geometries: np.ndarray, rows: Sequence[dict[str, Any]]) -> None:
            nonlocal separator
            for geometry, row in zip(shapely.to_geojson(geometries), rows, strict=True):
                properties = json.dumps(row, ensure_ascii=False)
                stream.write(f'{separator}\n{{"type":"Feature","properties":{properties},')
                stream.write(f'"geometry":{geometry}}}')
                separator = ","

        stream.write('{"type":"FeatureCollection","features":[')
        yield add
        stream.write("\n]}\n")
