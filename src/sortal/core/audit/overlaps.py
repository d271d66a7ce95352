"""Signals that share a stretch of samples, as windows that were cut from one recording do.

A few short stretches of each signal are looked up, by a hash, at every place in all the others.
Where one is found, the whole overlap must agree.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from sortal.core.audit.copies import members_of, number_keys
from sortal.core.audit.findings import Finding
from sortal.core.data.dataset import Dataset
from sortal.core.errors import count

_KEY_STEPS, _ANCHORS = 8, 3
_MOST_FINDS = 256
"""A stretch that occurs more often than this says nothing of where a signal came from."""
_LEAST_CHANGES, _LEAST_SHARE = 10, 0.08
_TOLERANCE = 0.02
"""Of the usual step from sample to sample: room for numbers that were saved with fewer digits."""
_BLOCKS = 10
_CHUNK_VALUES = 2**18
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Overlaps:
    groups: np.ndarray
    """Recordings; or blocks of time, of a recording that would leave nothing to split."""
    recordings: np.ndarray
    """The same, but that each row of such a recording stands alone."""
    links: np.ndarray
    """Rows of (first, second, the step of the first at which the second starts)."""
    borders: np.ndarray
    """Marks the rows that overlap another block, or lie beside a cut in a recording."""
    findings: list[Finding]

    def touching(self, marked: np.ndarray) -> np.ndarray:
        """Marks the rows that share a stretch or a recording with a marked one."""
        found = np.isin(self.recordings, self.recordings[marked])
        for own, other in (self.links.T[:2], self.links.T[1::-1]):
            found[own[marked[other]]] = True
        return found


def find_overlaps(dataset: Dataset, signals: Sequence[np.ndarray]) -> Overlaps:
    """`signals` are (channels, steps); without any, nothing overlaps."""
    size, links = len(dataset), _Windows(signals).links() if signals else np.empty((0, 3), int)
    graph = sparse.csr_array((np.arange(1, len(links) + 1), links.T[:2]), (size, size))
    groups = connected_components(graph, directed=False)[1]
    recordings, borders, findings = groups.copy(), np.zeros(size, bool), []
    classes = number_keys(one.labels for one in dataset.examples)
    class_sizes, names = np.bincount(classes), dataset.names
    for rows in map(np.array, members_of(groups)):
        detail = f"{count(len(rows), 'signal')} share stretches"
        inside, held = np.unique(classes[rows], return_counts=True)
        if len(rows) >= 2 * _BLOCKS and (held > class_sizes[inside] / 2).any():
            in_time = _in_time(graph, links, rows[0])
            groups[in_time] = groups.max() + 1 + np.arange(len(rows)) * _BLOCKS // len(rows)
            recordings[rows] = recordings.max() + 1 + np.arange(len(rows))
            detail += (
                ", and hold most of a class. They were split in blocks of time, so the score is "
                "that of more of this recording; expect less on another."
            )
        findings.append(
            Finding("overlap", names[rows[0]], tuple(names[r] for r in rows[1:20]), detail)
        )
    borders[links[groups[links[:, 0]] != groups[links[:, 1]], :2]] = True
    if borders.mean() > 0.9:  # Signals that repeat exactly have no order in time, and no borders.
        borders[:] = False
    borders |= np.array([one.place.is_border for one in dataset.examples], bool)
    return Overlaps(groups, recordings, links, borders, findings)


def _in_time(graph: sparse.csr_array, links: np.ndarray, first: int) -> np.ndarray:
    """The rows of one recording, from its start to its end."""
    rows, parents = breadth_first_order(graph, first, directed=False)
    forward, backward = graph[parents[rows[1:]], rows[1:]], graph[rows[1:], parents[rows[1:]]]
    steps = np.where(forward > 0, links[forward - 1, 2], -links[backward - 1, 2])
    starts = {first: 0}
    for row, step in zip(rows[1:].tolist(), steps.tolist(), strict=True):
        starts[row] = starts[parents[row]] + step
    return np.asarray(rows[np.argsort(list(starts.values()), kind="stable")])


class _Windows:
    """Each signal's most varied channel, end to end."""

    def __init__(self, signals: Sequence[np.ndarray]) -> None:
        sample = signals[:: len(signals) // 200 + 1]
        channel = np.argmax(sum((np.diff(one) != 0).sum(axis=1) for one in sample))
        self._values = np.concatenate([one[channel] for one in signals])
        self._lengths = np.array([one.shape[1] for one in signals])
        self._ends = np.cumsum(self._lengths)
        self._starts = self._ends - self._lengths
        figures = np.array([[f(one[channel]) for f in (np.mean, np.std, np.max)] for one in sample])
        self._rescaled = bool((np.ptp(figures, axis=0) < 1e-3 * figures[:, 1].mean()).any())

    def links(self) -> np.ndarray:
        # Values tell smooth signals apart; shapes survive rounding and each window's own scaling.
        found = self._verified(self._candidates(_values))
        if self._rescaled or len(np.unique(found[:, :2])) < len(self._lengths):
            found = np.concatenate([found, self._verified(self._candidates(_shapes))])
        return np.asarray(found[np.unique(found[:, 0] << 32 | found[:, 1], return_index=True)[1]])

    def _verified(self, found: np.ndarray) -> np.ndarray:
        found = np.where(found[:, 2:] >= 0, found, found[:, [1, 0, 2]] * [1, 1, -1])
        codes = (self._starts[found[:, 0]] + found[:, 2]) * len(self._lengths) + found[:, 1]
        found = found[np.unique(codes, return_index=True)[1]]
        return np.asarray(found[self._agree(found)])

    def _candidates(self, symbols: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        owners = np.flatnonzero(self._lengths > _LEAST_CHANGES).repeat(_ANCHORS)
        shares = np.resize(np.linspace(0, 1, _ANCHORS), len(owners))
        steps = (shares * (self._lengths[owners] - _KEY_STEPS)).astype(int)
        stretches = self._values[(self._starts[owners] + steps)[:, None] + np.arange(_KEY_STEPS)]
        keys = _hashes(symbols(stretches))[:, 0]
        order = np.argsort(keys)
        order = order[np.ptp(stretches, axis=1)[order] > 0]
        keys, owners, steps = keys[order], owners[order], steps[order]

        found, places = map(np.concatenate, zip(*self._finds(symbols, keys), strict=True))
        in_order = np.argsort(found)  # Sorted, the searches stay in the cache.
        found, places = found[in_order], places[in_order]
        first, last = keys.searchsorted(found), keys.searchsorted(found, "right")
        anchors = np.where(np.bincount(first)[first] <= _MOST_FINDS, last - first, 0)
        places = places.repeat(anchors)
        anchor = np.arange(len(places)) + (first - np.cumsum(anchors) + anchors).repeat(anchors)
        rows = self._ends.searchsorted(places, "right")
        pairs = np.column_stack([rows, owners[anchor], places - self._starts[rows] - steps[anchor]])
        return np.asarray(pairs[rows != owners[anchor]])

    def _finds(
        self, symbols: Callable[[np.ndarray], np.ndarray], keys: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Hashes that may be among the keys, and their places. A bit table spares most searches."""
        shift = np.uint64(64 - min(26, len(keys).bit_length() + 6))
        is_key = np.zeros(2 ** (64 - int(shift)), bool)
        is_key[keys >> shift] = True
        for start in range(0, len(self._values), _CHUNK_VALUES):
            hashes = _hashes(symbols(self._values[start : start + _CHUNK_VALUES + _KEY_STEPS - 1]))
            places = np.flatnonzero(is_key[hashes >> shift])
            yield hashes[places], start + places

    def _agree(self, links: np.ndarray) -> np.ndarray:
        first, second, offset = links.T
        shared = np.minimum(self._lengths[first] - offset, self._lengths[second])
        shorter = np.minimum(self._lengths[first], self._lengths[second])
        least = np.maximum(_LEAST_CHANGES, _LEAST_SHARE * shorter)
        agree = np.zeros(len(links), bool)
        for length in np.unique(shared[shared > least]):
            alike = np.flatnonzero(shared == length)
            spans = np.lib.stride_tricks.sliding_window_view(self._values, length)
            for at in np.array_split(alike, min(len(alike), len(alike) * length // 2**16 + 1)):
                ours, theirs = (
                    spans[self._starts[first[at]] + offset[at]],
                    spans[self._starts[second[at]]],
                )
                if self._rescaled:
                    ours, theirs = _standardised(ours), _standardised(theirs)
                steps, gaps = np.diff(ours), ours - theirs
                is_close = _power(gaps) <= _TOLERANCE**2 * _power(steps)
                agree[at] = is_close & (np.count_nonzero(steps, axis=1) >= least[at])
        return agree


def _power(rows: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _standardised(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(centred / (np.sqrt(_power(centred))[:, None] + 1e-30))


def _values(samples: np.ndarray) -> np.ndarray:
    """A symbol for each run of three samples, as `_shapes` gives."""
    return (samples[..., 1:-1] + np.float32(0)).view(np.uint32)  # Adding zero makes -0 plain 0.


def _shapes(samples: np.ndarray) -> np.ndarray:
    """Each step's share of itself and the next, in bins whose edges avoid simple fractions."""
    steps = np.diff(samples)
    sizes = abs(steps)
    shares = steps[..., :-1] / (sizes[..., :-1] + sizes[..., 1:] + np.float32(1e-30))
    return np.asarray((48 * shares + np.float32(48.37)).astype(np.uint8))


def _hashes(symbols: np.ndarray) -> np.ndarray:
    length = max(0, symbols.shape[-1] - (_KEY_STEPS - 3))
    hashes = np.zeros((*symbols.shape[:-1], length), np.uint64)
    for start in range(_KEY_STEPS - 2):
        hashes += symbols[..., start : start + length]
        hashes *= _MULTIPLIER
    return hashes
