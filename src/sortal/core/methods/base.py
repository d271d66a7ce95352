"""What a method must provide. Everything else about a run is the same for all of them."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from sortal.core.data.dataset import Dataset, Kind
from sortal.core.errors import OutOfTime
from sortal.core.features.feature_set import FeatureSet
from sortal.core.methods.spaces import Range, Space
from sortal.core.model.graph import Graph
from sortal.core.model.specs import InputSpec
from sortal.core.scoring.splits import Subset

NO_LICENCE = "none needed (no pretrained weights)"


@dataclass(frozen=True)
class Workspace:
    weights: Path | None = None
    """A folder of pretrained weights, instead of the model hub."""
    scratch: Path | None = None
    """A folder that outlives a kill, for checkpoints and logs."""
    deadline: float = math.inf
    """By `time.monotonic`."""

    def check_time(self, needed: float = 0) -> None:
        if time.monotonic() + needed > self.deadline:
            raise OutOfTime


class Fit(ABC):
    """A fitted classifier, before calibration."""

    held_out: np.ndarray
    """Positions in the task's rows that have scores from a classifier that did not learn them."""
    held_out_scores: np.ndarray
    choices: dict[str, Any]
    """What was chosen in fitting, for the run's record."""
    history: Sequence[dict[str, float]] = ()
    """Losses and accuracies by epoch, for a fit that has epochs."""
    notes: tuple[str, ...] = ()
    backbone: str | None = None
    licence: str | None = None
    """Both are the learner's, unless fitting brought in more."""

    @abstractmethod
    def scores(self, rows: np.ndarray) -> np.ndarray:
        """(rows, classes), as the graph would give them."""

    @abstractmethod
    def embeddings(self, rows: np.ndarray) -> np.ndarray:
        """The graph's embeddings at length one."""

    @abstractmethod
    def graph(self) -> tuple[Graph, bool]:
        """A graph with values `scores` and `embedding`, and whether it has `evidence` too."""


class Learner(ABC):
    """A method that has read its data, and can be fitted to any rows of it."""

    feature_set: FeatureSet
    spec: InputSpec
    backbone: str
    licence: str
    costly = False
    """A costly learner is fitted once, and that fit is both scored and shipped."""
    class_weights: Mapping[str, float] = {}
    """What the calibrated odds of these classes are multiplied by, where a miss costs more."""

    @abstractmethod
    def fit(self, subset: Subset) -> Fit: ...

    def fit_to_ship(self, subset: Subset) -> Fit:
        """The one fit of a run that both is scored and ships, which may be worth more work."""
        return self.fit(subset)


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """A method's settings."""

    kinds: ClassVar[tuple[Kind, ...]] = ("picture",)

    @abstractmethod
    def prepare(self, dataset: Dataset, workspace: Workspace) -> Learner:
        """Do the work that needs no labels."""

    def identity(self) -> object:
        """Its repr is equal only for methods that would train alike."""
        return self

    def space(self) -> Space:
        """What `tune` searches unless it is told otherwise."""
        return {"penalty": Range(0.003, 30.0)}
