"""Training on patches at native resolution, with masks where there are any."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sortal.core.scoring.splits import Subset
from sortal.networks.recipe import Change, Recipe
from sortal.networks.traces import CELL
from sortal.networks.training.batches import Tables, augment, in_fast_layout, recoloured

_MASK_WEIGHT = 3.0


@dataclass(frozen=True)
class PatchTables(Tables):
    """`inputs` and `side` hold a window of each picture, and of its cues."""

    masks: np.ndarray
    """(examples, rows, columns): the edited cells."""
    patch: int
    background: int | None
    """The class of whatever no mask covers; None without masks."""

    def step(
        self, network: nn.Module, batch: Subset, recipe: Recipe, device: torch.device
    ) -> tuple[Tensor, Tensor | float]:
        patches = [self._patch(row, recipe.augment) for row in batch.rows]
        pixels, cues, masks = (
            torch.stack(parts).to(device) for parts in zip(*patches, strict=True)
        )
        pixels = augment(pixels.float(), {"contrast"}.intersection(recipe.augment))
        scores, _, evidence = network(in_fast_layout(pixels), cues.float())
        if self.background is None:
            return scores, 0.0
        classes = torch.from_numpy(batch.targets.argmax(axis=1)).to(device)[:, None, None]
        wanted = torch.where(masks, classes, self.background)
        is_known = masks.flatten(1).any(1) | (classes.flatten() == self.background)
        losses = functional.cross_entropy(evidence, wanted, reduction="none").mean(dim=(1, 2))
        return scores, _MASK_WEIGHT * (losses * is_known).mean()

    def _patch(self, row: int, changes: Collection[Change]) -> tuple[Tensor, ...]:
        """Around the edit if there is one, and changed in ways that leave JPEG's grid in place."""
        assert self.inputs is not None
        assert self.side is not None
        mask = self.masks[row]
        cells = min(self.patch // CELL, *mask.shape)
        marked, draws = np.argwhere(mask), torch.rand(7).numpy()
        room = np.array(mask.shape) - cells
        corner = draws[:2] * (room + 1)
        if len(marked):
            inside = marked[int(draws[2] * len(marked))]
            corner = np.clip(inside - cells * (0.15 + 0.7 * draws[:2]), 0, room)
        top, left = corner.astype(int)
        down, across = divmod(int(4 * draws[3]), 2)
        transposed = bool(draws[4] < 0.5)
        if "quarter-turn" not in changes:
            down = transposed = False
        if "flip" not in changes:  # An even number of reflections is a turn.
            across = down ^ transposed
        axes = [axis for axis, is_mirrored in ((-1, across), (-2, down)) if is_mirrored]
        pixels, cues, cover = (
            torch.from_numpy(
                table[..., step * top : step * (top + cells), step * left : step * (left + cells)]
            )
            .flip(axes)
            .transpose(-1, -2 if transposed else -1)
            for table, step in ((self.inputs[row], CELL), (self.side[row], 1), (mask, 1))
        )
        if "recolour" in changes:
            pixels = recoloured(pixels[None], torch.from_numpy(draws[None, 5:]))[0]
        return pixels, cues, cover
