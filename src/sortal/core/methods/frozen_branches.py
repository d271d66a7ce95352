"""The papers' methods that train a head on frozen backbones."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from sortal.core.data.dataset import Dataset
from sortal.core.errors import SortalError
from sortal.core.methods.backbones import timm_extractor
from sortal.core.methods.base import Workspace, setting
from sortal.core.methods.network_inputs import NetworkInputs, picture_inputs
from sortal.core.methods.neural import NetworkLearner, NetworkMethod
from sortal.core.methods.spaces import Range, Space
from sortal.core.model.specs import ErrorLevelSpec, PictureSpec
from sortal.core.scoring.splits import Subset

RESNET, EFFICIENTNET = "resnet50.a1_in1k", "efficientnet_b0.ra_in1k"


@dataclass(frozen=True, kw_only=True)
class Bayar(NetworkMethod):
    backbone: str | None = setting(RESNET, "frozen, for content; none leaves the traces alone")
    size: int = setting(150, "pixels a side", least=32, most=2048)
    filters: int = setting(7, "constrained ones", least=1, most=256)
    kernel: Literal[3, 5, 7] = setting(5, "")
    attention: bool = setting(True, "")
    pool_size: int = setting(3, "of the attention", least=1, most=16)
    pool_stride: int = setting(2, "of the attention", least=1)
    dense: tuple[int, ...] = setting((128,), "hidden layers", least=1, most=16_384)
    dropout: float = setting(0.5, "", most=0.99)

    def space(self) -> Space:
        """The paper's grid."""
        return {
            "batch": [5, 15, 30, 32, 40, 50],
            "filters": [*range(1, 11), 16, 32],
            "kernel": [3, 5, 7],
            "dropout": [tenths / 10 for tenths in range(1, 10)],
            "pool_size": [2, 3, 4, 5],
            "pool_stride": [1, 2, 3],
        }

    def inputs(self, dataset: Dataset, workspace: Workspace) -> NetworkInputs:
        frozen = [timm_extractor(self.backbone, self.size, workspace)] if self.backbone else []
        return picture_inputs(dataset, workspace, [self.size], frozen)

    def network(self, learner: NetworkLearner, subset: Subset) -> Any:
        from sortal.networks.branches import BayarNetwork

        return BayarNetwork(self, subset.targets.shape[1], learner.sample(subset)[1])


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


@dataclass(frozen=True, kw_only=True)
class ErrorLevels(Hybrid):
    quality: int = setting(90, "of the JPEG that the picture is compared with", least=1, most=100)

    def reader(self) -> Any:
        return partial(ErrorLevelSpec, quality=self.quality)


BAYAR_RESNET = Bayar(epochs=30)
BAYAR_EFFICIENTNET = Bayar(epochs=30, backbone=EFFICIENTNET)
BAYAR = Bayar(epochs=30, backbone=None)
ELA_EFFICIENTNET = ErrorLevels(
    epochs=30, backbones=(EFFICIENTNET,), size=150, dense=(128,), dropout=0.5
)
