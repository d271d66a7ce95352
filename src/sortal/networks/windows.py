"""A pooling layer's windows as one tensor (cells, batch, channels, *space), in 1-D and 2-D."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import torch
from torch import Tensor

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    """Where a tensor's windows lie. Strided views of it beat `unfold`."""

    shape: Shape
    channels_last: bool
    cells: list[tuple[Any, ...]]
    """For each cell of the window, the index that picks it out of every window at once."""
    tiles: bool
    """Whether each value is in exactly one window."""

    @classmethod
    def of(cls, values: Tensor, window: Shape, stride: Shape) -> "Layout":
        axes = list(zip(values.shape[2:], window, stride, strict=True))
        spans = (
            [slice(at, at + size - width + 1, step) for at in range(width)]
            for size, width, step in axes
        )
        tiles = all(width == step and size % width == 0 for size, width, step in axes)
        is_last = not torch.compiler.is_exporting() and values.stride(1) == 1
        return cls(values.shape, is_last, [(..., *cell) for cell in product(*spans)], tiles)

    def views(self, values: Tensor) -> list[Tensor]:
        return [values[cell] for cell in self.cells]

    def _empty(self, like: Tensor, *shape: int) -> Tensor:
        """Keeps the layout, channels last, in which convolutions are fastest."""
        channels = len(shape) - len(self.shape) + 1
        if not self.channels_last:
            return like.new_empty(shape)
        return like.new_empty(*shape[:channels], *shape[channels + 1 :], shape[channels]).movedim(
            -1, channels
        )

    def stack(self, views: list[Tensor], less: Tensor | float = 0) -> Tensor:
        """The cells as one tensor, with something subtracted on the way."""
        if torch.compiler.is_exporting():
            return torch.stack(views) - less
        stacked = self._empty(views[0], len(views), *views[0].shape)
        for view, part in zip(views, stacked, strict=True):
            torch.sub(view, less, out=part)
        return stacked

    def scatter(self, base: Tensor, factor: Tensor, cells: Tensor) -> Tensor:
        """The gradient of the whole, where that of each cell is base + factor * cell."""
        total = self._empty(cells, *self.shape)
        bases = base if base.dim() == cells.dim() else [base] * len(cells)
        for view, own, cell in zip(
            self.views(total if self.tiles else total.zero_()), bases, cells, strict=True
        ):
            if self.tiles:
                torch.addcmul(own, factor, cell, out=view)
            else:
                view.add_(own).addcmul_(factor, cell)
        return total


def run(function: Any, *inputs: Any) -> Tensor:
    """Apply an autograd function; without gradients, as plain operations that can be exported."""
    needs_gradient = torch.is_grad_enabled() and not torch.compiler.is_exporting()
    result: Tensor = function.apply(*inputs) if needs_gradient else function.forward(None, *inputs)
    return result


class Windows(torch.autograd.Function):
    """Autograd would give each view's gradient a buffer of its own; this sums them in one."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, layout: Layout) -> Tensor:
        if ctx is not None:
            ctx.layout = layout
        return layout.stack(layout.views(values))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.layout.scatter(gradient.new_zeros(()), gradient.new_ones(()), gradient), None


def fold(combine: Callable[[Tensor, Tensor], Tensor], cells: Tensor | list[Tensor]) -> Tensor:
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
