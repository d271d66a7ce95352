"""What a model file says about itself, and the rule that turns probabilities into labels."""

import json
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from sortal.core.model.specs import InputSpec, spec_from_json, spec_to_json

FORMAT_VERSION = 1
METADATA_KEY = "sortal"


@dataclass(frozen=True, kw_only=True)
class Card:
    method: str
    classes: list[str]
    multi_label: bool
    input: InputSpec
    thresholds: dict[str, float]
    """The probability from which a class is chosen; where none applies, the likeliest is."""
    familiar_from: float
    """The familiarity from which an input counts as like the training data."""
    false_alarm_rate: float
    accept_from: float | None
    """The confidence from which 99% of held-out answers were right, if there is one."""
    backbone: str
    licence: str
    training: dict[str, Any]
    """The number of examples, class shares and mean confidence, for noticing drift."""

    def to_json(self) -> str:
        stored = {field.name: getattr(self, field.name) for field in fields(self)}
        stored["input"] = spec_to_json(self.input)
        return json.dumps({"format_version": FORMAT_VERSION, **stored}, ensure_ascii=False)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Card":
        known = {field.name: stored[field.name] for field in fields(cls)}
        known["input"] = spec_from_json(stored["input"])
        return cls(**known)

    def decide(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chosen classes as booleans (inputs, classes), and each row's confidence."""
        cuts = {self.classes.index(name): cut for name, cut in self.thresholds.items()}
        return decide(probabilities, cuts, multi_label=self.multi_label)


def decide(
    probabilities: np.ndarray, thresholds: dict[int, float], *, multi_label: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The rule behind `Card.decide`, with classes by position."""
    if multi_label:
        chosen = probabilities >= [thresholds.get(i, 0.5) for i in range(probabilities.shape[1])]
        # Every training example had a label, so every answer has one.
        chosen[np.arange(len(chosen)), probabilities.argmax(axis=1)] = True
        return chosen, np.where(chosen, probabilities, 1 - probabilities).prod(axis=1)
    best = probabilities.argmax(axis=1)
    for positive, cut in thresholds.items():
        best = np.where(probabilities[:, positive] >= cut, positive, 1 - positive)
    return best[:, None] == np.arange(probabilities.shape[1]), probabilities[range(len(best)), best]
