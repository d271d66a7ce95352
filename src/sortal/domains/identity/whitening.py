"""A metric that draws each individual's pictures together: within-class whitening."""

from dataclasses import dataclass

import numpy as np

from sortal.core.features.feature_set import unit_rows
from sortal.core.scoring.splits import renumber

LEAST_INDIVIDUALS, LEAST_REPEATS = 5, 10
_MOST_AXES = 256
_SHRINKAGE = 0.2
"""The share of the within-class variance that is taken to lie evenly in all directions."""
_CHUNK = 4096


@dataclass(frozen=True)
class Metric:
    """Standardise, then shrink the directions in which one individual's pictures vary."""

    mean: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    cuts: np.ndarray
    """The share that is taken off along each axis."""

    @property
    def kind(self) -> str:
        if len(self.cuts):
            return "a metric learnt from the enrolled people"
        if self.mean.any():
            return "standardised cosine (too few repeated pictures to learn a metric)"
        return f"plain cosine (fewer than {LEAST_INDIVIDUALS} people to learn from)"

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Unit vectors, whose inner products are the scores."""
        standard = (features - self.mean) * self.scale
        return unit_rows(standard - (standard @ self.axes * self.cuts) @ self.axes.T)

    def centroids(self, features: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """A unit vector for each owner; `owners` count from 0 without gaps, in order."""
        centroids = np.zeros((owners[-1] + 1, features.shape[1]), dtype=np.float32)
        for start in range(0, len(owners), _CHUNK):
            own = owners[start : start + _CHUNK]
            firsts = np.flatnonzero(np.diff(own, prepend=-1))
            centroids[own[firsts]] += np.add.reduceat(
                self(features[start : start + _CHUNK]), firsts
            )
        centroids /= np.sqrt(np.einsum("ij,ij->i", centroids, centroids))[:, None] + 1e-12
        return centroids


def fit_metric(features: np.ndarray, owners: np.ndarray, like: Metric | None = None) -> Metric:
    """With `like`, of that kind even if these rows alone would be too few for it."""
    values, owners = features.astype(np.float32), renumber(owners)
    sizes, width = np.bincount(owners), features.shape[1]
    no_axes = np.zeros((width, 0), np.float32), np.zeros(0, np.float32)
    # The mean of very few individuals is much of what tells them apart.
    if not (like.mean.any() if like else len(sizes) >= LEAST_INDIVIDUALS):
        return Metric(np.zeros(width, np.float32), np.ones(width, np.float32), *no_axes)
    mean, deviation = values.mean(axis=0), values.std(axis=0)
    scale = 1 / np.maximum(deviation, 0.05 * deviation.mean() + 1e-12)
    repeats = len(values) - len(sizes)
    if repeats < (LEAST_REPEATS if like is None else 1) or (like and not len(like.cuts)):
        return Metric(mean, scale, *no_axes)

    values = (values - mean) * scale
    means = (owners == np.arange(len(sizes))[:, None]).astype(np.float32) @ values / sizes[:, None]
    residuals = (values - means[owners].astype(np.float32))[sizes[owners] > 1] / np.float32(
        repeats**0.5
    )
    variances, mixes = np.linalg.eigh(residuals @ residuals.T)
    floor = _SHRINKAGE * variances.sum() / width
    kept = np.flatnonzero(variances > 0.01 * floor + 1e-9)[-_MOST_AXES:]
    axes = residuals.T @ mixes[:, kept] / np.sqrt(variances[kept])
    # What lies beyond the kept axes is at most as large as the least of them.
    floor = max(floor, variances[kept[0]] if len(kept) == _MOST_AXES else 0)
    return Metric(mean, scale, axes, 1 - np.sqrt(floor / (floor + variances[kept])))
