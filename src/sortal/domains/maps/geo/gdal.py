"""The only way into GDAL: local GeoTIFFs alone, in bounded memory, one call at a time."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import MemoryFile
from rasterio.windows import Window

from sortal.core.data.dataset import Box
from sortal.core.data.sources import FileSource, read_bytes
from sortal.core.errors import UnreadableError

DRIVER = "GTiff"
FAILURES = (RasterioError, CPLE_BaseError, CRSError)

_SETTINGS = {
    # GDAL opens a file's .ovr and .msk with any driver, and some drivers fetch addresses.
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_PAM_ENABLED": "NO",
    "GDAL_CACHEMAX": 128 * 2**20,  # Its default is a twentieth of the machine's memory.
}
# An open file is not safe to share between threads, and the size of the cache is the process's.
_lock = threading.RLock()
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module="rasterio.features")


@contextmanager
def confined() -> Iterator[None]:
    with _lock, rasterio.Env(**_SETTINGS):
        yield


@contextmanager
def reading(source: FileSource) -> Iterator[Any]:
    """The open file. Read it at full resolution only: its tags can name overviews anywhere."""
    try:
        if isinstance(source, Path):
            if not source.is_file():  # GDAL takes a name such as /vsicurl/... for an address.
                raise UnreadableError("no such file, or a link to nothing")
            status = source.stat()
            key: Any = source.absolute(), (status.st_ino, status.st_size, status.st_mtime_ns)
        else:
            key = source, ()
        with confined():
            yield _opened(*key)[0]
    except (*FAILURES, UnicodeError) as error:
        cause = error.__cause__ or error
        raise UnreadableError(f"the GeoTIFF cannot be read ({cause})") from error


@lru_cache(4)
def _opened(source: FileSource, _version: tuple[int, ...]) -> tuple[Any, MemoryFile | None]:
    if isinstance(source, Path):
        return rasterio.open(source, driver=DRIVER), None
    memory = MemoryFile(read_bytes(source))
    return memory.open(driver=DRIVER), memory


def window_of(box: Box) -> Window:
    return Window(box[0], box[1], box[2] - box[0], box[3] - box[1])
