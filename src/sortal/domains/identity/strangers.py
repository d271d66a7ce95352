"""How strangers score against a gallery, and the thresholds that follow."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from sortal.core.errors import SortalError
from sortal.core.scoring.splits import renumber
from sortal.domains.identity.whitening import LEAST_INDIVIDUALS, Metric, fit_metric

IDENTIFY_RATE, VERIFY_RATE = 0.01, 0.001
_MOST_PICTURES, _MOST_EACH, _FOLDS = 1500, 12, 5
_TAIL = 30
_LONE_THRESHOLD = 0.996


@dataclass(frozen=True)
class Threshold:
    score: float
    rate: float
    """The false-accept rate that the gallery's people can vouch for."""

    def __str__(self) -> str:
        return (
            f"a score of {self.score:.3f}; the lowest false-accept rate that its people "
            f"vouch for there is {100 * self.rate:.3g}%"
        )


@dataclass(frozen=True)
class Strangers:
    """Scores of people who had no part in the metric, against those who had."""

    highest: np.ndarray
    """The top of all the scores, falling."""
    mean: float
    deviation: float
    """Of the scores' inverse hyperbolic tangents, which are nearer to normal (Fisher)."""
    comparisons: int
    people: int

    def threshold(
        self, gallery_size: int, asked: float | None, *, verifying: bool = False
    ) -> Threshold:
        """For one comparison if `verifying`; else for a stranger's best match in the gallery."""
        trials = math.comb(self.people, 2) if verifying else self.people
        supported = 1 / (trials + 1)
        if asked is not None and not supported <= asked < 1:
            raise SortalError(
                f"--false-accept-rate is {asked:g}, but with {self.people:,} people to measure it "
                f"on, it must be from {math.ceil(1e4 * supported) / 1e4:g} to below 1. "
                "Enrol more people, or leave it out for a strict default."
            )
        rate = asked or (VERIFY_RATE if verifying else IDENTIFY_RATE)
        share = rate if verifying else rate / gallery_size
        score = self._predicted(share)
        if rate >= supported:
            score = max(score, self._observed(share))
        return Threshold(min(score, 0.999), max(rate, supported))

    def _predicted(self, share: float) -> float:
        """The score that this share would pass, by a Student's t that is wider for fewer people.

        Among a few people, the highest scores tell only whether two of them chance to look alike.
        """
        if self.people < LEAST_INDIVIDUALS:  # Too few even for that: ask for near identity.
            return 1 - (1 - float(self.highest[0])) / 3 if len(self.highest) else _LONE_THRESHOLD
        return math.tanh(self.mean + self.deviation * stdtrit(math.comb(self.people, 2), 1 - share))

    def _observed(self, share: float) -> float:
        """The score that this share did pass, with an exponential tail beyond the top few."""
        rank = share * self.comparisons
        if rank >= len(tail := self.highest[:_TAIL]):
            return float(self.highest[min(int(rank), len(self.highest) - 1)])
        return float(tail[-1] + (tail.mean() - tail[-1]) * math.log(len(tail) / rank))


def learn(features: np.ndarray, owners: np.ndarray) -> tuple[Metric, Strangers]:
    """The metric from everyone; strangers' scores from metrics that each leave some people out."""
    rows = _sample(owners)
    features, owners = features[rows], renumber(owners[rows])
    people = int(owners.max()) + 1
    folds = owners % (people if people < 2 * _FOLDS else _FOLDS)
    whole = fit_metric(features, owners)
    scores = [np.zeros(0, np.float32)]
    for fold in np.unique(folds) if people > 1 else ():
        known = folds != fold
        metric = fit_metric(features[known], owners[known], like=whole)
        centroids = metric.centroids(features[known], renumber(owners[known]))
        scores.append((metric(features[~known]) @ centroids.T).ravel())
    ranked = np.sort(np.concatenate(scores))[::-1]
    fisher = np.arctanh(ranked.clip(-0.9999, 0.9999))
    mean, deviation = (float(fisher.mean()), float(fisher.std())) if len(ranked) else (0, 0)
    return whole, Strangers(ranked[:20_000], mean, deviation, len(ranked), people)


def _sample(owners: np.ndarray) -> np.ndarray:
    """The rows, by owner, of as many people as keep refitting quick; those with repeats first."""
    owners = renumber(owners)
    sizes = np.bincount(owners).clip(max=_MOST_EACH)
    order = np.lexsort((np.random.default_rng(0).random(len(sizes)), sizes == 1))
    chosen = order[: np.cumsum(sizes[order]).searchsorted(_MOST_PICTURES, "right")]
    rows = np.argsort(owners, kind="stable")
    place = np.arange(len(rows)) - owners[rows].searchsorted(owners[rows])
    return rows[np.isin(owners[rows], chosen) & (place < _MOST_EACH)]
