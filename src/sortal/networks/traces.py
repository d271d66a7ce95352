"""A network that reads noise residuals at a picture's own resolution, whatever its size."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sortal.networks.constrained import AttentionGate2d, ConstrainedConv2d

CELL = 8
"""Pixels a side for each cell: three stages have a stride of two."""
_SHARPNESS = 2.0
"""Of the pooling: 0 would be the mean over places, and infinity their maximum."""


def _stage(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class TraceNetwork(nn.Module):
    """Takes pixels, and cues for each 8 × 8 cell. Gives scores, an embedding and cells' scores."""

    def __init__(self, classes: int, cues: int, filters: int, width: int) -> None:
        super().__init__()
        self.residuals = ConstrainedConv2d(3, filters, 3)
        self.fine = _stage(filters, width // 4, stride=2)
        self.gate = AttentionGate2d(width // 4)
        self.coarse = nn.Sequential(
            _stage(width // 4, width // 2, stride=2),
            _stage(width // 2, width // 2),
            _stage(width // 2, width, stride=2),
        )
        self.join = _stage(width + cues, width)
        self.context = nn.ModuleList(_stage(width, width, dilation=step) for step in (2, 3))
        self.cells = nn.Conv2d(width, classes, 1)
        self.head = nn.Linear(classes, classes)
        nn.init.eye_(self.head.weight)

    def forward(self, inputs: Tensor, side: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        errors = self.residuals(functional.pad(inputs, (1, 1, 1, 1), "replicate"))
        # Noise of a level or two must count for as much as an edge of a hundred.
        hidden = self.coarse(self.gate(self.fine(functional.softsign(errors / 3))))
        hidden = self.join(torch.cat([hidden, side / 64], dim=1))
        for stage in self.context:
            hidden = hidden + stage(hidden)
        evidence = self.cells(hidden).float()
        nearby = functional.avg_pool2d(evidence, 5, 1, 2, count_include_pad=False).flatten(2)
        peaks = nearby.amax(dim=2, keepdim=True)
        pooled = peaks[..., 0] + (_SHARPNESS * (nearby - peaks)).exp().mean(2).log() / _SHARPNESS
        return self.head(pooled), hidden.mean(dim=(2, 3)), evidence
