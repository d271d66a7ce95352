"""Networks that join frozen features with each other, or with a branch that looks for traces."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from sortal.networks.constrained import AttentionGate2d, ConstrainedConv2d
from sortal.networks.parts import DenseHead, Standardise, joined

TRACE_FEATURES = 16


class BayarNetwork(nn.Module):
    """Trace features beside frozen content features (Kamagate et al. 2025)."""

    def __init__(self, layout: Any, classes: int, side: Tensor | None) -> None:
        super().__init__()
        gate = AttentionGate2d(layout.filters, layout.pool_size, layout.pool_stride)
        self.traces = nn.Sequential(
            ConstrainedConv2d(3, layout.filters, layout.kernel),
            gate if layout.attention else nn.Identity(),
            nn.Conv2d(layout.filters, TRACE_FEATURES, 3),
            nn.ReLU(inplace=True),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
        )
        self.standardise = None if side is None else Standardise(side)
        width = TRACE_FEATURES + (0 if side is None else side.shape[1])
        self.head = DenseHead(width, layout.dense, classes, [layout.dropout])

    def forward(self, inputs: Tensor, side: Tensor | None) -> tuple[Tensor, Tensor]:
        content = None if self.standardise is None else self.standardise(side)
        # Prediction errors are some tens of levels at most.
        result: tuple[Tensor, Tensor] = self.head(joined(self.traces(inputs / 32), content))
        return result


class Aggregation(nn.Module):
    """Several backbones' vectors as one (Deshmukh et al. 2025); `widths` says where each ends."""

    def __init__(self, layout: Any, classes: int, side: Tensor, widths: Sequence[int]) -> None:
        super().__init__()
        self.widths = list(widths)
        self.rule = layout.aggregation if len(widths) > 1 else "concat"
        self.standardise = Standardise(side)
        width = sum(widths)
        if self.rule != "concat":
            width = layout.projection
            self.projections = nn.ModuleList(nn.Linear(own, width) for own in widths)
        if self.rule == "average":
            self.shares = nn.Parameter(torch.zeros(len(widths), 1, 1))
        self.head = DenseHead(width, layout.dense, classes, [layout.dropout])

    def forward(self, inputs: None, side: Tensor) -> tuple[Tensor, Tensor]:
        features = self.standardise(side)
        if self.rule != "concat":
            parts = zip(self.projections, features.split(self.widths, dim=1), strict=True)
            stack = torch.stack([project(part) for project, part in parts])
            features = (
                stack.amax(0) if self.rule == "max" else (self.shares.softmax(0) * stack).sum(0)
            )
        result: tuple[Tensor, Tensor] = self.head(features)
        return result
