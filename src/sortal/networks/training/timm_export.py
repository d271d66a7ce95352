"""A timm backbone as a frozen graph, and as the start of fine-tuning."""

import numpy as np
import torch

from sortal.core.files import PathLike
from sortal.networks.pretrained import Backbone, FineTuned
from sortal.networks.recipe import Recipe
from sortal.networks.training.batches import Tables
from sortal.networks.training.devices import bfloat16_is_faster, choose_device
from sortal.networks.training.export import export
from sortal.networks.training.loop import infer


def frozen_backbone(name: str, size: int, folder: PathLike | None) -> tuple[bytes, int]:
    """A graph from float `pixels` to `vector`, and the vector's width."""
    backbone = Backbone(name, size, folder)
    pixels = torch.linspace(0, 255, 6 * size * size).view(2, 3, size, size)
    return export(backbone, {"pixels": pixels}, ["vector"]), backbone.width


def features_of(network: FineTuned, tables: Tables, rows: np.ndarray, recipe: Recipe) -> np.ndarray:
    device = choose_device(recipe.device)
    half = bfloat16_is_faster(device) if recipe.bfloat16 is None else recipe.bfloat16
    return infer(network.to(device), tables, rows, half=half)[1]


def set_head(network: FineTuned, mean: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> None:
    start = {"mean": mean, "head.weight": weights.T, "head.bias": bias}
    network.load_state_dict({k: torch.tensor(v) for k, v in start.items()}, strict=False)
