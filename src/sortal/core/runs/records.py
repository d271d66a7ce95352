"""What a run found, as plain records that outputs and reports render."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from sortal.core.audit.checks import Audit
from sortal.core.audit.findings import ADVICE, Finding
from sortal.core.data.dataset import LABEL_SEPARATOR
from sortal.core.features.feature_set import FeatureSet
from sortal.core.model.card import Card
from sortal.core.runs.classifier import Answers
from sortal.core.runs.learnt import Learnt
from sortal.core.scoring.advice import (
    MoreLabels,
    accuracy_hides_rare_classes,
    judge_more_labels,
    neglected_class,
)
from sortal.core.scoring.curves import Coverage, coverage, reliability
from sortal.core.scoring.intervals import Estimate
from sortal.core.scoring.metrics import Metrics, measure, share_of
from sortal.core.scoring.refit import Refit
from sortal.core.scoring.targets import TargetType


@dataclass(frozen=True)
class Scored:
    """Answers for rows that the answering model never saw."""

    classes: list[str]
    target_type: TargetType
    rows: np.ndarray
    folds: np.ndarray
    truth: np.ndarray
    groups: np.ndarray
    answers: Answers
    as_given: "Scored | None" = None
    """With the leaked rows too, if there are any."""
    refit: Refit | None = None
    """Set where the figures speak for a model that learns from more than the answering ones."""

    @cached_property
    def right(self) -> np.ndarray:
        return np.asarray((self.truth == self.answers.chosen).all(axis=1))

    @cached_property
    def metrics(self) -> Metrics:
        chosen, probabilities = self.answers.chosen, self.answers.probabilities
        metrics = measure(self.truth, chosen, probabilities, self.groups, self.target_type)
        return self.refit.widen(metrics, self.chance) if self.refit else metrics

    @property
    def chance(self) -> float:
        """The balanced accuracy of guessing."""
        return 1 / int(self.truth.any(axis=0).sum()) if self.target_type.exclusive else 0.5

    @property
    def calibration_error(self) -> float:
        return reliability(self.answers.confidence, self.right).error

    @property
    def leading_figure(self) -> str:
        hides = self.target_type.exclusive and accuracy_hides_rare_classes(self.metrics)
        return "balanced_accuracy" if hides else "accuracy"

    @cached_property
    def unchecked(self) -> Coverage | None:
        return coverage(self.answers.accepted, self.right, self.groups)

    def accuracy(self, among: np.ndarray | slice = slice(None)) -> Estimate:
        return share_of(self.right[among], self.groups[among])

    def take(self, kept: np.ndarray) -> "Scored":
        arrays = {name: getattr(self, name)[kept] for name in ("rows", "folds", "truth", "groups")}
        return replace(self, **arrays, answers=Answers(*(column[kept] for column in self.answers)))

    def accepting_from(self, cut: float | None) -> "Scored":
        """With those answers accepted that this one cut lets through."""
        answers = self.answers._replace(accepted=self.answers.confidence >= (cut or 2))
        as_given = self.as_given and self.as_given.accepting_from(cut)
        return replace(self, answers=answers, as_given=as_given)

    def clean(self, rows: np.ndarray) -> "Scored":
        """Those of these rows alone. Any others stay in `as_given`."""
        kept = np.isin(self.rows, rows)
        return self if kept.all() else replace(self.take(kept), as_given=self)

    def label(self, marks: np.ndarray) -> str:
        return LABEL_SEPARATOR.join(self.classes[index] for index in np.flatnonzero(marks))


@dataclass(frozen=True)
class Unseen:
    """What the model answers for held-out examples of classes that it never learnt."""

    classes: list[str]
    called: dict[str, int]
    """The commonest answer first."""
    unfamiliar: int


class Assessment(Protocol):
    """The scores of a model whose answer is not a row of classes, in each form that a run has."""

    @property
    def has_scores(self) -> bool:
        """False where every row leaks."""

    def lines(self) -> list[str]:
        """The headline, then what a reader needs to judge it."""

    def metrics(self) -> dict[str, Any]: ...

    def predictions(self) -> Iterable[Sequence[Any]]:
        """The header, then the rows."""

    def html(self, *, pictures: bool) -> str:
        """The report's sections on scores, mistakes and confidence, as markup."""

    def export(self, folder: Path) -> None: ...


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """A run of `train`, `evaluate` or `audit`; the last has no model and no score."""

    command: str
    feature_set: FeatureSet
    audit: Audit
    notes: list[str]
    provenance: dict[str, Any]
    """Settings, seed, the data's fingerprint and versions."""
    label_findings: list[Finding] = field(default_factory=list)
    protocol: str = ""
    cross_validated: bool = False
    answered: Scored | None = None
    """It has no rows of its own where all of them leak."""
    assessment: Assessment | None = None
    """In place of `answered`."""
    unseen: Unseen | None = None
    learnt: Learnt | None = None
    card: Card | None = None
    choices: dict[str, Any] = field(default_factory=dict)
    embeddings: np.ndarray | None = None
    """The model's, for every row, where they are not the feature set's."""
    history: Sequence[dict[str, float]] = ()

    random_split: Estimate | None = None
    by: dict[str, np.ndarray] = field(default_factory=dict)
    """For each value of the --by column, its positions among the scored rows."""
    pixels: dict[str, Estimate] = field(default_factory=dict)
    """How well the evidence finds the masks, as means over the pictures that have one."""
    learning_curve: list[tuple[int, Estimate]] = field(default_factory=list)

    @cached_property
    def findings(self) -> dict[str, list[Finding]]:
        """By check, the gravest first."""
        found: dict[str, list[Finding]] = {check: [] for check in ADVICE}
        for finding in self.audit.findings + self.label_findings:
            found[finding.check].append(finding)
        return {check: findings for check, findings in found.items() if findings}

    @property
    def scored(self) -> Scored | None:
        """The clean rows, on which every figure rests."""
        return self.answered if self.answered and len(self.answered.rows) else None

    @property
    def as_given(self) -> Scored | None:
        return self.answered and self.answered.as_given

    @property
    def more_labels(self) -> MoreLabels | None:
        if self.scored is None or not self.learning_curve:
            return None
        return judge_more_labels(self.learning_curve, self.scored.metrics)

    @property
    def rare_class(self) -> str | None:
        """The rare class that most needs attention, if any does."""
        if self.scored is None or self.card is None:
            return None
        shares = [self.card.training["class_shares"][name] for name in self.scored.classes]
        index = neglected_class(self.scored.metrics, np.array(shares))
        return None if index is None else self.scored.classes[index]

    @cached_property
    def accuracy_by(self) -> dict[str, Estimate]:
        scored = self.scored
        return {value: scored.accuracy(at) for value, at in self.by.items()} if scored else {}
