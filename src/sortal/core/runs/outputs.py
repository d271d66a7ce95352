"""A record as metrics.json, predictions.csv and findings.csv."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from sortal.core.audit import findings
from sortal.core.runs.records import RunRecord, Scored

_MOST_PROBABILITY_COLUMNS = 100


def run_tables(record: RunRecord) -> dict[str, Iterable[Sequence[Any]]]:
    """By file name, the header and then the rows."""
    rows = (finding.as_row() for found in record.findings.values() for finding in found)
    tables: dict[str, Iterable[Sequence[Any]]] = {"findings.csv": chain([findings.COLUMNS], rows)}
    if record.scored is not None:
        tables["predictions.csv"] = _prediction_table(record, record.scored)
    return tables


def metrics_json(record: RunRecord) -> dict[str, Any]:
    scored, card = record.scored, record.card
    if scored is None or card is None:
        return {}
    metrics: dict[str, Any] = {
        "method": card.method,
        "protocol": record.protocol,
        "scored": len(scored.rows),
        "classes": scored.classes,
        **scored.metrics.to_json(scored.classes),
        **{name: estimate.to_json() for name, estimate in record.pixels.items()},
        "calibration_error": round(scored.calibration_error, 6),
        "unfamiliar_share": float(1 - scored.answers.familiar.mean()),
        "thresholds": card.thresholds,
    }
    if scored.unchecked is not None:
        share, accuracy = scored.unchecked
        metrics["accepted_unchecked"] = {"share": share, "accuracy": accuracy.to_json()}
    if record.without_leaks is not None:
        metrics["accuracy_without_leaks"] = record.without_leaks.to_json()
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
        "findings": {check: len(found) for check, found in record.findings.items()},
        "notes": record.notes,
        "backbone": card.backbone,
        "choices": record.choices,
        "history": list(record.history),
        **record.provenance,
    }


def _prediction_table(record: RunRecord, scored: Scored) -> Iterator[list[Any]]:
    """The header, then the rows."""
    answers = scored.answers
    shown = scored.classes if len(scored.classes) <= _MOST_PROBABILITY_COLUMNS else []
    header = ["path", "truth", "label", "confidence", "group", "fold", "familiar"]
    yield header + [f"p_{name}" for name in shown]
    rows = prediction_rows(record.feature_set.dataset.names, record.audit.group_names, scored)
    for place, row in enumerate(rows):
        yield [
            *row,
            bool(answers.familiar[place]),
            *answers.probabilities[place, : len(shown)].tolist(),
        ]


def prediction_rows(names: list[str], groups: list[str], scored: Scored) -> Iterator[list[Any]]:
    """Path, truth, label, confidence, group and fold."""
    for place, row in enumerate(scored.rows):
        labels = scored.label(scored.truth[place]), scored.label(scored.answers.chosen[place])
        confidence = round(float(scored.answers.confidence[place]), 7)
        yield [names[row], *labels, confidence, groups[row], str(scored.folds[place])]
