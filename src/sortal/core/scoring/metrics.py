"""Every figure of a classifier's answers, each with its interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sortal.core.scoring.intervals import Estimate, effective_groups, estimates, resampling_weights
from sortal.core.scoring.splits import renumber, sum_by_group
from sortal.core.scoring.targets import ONE_LABEL, TargetType

PER_CLASS = ("precision", "recall", "specificity", "false_positive_rate", "f1")


@dataclass(frozen=True)
class Metrics:
    overall: dict[str, Estimate]
    """Precision, recall, specificity and false positive rate are means over the classes."""
    per_class: dict[str, list[Estimate]]
    support: np.ndarray
    class_auc: np.ndarray
    majority_baseline: float

    def to_json(self, classes: list[str]) -> dict[str, Any]:
        per_class = {
            name: {"support": int(self.support[index])}
            | {figure: column[index].to_json() for figure, column in self.per_class.items()}
            for index, name in enumerate(classes)
        }
        overall = {name: estimate.to_json() for name, estimate in self.overall.items()}
        return {**overall, "majority_baseline": self.majority_baseline, "per_class": per_class}


def share_of(hits: np.ndarray, groups: np.ndarray, worth: float = 1) -> Estimate:
    """The share of true values, such as right answers. A row is `worth` less if rows repeat."""
    groups = renumber(groups)
    sizes, right = np.bincount(groups), np.bincount(groups, hits)
    variance = 0.0  # Without groups, the interval is Wilson's whatever the variance.
    if sizes.max() > 1:
        draws = [(w @ right) / (w @ sizes) for w in resampling_weights(len(sizes))]
        variance = float(np.concatenate(draws).var())
    row = (hits.mean(), variance, worth * len(hits), effective_groups(sizes))
    return estimates(*np.array(row)[:, None])[0]


def measure(
    truth: np.ndarray,
    chosen: np.ndarray,
    probabilities: np.ndarray,
    groups: np.ndarray,
    target_type: TargetType = ONE_LABEL,
) -> Metrics:
    """Score booleans (rows, classes). With several labels, accuracy asks for all to be right."""
    groups = renumber(groups)
    sizes = np.bincount(groups)
    tables = [sum_by_group(marks, groups) for marks in (truth & chosen, truth, chosen)]
    class_auc, influence = _auc(truth, probabilities)
    influence = np.bincount(groups, influence)
    tested = truth.sum(axis=0) > 0

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        hit, positive, called = (weights @ table for table in tables)
        found = _figures(hit, positive, called, (weights @ sizes)[:, None], tested, target_type)
        return found | {"roc_auc": (_mean(class_auc[None]) + (weights @ influence)[:, None])}

    with np.errstate(divide="ignore", invalid="ignore"):
        values = figures(np.ones((1, len(sizes))))
        draws = [figures(weights) for weights in resampling_weights(len(sizes))]
        behind = _sample_sizes(tables, sizes, tested)
        found = {}
        for name, value in values.items():
            resampled = np.concatenate([draw[name] for draw in draws]).T
            variance = _mean(np.square(resampled - _mean(resampled)))[:, 0]
            found[name] = estimates(value[0].clip(0, 1), variance, *behind[name])

    overall = {"accuracy": share_of((truth == chosen).all(axis=1), groups)}
    overall |= {
        name.removeprefix("mean_"): found[name][0] for name in found if name not in PER_CLASS
    }
    commonest = np.unique(np.packbits(truth, axis=1), axis=0, return_counts=True)[1].max()
    per_class = {name: found[name] for name in PER_CLASS}
    return Metrics(overall, per_class, truth.sum(axis=0), class_auc, float(commonest / len(truth)))


def _mean(table: np.ndarray) -> np.ndarray:
    """Each row's mean over its defined values, as a column."""
    return np.nansum(table, axis=1, keepdims=True) / np.isfinite(table).sum(axis=1, keepdims=True)


def _figures(
    hit: np.ndarray,
    positive: np.ndarray,
    called: np.ndarray,
    total: np.ndarray,
    tested: np.ndarray,
    target_type: TargetType,
) -> dict[str, np.ndarray]:
    """From counts (resamples, classes). Means leave out classes that have no scored example."""
    alarm_rate = (called - hit) / (total - positive)
    each = {
        "precision": np.where((called == 0) & (positive > 0), 0, hit / called),
        "recall": hit / positive,
        "specificity": 1 - alarm_rate,
        "false_positive_rate": alarm_rate,
        "f1": 2 * hit / (positive + called),
    }
    mean = {f"mean_{name}": _mean(table[:, tested]) for name, table in each.items()}

    weighted = np.nansum(each["f1"] * positive, axis=1) / positive.sum(axis=1)
    named = {
        "balanced_accuracy": target_type.balanced_accuracy(
            mean["mean_recall"], mean["mean_specificity"]
        ),
        "macro_f1": mean.pop("mean_f1"),
        "weighted_f1": weighted[:, None],
    }
    return each | named | mean


def _sample_sizes(
    tables: list[Any], sizes: np.ndarray, tested: np.ndarray
) -> dict[str, np.ndarray]:
    """For each figure, the rows that it rests on and the equal groups that they are worth."""

    def worth(rows: np.ndarray, squares: np.ndarray) -> np.ndarray:
        return np.nan_to_num([rows, rows**2 / squares], nan=1).clip(min=1)

    hit, positive, called = tables
    on_positives, on_called, on_either = (
        worth(table.sum(axis=0), table.power(2).sum(axis=0))
        for table in (positive, called, positive + called - hit)
    )
    on_negatives = worth(
        sizes.sum() - positive.sum(axis=0),
        sizes @ sizes - 2 * (sizes @ positive) + positive.power(2).sum(axis=0),
    )
    on_all = np.array([[sizes.sum()], [effective_groups(sizes)]])

    def of_mean(each: np.ndarray) -> np.ndarray:
        # A mean over classes is only as certain as its rare classes allow.
        return np.minimum(tested.sum() ** 2 / (1 / each[:, tested]).sum(1, keepdims=True), on_all)

    behind = {
        "precision": on_called,
        "recall": on_positives,
        "specificity": on_negatives,
        "false_positive_rate": on_negatives,
        "f1": on_either,
    }
    behind |= {f"mean_{name}": of_mean(each) for name, each in behind.items()}
    behind |= dict.fromkeys(("balanced_accuracy", "macro_f1", "roc_auc"), of_mean(on_positives))
    return behind | {"weighted_f1": on_all}


def _auc(truth: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's ROC AUC, and each row's influence on their mean (DeLong et al. 1988).

    Resampling the influences spares a sort for every resample.
    """
    areas = np.full(truth.shape[1], np.nan)
    influence = np.zeros(len(truth))
    defined = np.flatnonzero(truth.any(axis=0) & ~truth.all(axis=0) & ~np.isnan(probabilities[0]))
    for index in defined:
        is_positive, scores = truth[:, index], probabilities[:, index]
        positives, negatives = scores[is_positive], scores[~is_positive]
        beats = share_below(negatives, positives)
        areas[index] = beats.mean()
        influence[is_positive] += (beats - areas[index]) / len(positives)
        beaten = 1 - share_below(positives, negatives)
        influence[~is_positive] += (beaten - areas[index]) / len(negatives)
    return areas, influence / max(len(defined), 1)


def share_below(others: np.ndarray, scores: np.ndarray) -> np.ndarray:
    others = np.sort(others)
    return (others.searchsorted(scores) + others.searchsorted(scores, "right")) / (2 * len(others))
