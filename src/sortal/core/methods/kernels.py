"""The default for signals: a fixed convolution-kernel transform and the linear head."""

from dataclasses import dataclass
from typing import ClassVar

from sortal.core.data.dataset import Dataset, Kind
from sortal.core.features.signal_features import SignalFeatures, extract_signal_features
from sortal.core.methods.base import Learner, Method, Workspace
from sortal.core.methods.head import fit_head
from sortal.core.methods.linear import LinearFit
from sortal.core.scoring.splits import Subset
from sortal.core.settings import setting

_MANY_SIGNALS = 4000


@dataclass(frozen=True, kw_only=True)
class Kernels(Method):
    """MiniRocket-style convolution features (Dempster et al. 2021), into ridge regression."""

    kinds: ClassVar[tuple[Kind, ...]] = ("signal",)

    features: int | None = setting(
        None, "by default 10,000, or 2,000 for over 4,000 signals", least=84, most=20_000
    )
    penalty: float | None = setting(None, "of the head; by default cross-validated", least=1e-4)

    def prepare(self, dataset: Dataset, workspace: Workspace) -> "KernelsLearner":
        features = self.features or (2_000 if len(dataset) > _MANY_SIGNALS else 10_000)
        return KernelsLearner(extract_signal_features(dataset, features), self.penalty)


class KernelsLearner(Learner):
    licence = "none needed (no pretrained weights)"

    def __init__(self, extracted: SignalFeatures, penalty: float | None) -> None:
        self.feature_set, self.spec = extracted.feature_set, extracted.spec
        self.backbone = f"{self.feature_set.embedding_columns.stop:,} kernel features"
        self._extracted, self._penalty = extracted, penalty

    def fit(self, subset: Subset) -> LinearFit:
        table = self.feature_set.features
        head = fit_head(table, subset, blocks=self._extracted.blocks, penalty=self._penalty)
        return LinearFit(
            head, table, self.feature_set.embedding_columns, lambda: self._extracted.graph, None
        )


KERNELS = Kernels()
