"""Whether two methods differ, from their answers on the same examples."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from sortal.core.scoring.splits import renumber

LEVEL = 0.05


class Noise(NamedTuple):
    """One kind of chance, as a t-test sees it."""

    standard_error: float
    freedom: int


class Difference(NamedTuple):
    """In accuracy: the first method's less the second's."""

    value: float
    low: float
    high: float
    p: float
    noises: tuple[Noise, ...] = ()
    """What the interval and `p` were worked out from."""

    def to_json(self) -> dict[str, float]:
        return {"value": self.value, "low": self.low, "high": self.high, "p": self.p}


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
    noises = [Noise(float(variance**0.5), int(max(group_count - 1, 1)))]
    if len(by_fit) > 1:
        error = (by_fit.var(ddof=1) / len(by_fit) + 1e-18) ** 0.5
        noises.append(Noise(float(error), len(by_fit) - 1))
    p = max(2 * stdtr(freedom, -abs(value) / error) for error, freedom in noises)
    return _widened(Difference(float(value), value, value, float(p), tuple(noises)), LEVEL)


def _widened(difference: Difference, level: float) -> Difference:
    """With an interval that leaves out zero exactly when the uncorrected p is below `level`."""
    reaches = (error * stdtrit(freedom, 1 - level / 2) for error, freedom in difference.noises)
    value, reach = difference.value, float(max(reaches, default=0))
    low, high = min(difference.low, value - reach), max(difference.high, value + reach)
    return difference._replace(low=float(max(low, -1)), high=float(min(high, 1)))


def holm_correction(differences: list[Difference]) -> list[Difference]:
    """Holm's correction of the p-values, and intervals that agree with it.

    An interval's level is divided by the factor that multiplied its p, so it leaves out zero
    exactly when the corrected p is below `LEVEL`.
    """
    corrected, highest = list(differences), 0.0
    for rank, index in enumerate(np.argsort([one.p for one in differences], kind="stable")):
        one, remaining = differences[index], len(differences) - rank
        highest = max(highest, remaining * one.p)
        factor = highest / one.p if one.p else remaining
        corrected[index] = _widened(one, LEVEL / factor)._replace(p=min(highest, 1.0))
    return corrected
