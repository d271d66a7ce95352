"""Finding, among many pictures, the pairs that are one picture or shots of one moment."""

import hashlib
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from sortal.core.audit import alignment
from sortal.core.audit.backdrops import discount_backdrops
from sortal.core.audit.landmarks import landmark_pairs
from sortal.core.audit.links import Bond, Link, judge, size_of
from sortal.core.features.cache import Cache
from sortal.core.features.feature_set import ExampleInfo, FeatureSet, unit_rows
from sortal.core.features.neighbours import cluster, nearest_others
from sortal.core.features.previews import preview_pixels
from sortal.core.workers import blas_threads, parallel_map, progress

LINK = np.dtype([("first", "i4"), ("second", "i4"), ("bond", "i1"), ("by_backdrop", "?")])

_NEIGHBOURS = 3
_MOST_FOR_ALL_PAIRS = 2000
_LEAST_FIT = 0.74
_LEAST_AGREEMENT = 0.75
_LEAST_TINY_AGREEMENT = 0.97
"""Tiny pictures often nearly agree."""

_TRIES_PER_PICTURE = 3
_BATCH = 32


def picture_links(feature_set: FeatureSet, rows: np.ndarray) -> np.ndarray:
    """The related pairs among `rows`, each with its `Bond`, the closest first."""
    if len(rows) < 2:
        return np.empty(0, LINK)
    infos = [feature_set.infos[row] for row in rows]
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    key = hashlib.sha256(code + b"".join(info.digest for info in infos))
    key.update(feature_set.embeddings[rows[:10]].tobytes())  # Tells extractors apart.
    with Cache("audits") as cache:
        if (stored := cache.get(key.digest())) is None:
            with blas_threads(1):
                stored = _find_links(infos, feature_set.embeddings[rows]).tobytes()
            cache.put(key.digest(), stored)
    links = np.frombuffer(stored, LINK).copy()
    links["first"], links["second"] = rows[links["first"]], rows[links["second"]]
    return links


def _find_links(infos: list[ExampleInfo], embeddings: np.ndarray) -> np.ndarray:
    greys = np.stack([preview_pixels(info.preview, alignment.SIDE) for info in infos])
    starts = range(0, len(infos), _BATCH)
    rings = np.concatenate([alignment.ring_samples(greys[s : s + _BATCH], 1)[:, 0] for s in starts])
    pairs, fits, poses = _coarse_search(greys, rings, _candidates(embeddings, rings))
    tiny = np.array([min(size_of(info)) for info in infos]) < alignment.SIDE * 0.75
    has_tiny = tiny[pairs].any(axis=1)
    promising = np.flatnonzero(fits >= np.where(has_tiny, _LEAST_TINY_AGREEMENT, _LEAST_FIT))

    search = _Search(infos, greys)
    for index in progress(promising[np.argsort(-fits[promising], kind="stable")], "Comparing"):
        least = _LEAST_TINY_AGREEMENT if has_tiny[index] else _LEAST_AGREEMENT
        first, second = pairs[index].tolist()
        search.try_pose(first, second, poses[index], least)

    # A part's turned or cropped copy may resemble the crowd without having fitted any of it.
    crowded = search.crowd()
    crowded[pairs[crowded[pairs[:, 0]], 1]] = True
    for rows in _blocks(np.flatnonzero(crowded & ~tiny), embeddings):
        for first, second, transform in landmark_pairs([infos[row] for row in rows]):
            search.try_transform(int(rows[first]), int(rows[second]), transform)

    links = sorted(discount_backdrops(infos, search.links), key=lambda k: (k.bond, -k.agreement))
    return np.array([(k.first, k.second, k.bond, k.by_backdrop) for k in links], LINK)


