"""A class map as files that a GIS lays on the mosaic: a GeoTIFF, and its regions' outlines."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rasterio
from rasterio.enums import Resampling

from sortal.core.errors import SortalError
from sortal.core.files import display_name, drafts_in, keep_beside_others
from sortal.core.workers import log, progress
from sortal.domains.maps.class_map import ClassMap
from sortal.domains.maps.drawing import palette
from sortal.domains.maps.geo.gdal import DRIVER, FAILURES, confined, window_of
from sortal.domains.maps.geo.mosaic import Mosaic
from sortal.domains.maps.geo.patches import BAND_ROWS, bands_of, patches_of
from sortal.domains.maps.geo.regions import writing_regions
from sortal.domains.maps.rasters import NO_CLASS

_TILE = 256
_SMALLEST_OVERVIEW = 512


def write_placed(mosaic: Mosaic, class_map: ClassMap, folder: Path, stem: str) -> dict[str, Any]:
    """Gives the names of the files, as columns of cover.csv."""
    with drafts_in(folder) as drafts:
        classes, regions = drafts / "classes.tif", drafts / "regions.geojson"
        _write_geotiff(classes, mosaic, class_map)
        saved = {"classes": keep_beside_others({".tif": classes}, folder, f"{stem}.classes")}
        if mosaic.ground is None:
            log.warning(
                "%s has coordinates, but names no system that places them on the Earth. Its map "
                "has the same coordinates, and no areas or outlines.",
                stem,
            )
        else:
            with writing_regions(regions, class_map.classes, mosaic.ground) as writer:
                total = -(-mosaic.size[1] // BAND_ROWS)
                for top, band in progress(bands_of(class_map), "Tracing regions", total):
                    for patch in patches_of(top, band):
                        writer.add(patch)
            saved["outlines"] = keep_beside_others({".geojson": regions}, folder, f"{stem}.regions")
    return {column: display_name(path.name) for column, path in saved.items()}


def areas_of(mosaic: Mosaic, counts: Mapping[str, int]) -> dict[str, float]:
    """Each class's square metres, as columns of cover.csv."""
    ground = mosaic.ground
    return {f"m2_{name}": n * ground.pixel_area for name, n in counts.items()} if ground else {}


def _write_geotiff(path: Path, mosaic: Mosaic, class_map: ClassMap) -> None:
    width, height = mosaic.size
    with _naming_failure(path.parent.parent), confined():
        with rasterio.open(
            path.absolute(),
            "w",
            driver=DRIVER,
            width=width,
            height=height,
            count=1,
            dtype="uint8",
            crs=mosaic.crs,
            transform=mosaic.transform,
            nodata=NO_CLASS,
            tiled=True,
            blockxsize=_TILE,
            blockysize=_TILE,
            compress="deflate",
            zlevel=3,
            bigtiff="if_safer",
        ) as file:
            values = range(len(class_map.classes))
            file.write_colormap(1, dict(enumerate(map(tuple, palette(class_map.classes).tolist()))))
            file.update_tags(**{f"CLASS_{value}": class_map.classes[value] for value in values})
            for top, band in bands_of(class_map):
                file.write(band, 1, window=window_of((0, top, width, top + len(band))))
            factors = [4**n for n in range(1, 9) if max(mosaic.size) >= 4**n * _SMALLEST_OVERVIEW]
            if factors:
                file.build_overviews(factors, Resampling.nearest)
        with rasterio.open(path.absolute(), driver=DRIVER) as file:  # Closing hides a full disk.
            file.read(window=window_of((0, height - 1, width, height)))


@contextmanager
def _naming_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except (*FAILURES, UnicodeError) as error:
        raise SortalError(
            f"Cannot write to {folder}: {error}. Choose another place, or make room there."
        ) from error
