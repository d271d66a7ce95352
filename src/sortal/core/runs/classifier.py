"""A fit with everything that is tuned on its held-out scores, as arrays and as the model file."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sortal.core.errors import SortalError, some
from sortal.core.features.familiarity import (
    FALSE_ALARM_RATE,
    Familiarity,
    familiarity_sample,
    fit_familiarity,
)
from sortal.core.methods.base import Fit, Learner
from sortal.core.model.card import METADATA_KEY, Card
from sortal.core.scoring.advice import confidence_to_accept
from sortal.core.scoring.calibration import Calibration, calibrate
from sortal.core.scoring.curves import lower_quantile
from sortal.core.scoring.splits import Subset
from sortal.core.scoring.targets import TargetType


class Screening(NamedTuple):
    """For two classes: find this share of one of them, at whatever cost in false alarms."""

    positive: str
    recall: float

    def check(self, classes: list[str], target_type: TargetType) -> None:
        if len(classes) != 2 or not target_type.exclusive:
            raise SortalError(f"--positive needs two classes, and there are {len(classes)}.")
        if self.positive not in classes:
            raise SortalError(f"--positive is {self.positive!r}; choose from {some(classes)}.")
        if not 0 < self.recall <= 1:
            raise SortalError(f"--recall is {self.recall}; give a share, such as 0.95.")


class Answers(NamedTuple):
    """A classifier's answers for some rows."""

    probabilities: np.ndarray
    chosen: np.ndarray
    confidence: np.ndarray
    familiar: np.ndarray
    accepted: np.ndarray
    """Confident enough to go unchecked."""


@dataclass(frozen=True)
class Classifier:
    subset: Subset
    fit: Fit
    calibration: Calibration
    thresholds: dict[int, float]
    familiarity: Familiarity
    accept_from: float | None
    usual_confidence: float

    def answers(self, rows: np.ndarray) -> Answers:
        probabilities = self.calibration.probabilities(self.fit.scores(rows))
        chosen, confidence = self.subset.target_type.decide(probabilities, self.thresholds)
        familiar = self.familiarity(self.fit.embeddings(rows)) >= self.familiarity.threshold
        return Answers(
            probabilities, chosen, confidence, familiar, confidence >= (self.accept_from or 2)
        )


def fit_classifier(
    learner: Learner,
    subset: Subset,
    classes: list[str],
    screening: Screening | None,
    *,
    ships: bool = False,
) -> Classifier:
    fit = learner.fit_to_ship(subset) if ships else learner.fit(subset)
    # A class in one group is missed whenever it is held out, which says nothing of the final fit.
    telling = subset.learnable()[fit.held_out]
    telling |= telling.mean() < 0.5
    scores, truth = fit.held_out_scores[telling], subset.targets[fit.held_out[telling]]
    calibration = calibrate(scores, truth, subset.target_type)
    calibration = calibration.fair_to_rare_classes(subset.targets.sum(axis=0))
    weights = [learner.class_weights.get(name, 1.0) for name in classes]
    calibration = replace(calibration, offsets=calibration.offsets + np.log(weights))
    probabilities = calibration.probabilities(scores)

    thresholds = {} if subset.target_type.exclusive else dict.fromkeys(range(len(classes)), 0.5)
    if screening is not None:
        index = classes.index(screening.positive)
        found = probabilities[truth[:, index], index]
        cut = lower_quantile(found, 1 - screening.recall)
        thresholds = {index: float(found.min(initial=0.5)) if cut is None else cut}

    chosen, confidence = subset.target_type.decide(probabilities, thresholds)
    right, groups = (chosen == truth).all(axis=1), subset.groups[fit.held_out[telling]]
    accept_from = confidence_to_accept(confidence, right, groups)
    sample = subset.take(familiarity_sample(np.arange(len(subset.rows))))
    familiarity = fit_familiarity(fit.embeddings(sample.rows), sample.groups)
    usual = float(confidence.mean())
    return Classifier(subset, fit, calibration, thresholds, familiarity, accept_from, usual)


def model_file(
    classifier: Classifier, learner: Learner, method: str, classes: list[str]
) -> tuple[bytes, Card]:
    """The method's graph, finished with calibration, familiarity and the card."""
    subset, calibration = classifier.subset, classifier.calibration
    graph, has_evidence = classifier.fit.graph()
    logits = graph("Add", graph("Mul", "scores", calibration.scale), calibration.offsets)
    graph(subset.target_type.activation, logits, name="probabilities")
    centres = classifier.familiarity.centres
    cosines = graph("MatMul", graph("LpNormalization", "embedding", axis=1), centres.T)
    graph("ReduceMax", cosines, [1], keepdims=0, name="familiarity")

    spec: Any = learner.spec
    shares = subset.targets.mean(axis=0).round(6).tolist()
    card = Card(
        method=method,
        classes=classes,
        target_type=subset.target_type,
        input=replace(spec, cutting=learner.feature_set.dataset.cutting),
        thresholds={classes[index]: cut for index, cut in classifier.thresholds.items()},
        familiar_from=classifier.familiarity.threshold,
        false_alarm_rate=FALSE_ALARM_RATE,
        accept_from=classifier.accept_from,
        backbone=classifier.fit.backbone or learner.backbone,
        licence=classifier.fit.licence or learner.licence,
        training={
            "examples": len(subset.rows),
            "class_shares": dict(zip(classes, shares, strict=True)),
            "mean_confidence": classifier.usual_confidence,
            "fingerprint": learner.feature_set.fingerprint(subset.rows),
        },
    )
    outputs: dict[str, list[int | str]] = {
        "probabilities": ["batch", len(classes)],
        "embedding": ["batch", centres.shape[1]],
        "familiarity": ["batch"],
    }
    if has_evidence:
        places = ["rows", "columns"] if learner.spec.kind == "picture" else ["steps"]
        outputs["evidence"] = ["batch", len(classes), *places]
    return graph.finish(outputs, {METADATA_KEY: card.to_json()}), card
