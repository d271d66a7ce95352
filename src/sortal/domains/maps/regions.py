"""The connected regions of a map, found strip by strip."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sortal.core.data.dataset import Box
from sortal.domains.maps.rasters import NO_CLASS


class ConnectedRegion(NamedTuple):
    """Pixels of one class that touch by their sides."""

    label: str
    pixels: int
    box: Box
    """Left, top, right and bottom; the last two lie just outside it."""


_VALUE, _PIXELS, _LEFT, _TOP, _RIGHT, _BOTTOM = range(6)


def find_regions(
    strips: Iterable[tuple[int, np.ndarray]], classes: Sequence[str], least: int
) -> list[ConnectedRegion]:
    """By class, and the largest first. Only regions that reach a strip's last row are carried."""
    from scipy import sparse  # Slow to load, and a plain `predict` needs no regions.

    found, carried = [], np.zeros((0, 6), np.int64)
    last_row = last_owners = None
    for top, strip in strips:
        runs, owners, links = _runs(strip, top)
        owners, links = owners + len(carried), links + len(carried)
        if last_row is not None and last_owners is not None:
            joined = last_row == strip[0]
            links = np.c_[links, [last_owners[joined], owners[0][joined]]]
        parts = np.r_[carried, runs]
        touching = sparse.coo_array(
            (np.ones(links.shape[1], bool), tuple(links)), (len(parts),) * 2
        )
        numbers = sparse.csgraph.connected_components(touching, directed=False)[1]
        merged = _merged(parts, numbers)
        still_open, last_owners = np.unique(numbers[owners[1]], return_inverse=True)
        closed = np.delete(merged, still_open, axis=0)
        found.append(closed[closed[:, _PIXELS] >= least])
        carried, last_row = merged[still_open], strip[-1]
    table = np.concatenate([*found, carried])
    table = table[(table[:, _VALUE] != NO_CLASS) & (table[:, _PIXELS] >= least)]
    table = table[
        np.lexsort((table[:, _LEFT], table[:, _TOP], -table[:, _PIXELS], table[:, _VALUE]))
    ]
    return [
        ConnectedRegion(classes[value], pixels, tuple(box))
        for value, pixels, *box in table.tolist()
    ]


def _runs(strip: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows' runs; which of them hold the first and last rows' pixels; and pairs that touch."""
    width = strip.shape[1]
    begins = np.ones(strip.shape, bool)
    begins[:, 1:] = strip[:, 1:] != strip[:, :-1]
    starts = np.flatnonzero(begins)
    lengths, (rows, lefts) = np.diff(starts, append=strip.size), np.divmod(starts, width)
    runs = np.c_[strip.ravel()[starts], lengths, lefts, top + rows, lefts + lengths, top + rows + 1]
    # Two runs that touch do so where the later of them begins.
    meets = np.flatnonzero((strip[1:] == strip[:-1]) & (begins[1:] | begins[:-1]))
    outer = np.arange(width) + np.array([[0], [strip.size - width]])
    owners, links = (starts.searchsorted(at, "right") - 1 for at in (outer, [meets, meets + width]))
    return runs, np.asarray(owners), np.asarray(links)


def _merged(parts: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    order = np.argsort(numbers, kind="stable")
    firsts = np.flatnonzero(np.diff(numbers[order], prepend=-1))
    joins = np.maximum, np.add, np.minimum, np.minimum, np.maximum, np.maximum
    return np.transpose(
        [join.reduceat(column, firsts) for join, column in zip(joins, parts[order].T, strict=True)]
    )
