"""Train and audit, from a Dataset to a RunRecord."""

import platform
from collections import defaultdict
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import onnxruntime
import PIL

from sortal.core.audit.checks import Audit, run_checks
from sortal.core.audit.findings import Finding
from sortal.core.audit.subjects import require_column, values_of
from sortal.core.audit.wrong_labels import find_wrong_labels
from sortal.core.data.dataset import Dataset, natural_order
from sortal.core.data.labels import require_classes
from sortal.core.data.options import DataOptions
from sortal.core.data.sources import Unavailable
from sortal.core.errors import SortalError, count
from sortal.core.features.feature_set import FeatureSet
from sortal.core.methods.base import Fit, Learner, Method, Workspace
from sortal.core.methods.registry import choose_method, default_method
from sortal.core.runs.classifier import Screening, model_file
from sortal.core.runs.learnt import Learnt, narrowed
from sortal.core.runs.notes import class_notes, unseen_answers
from sortal.core.runs.plan import Plan, make_plan, random_twin
from sortal.core.runs.protocol import learning_curve, score_and_ship, score_plan
from sortal.core.runs.records import RunRecord, Scored
from sortal.core.scoring.calibration import calibrate
from sortal.core.scoring.splits import Subset
from sortal.core.scoring.targets import target_type_of
from sortal.core.settings import settings_of
from sortal.core.workers import batches, blas_threads
from sortal.version import __version__


def train_job(
    dataset: Dataset,
    options: DataOptions,
    named_method: tuple[str, Method],
    screening: Screening | None,
    workspace: Workspace,
) -> tuple[RunRecord, bytes]:
    """The record and the model file."""
    dataset = labelled_only(dataset, options)
    require_classes(dataset)
    if screening is not None:
        screening.check(dataset.classes, target_type_of(dataset))
    learner = named_method[1].prepare(dataset, workspace)
    require_classes(learner.feature_set.dataset)  # A class may have had only unreadable files.
    return train_learner(learner, named_method, options, screening)


def train_learner(
    learner: Learner,
    named_method: tuple[str, Method],
    options: DataOptions,
    screening: Screening | None,
    settled: tuple[Audit, Plan] | None = None,
) -> tuple[RunRecord, bytes]:
    """`settled` is an audit and a plan to keep to, as after a search."""
    (name, method), feature_set = named_method, learner.feature_set

    with blas_threads():
        audit = settled[0] if settled else run_checks(feature_set, options.groups)
        by = values_of(feature_set, options.by, "--by") if options.by else None
        plan = (
            settled[1]
            if settled
            else make_plan(feature_set.dataset, audit, options, costly=learner.costly)
        )
        scored, shipped = score_and_ship(learner, plan, screening)
        twin = random_twin(feature_set.dataset, audit, options, plan)
        random_split = score_plan(learner, twin, screening).scored.accuracy() if twin else None
        has_curve = len(scored.rows) and not learner.costly
        curve = learning_curve(learner, plan, scored) if has_curve else []

    rows, probabilities = scored.rows, scored.answers.probabilities
    if not plan.refits:  # Training rows are judged by the scores that calibration used.
        rows = np.r_[rows, shipped.subset.rows[shipped.fit.held_out]]
        inner = shipped.calibration.probabilities(shipped.fit.held_out_scores)
        probabilities = np.r_[probabilities, inner]
    serialized, card = model_file(shipped, learner, name, plan.classes)
    dataset, learnt_rows = feature_set.dataset, shipped.subset.rows
    unseen = unseen_answers(dataset, plan.classes, shipped.answers)
    embeddings = _embeddings(shipped.fit, feature_set) if learner.costly else None
    embedded = shipped.fit.embeddings if embeddings is None else embeddings.__getitem__
    learnt = [narrowed(embedded(np.array(some))) for some in batches(learnt_rows, 1024)]
    record = RunRecord(
        command="train",
        feature_set=feature_set,
        audit=audit,
        notes=[*dataset.notes, *class_notes(dataset, scored, unseen), *shipped.fit.notes],
        provenance=provenance(feature_set, options)
        | {"settings": settings_of(method), "screening": screening and screening._asdict()},
        label_findings=_suspects(feature_set, plan.classes, plan.subset.take(rows), probabilities),
        protocol=plan.protocol,
        cross_validated=plan.refits,
        answered=scored,
        unseen=unseen,
        learnt=Learnt.of(feature_set, audit.subjects, learnt_rows, np.concatenate(learnt)),
        card=card,
        choices=shipped.fit.choices,
        embeddings=embeddings,
        history=shipped.fit.history,
        random_split=random_split,
        by=positions_by(by, scored),
        learning_curve=curve,
    )
    return record, serialized


def _embeddings(fit: Fit, feature_set: FeatureSet) -> np.ndarray | None:
    """For export, unless a network's last layer is so wide that they would fill memory."""
    rows = np.arange(len(feature_set.infos))
    return fit.embeddings(rows) if len(rows) * fit.embeddings(rows[:1]).size < 2**28 else None


def audit_job(dataset: Dataset, options: DataOptions, workspace: Workspace) -> RunRecord:
    _check_columns(dataset, options)
    learner = choose_method(default_method(dataset), {}, dataset.kind)[1].prepare(
        dataset, workspace
    )
    with blas_threads():
        audit = run_checks(learner.feature_set, options.groups)
        suspects = _cross_validated_suspects(learner, audit, options.seed)
    return RunRecord(
        command="audit",
        feature_set=learner.feature_set,
        audit=audit,
        notes=list(dataset.notes),
        provenance=provenance(learner.feature_set, options),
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
    note = f"Left out {count(len(dataset) - len(rows), 'unlabelled ' + dataset.noun)}."
    return replace(dataset.take(rows), notes=(*dataset.notes, note))


def _check_columns(dataset: Dataset, options: DataOptions) -> None:
    for name in options.groups:
        require_column(dataset, name, "--group")
    if options.by:
        require_column(dataset, options.by, "--by")


def _cross_validated_suspects(learner: Learner, audit: Audit, seed: int) -> list[Finding]:
    dataset = learner.feature_set.dataset
    try:
        require_classes(dataset)
    except SortalError:
        return []  # The other checks serve unlabelled data too.
    subset = Subset.of(dataset, dataset.classes, audit.groups, seed)
    subset = subset.take(np.flatnonzero(subset.targets.any(axis=1)))
    scores = learner.fit(subset).held_out_scores
    calibration = calibrate(scores, subset.targets, subset.target_type)
    return _suspects(
        learner.feature_set, dataset.classes, subset, calibration.probabilities(scores)
    )


def _suspects(
    feature_set: FeatureSet, classes: list[str], subset: Subset, probabilities: np.ndarray
) -> list[Finding]:
    names = [feature_set.dataset.names[row] for row in subset.rows]
    return list(
        find_wrong_labels(names, classes, subset.targets, probabilities, subset.target_type)
    )


def positions_by(values: list[str] | None, scored: Scored) -> dict[str, np.ndarray]:
    places = defaultdict(list)
    for place, row in enumerate(scored.rows if values else ()):
        places[(values or [])[row] or "(blank)"].append(place)
    return {value: np.array(places[value]) for value in natural_order(places)}


def provenance(feature_set: FeatureSet, options: DataOptions) -> dict[str, Any]:
    libraries = {module.__name__: module.__version__ for module in (np, onnxruntime, PIL)}
    return {
        "options": asdict(options),
        "fingerprint": feature_set.fingerprint(range(len(feature_set.infos))),
        "versions": {"sortal": __version__, "python": platform.python_version(), **libraries},
    }
