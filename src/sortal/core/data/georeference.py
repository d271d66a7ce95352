"""Knowing a picture that has a place on the ground, also without the extra that reads it."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Protocol

from sortal.core.data.dataset import Box
from sortal.core.data.samples import MAX_PIXELS, Samples, too_large
from sortal.core.data.sources import Source, ZipMember
from sortal.core.errors import UnreadableError
from sortal.core.lazy import is_present, resolve
from sortal.core.workers import log

MOSAIC = "domains.maps.geo.mosaic:Mosaic"
GEO_MODULES = ("rasterio", "shapefile", "shapely")

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, _RATIONAL_POLYNOMIALS = 33550, 33922, 34264, 50844
_INSTALL = 'In Sortal\'s source folder, run: pip install ".[geo]"'


class WindowedPicture(Protocol):
    """A georeferenced picture, which is never read whole."""

    size: tuple[int, int]

    def window(self, box: Box) -> Samples: ...

    def with_data(self, boxes: Iterable[Box]) -> Iterator[Box]:
        """Those that are not all transparent or no-data. If none is left, it is unreadable."""

    def position(self, box: Box) -> Sequence[float]:
        """The latitude and longitude of its middle, if they are known."""


class _Tags(NamedTuple):
    has_grid: bool = False
    has_control_points: bool = False
    pixels: int = 0


def is_georeferenced(source: Source) -> bool:
    """Whether it is a TIFF whose own tags lay its pixels on the ground."""
    return _tags(source).has_grid


def mosaic_of(source: Source) -> WindowedPicture | None:
    """None for an ordinary picture, and for any picture without the geo extra."""
    tags = _tags(source)
    # A small upload could otherwise declare enough pixels to hold the server for hours.
    if not tags.has_grid or (isinstance(source, bytes) and tags.pixels > MAX_PIXELS):
        return None
    if is_present(MOSAIC) and all(map(find_spec, GEO_MODULES)):
        mosaic: WindowedPicture = resolve(MOSAIC)(source)
        return mosaic
    if tags.pixels > MAX_PIXELS:
        raise UnreadableError(f"{too_large()}, which the geo extra lifts. {_INSTALL}")
    return None


def warn_of_lost_place(source: Source, name: str) -> None:
    """For an input that is being mapped as an ordinary picture."""
    tags = _tags(source)
    if tags.has_grid:
        cause = f"that needs the geo extra. {_INSTALL}"
    elif tags.has_control_points:
        cause = "it has only control points. Warp it to a grid first, as gdalwarp does."
    elif isinstance(source, Path) and (beside := _file_with_place(source)):
        cause = f"it is in {beside.name}. Export the picture as a GeoTIFF, as gdal_translate does."
    else:
        return
    log.warning("The map of %s does not keep its place on the ground: %s", name, cause)


def _file_with_place(path: Path) -> Path | None:
    suffix = path.suffix
    endings = (f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld")
    names = [path.stem + spelt for one in endings for spelt in (one.lower(), one.upper())]
    with suppress(OSError, ValueError):
        if found := next(filter(Path.is_file, map(path.with_name, names)), None):
            return found
        notes = path.with_name(f"{path.name}.aux.xml")
        if notes.is_file() and b"<GeoTransform" in notes.read_bytes():
            return notes
    return None


def _tags(source: Source) -> _Tags:
    with suppress(Exception):  # The reader of pictures names whatever is wrong with the file.
        if isinstance(source, ZipMember):
            opened = source.archive.open(source.info)
        elif isinstance(source, Path) and source.is_file():
            opened = source.open("rb")
        elif isinstance(source, bytes):
            opened = io.BytesIO(source)
        else:
            return _Tags()
        with opened as stream:
            if stream.read(4) in _TIFF_STARTS:
                from sortal.core.data.tiff import first_page  # tifffile is slow to load.

                stream.seek(0)
                codes, pixels = first_page(stream)
                has_grid = _TRANSFORMATION in codes or {_PIXEL_SCALE, _TIE_POINTS} <= codes
                return _Tags(has_grid, bool({_TIE_POINTS, _RATIONAL_POLYNOMIALS} & codes), pixels)
    return _Tags()
