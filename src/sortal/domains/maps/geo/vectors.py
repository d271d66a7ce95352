"""Reading polygons from GeoJSON, GeoPackage and shapefiles, by readers that fetch nothing."""

import codecs
import io
import json
import re
import sqlite3
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import shapefile
import shapely
from rasterio.crs import CRS
from rasterio.errors import CRSError
from shapely.errors import ShapelyError
from shapely.geometry import shape

from sortal.core.data.listing import FileEntry
from sortal.core.data.sources import read_bytes
from sortal.core.errors import UnreadableError
from sortal.domains.maps.geo.gdal import confined
from sortal.domains.maps.geo.ground import WGS84

_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error)
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)


@dataclass(frozen=True)
class VectorLayer:
    name: str
    crs: CRS | None
    """None where the file does not say."""
    shapes: list[shapely.Geometry | None]
    rows: list[Mapping[str, Any]]


def read_layers(entry: FileEntry, companions: Mapping[str, FileEntry]) -> list[VectorLayer]:
    """`companions` are the files of the same name, by suffix. Raises UnreadableError."""
    try:
        with confined():
            return list(_READERS[entry.suffix](entry, companions))
    except CRSError as error:
        raise UnreadableError(f"its coordinate system is unknown ({error})") from error
    except (*_DAMAGE, ShapelyError, shapefile.ShapefileException, sqlite3.Error) as error:
        raise UnreadableError(f"it is damaged or cut off ({error})") from error


def _stem(entry: FileEntry) -> str:
    return entry.parts[-1].rpartition(".")[0]


def _geojson(entry: FileEntry, _: Mapping[str, FileEntry]) -> Iterator[VectorLayer]:
    document = json.loads(read_bytes(entry.source))
    features = [document] if document["type"] == "Feature" else document["features"]
    crs = None
    if named := document.get("crs"):  # Older than RFC 7946, and still what QGIS writes.
        name = str(named["properties"].get("name", ""))
        if code := re.search(r"(EPSG|ESRI)(?:[:/][\d.]*)*[:/](\d+)$", name, re.IGNORECASE):
            crs = CRS.from_authority(code[1].upper(), code[2])
        elif name.endswith("CRS84"):
            crs = WGS84
        else:
            raise CRSError(name or "it is only linked to")
    shapes = [shape(one["geometry"]) if one["geometry"] else None for one in features]
    yield VectorLayer(
        _stem(entry), crs, shapes, [dict(one.get("properties") or {}) for one in features]
    )


def _shapefile(entry: FileEntry, companions: Mapping[str, FileEntry]) -> Iterator[VectorLayer]:
    if ".dbf" not in companions:
        raise UnreadableError("its .dbf file, which holds the classes, is missing")
    content = {
        suffix: read_bytes(companions[suffix].source)
        for suffix in (".shp", ".shx", ".dbf", ".prj", ".cpg")
        if suffix in companions
    }
    wkt = content.pop(".prj", b"").decode("utf-8-sig", "replace").strip()
    named = content.pop(".cpg", b"").decode("ascii", "ignore").strip()

    def pairs(encoding: str) -> list[tuple[Any, Any]]:
        streams: dict[str, Any] = {end[1:]: io.BytesIO(data) for end, data in content.items()}
        with shapefile.Reader(**streams, encoding=encoding) as file:
            records = file.records(deleted_as_None=True)
            return [
                pair for pair in zip(file.shapes(), records, strict=True) if pair[1] is not None
            ]

    try:
        found = pairs(_encoding(named))
    except (UnicodeError, shapefile.ShapefileException):  # Older tools write this, and no .cpg.
        found = pairs("latin-1")
    shapes = [shape(one.__geo_interface__) if one.points else None for one, _ in found]
    rows = [record.as_dict() for _, record in found]
    yield VectorLayer(_stem(entry), CRS.from_wkt(wkt) if wkt else None, shapes, rows)


def _encoding(named: str) -> str:
    with suppress(LookupError):
        return codecs.lookup(re.sub(r"^(ANSI )?(?=\d{3,5}$)", "cp", named) or "utf-8").name
    return "utf-8"


def _geopackage(entry: FileEntry, _: Mapping[str, FileEntry]) -> Iterator[VectorLayer]:
    with closing(_database(entry)) as database:
        tables = database.execute(
            "SELECT table_name, column_name, srs_id, upper(organization), "
            "organization_coordsys_id, definition "
            "FROM gpkg_geometry_columns JOIN gpkg_spatial_ref_sys USING (srs_id) ORDER BY 1"
        ).fetchall()
        for table, column, number, authority, code, wkt in tables:
            crs = None
            if authority == "EPSG":
                crs = CRS.from_epsg(code)
            elif number > 0 and "Undefined" not in wkt[:30].title():
                crs = CRS.from_wkt(wkt)
            cursor = database.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
            names = [description[0] for description in cursor.description]
            rows = [dict(zip(names, values, strict=True)) for values in cursor]
            shapes = [_unpacked(row.pop(column)) for row in rows]
            yield VectorLayer(table, crs, shapes, list(rows))


def _database(entry: FileEntry) -> sqlite3.Connection:
    source = entry.source
    if isinstance(source, Path) and source.is_file():
        # While QGIS has it open, the latest edits are in its log. Otherwise no log is to be made.
        mode = "mode=ro" if source.with_name(f"{source.name}-wal").exists() else "immutable=1"
        return sqlite3.connect(f"{source.absolute().as_uri()}?{mode}", uri=True)
    content = bytearray(read_bytes(source))
    content[18:20] = b"\1\1"  # A database in memory cannot keep a log.
    database = sqlite3.connect(":memory:")
    database.deserialize(content)
    return database


def _unpacked(blob: bytes | None) -> shapely.Geometry | None:
    if not blob:
        return None
    try:
        return shapely.from_wkb(blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :])
    except NotImplementedError as error:
        raise UnreadableError("it has curved outlines; export them as plain polygons") from error


_READERS: dict[str, Callable[[FileEntry, Mapping[str, FileEntry]], Iterator[VectorLayer]]] = {
    ".geojson": _geojson,
    ".json": _geojson,
    ".shp": _shapefile,
    ".gpkg": _geopackage,
}
