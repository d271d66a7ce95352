"""Cutting a raster into overlapping windows, and joining their answers without seams."""

import math
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple, overload

import numpy as np
from PIL import Image

from sortal.core.data.dataset import Box
from sortal.core.data.drawings import Bounds, Size
from sortal.domains.maps.rasters import NO_CLASS, Raster, RasterWindow, Truth, scaled

WINDOW, OVERLAP = 16, 2
"""In patches. A window may be a little larger or smaller, to fit its picture."""
LEAST_PATCH, MOST_PATCH = 7, 28
"""In working pixels. The backbone takes 14, and the pixels' own layers use up to twice that."""
_STRIP_PIXELS = 2**23


class View(NamedTuple):
    """The scale at which a model looks at pictures."""

    scale: float
    """Working pixels for each of a picture's own."""
    patch: int
    """Working pixels along the side of a patch."""

    @classmethod
    def with_patches_of(cls, pixels: float) -> "View":
        """For patches of about this many of a picture's own pixels."""
        # A picture is quickest to read at a half, a quarter or an eighth of its size.
        for factor in (2, 4, 8):
            if 0.75 * MOST_PATCH <= round(pixels / factor) <= MOST_PATCH:
                return cls(1 / factor, round(pixels / factor))
        patch = min(max(round(pixels), LEAST_PATCH), MOST_PATCH)
        return cls(min(1.0, patch / round(max(pixels, 1))), patch)


def usual_view(size: Size, windows: float = 8) -> View:
    """The view in which a picture of this size has the area of so many windows."""
    return View.with_patches_of(math.sqrt(size[0] * size[1] / windows) / WINDOW)


class Grid:
    """The windows that cover a raster. Boxes are in working pixels."""

    def __init__(self, size: Size, view: View) -> None:
        self.size, self.working = size, scaled(size, view.scale)
        self._columns, self._rows = (_spans(length, view.patch) for length in self.working)
        self.boxes: list[Box] = [
            (left, top, right, bottom)
            for (top, bottom), (left, right) in product(self._rows, self._columns)
        ]

    def own_box(self, box: Box) -> Bounds:
        """In the raster's own pixels."""
        (width, height), (across, down) = self.size, self.working
        left, top, right, bottom = box
        return (
            left * width / across,
            top * height / down,
            right * width / across,
            bottom * height / down,
        )

    @overload
    def read(self, source: Raster, box: Box) -> RasterWindow: ...
    @overload
    def read(self, source: Truth, box: Box) -> np.ndarray: ...
    def read(self, source: Raster | Truth, box: Box) -> RasterWindow | np.ndarray:
        """A raster's gaps are filled with its usual colour, so that their edges show nothing."""
        found = source.read(self.own_box(box), (box[2] - box[0], box[3] - box[1]))
        if isinstance(found, np.ndarray) or found.valid is None or not found.valid.any():
            return found
        usual = np.median(found.pixels[found.valid][::16], axis=0).astype(np.uint8)
        return RasterWindow(np.where(found.valid[..., None], found.pixels, usual), found.valid)

    def strips(
        self, answers: Iterable[np.ndarray | None], raster: Raster, size: Size | None = None
    ) -> Iterator[np.ndarray]:
        """The classes at full size, or at `size`, in strips from the top.

        `answers` has each window's probabilities (classes, height, width), or None for no data.
        """
        width, height = size = size or self.size
        across, down = (own / working for own, working in zip(size, self.working, strict=True))
        for top, bottom, cells in self._blended(iter(answers)):
            first, last = round(top * down), round(bottom * down)
            step = max(1, _STRIP_PIXELS // width)
            for start in range(first, last, step):
                rows = min(step, last - start)
                strip = np.full((rows, width), NO_CLASS, np.uint8)
                for left, cell in cells:
                    low, high = round(left * across), round((left + cell.shape[2]) * across)
                    box = low / across, start / down, high / across, (start + rows) / down
                    if high > low:
                        within = np.subtract(box, (left, top) * 2)
                        strip[:, low:high] = _likeliest(cell, within, (high - low, rows))
                ratio = self.size[1] / height
                own = 0, start * ratio, self.size[0], min((start + rows) * ratio, self.size[1])
                if (valid := raster.valid(own, (width, rows))) is not None:
                    strip[~valid] = NO_CLASS
                yield strip

    def _blended(
        self, answers: Iterator[np.ndarray | None]
    ) -> Iterator[tuple[int, int, list[tuple[int, np.ndarray]]]]:
        """For each row of windows, the rows that are final, as cells of probabilities in bytes.

        A window fades into the next. Only what overlaps a later window is kept in floats.
        """
        above: dict[int, np.ndarray] = {}
        column_fades = _fades(self._columns)
        for (top, _), (rows, down) in zip(self._rows, _fades(self._rows), strict=True):
            cells, below, before = [], {}, None
            for (left, _), (columns, across) in zip(self._columns, column_fades, strict=True):
                answer, upper = next(answers), above.get(left)
                present = [one for one in (answer, before, upper) if one is not None]
                if not any(one.any() for one in present):
                    before = None
                    continue
                fade = np.outer(255 * down, across)
                summed = fade * (
                    np.zeros((len(present[0]), 1, 1), np.float32) if answer is None else answer
                )
                if before is not None:
                    summed[:, :, : before.shape[2]] += before
                if upper is not None:
                    summed[:, : upper.shape[1], :columns] += upper
                before, below[left] = summed[:, :, columns:], summed[:, rows:, :columns].copy()
                cells.append((left, (summed[:, :rows, :columns] + 0.5).astype(np.uint8)))
            above = below
            yield top, top + rows, cells


def _spans(length: int, patch: int) -> list[tuple[int, int]]:
    overlap = OVERLAP * patch
    count = max(1, math.ceil((length - overlap) / (patch * (WINDOW - OVERLAP)) - 0.3))
    side = min(length, patch * round((length + (count - 1) * overlap) / count / patch))
    if count == 1:
        return [(0, length)]
    starts = np.linspace(0, length - side, count).round().astype(int).tolist()
    return [(start, start + side) for start in starts]


def _fades(spans: list[tuple[int, int]]) -> list[tuple[int, np.ndarray]]:
    """For each span, how much of it no later one covers, and weights that add up to one."""
    totals, tents = np.zeros(spans[-1][1], np.float32), []
    for start, end in spans:
        steps = np.arange(end - start, dtype=np.float32) + 0.5
        tents.append(np.minimum(steps, steps[::-1]))
        totals[start:end] += tents[-1]
    ends = [start for start, _ in spans[1:]] + [len(totals)]
    return [
        (final - start, tent / totals[start:end])
        for (start, end), final, tent in zip(spans, ends, tents, strict=True)
    ]


def _likeliest(cell: np.ndarray, box: np.ndarray, size: Size) -> np.ndarray:
    """Probabilities are enlarged, and not classes, so that borders stay smooth."""
    left, top, right, bottom = box.clip(0, cell.shape[:0:-1] * 2).tolist()
    peaks = cell.max(axis=0)
    winners = [index for index, plane in enumerate(cell) if (plane == peaks).any()]
    classes, best = np.full(size[::-1], winners[0], np.uint8), np.zeros(size[::-1], np.uint8)
    for index in winners if winners[1:] else ():
        image = Image.fromarray(cell[index])
        plane = np.asarray(
            image.resize(size, Image.Resampling.BILINEAR, (left, top, right, bottom))
        )
        np.putmask(classes, plane > best, index)
        np.maximum(best, plane, out=best)
    return classes
