"""The true classes of a mosaic's pixels: from polygons, or from a GeoTIFF on any grid."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely
from affine import Affine
from rasterio import features

from sortal.core.data.dataset import Box, Legend
from sortal.core.data.drawings import Bounds, Size
from sortal.core.data.roles import TableUse
from sortal.domains.maps.geo.gdal import confined
from sortal.domains.maps.geo.ground import Ground
from sortal.domains.maps.geo.mosaic import Mosaic
from sortal.domains.maps.rasters import NO_CLASS, Truth

BACKGROUND = "background"

_LEAST_REACH = 224


class Labelled(Truth):
    extent: Box
    """Nothing outside it has a label."""

    @abstractmethod
    def may_label(self, box: Box) -> bool:
        """Quickly, and without reading."""


@dataclass
class Labels:
    """What polygons or masks say of the mosaics, and what became of their files."""

    kind: str
    classes: list[str] = field(default_factory=list)
    legend: Legend = ()
    truths: dict[str, Labelled] = field(default_factory=dict)
    """By mosaic."""
    used: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    tables: list[TableUse] = field(default_factory=list)

    def leave_out(self, file: str, reason: str) -> None:
        """One of a file's layers, while another may be used."""
        self.left_out.setdefault(file, reason)
        if file.lower().endswith(".gpkg"):
            self.notes.append(f"Left out a layer of {file}: {reason}.")


def painted(
    shapes: Sequence[tuple[shapely.Geometry, int]], box: Bounds, size: Size, ground: int
) -> np.ndarray:
    """The pixels whose middles lie inside, with later shapes over earlier ones."""
    canvas = np.full(size[::-1], ground, np.uint8)
    if shapes:
        across, down = (box[2] - box[0]) / size[0], (box[3] - box[1]) / size[1]
        with confined():
            features.rasterize(
                shapes, out=canvas, transform=Affine(across, 0, box[0], 0, down, box[1])
            )
    return canvas


def _inside(bounds: np.ndarray, size: Size) -> Box:
    left, top, right, bottom = np.r_[np.floor(bounds[:2]), np.ceil(bounds[2:])].clip(0, size * 2)
    return int(left), int(top), int(right), int(bottom)


class PolygonTruth(Labelled):
    def __init__(self, size: Size, polygons: np.ndarray, values: np.ndarray, outside: int) -> None:
        """`polygons` are in the mosaic's pixels. One of NO_CLASS hides what it covers."""
        order = np.argsort(-shapely.area(polygons), kind="stable")  # A weed lies on its crop.
        self.size, self._values, self._outside = size, values[order], outside
        self._tree = shapely.STRtree(polygons[order])
        # Far from every polygon, nobody has looked, so that ground is not taken for the outside.
        bounds = shapely.total_bounds(polygons)
        reach = (
            0 if outside == NO_CLASS else max(_LEAST_REACH, (bounds[2:] - bounds[:2]).max() / 10)
        )
        self.extent = _inside(bounds + reach * np.array([-1, -1, 1, 1]), size)

    def may_label(self, box: Box) -> bool:
        return self._outside != NO_CLASS or bool(
            self._tree.query(shapely.box(*box), "intersects").size
        )

    def read(self, box: Bounds, size: Size) -> np.ndarray:
        near = np.sort(self._tree.query(shapely.box(*box)))
        shapes = list(zip(self._tree.geometries[near], self._values[near].tolist(), strict=True))
        return painted(shapes, box, size, self._outside)


class RasterTruth(Labelled):
    def __init__(
        self, size: Size, ground: Ground, mask: Mosaic, values: Mapping[int, int], outside: int
    ) -> None:
        """`values` gives the class of each value in the mask, and `outside` that of its no-data."""
        assert mask.ground is not None
        self.size, self._ground, self._mask, self._own = size, ground, mask, mask.ground
        self._values, self._outside = values, outside
        self.extent = _inside(shapely.bounds(footprint(mask, ground)), size)

    def may_label(self, box: Box) -> bool:
        return True

    def read(self, box: Bounds, size: Size) -> np.ndarray:
        left, top, right, bottom = box
        # Across one box, a change of coordinate system is as good as linear.
        corners = np.array([(left, top), (right, top), (left, bottom)], float)
        start, right_end, lower_end = self._own.pixels_of(self._ground, corners)
        across, down = ((np.arange(side, dtype=np.float32) + 0.5) / side for side in size)
        columns, rows = (
            np.floor(first + (a - first) * across + (b - first) * down[:, None]).astype(np.int32)
            for first, a, b in zip(start, right_end, lower_end, strict=True)
        )
        found = np.full(size[::-1], NO_CLASS, np.uint8)
        bounds = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        near = _inside(bounds, self._mask.size)
        for x, y, x_end, y_end in self._mask.blocks(2048, 2048, near):
            here = (columns >= x) & (columns < x_end) & (rows >= y) & (rows < y_end)
            stored = mask_values(self._mask, (x, y, x_end, y_end))[
                rows[here] - y, columns[here] - x
            ]
            classes = np.where(np.isnan(stored), np.uint8(self._outside), np.uint8(NO_CLASS))
            for value, position in self._values.items():
                classes[stored == value] = position
            found[here] = classes
        return found


def mask_values(mask: Mosaic, box: Box) -> np.ndarray:
    """A mask's numbers, with NaN where it has no data."""
    values = mask.values(box)[..., 0].astype(np.float32)
    if mask.may_lack_data:
        values[~mask.has_data(box)] = np.nan
    return values


def footprint(mosaic: Mosaic, frame: Ground) -> shapely.Geometry:
    """Its outline in the pixels of another; empty where their systems do not meet."""
    return moved_into(shapely.box(0, 0, *mosaic.size), mosaic, frame)


def moved_into(shape: shapely.Geometry, mosaic: Mosaic, frame: Ground) -> shapely.Geometry:
    assert mosaic.ground is not None
    points = frame.pixels_of(mosaic.ground, shapely.get_coordinates(shape)).round(6)
    return shapely.Polygon(points if np.isfinite(points).all() else None)
