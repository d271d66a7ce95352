"""Batches from tables that may lie on disk, and their augmentation."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sortal.core.scoring.splits import Subset
from sortal.networks.recipe import Recipe

Batch = tuple[Tensor | None, Tensor | None]


@dataclass(frozen=True)
class Tables:
    """A network's two inputs for every example; see `networks.parts`."""

    inputs: np.ndarray | None
    side: np.ndarray | None

    def batch(self, rows: np.ndarray, device: torch.device | str = "cpu") -> Batch:
        inputs, side = (
            None if table is None else torch.from_numpy(np.asarray(table[rows])).to(device).float()
            for table in (self.inputs, self.side)
        )
        return inputs, side

    def step(
        self, network: nn.Module, batch: Subset, recipe: Recipe, device: torch.device
    ) -> tuple[Tensor, Tensor | float]:
        """Scores for a batch in training, and any loss beyond that of the labels."""
        inputs, side = self.batch(batch.rows, device)
        if inputs is not None:
            with torch.autocast(device.type, enabled=False):
                inputs = in_fast_layout(augment(inputs, recipe.augment))
        return network(inputs, side)[0], 0.0


def in_fast_layout(inputs: Tensor | None) -> Tensor | None:
    is_picture = inputs is not None and inputs.dim() == 4
    return (
        inputs.contiguous(memory_format=torch.channels_last)
        if inputs is not None and is_picture
        else inputs
    )


def augment(inputs: Tensor, changes: Collection[str]) -> Tensor:
    """Change each example at random. A signal is never turned, flipped or recoloured."""
    size, device = len(inputs), inputs.device

    def uniform(low: float, high: float) -> Tensor:
        return torch.empty(size, device=device).uniform_(low, high)

    is_signal = inputs.dim() == 3
    moves = {"crop"} if is_signal else {"crop", "rotate", "spin", "quarter-turn", "flip"}
    if asked := moves.intersection(changes):
        zoom = uniform(0.72, 1) if "crop" in asked else uniform(1, 1)
        turn = math.pi if "spin" in asked else math.radians(15) * ("rotate" in asked)
        angle = uniform(-turn, turn)
        if "quarter-turn" in asked:
            angle += math.pi / 2 * uniform(0, 4).floor()
        mirror = uniform(-1, 1).sign() if "flip" in asked else 1
        cos, sin = zoom * angle.cos(), zoom * angle.sin()
        across, down = ((1 - zoom) * uniform(-1, 1) for _ in range(2))
        transform = torch.stack([cos * mirror, -sin, across, sin * mirror, cos, down], dim=1)
        planes = inputs[:, :, None] if is_signal else inputs
        grid = _grid(transform.view(size, 2, 3), *planes.shape[2:])
        # Apple's GPUs have no reflection.
        padding = "zeros" if device.type == "mps" else "reflection"
        moved = functional.grid_sample(planes, grid, padding_mode=padding, align_corners=False)
        inputs = moved.view_as(inputs)
    if "recolour" in changes and not is_signal:
        inputs = recoloured(inputs, torch.rand(size, 2, device=device))
    if "contrast" in changes:
        shape = (size, *[1] * (inputs.dim() - 1))
        mean = inputs.flatten(1).mean(1).view(shape)
        gain, brightness = uniform(0.8, 1.25).view(shape), uniform(0.85, 1.15).view(shape)
        inputs = torch.addcmul(mean * (brightness - gain), inputs, gain)
    return inputs


def recoloured(pictures: Tensor, draws: Tensor) -> Tensor:
    """Red and blue swapped, or levels inverted, as two uniform draws for each picture decide."""
    swap, invert = draws.T[..., None, None, None]
    pictures = torch.where(swap < 0.5, pictures.flip(1), pictures)
    return torch.where(invert < 0.3, 255 - pictures, pictures)


def _grid(transform: Tensor, height: int, width: int) -> Tensor:
    """As `affine_grid` gives, by two broadcasts instead of a thin matrix product."""
    down, across = (
        (torch.arange(size, device=transform.device)[:, None] + 0.5) * 2 / size - 1
        for size in (height, width)
    )
    x_step, y_step, shift = (transform[:, None, :, column] for column in range(3))
    return (across * x_step + shift)[:, None] + (down * y_step)[:, :, None]
