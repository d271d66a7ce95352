"""Which pictures to ask about next."""

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from sortal.core.features.neighbours import cluster, nearest

_CANDIDATES_PER_PICK = 3
_EXPLORING_SHARE = 1 / 8


def choose(
    embeddings: np.ndarray, known: np.ndarray, scores: np.ndarray | None, count: int
) -> np.ndarray:
    """Positions in `directions` whose labels would teach most.

    `known` are the labelled examples' directions, and `scores` the head's, if there is one.
    """
    if len(embeddings) <= count:
        return np.arange(len(embeddings))
    likeness = nearest(embeddings, known, 1)[1][:, 0] if len(known) else np.zeros(len(embeddings))
    unlike_any = np.argsort(likeness, kind="stable")
    if scores is None:
        return _typical(
            embeddings, unlike_any[: max(count, len(embeddings) // (1 + bool(len(known))))], count
        )
    # Most go to where two classes tie; a few to regions without labels, where new classes hide.
    exploring = round(count * _EXPLORING_SHARE)
    explored = _typical(embeddings, unlike_any[: max(exploring, len(embeddings) // 8)], exploring)
    best_two = np.sort(scores, axis=1)[:, -2:]
    by_doubt = np.argsort(best_two[:, 1] - best_two[:, 0], kind="stable")
    by_doubt = by_doubt[~np.isin(by_doubt, explored)][: _CANDIDATES_PER_PICK * count]
    wanted = count - len(explored)
    firsts = np.sort(np.unique(cluster(embeddings[by_doubt], wanted)[1], return_index=True)[1])
    order = np.r_[firsts, np.setdiff1d(np.arange(len(by_doubt)), firsts)]
    return np.r_[by_doubt[order[:wanted]], explored].astype(int)


def _typical(embeddings: np.ndarray, pool: np.ndarray, count: int) -> np.ndarray:
    """The most central member of each of `count` clusters of the pool."""
    if not count:
        return pool[:0]
    centres = cluster(embeddings[pool], count)[0]
    return pool[np.unique(nearest(centres, embeddings[pool], 1)[0])]


def look_alikes_together(embeddings: np.ndarray) -> np.ndarray:
    """An order in which neighbours resemble each other."""
    if len(embeddings) < 3:
        return np.arange(len(embeddings))
    return np.asarray(leaves_list(linkage(embeddings, "average", optimal_ordering=True)))
