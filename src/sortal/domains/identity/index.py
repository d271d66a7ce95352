"""Finding the best matches among many people."""

import numpy as np

from sortal.core.scoring.splits import sample_rows

_NARROW_WIDTH, _SHORTLIST = 128, 200
_MOST_SEARCHED_WHOLE = 1000


class Index:
    """A large gallery is scanned in a narrow projection; only a shortlist is scored in full."""

    def __init__(self, centroids: np.ndarray) -> None:
        self.centroids = centroids
        self._basis = None
        if len(centroids) > _MOST_SEARCHED_WHOLE and centroids.shape[1] > _NARROW_WIDTH:
            sample = centroids[sample_rows(len(centroids), _MOST_SEARCHED_WHOLE)]
            mixes = np.linalg.eigh(sample @ sample.T)[1][:, -_NARROW_WIDTH:]
            self._basis = np.linalg.qr(sample.T @ mixes)[0]
            self._narrow = centroids @ self._basis
            self._narrow /= np.linalg.norm(self._narrow, axis=1, keepdims=True) + 1e-12

    def best(self, probe: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The best people for one unit vector, best first, and their scores."""
        people, vectors = np.arange(len(self.centroids)), self.centroids
        if self._basis is not None and count < _SHORTLIST:
            people = np.argpartition(self._narrow @ (probe @ self._basis), -_SHORTLIST)[
                -_SHORTLIST:
            ]
            vectors = vectors[people]
        scores = vectors @ probe
        order = np.argsort(-scores, kind="stable")[:count]
        return people[order], scores[order]
