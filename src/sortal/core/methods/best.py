"""`--effort best`: the default, blended with as much costlier work as the budget allows."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import ClassVar, cast

import numpy as np

from sortal.core.data.dataset import Dataset, Kind
from sortal.core.data.recordings.clips import is_sound
from sortal.core.errors import OutOfTime
from sortal.core.features.dinov2 import BASE, PATCH, SMALL, dinov2
from sortal.core.features.output_tables import output_table
from sortal.core.features.signal_features import extract_signal_features
from sortal.core.features.views import TurnedView, mean_graph, mean_table
from sortal.core.methods.base import Fit, Learner, Method, Workspace
from sortal.core.methods.blend import Blend, blend
from sortal.core.methods.finetune import FINETUNE
from sortal.core.methods.head import fit_head
from sortal.core.methods.kernels import KernelsLearner
from sortal.core.methods.linear import LinearFit
from sortal.core.methods.network_inputs import extracted_inputs
from sortal.core.methods.probe import Probe, ProbeLearner, default_size
from sortal.core.methods.registry import READERS_METHODS, default_method, entry_for
from sortal.core.methods.spaces import Space
from sortal.core.methods.spectrogram import SpectrogramMethod
from sortal.core.model.signal_specs import SignalSpec
from sortal.core.model.specs import PictureSpec
from sortal.core.scoring.splits import Subset
from sortal.core.settings import setting

_SECONDS_TO_FINISH, _SECONDS_TO_FINISH_AN_EXAMPLE = 12, 0.02
"""Kept back from the budget for the audit, the heads and the report."""
_SECONDS_TO_EXPORT = 40
_LEAST_ERRORS, _LEAST_ERROR_RATE = 10, 0.03
"""With fewer held-out errors, a gain from fine-tuning could not be told from chance."""
_KERNELS_BESIDE_ANOTHER = 2000
_KERNELS_COST = 30
"""Twice the kernels, with all their heads, over the default's transform."""
_SECONDS_A_SOUND = 0.25
"""For DINOv2-B, on a slow laptop. The default's time says nothing, as it may have been cached."""


@dataclass(frozen=True, kw_only=True)
class Best(Method):
    kinds: ClassVar[tuple[Kind, ...]] = ("picture", "signal")

    budget: float = setting(1800.0, "seconds; work that would not end within them is left out")
    finetune: bool = setting(True, "also try that, if the torch extra is installed")

    def space(self) -> Space:
        return {"finetune": [self.finetune]}

    def prepare(self, dataset: Dataset, workspace: Workspace) -> Learner:
        if dataset.kind == "signal":
            return _for_signals(dataset, workspace, self.budget)
        kept_back = _SECONDS_TO_FINISH + _SECONDS_TO_FINISH_AN_EXAMPLE * len(dataset)
        bounded = replace(workspace, deadline=time.monotonic() + self.budget - kept_back)
        return PictureBlender(dataset, bounded, self.finetune)


class Blender(Learner):
    def __init__(self, fast: Learner) -> None:
        self.feature_set, self.spec, self.licence = fast.feature_set, fast.spec, fast.licence
        self.backbone, self._fast = f"{fast.backbone}, blended", fast
        self.class_weights = fast.class_weights
        self.rivals: dict[str, Callable[[Subset], Fit]] = {}
        self.notes: tuple[str, ...] = ()

    def fit(self, subset: Subset) -> Blend:
        rivals = {name: fit(subset) for name, fit in self.rivals.items()}
        fast = self._fast.fit(subset)
        best = blend(Blend([(fast, 1.0)], {}), rivals, subset)
        best.notes, best.backbone, best.licence = (
            fast.notes + self.notes,
            fast.backbone,
            fast.licence,
        )
        return best


