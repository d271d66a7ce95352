"""Whether the inputs that a model meets still resemble those that it learnt from."""

import math
from collections import Counter, deque
from dataclasses import dataclass, replace
from typing import Any

from sortal.core.model.card import Card
from sortal.core.model.predictions import Prediction

LEAST_ANSWERS = 30
_UNFAMILIAR_LIMIT, _CONFIDENCE_DROP, _MIX_LIMIT = 0.10, 0.10, 0.25
_FOR_A_RUN, _AGAINST_A_RUN = (
    math.log(0.5 / _UNFAMILIAR_LIMIT),
    math.log(0.5 / (1 - _UNFAMILIAR_LIMIT)),
)
"""Log odds that an unfamiliar input, and a familiar one, give to half the inputs being strange."""
_CONVINCING = 11.0
"""Seven strangers in a row reach it; inputs at the limit, less than once in 60,000 answers."""


@dataclass(frozen=True)
class Streak:
    """Consecutive answers that are rich in unfamiliar inputs, found by Page's cumulative sum."""

    length: int = 0
    unfamiliar: int = 0
    last: int = 0
    """The number of its last answer, counted from one."""

    @property
    def evidence(self) -> float:
        return self.unfamiliar * _FOR_A_RUN + (self.length - self.unfamiliar) * _AGAINST_A_RUN

    def extended(self, *, familiar: bool) -> "Streak":
        longer = Streak(self.length + 1, self.unfamiliar + (not familiar), self.last + 1)
        return longer if longer.evidence > 0 else Streak(last=longer.last)

    def to_json(self) -> dict[str, int]:
        first = self.last - self.length + 1
        return {"first": first, "last": self.last, "unfamiliar": self.unfamiliar}


@dataclass
class Streaks:
    current: Streak = Streak()
    """The strongest that ends with the latest answer."""
    strongest: Streak = Streak()

    def add(self, prediction: Prediction) -> None:
        self.current = self.current.extended(familiar=bool(prediction.familiar))
        if self.current.evidence > self.strongest.evidence:
            self.strongest = self.current


class Drift:
    """Running totals over all answers, or over the latest `window`."""

    def __init__(self, card: Card, window: int | None = None) -> None:
        self._card, self._window = card, window
        self._latest: deque[Prediction] = deque()
        self._labels: Counter[str] = Counter()
        self.answers, self._confidence, self._unfamiliar = 0, 0.0, 0
        self._streaks = Streaks()

    def add(self, prediction: Prediction) -> None:
        if prediction.error is None:
            self._count(prediction, 1)
            if self._window is None:
                self._streaks.add(prediction)
            else:
                self._latest.append(replace(prediction, probabilities={}, map=None))
                if len(self._latest) > self._window:
                    self._count(self._latest.popleft(), -1)

    def _count(self, prediction: Prediction, sign: int) -> None:
        self.answers += sign
        self._confidence += sign * (prediction.confidence or 0)
        self._unfamiliar += 0 if prediction.familiar else sign
        for name in prediction.labels:
            self._labels[name] += sign

    def _found_streaks(self) -> Streaks:
        if self._window is None:
            return self._streaks
        streaks = Streaks()  # Found afresh, since a streak that has left the window is past.
        for prediction in list(self._latest):
            streaks.add(prediction)
        return streaks

    def report(self) -> dict[str, Any]:
        """Each figure now and in training, and what to do."""
        size, training = max(self.answers, 1), self._card.training
        unfamiliar, confidence = self._unfamiliar / size, self._confidence / size
        mix = {
            name: {"now": self._labels[name] / size, "training": share}
            for name, share in training["class_shares"].items()
        }
        # Each limit is widened by what chance alone gives a sample of this size.
        noise = 0.6 / math.sqrt(size)
        shift = sum(abs(one["now"] - one["training"]) for one in mix.values()) / 2
        mix_noise = sum(math.sqrt(one["training"] / size) for one in mix.values()) / 2
        streaks = self._found_streaks()
        recent = streaks.current.evidence >= _CONVINCING
        streak = streaks.current if recent else streaks.strongest
        causes = []
        if recent and streak.length < size:
            causes.append(
                f"{streak.unfamiliar:,} of the latest {streak.length:,} inputs "
                "are unlike the training data"
            )
        elif recent or unfamiliar > _UNFAMILIAR_LIMIT + noise:
            causes.append(f"{unfamiliar:.0%} of the inputs are unlike the training data")
        if confidence < training["mean_confidence"] - _CONFIDENCE_DROP - noise:
            causes.append("the model is much less sure than in training")

        if self.answers < LEAST_ANSWERS:
            advice = f"Drift is judged from {LEAST_ANSWERS} answers on."
        elif causes:
            advice = f"Retrain: {' and '.join(causes)}. Label some of the new inputs and add them."
        elif streak.evidence >= _CONVINCING:
            advice = (
                f"{streak.unfamiliar:,} of {streak.length:,} consecutive inputs were unlike the "
                f"training data; the {size - streak.last:,} since then look more usual. "
                "Check the answers marked unfamiliar, and retrain if such inputs will come again."
            )
        elif unfamiliar > 2 * self._card.false_alarm_rate + noise:
            advice = (
                f"{unfamiliar:.0%} of the inputs are unlike the training data, where "
                f"{self._card.false_alarm_rate:.0%} is usual. "
                "Check the answers marked unfamiliar, and retrain if they are wrong."
            )
        elif shift > _MIX_LIMIT + mix_noise:
            advice = (
                "The inputs look familiar, but the mix of classes has changed. "
                "If you did not expect that, check some answers, and retrain if they are wrong."
            )
        else:
            advice = (
                "No need to retrain, as far as the inputs show: they resemble the training data."
            )
        return {
            "answers": self.answers,
            "unfamiliar_share": {"now": unfamiliar, "training": self._card.false_alarm_rate},
            "mean_confidence": {"now": confidence, "training": training["mean_confidence"]},
            "class_mix": mix,
            "unfamiliar_run": streak.to_json() if streak.evidence >= _CONVINCING else None,
            "retrain": bool(causes) and self.answers >= LEAST_ANSWERS,
            "advice": advice,
        }

    def summary(self) -> str:
        report = self.report()

        def versus(figure: dict[str, float]) -> str:
            return f"{figure['now']:.0%} ({figure['training']:.0%})"

        moved = sorted(
            report["class_mix"].items(), key=lambda pair: -abs(pair[1]["now"] - pair[1]["training"])
        )
        mix = ", ".join(f"{name} {versus(shares)}" for name, shares in moved[:6])
        return (
            f"{self.answers:,} answers, with training's figures in brackets: unfamiliar "
            f"{versus(report['unfamiliar_share'])}, "
            f"mean confidence {versus(report['mean_confidence'])}.\n"
            f"Class mix: {mix}{', ...' if len(moved) > 6 else '.'}\n{report['advice']}"
        )
