"""What a model answers: one label, or several. Each type owns the rules that depend on that."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sortal.core.data.dataset import Dataset
from sortal.core.lazy import resolve

TARGET_TYPES = {
    "label": "core.scoring.targets:ONE_LABEL",
    "labels": "core.scoring.targets:LABELS",
    "pixels": "domains.maps.target:PIXELS",
}
Tensor = Any
"""Torch's. Its methods suffice here, so torch need not be installed."""


@dataclass(frozen=True)
class TargetType(ABC):
    """Arrays are (rows, classes)."""

    name: ClassVar[str]
    exclusive: ClassVar[bool]
    """Whether one class rules out the others."""
    activation: ClassVar[str]
    """The ONNX operator that `probabilities` equals."""

    def encode(self, dataset: Dataset, classes: list[str]) -> np.ndarray:
        return dataset.targets(classes)

    @abstractmethod
    def probabilities(self, logits: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def smoothed(self, targets: Any, doubt: float) -> Any:
        """Moved by this share towards chance."""

    @abstractmethod
    def centre(self, scores: np.ndarray) -> np.ndarray:
        """The level against which a score is high or low."""

    @abstractmethod
    def log_partition(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        """Its sum over the rows, and its gradient: the probabilities. May overwrite `logits`."""

    @abstractmethod
    def loss(self, logits: Tensor, wanted: Tensor, rarity: Tensor | None) -> Tensor:
        """`rarity` is one over each class's share, where classes are to count alike."""

    @abstractmethod
    def is_right(self, logits: Tensor, targets: Tensor) -> Tensor: ...

    @abstractmethod
    def decide(
        self, probabilities: np.ndarray, thresholds: Mapping[int, float] = {}
    ) -> tuple[np.ndarray, np.ndarray]:
        """The chosen classes as booleans, and each row's confidence."""

    @abstractmethod
    def dissent(self, truth: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, ...]:
        """The probability of the given answer, that of its strongest rival, and the rival."""

    @abstractmethod
    def against(self, probabilities: np.ndarray, index: int) -> float:
        """For one row, the probability that this class does not apply."""

    @abstractmethod
    def balanced_accuracy(self, recall: np.ndarray, specificity: np.ndarray) -> np.ndarray: ...


class OneLabel(TargetType):
    name, exclusive, activation = "label", True, "Softmax"

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return self.log_partition(logits.copy())[1]

    def smoothed(self, targets: Any, doubt: float) -> Any:
        return targets * (1 - doubt) + doubt / targets.shape[1]

    def centre(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(scores.mean(axis=1, keepdims=True))

    def log_partition(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        # In place, and with one exponential: a thousand classes spend their time here.
        peaks = logits.max(axis=1, keepdims=True)
        chances = np.exp(np.subtract(logits, peaks, out=logits), out=logits)
        totals = chances.sum(axis=1, keepdims=True)
        chances /= totals
        return (peaks + np.log(totals)).sum(), chances

    def loss(self, logits: Tensor, wanted: Tensor, rarity: Tensor | None) -> Tensor:
        weights = 1 if rarity is None else rarity / len(rarity)
        return -(logits.log_softmax(1) * wanted * weights).sum(1).mean()

    def is_right(self, logits: Tensor, targets: Tensor) -> Tensor:
        return targets.gather(1, logits.argmax(1, keepdim=True))

    def decide(
        self, probabilities: np.ndarray, thresholds: Mapping[int, float] = {}
    ) -> tuple[np.ndarray, np.ndarray]:
        best = probabilities.argmax(axis=1)
        for positive, cut in thresholds.items():
            best = np.where(probabilities[:, positive] >= cut, positive, 1 - positive)
        chosen = best[:, None] == np.arange(probabilities.shape[1])
        return chosen, probabilities[chosen]

    def dissent(self, truth: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, ...]:
        rival = chances.max(axis=1)
        return chances[truth], rival, chances == rival[:, None]

    def against(self, probabilities: np.ndarray, index: int) -> float:
        # Near certainty, only the other classes' share still moves.
        return float(np.delete(probabilities, index).sum())

    def balanced_accuracy(self, recall: np.ndarray, specificity: np.ndarray) -> np.ndarray:
        return recall


class SeveralLabels(TargetType):
    name, exclusive, activation = "labels", False, "Sigmoid"

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(-np.logaddexp(0, -logits)))

    def smoothed(self, targets: Any, doubt: float) -> Any:
        return targets * (1 - doubt) + doubt / 2

    def centre(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(scores.mean())

    def log_partition(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        return np.logaddexp(0, logits).sum(), self.probabilities(logits)

    def loss(self, logits: Tensor, wanted: Tensor, rarity: Tensor | None) -> Tensor:
        weights = 1 if rarity is None else (rarity - 1).clamp(min=0.01)
        if_absent = logits.logaddexp(logits.new_zeros(1))
        return (weights * wanted * (if_absent - logits) + (1 - wanted) * if_absent).mean()

    def is_right(self, logits: Tensor, targets: Tensor) -> Tensor:
        return ((logits > 0) == targets).all(1)

    def decide(
        self, probabilities: np.ndarray, thresholds: Mapping[int, float] = {}
    ) -> tuple[np.ndarray, np.ndarray]:
        chosen = probabilities >= [thresholds.get(i, 0.5) for i in range(probabilities.shape[1])]
        # Every training example had a label, so every answer has one.
        chosen[np.arange(len(chosen)), probabilities.argmax(axis=1)] = True
        return chosen, np.where(chosen, probabilities, 1 - probabilities).prod(axis=1)

    def dissent(self, truth: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, ...]:
        given = np.where(truth, chances, 1 - chances).min(axis=1)
        return given, 1 - given, chances > 0.5

    def against(self, probabilities: np.ndarray, index: int) -> float:
        return float(1 - probabilities[index])

    def balanced_accuracy(self, recall: np.ndarray, specificity: np.ndarray) -> np.ndarray:
        return (recall + specificity) / 2


ONE_LABEL, LABELS = OneLabel(), SeveralLabels()


def target_type_named(name: str) -> TargetType:
    found: TargetType = resolve(TARGET_TYPES[name])
    return found


def target_type_of(dataset: Dataset) -> TargetType:
    if dataset.pixel_classes:
        return target_type_named("pixels")
    has_several = dataset.takes_several or any(one.labels[1:] for one in dataset.examples)
    return LABELS if has_several else ONE_LABEL
