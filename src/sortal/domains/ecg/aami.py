"""Scores of beats as ANSI/AAMI EC57 reports them: for each record, gross, and on average."""

from typing import Any

import numpy as np

from sortal.core.report.text_tables import TextTable
from sortal.core.runs.records import RunRecord
from sortal.domains.ecg.wfdb_records import AAMI_CLASSES

_CLASSES = "NSVFQ"
_EXCUSED = {"V": "FQ", "S": "Q"}
"""By answer, the classes for which the standard counts it as neither right nor wrong."""
_MEASURES = {"sensitivity": "Se", "positive_predictivity": "+P", "false_positive_rate": "FPR"}
_SYMBOLS = {name: [k for k, v in AAMI_CLASSES.items() if v == name] for name in _CLASSES}

Figures = dict[str, dict[str, Any]]
"""By class and then by measure. A share of no beats is None."""


def aami_scores(record: RunRecord) -> tuple[dict[str, Any], list[TextTable]]:
    """The entry for metrics.json, and the report's tables."""
    scored = record.scored
    if scored is None:
        return {}, []
    examples = record.feature_set.dataset.examples
    names, records = np.unique(
        [examples[row].name.rpartition("@")[0] for row in scored.rows], return_inverse=True
    )
    places = np.array([_CLASSES.index(name) for name in scored.classes])
    truth, answers = (places[one.argmax(axis=1)] for one in (scored.truth, scored.answers.chosen))
    counts = np.zeros((len(names), len(_CLASSES), len(_CLASSES)), int)
    np.add.at(counts, (records, truth, answers), 1)

    by_record = {str(name): figures(own) for name, own in zip(names, counts, strict=True)}
    gross, average = figures(counts.sum(axis=0)), _average(list(by_record.values()))
    entry = {"beat_types": _SYMBOLS, "gross": gross, "average": average, "records": by_record}
    rows = [*by_record.items(), ("Gross", gross), ("Average", average)]
    return {"aami": entry}, [_class_table(gross), _record_table(rows)]


def figures(counts: np.ndarray) -> Figures:
    """From the beats of each class (rows) that got each answer (columns)."""
    found = {}
    for place, name in enumerate(_CLASSES):
        others = [i for i, one in enumerate(_CLASSES) if one not in name + _EXCUSED.get(name, "")]
        right, false = counts[place, place], counts[others, place].sum()
        rightly_not = counts.sum() - counts[place].sum() - counts[:, place].sum() + right
        found[name] = {
            "beats": int(counts[place].sum()),
            "sensitivity": _share(right, counts[place].sum()),
            "positive_predictivity": _share(right, right + false),
            "false_positive_rate": _share(false, false + rightly_not),
        }
    return found


def _share(part: float, whole: float) -> float | None:
    return round(float(part / whole), 6) if whole else None


def _average(records: list[Figures]) -> Figures:
    def mean(name: str, measure: str) -> float | None:
        known = [one[name][measure] for one in records if one[name][measure] is not None]
        return _share(sum(known), len(known))

    return {name: {measure: mean(name, measure) for measure in _MEASURES} for name in _CLASSES}


def _cells(own: dict[str, Any], measures: list[str]) -> list[str]:
    shares = ["–" if own[one] is None else f"{100 * own[one]:.1f}" for one in measures]
    return [f"{own['beats']:,}" if "beats" in own else "", *shares]


def _class_table(gross: Figures) -> TextTable:
    return TextTable(
        "Beats by class",
        ["class", "beat types", "beats", *_MEASURES.values()],
        [[one, " ".join(_SYMBOLS[one]), *_cells(gross[one], [*_MEASURES])] for one in _CLASSES],
        "In percent, over all scored beats, as in ANSI/AAMI EC57. Sensitivity (Se) is the share of "
        "a class's beats that were found, positive predictivity (+P) the share of its answers that "
        "were right, and FPR the share of other beats that were taken for it. An F or Q beat "
        "called V, or a Q beat called S, is no false alarm here.",
    )


def _record_table(rows: list[tuple[str, Figures]]) -> TextTable:
    shown, measures = "NSVF", [*_MEASURES][:2]
    return TextTable(
        "Beats by record",
        ["record", *(f"{name} {title}" for name in shown for title in ("beats", "Se", "+P"))],
        [[name, *(c for one in shown for c in _cells(own[one], measures))] for name, own in rows],
        "Gross figures count all beats alike, and averages all records that have a figure.",
    )
