"""A model's answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sortal.core.data.dataset import Example

Answer = dict[str, Any]
"""A prediction in its JSON form."""


@dataclass(frozen=True, slots=True)
class Prediction:
    """The answer for one input. Where `error` is filled, the rest is empty."""

    path: str
    label: str | None = None
    """With several labels, they are joined by ';'."""
    confidence: float | None = None
    familiar: bool | None = None
    error: str | None = None
    labels: tuple[str, ...] = ()
    probabilities: dict[str, float] = field(default_factory=dict, repr=False)
    details: dict[str, Any] = field(default_factory=dict, repr=False)
    """Where in its file the input lies, for one that is part of a file."""
    map: Any = field(default=None, repr=False, compare=False)
    """A pixel model's `ClassMap`. Its cover is in `details` too."""

    def top(self, count: int) -> list[tuple[str, float]]:
        """The likeliest classes with their probabilities."""
        return sorted(self.probabilities.items(), key=lambda pair: -pair[1])[:count]

    def to_dict(self, top: int = 0, probabilities: bool = False) -> Answer:
        answer = {name: getattr(self, name) for name in COLUMNS} | self.details
        if top:
            answer["likeliest"] = [{"label": name, "probability": p} for name, p in self.top(top)]
        if probabilities:
            answer["probabilities"] = self.probabilities
        return answer


COLUMNS = ("path", "label", "confidence", "familiar", "error")


class Answered(NamedTuple):
    example: Example
    prediction: Prediction


Stream = Iterator[Answered]
"""What the command, Python, the server and every writer of side files consume."""


class Predictions(list[Prediction]):
    """A list of answers, in the order of the inputs, with their fields as columns."""

    def __init__(self, answers: Sequence[Prediction], classes: list[str]) -> None:
        super().__init__(answers)
        self.classes = classes

    @property
    def labels(self) -> list[str | None]:
        return [answer.label for answer in self]

    @property
    def probabilities(self) -> np.ndarray:
        """(inputs, classes); NaN for an input that could not be read."""
        rows = [[one.probabilities.get(name, np.nan) for name in self.classes] for one in self]
        return np.array(rows, dtype=np.float32).reshape(len(self), len(self.classes))
