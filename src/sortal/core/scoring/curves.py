"""Tables and curves of a classifier's answers."""

from typing import NamedTuple

import numpy as np

from sortal.core.scoring.intervals import Estimate
from sortal.core.scoring.metrics import share_of


class Curves(NamedTuple):
    false_positive_rate: np.ndarray
    recall: np.ndarray
    precision: np.ndarray


def threshold_curves(is_positive: np.ndarray, scores: np.ndarray) -> Curves:
    """The ROC and precision-recall curves, from the strictest threshold to the laxest."""
    from sklearn.metrics import precision_recall_curve, roc_curve  # Slow to import.

    alarms, recall, _ = roc_curve(is_positive, scores, drop_intermediate=False)
    precision = precision_recall_curve(is_positive, scores)[0][-2::-1]
    return Curves(alarms, recall, np.r_[precision[0], precision])


def confusions(truth: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (true class, answer) pairs that occur, and how often; for one label a row."""
    pairs = np.column_stack([truth.argmax(axis=1), chosen.argmax(axis=1)])
    return np.unique(pairs, axis=0, return_counts=True)


def confusion_matrix(truth: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return np.asarray(truth.T.astype(int) @ chosen)


class Reliability(NamedTuple):
    """Per bin of confidence that has any answers."""

    confidence: np.ndarray
    accuracy: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    bin_of_row: np.ndarray

    @property
    def error(self) -> float:
        """Expected calibration error."""
        return float(np.average(abs(self.confidence - self.accuracy), weights=self.count))


def reliability(confidence: np.ndarray, right: np.ndarray, bins: int = 10) -> Reliability:
    _, index = np.unique(np.minimum(confidence * bins, bins - 1).astype(int), return_inverse=True)
    count = np.bincount(index)
    return Reliability(
        np.bincount(index, confidence) / count, np.bincount(index, right) / count, count, index
    )


class Coverage(NamedTuple):
    """What accepting some of the answers unchecked would give."""

    share: float
    accuracy: Estimate


def coverage(accepted: np.ndarray, right: np.ndarray, groups: np.ndarray) -> Coverage | None:
    if not accepted.any():
        return None
    return Coverage(float(accepted.mean()), share_of(right[accepted], groups[accepted]))


def lower_quantile(values: np.ndarray, share: float) -> float | None:
    """The cut that at most `share` of new values fall below; None if there are too few to say."""
    rank = int(share * (len(values) + 1) + 1e-9)
    return float(np.partition(values, rank - 1)[rank - 1]) if rank else None
