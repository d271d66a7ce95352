"""The verdicts behind a run's advice. Each is a claim about new data, so each needs evidence."""

import math
from collections.abc import Sequence
from enum import StrEnum

import numpy as np
from scipy.special import betaincinv

from sortal.core.scoring.curves import Coverage
from sortal.core.scoring.intervals import Estimate
from sortal.core.scoring.metrics import Metrics
from sortal.core.scoring.splits import is_rare

ACCEPTED_ACCURACY = 0.99
_CUT_CERTAINTY = 0.95
"""That a cut keeps its promise, on the training rows alone. The scored rows must then agree."""
LITTLE_GAIN = 0.03
MORE_LABELS = 4
"""How many times as many labels a verdict speaks of."""
_MOST_ERRORS_MENDED = 0.6
"""By that many labels."""
_HIDDEN_GAP = 0.05


class Unchecked(StrEnum):
    """Whether answers from the model's cut on may go unchecked."""

    PROMISED = "promised"
    REFUTED = "refuted"
    NOT_SHOWN = "not_shown"


class MoreLabels(StrEnum):
    WOULD_HELP = "would_help"
    WOULD_HELP_LITTLE = "would_help_little"
    TOO_FEW_TO_TELL = "too_few_to_tell"


def confidence_to_accept(
    confidence: np.ndarray, right: np.ndarray, groups: np.ndarray
) -> float | None:
    """The lowest confidence from which enough answers were right to promise 99% of new ones.

    It is a whole number of thousandths, so the cut that a report states is the one that it tried.
    """
    order = np.argsort(-confidence, kind="stable")
    cuts = np.floor(confidence[order].astype(float) * 1000) / 1000
    taken = np.arange(1, len(order) + 1)
    # The errors that the model itself expects keep a lucky run from setting the cut.
    errors = np.maximum(np.cumsum(~right[order]), np.cumsum(1 - confidence[order], dtype=float))
    worth = taken / np.cumsum(2 * _rank_in_group(groups[order]) + 1)  # Of a row, by Kish.
    worst = betaincinv(worth * errors + 1, worth * (taken - errors), _CUT_CERTAINTY)
    is_last_of_cut = np.diff(cuts, append=-1) < 0
    good = cuts[is_last_of_cut & (worst <= 1 - ACCEPTED_ACCURACY) & (cuts > 0)]
    return float(good[-1]) if len(good) else None


def _rank_in_group(groups: np.ndarray) -> np.ndarray:
    order = np.argsort(groups, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return ranks


def judge_cut(accepted: Coverage | None) -> Unchecked:
    """From what the cut let through among the scored rows."""
    if accepted is None:
        return Unchecked.NOT_SHOWN
    return Unchecked.PROMISED if accepted.accuracy.value >= ACCEPTED_ACCURACY else Unchecked.REFUTED


def judge_more_labels(curve: Sequence[tuple[int, Estimate]], metrics: Metrics) -> MoreLabels:
    """From accuracies at growing numbers of examples, of which the last is the score.

    Learning slows down, so the gain to come is at most what the same growth has given so far.
    """
    *earlier, (size, last) = curve
    most_to_come = _MOST_ERRORS_MENDED * (1 - last.low)
    has_risen = False
    for smaller, one in earlier:
        gain, steps = last.value - one.value, math.log(size / smaller, MORE_LABELS)
        least = gain - math.hypot(last.value - last.low, one.high - one.value)
        most = gain + math.hypot(last.high - last.value, one.value - one.low)
        if steps > 0:
            most_to_come = min(most_to_come, most / steps)
        has_risen |= least > 0
    if most_to_come <= LITTLE_GAIN:
        # Rare classes may have much to gain, and accuracy would not show it.
        hidden = accuracy_hides_rare_classes(metrics)
        return MoreLabels.TOO_FEW_TO_TELL if hidden else MoreLabels.WOULD_HELP_LITTLE
    still_rising = last.value - earlier[-1][1].value > LITTLE_GAIN / 2
    has_room = _MOST_ERRORS_MENDED * (1 - last.value) > LITTLE_GAIN
    helps = has_risen and still_rising and has_room
    return MoreLabels.WOULD_HELP if helps else MoreLabels.TOO_FEW_TO_TELL


def accuracy_hides_rare_classes(metrics: Metrics) -> bool:
    """Whether classes are uneven, and could be doing clearly worse than accuracy suggests."""
    gap = metrics.overall["accuracy"].low - metrics.overall["balanced_accuracy"].low
    return bool(is_rare(metrics.support).any() and gap > _HIDDEN_GAP)


def neglected_class(metrics: Metrics, training_shares: np.ndarray) -> int | None:
    """The rare class that is found least surely, unless that is about as surely as the others."""
    lows = np.array([one.low for one in metrics.per_class["recall"]])
    rare = (is_rare(training_shares) | is_rare(metrics.support)) & (metrics.support > 0)
    behind = np.flatnonzero(rare & (lows < np.nanmax(lows) - _HIDDEN_GAP))
    return int(behind[lows[behind].argmin()]) if len(behind) else None
