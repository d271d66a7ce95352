"""A run in a few lines that need no training to read."""

from collections.abc import Iterator

import numpy as np

from sortal.core.audit.findings import ADVICE
from sortal.core.errors import count
from sortal.core.runs.records import RunRecord, Scored
from sortal.core.scoring.pixels import PIXEL_METRICS

_NOTABLE_CHANGE = 0.01
_MOST_LISTED = 8


def score_lines(record: RunRecord) -> list[str]:
    """The headline, then what a reader needs to judge it."""
    scored = record.scored
    if scored is None:
        return _without_clean_rows(record)
    overall = scored.metrics.overall
    balanced = overall["balanced_accuracy"].value
    lines = [*_headline(record, scored)]
    lines.append(
        f"Always answering the commonest class would score {scored.metrics.majority_baseline:.1%}. "
        f"Balanced accuracy, where classes count alike, is {balanced:.1%}."
    )
    if overall["accuracy"].low <= scored.metrics.majority_baseline:
        lines[-1] += " This score does not show that the model beats that answer."
    if not scored.target_type.exclusive:
        lines.append(
            "An answer counts as right only if all its labels are. "
            f"Mean F1 over the labels is {overall['macro_f1'].value:.1%}."
        )
    lines += _weakest_class(scored)
    if record.card and scored.target_type.exclusive:
        for name, cut in record.card.thresholds.items():
            each, index = scored.metrics.per_class, scored.classes.index(name)
            lines.append(
                f"{name} is answered from a probability of {cut:.3g}: that found "
                f"{each['recall'][index].value:.1%} of them, with false alarms on "
                f"{each['false_positive_rate'][index].value:.1%} of the rest."
            )
    if record.pixels:
        shown = ", ".join(
            f"{PIXEL_METRICS[name]} {one.value:.3f}" for name, one in record.pixels.items()
        )
        lines.append(f"Finding the masks' pixels, on average over pictures: {shown}.")
    if record.by:
        ranked = sorted(record.accuracy_by.items(), key=lambda pair: pair[1].value)
        shown = ", ".join(f"{name} {score.value:.1%}" for name, score in ranked[:_MOST_LISTED])
        more = ", ..." if len(ranked) > _MOST_LISTED else "."
        lines.append(f"By {record.provenance['options']['by']}, lowest first: {shown}{more}")
    return lines


def _without_clean_rows(record: RunRecord) -> list[str]:
    if record.as_given is None:
        return []
    kind = record.feature_set.dataset.kind
    remedy = "Use --split groups" if record.command == "train" else f"Give it new {kind}s"
    return [
        "No honest score",
        f"The model has learnt every one of these {count(len(record.as_given.rows), kind)}, or a "
        f"copy, or its subject. {remedy} for a score that says how it does on new ones.",
        f"As given, it gets {record.as_given.right.mean():.1%} of them right, which flatters it.",
    ]


def _headline(record: RunRecord, scored: Scored) -> Iterator[str]:
    accuracy = scored.metrics.overall["accuracy"]
    yield f"Accuracy {accuracy}"
    yield f"Measured {'by' if record.cross_validated else 'on'} {record.protocol}."
    if given := scored.as_given:
        size = count(
            len(given.rows) - len(scored.rows), f"leaked {record.feature_set.dataset.kind}"
        )
        yield f"With the {size}, the split as given would claim {given.right.mean():.1%}."
    if record.random_split and record.random_split.value - accuracy.value >= _NOTABLE_CHANGE:
        yield (
            f"A random split would have claimed {record.random_split.value:.1%}, "
            "by scoring what the model had all but seen."
        )


def _weakest_class(scored: Scored) -> Iterator[str]:
    recalls = [estimate.value for estimate in scored.metrics.per_class["recall"]]
    weakest = int(np.nanargmin(recalls))
    if recalls[weakest] == 1:
        yield "Every scored example of each learnt class was found."
        return
    support = scored.metrics.support[weakest]
    line = f"Weakest class: {scored.classes[weakest]}, "
    line += f"{recalls[weakest] * support:,.0f} of {support:,} found"
    missed = scored.truth[:, weakest] & ~scored.answers.chosen[:, weakest]
    if len(scored.classes) > 2 and scored.target_type.exclusive:
        rival = scored.answers.chosen[missed].sum(axis=0).argmax()
        line += f"; most often taken for {scored.classes[rival]}"
    yield line + "."


def audit_lines(record: RunRecord) -> list[str]:
    """Counts of findings, with those that bear on the score spelt out."""
    found = record.findings
    counts = ", ".join(f"{ADVICE[check][0].lower()} {len(all_)}" for check, all_ in found.items())
    lines = [f"Audit: {counts}." if found else "Audit: nothing found."]
    lines += [f"Shortcut: {one.detail}" for one in found.get("shortcut", [])]
    lines += [f"Look-alikes: {one.detail}" for one in found.get("look_alikes", [])[:1]]
    lines += [f"Leak: {one.detail}." for one in found.get("group_across_splits", [])[:2]]
    return lines
