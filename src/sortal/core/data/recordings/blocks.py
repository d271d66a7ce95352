"""Blocks of time, for recordings that are too few to hold any of them out."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

BLOCKS = 10
_CLASS_BLOCKS = 5
_LEAST_CHANGES = 4
"""From so many, no run of a label is cut: its two halves would give each other away."""
_MOST_SHARE = 0.7
_GAP_SHARE = 0.04


def are_spread(labels: Sequence[tuple[str, ...]], groups: Sequence[object], most: float) -> bool:
    """Whether the rows' classes mostly have no more than the share `most` in any one group."""
    sizes, largest = Counter(labels), Counter[tuple[str, ...]]()
    for (own, _), size in Counter(zip(labels, groups, strict=True)).items():
        largest[own] = max(largest[own], size)
    spread = [size for own, size in sizes.items() if largest[own] <= most * size]
    return len(spread) > 1 and sum(spread) >= len(labels) / 2


def time_blocks(labels: Sequence[tuple[str, ...]]) -> tuple[np.ndarray, bool]:
    """For rows in order of time, each one's block; and whether each class had to be cut apart."""
    numbers = {own: number for number, own in enumerate(dict.fromkeys(labels))}
    classes = np.array([numbers[own] for own in labels])
    runs = np.r_[0, np.cumsum(np.diff(classes) != 0)]
    blocks = _cut(runs, BLOCKS)
    if all(are_spread(labels, one.tolist(), _MOST_SHARE) for one in (blocks, runs)):
        return blocks, False
    for number in numbers.values():
        blocks[classes == number] = _cut(runs[classes == number], _CLASS_BLOCKS)
    return blocks, True


def _cut(runs: np.ndarray, count: int) -> np.ndarray:
    """Near-equal blocks. Where it can, a cut lies between two runs of a label, not inside one."""
    size = len(runs) / count
    cuts, changes = (np.arange(1, count) * size).round(), np.flatnonzero(np.diff(runs)) + 1
    if len(changes):
        nearest = changes[abs(changes - cuts[:, None]).argmin(axis=1)]
        cuts = np.where(
            (abs(nearest - cuts) <= size / 2) | (len(changes) >= _LEAST_CHANGES), nearest, cuts
        )
    return np.asarray(np.unique(cuts).searchsorted(np.arange(len(runs)), "right"))


def borders(blocks: np.ndarray, files: np.ndarray) -> np.ndarray:
    """Marks the rows on each side of a cut inside a file."""
    reach = max(1, round(_GAP_SHARE * len(blocks) / BLOCKS))
    marks = np.zeros(len(blocks), bool)
    for cut in np.flatnonzero((np.diff(blocks) != 0) & (files[1:] == files[:-1])) + 1:
        marks[max(0, cut - reach) : cut + reach] = True
    return marks
