"""Half-Gaussian pooling (Alhussainy and Jasim 2021, doi:10.12928/telkomnika.v19i1.16398).

The gradients are written out because autograd's would pass over memory several times as often.
"""

import math
from typing import Any

import torch
from torch import Tensor

from sortal.networks.windows import Layout, dot, fold

VARIANCE_FLOOR = 1e-12
"""Applied by clamping: the exporter would drop so small an addition as one of zero."""
_LEVEL_WEIGHTS = [math.exp(-(level**2) / 8) for level in range(5)]
UPPER_HALF = sum(k / 2 * weight for k, weight in enumerate(_LEVEL_WEIGHTS)) / sum(_LEVEL_WEIGHTS)
"""0.6122: the deviations that hgt2 adds to the mean."""


def _centre(values: Tensor, layout: Layout) -> tuple[Tensor, Tensor, Tensor]:
    """Each window's mean and deviation, and the cells less the mean."""
    cells = layout.views(values)
    mean = fold(torch.add, cells) / len(cells)
    offsets = layout.stack(cells, less=mean)
    return mean, dot(offsets, offsets).div_(len(cells)).clamp_(min=VARIANCE_FLOOR).sqrt_(), offsets


class UpperMean(torch.autograd.Function):
    """hgt2: the mean plus a fixed multiple of the deviation."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, layout: Layout) -> Tensor:
        mean, deviation, offsets = _centre(values, layout)
        if ctx is not None:
            ctx.save_for_backward(offsets, deviation)
            ctx.layout = layout
        return mean.add_(deviation, alpha=UPPER_HALF)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        offsets, deviation = ctx.saved_tensors
        share = gradient / len(offsets)
        return ctx.layout.scatter(share, (share / deviation).mul_(UPPER_HALF), offsets), None


class ChannelStatistics(torch.autograd.Function):
    """The mean and deviation of each sample's channel, for hgt3."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> tuple[Tensor, Tensor]:
        space = tuple(range(2, values.dim()))
        mean = values.mean(space, keepdim=True)
        offsets = values - mean
        deviation = (
            offsets.mul_(offsets).mean(space, keepdim=True).clamp_(min=VARIANCE_FLOOR).sqrt_()
        )
        if ctx is not None:
            ctx.save_for_backward(values, mean, deviation)
        return mean, deviation

    @staticmethod
    def backward(ctx: Any, by_mean: Tensor, by_deviation: Tensor) -> Tensor:
        values, mean, deviation = ctx.saved_tensors
        size = math.prod(values.shape[2:])
        slope = by_deviation / deviation / size
        return (values * slope).add_(by_mean / size - slope * mean)


class HalfGaussianMean(torch.autograd.Function):
    """hgt1, or with a channel's mean and deviation, hgt3: a weighted mean of the upper cells."""

    @staticmethod
    def forward(
        ctx: Any, values: Tensor, layout: Layout, mean: Tensor | None, deviation: Tensor | None
    ) -> Tensor:
        own = mean is None or deviation is None
        if mean is None or deviation is None:
            mean, deviation, offsets = _centre(values, layout)
        else:
            offsets = layout.stack(layout.views(values), less=mean)
        scores = offsets.mul_(deviation.reciprocal())
        # Where no cell reaches the mean, only the greatest count, which gives the maximum.
        upper = _at_least(scores, fold(torch.maximum, scores).clamp(max=0))
        logs = torch.addcmul(scores.new_zeros(()), scores, scores, value=-0.5)
        if not own:
            # A channel's outliers can lie so far out that all their weights would underflow.
            logs.add_(upper.sub_(1), alpha=1e30)
            logs.sub_(fold(torch.maximum, logs).clone()).clamp_(min=-60)
        weights = logs.exp_().mul_(upper) if own else logs.exp_()
        share = fold(torch.add, weights).reciprocal()
        pooled = dot(weights, scores).mul_(share)
        if ctx is not None:
            ctx.save_for_backward(scores, weights, pooled, share)
            ctx.layout, ctx.statistics = layout, None if own else mean.shape
        return torch.addcmul(mean, pooled, deviation)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        scores, weights, pooled, share = ctx.saved_tensors
        gradient = gradient * share
        # How the result falls as a cell's score, and so its weight, moves.
        pull = (scores - pooled).mul_(scores).mul_(weights)
        by_mean, by_deviation = fold(torch.add, pull) * gradient, dot(pull, scores).mul_(gradient)
        direct = torch.sub(weights, pull, out=pull)
        if ctx.statistics is not None:
            shared = (one.sum_to_size(ctx.statistics) for one in (by_mean, by_deviation))
            return ctx.layout.scatter(direct.new_zeros(()), gradient, direct), None, *shared
        torch.addcmul(by_mean.div_(len(scores)), direct, gradient, out=direct)
        return ctx.layout.scatter(direct, by_deviation.div_(len(scores)), scores), None, None, None


def _at_least(values: Tensor, bound: Tensor) -> Tensor:
    """1 or 0, in the values' type. Going through booleans is several times slower."""
    if torch.compiler.is_exporting():
        return (values >= bound).to(values.dtype)
    return torch.ge(values, bound, out=torch.empty_like(values))
