"""timm's backbones, and classifiers on top of them or of a user's own module."""

import copy
from typing import Any

import timm
import torch
from torch import Tensor, nn

from sortal.core.errors import SortalError, some
from sortal.core.features.weights import timm_weights
from sortal.core.files import PathLike
from sortal.networks.parts import Standardise


def describe_backbone(name: str) -> dict[str, Any]:
    """Its full name, hub repository, licence and usual picture size."""
    try:
        described = timm.get_pretrained_cfg(name) if timm.is_model(name) else None
    except RuntimeError:  # An unknown tag.
        described = None
    if described is None or not described.hf_hub_id:
        close = timm.list_pretrained(f"*{name.split('.')[0][:8]}*")
        remedy = f"Did you mean {some(close, 3)}?" if close else "See timm.list_pretrained()."
        raise SortalError(f"timm has no pretrained backbone {name!r}. {remedy}")
    side = described.input_size[-1]
    return {
        "name": f"{name.split('.')[0]}.{described.tag}" if described.tag else name,
        "repository": described.hf_hub_id,
        "licence": described.license or "not stated",
        "size": 224 if "dinov2" in name else side,  # Its own 518 px would take five times as long.
    }


class Backbone(nn.Module):
    """Pixels from 0 to 255 to the vector that the backbone's own classifier would get."""

    mean: Tensor
    scale: Tensor

    def __init__(
        self, name: str, size: int, folder: PathLike | None, *, trained: bool = True
    ) -> None:
        super().__init__()
        described = describe_backbone(name)
        fixed = timm.get_pretrained_cfg(name).fixed_input_size
        keywords: dict[str, Any] = {"img_size": size} if fixed else {}
        if trained:
            path = timm_weights(described["repository"], described["licence"]).path(folder)
            keywords["pretrained_cfg_overlay"] = {"file": str(path), "custom_load": False}
        try:
            self.model: Any = timm.create_model(name, pretrained=trained, num_classes=0, **keywords)
            config = self.model.pretrained_cfg
            self.register_buffer("mean", 255 * torch.tensor(config["mean"]).view(1, 3, 1, 1))
            self.register_buffer("scale", 1 / (255 * torch.tensor(config["std"]).view(1, 3, 1, 1)))
            with torch.no_grad():
                self.width: int = self.eval()(torch.zeros(1, 3, size, size)).shape[1]
        except Exception as error:  # timm and safetensors raise many types.
            raise SortalError(
                f"Cannot run {name} at {size} px with these weights: {str(error)[:150]}. "
                "Check size, and that the weights file is whole and is this backbone's."
            ) from error

    def forward(self, pixels: Tensor) -> Tensor:
        vector: Tensor = self.model((pixels - self.mean) * self.scale)
        return vector

    def freeze_all_but(self, blocks: int) -> None:
        """Leave the last blocks, and what follows them, to be trained."""
        layers = timm.models.group_parameters(self.model, self.model.group_matcher(), True)
        for _, parameters in sorted(layers.items())[: -blocks - 1]:
            for parameter in parameters:
                parameter.requires_grad_(False)


class FineTuned(nn.Module):
    """A backbone under a linear head."""

    mean: Tensor

    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = nn.Linear(backbone.width, classes)
        self.register_buffer("mean", torch.zeros(backbone.width))

    def train(self, mode: bool = True) -> "FineTuned":
        super().train(mode)
        for module in self.modules():  # Small batches of few pictures would spoil the statistics.
            if isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def forward(self, inputs: Tensor, side: None) -> tuple[Tensor, Tensor]:
        embedding = self.backbone(inputs).float()
        with torch.autocast(inputs.device.type, enabled=False):
            return self.head(embedding - self.mean), embedding


class OwnNetwork(nn.Module):
    """A copy of the user's module. If it gives features rather than scores, a head is added."""

    def __init__(self, module: nn.Module, classes: int, inputs: Tensor) -> None:
        super().__init__()
        self.standardise, self.module = Standardise(inputs), copy.deepcopy(module).cpu()
        try:
            with torch.no_grad():
                width = self.module.eval()(inputs[:1].contiguous()).flatten(1).shape[1]
        except Exception as error:  # The user's code may raise anything.
            shape = ", ".join(map(str, inputs.shape[1:]))
            raise SortalError(
                f"The module fails on a float tensor (batch, {shape}): {error}. "
                "Give settings={'size': ...} the size that it expects."
            ) from error
        self.head = nn.Identity() if width == classes else nn.Linear(width, classes)

    def forward(self, inputs: Tensor, side: Tensor | None) -> tuple[Tensor, Tensor]:
        # Users' code often calls view(), which needs the usual layout.
        embedding = self.module(self.standardise(inputs).contiguous()).reshape(inputs.shape[0], -1)
        return self.head(embedding), embedding
