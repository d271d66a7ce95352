"""Scoring a finished model on those examples that it has not learnt."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sortal.core.audit.checks import Audit, run_checks, subjects_of
from sortal.core.audit.subjects import has_values, values_of
from sortal.core.data.dataset import Dataset
from sortal.core.data.labels import require_classes, respell, spelling_key
from sortal.core.data.options import DataOptions
from sortal.core.errors import SortalError, count, some
from sortal.core.features.feature_set import FeatureSet
from sortal.core.model.card import Card
from sortal.core.model.model import Model
from sortal.core.runs.classifier import Answers
from sortal.core.runs.jobs import labelled_only, positions_by, provenance
from sortal.core.runs.learnt import LEARNT_FILE, Leaks, Learnt, load_learnt, narrowed
from sortal.core.runs.model_outputs import extract_with_model
from sortal.core.runs.notes import class_notes, unseen_answers
from sortal.core.runs.plan import given_protocol
from sortal.core.runs.records import RunRecord, Scored
from sortal.core.scoring.intervals import Estimate
from sortal.core.scoring.metrics import share_of
from sortal.core.scoring.pixels import PIXEL_METRICS
from sortal.core.workers import blas_threads

_ABOUT_A_SPLIT = ("copy_across_splits", "group_across_splits", "look_alikes")
"""The split that counts is between what the model learnt and all that is scored."""


@dataclass(frozen=True)
class HeldOut:
    """The examples to score a model on. The audit marks those that the model has learnt."""

    part: str
    feature_set: FeatureSet
    audit: Audit
    learnt: Learnt | None
    is_checked: bool
    """Whether they were compared with what it learnt, or else with the data's training part."""
    cautions: list[str]

    def in_words(self, rows: np.ndarray) -> tuple[str, list[str]]:
        """The protocol for scoring these rows, and notes on it."""
        noun, leaks = self.feature_set.dataset.noun, self.audit.leaks
        clean = int((~leaks[rows]).sum())
        source = f"the given {self.part} split" if self.part else "the given data"
        protocol = given_protocol(source, noun, clean, len(rows) - clean)
        if self.learnt is not None or not clean:
            return protocol, self.cautions
        checked = "Only the data's own training part" if self.is_checked else "Nothing"
        return protocol if leaks.any() else f"{source} of {count(clean, noun)}", [
            *self.cautions,
            f"What the model learnt is not at hand: that is the {LEARNT_FILE} of its own training "
            f"run, beside the model. {checked} was checked for copies, and the score is too high "
            "if the model has met these examples.",
        ]


def held_out_part(
    model: Model,
    dataset: Dataset,
    options: DataOptions,
    extract: Callable[[Dataset], FeatureSet],
    check: Callable[[FeatureSet, list[str]], Audit] = run_checks,
    *,
    new_subjects: bool = False,
) -> HeldOut:
    """`extract` gives features with the model's embeddings, first for the part to be scored."""
    part = dataset.scored_part if options.split == "auto" else ""
    is_scored = (dataset.parts == part) | (not part)
    feature_set = extract(dataset.take(np.flatnonzero(is_scored)))
    fingerprint, width = model.card.training["fingerprint"], feature_set.embeddings.shape[1]
    learnt = load_learnt(model.path.with_name(LEARNT_FILE), fingerprint, width)
    kept_together = learnt.subjects if learnt else ()
    groupings = [*options.groups, *(n for n in kept_together if has_values(feature_set, n))]
    with blas_threads():
        audit, known = check(feature_set, groupings), learnt
        if known is None and not is_scored.all():
            known = _as_learnt(extract(dataset.take(np.flatnonzero(~is_scored))), groupings)
        leaks = _leaks(known, feature_set, audit.subjects, model.card, new_subjects)
    findings = [one for one in audit.findings if one.check not in _ABOUT_A_SPLIT]
    audit = replace(audit, findings=findings + leaks.findings, leaks=leaks.marks)
    return HeldOut(part, feature_set, audit, learnt, known is not None, leaks.notes)


