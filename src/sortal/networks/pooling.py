"""Half-Gaussian pooling and the poolings that its paper surveys, for 1-D and 2-D."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from sortal.networks.half_gaussian import (
    VARIANCE_FLOOR,
    ChannelStatistics,
    HalfGaussianMean,
    UpperMean,
)
from sortal.networks.windows import Layout, Windows, fold, run


class Rule(nn.Module):
    """Turns each window into one value."""

    def __init__(self, cells: int, channels: int | None) -> None:
        super().__init__()

    def pool(self, padded: Tensor, layout: Layout, values: Tensor) -> Tensor:
        """Most rules need only the windows, (cells, batch, channels, *space)."""
        pooled: Tensor = self(run(Windows, padded, layout))
        return pooled


def _max_and_mean(cells: Tensor) -> tuple[Tensor, Tensor]:
    return fold(torch.maximum, cells), fold(torch.add, cells) / len(cells)


def _weigh(cells: Tensor, weights: Tensor) -> Tensor:
    return (cells * weights.view(-1, *[1] * (cells.dim() - 1))).sum(0)


class HalfGaussian(Rule):
    def __init__(self, cells: int, channels: int | None, variant: int) -> None:
        super().__init__(cells, channels)
        self.variant = variant

    def pool(self, padded: Tensor, layout: Layout, values: Tensor) -> Tensor:
        if self.variant == 2:
            return run(UpperMean, padded, layout)
        statistics = (None, None) if self.variant == 1 else run(ChannelStatistics, values)
        return run(HalfGaussianMean, padded, layout, *statistics)


class Mixed(Rule):
    """A learnt share of max and average (Lee et al. 2016)."""

    def __init__(self, cells: int, channels: int | None) -> None:
        super().__init__(cells, channels)
        self.share = nn.Parameter(torch.zeros(()))

    def forward(self, cells: Tensor) -> Tensor:
        greatest, mean = _max_and_mean(cells)
        return mean + self.share.sigmoid() * (greatest - mean)


class Gated(Rule):
    """The share comes from a learnt mask over the window (Lee et al. 2016)."""

    def __init__(self, cells: int, channels: int | None) -> None:
        super().__init__(cells, channels)
        self.mask = nn.Parameter(0.1 * torch.randn(cells))

    def forward(self, cells: Tensor) -> Tensor:
        greatest, mean = _max_and_mean(cells)
        return mean + _weigh(cells, self.mask).sigmoid() * (greatest - mean)


class TreePooling(Rule):
    """A gated blend of two learnt filters (Lee et al. 2016). Each filter's weights sum to one."""

    def __init__(self, cells: int, channels: int | None) -> None:
        super().__init__(cells, channels)
        self.mask = nn.Parameter(0.1 * torch.randn(cells))
        self.filters = nn.Parameter(0.3 * torch.randn(2, cells) / cells)

    def forward(self, cells: Tensor) -> Tensor:
        filters = self.filters - self.filters.mean(1, keepdim=True) + 1 / len(cells)
        left, right = _weigh(cells, filters[0]), _weigh(cells, filters[1])
        return right + _weigh(cells, self.mask).sigmoid() * (left - right)


class Random(Rule):
    """Max or average by the toss of a coin (Yu et al. 2014); in use, half of each."""

    def __init__(self, cells: int, channels: int | None, per: str) -> None:
        super().__init__(cells, channels)
        self.per = per

    def forward(self, cells: Tensor) -> Tensor:
        greatest, mean = _max_and_mean(cells)
        if not self.training:
            return (greatest + mean) / 2
        by_channel = (mean.shape[1], *[1] * (mean.dim() - 2))
        shape = {"layer": (), "channel": by_channel, "window": mean.shape}[self.per]
        return torch.where(torch.rand(shape, device=mean.device) < 0.5, greatest, mean)


class Stochastic(Rule):
    """A cell drawn by its positive part; in use, the mean draw (Zeiler and Fergus 2013)."""

    def forward(self, cells: Tensor) -> Tensor:
        odds = cells.clamp(min=1e-20)  # With nothing positive, all cells are equally likely.
        if not self.training:
            return (odds * cells).sum(0) / odds.sum(0)
        running = odds.detach().cumsum(0)
        drawn = (running[:-1] < torch.rand_like(running[-1]) * running[-1]).sum(0, keepdim=True)
        return cells.gather(0, drawn)[0]


class Wavelet(Rule):
    """The Haar approximation (Williams and Li 2018): for 2 x 2, twice the average."""

    def forward(self, cells: Tensor) -> Tensor:
        return cells.sum(0) / math.sqrt(len(cells))


