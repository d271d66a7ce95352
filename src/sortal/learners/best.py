"""`--effort best`: costlier features, as many as the budget allows, blended with the default's."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from sortal.data.dataset import Dataset, Kind
from sortal.evaluation.splits import Task
from sortal.features.dinov2 import BASE, PATCH, SMALL, dinov2
from sortal.features.signals import survey_signals
from sortal.features.tables import OutOfTime, output_table
from sortal.features.views import View, mean_graph, mean_table
from sortal.heads.linear import fit_head
from sortal.learners.base import Learner, Method, Workspace, setting
from sortal.learners.blend import Blend, blend
from sortal.learners.kernels import Kernels, KernelsLearner
from sortal.learners.linear import LinearFit
from sortal.learners.probe import Probe, ProbeLearner, default_size
from sortal.learners.spaces import Space
from sortal.model.specs import PictureSpec

Rivals = dict[str, Callable[[Task], LinearFit]]

_VIEWS = (("", False), ("c", True), ("tr", True), ("trc", False))
"""Each view's turn, and whether it is a third larger than the default's size."""
_UPRIGHT_VIEWS = 2
_SECONDS_TO_FINISH, _SECONDS_TO_FINISH_AN_EXAMPLE = 12, 0.02
"""Kept back from the budget for the audit, the heads and the report."""


@dataclass(frozen=True, kw_only=True)
class Best(Method):
    kinds: ClassVar[tuple[Kind, ...]] = ("picture", "signal")

    budget: float = setting(1800.0, "seconds; work that would not end within them is left out")

    def space(self) -> Space:
        return {"budget": [self.budget]}

    def prepare(self, dataset: Dataset, workspace: Workspace) -> Learner:
        kept_back = _SECONDS_TO_FINISH + _SECONDS_TO_FINISH_AN_EXAMPLE * len(dataset)
        if dataset.kind == "signal":
            return _for_signals(dataset, workspace, self.budget)
        return _for_pictures(dataset, workspace, time.monotonic() + self.budget - kept_back)


class BestLearner(Learner):
    def __init__(self, fast: ProbeLearner | KernelsLearner, rivals: Rivals, note: str) -> None:
        self.survey, self.spec, self.licence = fast.survey, fast.spec, fast.licence
        self.backbone = ", or with ".join([fast.backbone, *list(rivals)[-1:]])
        self._fast, self._rivals, self._notes = fast, rivals, (note,) if note else ()

    def fit(self, task: Task) -> Blend:
        rivals = {name: fit(task) for name, fit in self._rivals.items()}
        return blend(self._fast.fit(task), rivals, task, self._notes)


def _for_signals(dataset: Dataset, workspace: Workspace, budget: float) -> BestLearner:
    started, fast = time.monotonic(), Kernels().prepare(dataset, workspace)
    if 30 * (time.monotonic() - started) > budget:
        return BestLearner(fast, {}, "The budget left no time for more kernels.")
    rival = KernelsLearner(survey_signals(dataset, 2 * fast.survey.features.shape[1], seed=1), None)
    return BestLearner(fast, {f"{rival.backbone} more": rival.fit}, "")


def _for_pictures(dataset: Dataset, workspace: Workspace, deadline: float) -> BestLearner:
    usual = default_size(dataset)
    larger = round(usual * 4 / 3 / PATCH) * PATCH
    # All parts of one model file get the same decoded pixels, so all must learn from those.
    small = replace(dinov2(usual, workspace.weights), spec=PictureSpec(larger))
    fast = ProbeLearner(dataset, small, Probe())

    def affordable(views: Iterator[View]) -> Iterator[tuple[View, np.ndarray]]:
        for view in views:
            shape, task = (sum(view.extractor.blocks),), view.extractor.name
            try:
                yield (
                    view,
                    output_table(
                        fast.survey, fast.spec, view.graph(), shape, np.float16, task, deadline
                    ),
                )
            except OutOfTime:
                return

    for variant in (BASE, SMALL):
        planned = (
            View(dinov2(larger if is_larger else usual, workspace.weights, variant), turn)
            for turn, is_larger in _VIEWS
            if time.monotonic() < deadline
        )
        if done := list(affordable(planned)):
            break
    rivals: Rivals = {}
    for count in sorted({min(_UPRIGHT_VIEWS, len(done)), len(done)} - {0}):
        views, tables = zip(*done[:count], strict=True)
        name = f"{variant.name} over {count} view{'s' * (count > 1)}"
        rivals[name] = partial(_fit_views, views, mean_table(tables))
    is_whole = variant is BASE and len(done) == len(_VIEWS)
    note = f"The budget allowed {[*rivals][-1] if rivals else 'no more than --effort fast'}."
    return BestLearner(fast, rivals, "" if is_whole else note)


def _fit_views(views: tuple[View, ...], table: np.ndarray, task: Task) -> LinearFit:
    first = views[0].extractor
    head = fit_head(table, task, blocks=first.blocks)
    graph = partial(mean_graph, views)
    return LinearFit(head, table, first.embedding, graph, first.add_patch_features)
