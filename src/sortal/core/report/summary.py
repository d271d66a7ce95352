"""A run in a few lines that need no training to read."""

import math
import shlex
from collections.abc import Iterator

import numpy as np

from sortal.core.audit.findings import ADVICE
from sortal.core.errors import count
from sortal.core.model.card import Card
from sortal.core.runs.records import RunRecord, Scored
from sortal.core.scoring.pixels import PIXEL_METRICS
from sortal.core.scoring.splits import is_rare

_NOTABLE_CHANGE = 0.01
_MOST_LISTED = 8
_FEW_EXAMPLES = 3.5
"""A class, for the models that are scored. Five examples in five folds give them four."""


def score_lines(record: RunRecord) -> list[str]:
    """The headline, then what a reader needs to judge it."""
    if record.assessment is not None:
        return record.assessment.lines()
    scored = record.scored
    if scored is None:
        return _without_clean_rows(record)
    overall = scored.metrics.overall
    lines = [*_headline(record, scored), _against_guessing(scored)]
    if not scored.target_type.exclusive:
        lines.append(
            "An answer counts as right only if all its labels are. "
            f"Mean F1 over the labels is {overall['macro_f1'].value:.1%}."
        )
    lines += _weakest_class(scored)
    if record.card and scored.target_type.exclusive:
        lines += _screening(record, record.card, scored) or _rare_class(record, record.card, scored)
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
    noun = record.feature_set.dataset.noun
    remedy = "Use --split groups" if record.command == "train" else f"Give it new {noun}s"
    return [
        "No honest score",
        f"Training had each of these {count(len(record.as_given.rows), noun)}, or a copy, or a "
        f"subject of the same name. {remedy} for a score that says how it does on new ones.",
        f"As given, it gets {record.as_given.right.mean():.1%} of them right, which flatters it.",
    ]


def _headline(record: RunRecord, scored: Scored) -> Iterator[str]:
    accuracy = scored.metrics.overall["accuracy"]
    name = scored.leading_figure
    of = "" if name == "accuracy" else " plain accuracy"
    yield f"{name.replace('_', ' ').capitalize()} {scored.metrics.overall[name]}"
    yield f"Measured {'by' if record.cross_validated else 'on'} {record.protocol}."
    if scored.refit and scored.refit.per_class < _FEW_EXAMPLES:
        yield (
            "A class has too few independent examples for more than a rough score. The final model "
            "learns from more of them than the scored ones did, and the interval allows for that."
        )
    if given := scored.as_given:
        dataset, claim = record.feature_set.dataset, f"{given.right.mean():.1%}{of}"
        leaked = {*given.rows.tolist()} - {*scored.rows.tolist()}
        if all(dataset.examples[row].place.is_border for row in leaked):
            yield f"With the {count(len(leaked), 'window')} beside a cut, it would be {claim}."
        else:
            size = count(len(leaked), f"leaked {dataset.noun}")
            yield f"With the {size}, the split as given would claim {claim}."
    if record.random_split and record.random_split.value - accuracy.value >= _NOTABLE_CHANGE:
        claimed = f"A random split would have claimed {record.random_split.value:.1%}{of}"
        if record.random_split.value > accuracy.high:
            yield f"{claimed}, by scoring what the model had all but seen."
        else:
            yield f"{claimed}; that is leaky, though chance may explain the gap."


def _against_guessing(scored: Scored) -> str:
    overall, baseline = scored.metrics.overall, scored.metrics.majority_baseline
    accuracy, balanced = overall["accuracy"], overall["balanced_accuracy"]
    if scored.leading_figure == "accuracy":
        beats = accuracy.low > baseline
        line = f"Always answering the commonest class would score {baseline:.1%}."
        if scored.chance < 1 and not math.isnan(balanced.value):
            line += f" Balanced accuracy, where classes count alike, is {balanced.value:.1%}."
    else:
        beats = balanced.low > scored.chance
        line = (
            f"The classes are uneven, so that figure counts them alike. Plain accuracy is "
            f"{accuracy.value:.1%}. Always answering the commonest class would score "
            f"{baseline:.1%} on that, and {scored.chance:.1%} balanced."
        )
    return line if beats else f"{line} This score does not show that the model beats that answer."


def _screening(record: RunRecord, card: Card, scored: Scored) -> list[str]:
    lines, each = [], scored.metrics.per_class
    # Each fold sets a threshold of its own.
    which = "thresholds chosen that way" if record.cross_validated else "that"
    for name, cut in card.thresholds.items():
        index = scored.classes.index(name)
        recall, alarms = each["recall"][index], each["false_positive_rate"][index].value
        found = f"found {recall} of them"
        raised = f"raised false alarms on {alarms:.1%} of the rest"
        if math.isnan(recall.value):
            outcome = f"{raised}. None of them was scored"
        elif math.isnan(alarms):
            outcome = f"{found}. Nothing else was scored, so false alarms are untested"
        else:
            outcome = f"{found}, with false alarms on {alarms:.1%} of the rest"
        lines.append(f"{name} is answered from a probability of {cut:.3g}: {which} {outcome}.")
        if screening := record.provenance.get("screening"):
            wanted = screening["recall"]
            learnt = round(card.training["class_shares"][name] * card.training["examples"])
            if wanted > learnt / (learnt + 1):
                enough = f"{math.ceil(wanted / (1 - wanted) - 1e-9):,}" if wanted < 1 else "more"
                lines.append(
                    f"Training has too few of them to aim at {100 * wanted:g}%: "
                    f"it has {learnt:,}, and that takes {enough}."
                )
    return lines


def _rare_class(record: RunRecord, card: Card, scored: Scored) -> list[str]:
    if (name := record.rare_class) is None:
        return []
    index = scored.classes.index(name)
    finds = f"the model finds {scored.metrics.per_class['recall'][index]} of it"
    shares = np.array([card.training["class_shares"][one] for one in scored.classes])
    if is_rare(shares)[index]:
        line = f"{name} is rare, and {finds}. Add examples of it"
    else:
        line = f"{name} is rare among the scored, but not in training; {finds}. Score more of it"
    if len(scored.classes) > 2:
        return [
            f"{line}; or, if it is what you are after, label the rest as one class and train with "
            "--positive."
        ]
    return [
        f"{line}; or, to miss fewer at the cost of false alarms, train with "
        f"--positive {shlex.quote(name)}."
    ]


def _weakest_class(scored: Scored) -> Iterator[str]:
    recalls = [estimate.value for estimate in scored.metrics.per_class["recall"]]
    weakest = int(np.nanargmin(recalls))
    if recalls[weakest] == 1:
        yield "Every scored example was found."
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
    leaks = [f"Leak: {one.detail}." for one in found.get("group_across_splits", [])[:2]]
    return lines + caveat_lines(record) + leaks


def caveat_lines(record: RunRecord) -> list[str]:
    """What the audit found that may flatter even the clean rows' score."""
    found = record.findings
    lines = [f"Shortcut: {one.detail}" for one in found.get("shortcut", [])]
    lines += [f"Look-alikes: {one.detail}" for one in found.get("look_alikes", [])[:1]]
    split_up = [one for one in found.get("overlap", []) if "blocks of time" in one.detail]
    lines += [f"Overlap: {one.detail}" for one in split_up[:1]]
    return lines
