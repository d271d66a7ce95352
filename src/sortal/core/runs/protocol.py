"""Fitting and scoring by a plan."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sortal.core.methods.base import Learner
from sortal.core.runs.classifier import Answers, Classifier, Screening, fit_classifier
from sortal.core.runs.plan import Plan
from sortal.core.runs.records import Scored
from sortal.core.scoring.advice import Unchecked, judge_cut
from sortal.core.scoring.intervals import Estimate
from sortal.core.scoring.metrics import share_of
from sortal.core.scoring.refit import Refit
from sortal.core.scoring.splits import Subset, groups_per_class, sample_rows
from sortal.core.workers import progress

_CURVE_ROWS = 1000
_CURVE_LARGEST_FIT = 2400


@dataclass(frozen=True)
class PlanResult:
    scored: Scored
    last: Classifier
    """The last fold's classifier."""


def score_plan(learner: Learner, plan: Plan, screening: Screening | None = None) -> PlanResult:
    """Each fold's classifier makes all its choices within that fold's training rows."""
    answers = []
    for fold in progress(plan.folds, "Scoring", len(plan.folds)):
        train = plan.subset.take(fold.train)
        classifier = fit_classifier(learner, train, plan.classes, screening, ships=not plan.refits)
        answers.append(classifier.answers(fold.scored))
    return PlanResult(join_answers(plan, answers), classifier)


def score_and_ship(
    learner: Learner, plan: Plan, screening: Screening | None = None
) -> tuple[Scored, Classifier]:
    """The clean rows' answers, and the classifier that they speak for."""
    outcome = score_plan(learner, plan.with_leaks, screening)
    scored, shipped = outcome.scored, outcome.last
    if plan.refits:
        shipped = fit_classifier(learner, plan.subset, plan.classes, screening)
    scored = scored.clean(plan.clean_rows)
    # The model file must carry no promise that the score does not bear out.
    if judge_cut(scored.accepting_from(shipped.accept_from).unchecked) is not Unchecked.PROMISED:
        shipped = replace(shipped, accept_from=None)
    return scored.accepting_from(shipped.accept_from), shipped


def _refit(plan: Plan) -> Refit:
    subset = plan.subset
    sizes = [(len(fold.train), len(fold.scored)) for fold in plan.with_leaks.folds]
    learnt, weights = np.transpose(sizes)
    share = float(np.average(learnt, weights=weights)) / len(subset.rows)
    return Refit(share, share * float(np.median(groups_per_class(subset.targets, subset.groups))))


def join_answers(plan: Plan, answers: list[Answers]) -> Scored:
    """From each fold's answers to one table, in the order of the data."""
    rows = np.concatenate([fold.scored for fold in plan.folds])
    names = np.concatenate([[fold.name] * len(fold.scored) for fold in plan.folds])
    order = np.argsort(rows)
    joined = Answers(*(np.concatenate(column)[order] for column in zip(*answers, strict=True)))
    subset = plan.subset.take(rows[order])
    return Scored(
        plan.classes,
        subset.target_type,
        subset.rows,
        names[order],
        subset.targets,
        subset.groups,
        joined,
        refit=_refit(plan) if plan.refits else None,
    )


def learning_curve(learner: Learner, plan: Plan, scored: Scored) -> list[tuple[int, Estimate]]:
    """Accuracy on the same scored rows after learning from an eighth, a quarter, half and all."""
    folds = plan.folds[
        : 1 + int(np.cumsum([len(f.scored) for f in plan.folds]).searchsorted(_CURVE_ROWS))
    ]
    checks = [fold.scored[sample_rows(len(fold.scored), 2 * _CURVE_ROWS)] for fold in folds]
    checked = plan.subset.take(np.concatenate(checks))
    whole = len(folds[0].train)
    curve = []
    for subsets in zip(
        *(_nested_samples(plan.subset.take(f.train), whole) for f in folds), strict=True
    ):
        if min(len(subset.rows) for subset in subsets) >= 2 * len(plan.classes):
            answers = [
                fit_classifier(learner, subset, plan.classes, None).answers(rows).chosen
                for subset, rows in zip(subsets, checks, strict=True)
            ]
            right = (np.concatenate(answers) == checked.targets).all(axis=1)
            curve.append((len(subsets[0].rows), share_of(right, checked.groups)))
    return (
        [*curve, (whole, scored.accuracy(scored.rows.searchsorted(checked.rows)))] if curve else []
    )


def _nested_samples(subset: Subset, whole: int) -> Iterator[Subset]:
    """Growing samples that keep the mix of classes."""
    random = np.random.default_rng(subset.seed)
    classes = subset.targets.argmax(axis=1)
    order = np.lexsort((random.random(len(classes)), classes))
    rank_in_class = np.arange(len(order)) - classes[order].searchsorted(classes[order])
    depth = rank_in_class / np.bincount(classes)[classes[order]]
    largest = min(0.5, _CURVE_LARGEST_FIT / whole)
    for share in (largest / 4, largest / 2, largest):
        yield subset.take(np.sort(order[depth < share]))
