"""The manipulation paper's methods, and its error-level baseline."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from sortal.core.data.dataset import Dataset
from sortal.core.methods.backbones import timm_extractor
from sortal.core.methods.base import Workspace
from sortal.core.methods.hybrid import Hybrid
from sortal.core.methods.network_inputs import NetworkInputs, picture_inputs
from sortal.core.methods.neural import NetworkLearner, NetworkMethod
from sortal.core.methods.spaces import Space
from sortal.core.scoring.splits import Subset
from sortal.core.settings import setting
from sortal.domains.forensics.ela_spec import ErrorLevelSpec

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
