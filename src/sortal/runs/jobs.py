"""Train, evaluate and audit, from a Dataset to a Record."""

import platform
from collections import defaultdict
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import onnxruntime
import PIL

from sortal.checks.audit import Audit, run_checks
from sortal.checks.findings import Finding
from sortal.checks.labels import find_wrong_labels
from sortal.checks.subjects import require_column, values_of
from sortal.data.dataset import Dataset, natural_order
from sortal.data.labels import require_classes, respell
from sortal.data.options import DataOptions
from sortal.data.sources import Unavailable
from sortal.errors import SortalError, count, some
from sortal.evaluation.calibration import calibrate
from sortal.evaluation.intervals import Estimate
from sortal.evaluation.metrics import share_of
from sortal.evaluation.pixels import PIXEL_METRICS
from sortal.evaluation.splits import Task
from sortal.features.survey import Survey
from sortal.learners.base import Fit, Learner, Method, Workspace
from sortal.learners.registry import choose_method
from sortal.learners.settings import settings_of
from sortal.model.model import Model
from sortal.runs.answers import survey_with_model
from sortal.runs.classifier import Answers, Screening, fit_classifier, model_file
from sortal.runs.plan import Plan, make_plan, random_twin
from sortal.runs.protocol import learning_curve, score_plan
from sortal.runs.records import Record, Scored
from sortal.version import __version__
from sortal.workers import blas_threads


def train_job(
    dataset: Dataset,
    options: DataOptions,
    named_method: tuple[str, Method],
    screening: Screening | None,
    workspace: Workspace,
) -> tuple[Record, bytes]:
    """The record and the model file."""
    dataset = labelled_only(dataset, options)
    require_classes(dataset)
    if screening is not None:
        screening.check(dataset.classes, dataset.multi_label)
    learner = named_method[1].prepare(dataset, workspace)
    require_classes(learner.survey.dataset)  # A class may have had only unreadable files.
    return train_learner(learner, named_method, options, screening)


def train_learner(
    learner: Learner,
    named_method: tuple[str, Method],
    options: DataOptions,
    screening: Screening | None,
    settled: tuple[Audit, Plan] | None = None,
) -> tuple[Record, bytes]:
    """`settled` is an audit and a plan to keep to, as after a search."""
    (name, method), survey = named_method, learner.survey

    with blas_threads():
        audit = settled[0] if settled else run_checks(survey, options.group)
        by = values_of(survey, options.by, "--by") if options.by else None
        plan = (
            settled[1]
            if settled
            else make_plan(survey.dataset, audit, options, costly=learner.costly)
        )
        outcome = score_plan(learner, plan, screening)
        scored, shipped = outcome.scored, outcome.last
        if plan.refits:
            shipped = fit_classifier(learner, plan.task, plan.classes, screening)
        twin = random_twin(survey.dataset, audit, options, plan)
        random_split = score_plan(learner, twin, screening).scored.accuracy() if twin else None
        curve = [] if learner.costly else learning_curve(learner, plan, scored)

    rows, probabilities = scored.rows, scored.answers.probabilities
    if not plan.refits:  # Training rows are judged by the scores that calibration used.
        rows = np.r_[rows, shipped.task.rows[shipped.fit.held_out]]
        inner = shipped.calibration.probabilities(shipped.fit.held_out_scores)
        probabilities = np.r_[probabilities, inner]
    serialized, card = model_file(shipped, learner, name, plan.classes)
    leaks = audit.leaks[scored.rows]
    record = Record(
        command="train",
        survey=survey,
        audit=audit,
        notes=[*survey.dataset.notes, *_class_notes(survey.dataset, scored), *shipped.fit.notes],
        provenance=provenance(survey, options)
        | {"settings": settings_of(method), "screening": screening and screening._asdict()},
        label_findings=_suspects(survey, plan.classes, plan.task.take(rows), probabilities),
        protocol=plan.protocol,
        scored=scored,
        card=card,
        choices=shipped.fit.choices,
        embeddings=_embeddings(shipped.fit, survey) if learner.costly else None,
        history=shipped.fit.history,
        leaks=leaks if plan.is_given and leaks.any() else None,
        random_split=random_split,
        by=_positions(by, scored),
        learning_curve=curve,
    )
    return record, serialized


def _embeddings(fit: Fit, survey: Survey) -> np.ndarray | None:
    """For export, unless a network's last layer is so wide that they would fill memory."""
    rows = np.arange(len(survey.looks))
    return fit.directions(rows) if len(rows) * fit.directions(rows[:1]).size < 2**28 else None


