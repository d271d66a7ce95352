"""Made-up GeoTIFFs for the tests."""

import json

import numpy as np
import rasterio
import shapely
from affine import Affine
from helpers import TINTS, texture
from rasterio.warp import transform as reproject
from shapely.geometry import shape

UTM = "EPSG:32632"
NORTH_UP = Affine(0.05, 0, 500_000, 0, -0.05, 5_500_000)
PLACES = {
    "north up": (UTM, NORTH_UP),
    "turned": (UTM, NORTH_UP @ Affine.rotation(33)),
    "degrees": ("EPSG:4326", Affine(6.928e-7, 0, 9, 0, -4.4955e-7, 49.65)),
    "feet": ("EPSG:2263", Affine(0.164042, 0, 1_000_000, 0, -0.164042, 200_000)),
    "web mercator": ("EPSG:3857", Affine(0.1, 0, 1_000_000, 0, -0.1, 8_399_738)),
    "south up": (UTM, Affine(0.05, 0, 500_000, 0, 0.05, 5_500_000)),
}
"""In each, a pixel spans 5 cm."""


def save_mosaic(path, values, crs=UTM, transform=NORTH_UP, mask=None, **profile):
    values = np.atleast_3d(values)
    height, width, count = values.shape
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, transform, values.dtype, **profile
    ) as file:
        file.write(values.transpose(2, 0, 1))
        if mask is not None:
            file.write_mask(mask)
    return path


def patchwork(plan, side=96):
    """Squares whose tints `plan` gives by row: 0 is red, 1 green and 2 blue."""
    rows = [
        [texture(100 * r + c, (side, side), TINTS[tint]) for c, tint in enumerate(row)]
        for r, row in enumerate(plan)
    ]
    return np.vstack([np.hstack(row) for row in rows])


def pixel_features(path, crs=UTM, transform=NORTH_UP):
    """A GeoJSON file's outlines in a mosaic's pixels, each with its properties."""

    def back(points):
        xs, ys = reproject("EPSG:4326", crs, *points.T.tolist())
        return np.column_stack(~transform @ (np.array(xs), np.array(ys)))

    return [
        (shapely.transform(shape(one["geometry"]), back), one["properties"])
        for one in json.loads(path.read_text(encoding="utf-8"))["features"]
    ]
