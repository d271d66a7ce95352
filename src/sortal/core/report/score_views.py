"""The tables and charts of a score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sortal.core.report.charts import Axis, Chart, Series, colour
from sortal.core.report.timelines import run_timelines as run_timelines
from sortal.core.runs.records import RunRecord, Scored
from sortal.core.scoring.advice import LITTLE_GAIN, MoreLabels, Unchecked, judge_cut
from sortal.core.scoring.curves import (
    confusion_matrix,
    confusions,
    coverage,
    reliability,
    threshold_curves,
)
from sortal.core.scoring.intervals import Estimate
from sortal.core.scoring.metrics import share_of

MOST_CLASSES_LISTED = 60
MOST_CLASSES_IN_MATRIX = 30
MOST_CURVES = 12
_OVERFITTING_GAP = 0.1

FIGURES = {
    "accuracy": ("Accuracy", "The share of answers that were right."),
    "balanced_accuracy": ("Balanced accuracy", "Accuracy with every class counting alike."),
    "precision": ("Precision", "Of the answers naming a class, the share that were right."),
    "recall": ("Recall", "Of a class's examples, the share that were found."),
    "specificity": ("Specificity", "Of the other examples, the share not given that class."),
    "false_positive_rate": ("False positive rate", "One minus specificity."),
    "macro_f1": ("F1", "The harmonic mean of precision and recall."),
    "weighted_f1": ("Weighted F1", "F1 with each class weighted by its size."),
    "roc_auc": ("ROC AUC", "How often a class's example outranks another; 50% is chance."),
}
_MORE_LABELS = {
    MoreLabels.WOULD_HELP: "It is still rising, so more labels would probably help.",
    MoreLabels.WOULD_HELP_LITTLE: (
        "More labels of the same kind would probably help little: expect under "
        f"{100 * LITTLE_GAIN:.0f} points from four times as many."
    ),
    MoreLabels.TOO_FEW_TO_TELL: "There are too few examples to tell how much more would help.",
}
DIAGONAL = Series([0, 1], [0, 1], colour="#999", style="guide")


def share_axis(title: str) -> Axis:
    return Axis(title, (0, 1), percent=True)


def listed_classes(scored: Scored, most: int) -> list[int]:
    """All classes in order or, where there are too many, the weakest."""
    if len(scored.classes) <= most:
        return list(range(len(scored.classes)))
    f1 = [estimate.value for estimate in scored.metrics.per_class["f1"]]
    return [int(index) for index in np.argsort(f1, kind="stable")[:most]]


@dataclass(frozen=True)
class Confusion:
    matrix: np.ndarray | None
    commonest: list[tuple[str, str, int]]


def confusion(scored: Scored) -> Confusion | None:
    if not scored.target_type.exclusive:
        return None
    if len(scored.classes) <= MOST_CLASSES_IN_MATRIX:
        return Confusion(confusion_matrix(scored.truth, scored.answers.chosen), [])
    pairs, counts = confusions(scored.truth, scored.answers.chosen)
    wrong = [i for i in np.argsort(-counts, kind="stable") if pairs[i, 0] != pairs[i, 1]][:20]
    names = scored.classes
    return Confusion(None, [(names[pairs[i, 0]], names[pairs[i, 1]], counts[i]) for i in wrong])


def threshold_charts(scored: Scored) -> list[Chart]:
    roc, precision = [DIAGONAL], []
    for place, index in enumerate(listed_classes(scored, MOST_CURVES)):
        if not np.isnan(area := scored.metrics.class_auc[index]):
            curves = threshold_curves(
                scored.truth[:, index], scored.answers.probabilities[:, index]
            )
            name, tone = scored.classes[index], colour(place)
            roc.append(
                Series(curves.false_positive_rate, curves.recall, f"{name} {area:.3f}", tone)
            )
            precision.append(Series(curves.recall, curves.precision, name, tone))
    which = (
        f"The {MOST_CURVES} weakest classes" if len(scored.classes) > MOST_CURVES else "Each class"
    )
    return [
        Chart(
            "ROC curves",
            share_axis("False positive rate"),
            share_axis("Recall"),
            roc,
            f"{which} against the rest, with the area under the curve. Top left is best.",
        ),
        Chart(
            "Precision-recall curves",
            share_axis("Recall"),
            share_axis("Precision"),
            precision,
            "What finding more of a class costs in false alarms. Top right is best.",
        ),
    ]


def reliability_chart(scored: Scored) -> Chart:
    return reliability_of(scored.answers.confidence, scored.right, scored.groups)


def reliability_of(confidence: np.ndarray, right: np.ndarray, groups: np.ndarray) -> Chart:
    bins = reliability(confidence, right)
    members = (bins.bin_of_row == place for place in range(len(bins.count)))
    each = [share_of(right[inside], groups[inside]) for inside in members]
    _, low, high = np.transpose(each)
    return Chart(
        "Reliability",
        share_axis("Stated confidence"),
        share_axis("Answers that were right"),
        [DIAGONAL, Series(bins.confidence, bins.accuracy, style="marked", band=(low, high))],
        "On the diagonal, confidence means what it says. The band is wide where answers are few. "
        f"The mean gap (calibration error) is {100 * bins.error:.1f} points.",
    )


def coverage_rows(scored: Scored) -> list[tuple[float, Any]]:
    cuts = (0, 0.5, 0.8, 0.9, 0.95, 0.99)
    rows = [
        (c, coverage(scored.answers.confidence >= c, scored.right, scored.groups)) for c in cuts
    ]
    return [(cut, found) for cut, found in rows if found]


def unchecked_advice(scored: Scored, cut: float | None) -> tuple[str, str]:
    """The advice in a sentence, and its grounds."""
    if cut is None or scored.unchecked is None:
        return (
            "No confidence is shown to give 99% accuracy.",
            "That takes some hundreds of independent, confident answers with hardly a mistake, in "
            "training, and the scored ones must agree. The table has what each cut gave here.",
        )
    share, accuracy = scored.unchecked
    stated = f"{100 * cut:.6g}%"
    grounds = f"Here it let {share:.1%} go unchecked, of which {accuracy} were right."
    if judge_cut(scored.unchecked) is Unchecked.REFUTED:
        return (
            "The model's cut falls short of 99% accuracy on this data.",
            f"It accepts answers from a confidence of {stated}. {grounds}",
        )
    if scored.leading_figure != "accuracy":
        grounds += " That is over all answers: a rare class may fare much worse."
    return (
        f"For 99% accuracy, accept answers from a confidence of {stated} and check the rest.",
        f"That cut comes from the training data, and holds for inputs like it. {grounds}",
    )


def unfamiliar_share(scored: Scored) -> Estimate:
    return share_of(~scored.answers.familiar, scored.groups)


def learning_chart(curve: list[tuple[int, Estimate]], verdict: MoreLabels) -> Chart:
    sizes = [size for size, _ in curve]
    values, low, high = np.array([estimate for _, estimate in curve]).T
    gain = values[-1] - values[-2]
    step = f"From {sizes[-2]:,} to {sizes[-1]:,} examples, accuracy moved {100 * gain:+.1f} points"
    return Chart(
        "Would more labels help?",
        Axis("Training examples", log=True),
        Axis("Accuracy", percent=True),
        [Series(sizes, values, style="marked", band=(low, high))],
        f"{step}. {_MORE_LABELS[verdict]}",
    )


def training_charts(record: RunRecord) -> list[Chart]:
    verdict = record.more_labels
    charts = [learning_chart(record.learning_curve, verdict)] if verdict else []
    if not record.history:
        return charts
    epochs, kept = np.arange(1, len(record.history) + 1), record.choices["epoch"]
    at_kept = record.history[kept - 1]
    gap = at_kept["train_accuracy"] - at_kept["validation_accuracy"]
    captions = {
        "loss": f"The model is that of epoch {kept}. Validation data is not the scored data.",
        "accuracy": f"At epoch {kept}, the train/validation gap is {100 * gap:+.1f} points"
        + (", which may be overfitting." if gap > _OVERFITTING_GAP else "."),
    }
    for figure, caption in captions.items():
        curves = [
            Series(
                epochs,
                [one[f"{part}_{figure}"] for one in record.history],
                part,
                colour(i),
                "marked",
            )
            for i, part in enumerate(("train", "validation"))
        ]
        axis = Axis(figure.capitalize(), percent=figure == "accuracy")
        charts.append(
            Chart(f"{figure.capitalize()} by epoch", Axis("Epoch"), axis, curves, caption)
        )
    return charts
