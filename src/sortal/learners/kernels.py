"""The default for signals: a fixed convolution-kernel transform and the linear head."""

from dataclasses import dataclass
from typing import ClassVar

from sortal.data.dataset import Dataset, Kind
from sortal.evaluation.splits import Task
from sortal.features.signals import SignalSurvey, survey_signals
from sortal.heads.linear import fit_head
from sortal.learners.base import Learner, Method, Workspace, setting
from sortal.learners.linear import LinearFit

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
        return KernelsLearner(survey_signals(dataset, features), self.penalty)


class KernelsLearner(Learner):
    licence = "none needed (no pretrained weights)"

    def __init__(self, surveyed: SignalSurvey, penalty: float | None) -> None:
        self.survey, self.spec = surveyed.survey, surveyed.spec
        self.backbone = f"{surveyed.blocks[0]:,} kernel features"
        self._surveyed, self._penalty = surveyed, penalty

    def fit(self, task: Task) -> LinearFit:
        table = self.survey.features
        head = fit_head(table, task, blocks=self._surveyed.blocks, penalty=self._penalty)
        return LinearFit(head, table, self.survey.embedding, lambda: self._surveyed.graph, None)
