"""Where a mosaic's pixels lie on the ground, and how large they are."""

from dataclasses import dataclass

import numpy as np
from affine import Affine
from rasterio import warp
from rasterio.crs import CRS

from sortal.domains.maps.geo.gdal import FAILURES, confined

WGS84 = CRS.from_epsg(4326)
SQUARE_METRES_IN_A_HECTARE = 10_000

_TRUE_ENOUGH = 0.005
"""Survey grids such as UTM are this true to scale, and their users expect the grid's own metres."""


@dataclass(frozen=True)
class Ground:
    """Points are arrays (points, 2). A pixel is a column and a row, from the top left corner."""

    crs: CRS
    transform: Affine
    step: tuple[float, float]
    """The metres that a pixel spans across and down, in the middle of the mosaic."""
    pixel_area: float

    def degrees(self, pixels: np.ndarray) -> np.ndarray:
        """Longitude and latitude in WGS 84."""
        return self.points(pixels, WGS84)

    def points(self, pixels: np.ndarray, crs: CRS) -> np.ndarray:
        return reprojected(moved(pixels, self.transform), self.crs, crs)

    def pixels(self, points: np.ndarray, crs: CRS) -> np.ndarray:
        return moved(reprojected(points, crs, self.crs), ~self.transform)

    def pixels_of(self, other: "Ground", pixels: np.ndarray) -> np.ndarray:
        """Where another mosaic's pixels lie in this one."""
        return self.pixels(moved(pixels, other.transform), other.crs)


def ground_of(crs: CRS | None, transform: Affine, size: tuple[int, int]) -> Ground | None:
    """None where the file does not say where on Earth its coordinates are."""
    if not crs or not (crs.is_projected or crs.is_geographic) or transform.is_degenerate:
        return None
    middle = moved(np.array([[0, 0], [1, 0], [0, 1]]) + np.divide(size, 2), transform)
    degrees = reprojected(middle, crs, WGS84)
    if not np.isfinite(degrees).all() or abs(degrees[0, 1]) > 90:
        return None
    longitude, latitude = map(float, degrees[0])
    level = CRS.from_dict(proj="aeqd", lat_0=latitude, lon_0=longitude, datum="WGS84", units="m")
    metres = reprojected(degrees, WGS84, level)
    sides = metres[1:] - metres[0]
    if crs.is_projected:
        own = np.array(transform.column_vectors[:2]) * crs.linear_units_factor[1]
        if np.allclose(np.hypot(*own.T), np.hypot(*sides.T), rtol=_TRUE_ENOUGH, atol=0):
            sides = own
    across, down = map(float, np.hypot(*sides.T))
    area = abs(float(np.linalg.det(sides)))
    return Ground(crs, transform, (across, down), area) if area > 0 else None


def moved(points: np.ndarray, transform: Affine) -> np.ndarray:
    matrix = np.array(transform.column_vectors)
    return np.asarray(points @ matrix[:2] + matrix[2])


def reprojected(points: np.ndarray, source: CRS, target: CRS) -> np.ndarray:
    """Not finite where the points do not fit either system."""
    if not len(points) or source == target:
        return points
    try:
        with confined():
            return np.array(warp.transform(source, target, *points.T.tolist())).T
    except FAILURES:
        return np.full(points.shape, np.nan)