class _Search:
    """The links so far. A picture is compared only a few times, however many resemble it."""

    def __init__(self, infos: list[ExampleInfo], greys: np.ndarray) -> None:
        self.links: list[Link] = []
        self._infos, self._greys = infos, greys
        self._related = DisjointSet(range(len(infos)))
        self._copies = DisjointSet(range(len(infos)))
        self._linked: set[frozenset[int]] = set()
        self._failures = np.zeros(len(infos), dtype=int)
        self._has_look_alike = np.zeros(len(infos), dtype=bool)
        self._has_partner = np.zeros(len(infos), dtype=bool)

    def try_pose(self, first: int, second: int, pose: int, least_agreement: float) -> None:
        pair = [first, second]
        if self._copies.connected(*pair) or frozenset(pair) in self._linked:
            return
        if self._failures[pair].min() >= _TRIES_PER_PICTURE:
            return  # Among look-alikes, a true copy would have been tried first.
        if self._related.connected(*pair) and self._has_look_alike[pair].all():
            # Relatives need no second link, unless one may be cut from the other.
            if not alignment.is_zoomed(pose):
                return
            self._failures[pair] += 1
        found = alignment.align(self._greys[first], self._greys[second], pose)
        if found is None or not found.is_match(least_agreement):
            self._failures[pair] += 1
            return
        link = self._judge(first, second, np.vstack([found.transform, [0, 0, 1]]))
        if link is None:
            self._failures[pair] += _TRIES_PER_PICTURE
        if link is None or link.bond != Bond.COPY:
            self._has_look_alike[pair] = True

    def try_transform(self, first: int, second: int, transform: np.ndarray) -> None:
        """Pairs come with the best first, so a relative's copy is its first partner."""
        pair = [first, second]
        is_settled = self._related.connected(*pair) and self._has_partner[pair].all()
        self._has_partner[pair] = True
        if not is_settled and frozenset(pair) not in self._linked:
            self._judge(first, second, transform)

    def crowd(self) -> np.ndarray:
        """Marks the pictures that resemble one that is not their copy, and their relatives."""
        families = np.array([self._related[row] for row in range(len(self._infos))])
        return np.isin(families, families[self._has_look_alike])

    def _judge(self, first: int, second: int, transform: np.ndarray) -> Link | None:
        if link := judge(self._infos, first, second, transform):
            self.links.append(link)
            self._related.merge(first, second)
            if link.bond != Bond.PATTERN:  # A pattern fits in several poses, and one may be right.
                self._linked.add(frozenset((first, second)))
            if link.bond == Bond.COPY:
                self._copies.merge(first, second)
        return link


def _blocks(rows: np.ndarray, embeddings: np.ndarray) -> list[np.ndarray]:
    """The rows in blocks of similar pictures, of a bounded size so that the cost stays linear."""
    count = -(-len(rows) // _MOST_FOR_ALL_PAIRS)
    if count > 1:
        rows = rows[np.argsort(cluster(embeddings[rows], 4 * count)[1], kind="stable")]
    return np.array_split(rows, count) if count else []


def _coarse_search(
    greys: np.ndarray, rings: np.ndarray, candidates: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Pairs, with how well the second fits into the first, and in which pose."""

    def search(start: int) -> list[tuple[np.ndarray, ...]]:
        found: list[tuple[np.ndarray, ...]] = []
        for row, placed in enumerate(alignment.ring_samples(greys[start : start + _BATCH]), start):
            others = candidates[slice(*candidates[:, 0].searchsorted([row, row + 1])), 1]
            if len(rings) <= _MOST_FOR_ALL_PAIRS:
                # Where all pictures are of one texture, only this finds an upright crop.
                upright = (placed @ rings.T).max(axis=0)
                best = np.argsort(upright)[-10:]
                others = np.setdiff1d(np.r_[others, best[upright[best] > 0.88]], [row])
            pairs = np.column_stack([np.full(len(others), row), others])
            found.append((pairs, *alignment.coarse_matches(placed, rings[others])))
        return found

    starts = range(0, len(rings), _BATCH)
    batches = progress(parallel_map(search, starts), "Looking for copies", len(starts))
    return tuple(map(np.concatenate, zip(*chain.from_iterable(batches), strict=True)))


def _candidates(embeddings: np.ndarray, rings: np.ndarray) -> np.ndarray:
    """Sorted pairs, in both orders. Embeddings survive crops; the rings survive turns."""
    descriptors = alignment.turn_free_descriptors(rings)
    descriptors = unit_rows((descriptors - descriptors.mean(0)) / (descriptors.std(0) + 1e-6))
    others = np.hstack([nearest_others(v, _NEIGHBOURS)[0] for v in (embeddings, descriptors)])
    own = np.arange(len(others)).repeat(others.shape[1])
    codes = np.unique(np.r_[own * len(others) + others.ravel(), others.ravel() * len(others) + own])
    return np.transpose(np.divmod(codes, len(others)))  # Columns stay contiguous, for searching.
