"""How like the training data an input is: its cosine with the nearest of a few cluster centres."""

from dataclasses import dataclass

import numpy as np

from sortal.core.features.neighbours import cluster, cluster_centres, nearest
from sortal.core.scoring.curves import lower_quantile
from sortal.core.scoring.splits import grouped_folds, sample_rows

FALSE_ALARM_RATE = 0.02
_MOST_CENTRES, _MOST_ROWS = 64, 4000
_LEAST_MEMBERS = 3


@dataclass(frozen=True)
class Familiarity:
    centres: np.ndarray
    threshold: float

    def __call__(self, embeddings: np.ndarray) -> np.ndarray:
        return nearest(embeddings, self.centres, 1)[1][:, 0]


def familiarity_sample(rows: np.ndarray) -> np.ndarray:
    """As many of the training rows as `fit_familiarity` has use for."""
    return rows[sample_rows(len(rows), _MOST_ROWS)]


def fit_familiarity(embeddings: np.ndarray, groups: np.ndarray) -> Familiarity:
    """The threshold comes from groups that the centres were not built from."""
    held_out = held_out_familiarity(embeddings, groups)
    threshold = lower_quantile(held_out, FALSE_ALARM_RATE)
    if threshold is None:  # Too few examples to see the tail, so stand back from the lowest.
        threshold = float(held_out.min() - held_out.std())
    return Familiarity(_centres(embeddings), threshold - 1e-4)  # The margin is for rounding.


def held_out_familiarity(embeddings: np.ndarray, groups: np.ndarray) -> np.ndarray:
    if len(np.unique(groups)) < 2:
        groups = np.arange(len(groups))
    folds = grouped_folds(np.ones((len(groups), 1), dtype=bool), groups, 4, seed=0)
    values = np.ones(len(groups), dtype=np.float32)
    for fold in np.unique(folds) if len(groups) > 1 else ():
        centres = _centres(embeddings[familiarity_sample(np.flatnonzero(folds != fold))])
        values[folds == fold] = nearest(embeddings[folds == fold], centres, 1)[1][:, 0]
    return values


def _centres(embeddings: np.ndarray) -> np.ndarray:
    """Each is a mean of several examples, so the model file holds no one example's vector."""
    centres, members = cluster(embeddings, min(_MOST_CENTRES, len(embeddings) // 8 + 1))
    distinct = np.unique(embeddings[:, :8], axis=0, return_index=True)[1]
    large = np.bincount(members[distinct], minlength=len(centres)) >= _LEAST_MEMBERS
    return centres[large] if large.any() else cluster_centres(embeddings, np.zeros_like(members))
