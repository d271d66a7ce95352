"""A record as metrics.json, predictions.csv and findings.csv."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from typing import Any

import numpy as np

from sortal.core.audit import findings
from sortal.core.model.card import Card
from sortal.core.runs.records import RunRecord, Scored
from sortal.core.scoring.advice import judge_cut

PREDICTION_COLUMNS = ("path", "truth", "label", "confidence", "group", "fold")
_MOST_PROBABILITY_COLUMNS = 100


def run_tables(record: RunRecord) -> dict[str, Iterable[Sequence[Any]]]:
    """By file name, the header and then the rows."""
    rows = (finding.as_row() for found in record.findings.values() for finding in found)
    tables: dict[str, Iterable[Sequence[Any]]] = {"findings.csv": chain([findings.COLUMNS], rows)}
    if record.answered is not None:
        tables["predictions.csv"] = _prediction_table(record, record.answered)
    if record.assessment is not None:
        tables["predictions.csv"] = record.assessment.predictions()
    return tables


def metrics_json(record: RunRecord) -> dict[str, Any]:
    card, assessment = record.card, record.assessment
    if card is None:
        return {}
    return {
        "method": card.method,
        "protocol": record.protocol,
        **(assessment.metrics() if assessment else _scores(record, card)),
        "findings": {check: len(found) for check, found in record.findings.items()},
        "notes": record.notes,
        "backbone": card.backbone,
        "choices": record.choices,
        "history": list(record.history),
        **record.provenance,
    }


def _scores(record: RunRecord, card: Card) -> dict[str, Any]:
    answered = record.answered
    assert answered is not None
    metrics: dict[str, Any] = {
        "scored": len(answered.rows),
        "classes": answered.classes,
        **(_figures(record.scored) if record.scored else {}),
        **{name: estimate.to_json() for name, estimate in record.pixels.items()},
        "thresholds": card.thresholds,
    }
    if record.scored is not None:
        metrics["advice"] = {
            "leading_figure": record.scored.leading_figure,
            "unchecked": judge_cut(record.scored.unchecked).value,
            "accept_from": card.accept_from,
            "more_labels": record.more_labels and record.more_labels.value,
            "rare_class": record.rare_class,
        }
    if record.as_given is not None:
        metrics["leaked"] = len(record.as_given.rows) - len(answered.rows)
        metrics["as_given"] = _figures(record.as_given)
    if record.unseen is not None:
        metrics["unseen"] = asdict(record.unseen)
    if record.random_split is not None:
        metrics["accuracy_under_random_split"] = record.random_split.to_json()
    if record.by:
        metrics["by"] = {
            value: {"scored": len(record.by[value]), "accuracy": accuracy.to_json()}
            for value, accuracy in record.accuracy_by.items()
        }
    return metrics | {
        "learning_curve": [
            {"examples": n, "accuracy": e.to_json()} for n, e in record.learning_curve
        ],
    }


def _figures(scored: Scored) -> dict[str, Any]:
    figures = {
        "scored": len(scored.rows),
        **scored.metrics.to_json(scored.classes),
        "calibration_error": round(scored.calibration_error, 6),
        "unfamiliar_share": float(1 - scored.answers.familiar.mean()),
    }
    if scored.unchecked is not None:
        share, accuracy = scored.unchecked
        figures["accepted_unchecked"] = {"share": share, "accuracy": accuracy.to_json()}
    return figures


def _prediction_table(record: RunRecord, scored: Scored) -> Iterator[list[Any]]:
    """The header, then the rows."""
    answers = (scored.as_given or scored).answers
    shown = scored.classes if len(scored.classes) <= _MOST_PROBABILITY_COLUMNS else []
    yield [*PREDICTION_COLUMNS, "familiar", *(f"p_{name}" for name in shown), "leaked"]
    rows = prediction_rows(record.feature_set.dataset.names, record.audit.group_names, scored)
    for place, (*row, leaked) in enumerate(rows):
        chances = answers.probabilities[place, : len(shown)].tolist()
        yield [*row, bool(answers.familiar[place]), *chances, leaked]


def prediction_rows(names: list[str], groups: list[str], clean: Scored) -> Iterator[list[Any]]:
    """For every answered row, `PREDICTION_COLUMNS` and whether it leaked."""
    scored = clean.as_given or clean
    is_clean = np.isin(scored.rows, clean.rows)
    for place, row in enumerate(scored.rows):
        labels = scored.label(scored.truth[place]), scored.label(scored.answers.chosen[place])
        confidence, fold = (
            round(float(scored.answers.confidence[place]), 7),
            str(scored.folds[place]),
        )
        yield [names[row], *labels, confidence, groups[row], fold, not is_clean[place]]
