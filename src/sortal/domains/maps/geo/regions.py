"""The outlines of a class map's regions, traced a patch at a time and joined where patches meet."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import shapely
from PIL import Image
from rasterio import features
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet

from sortal.core.workers import batches
from sortal.domains.maps.class_map import LEAST_PIXELS
from sortal.domains.maps.geo.gdal import confined
from sortal.domains.maps.geo.geojson import AddFeatures, in_degrees, layer
from sortal.domains.maps.geo.ground import Ground
from sortal.domains.maps.geo.patches import Patch
from sortal.domains.maps.rasters import NO_CLASS

MOST_POINTS = 100_000
"""A region with more, such as the soil around every plant of a field, stays in several parts."""

_BYTES_A_POINT = 16
_WRITTEN_AT_ONCE = 16


class _Part(NamedTuple):
    value: int
    pixels: float
    start: int
    """Where its outline waits on disk."""
    length: int


class Regions:
    """Takes patches row by row. Pixels of one class that share a side are one region."""

    def __init__(
        self, add: AddFeatures, waiting: IO[bytes], classes: Sequence[str], ground: Ground
    ) -> None:
        self._add, self._waiting, self._classes, self._ground = add, waiting, classes, ground
        self._numbers, self._first_label = count(1), 0
        self._parts: dict[int, _Part] = {}
        self._joined = DisjointSet()
        self._above: dict[int, np.ndarray] = {}
        self._beside = np.empty((2, 0), np.int64)

    def add(self, patch: Patch) -> None:
        labels, values = _labelled(patch.values)
        outlines, own = _outlines(labels, patch)
        sides = labels[0], labels[-1], labels[:, 0], labels[:, -1]
        may_go_on = np.isin(own, np.concatenate(sides))
        are_whole = ~may_go_on & (shapely.area(outlines) >= LEAST_PIXELS)
        inner = values[own[are_whole]].tolist()
        self._write(outlines[are_whole], inner, [next(self._numbers) for _ in inner])
        for label, outline in zip(own[may_go_on].tolist(), outlines[may_go_on], strict=True):
            start, length = self._waiting.tell(), self._waiting.write(outline.wkb)
            self._parts[self._first_label + label] = _Part(
                int(values[label]), outline.area, start, length
            )
            self._joined.add(self._first_label + label)

        top, bottom, left, right = (
            np.stack([side.astype(np.int64) + self._first_label, values[side]]).repeat(
                np.diff(edges), axis=1
            )
            for side, edges in zip(sides, (patch.xs, patch.xs, patch.ys, patch.ys), strict=True)
        )
        if patch.ys[0]:
            self._join(self._above[patch.xs[0]], top)
        if patch.xs[0]:
            self._join(self._beside, left)
        self._above[patch.xs[0]], self._beside = bottom, right
        self._first_label += len(values)

    def _join(self, one: np.ndarray, other: np.ndarray) -> None:
        """Each holds the labels and the values of the pixels along a shared side."""
        goes_on = (one[1] == other[1]) & (one[1] != NO_CLASS)
        for pair in set(zip(one[0, goes_on].tolist(), other[0, goes_on].tolist(), strict=True)):
            self._joined.merge(*pair)

    def finish(self) -> None:
        for batch in batches(self._joined_outlines(), _WRITTEN_AT_ONCE):
            outlines, values, numbers = map(list, zip(*batch, strict=True))
            self._write(np.array(outlines), values, numbers)

    def _joined_outlines(self) -> Iterator[tuple[shapely.Geometry, int, int]]:
        regions = defaultdict(list)
        for label, part in self._parts.items():
            regions[self._joined[label]].append(part)
        for parts in regions.values():
            if sum(part.pixels for part in parts) < LEAST_PIXELS:
                continue
            number = next(self._numbers)
            outlines: Iterable[shapely.Geometry] = map(self._outline, parts)
            if parts[1:] and sum(part.length for part in parts) <= MOST_POINTS * _BYTES_A_POINT:
                outlines = [shapely.union_all(list(outlines))]
            yield from ((outline, parts[0].value, number) for outline in outlines)

    def _outline(self, part: _Part) -> shapely.Geometry:
        self._waiting.seek(part.start)
        return shapely.from_wkb(self._waiting.read(part.length))

    def _write(self, outlines: np.ndarray, values: list[int], numbers: list[int]) -> None:
        areas = (shapely.area(outlines) * self._ground.pixel_area).tolist()
        rows = [
            {"region": number, "class": self._classes[value], "area_m2": float(f"{area:.7g}")}
            for number, value, area in zip(numbers, values, areas, strict=True)
        ]
        self._add(in_degrees(outlines, self._ground), rows)


@contextmanager
def writing_regions(path: Path, classes: Sequence[str], ground: Ground) -> Iterator[Regions]:
    with layer(path) as add, tempfile.TemporaryFile(dir=path.parent) as waiting:
        regions = Regions(add, waiting, classes, ground)
        yield regions
        regions.finish()


def _labelled(classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number from 1 for each region, 0 for no data; and each number's class."""
    labels, values = np.zeros(classes.shape, np.int32), [NO_CLASS]
    for value in np.flatnonzero(Image.fromarray(classes).histogram()[:NO_CLASS]).tolist():
        own, found = ndimage.label(is_there := classes == value)
        np.add(own, len(values) - 1, out=labels, where=is_there)
        values += [value] * found
    return labels, np.array(values)


def _outlines(labels: np.ndarray, patch: Patch) -> tuple[np.ndarray, np.ndarray]:
    """Polygons in the mosaic's pixels, and their labels."""
    with confined():
        traced = [
            (shape["coordinates"], label) for shape, label in features.shapes(labels) if label
        ]
    if not traced:
        return np.empty(0, object), np.empty(0, int)
    rings = [ring for polygon, _ in traced for ring in polygon]
    corners = np.array([point for ring in rings for point in ring]).astype(int)
    points = np.column_stack([patch.xs[corners[:, 0]], patch.ys[corners[:, 1]]]).astype(float)
    starts = [np.cumsum([0, *map(len, one)]) for one in (rings, [one for one, _ in traced])]
    polygons = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, starts)
    return polygons, np.array([label for _, label in traced], int)
