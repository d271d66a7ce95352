"""Splitting mosaics into blocks of ground, so that a model is scored on ground it has not seen."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet

from sortal.core.data.dataset import Box, Part
from sortal.core.data.drawings import Bounds, Size
from sortal.core.data.samples import Decoding
from sortal.domains.maps.geo.ground import Ground
from sortal.domains.maps.geo.mosaic import Mosaic
from sortal.domains.maps.geo.truths import Labelled, moved_into, painted
from sortal.domains.maps.rasters import NO_CLASS, Raster, RasterWindow, Truth

GAP = 1 / 8
"""Of the distance from one block's start to the next."""

_LONGEST, _SHORTEST = 2560, 96
_BLOCKS_A_FOLD = 3
_SHARED_GROUND = 0.01
_CORNERS = re.compile(r"(-?[\d.]+), (-?[\d.]+) to (-?[\d.]+), (-?[\d.]+)")


@dataclass(frozen=True)
class Flight:
    """A mosaic with labels."""

    name: str
    mosaic: Mosaic
    ground: Ground
    truth: Labelled
    part: Part


@dataclass(frozen=True)
class Block:
    flight: Flight
    box: Box
    group: str
    outline: shapely.Geometry | None = None
    """The block itself, where that lies askew in the box."""


def blocks_of(
    flights: Sequence[Flight], folds: int
) -> tuple[list[Block], tuple[float, float] | None]:
    """Also a block's side and the gap in metres, unless whole fields can be held out."""
    sites = _sites(flights)
    if len(sites) >= folds:
        return [
            Block(flight, box, _name(site[0], (0, 0, *site[0].mosaic.size)))
            for site in sites
            for flight in site
            for box in _grid(flight.truth.extent, _LONGEST, 0)
            if flight.truth.may_label(box)
        ], None
    pixel = max(flight.ground.pixel_area for flight in flights) ** 0.5
    pitch = float(_LONGEST)
    while True:
        blocks = [block for site in sites for block in _cut(site, pitch * pixel)]
        if len({block.group for block in blocks}) >= _BLOCKS_A_FOLD * folds or pitch < _SHORTEST:
            side = np.median([one.box[2] - one.box[0] for one in blocks] or [0]) * pixel
            return blocks, (float(side), GAP * pitch * pixel)
        pitch /= 1.1


def _sites(flights: Sequence[Flight]) -> list[list[Flight]]:
    """Flights over the same ground belong together, whatever their day or coordinate system."""
    outlines = np.array([outline_in_degrees(one.mosaic) for one in flights])
    joined = DisjointSet(range(len(flights)))
    for one, other in shapely.STRtree(outlines).query(outlines).T.tolist():
        if share_ground(outlines[one], outlines[other]):
            joined.merge(one, other)
    return [[flights[row] for row in rows] for rows in sorted(map(sorted, joined.subsets()))]


def outline_in_degrees(mosaic: Mosaic) -> shapely.Geometry:
    assert mosaic.ground is not None
    return shapely.transform(shapely.box(0, 0, *mosaic.size), mosaic.ground.degrees)


def share_ground(one: shapely.Geometry, other: shapely.Geometry) -> bool:
    return bool(one.intersection(other).area > _SHARED_GROUND * min(one.area, other.area))


def _cut(site: list[Flight], metres: float) -> Iterator[Block]:
    """One grid, laid on the first flight, serves them all."""
    first = site[0]
    extents = [moved_into(shapely.box(*one.truth.extent), one.mosaic, first.ground) for one in site]
    pitch = metres / first.ground.pixel_area**0.5
    for cell in _grid(shapely.total_bounds(extents), pitch, GAP * pitch):
        for flight, extent in zip(site, extents, strict=True):
            shape = shapely.box(*cell).intersection(extent)
            if shape.area < _SHORTEST:
                continue
            shape = moved_into(shape, first.mosaic, flight.ground)
            left, top, right, bottom = map(round, shape.bounds)
            box = left, top, right, bottom
            if min(right - left, bottom - top) > 1 and flight.truth.may_label(box):
                is_askew = shape.area < 0.99 * shape.envelope.area
                yield Block(flight, box, _name(first, cell), shape if is_askew else None)


def _name(flight: Flight, box: Box) -> str:
    """By its corners' latitudes and longitudes, as different fields often have one file name."""
    west, south, east, north = shapely.transform(shapely.box(*box), flight.ground.degrees).bounds
    return f"{south:.8f}, {west:.8f} to {north:.8f}, {east:.8f}"


def overlapping(groups: Sequence[str], others: Sequence[str]) -> np.ndarray:
    """Which of these groups of blocks share ground with any of the others."""

    def areas(names: Sequence[str]) -> list[shapely.Geometry]:
        found = (_CORNERS.fullmatch(name) for name in names)
        return [shapely.box(*map(float, one.groups())) for one in found if one]

    theirs = shapely.union_all(areas(others))
    return np.array([share_ground(one, theirs) for one in areas(groups)])


def _grid(area: Bounds, pitch: float, gap: float) -> list[Box]:
    def spans(low: float, high: float) -> list[tuple[int, int]]:
        edges = np.linspace(low, high + gap, 1 + math.ceil((high + gap - low) / pitch))
        return [(round(start), round(end - gap)) for start, end in pairwise(edges)]

    return [
        (left, top, right, bottom)
        for top, bottom in spans(area[1], area[3])
        for left, right in spans(area[0], area[2])
    ]


def _shifted(box: Bounds, block: Box) -> Bounds:
    return box[0] + block[0], box[1] + block[1], box[2] + block[0], box[3] + block[1]


class BlockRaster(Raster):
    def __init__(self, whole: Raster, box: Box) -> None:
        self._whole, self._box = whole, box
        self.size = box[2] - box[0], box[3] - box[1]
        self.pixel_size, self.is_off_scale = whole.pixel_size, whole.is_off_scale

    def decoded_by(self, decoding: Decoding) -> Raster:
        return BlockRaster(self._whole.decoded_by(decoding), self._box)

    def read(self, box: Bounds, size: Size) -> RasterWindow:
        return self._whole.read(_shifted(box, self._box), size)

    def valid(self, box: Bounds, size: Size) -> np.ndarray | None:
        return self._whole.valid(_shifted(box, self._box), size)


class BlockTruth(Truth):
    def __init__(self, block: Block) -> None:
        self._block = block
        self.size = block.box[2] - block.box[0], block.box[3] - block.box[1]

    def read(self, box: Bounds, size: Size) -> np.ndarray:
        box, outline = _shifted(box, self._block.box), self._block.outline
        classes = self._block.flight.truth.read(box, size)
        if outline is None:
            return classes
        return np.maximum(classes, painted([(outline, 0)], box, size, NO_CLASS))

    def values_on(self, raster: Raster) -> list[int]:
        """The classes that occur where the block's picture has data."""
        box = (0, 0, *self.size)
        classes, valid = self.read(box, self.size), raster.valid(box, self.size)
        counts = np.bincount((classes if valid is None else classes[valid]).ravel())
        return list(np.flatnonzero(counts[:NO_CLASS]).tolist())
