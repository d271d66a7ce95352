"""How like the training data an input is: its cosine with the nearest of a few cluster centres."""

from dataclasses import dataclass

import numpy as np

from sortal.evaluation.curves import lower_quantile
from sortal.evaluation.splits import grouped_folds, sample_rows
from sortal.heads.neighbours import cluster, cluster_centres, nearest

FALSE_ALARM_RATE = 0.02
_MOST_CENTRES, _MOST_ROWS = 64, 4000
_LEAST_MEMBERS = 3


@dataclass(frozen=True)
class Familiarity:
    centres: np.ndarray
    threshold: float

    def __call__(self, directions: np.ndarray) -> np.ndarray:
        return nearest(directions, self.centres, 1)[1][:, 0]


def familiarity_sample(rows: np.ndarray) -> np.ndarray:
    """As many of the training rows as `fit_familiarity` has use for."""
    return rows[sample_rows(len(rows), _MOST_ROWS)]


def fit_familiarity(directions: np.ndarray, groups: np.ndarray) -> Familiarity:
    """The threshold comes from groups that the centres were not built from."""
    held_out = held_out_familiarity(directions, groups)
    threshold = lower_quantile(held_out, FALSE_ALARM_RATE)
    if threshold is None:  # Too few examples to see the tail, so stand back from the lowest.
        threshold = float(held_out.min() - held_out.std())
    return Familiarity(_centres(directions), threshold - 1e-4)  # The margin is for rounding.


def held_out_familiarity(directions: np.ndarray, groups: np.ndarray) -> np.ndarray:
    if len(np.unique(groups)) < 2:
        groups = np.arange(len(groups))
    folds = grouped_folds(np.ones((len(groups), 1), dtype=bool), groups, 4, seed=0)
    values = np.ones(len(groups), dtype=np.float32)
    for fold in np.unique(folds) if len(groups) > 1 else ():
        centres = _centres(directions[familiarity_sample(np.flatnonzero(folds != fold))])
        values[folds == fold] = nearest(directions[folds == fold], centres, 1)[1][:, 0]
    return values


def _centres(directions: np.ndarray) -> np.ndarray:
    """Each is a mean of several examples, so the model file holds no one example's vector."""
    centres, members = cluster(directions, min(_MOST_CENTRES, len(directions) // 8 + 1))
    distinct = np.unique(directions[:, :8], axis=0, return_index=True)[1]
    large = np.bincount(members[distinct], minlength=len(centres)) >= _LEAST_MEMBERS
    return centres[large] if large.any() else cluster_centres(directions, np.zeros_like(members))
