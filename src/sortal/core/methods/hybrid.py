"""A head on the joined vectors of frozen backbones."""

from dataclasses import dataclass
from typing import Any, Literal

from sortal.core.data.dataset import Dataset
from sortal.core.errors import SortalError
from sortal.core.methods.backbones import timm_extractor
from sortal.core.methods.base import Workspace
from sortal.core.methods.network_inputs import NetworkInputs, picture_inputs
from sortal.core.methods.neural import NetworkLearner, NetworkMethod
from sortal.core.methods.spaces import Range, Space
from sortal.core.model.specs import PictureSpec
from sortal.core.scoring.splits import Subset
from sortal.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class Hybrid(NetworkMethod):
    backbones: tuple[str, ...] = setting(
        ("vgg16.tv_in1k", "tf_efficientnetv2_b3.in21k_ft_in1k"), "timm names", filled=True
    )
    size: int | None = setting(None, "pixels a side; by default each backbone's own", least=32)
    aggregation: Literal["average", "max", "concat"] = setting("average", "")
    projection: int = setting(512, "the common width for average and max", least=1, most=16_384)
    dense: tuple[int, ...] = setting((256,), "hidden layers", least=1, most=16_384)
    dropout: float = setting(0.3, "", most=0.99)

    def inputs(self, dataset: Dataset, workspace: Workspace) -> NetworkInputs:
        if self.augment:
            raise SortalError("Frozen features are computed once, so augment has no effect here.")
        # Last first, so that the likelier lack of weights shows before VGG16's long export.
        frozen = [timm_extractor(name, self.size, workspace) for name in self.backbones[::-1]][::-1]
        return picture_inputs(dataset, workspace, None, frozen, self.reader())

    def space(self) -> Space:
        return {**super().space(), "dense": [64, 256, 1024], "dropout": Range(0.0, 0.7)}

    def reader(self) -> Any:
        return PictureSpec

    def network(self, learner: NetworkLearner, subset: Subset) -> Any:
        from sortal.networks.branches import Aggregation

        side, widths = learner.sample(subset)[1], learner.inputs.side_widths
        return Aggregation(self, subset.targets.shape[1], side, widths)


HYBRID = Hybrid()
