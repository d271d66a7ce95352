"""How well a map finds the pixels that a mask marks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from scipy.special import expit, logit, stdtrit

from sortal.core.scoring.intervals import Estimate, effective_groups, estimates, resampling_weights
from sortal.core.scoring.metrics import share_below
from sortal.core.scoring.splits import renumber, sum_by_group

PIXEL_METRICS = {"pixel_f1": "F1", "pixel_iou": "IoU", "pixel_auc": "AUC"}
_OVERALL = ("mean_iou", "mean_dice", "pixel_accuracy", "cover_error")


def overlap_scores(hits: Any, true: Any, answered: Any) -> dict[str, np.ndarray]:
    """From counts of pixels: rightly found, truly there, and answered. NaN where not defined."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "iou": np.divide(hits, true + answered - hits),
            "dice": np.divide(2 * hits, true + answered),
            "precision": np.divide(hits, answered),
            "recall": np.divide(hits, true),
        }


def pixel_scores(chances: np.ndarray, mask: np.ndarray) -> tuple[float, float, float]:
    """F1 and IoU at a half, and AUC. The map is stretched to the mask, which has both values."""
    image = Image.fromarray(chances.astype(np.float32))
    stretched = np.asarray(image.resize(mask.shape[::-1], Image.Resampling.BILINEAR))
    scores = overlap_scores(((stretched > 0.5) & mask).sum(), mask.sum(), (stretched > 0.5).sum())
    auc = share_below(stretched[~mask], stretched[mask]).mean()
    return float(scores["dice"]), float(scores["iou"]), float(auc)


@dataclass(frozen=True)
class PixelMetrics:
    overall: dict[str, Estimate]
    per_class: dict[str, list[Estimate]]
    true_cover: np.ndarray
    cover: np.ndarray
    baseline: float
    """The mean IoU of answering the commonest class everywhere."""

    def to_json(self, classes: list[str]) -> dict[str, Any]:
        per_class = {
            name: {key: column[index].to_json() for key, column in self.per_class.items()}
            | {"true_cover": float(self.true_cover[index]), "cover": float(self.cover[index])}
            for index, name in enumerate(classes)
        }
        overall = {name: one.to_json() for name, one in self.overall.items()}
        return overall | {"majority_baseline": self.baseline, "per_class": per_class}


def measure_pixels(counts: np.ndarray, groups: np.ndarray) -> PixelMetrics:
    """`counts` is (pictures, 3, classes), as `overlap_scores` takes them. Groups are resampled.

    Overlaps are of the pixels of all pictures together; the error in cover is a mean over pictures.
    """
    groups, classes = renumber(groups), counts.shape[2]
    errors = abs(counts[:, 2] - counts[:, 1]) / counts[:, 1].sum(axis=1, keepdims=True)
    columns = np.c_[counts.reshape(len(counts), -1), errors, np.ones(len(counts))]
    by_group = sum_by_group(columns, groups).toarray()

    def figures(sums: np.ndarray) -> dict[str, np.ndarray]:
        hits, true, answered, error, pictures = np.split(sums, classes * np.arange(1, 5), axis=1)
        each = overlap_scores(hits, true, answered) | {"cover_error": error / pictures}
        whole = [np.nanmean(each[name], axis=1) for name in ("iou", "dice")]
        whole += [hits.sum(axis=1) / true.sum(axis=1), each["cover_error"].mean(axis=1)]
        return each | {"overall": np.transpose(whole)}

    values = figures(by_group.sum(axis=0, keepdims=True))
    resampled = figures(
        np.vstack([draws @ by_group for draws in resampling_weights(len(by_group))])
    )
    worth, totals = effective_groups(np.bincount(groups)), counts.sum(axis=0)
    found = {}
    for name, (value,) in values.items():
        variances = np.ma.masked_invalid(resampled[name]).var(axis=0).filled(0)
        found[name] = _intervals(value, variances, worth)
    overall = dict(zip(_OVERALL, found.pop("overall"), strict=True))
    shares = totals[1:] / totals[1].sum()
    baseline = float(shares[0].max() / np.count_nonzero(shares[0]))
    return PixelMetrics(overall, found, shares[0].round(6), shares[1].round(6), round(baseline, 6))


def _intervals(values: np.ndarray, variances: np.ndarray, groups: float) -> list[Estimate]:
    """Student's, on the log odds: a picture's pixels are never all right or all wrong.

    Where the pictures show no spread, each group counts as one example.
    """
    freedom = max(groups - 1, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(variances * (freedom + 1) / freedom) / (values * (1 - values))
        low, high = expit(logit(values) + np.outer([-1, 1], stdtrit(freedom, 0.975) * error))
    cautious = estimates(values, variances, np.array(groups), np.array(groups))
    return [
        Estimate(one.value, float(below), float(above)) if above - below > 1e-6 else one
        for one, below, above in zip(cautious, low, high, strict=True)
    ]
