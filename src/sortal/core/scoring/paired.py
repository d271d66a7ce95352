"""Whether two methods differ, from their answers on the same examples."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from sortal.core.scoring.splits import renumber

LEVEL = 0.05


class Difference(NamedTuple):
    """In accuracy: the first method's less the second's."""

    value: float
    low: float
    high: float
    p: float


def paired_difference(
    first: np.ndarray,
    second: np.ndarray,
    groups: np.ndarray,
    folds: np.ndarray,
    *,
    stochastic: bool,
) -> Difference:
    """From right answers (seeds, rows). A difference must stand out from two kinds of chance.

    One is the draw of the scored groups, widened because folds share training data. The other is
    the luck of training, which shows in how the difference varies from fit to fit.
    """
    gaps = first.astype(float) - second
    value, groups, folds = gaps.mean(), renumber(groups), renumber(folds)
    group_count, fold_count = groups.max() + 1, folds.max() + 1
    residuals = np.bincount(groups, gaps.mean(axis=0) - value)
    # The added one keeps a handful of unanimous examples from deciding.
    variance = (
        (residuals @ residuals + 1) / len(groups) ** 2 * group_count / max(group_count - 1, 1)
    )
    if fold_count > 1:
        variance *= 1 + 1 / (fold_count - 1)
    by_fit = np.array([np.bincount(folds, row) / np.bincount(folds) for row in gaps]).ravel()
    if stochastic and len(by_fit) == 1:  # Unmeasured, training's luck is taken to be as large.
        variance *= 2
    tests = [(variance, max(group_count - 1, 1))]
    if len(by_fit) > 1:
        tests.append((by_fit.var(ddof=1) / len(by_fit) + 1e-18, len(by_fit) - 1))
    p = max(2 * stdtr(freedom, -abs(value) / spread**0.5) for spread, freedom in tests)
    reach = max(spread**0.5 * stdtrit(freedom, 1 - LEVEL / 2) for spread, freedom in tests)
    return Difference(float(value), max(value - reach, -1), min(value + reach, 1), float(p))


def holm_correction(differences: list[Difference]) -> list[Difference]:
    """Holm's correction of the p-values."""
    order = np.argsort([one.p for one in differences], kind="stable")
    scaled = [(len(order) - rank) * differences[index].p for rank, index in enumerate(order)]
    corrected = dict(
        zip(order.tolist(), np.maximum.accumulate(scaled).clip(max=1).tolist(), strict=True)
    )
    return [one._replace(p=corrected[index]) for index, one in enumerate(differences)]
