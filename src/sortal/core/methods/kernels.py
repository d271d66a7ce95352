"""The default for signals: a fixed convolution-kernel transform and the linear head."""

from dataclasses import dataclass
from typing import ClassVar

from sortal.core.data.dataset import Dataset, Kind
from sortal.core.features.signal_features import SignalFeatures, extract_signal_features
from sortal.core.methods.base import NO_LICENCE, Learner, Method, Workspace
from sortal.core.methods.head import LinearHead, fit_head
from sortal.core.methods.linear import LinearFit
from sortal.core.model.signal_specs import SignalSpec
from sortal.core.scoring.calibration import calibrate
from sortal.core.scoring.splits import Subset
from sortal.core.settings import setting

_MANY_SIGNALS = 4000
_SHARES_TO_PEAKS = (32, 1)
"""How much more all shares may weigh than all peaks, of which there are far fewer."""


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
    spec: SignalSpec
    licence = NO_LICENCE

    def __init__(self, extracted: SignalFeatures, penalty: float | None) -> None:
        self.feature_set, self.spec = extracted.feature_set, extracted.spec
        self.backbone = f"{self.feature_set.embedding_columns.stop:,} kernel features"
        self._extracted, self._penalty = extracted, penalty

    def fit(self, subset: Subset) -> LinearFit:
        table = self.feature_set.features
        blocks, ratios = self._extracted.blocks, list[float | None]([None])
        if self._extracted.has_peaks and len(blocks) == 2:
            ratios = [times * blocks[0] / blocks[1] for times in _SHARES_TO_PEAKS]
        heads = [
            fit_head(table, subset, blocks=blocks, penalty=self._penalty, ratio=ratio)
            for ratio in ratios
        ]

        def loss(head: LinearHead) -> float:
            return calibrate(head.held_out, subset.targets, subset.target_type).loss

        head = min(heads, key=loss) if heads[1:] else heads[0]
        return LinearFit(
            head, table, self.feature_set.embedding_columns, lambda: self._extracted.graph, None
        )


KERNELS = Kernels()
