"""Finding the pairs of pictures that are one picture, among many."""

import hashlib
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from sortal.checks import alignment
from sortal.features.cache import Cache
from sortal.features.previews import preview_pixels
from sortal.features.survey import Survey, unit_rows
from sortal.heads.neighbours import nearest_others
from sortal.workers import blas_threads, parallel_map, progress

LINK = np.dtype([("first", "i4"), ("second", "i4"), ("fit", "f4")])

_NEIGHBOURS, _CANDIDATE_BUDGET = (3, 16), 4000
"""A small set can afford more neighbours a picture."""
_LEAST_FIT = 0.78
_LEAST_AGREEMENT = 0.75
_TRIES_PER_PICTURE = 3
_BATCH = 32


def picture_links(survey: Survey, rows: np.ndarray) -> np.ndarray:
    """Pairs among `rows` that are near copies, the closest first."""
    if len(rows) < 2:
        return np.empty(0, LINK)
    code = Path(__file__).read_bytes() + Path(alignment.__file__).read_bytes()
    key = hashlib.sha256(code + b"".join(survey.looks[row].digest for row in rows))
    key.update(survey.directions[rows[:10]].tobytes())  # Tells extractors apart.
    with Cache("audits") as cache:
        if (stored := cache.get(key.digest())) is None:
            stored = _find_links(survey, rows).tobytes()
            cache.put(key.digest(), stored)
    links = np.frombuffer(stored, LINK).copy()
    links["first"], links["second"] = rows[links["first"]], rows[links["second"]]
    return links


def _find_links(survey: Survey, rows: np.ndarray) -> np.ndarray:
    looks = [survey.looks[row] for row in rows]
    greys = np.stack([preview_pixels(look.preview, alignment.SIDE) for look in looks])
    sides = np.array([min(look.facts["width"], look.facts["height"]) for look in looks])
    starts = range(0, len(rows), _BATCH)
    rings = np.concatenate([alignment.ring_samples(greys[s : s + _BATCH], 1)[:, 0] for s in starts])
    pairs = _candidates(survey.directions[rows], rings)

    def match_batch(start: int) -> list[tuple[np.ndarray, np.ndarray]]:
        placed = alignment.ring_samples(greys[start : start + _BATCH])
        bounds = pairs[:, 0].searchsorted(np.arange(start, start + len(placed) + 1))
        partners = np.split(pairs[: bounds[-1], 1], bounds[:-1])[1:]
        return [
            alignment.coarse_matches(p, rings[o]) for p, o in zip(placed, partners, strict=True)
        ]

    with blas_threads(1):
        batches = progress(parallel_map(match_batch, starts), "Looking for copies", len(starts))
        fits, poses = map(
            np.concatenate, zip(*(m for batch in batches for m in batch), strict=True)
        )

    links = []
    joined = DisjointSet(range(len(rows)))
    failures = np.zeros(len(rows), dtype=int)
    tiny = np.minimum(*sides[pairs.T]) < alignment.SIDE * 0.75
    promising = np.flatnonzero(fits >= np.where(tiny, 0.97, _LEAST_FIT))
    for index in promising[np.argsort(-fits[promising], kind="stable")]:
        first, second = pairs[index].tolist()
        if not joined.connected(first, second):
            if min(failures[first], failures[second]) >= _TRIES_PER_PICTURE:
                continue  # Among look-alikes, a true copy would have been tried first.
            found = alignment.align(greys[first], greys[second], poses[index])
            # Tiny pictures have so little detail that different ones often nearly agree.
            if found is None or found.agreement < (0.97 if tiny[index] else _LEAST_AGREEMENT):
                failures[[first, second]] += 1
                continue
            joined.merge(first, second)
        links.append((first, second, fits[index]))
    return np.array(links, dtype=LINK)


def _candidates(directions: np.ndarray, rings: np.ndarray) -> np.ndarray:
    """Sorted pairs, in both orders. Embeddings survive crops; the rings survive turns."""
    descriptors = alignment.turn_free_descriptors(rings)
    descriptors = unit_rows((descriptors - descriptors.mean(0)) / (descriptors.std(0) + 1e-6))
    count = int(np.clip(_CANDIDATE_BUDGET // len(rings), *_NEIGHBOURS))
    others = np.hstack([nearest_others(v, count)[0] for v in (directions, descriptors)])
    own = np.arange(len(others)).repeat(others.shape[1])
    codes = np.unique(np.r_[own * len(others) + others.ravel(), others.ravel() * len(others) + own])
    return np.column_stack(np.divmod(codes, len(others)))
