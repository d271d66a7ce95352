"""The prescription that a sprayer's terminal reads: a shapefile in WGS 84, and GeoJSON."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapefile
import shapely
from rasterio.enums import WktVersion

from sortal.core.workers import batches
from sortal.domains.maps.geo.geojson import in_degrees, layer
from sortal.domains.maps.geo.ground import SQUARE_METRES_IN_A_HECTARE, WGS84, Ground
from sortal.domains.maps.geo.spraying import Zone

SUFFIXES = (".shp", ".shx", ".dbf", ".prj", ".geojson")


@dataclass
class Totals:
    hectares: float = 0.0
    sprayed: float = 0.0

    @property
    def saved(self) -> float:
        """The share of the field that is not sprayed."""
        return 1 - self.sprayed / self.hectares


def write_prescription(zones: Iterable[Zone], ground: Ground, rate: float, stem: Path) -> Totals:
    """Spared ground has the rate 0, because a terminal sprays its default where no zone is."""
    shp, shx, dbf, prj, geojson = (stem.with_name(stem.name + suffix) for suffix in SUFFIXES)
    prj.write_text(WGS84.to_wkt(version=WktVersion.WKT1_ESRI), encoding="ascii")
    totals = Totals()
    with (
        shp.open("wb") as shapes,
        shx.open("wb") as index,
        dbf.open("wb") as records,
        shapefile.Writer(shp=shapes, shx=index, dbf=records, shapeType=shapefile.POLYGON) as table,
        layer(geojson) as add_features,
    ):
        table.field("RATE", "N", 12, 3)
        table.field("AREA_M2", "N", 18, 3)
        for batch in batches(zones, 10_000):
            polygons = in_degrees(shapely.box(*np.array(batch)[:, :4].T), ground)
            rows = []
            # A shapefile's outer rings run clockwise, and GeoJSON's the other way.
            rings = shapely.get_coordinates(polygons).reshape(-1, 5, 2)[:, ::-1].tolist()
            for zone, ring in zip(batch, rings, strict=True):
                area = zone.pixels * ground.pixel_area
                totals.hectares += area / SQUARE_METRES_IN_A_HECTARE
                totals.sprayed += area / SQUARE_METRES_IN_A_HECTARE if zone.is_sprayed else 0
                rows.append({"RATE": rate if zone.is_sprayed else 0.0, "AREA_M2": round(area, 3)})
                table.poly([ring])
                table.record(**rows[-1])
            add_features(polygons, rows)
    return totals
