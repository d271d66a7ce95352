"""Fine-tuning any timm backbone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sortal.core.data.dataset import Dataset
from sortal.core.methods.backbones import ALIASES, warn_of_licence
from sortal.core.methods.base import Workspace
from sortal.core.methods.head import fit_head
from sortal.core.methods.network_inputs import NetworkInputs, picture_inputs
from sortal.core.methods.neural import NetworkLearner, NetworkMethod
from sortal.core.scoring.calibration import calibrate
from sortal.core.scoring.splits import Subset
from sortal.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class FineTune(NetworkMethod):
    backbone: str = setting("vit_small_patch14_dinov2.lvd142m", "a timm name, or mobile")
    size: int | None = setting(None, "pixels a side; by default the backbone's own", least=28)
    blocks: int | None = setting(6, "how many of the last to train; none trains all", least=1)
    head_speed: float = setting(10.0, "the head's rate, as a multiple of rate")

    def _described(self) -> dict[str, Any]:
        from sortal.networks.pretrained import describe_backbone

        described = describe_backbone(ALIASES.get(self.backbone, self.backbone))
        return described | {"size": self.size or described["size"]}

    def inputs(self, dataset: Dataset, workspace: Workspace) -> NetworkInputs:
        from sortal.core.features.weights import timm_weights

        described = self._described()
        warn_of_licence(described["name"], described["licence"])
        # Missing weights should show before the pictures are read.
        timm_weights(described["repository"], described["licence"]).path(workspace.weights)
        inputs = picture_inputs(dataset, workspace, [described["size"]])
        name = f"{described['name']} at {described['size']} px, fine-tuned"
        return replace(inputs, backbone=name, licence=described["licence"])

    def network(self, learner: NetworkLearner, subset: Subset) -> Any:
        from sortal.networks.pretrained import Backbone, FineTuned
        from sortal.networks.training.timm_export import features_of, set_head

        described = self._described()
        backbone = Backbone(described["name"], described["size"], learner.workspace.weights)
        if self.blocks is not None:
            backbone.freeze_all_but(self.blocks)
        # A random head would pull the pretrained features apart (Kumar et al. 2022).
        network = FineTuned(backbone, subset.targets.shape[1])
        features = features_of(network, learner.tables, subset.rows, self)
        head = fit_head(features, replace(subset, rows=np.arange(len(features))))
        fitted = calibrate(head.held_out, subset.targets, subset.target_type)
        bias = fitted.scale * head.bias + fitted.offsets
        set_head(network, head.mean, fitted.scale * head.weights, bias)
        return network


FINETUNE = FineTune(
    epochs=6,
    batch=16,
    optimiser="adamw",
    rate=4e-5,
    weight_decay=0.05,
    schedule="cosine",
    label_smoothing=0.05,
    augment=("crop", "rotate", "flip", "contrast"),
    keep="last",
)
