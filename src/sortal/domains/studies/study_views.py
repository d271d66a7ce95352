"""The tables and charts of comparisons, searches and reproductions."""

from collections.abc import Iterable

import numpy as np

from sortal.core.report.charts import Axis, Chart, Series, colour
from sortal.core.report.score_views import DIAGONAL, MOST_CLASSES_IN_MATRIX, share_axis
from sortal.core.report.text_tables import TextTable, with_interval
from sortal.core.scoring.curves import confusion_matrix, threshold_curves
from sortal.core.scoring.paired import LEVEL, Difference
from sortal.domains.studies.comparison import Comparison, figure
from sortal.domains.studies.declarations import Declaration
from sortal.domains.studies.reproduction import Claim
from sortal.domains.studies.search import Attempt, describe
from sortal.domains.studies.study import MethodResult

TESTS = (
    "Differences in accuracy were tested in pairs, against both the sampling of groups and the "
    "variation between fits, with Holm's correction."
)
_RANKED_BY = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced",
    "macro_f1": "F1",
    "roc_auc": "AUC",
}
_DETAILS = {
    "precision": "Precision",
    "recall": "Recall",
    "specificity": "Specificity",
    "false_positive_rate": "False positives",
    "weighted_f1": "Weighted F1",
}


def ranking(comparison: Comparison) -> TextTable:
    rows = [
        [one.title, *(with_interval(figure(one, name)) for name in _RANKED_BY), *_costs(one)]
        for one in comparison.ranked
    ]
    caption = (
        "In percent, with 95% intervals. Time is one fit, and reading all the data without the "
        "cache, as estimated from a few examples."
    )
    return TextTable("Ranking", ["Method", *_RANKED_BY.values(), "Time", "Model"], rows, caption)


def _costs(result: MethodResult) -> tuple[str, str]:
    if not result.outcomes:
        return "–", "–"
    seconds = result.outcomes[0].reading_seconds + np.mean([one.seconds for one in result.outcomes])
    size = result.outcomes[0].model_bytes
    return f"{seconds:.1f} s", f"{size / 1e6:.3g} MB" if size else "–"


def details(comparison: Comparison) -> TextTable:
    rows = [
        [one.title, *(with_interval(figure(one, name)) for name in _DETAILS)]
        for one in comparison.ranked
    ]
    return TextTable(
        "Further figures",
        ["Method", *_DETAILS.values()],
        rows,
        "Means over the classes, in percent.",
    )


def _lead(difference: Difference) -> list[str]:
    value, low, high = (100 * one for one in difference[:3])
    return [f"{value:+.1f} ({low:+.1f} to {high:+.1f})", f"{difference.p:.2g}"]


def pair_tests(comparison: Comparison) -> TextTable:
    rows = [
        [*pair, *_lead(one), "more accurate" if one.p < LEVEL else "no detectable difference"]
        for pair, one in comparison.pairs.items()
    ]
    caption = (
        f"{TESTS} The intervals are corrected too: one leaves out zero only if p is below 0.05."
    )
    return TextTable(
        "Paired tests", ["Method", "Against", "Lead in points", "p", "Verdict"], rows, caption
    )


def confusion_table(result: MethodResult) -> list[TextTable]:
    scored = result.runs[0]
    if not scored.target_type.exclusive or len(scored.classes) > MOST_CLASSES_IN_MATRIX:
        return []
    matrix = confusion_matrix(scored.truth, scored.answers.chosen)
    rows = [[name, *map(str, counts)] for name, counts in zip(scored.classes, matrix, strict=True)]
    return [
        TextTable(
            "Confusion matrix",
            ["True class", *scored.classes],
            rows,
            f"Of {result.title}; columns are its answers.",
        )
    ]


def overlaid_charts(comparison: Comparison) -> list[Chart]:
    roc = [DIAGONAL]
    by_epoch: dict[str, list[Series]] = {"accuracy": [], "loss": []}
    for index, result in enumerate(comparison.ranked):
        scored, tone = result.runs[0], colour(index)
        if not np.isnan(scored.answers.probabilities).any():
            columns = slice(1, 2) if len(scored.classes) == 2 else slice(None)
            found = threshold_curves(
                scored.truth[:, columns].ravel(), scored.answers.probabilities[:, columns].ravel()
            )
            roc.append(Series(found.false_positive_rate, found.recall, result.title, tone))
        history = result.outcomes[0].history if result.outcomes else []
        epochs = np.arange(1, len(history) + 1)
        for name, curves in by_epoch.items() if history else ():
            curves.append(
                Series(epochs, [one[f"validation_{name}"] for one in history], result.title, tone)
            )
            curves.append(
                Series(epochs, [one[f"train_{name}"] for one in history], "", tone, "guide")
            )
    charts = [
        Chart(
            "ROC curves",
            share_axis("False positive rate"),
            share_axis("Recall"),
            roc,
            "Pooled over the classes.",
        )
    ]
    return charts + [
        Chart(
            f"{name.capitalize()} by epoch",
            Axis("Epoch"),
            Axis(name.capitalize(), percent=name == "accuracy"),
            curves,
            "Solid: validation. Dashed: training. First fold.",
        )
        for name, curves in by_epoch.items()
        if curves
    ]


def trial_table(attempts: list[Attempt], metric: str) -> TextTable:
    rows = [
        [
            str(number),
            describe(one.settings),
            "–" if np.isnan(one.score) else f"{100 * one.score:.1f}",
            f"{one.seconds:.1f} s",
            one.state,
        ]
        for number, one in enumerate(attempts, 1)
    ]
    caption = (
        "Cross-validated inside the training part. The best of these is too high: go by the "
        "score above."
    )
    return TextTable("Trials", ["Trial", "Settings", metric, "Time", "State"], rows, caption)


def beside_the_paper(declaration: Declaration, theirs: Comparison, honest: Comparison) -> TextTable:
    published = {one.title: one.published for one in declaration.variants}
    clean = {one.title: one for one in honest.results}

    def accuracy(result: MethodResult) -> str:
        return with_interval(figure(result, "accuracy")) if result.runs else "failed"

    rows = [
        [
            one.title,
            accuracy(one),
            accuracy(clean[one.title]),
            *(
                [f"{x:g}" for x in published.get(one.title, ())]
                or ["–"] * len(declaration.data_sets)
            ),
        ]
        for one in theirs.results
    ]
    header = [
        "Method",
        "Paper's protocol",
        "Leak-proof",
        *(f"Paper: {name}" for name in declaration.data_sets),
    ]
    caption = (
        f"Accuracy in percent. The paper's protocol here is {theirs.protocol}. Leak-proof is "
        f"{'the same' if honest is theirs else honest.protocol}. The paper's figures are from "
        "one run on its own data."
    )
    return TextTable("Beside the paper", header, rows, caption)


def claim_table(claims: Iterable[Claim]) -> TextTable:
    rows = [
        [f"{one.better} beats {one.worse}", one.verdict, *_lead(one.difference)] for one in claims
    ]
    return TextTable(
        "Claims",
        ["Claim", "On this data", "Lead in points", "p"],
        rows,
        f"On the leak-proof split. {TESTS}",
    )
