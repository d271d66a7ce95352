"""A block of a class map, without the rows and columns that repeat the one before."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sortal.core.data.dataset import LABEL_SEPARATOR, Box
from sortal.domains.maps.class_map import ClassMap

BAND_ROWS, _PATCH_COLUMNS = 512, 2048


@dataclass(frozen=True)
class Patch:
    """A map that was enlarged from tiles or a coarser scale shrinks back, and loses nothing."""

    values: np.ndarray
    xs: np.ndarray
    """The edges of its columns, in the mosaic's pixels."""
    ys: np.ndarray

    @classmethod
    def of(cls, box: Box, classes: np.ndarray) -> "Patch":
        rows = np.flatnonzero(np.r_[True, (classes[1:] != classes[:-1]).any(axis=1)])
        classes = classes[rows]
        columns = np.flatnonzero(np.r_[True, (classes[:, 1:] != classes[:, :-1]).any(axis=0)])
        xs, ys = np.r_[box[0] + columns, box[2]], np.r_[box[1] + rows, box[3]]
        return cls(classes.take(columns, axis=1), xs, ys)

    def sums(self, marked: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        """The marked pixels in each cell of another grid, whose edges may lie beyond the patch."""
        return _between(_between(marked.T, self.xs, xs).T, self.ys, ys)


def values_of(name: str, class_map: ClassMap) -> list[int]:
    """Those that stand for a class: alone, or among a tile's several labels."""
    return [
        value
        for value, own in enumerate(class_map.classes)
        if name in (own, *own.split(LABEL_SEPARATOR))
    ]


def bands_of(class_map: ClassMap) -> Iterator[tuple[int, np.ndarray]]:
    """Its strips, cut again to BAND_ROWS each, with their first rows."""
    waiting: list[np.ndarray] = []
    top = 0
    for start, strip in class_map.strips():
        waiting.append(strip)
        end = start + len(strip)
        while end - top >= BAND_ROWS or top < end == class_map.size[1]:
            rows = np.concatenate(waiting)
            yield top, rows[:BAND_ROWS]
            waiting, top = [rows[BAND_ROWS:]], top + BAND_ROWS


def patches_of(top: int, band: np.ndarray) -> Iterator[Patch]:
    for left in range(0, band.shape[1], _PATCH_COLUMNS):
        block = band[:, left : left + _PATCH_COLUMNS]
        yield Patch.of((left, top, left + block.shape[1], top + len(block)), block)


def _between(values: np.ndarray, edges: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Along the first axis, the sum of a step function from each cut to the next."""
    cuts = cuts.clip(edges[0], edges[-1])
    step = np.searchsorted(edges, cuts).clip(1) - 1
    totals = np.cumsum(values * np.diff(edges).astype(np.int32)[:, None], axis=0, dtype=np.int32)
    return np.diff(totals[step] - values[step] * (edges[step + 1] - cuts)[:, None], axis=0)
