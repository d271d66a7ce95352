"""The usual TIFF codecs for tifffile, without the 80 MB of imagecodecs that it takes them from."""

import io
import struct
from collections import ChainMap
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, PREDICTOR

from sortal.core.errors import UnreadableError


class _Codecs(ChainMap[int, Any]):
    def __missing__(self, key: int) -> Any:
        return self.maps[-1][key]  # tifffile's own error names the codec and its package.


def lend_codecs() -> None:
    """Pillow's libtiff unpacks LZW and Zstandard, whatever the samples inside are."""
    if find_spec("imagecodecs"):
        return
    tables: Any = tifffile.TIFF
    lent: dict[int, Any] = {
        code: partial(_unpack, code) for code in (COMPRESSION.LZW, COMPRESSION.ZSTD)
    }
    tables.DECOMPRESSORS = _Codecs(lent, tables.DECOMPRESSORS)
    tables.UNPREDICTORS = _Codecs({PREDICTOR.FLOATINGPOINT: _sum_floats}, tables.UNPREDICTORS)


def _unpack(compression: int, packed: bytes, out: int) -> bytes:
    """The `out` bytes of a strip or tile, given to Pillow as a grey picture of one strip."""
    height = next(rows for rows in range(min(out, 4096), 0, -1) if out % rows == 0)
    tags = {256: out // height, 257: height, 258: 8, 259: compression, 262: 1, 273: 8}
    tags |= {278: height, 279: len(packed)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    start = struct.pack("<2sHI", b"II", 42, 8 + len(packed))
    wrapped = start + packed + struct.pack("<H", len(tags)) + entries + bytes(4)
    return Image.open(io.BytesIO(wrapped), formats=["TIFF"]).tobytes()


def _sum_floats(values: np.ndarray, axis: int, out: Any = None) -> np.ndarray:
    """Undo the predictor of Adobe's TIFF Technical Note 3, on values (..., width, samples).

    A row holds all its values' highest bytes, then the next, each as a step from the last pixel's.
    """
    width, samples = values.shape[axis:]
    steps = (
        np.ascontiguousarray(values).view(np.uint8).reshape(-1, width * values.itemsize, samples)
    )
    planes = steps.cumsum(axis=1, dtype=np.uint8).reshape(-1, values.itemsize, width * samples)
    joined = np.ascontiguousarray(planes.swapaxes(1, 2)).view(values.dtype.newbyteorder(">"))
    return joined.astype(values.dtype).reshape(values.shape)


def page_values(page: tifffile.TiffPage) -> np.ndarray:
    """(height, width, samples), whether they are stored pixel by pixel or band by band."""
    try:
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    except (ValueError, NotImplementedError) as error:
        if "imagecodecs" not in str(error):
            raise
        raise UnreadableError(
            f"reading it needs the tiff extra ({error}). "
            'In Sortal\'s source folder, run: pip install ".[tiff]"'
        ) from error
    return planes.transpose(1, 2, 0, 3).reshape(page.imagelength, page.imagewidth, -1)