def evaluate_job(model: Model, dataset: Dataset, options: DataOptions) -> Record:
    card = model.card
    if dataset.kind != card.input.kind:
        raise SortalError(f"The model takes {card.input.kind}s, and the data has {dataset.kind}s.")
    dataset = labelled_only(dataset, options)
    part = dataset.scored_part if options.split == "auto" else ""
    if part:
        dataset = dataset.take(np.flatnonzero(dataset.parts == part))
    known = {name.casefold(): name for name in card.classes}
    strange = set(dataset.classes) - set(card.classes)
    dataset = respell(dataset, {name: known.get(name.casefold(), name) for name in strange})
    if not set(dataset.classes) & set(card.classes):
        raise SortalError(
            f"The data's labels ({some(dataset.classes)}) are not among the model's classes "
            f"({some(card.classes)}). Give labelled data with the same class names."
        )

    survey, outputs = survey_with_model(model, dataset)
    probabilities, familiarity = outputs["probabilities"], outputs["familiarity"]
    with blas_threads():
        audit = run_checks(survey, options.group)
    targets = survey.dataset.targets(card.classes)
    rows = np.flatnonzero(targets.any(axis=1))
    if not len(rows):
        raise SortalError("No example of the model's classes could be read. Check the files.")
    chosen, confidence = card.decide(probabilities[rows])
    familiar, accepted = (
        familiarity[rows] >= card.familiar_from,
        confidence >= (card.accept_from or 2),
    )
    answers = Answers(probabilities[rows], chosen, confidence, familiar, accepted)
    folds = np.full(len(rows), part or "all")
    scored = Scored(
        card.classes, card.multi_label, rows, folds, targets[rows], audit.groups[rows], answers
    )

    facts = provenance(survey, options)
    size = count(len(rows), dataset.kind)
    protocol = f"the given {part} split of {size}" if part else f"all {size} given"
    if facts["fingerprint"] == card.training["fingerprint"]:
        protocol += (
            ". They are the model's own training data, so the score is leaky and far too high"
        )
    return Record(
        command="evaluate",
        survey=survey,
        audit=audit,
        notes=[*dataset.notes, *_class_notes(survey.dataset, scored)],
        provenance=facts,
        protocol=protocol,
        scored=scored,
        card=card,
        by=_positions(values_of(survey, options.by, "--by") if options.by else None, scored),
        pixels=_mean_pixel_scores(outputs["pixels"], audit.groups),
    )


def _mean_pixel_scores(scores: np.ndarray, groups: np.ndarray) -> dict[str, Estimate]:
    masked = ~np.isnan(scores[:, 0])
    named = zip(PIXEL_METRICS, scores[masked].T, strict=True)
    return {name: share_of(values, groups[masked]) for name, values in named if masked.any()}


def audit_job(dataset: Dataset, options: DataOptions, workspace: Workspace) -> Record:
    _check_columns(dataset, options)
    learner = choose_method(None, {}, dataset.kind)[1].prepare(dataset, workspace)
    with blas_threads():
        audit = run_checks(learner.survey, options.group)
        suspects = _cross_validated_suspects(learner, audit, options.seed)
    return Record(
        command="audit",
        survey=learner.survey,
        audit=audit,
        notes=list(dataset.notes),
        provenance=provenance(learner.survey, options),
        label_findings=suspects,
    )


def labelled_only(dataset: Dataset, options: DataOptions) -> Dataset:
    _check_columns(dataset, options)
    # A record that failed has no labels either, and must still be named.
    rows = [
        row
        for row, one in enumerate(dataset.examples)
        if one.labels or isinstance(one.source, Unavailable)
    ]
    if len(rows) == len(dataset):
        return dataset
    note = f"Left out {count(len(dataset) - len(rows), 'unlabelled ' + dataset.kind)}."
    return replace(dataset.take(rows), notes=(*dataset.notes, note))


def _check_columns(dataset: Dataset, options: DataOptions) -> None:
    for name, flag in ((options.group, "--group"), (options.by, "--by")):
        if name:
            require_column(dataset, name, flag)


def _cross_validated_suspects(learner: Learner, audit: Audit, seed: int) -> list[Finding]:
    dataset = learner.survey.dataset
    try:
        require_classes(dataset)
    except SortalError:
        return []  # The other checks serve unlabelled data too.
    targets = dataset.targets()
    task = Task(np.arange(len(dataset)), targets, audit.groups, dataset.multi_label, seed)
    task = task.take(np.flatnonzero(targets.any(axis=1)))
    scores = learner.fit(task).held_out_scores
    calibration = calibrate(scores, task.targets, multi_label=task.multi_label)
    return _suspects(learner.survey, dataset.classes, task, calibration.probabilities(scores))


def _suspects(
    survey: Survey, classes: list[str], task: Task, probabilities: np.ndarray
) -> list[Finding]:
    names = [survey.dataset.names[row] for row in task.rows]
    return list(
        find_wrong_labels(names, classes, task.targets, probabilities, multi_label=task.multi_label)
    )


def _class_notes(dataset: Dataset, scored: Scored) -> list[str]:
    notes = []
    tested = scored.metrics.support > 0
    if untested := [name for name, seen in zip(scored.classes, tested, strict=True) if not seen]:
        notes.append(
            f"Untested, so not in the score: {some(untested)}. "
            "A class needs independent examples both to learn from and to score."
        )
    if unseen := natural_order(set(dataset.classes) - set(scored.classes)):
        size = sum(not set(one.labels) - set(unseen) for one in dataset.examples)
        notes.append(
            f"Unseen in training: {some(unseen)}. The model cannot answer that, "
            f"and the score leaves out {count(size, dataset.kind)}."
        )
    return notes


def _positions(values: list[str] | None, scored: Scored) -> dict[str, np.ndarray]:
    places = defaultdict(list)
    for place, row in enumerate(scored.rows if values else ()):
        places[(values or [])[row] or "(blank)"].append(place)
    return {value: np.array(places[value]) for value in natural_order(places)}


def provenance(survey: Survey, options: DataOptions) -> dict[str, Any]:
    libraries = {module.__name__: module.__version__ for module in (np, onnxruntime, PIL)}
    return {
        "options": asdict(options),
        "fingerprint": survey.fingerprint(range(len(survey.looks))),
        "versions": {"sortal": __version__, "python": platform.python_version(), **libraries},
    }
