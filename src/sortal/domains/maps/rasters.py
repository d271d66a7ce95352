"""Pictures and their true classes, read a window at a time and at any scale."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from PIL import Image

from sortal.core.data.dataset import Example
from sortal.core.data.drawings import Bounds, Size
from sortal.core.data.pictures import decode_picture, picture_content, picture_header
from sortal.core.data.samples import Decoding
from sortal.core.data.sources import Content, Lazy
from sortal.core.lazy import resolve

NO_CLASS = 255
"""In a map, no data; in the truth, no label."""
OPENERS = ("domains.maps.geo.hooks:open_raster",)
"""Places of `(example, decoding) -> Raster | None`, for files that are not decoded whole."""
_PREVIEW_SIDE = 512


class RasterWindow(NamedTuple):
    pixels: np.ndarray
    """RGB bytes (height, width, 3)."""
    valid: np.ndarray | None = None
    """Booleans (height, width), false for no-data and transparency. None where all is valid."""


def fitted(size: Size, longest: int) -> Size:
    """This shape, reduced if need be."""
    return scaled(size, min(1, longest / max(size)))


def scaled(size: Size, factor: float) -> Size:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


class Raster(Lazy):
    """Anything like a picture. Several threads may read it at once."""

    size: Size
    """Its upright width and height."""
    pixel_size: float | None = None
    """The metres of ground along a pixel's side, where that is known."""
    is_off_scale = False
    """As for a `Picture`."""

    @abstractmethod
    def read(self, box: Bounds, size: Size) -> RasterWindow:
        """A box inside it, in its own pixels and perhaps fractions, smoothly resized to `size`."""

    def valid(self, box: Bounds, size: Size) -> np.ndarray | None:
        """That of `read`, which a reader may be able to tell without the pixels."""
        return self.read(box, size).valid

    def decoded_by(self, decoding: Decoding) -> "Raster":
        """As a model with this decoding reads it, for a raster that has not been decoded yet."""
        return self

    def content(self) -> np.ndarray:
        """A small copy, for the audit and the report."""
        return self.read((0, 0, *self.size), fitted(self.size, _PREVIEW_SIDE)).pixels


class Truth(Lazy):
    """The true class of each pixel of an example, as its `mask`."""

    size: Size
    """That of its picture."""

    @abstractmethod
    def read(self, box: Bounds, size: Size) -> np.ndarray:
        """Bytes (height, width): positions in `Dataset.pixel_classes`, or NO_CLASS."""

    def opened(self) -> "Truth":
        """Ready for many reads. What it then holds in memory goes with the object returned."""
        return self

    def counts(self, classes: int) -> np.ndarray:
        """About how many pixels each class has."""
        values = self.content()
        counts = np.bincount(values.ravel(), minlength=classes)[:classes]
        return counts * (self.size[0] * self.size[1] / values.size)

    def content(self) -> np.ndarray:
        return self.opened().read((0, 0, *self.size), fitted(self.size, _PREVIEW_SIDE))


def nearest(values: Image.Image, whole: Size, box: Bounds, size: Size) -> np.ndarray:
    """A box of an image that covers a picture of size `whole`, resized without mixing values."""
    return np.asarray(values.resize(size, Image.Resampling.NEAREST, _within(values, whole, box)))


def _within(image: Image.Image, whole: Size, box: Bounds) -> Bounds:
    left, top, right, bottom = (
        min(edge * own / full, own)
        for edge, own, full in zip(box, image.size * 2, whole * 2, strict=True)
    )
    return left, top, right, bottom


class ArrayTruth(Truth):
    """Classes in memory, which are stretched over the picture if their size differs."""

    def __init__(self, classes: np.ndarray, size: Size | None = None) -> None:
        self._image = Image.fromarray(classes)
        self.size = size or self._image.size

    def read(self, box: Bounds, size: Size) -> np.ndarray:
        return nearest(self._image, self.size, box, size)


class PictureRaster(Raster):
    """A picture that is decoded whole, with the detail that `scale` of its size needs."""

    def __init__(self, content: Content, decoding: Decoding, scale: float = 1) -> None:
        least = min(scaled(picture_header(content)[0], scale))
        picture = decode_picture(content, least, decoding, with_valid=True)
        self.size, self.is_off_scale = picture.size, picture.is_off_scale
        self._image = Image.fromarray(picture.pixels)
        self._valid = None if picture.valid is None else Image.fromarray(picture.valid)

    def read(self, box: Bounds, size: Size) -> RasterWindow:
        within = _within(self._image, self.size, box)
        pixels = self._image.resize(size, Image.Resampling.BICUBIC, within)
        return RasterWindow(np.asarray(pixels), self.valid(box, size))

    def valid(self, box: Bounds, size: Size) -> np.ndarray | None:
        return None if self._valid is None else nearest(self._valid, self.size, box, size)


def open_raster(example: Example, decoding: Decoding, scale: float = 1) -> Raster:
    """`scale` is the finest at which it will be read. Raises UnreadableError."""
    if isinstance(example.source, Raster):
        return example.source.decoded_by(decoding)
    for place in OPENERS:
        raster: Raster | None = resolve(place)(example, decoding)
        if raster is not None:
            return raster
    return PictureRaster(picture_content(example), decoding, scale)
