"""Finding the pairs of pictures that are one picture, among many."""

import hashlib
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from sortal.core.audit import alignment
from sortal.core.features.cache import Cache
from sortal.core.features.feature_set import FeatureSet, unit_rows
from sortal.core.features.neighbours import nearest_others
from sortal.core.features.previews import preview_pixels
from sortal.core.workers import blas_threads, parallel_map, progress

LINK = np.dtype([("first", "i4"), ("second", "i4"), ("fit", "f4")])

_NEIGHBOURS = 3
_MOST_FOR_ALL_PAIRS = 2000
_LEAST_FIT = 0.74
_LEAST_AGREEMENT = 0.75
_LEAST_TINY_AGREEMENT = 0.97
"""Tiny pictures often nearly agree."""

_LEAST_DETAIL = 0.5
_TRIES_PER_PICTURE = 3
_BATCH = 32


def picture_links(feature_set: FeatureSet, rows: np.ndarray) -> np.ndarray:
    """Pairs among `rows` that are near copies, the closest first."""
    if len(rows) < 2:
        return np.empty(0, LINK)
    code = Path(__file__).read_bytes() + Path(alignment.__file__).read_bytes()
    key = hashlib.sha256(code + b"".join(feature_set.infos[row].digest for row in rows))
    key.update(feature_set.embeddings[rows[:10]].tobytes())  # Tells extractors apart.
    with Cache("audits") as cache:
        if (stored := cache.get(key.digest())) is None:
            stored = _find_links(feature_set, rows).tobytes()
            cache.put(key.digest(), stored)
    links = np.frombuffer(stored, LINK).copy()
    links["first"], links["second"] = rows[links["first"]], rows[links["second"]]
    return links


def _find_links(feature_set: FeatureSet, rows: np.ndarray) -> np.ndarray:
    infos = [feature_set.infos[row] for row in rows]
    greys = np.stack([preview_pixels(info.preview, alignment.SIDE) for info in infos])
    sides = np.array([min(info.facts["width"], info.facts["height"]) for info in infos])
    starts = range(0, len(rows), _BATCH)
    rings = np.concatenate([alignment.ring_samples(greys[s : s + _BATCH], 1)[:, 0] for s in starts])
    pairs, fits, poses = _coarse_search(
        greys, rings, _candidates(feature_set.embeddings[rows], rings)
    )

    links = []
    joined = DisjointSet(range(len(rows)))
    failures = np.zeros(len(rows), dtype=int)
    tiny = np.minimum(*sides[pairs.T]) < alignment.SIDE * 0.75
    promising = np.flatnonzero(fits >= np.where(tiny, _LEAST_TINY_AGREEMENT, _LEAST_FIT))
    for index in promising[np.argsort(-fits[promising], kind="stable")]:
        first, second = pairs[index].tolist()
        if not joined.connected(first, second):
            if min(failures[first], failures[second]) >= _TRIES_PER_PICTURE:
                continue  # Among look-alikes, a true copy would have been tried first.
            found = alignment.align(greys[first], greys[second], poses[index])
            if not is_copy(found, _LEAST_TINY_AGREEMENT if tiny[index] else _LEAST_AGREEMENT):
                failures[[first, second]] += 1
                continue
            joined.merge(first, second)
        links.append((first, second, fits[index]))
    return np.array(links, dtype=LINK)


def is_copy(found: alignment.Alignment | None, least_agreement: float) -> bool:
    # Any two plain shapes can be laid over each other.
    if found is None or (found.detail < _LEAST_DETAIL and not found.in_place):
        return False
    return found.agreement >= least_agreement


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
    with blas_threads(1):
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
