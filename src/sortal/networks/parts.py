"""What the networks share.

Every network maps `(inputs, side)` to `(scores, embedding)`. `inputs` are pixels from 0 to 255 or
samples, (batch, channels, *space); `side` is a row of fixed numbers, such as frozen features.
Whichever a network does not use is None.
"""

from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn

from sortal.networks.dropconnect import DropConnect

Value = TypeVar("Value")

ACTIVATIONS = {"relu": nn.ReLU, "elu": nn.ELU}


def nth(values: Sequence[Value], index: int) -> Value:
    """A list of per-layer settings repeats its last entry."""
    return values[min(index, len(values) - 1)]


class Standardise(nn.Module):
    """Gives each channel of `sample` mean 0 and deviation 1."""

    mean: Tensor
    scale: Tensor

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        others = [axis for axis in range(sample.dim()) if axis != 1]
        deviation, mean = torch.std_mean(sample, others, correction=0, keepdim=True)
        self.register_buffer("mean", mean)
        self.register_buffer(
            "scale", 1 / deviation.clamp(min=0.05 * float(deviation.mean()) + 1e-12)
        )

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) * self.scale


class DenseHead(nn.Module):
    """Hidden layers, each followed by dropout, and the output layer."""

    def __init__(
        self,
        width: int,
        hidden: Sequence[int],
        classes: int,
        dropout: Sequence[float],
        activation: str = "relu",
        dropconnect: float = 0,
    ) -> None:
        super().__init__()
        self.hidden = nn.Sequential()
        for index, size in enumerate(hidden):
            layer = nn.Linear(width, size)
            self.hidden.append(DropConnect(layer, dropconnect) if dropconnect else layer)
            self.hidden.append(ACTIVATIONS[activation]())
            self.hidden.append(nn.Dropout(nth(dropout or [0], index)))
            width = size
        self.output = nn.Linear(width, classes)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        embedding = self.hidden(features)
        return self.output(embedding), embedding


def joined(*features: Tensor | None) -> Tensor:
    present = [one for one in features if one is not None]
    return present[0] if len(present) == 1 else torch.cat(present, dim=1)
