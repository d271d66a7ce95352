"""A timm backbone as a frozen graph, and as the start of fine-tuning."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from sortal.core.files import PathLike
from sortal.core.methods.head import fit_head
from sortal.core.scoring.calibration import calibrate
from sortal.core.scoring.splits import Subset
from sortal.networks.pretrained import Backbone, FineTuned
from sortal.networks.training.batches import Tables
from sortal.networks.training.devices import bfloat16_is_faster, choose_device
from sortal.networks.training.export import export
from sortal.networks.training.loop import infer


def frozen_backbone(name: str, size: int, folder: PathLike | None) -> tuple[bytes, int]:
    """A graph from float `pixels` to `vector`, and the vector's width."""
    backbone = Backbone(name, size, folder)
    pixels = torch.linspace(0, 255, 6 * size * size).view(2, 3, size, size)
    return export(backbone, {"pixels": pixels}, ["vector"]), backbone.width


def start_from_probe(backbone: Backbone, tables: Tables, subset: Subset, recipe: Any) -> FineTuned:
    """A random head would pull the pretrained features apart (Kumar et al. 2022)."""
    device = choose_device(recipe.device)
    network = FineTuned(backbone, subset.targets.shape[1]).to(device)
    half = bfloat16_is_faster(device) if recipe.bfloat16 is None else recipe.bfloat16
    features = infer(network, tables, subset.rows, half=half)[1]
    head = fit_head(features, replace(subset, rows=np.arange(len(features))))
    calibration = calibrate(head.held_out, subset.targets, multi_label=subset.multi_label)
    bias = calibration.scale * head.bias + calibration.offsets
    start = {
        "mean": head.mean,
        "head.weight": calibration.scale * head.weights.T,
        "head.bias": bias,
    }
    network.load_state_dict({k: torch.tensor(v) for k, v in start.items()}, strict=False)
    return network
