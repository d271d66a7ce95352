"""From a cross-validated score to intervals for the model that ships, which learns from more."""

import math
from dataclasses import dataclass, replace

from sortal.core.scoring.intervals import Estimate
from sortal.core.scoring.metrics import Metrics

_STEEPEST = 2.0
"""Errors fall at most as examples ** -(this / root of the examples a class), on photos."""


@dataclass(frozen=True)
class Refit:
    """How much the models that were scored had learnt."""

    share: float
    """Of the rows that the shipped model learns."""
    per_class: float
    """Independent examples of a typical class."""

    def widen(self, metrics: Metrics, chance: float) -> Metrics:
        """The overall figures keep their values. `chance` is the balanced accuracy of guessing."""
        share, balanced = max(self.share, 0.5), metrics.overall["balanced_accuracy"]
        # Folds share training rows, so their errors are not independent (Nadeau and Bengio 2003).
        stretch = share**-0.5
        mended = 1 - share ** (_STEEPEST / math.sqrt(max(self.per_class, 1)))
        # Learning slows down: one more doubling adds no more than all before it.
        most_gain = max(balanced.high - chance, 0) * -math.log2(share)
        half_an_example = 0.5 / metrics.support.sum()

        def widened(one: Estimate) -> Estimate:
            gain = min(mended * (1 - one.value), most_gain) + half_an_example
            low = one.value - stretch * (one.value - one.low)
            high = one.value + stretch * (one.high - one.value) + gain
            return Estimate(one.value, max(low, 0.0), float(min(high, 1.0)))

        overall = {name: widened(one) for name, one in metrics.overall.items()}
        overall["false_positive_rate"] = _mirrored(
            widened(_mirrored(metrics.overall["false_positive_rate"]))
        )
        return replace(metrics, overall=overall)


def _mirrored(one: Estimate) -> Estimate:
    return Estimate(1 - one.value, 1 - one.high, 1 - one.low)
