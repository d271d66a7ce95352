"""Which ground is sprayed: the cells with enough of a class, and a margin around them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sortal.core.errors import SortalError
from sortal.core.spray import Spray
from sortal.domains.maps.geo.patches import Patch
from sortal.domains.maps.rasters import NO_CLASS

MOST_CELLS = 25_000_000

_SLIVER = 0.1
"""Less of a cell, at the mosaic's edge, is a part of the cell before it."""
_OUTSIDE, _SPARED, _SPRAYED = range(3)


class Zone(NamedTuple):
    """A rectangle in the mosaic's pixels. Terminals differ in how they read holes, so none has."""

    left: float
    top: float
    right: float
    bottom: float
    is_sprayed: bool

    @property
    def pixels(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)


@dataclass(frozen=True)
class _Axis:
    edges: np.ndarray
    """Of the cells, in pixels. The last cell ends with the mosaic."""
    margin: float

    @classmethod
    def of(cls, pixels: int, step: float, spray: Spray) -> "_Axis":
        side = spray.cell / step
        rest = max(0.501, _SLIVER * side)  # Less than half a pixel would hold no pixel's middle.
        starts = side * np.arange(max(1, math.ceil((pixels - rest) / side)))
        return cls(np.r_[starts, pixels], spray.margin / step)

    @property
    def cuts(self) -> np.ndarray:
        """A pixel belongs to the cell that its middle lies in."""
        return np.asarray(np.ceil(self.edges - 0.5), np.int64)

    def strips(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Cut also where margins end: the edges, each strip's cell, and the cells in its reach."""
        edges, margin = self.edges, self.margin
        fine = np.unique(np.r_[edges, edges - margin, edges + margin].clip(0, edges[-1]))
        fine = fine[np.r_[True, np.diff(fine) > 1e-3]]
        middles = (fine[1:] + fine[:-1]) / 2
        own, first, last = (
            (np.searchsorted(edges, middles + shift) - 1).clip(0, len(edges) - 2)
            for shift in (0, -margin, margin)
        )
        return fine, own, first, last + 1


class Cells:
    """A grid that starts at the mosaic's top left corner, and runs along its rows and columns."""

    def __init__(
        self, spray: Spray, values: Sequence[int], size: tuple[int, int], step: tuple[float, float]
    ) -> None:
        """`values` are those of the class map that are to be sprayed; `step` is in metres."""
        self._least_cover = spray.least_cover
        self._is_target = np.isin(np.arange(NO_CLASS + 1), values)
        self._across, self._down = map(_Axis.of, size, step, (spray, spray))
        shape = len(self._down.edges) - 1, len(self._across.edges) - 1
        self._targets = np.zeros(shape, np.min_scalar_type(int(_most_in_a_cell(spray, step))))
        self._mapped = np.zeros_like(self._targets)

    def add(self, patch: Patch) -> None:
        (columns, xs), (rows, ys) = _touched(self._across, patch.xs), _touched(self._down, patch.ys)
        for totals, marked in (
            (self._targets, self._is_target[patch.values]),
            (self._mapped, patch.values != NO_CLASS),
        ):
            totals[rows, columns] += patch.sums(marked, xs, ys).astype(totals.dtype)

    def zones(self) -> Iterator[Zone]:
        """Every cell that has data lies in one or more, and none overlaps another."""
        xs, ys = self._across.strips()[0], self._down.strips()[0]
        begun: dict[tuple[int, int, int], int] = {}
        for row, runs in enumerate(self._runs()):
            for run in sorted(begun.keys() - runs):
                first, end, state = run
                yield Zone(xs[first], ys[begun.pop(run)], xs[end], ys[row], state == _SPRAYED)
            begun |= dict.fromkeys(runs - begun.keys(), row)

    def _runs(self) -> Iterator[set[tuple[int, int, int]]]:
        """For each strip from the top, where equal states start and end; at last, nothing."""
        is_chosen = np.array(
            [
                (targets > 0) & (targets >= self._least_cover * mapped)
                for targets, mapped in zip(self._targets, self._mapped, strict=True)
            ]
        )
        _, columns, lefts, rights = self._across.strips()
        for row, top, bottom in zip(*self._down.strips()[1:], strict=True):
            before = np.r_[0, np.cumsum(is_chosen[top:bottom].any(axis=0))]
            states = np.where(before[rights] > before[lefts], _SPRAYED, _SPARED)
            states[self._mapped[row, columns] == 0] = _OUTSIDE
            cuts = np.flatnonzero(np.diff(states, prepend=-1, append=-1)).tolist()
            runs = zip(cuts, cuts[1:], states[cuts[:-1]].tolist(), strict=False)
            yield {run for run in runs if run[2] != _OUTSIDE}
        yield set()


def require_fitting(spray: Spray, size: tuple[int, int], step: tuple[float, float]) -> None:
    if spray.cell < max(step):
        raise SortalError(
            f"--cell is {spray.cell:g} m, and a pixel spans {max(step):.3g} m. Give a larger cell."
        )
    least = math.sqrt(math.prod(size) * math.prod(step) / MOST_CELLS)
    if spray.cell < least:
        raise SortalError(
            f"--cell {spray.cell:g} would make over {MOST_CELLS:,} cells. "
            f"Give {1.06 * least:.2g} m or more."
        )


def _most_in_a_cell(spray: Spray, step: tuple[float, float]) -> float:
    return math.prod((1 + _SLIVER) * spray.cell / side + 2 for side in step)


def _touched(axis: _Axis, edges: np.ndarray) -> tuple[slice, np.ndarray]:
    cuts = axis.cuts
    first, end = np.searchsorted(cuts, edges[0], "right") - 1, np.searchsorted(cuts, edges[-1])
    return slice(first, end), cuts[first : end + 1]