def evaluate_job(
    model: Model, dataset: Dataset, options: DataOptions, *, new_subjects: bool = False
) -> RunRecord:
    card, by_part = model.card, []
    dataset = _in_the_models_terms(labelled_only(dataset, options), card)

    def extract(some_rows: Dataset) -> FeatureSet:
        feature_set, outputs = extract_with_model(model, some_rows)
        by_part.append(outputs)
        return feature_set

    held_out = held_out_part(model, dataset, options, extract, new_subjects=new_subjects)
    feature_set, audit, outputs = held_out.feature_set, held_out.audit, by_part[0]
    targets = card.target_type.encode(feature_set.dataset, card.classes)
    if not len(rows := np.flatnonzero(targets.any(axis=1))):
        raise SortalError("No example of the model's classes could be read. Check the files.")

    def answer(rows: np.ndarray) -> Answers:
        probabilities = outputs["probabilities"][rows]
        chosen, confidence = card.decide(probabilities)
        familiar = outputs["familiarity"][rows] >= card.familiar_from
        return Answers(
            probabilities, chosen, confidence, familiar, confidence >= (card.accept_from or 2)
        )

    folds, clean = np.full(len(rows), held_out.part or "all"), rows[~audit.leaks[rows]]
    scored = Scored(
        card.classes, card.target_type, rows, folds, targets[rows], audit.groups[rows], answer(rows)
    ).clean(clean)
    unseen = unseen_answers(feature_set.dataset, card.classes, answer)
    protocol, cautions = held_out.in_words(rows)
    notes = [*dataset.notes, *class_notes(feature_set.dataset, scored, unseen), *cautions]
    return RunRecord(
        command="evaluate",
        feature_set=feature_set,
        audit=audit,
        notes=notes,
        provenance=provenance(feature_set, options),
        protocol=protocol,
        answered=scored,
        unseen=unseen,
        learnt=held_out.learnt,
        card=card,
        by=positions_by(values_of(feature_set, options.by, "--by") if options.by else None, scored),
        pixels=_mean_pixel_scores(outputs["pixels"][clean], audit.groups[clean]),
    )


def _in_the_models_terms(dataset: Dataset, card: Card) -> Dataset:
    if dataset.kind != card.input.kind:
        raise SortalError(f"The model takes {card.input.kind}s, and the data has {dataset.kind}s.")
    known = {spelling_key(name): name for name in card.classes}
    strange = set(dataset.classes) - set(card.classes)
    dataset = respell(dataset, {name: known.get(spelling_key(name), name) for name in strange})
    if not dataset.classes:  # With no labels at all, the cause is often a file that failed.
        require_classes(dataset)
    if not set(dataset.classes) & set(card.classes):
        raise SortalError(
            f"The data's labels ({some(dataset.classes)}) are not among the model's classes "
            f"({some(card.classes)}). Give labelled data with the same class names."
        )
    return dataset


def _as_learnt(feature_set: FeatureSet, groupings: list[str]) -> Learnt:
    """The training part is the best guess at what a model learnt, where its run is not at hand."""
    rows, embeddings = np.arange(len(feature_set.infos)), narrowed(feature_set.embeddings)
    return Learnt.of(feature_set, subjects_of(feature_set, groupings), rows, embeddings)


def _leaks(
    learnt: Learnt | None,
    feature_set: FeatureSet,
    subjects: dict[str, list[str]],
    card: Card,
    new_subjects: bool,
) -> Leaks:
    size = len(feature_set.infos)
    is_all_learnt = feature_set.fingerprint(range(size)) == card.training["fingerprint"]
    if learnt is None or is_all_learnt:
        return Leaks(np.full(size, is_all_learnt), [], [])
    return learnt.among(feature_set, subjects, new_subjects=new_subjects)


def _mean_pixel_scores(scores: np.ndarray, groups: np.ndarray) -> dict[str, Estimate]:
    masked = ~np.isnan(scores[:, 0])
    named = zip(PIXEL_METRICS, scores[masked].T, strict=True)
    return {name: share_of(values, groups[masked]) for name, values in named if masked.any()}
