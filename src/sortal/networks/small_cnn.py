"""The one builder behind dropout-cnn, pooling-cnn, del, alexnet and small-cnn."""

from typing import Any

import torch
from torch import Tensor, nn

from sortal.core.errors import SortalError
from sortal.networks.parts import ACTIVATIONS, DenseHead, Standardise, joined, nth
from sortal.networks.pooling import Pool1d, Pool2d

MOST_WEIGHTS = 200_000_000


class SmallCnn(nn.Module):
    """`layout` has the settings of `SmallCnnMethod`; the samples give the scales."""

    def __init__(self, layout: Any, classes: int, inputs: Tensor, side: Tensor | None) -> None:
        super().__init__()
        is_picture = inputs.dim() == 4
        is_grey = is_picture and bool((inputs == inputs[:, :1]).all())
        self.grey = is_picture and (is_grey if layout.grey is None else layout.grey)
        self.equalise, self.global_pool = layout.equalise, layout.global_pool
        inputs = self._prepare(inputs)
        self.standardise = Standardise(inputs)
        self.standardise_side = None if side is None else Standardise(side)
        self.blocks = _blocks(layout, inputs.shape[1], is_picture)
        try:
            with torch.no_grad():
                width = self.eval()._features(inputs[:1]).shape[1]
        except RuntimeError as error:
            raise SortalError(
                f"Inputs of size {tuple(inputs.shape[2:])} are too small for these kernels and "
                "pools. Raise size, or use fewer or smaller ones."
            ) from error
        width += 0 if side is None else side.shape[1]
        if width * nth(layout.dense or [classes], 0) > MOST_WEIGHTS:
            raise SortalError(
                f"The first dense layer would have over {MOST_WEIGHTS:,} weights. "
                "Lower size, pool more, or set global_pool=true."
            )
        dense = [max(1, round(size * layout.width)) for size in layout.dense]
        self.head = DenseHead(
            width, dense, classes, layout.dense_dropout, layout.activation, layout.dropconnect
        )

    def _prepare(self, inputs: Tensor) -> Tensor:
        if self.grey:
            inputs = 0.299 * inputs[:, :1] + 0.587 * inputs[:, 1:2] + 0.114 * inputs[:, 2:]
        if self.equalise:
            within = tuple(range(1, inputs.dim()))
            inputs = inputs - inputs.mean(within, keepdim=True)
            inputs = inputs / (inputs.square().mean(within, keepdim=True) + 1e-6).sqrt()
        return inputs

    def _features(self, inputs: Tensor) -> Tensor:
        maps: Tensor = self.blocks(self.standardise(inputs))
        # Channels last, as the maps lie in memory, so that flattening copies nothing.
        return maps.flatten(2).mean(2) if self.global_pool else maps.movedim(1, -1).flatten(1)

    def forward(self, inputs: Tensor, side: Tensor | None) -> tuple[Tensor, Tensor]:
        if self.standardise_side is not None:
            side = self.standardise_side(side)
        result: tuple[Tensor, Tensor] = self.head(
            joined(self._features(self._prepare(inputs)), side)
        )
        return result


def _blocks(layout: Any, channels: int, is_picture: bool) -> nn.Sequential:
    conv, norm, pool = (
        (nn.Conv2d, nn.BatchNorm2d, Pool2d) if is_picture else (nn.Conv1d, nn.BatchNorm1d, Pool1d)
    )
    blocks = nn.Sequential()
    for index, filters in enumerate(layout.filters):
        filters, kernel = max(1, round(filters * layout.width)), nth(layout.kernel, index)
        padding = nth(layout.padding, index) if layout.padding else kernel // 2
        blocks.append(conv(channels, filters, kernel, nth(layout.stride, index), padding))
        if layout.batch_norm:
            blocks.append(norm(filters))
        activation = ACTIVATIONS[layout.activation](inplace=True)
        if layout.pool_after and index + 1 not in layout.pool_after:
            blocks.append(activation)
        else:
            pooling = pool(
                layout.pooling, layout.pool_size, layout.pool_stride, layout.pool_padding, filters
            )
            # Max pooling commutes with the activation, which then has far less to do.
            blocks.extend(
                [pooling, activation] if layout.pooling == "max" else [activation, pooling]
            )
            blocks.append(nn.Dropout(nth(layout.pool_dropout or [0], index)))
        channels = filters
    return blocks
