"""The mistakes that a report shows, each with what may account for it."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sortal.core.model.explanations import Explanation
from sortal.core.model.model import Model
from sortal.core.runs.records import RunRecord, Scored
from sortal.core.workers import parallel_map

_MOST_MISTAKES, _NEIGHBOURS = 12, 2
_PATIENCE_SECONDS = 2.0
"""Occlusion of a large network is slow, so no heat map is begun after this long."""


@dataclass(frozen=True)
class Mistake:
    place: int
    """Among the scored rows."""
    row: int
    explanation: Explanation | None
    nearest: list[int]
    """Rows that the mistaken model had learnt from."""


def worst_mistakes(record: RunRecord, model_path: Path | None) -> list[Mistake]:
    """The most confident first. Without a model, they get no heat maps."""
    scored = record.scored
    if scored is None or scored.right.all():
        return []
    wrong = np.flatnonzero(~scored.right)
    places = wrong[np.argsort(-scored.answers.confidence[wrong], kind="stable")][:_MOST_MISTAKES]
    model = model_path and Model(model_path)
    deadline = time.monotonic() + _PATIENCE_SECONDS

    def describe(place: int) -> Mistake:
        row, explanation = int(scored.rows[place]), None
        if model and time.monotonic() < deadline:
            differing = scored.answers.chosen[place] != scored.truth[place]
            answer = scored.classes[(differing * (1 + scored.answers.chosen[place])).argmax()]
            explanation = model.explain_one(record.feature_set.dataset.examples[row], answer)
        usable = explanation if explanation and explanation.heat is not None else None
        return Mistake(place, row, usable, _nearest_trained(record, scored, place))

    return list(parallel_map(describe, places.tolist()))


def _nearest_trained(record: RunRecord, scored: Scored, place: int) -> list[int]:
    if record.command != "train":
        return []
    embeddings = record.feature_set.embeddings
    likeness = np.einsum("ij,j->i", embeddings, embeddings[scored.rows[place]])
    likeness[scored.rows[scored.folds == scored.folds[place]]] = -np.inf
    return [int(row) for row in np.argsort(-likeness)[:_NEIGHBOURS] if likeness[row] > -np.inf]
