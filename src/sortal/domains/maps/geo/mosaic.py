"""A GeoTIFF of any size, read in windows that mean what the whole picture would."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags

from sortal.core.data import depth
from sortal.core.data.dataset import Box
from sortal.core.data.samples import (
    Meaning,
    Samples,
    check_size,
    chosen_bands,
    with_mask,
    with_span,
)
from sortal.core.data.sources import FileSource
from sortal.core.errors import UnreadableError
from sortal.domains.maps.geo.gdal import reading, window_of
from sortal.domains.maps.geo.ground import ground_of

ONLY_NO_DATA = "holds no pixel values, only no-data"

_SAMPLE_SIDE, _SAMPLED_WINDOWS, _SAMPLE_STEP = 256, 32, 7
_PIXELS_AT_ONCE = 2**21


class Mosaic:
    """It holds no pixels and no open file, so that it can go to a cluster's workers."""

    def __init__(self, source: FileSource) -> None:
        self.source = source
        with reading(source) as file:
            self.size: tuple[int, int] = file.width, file.height
            self.crs, self.transform = file.crs, file.transform
            self.ground = ground_of(self.crs, self.transform, self.size)
            self.bands: int = file.count
            self.no_data: float | None = file.nodata
            kinds, flags = file.colorinterp, file.mask_flag_enums[0]
            if file.dtypes[0].startswith("complex") or ColorInterp.cyan in kinds:
                raise UnreadableError("this kind of GeoTIFF is not supported; export it as RGB")
            self.dtype = np.dtype(file.dtypes[0])
            self.is_in_strips: bool = file.block_shapes[0][1] == file.width
            self._has_alpha = self.bands > 1 and kinds[-1] == ColorInterp.alpha
            self._has_mask = flags == [MaskFlags.per_dataset] and not self._has_alpha
            self._palette = _palette(file) if kinds[0] == ColorInterp.palette else None
            profile = file.tags(ns="COLOR_PROFILE").get("SOURCE_ICC_PROFILE")
            self._profile = base64.b64decode(profile) if profile else None

    def values(self, box: Box) -> np.ndarray:
        """As they are stored: (height, width, bands)."""
        check_size(box[2] - box[0], box[3] - box[1])
        with reading(self.source) as file:
            values = np.empty((box[3] - box[1], box[2] - box[0], self.bands), self.dtype)
            file.read(window=window_of(box), out=values.transpose(2, 0, 1))
        return values

    def window(self, box: Box) -> Samples:
        samples = self._unscaled(box)
        if samples.dtype == np.uint8:
            return samples
        return Samples(samples, replace(samples.meaning, whole=self.sample.meaning.whole))

    def with_data(self, boxes: Iterable[Box]) -> Iterator[Box]:
        found = (box for box in boxes if self.has_data(box).any())
        if (first := next(found, None)) is None:
            raise UnreadableError(ONLY_NO_DATA)
        yield first
        yield from found

    @property
    def pixel_size(self) -> float | None:
        """In metres."""
        return self.ground.pixel_area**0.5 if self.ground else None

    @property
    def may_lack_data(self) -> bool:
        is_marked = self._has_alpha or self._has_mask or self.no_data is not None
        return is_marked or self.dtype.kind == "f" or self._palette is not None

    def has_data(self, box: Box, bands: Sequence[int] = ()) -> np.ndarray:
        """Booleans (height, width), for a model that reads these bands."""
        left, top, right, bottom = box
        is_there = np.ones((bottom - top, right - left), bool)
        rows = max(1, _PIXELS_AT_ONCE // (right - left))
        for start in range(top, bottom, rows) if self.may_lack_data else ():
            samples = self._unscaled((left, start, right, min(start + rows, bottom)))
            is_there[start - top : start - top + rows] = has_data(samples, bands)
        return is_there

    def position(self, box: Box) -> Sequence[float]:
        if self.ground is None:
            return ()
        middle = np.reshape(box, (2, 2)).mean(axis=0, keepdims=True)
        return [round(value, 8) for value in self.ground.degrees(middle)[0, ::-1].tolist()]

    def blocks(self, across: int, down: int, area: Box | None = None) -> Iterator[Box]:
        """Row by row, without overlap."""
        left, top, right, bottom = area or (0, 0, *self.size)
        for y in range(top, bottom, down):
            for x in range(left, right, across):
                yield x, y, min(x + across, right), min(y + down, bottom)

    def _unscaled(self, box: Box) -> Samples:
        values, has_alpha, no_data = self.values(box), self._has_alpha, self.no_data
        if self._palette is not None:
            values, has_alpha, no_data = self._palette[values[..., 0]], True, None
        elif self._has_mask:
            with reading(self.source) as file:
                is_there = file.read_masks(1, window=window_of(box)) != 0
            values, has_alpha = with_mask(values, is_there), True
        is_colour = values.shape[2] - has_alpha in (1, 3)
        meaning = Meaning("colour" if is_colour else "bands", has_alpha, no_data, self._profile)
        return Samples(values, meaning)

    @cached_property
    def sample(self) -> Samples:
        """A column of pixels from all over the mosaic, by which all its windows share one scale."""
        boxes, found = list(self.blocks(_SAMPLE_SIDE, _SAMPLE_SIDE)), []
        for place in np.random.default_rng(0).permutation(len(boxes)):
            samples = self._unscaled(boxes[place])
            if len(pixels := np.asarray(samples)[has_data(samples)]):
                found.append(pixels[::_SAMPLE_STEP].copy())
            if len(found) == _SAMPLED_WINDOWS:
                break
        if not found:
            raise UnreadableError(ONLY_NO_DATA)
        return with_span(Samples(np.concatenate(found)[:, None], samples.meaning))


def has_data(samples: Samples, bands: Sequence[int] = ()) -> np.ndarray:
    """False where a pixel is transparent, or no-data in every band."""
    colour, alpha = (chosen_bands(samples, bands) if bands else samples).parts()
    no_data = samples.meaning.no_data
    is_there = np.full(colour.shape[:2], no_data is None and colour.dtype.kind != "f")
    if not is_there.all():
        for band in np.atleast_3d(colour).transpose(2, 0, 1):
            is_there |= ~depth.is_missing(band, no_data)
    return is_there if alpha is None else is_there & (alpha != 0)


def _palette(file: Any) -> np.ndarray:
    colours = np.zeros((np.iinfo(file.dtypes[0]).max + 1, 4), np.uint8)
    for value, colour in file.colormap(1).items():
        colours[value] = colour
    return colours
