"""A pooling layer's windows as one tensor (cells, batch, channels, *space), in 1-D and 2-D."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import torch
from torch import Tensor

Shape = tuple[int, ...]


def _cells(space: Shape, window: Shape, stride: Shape) -> Iterator[tuple[Any, ...]]:
    """For each cell of the window, the index that picks it out of every window at once."""
    for offsets in product(*map(range, window)):
        along = zip(offsets, space, window, stride, strict=True)
        yield (
            ...,
            *(slice(start, start + size - width + 1, step) for start, size, width, step in along),
        )


def run(function: Any, *inputs: Any) -> Tensor:
    """Apply an autograd function; without gradients, as plain operations that can be exported."""
    needs_gradient = torch.is_grad_enabled() and not torch.compiler.is_exporting()
    result: Tensor = function.apply(*inputs) if needs_gradient else function.forward(None, *inputs)
    return result


class Windows(torch.autograd.Function):
    """Strided views beat `unfold`, and their sum in one buffer beats autograd's buffer for each."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, window: Shape, stride: Shape) -> Tensor:
        cells = list(_cells(values.shape[2:], window, stride))
        if ctx is None and torch.compiler.is_exporting():
            return torch.stack([values[cell] for cell in cells])
        # Stacking with channels last keeps the layout in which convolutions are fastest.
        last = values.stride(1) == 1
        if ctx is not None:
            tiles = window == stride and not any(
                s % w for s, w in zip(values.shape[2:], window, strict=True)
            )
            ctx.geometry = values.shape, values.stride(), cells, tiles
        if last:
            return torch.stack([values[cell].movedim(1, -1) for cell in cells]).movedim(-1, 2)
        return torch.stack([values[cell] for cell in cells])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        shape, strides, cells, tiles = ctx.geometry
        if strides[1] == 1:
            total = gradient.new_empty(shape[0], *shape[2:], shape[1]).movedim(-1, 1)
        else:
            total = gradient.new_empty(shape)
        if not tiles:
            total.zero_()
        for cell, part in zip(cells, gradient, strict=True):
            if tiles:
                total[cell].copy_(part)
            else:
                total[cell].add_(part)
        return total, None, None


def fold(combine: Callable[[Tensor, Tensor], Tensor], cells: Tensor) -> Tensor:
    """Reduce over the few cells pairwise, which keeps the layout and beats a reduction kernel."""
    result = cells[0]
    for index in range(1, len(cells)):
        result = combine(result, cells[index])
    return result


def dot(first: Tensor, second: Tensor) -> Tensor:
    """The sum over cells of products, without a tensor of all the products."""
    total = first[0] * second[0]
    for index in range(1, len(first)):
        total.addcmul_(first[index], second[index])
    return total
