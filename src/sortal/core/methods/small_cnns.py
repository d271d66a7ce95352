"""The papers' small CNNs, each a set of values for one builder."""

import uuid
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from sortal.core.data.dataset import Dataset, Kind
from sortal.core.features.picture_features import typical_side
from sortal.core.methods.base import Workspace
from sortal.core.methods.network_inputs import NetworkInputs, picture_inputs, signal_inputs
from sortal.core.methods.neural import NetworkLearner, NetworkMethod
from sortal.core.methods.spaces import Range, Space
from sortal.core.scoring.splits import Subset
from sortal.core.settings import setting

Pooling = Literal[
    "max", "average", "hgt1", "hgt2", "hgt3",
    "hgt1+max", "hgt1+average", "hgt2+max", "hgt2+average", "hgt3+max", "hgt3+average",
    "mixed", "gated", "tree", "random", "random-channel", "random-window",
    "stochastic", "wavelet", "gaussian",
]  # fmt: skip

_LARGEST_OWN_SIZE = 64


@dataclass(frozen=True, kw_only=True)
class FromScratch(NetworkMethod):
    kinds: ClassVar[tuple[Kind, ...]] = ("picture", "signal")

    size: tuple[int, ...] = setting(
        (), "height and width, or steps; by default the data's own, to 64 px", least=4, most=20_000
    )

    def inputs(self, dataset: Dataset, workspace: Workspace) -> NetworkInputs:
        if dataset.kind == "signal":
            return signal_inputs(dataset, self.size[0] if self.size else None)
        own = int(max(8, min(typical_side(dataset), _LARGEST_OWN_SIZE)))
        return picture_inputs(dataset, workspace, self.size or [own])


@dataclass(frozen=True, kw_only=True)
class SmallCnnMethod(FromScratch):
    """A list gives a value for each layer, and its last value serves any further layers."""

    grey: bool | None = setting(None, "by default, if all pictures are")
    equalise: bool = setting(False, "give each input the same brightness and contrast")
    filters: tuple[int, ...] = setting((32, 64), "of each convolution", least=1, most=4096)
    kernel: tuple[int, ...] = setting((3,), "", least=1, filled=True)
    stride: tuple[int, ...] = setting((1,), "", least=1, filled=True)
    padding: tuple[int, ...] = setting((), "by default half the kernel")
    batch_norm: bool = setting(False, "")
    activation: Literal["relu", "elu"] = setting("relu", "")
    pooling: Pooling = setting("max", "")
    pool_after: tuple[int, ...] = setting((), "which convolutions; by default all", least=1)
    pool_size: int | None = setting(None, "by default 2, or 4 for signals", least=1)
    pool_stride: int | None = setting(None, "by default the pool's size", least=1)
    pool_padding: int = setting(0, "")
    pool_dropout: tuple[float, ...] = setting((0.0,), "after each convolution's pool", most=0.99)
    global_pool: bool = setting(False, "average the last maps instead of flattening them")
    dense: tuple[int, ...] = setting((128,), "hidden layers", least=1, most=16_384)
    dense_dropout: tuple[float, ...] = setting((0.0,), "after each hidden layer", most=0.99)
    dropconnect: float = setting(0.0, "on the hidden layers' weights", most=0.99)
    width: float = setting(1.0, "multiplies filters and dense", least=0.01, most=16)

    def space(self) -> Space:
        dropouts = dict.fromkeys(("pool_dropout", "dense_dropout"), Range(0.0, 0.75))
        return {**super().space(), **dropouts, "width": [0.5, 1, 2], "activation": ["relu", "elu"]}

    def network(self, learner: NetworkLearner, subset: Subset) -> Any:
        from sortal.networks import small_cnn

        return small_cnn.SmallCnn(self, subset.targets.shape[1], *learner.sample(subset))


@dataclass(frozen=True, kw_only=True)
class OwnModule(FromScratch):
    """The user's torch module, on standardised floats (batch, channels, *size)."""

    module: Any

    def network(self, learner: NetworkLearner, subset: Subset) -> Any:
        from sortal.networks.pretrained import OwnNetwork

        return OwnNetwork(self.module, subset.targets.shape[1], learner.sample(subset)[0])

    def identity(self) -> object:
        return uuid.uuid4()  # Its code can change unseen, so a run of it never resumes another.


DROPOUT_CNN = SmallCnnMethod(
    size=(64,),
    activation="elu",
    pool_after=(1,),
    pool_size=4,
    pool_dropout=(0.75,),
    dense=(128, 64),
    dense_dropout=(0.25, 0.5),
    equalise=True,
    augment=("crop", "rotate", "flip"),
    epochs=20,
)
POOLING_CNN = SmallCnnMethod(
    filters=(32, 32, 64, 64),
    pool_after=(2, 4),
    batch_norm=True,
    pooling="hgt1",
    dense_dropout=(0.25,),
    epochs=10,
    batch=128,
    optimiser="sgd",
    rate=0.01,
    validation=0.08,
)
DEL = SmallCnnMethod(
    size=(180, 50),
    grey=True,
    filters=(10,),
    kernel=(13,),
    padding=(0,),
    pool_size=5,
    dense=(),
    epochs=50,
    batch=16,
    rate=1e-4,
    keep="last",
)
ALEXNET = SmallCnnMethod(
    size=(227,),
    filters=(96, 256, 384, 384, 256),
    kernel=(11, 5, 3),
    stride=(4, 1),
    padding=(0, 2, 1),
    pool_after=(1, 2, 5),
    pool_size=3,
    pool_stride=2,
    dense=(4096, 4096),
    dense_dropout=(0.5,),
    epochs=10,
    rate=1e-4,
)
SMALL_CNN = SmallCnnMethod(size=(64,), filters=(32, 64, 128), dense_dropout=(0.5,), epochs=20)