class Gaussian(Rule):
    """The mean plus softplus(eta) deviations, with eta from a learnt normal (Kobayashi 2019)."""

    def __init__(self, cells: int, channels: int | None) -> None:
        super().__init__(cells, channels)
        if channels is None:
            raise ValueError("Gaussian pooling learns a normal per channel; pass channels=...")
        self.centre = nn.Parameter(torch.zeros(channels))
        self.spread = nn.Parameter(torch.zeros(channels))

    def forward(self, cells: Tensor) -> Tensor:
        mean = cells.mean(0)
        deviation = (cells - mean).square().mean(0).clamp(min=VARIANCE_FLOOR).sqrt()
        eta = self.centre[None]
        if self.training:
            eta = eta + self.spread.sigmoid() * torch.randn(mean.shape[:2], device=mean.device)
        return mean + functional.softplus(eta)[(..., *[None] * (mean.dim() - 2))] * deviation


_RULES: dict[str, Callable[[int, int | None], Rule]] = {
    **{f"hgt{variant}": partial(HalfGaussian, variant=variant) for variant in (1, 2, 3)},
    "mixed": Mixed,
    "gated": Gated,
    "tree": TreePooling,
    "random": partial(Random, per="layer"),
    "random-channel": partial(Random, per="channel"),
    "random-window": partial(Random, per="window"),
    "stochastic": Stochastic,
    "wavelet": Wavelet,
    "gaussian": Gaussian,
}
_BUILT_IN: dict[str, tuple[Callable[..., Tensor], ...]] = {
    "max": (functional.max_pool1d, functional.max_pool2d),
    "average": (functional.avg_pool1d, functional.avg_pool2d),
}
POOLINGS = (*_BUILT_IN, *_RULES, *(f"hgt{n}+{other}" for n in (1, 2, 3) for other in _BUILT_IN))


class Pool(nn.Module):
    """Pool (batch, channels, *space) by the rule named `kind`, one of POOLINGS.

    'a+b' is the mean of two poolings. Padding repeats the edge, so that it adds no false values
    to a window's statistics. Only 'gaussian' needs `channels`.
    """

    dimensions: ClassVar[int]
    usual_window: ClassVar[int]

    def __init__(
        self,
        kind: str = "hgt1",
        kernel_size: int | Sequence[int] | None = None,
        stride: int | Sequence[int] | None = None,
        padding: int | Sequence[int] = 0,
        channels: int | None = None,
    ) -> None:
        super().__init__()
        if kind not in POOLINGS:
            raise ValueError(f"There is no pooling {kind!r}. Choose from {', '.join(POOLINGS)}.")
        self.kind = kind
        self.kernel_size = self._per_axis(kernel_size or self.usual_window)
        self.stride = self._per_axis(stride or self.kernel_size)
        self.padding = self._per_axis(padding)
        first, *others = kind.split("+")
        self.rule = (
            _RULES[first](math.prod(self.kernel_size), channels) if first in _RULES else None
        )
        self.built_in = next((name for name in (first, *others) if name in _BUILT_IN), None)

    def _per_axis(self, size: int | Sequence[int]) -> tuple[int, ...]:
        return (size,) * self.dimensions if isinstance(size, int) else tuple(size)

    def _pad(self, values: Tensor) -> Tensor:
        sides = [size for size in reversed(self.padding) for _ in range(2)]
        return functional.pad(values, sides, mode="replicate") if any(sides) else values

    def forward(self, values: Tensor) -> Tensor:
        results = []
        if self.built_in is not None:
            pool = _BUILT_IN[self.built_in][self.dimensions - 1]
            results.append(pool(self._pad(values), self.kernel_size, self.stride))
        if self.rule is not None:
            # The floor of the variance is too small for float16, though not for bfloat16.
            precise = values.float() if values.dtype == torch.float16 else values
            with torch.autocast(values.device.type, enabled=False):
                padded = self._pad(precise)
                layout = Layout.of(padded, self.kernel_size, self.stride)
                results.append(self.rule.pool(padded, layout, precise).to(values.dtype))
        return results[0] if len(results) == 1 else (results[0] + results[1]) / 2

    def extra_repr(self) -> str:
        return f"{self.kind!r}, {self.kernel_size}, stride={self.stride}, padding={self.padding}"


class Pool1d(Pool):
    # On two values hgt1 is max pooling.
    dimensions, usual_window = 1, 4


class Pool2d(Pool):
    dimensions, usual_window = 2, 2