def _for_signals(dataset: Dataset, workspace: Workspace, budget: float) -> Blender:
    started = time.monotonic()
    name = default_method(dataset)
    blender = Blender(entry_for(name).method.prepare(dataset, workspace))
    cost = _KERNELS_COST * (time.monotonic() - started)
    if (_SECONDS_A_SOUND * len(dataset) if is_sound(dataset.cutting) else cost) > budget:
        blender.notes = ("The budget allowed no more than --effort fast.",)
    elif is_sound(dataset.cutting):
        larger = SpectrogramMethod(variant=BASE).for_sound(blender.feature_set.dataset, workspace)
        blender.rivals[larger.backbone] = larger.fit
    elif name in READERS_METHODS.values():  # The parts of one model file take the same inputs.
        spec = cast(SignalSpec, blender.spec)
        extracted = extract_signal_features(dataset, _KERNELS_BESIDE_ANOTHER, spec=spec)
        blender.rivals["kernels"] = KernelsLearner(extracted, None).fit
    else:
        extracted = extract_signal_features(
            dataset, 2 * blender.feature_set.features.shape[1], seed=1
        )
        blender.rivals["twice the kernels"] = KernelsLearner(extracted, None).fit
    return blender


class PictureBlender(Blender):
    def __init__(self, dataset: Dataset, workspace: Workspace, finetune: bool) -> None:
        self._workspace, self._finetune, self._size = workspace, finetune, default_size(dataset)
        larger = round(self._size * 4 / 3 / PATCH) * PATCH
        # All parts of one model file get the same decoded pixels, so all must learn from those.
        small = replace(dinov2(self._size, workspace.weights), spec=PictureSpec(larger))
        super().__init__(ProbeLearner(dataset, small, Probe()))
        for variant in (BASE, SMALL):
            views, tables = [], []
            with suppress(OutOfTime):
                for size, turn in ((larger, ""), (self._size, "tr")):
                    workspace.check_time()
                    views.append(TurnedView(dinov2(size, workspace.weights, variant), turn))
                    tables.append(self._features(views[-1]))
                    name = f"{variant.name} at {larger} px" + (" and turned" if turn else "")
                    self.rivals[name] = partial(_fit_views, [*views], mean_table(tables))
            if tables:
                break
        if variant is not BASE or len(tables) < 2:
            reached = [*self.rivals][-1] if self.rivals else "--effort fast"
            self.notes = (f"The budget allowed no more than {reached}.",)

    def _features(self, view: TurnedView) -> np.ndarray:
        shape, name = (sum(view.extractor.blocks),), view.extractor.name
        deadline = self._workspace.deadline
        return output_table(
            self.feature_set, self.spec, view.graph(), shape, np.float16, name, deadline
        )

    def fit_to_ship(self, subset: Subset) -> Blend:
        frozen = self.fit(subset)
        if not self._finetune or self.notes:
            return frozen
        if frozen.held_out_errors(subset) < max(
            _LEAST_ERRORS, _LEAST_ERROR_RATE * len(subset.rows)
        ):
            return frozen
        if not find_spec("timm"):
            frozen.notes = ("Fine-tuning might lower the error further; it needs the torch extra.",)
            return frozen
        try:
            return blend(frozen, {"DINOv2-S, fine-tuned": self._fine_tuned(subset)}, subset, (0.5,))
        except OutOfTime:
            frozen.notes = ("The budget left no time for fine-tuning.",)
            return frozen

    def _fine_tuned(self, subset: Subset) -> Fit:
        workspace = replace(self._workspace, deadline=self._workspace.deadline - _SECONDS_TO_EXPORT)
        workspace.check_time(_SECONDS_TO_EXPORT)
        inputs = extracted_inputs(self.feature_set, self.spec, [self._size])
        method = replace(FINETUNE, size=self._size).suited_to(self.feature_set.dataset)
        return method.learner(inputs, workspace).fit(subset)


def _fit_views(views: list[TurnedView], table: np.ndarray, subset: Subset) -> LinearFit:
    first = views[0].extractor
    head = fit_head(table, subset, blocks=first.blocks)
    graph = partial(mean_graph, views)
    return LinearFit(head, table, first.embedding, graph, first.add_patch_features)


BEST = Best()
