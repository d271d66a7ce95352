"""TIFF: which of a file's pages is the picture, and what its samples mean."""

import io
import logging
import math
from contextlib import suppress
from itertools import islice
from typing import IO

import numpy as np
import tifffile
from PIL import ExifTags, Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, SAMPLEFORMAT

from sortal.core.data.samples import Meaning, Samples, bands_last, check_size, turned, with_mask
from sortal.core.data.tiff_codecs import lend_codecs, page_values
from sortal.core.errors import TOO_LARGE, UnreadableError

MAX_SAMPLE_BYTES = 4 * 2**30
_MOST_PAGES = 4096
_GDAL_NODATA = 42113
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_COLOURS: dict[int, int] = {
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}

lend_codecs()
# A damaged file is named once, with its cause; tifffile's own lines would only add noise.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Tiff:
    """An opened file. Only its tags have been read."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        file = tifffile.TiffFile(io.BytesIO(content))
        # By their place in the file, because a damaged list of pages may run in a circle.
        listed = [*{one.offset: one.aspage() for one in islice(file.pages, _MOST_PAGES)}.values()]
        if not listed:
            raise UnreadableError("the picture is damaged or cut off (it has no page)")
        if listed[0].is_reduced:  # The picture itself may hang below its preview.
            listed += [page.aspage() for page in islice(listed[0].pages or (), _MOST_PAGES)]
        pictures = [page for page in listed if not page.is_mask] or listed
        full = [page for page in pictures if not page.is_reduced] or [max(pictures, key=_area)]
        self._page = page = max(full, key=_area)
        # Not every writer marks its previews, but they are all much smaller.
        self._pages = [one for one in full if 2 * _area(one) > _area(page)]
        self._mask = next((one for one in listed if one.is_mask and _same_size(one, page)), None)
        self._index = listed.index(page)
        self._orientation = page.tags.valueof(ExifTags.Base.Orientation, 1)

        check_size(page.imagewidth, page.imagelength)
        if page.photometric not in _COLOURS or page.imagedepth > 1 or page.dtype is None:
            raise UnreadableError("this kind of TIFF is not supported; export it as grey or RGB")
        if len(self._pages) > 1 and not all(one.shape == page.shape[:2] for one in self._pages):
            raise UnreadableError("multi-page TIFF is not supported; save a file per page")
        values = max(len(self._pages) * page.size, math.prod(page.chunks))
        if values * page.dtype.itemsize > MAX_SAMPLE_BYTES:
            raise UnreadableError(f"{TOO_LARGE} {MAX_SAMPLE_BYTES // 2**30} GB of samples")

    @property
    def size(self) -> tuple[int, int]:
        """The upright width and height."""
        shape = self._page.imagelength, self._page.imagewidth
        layout = np.broadcast_to(0, shape)
        if len(self._pages) > 1:
            layout = bands_last(np.broadcast_to(0, (len(self._pages), *shape)))
        height, width = turned(layout, self._orientation).shape[:2]
        return width, height

    @property
    def is_ordinary(self) -> bool:
        """Whether it is a plain 8-bit picture, which Pillow reads in all its modes and codecs."""
        page = self._page
        is_planar = page.planarconfig == PLANARCONFIG.SEPARATE and page.samplesperpixel > 1
        return (
            len(self._pages) == 1
            and not page.is_subifd
            and self._colours == _COLOURS[page.photometric]
            and page.sampleformat == SAMPLEFORMAT.UINT
            and page.bitspersample in (1, 2, 4, 8)
            and not (is_planar and page.photometric in _GREY)
        )

    @property
    def _has_alpha(self) -> bool:
        page = self._page
        if page.extrasamples:
            return page.extrasamples[-1] in _ALPHA
        return page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel == 4

    @property
    def _colours(self) -> int:
        return self._page.samplesperpixel - self._has_alpha

    def header(self) -> Image.Image:
        """Stands for the file where its format and tags are asked for. It has no pixels."""
        if self.is_ordinary:
            return self._opened()
        is_float = self._page.sampleformat == SAMPLEFORMAT.IEEEFP
        header = Image.new("RGB" if self._colours > 1 else "F" if is_float else "I;16", (1, 1))
        header.format = "TIFF"
        header.info["exif"] = self._content  # EXIF is a TIFF's own structure.
        if xmp := self._page.tags.valueof(ExifTags.Base.XMLPacket):
            header.info["xmp"] = xmp
        return header

    def _opened(self) -> Image.Image:
        image = Image.open(io.BytesIO(self._content), formats=["TIFF"])
        image.seek(self._index)
        return image

    def image(self) -> Image.Image:
        """An ordinary picture, upright."""
        self._require_whole()
        image = self._opened()
        image.load()
        if self._mask is not None:
            image = image.convert("RGBA")
            image.putalpha(Image.fromarray(self._is_there(self._mask)))
        return image

    def samples(self) -> Samples:
        """Any other picture, upright and at its full depth."""
        self._require_whole()
        page, has_alpha = self._page, self._has_alpha
        if len(self._pages) > 1:
            values = bands_last(np.stack([page_values(one)[..., 0] for one in self._pages]))
            return Samples(
                turned(values, self._orientation), Meaning("pages", False, self._no_data)
            )
        if page.bitspersample == 12 and page.samplesperpixel == 1:  # Pillow unpacks these.
            return Samples(np.asarray(self.image()), Meaning("colour", False, self._no_data))

        values = turned(page_values(page), self._orientation)
        if values.dtype.kind not in "uif" or page.photometric == PHOTOMETRIC.CIELAB:
            raise UnreadableError("this kind of TIFF is not supported; export it as grey or RGB")
        no_data, colours, profile = self._no_data, self._colours, page.iccprofile
        top = 2**page.bitspersample - 1 if values.dtype.kind == "u" else 1
        if has_alpha and EXTRASAMPLE.ASSOCALPHA in page.extrasamples:  # Stored times its alpha.
            share = np.where(values[..., -1:] > 0, values[..., -1:] / np.float32(top), 1)
            values[..., :-1] = np.minimum(values[..., :-1] / share, max(top, values.max()))
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            values[..., :colours] = top - values[..., :colours]
            no_data = None if no_data is None else top - no_data
        elif page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            values, colours, has_alpha, no_data = page.colormap.T[values[..., 0]], 3, False, None
        elif page.photometric == PHOTOMETRIC.SEPARATED and colours == 4:
            light = 1 - values[..., :4] / np.float32(top)
            rgb = (light[..., :3] * light[..., 3:] * top).astype(values.dtype)
            values, colours, profile = np.dstack([rgb, values[..., 4:]]), 3, None
        if self._mask is not None and not has_alpha:
            values, has_alpha = with_mask(values, self._is_there(self._mask)), True
        meaning = Meaning("colour" if colours in (1, 3) else "bands", has_alpha, no_data, profile)
        return Samples(values, meaning)

    def _is_there(self, mask: tifffile.TiffPage) -> np.ndarray:
        return np.asarray(turned(page_values(mask)[..., 0], self._orientation) != 0)

    @property
    def _no_data(self) -> float | None:
        with suppress(ValueError):
            return float(str(self._page.tags.valueof(_GDAL_NODATA)).replace(",", "."))
        return None

    def _require_whole(self) -> None:
        for page in self._pages:
            ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
            if page.compression != 1 and max(ends) > len(self._content):
                raise UnreadableError("the picture is damaged or cut off (its data ends early)")


def first_page(stream: IO[bytes]) -> tuple[set[int], int]:
    """Its tags' codes and its number of pixels, without reading the rest of the file."""
    page = tifffile.TiffFile(stream).pages.first
    return {tag.code for tag in page.tags}, _area(page)


def _area(page: tifffile.TiffPage) -> int:
    return page.imagewidth * page.imagelength


def _same_size(one: tifffile.TiffPage, other: tifffile.TiffPage) -> bool:
    return (one.imagewidth, one.imagelength) == (other.imagewidth, other.imagelength)
