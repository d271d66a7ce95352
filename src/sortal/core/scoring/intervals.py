"""95% intervals that resample groups, and stay wide when a small sample has no errors.

A percentile bootstrap covers too rarely on small samples and collapses at 100%. So the bootstrap
gives only a variance, which says how many independent examples the sample is worth; Wilson's
interval for that number follows (Korn and Graubard 1998).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

RESAMPLES = 400
_NORMAL_QUANTILE = 1.959964
_UNSEEN_DEVIATION = 0.3
_BLOCK_CELLS = 4_000_000


class Estimate(NamedTuple):
    """A figure from 0 to 1 with its 95% interval; NaN where it is not defined."""

    value: float
    low: float
    high: float

    def to_json(self) -> dict[str, float | None]:
        return {k: None if np.isnan(v) else round(v, 6) for k, v in self._asdict().items()}

    def __str__(self) -> str:
        if np.isnan(self.value):
            return "not defined"
        return f"{self.value:.1%} (95% interval {self.low:.1%} to {self.high:.1%})"


def resampling_weights(group_count: int, seed: int = 0) -> Iterator[np.ndarray]:
    """Blocks (resamples, groups) of how often each group is drawn."""
    random = np.random.default_rng(seed)
    step = max(1, _BLOCK_CELLS // group_count)
    for start in range(0, RESAMPLES, step):
        draws = random.integers(group_count, size=(min(step, RESAMPLES - start), group_count))
        yield np.stack([np.bincount(row, minlength=group_count) for row in draws]).astype(float)


def effective_groups(sizes: np.ndarray) -> float:
    """How many equal groups these are worth (Kish)."""
    return float(sizes.sum() ** 2 / np.square(sizes, dtype=float).sum())


def estimates(
    values: np.ndarray, variances: np.ndarray, rows: np.ndarray, groups: np.ndarray
) -> list[Estimate]:
    """Intervals for figures that each rest on `rows` examples, worth `groups` equal groups."""
    with np.errstate(divide="ignore", invalid="ignore"):
        # A bootstrap over few groups understates the variance, and is itself uncertain.
        freedom = np.maximum(groups - 1, 1)
        penalty = (stdtrit(freedom, 0.975) / _NORMAL_QUANTILE) ** 2 * (freedom + 1) / freedom
        # Errors gather in a few groups, which a sample can miss: allow for one such group more.
        variances = variances + (_UNSEEN_DEVIATION / groups) ** 2
        worth = np.nan_to_num(values * (1 - values) / variances / penalty)
        # At best every row is independent; at worst, a group says no more than one row.
        size = np.clip(worth, np.minimum(groups, rows), rows)
        low, high = wilson(values, size)
    return [Estimate(*map(float, row)) for row in zip(values, low, high, strict=True)]


def wilson(share: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pull = _NORMAL_QUANTILE**2 / size
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)
