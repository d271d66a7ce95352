"""Clusters and nearest neighbours of unit vectors, without a table of all pairs."""

import numpy as np
from scipy import sparse

from sortal.core.features.feature_set import unit_rows
from sortal.core.scoring.splits import sample_rows

_BLOCK_CELLS = 4_000_000
_MOST_EXACT_ROWS = 8000
_CELLS_PROBED = 6


def nearest(queries: np.ndarray, pool: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each query's `count` nearest rows of `pool`, nearest first, and their cosines."""
    count = min(count, len(pool))
    found = np.empty((len(queries), count), dtype=np.int64)
    cosines = np.empty(found.shape, dtype=np.float32)
    step = max(1, _BLOCK_CELLS // max(len(pool), 1))
    for start in range(0, len(queries), step):
        block = queries[start : start + step] @ pool.T
        rows = np.arange(len(block))
        for rank in range(count):  # For a few neighbours this beats partitioning.
            found[start + rows, rank] = best = block.argmax(axis=1)
            cosines[start + rows, rank] = block[rows, best]
            block[rows, best] = -np.inf
    return found, cosines


def nearest_others(vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest other rows. A large set is searched only in the clusters near each row."""
    size = len(vectors)
    if size <= _MOST_EXACT_ROWS:
        found, cosines = nearest(vectors, vectors, count + 1)
    else:
        found, cosines = _nearest_in_cells(vectors, count + 1)
    cosines[found == np.arange(size)[:, None]] = -np.inf
    order = np.argsort(-cosines, axis=1, kind="stable")[:, : min(count, size - 1)]
    return np.take_along_axis(found, order, 1), np.take_along_axis(cosines, order, 1)


def _nearest_in_cells(vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    cell_count = int(len(vectors) ** 0.5)
    centres, _ = cluster(vectors[sample_rows(len(vectors), 30 * cell_count)], cell_count)
    cells, _ = nearest(vectors, centres, _CELLS_PROBED)
    found = np.zeros((len(vectors), _CELLS_PROBED, count), dtype=np.int64)
    cosines = np.full(found.shape, -np.inf, dtype=np.float32)
    for cell in np.unique(cells[:, 0]):
        members = np.flatnonzero(cells[:, 0] == cell)
        visitors, probe = np.nonzero(cells == cell)
        places, values = nearest(vectors[visitors], vectors[members], count)
        found[visitors, probe, : places.shape[1]] = members[places]
        cosines[visitors, probe, : places.shape[1]] = values
    return found.reshape(len(vectors), -1), cosines.reshape(len(vectors), -1)


def cluster(vectors: np.ndarray, count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Spherical k-means: at most `count` unit centres, and each row's centre."""
    centres = vectors[sample_rows(len(vectors), count, seed)]
    for _ in range(4):
        _, members = np.unique(nearest(vectors, centres, 1)[0][:, 0], return_inverse=True)
        centres = cluster_centres(vectors, members)
    return centres, members


def cluster_centres(vectors: np.ndarray, members: np.ndarray) -> np.ndarray:
    ones = np.ones(len(vectors), dtype=np.float32)
    return unit_rows(sparse.csr_array((ones, (members, np.arange(len(vectors))))) @ vectors)
