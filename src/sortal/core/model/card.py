"""What a model file says about itself, and the rule that turns probabilities into labels."""

import json
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from sortal.core.model.specs import InputSpec, spec_from_json, spec_to_json
from sortal.core.scoring.targets import TargetType, target_type_named

FORMAT_VERSION = 2
METADATA_KEY = "sortal"


@dataclass(frozen=True, kw_only=True)
class Card:
    method: str
    classes: list[str]
    target_type: TargetType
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

    @property
    def maps_pixels(self) -> bool:
        return self.target_type.name == "pixels"

    @property
    def details(self) -> tuple[str, ...]:
        """An answer's further columns: where its input lies, and a pixel model's cover."""
        cover = [f"cover_{name}" for name in self.classes] if self.maps_pixels else []
        return (*self.input.details, *cover)

    def to_json(self) -> str:
        stored = {field.name: getattr(self, field.name) for field in fields(self)}
        stored["input"] = spec_to_json(self.input)
        del stored["target_type"]
        stored |= {"task": self.target_type.name, "multi_label": not self.target_type.exclusive}
        return json.dumps({"format_version": FORMAT_VERSION, **stored}, ensure_ascii=False)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Card":
        task = stored.get("task") or ("labels" if stored["multi_label"] else "label")
        known: dict[str, Any] = stored | {
            "input": spec_from_json(stored["input"]),
            "target_type": target_type_named(task),
        }
        return cls(**{field.name: known[field.name] for field in fields(cls)})

    def decide(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chosen classes as booleans (inputs, classes), and each row's confidence."""
        cuts = {self.classes.index(name): cut for name, cut in self.thresholds.items()}
        return self.target_type.decide(probabilities, cuts)
