"""How strangers score against a gallery, and the thresholds that follow."""

import math
from dataclasses import dataclass

import numpy as np

from sortal.errors import SortalError
from sortal.evaluation.splits import renumber
from sortal.heads.whitening import LEAST_INDIVIDUALS, Metric, fit_metric

IDENTIFY_RATE, VERIFY_RATE = 0.01, 0.001
_MOST_PICTURES, _MOST_EACH, _FOLDS = 1500, 12, 5
_TAIL_SHARE, _LEAST_TAIL = 0.02, 10
_PLAIN_COSINE_THRESHOLD = 0.975


@dataclass(frozen=True)
class Threshold:
    score: float
    rate: float
    """The false-accept rate that the gallery's people can vouch for."""

    def __str__(self) -> str:
        return f"a score of {self.score:.3f}, for a false-accept rate of at most {100 * self.rate:.2g}%"


@dataclass(frozen=True)
class Strangers:
    """Scores of people who had no part in the metric, against those who had."""

    highest: np.ndarray
    """The top of all the scores, falling."""
    comparisons: int
    people: int

    def threshold(
        self, gallery_size: int, asked: float | None, *, verifying: bool = False
    ) -> Threshold:
        """For one comparison if `verifying`; else for a stranger's best match in the whole gallery."""
        trials = self.people * (self.people - 1) // 2 if verifying else self.people
        supported = 1 / (trials + 1)
        if asked is not None and not supported <= asked < 1:
            raise SortalError(
                f"--false-accept-rate is {asked:g}, but with {self.people:,} people to measure it "
                f"on, it must be from {math.ceil(1e4 * supported) / 1e4:g} to below 1. "
                "Enrol more people, or leave it out for a strict default."
            )
        rate = asked or (VERIFY_RATE if verifying else IDENTIFY_RATE)
        score = self._score_at(rate if verifying else rate / gallery_size)
        return Threshold(min(score, 0.999), max(rate, supported))

    def _score_at(self, share: float) -> float:
        """The score that this share of comparisons passes."""
        if self.people < LEAST_INDIVIDUALS:  # Too few for a tail: ask for near identity.
            return max(_PLAIN_COSINE_THRESHOLD, (1 + float(self.highest.max(initial=0))) / 2)
        rank = share * self.comparisons
        observed = float(self.highest[min(int(rank), len(self.highest) - 1)])
        # One pair of look-alikes gives many scores, so the top few say little. An exponential
        # tail, which is heavier than the real one, carries on beyond them.
        tail = self.highest[: max(_LEAST_TAIL, int(_TAIL_SHARE * self.comparisons))]
        spread = float(tail.mean() - tail[-1])
        return max(
            observed,
            float(tail[-1]) + spread * math.log(len(tail) / rank) if rank < len(tail) else -1,
        )


def learn(features: np.ndarray, owners: np.ndarray) -> tuple[Metric, Strangers]:
    """The metric from everyone; the strangers' scores from metrics that each leave some people out."""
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
    return whole, Strangers(ranked[:20_000], len(ranked), people)


def _sample(owners: np.ndarray) -> np.ndarray:
    """The rows, by owner, of as many people as keep refitting quick; those with repeats first."""
    owners = renumber(owners)
    sizes = np.bincount(owners).clip(max=_MOST_EACH)
    order = np.lexsort((np.random.default_rng(0).random(len(sizes)), sizes == 1))
    chosen = order[: np.cumsum(sizes[order]).searchsorted(_MOST_PICTURES, "right")]
    rows = np.argsort(owners, kind="stable")
    place = np.arange(len(rows)) - owners[rows].searchsorted(owners[rows])
    return rows[np.isin(owners[rows], chosen) & (place < _MOST_EACH)]
