"""Half-Gaussian pooling (Alhussainy and Jasim 2021, doi:10.12928/telkomnika.v19i1.16398).

These work on windows (cells, ...). The gradients are written out because autograd's would pass
over memory several times as often.
"""

import math
from typing import Any

import torch
from torch import Tensor

from sortal.networks.windows import dot, fold

VARIANCE_FLOOR = 1e-12
_LEVEL_WEIGHTS = [math.exp(-(level**2) / 8) for level in range(5)]
UPPER_HALF = sum(k / 2 * weight for k, weight in enumerate(_LEVEL_WEIGHTS)) / sum(_LEVEL_WEIGHTS)
"""0.6122: the deviations that hgt2 adds to the mean."""


def _standardise(cells: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each window's mean and deviation, and the cells in those units."""
    mean = fold(torch.add, cells) / len(cells)
    scores = cells - mean
    deviation = dot(scores, scores).div_(len(cells)).add_(VARIANCE_FLOOR).sqrt_()
    return mean, deviation, scores.mul_(deviation.reciprocal())


class UpperMean(torch.autograd.Function):
    """hgt2: the mean plus a fixed multiple of the deviation."""

    @staticmethod
    def forward(ctx: Any, cells: Tensor) -> Tensor:
        mean, deviation, scores = _standardise(cells)
        if ctx is not None:
            ctx.save_for_backward(scores)
        return torch.add(mean, deviation - math.sqrt(VARIANCE_FLOOR), alpha=UPPER_HALF)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        (scores,) = ctx.saved_tensors
        share = gradient / len(scores)
        return torch.addcmul(share, scores, share, value=UPPER_HALF)


class HalfGaussianMean(torch.autograd.Function):
    """hgt1, or with a channel's mean and deviation, hgt3: a weighted mean of the upper cells."""

    @staticmethod
    def forward(ctx: Any, cells: Tensor, mean: Tensor | None, deviation: Tensor | None) -> Tensor:
        own = mean is None or deviation is None
        if mean is None or deviation is None:
            mean, deviation, scores = _standardise(cells)
        else:
            scores = (cells - mean).mul_(deviation.reciprocal())
        # Where no cell reaches the mean, only the greatest count, which gives the maximum.
        least = fold(torch.maximum, scores).clamp(max=0)
        logs = (
            (scores - least).clamp_(max=0).sign_().mul_(1e30).addcmul_(scores, scores, value=-0.5)
        )
        if not own:  # A channel's outliers can lie so far out that all their weights underflow.
            logs.sub_(fold(torch.maximum, logs).clone())
        weights = logs.clamp_(min=-60).exp_()  # Denormal numbers would slow every later step.
        weights.mul_(fold(torch.add, weights).reciprocal())
        pooled = dot(weights, scores)
        if ctx is not None:
            ctx.save_for_backward(scores, weights, pooled)
            ctx.statistics = None if own else mean.shape
        return torch.addcmul(mean, pooled, deviation)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, Tensor | None]:
        scores, weights, pooled = ctx.saved_tensors
        # How the result falls as a cell's score, and so its weight, moves.
        pull = (scores - pooled).mul_(scores).mul_(weights)
        by_mean, by_deviation = fold(torch.add, pull) * 1, dot(pull, scores)
        direct = torch.sub(weights, pull, out=pull)
        if ctx.statistics is not None:
            shared = (
                (gradient * one).sum_to_size(ctx.statistics) for one in (by_mean, by_deviation)
            )
            return direct.mul_(gradient), next(shared), next(shared)
        size = len(scores)
        direct.add_(by_mean, alpha=1 / size).addcmul_(scores, by_deviation, value=1 / size)
        return direct.mul_(gradient), None, None
