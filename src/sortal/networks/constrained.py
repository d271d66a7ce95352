"""Constrained convolution (Bayar and Stamm 2018) and its attention gate (Kamagate et al. 2025)."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional


class ConstrainedConv(nn.Module):
    """Filters that predict each value from its neighbours, and so pass only the error.

    Per filter and input channel, the centre of `weight` is -1 and the rest sums to 1. The rule is
    part of the forward pass, so it holds under any optimiser, after a reload and in an export.
    The sum is met by shifting the weights: dividing by it, as the paper does, explodes near zero.
    """

    dimensions: ClassVar[int]
    centre: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 5,
        stride: int = 1,
        padding: int = 0,
    ) -> None:
        super().__init__()
        if kernel_size < 3 or kernel_size % 2 == 0:
            raise ValueError(f"The kernel size is {kernel_size}; it must be odd and at least 3.")
        self.stride, self.padding = stride, padding
        window = (kernel_size,) * self.dimensions
        centre = torch.zeros(window)
        centre[(kernel_size // 2,) * self.dimensions] = 1
        self.register_buffer("centre", centre, persistent=False)
        start = torch.rand(out_channels, in_channels, *window) ** 4 * (1 - centre)
        self.free = nn.Parameter(start / self._sums(start))

    def _sums(self, weights: Tensor) -> Tensor:
        return weights.sum(tuple(range(2, weights.dim())), keepdim=True)

    @property
    def weight(self) -> Tensor:
        ring = 1 - self.centre
        shortfall = (1 - self._sums(self.free * ring)) / (ring.numel() - 1)
        return (self.free + shortfall) * ring - self.centre

    def forward(self, values: Tensor) -> Tensor:
        convolve = (functional.conv1d, functional.conv2d)[self.dimensions - 1]
        # The errors are far smaller than the values, and half precision would round them away.
        with torch.autocast(values.device.type, enabled=False):
            return convolve(
                values.to(self.free.dtype), self.weight, None, self.stride, self.padding
            )


class ConstrainedConv1d(ConstrainedConv):
    dimensions = 1


class ConstrainedConv2d(ConstrainedConv):
    dimensions = 2


class AttentionGate(nn.Module):
    """sigmoid(AvgPool(x) + AvgPool(Conv(x))) * x, with the gate resized back to x's size."""

    dimensions: ClassVar[int]

    def __init__(self, channels: int, pool_size: int = 3, pool_stride: int = 2) -> None:
        super().__init__()
        self.conv = (nn.Conv1d, nn.Conv2d)[self.dimensions - 1](channels, channels, 3, padding=1)
        self.pool = (nn.AvgPool1d, nn.AvgPool2d)[self.dimensions - 1](pool_size, pool_stride)

    def forward(self, values: Tensor) -> Tensor:
        gate = self.pool(values + self.conv(values)).sigmoid()  # Pooling is linear.
        return functional.interpolate(gate, values.shape[2:], mode="nearest-exact") * values


class AttentionGate1d(AttentionGate):
    dimensions = 1


class AttentionGate2d(AttentionGate):
    dimensions = 2
