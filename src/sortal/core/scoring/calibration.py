"""From a classifier's raw scores to probabilities that mean what they say."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from sortal.core.scoring.splits import is_rare, sample_rows
from sortal.core.scoring.targets import TargetType

_MOST_CELLS = 3_000_000
_OFFSET_PRIOR = 2.0
"""In examples: a class needs a few before its offset moves."""
_SHARE_PRIOR = 10.0
"""In examples: a rare class's share is reckoned as if it had this many more."""


@dataclass(frozen=True)
class Calibration:
    """Probabilities are the softmax, or each label's sigmoid, of scale * scores + offsets."""

    scale: float
    offsets: np.ndarray
    target_type: TargetType
    loss: float
    """The mean log loss on the scores that it was fitted to."""

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        logits = (self.scale * scores + self.offsets).astype(np.float32)
        return self.target_type.probabilities(logits)

    def fair_to_rare_classes(self, counts: np.ndarray) -> "Calibration":
        """Raise the odds of rare classes, the more so the fewer examples training has of them.

        A few held-out scores do not show how widely a class varies, so the fitted border lies too
        close to them: many of its new examples are missed, and hardly a false alarm is spared.
        """
        if not self.target_type.exclusive:
            return self
        lift = np.log1p(_SHARE_PRIOR / np.maximum(counts, 1)) * is_rare(counts)
        return replace(self, offsets=self.offsets + lift)


def calibrate(scores: np.ndarray, targets: np.ndarray, target_type: TargetType) -> Calibration:
    """Fit to scores (rows, classes) that the classifier gave to rows it had not learnt from."""
    rows = sample_rows(len(scores), _MOST_CELLS // scores.shape[1])
    scores, targets = scores[rows].astype(float), targets[rows]
    size, classes = scores.shape
    centre = target_type.centre(scores)
    spread = max(float((scores - centre).std()), 1e-6)
    scores = (scores - centre) / spread
    # As if one more example had been wrong (Platt 1999), so that no answer is ever certain.
    wanted = target_type.smoothed(targets, 1 / (size + 2))
    wanted_scores, wanted_counts = (wanted * scores).sum(), wanted.sum(axis=0)

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scale, shift, offsets = parameters[0], parameters[1], parameters[2:]
        logits = scale * scores + (shift + offsets)
        fit = scale * wanted_scores + wanted_counts @ (shift + offsets)
        partition, chances = target_type.log_partition(logits)
        by_offset = chances.sum(axis=0) - wanted_counts
        by_scale = np.einsum("ij,ij", chances, scores) - wanted_scores
        gradient = np.r_[by_scale, by_offset.sum(), by_offset + _OFFSET_PRIOR * offsets]
        return (partition - fit + _OFFSET_PRIOR * offsets @ offsets / 2) / size, gradient / size

    # On a handful of rows, held-out scores can point the wrong way; the scale never follows them.
    bounds = [(min(spread, 0.3), None)] + [(None, None)] * (classes + 1)
    start = np.r_[2.0, np.zeros(classes + 1)]
    best = minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-6)
    scale = best.x[0] / spread
    offsets = best.x[2:] + best.x[1] - scale * centre.mean()
    return Calibration(float(scale), offsets, target_type, float(best.fun))
