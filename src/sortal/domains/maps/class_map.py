"""A class for each pixel of a picture, kept compressed, so that a mosaic's fits in memory."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from sortal.core.data.drawings import Size
from sortal.domains.maps.rasters import NO_CLASS, fitted
from sortal.domains.maps.regions import ConnectedRegion, find_regions

LEAST_PIXELS = 16
"""Smaller specks count towards the cover, and are no regions."""


@dataclass(frozen=True)
class ClassMap:
    """A value is a position in `classes`, or 255 for no data. `numpy.asarray` gives them all."""

    classes: tuple[str, ...]
    size: Size
    counts: tuple[int, ...]
    """The pixels of each class."""
    pixel_size: float | None = None
    """In metres, where it is known."""
    packed: tuple[bytes, ...] = field(default=(), repr=False)

    @classmethod
    def of(
        cls, strips: Iterable[np.ndarray], classes: Iterable[str], pixel_size: float | None = None
    ) -> "ClassMap":
        """From strips of bytes (rows, width), top first."""
        names, packed, height, width = tuple(classes), [], 0, 0
        counts = np.zeros(NO_CLASS + 1, dtype=np.int64)
        for strip in strips:
            counts += Image.fromarray(strip).histogram()
            packed.append(zlib.compress(strip.tobytes(), 1))
            height, width = height + len(strip), strip.shape[1]
        own_counts = tuple(counts[: len(names)].tolist())
        return cls(names, (width, height), own_counts, pixel_size, tuple(packed))

    def strips(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each strip's first row, and its values (rows, width)."""
        top = 0
        for packed in self.packed:
            strip = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(-1, self.size[0])
            yield top, strip
            top += len(strip)

    def __array__(self, dtype: type | None = None, copy: bool | None = None) -> np.ndarray:
        return np.concatenate([strip for _, strip in self.strips()], dtype=dtype)

    @property
    def cover(self) -> dict[str, float]:
        """Each class's share of the pixels that have data."""
        total = max(1, sum(self.counts))
        return {
            name: round(n / total, 6) for name, n in zip(self.classes, self.counts, strict=True)
        }

    def regions(self, least: int = LEAST_PIXELS) -> list[ConnectedRegion]:
        """The connected regions of `least` pixels or more: by class, and the largest first."""
        return find_regions(self.strips(), self.classes, least)

    def reduced(self, longest: int) -> np.ndarray:
        """The values at no more than this many pixels a side."""
        columns, rows = (
            ((np.arange(small) + 0.5) * full / small).astype(int)
            for small, full in zip(fitted(self.size, longest), self.size, strict=True)
        )
        return np.concatenate(
            [
                strip[rows[(rows >= top) & (rows < top + len(strip))] - top][:, columns]
                for top, strip in self.strips()
            ]
        )
