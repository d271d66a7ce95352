"""A mosaic as the pixel models read it: any box, at any scale, decoded as in training."""

import math
from functools import lru_cache

import numpy as np
from PIL import Image

from sortal.core.data.dataset import Box
from sortal.core.data.drawings import Bounds, Size
from sortal.core.data.pictures import decode_picture
from sortal.core.data.samples import Decoding, chosen_bands
from sortal.domains.maps.geo.mosaic import Mosaic, has_data
from sortal.domains.maps.rasters import Raster, RasterWindow

_CHUNK_SIDE, _MOST_SIDE_READ = 256, 2048
_MOST_PIXELS_READ = _MOST_SIDE_READ**2
_CHUNKS_KEPT = 512
_FILTER_REACH = 2


class MosaicRaster(Raster):
    def __init__(self, mosaic: Mosaic, decoding: Decoding) -> None:
        self.mosaic, self.decoding = mosaic, decoding
        self.size, self.pixel_size = mosaic.size, mosaic.pixel_size
        chosen_bands(mosaic.window((0, 0, 1, 1)), decoding.bands)  # Refuses before the long work.
        if mosaic.dtype != np.uint8:
            self.is_off_scale = decode_picture(mosaic.sample, None, decoding).is_off_scale

    def decoded_by(self, decoding: Decoding) -> Raster:
        return self if decoding == self.decoding else MosaicRaster(self.mosaic, decoding)

    def read(self, box: Bounds, size: Size) -> RasterWindow:
        shrinks = (box[2] - box[0]) / size[0], (box[3] - box[1]) / size[1]
        factor = max(1, int(min(shrinks) + 1e-6))
        # With all that the filter reaches, so that neighbouring windows agree where they meet.
        reach = _FILTER_REACH * max(1, *shrinks) + factor
        width, height = (math.ceil(side / factor) for side in self.size)
        left, top = (max(0, int((edge - reach) / factor)) for edge in box[:2])
        right = min(width, math.ceil((box[2] + reach) / factor))
        bottom = min(height, math.ceil((box[3] + reach) / factor))
        pixels, valid = self._reduced((left, top, right, bottom), factor)
        within = (
            box[0] / factor - left,
            box[1] / factor - top,
            min(box[2] / factor, right) - left,
            min(box[3] / factor, bottom) - top,
        )
        resized = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC, within))
        if valid.all():
            return RasterWindow(resized)
        mask = Image.fromarray(valid).resize(size, Image.Resampling.NEAREST, within)
        return RasterWindow(resized, np.asarray(mask))

    def valid(self, box: Bounds, size: Size) -> np.ndarray | None:
        if not self.mosaic.may_lack_data:
            return None
        left, top = int(box[0]), int(box[1])
        if box == (whole := (left, top, left + size[0], top + size[1])):
            return self.mosaic.has_data(whole, self.decoding.bands)
        return self.read(box, size).valid

    def _reduced(self, box: Box, factor: int) -> tuple[np.ndarray, np.ndarray]:
        """A box of the mosaic once that is reduced by a whole factor."""
        left, top, right, bottom = box
        pixels = np.empty((bottom - top, right - left, 3), np.uint8)
        valid = np.empty(pixels.shape[:2], bool)
        across, down = self._chunk_size(factor)
        for y in range(top - top % down, bottom, down):
            for x in range(left - left % across, right, across):
                chunk = _chunk(self, factor, (x, y, x + across, y + down))
                rows = slice(max(top, y), min(bottom, y + down))
                columns = slice(max(left, x), min(right, x + across))
                for whole, part in zip((pixels, valid), chunk, strict=True):
                    whole[_less(rows, top), _less(columns, left)] = part[
                        _less(rows, y), _less(columns, x)
                    ]
        return pixels, valid

    def _chunk_size(self, factor: int) -> Size:
        if self.mosaic.is_in_strips:  # A square would unpack the whole width of each of its rows.
            across = math.ceil(self.size[0] / factor)
            return across, max(1, min(_CHUNK_SIDE**2, _MOST_PIXELS_READ // factor**2) // across)
        side = max(1, min(_CHUNK_SIDE, _MOST_SIDE_READ // factor))
        return side, side


def _less(span: slice, start: int) -> slice:
    return slice(span.start - start, span.stop - start)


@lru_cache(_CHUNKS_KEPT)
def _chunk(raster: MosaicRaster, factor: int, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """Windows overlap, and each part of the mosaic is decoded once for them all."""
    left, top, right, bottom = (factor * edge for edge in box)
    width, height = raster.size
    samples = raster.mosaic.window((left, top, min(right, width), min(bottom, height)))
    valid = has_data(samples, raster.decoding.bands)
    rows, columns = (
        np.minimum(np.arange(0, side, factor) + factor // 2, side - 1) for side in valid.shape
    )
    if samples.dtype != np.uint8 and not valid.any():  # There is nothing to scale.
        pixels = np.zeros((len(rows), len(columns), 3), np.uint8)
    else:
        image = Image.fromarray(decode_picture(samples, None, raster.decoding).pixels)
        pixels = np.asarray(image.reduce(factor))
    return pixels, valid[rows][:, columns]
