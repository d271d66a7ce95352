"""Ranking methods, and saying which differences are real."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from sortal.core.errors import SortalError
from sortal.core.scoring.intervals import Estimate
from sortal.core.scoring.paired import LEVEL, Difference, holm_correction, paired_difference
from sortal.domains.studies.study import MethodResult


def figure(result: MethodResult, name: str) -> Estimate:
    """The mean over seeds, with an interval that reaches as far as any seed's."""
    values, lows, highs = np.transpose([run.metrics.overall[name] for run in result.runs])
    return Estimate(float(values.mean()), float(lows.min()), float(highs.max()))


def difference(first: MethodResult, second: MethodResult) -> Difference:
    right = [np.array([run.right for run in one.runs]) for one in (first, second)]
    stochastic = any(one.candidate is None or one.candidate.stochastic for one in (first, second))
    scored = first.runs[0]
    return paired_difference(right[0], right[1], scored.groups, scored.folds, stochastic=stochastic)


@dataclass(frozen=True)
class Comparison:
    results: list[MethodResult]
    protocol: str

    def __post_init__(self) -> None:
        if not any(result.runs for result in self.results):
            raise SortalError(
                f"Every method failed. {self.results[0].title}: {self.results[0].error}"
            )

    @cached_property
    def ranked(self) -> list[MethodResult]:
        return sorted(
            (one for one in self.results if one.runs),
            key=lambda one: -figure(one, "accuracy").value,
        )

    @cached_property
    def pairs(self) -> dict[tuple[str, str], Difference]:
        """The better of each pair comes first."""
        pairs = list(combinations(self.ranked, 2))
        found = holm_correction([difference(*pair) for pair in pairs])
        return {(a.title, b.title): one for (a, b), one in zip(pairs, found, strict=True)}

    def verdict(self) -> list[str]:
        best, *others = (one.title for one in self.ranked)
        beaten = [other for other in others if self.pairs[best, other].p < LEVEL]
        tied = [other for other in others if other not in beaten]
        lines = [f"{best} is more accurate than {', '.join(beaten)}."] if beaten else []
        if tied:
            reach = max(self.pairs[best, other].high for other in tied)
            lines.append(
                f"There is no detectable difference between {best} and {', '.join(tied)}: "
                f"a lead of up to {100 * reach:.1f} points would fit these results, and so "
                "would none."
            )
        lines = lines or [f"{best} scored {figure(self.ranked[0], 'accuracy')}."]
        return lines + [f"{one.title} failed: {one.error}" for one in self.results if one.error]
