"""The default for sound and long signals: the spectrogram, the kernels, or a blend of both.

Sound starts from the spectrogram, which is deaf to level, and other signals from the kernels,
which are not. The other one joins only where held-out answers show that it clearly helps.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from sortal.core.data.dataset import Dataset, Kind
from sortal.core.data.recordings.clips import is_sound
from sortal.core.features.kernel_transform import kernel_graph
from sortal.core.features.output_tables import output_table
from sortal.core.features.signal_features import SCALING_CLIPS, SignalFeatures, scaling_rows
from sortal.core.features.sound_features import rate_and_seconds
from sortal.core.methods.base import NO_LICENCE, Fit, Learner, Method, Workspace
from sortal.core.methods.blend import Blend, blend
from sortal.core.methods.kernels import Kernels, KernelsLearner
from sortal.core.methods.spectrogram import SpectrogramLearner, SpectrogramMethod
from sortal.core.scoring.splits import Subset
from sortal.core.settings import setting

_SURENESS = 2
"""In standard deviations of a sign test. So the rival must put right at least four answers."""
_SHARES = (0.25, 0.5, 0.75, 1.0)
_SOUND_KERNEL_FEATURES = 2000
_HEARS_LEVEL = (
    "The raw samples clearly helped, so this model also goes by how loud a sound is. Record with "
    "the same gain as in training, or train with --method spectrogram, which ignores loudness."
)


@dataclass(frozen=True, kw_only=True)
class Auto(Method):
    """The spectrogram, the kernels or a blend, as cross-validation in the training rows picks."""

    kinds: ClassVar[tuple[Kind, ...]] = ("signal",)

    features: int | None = setting(None, "as for kernels; for sound, 2,000", least=84, most=20_000)
    size: int | None = setting(None, "as for spectrogram", least=28)
    penalty: float | None = setting(None, "of the heads; by default cross-validated", least=1e-4)

    def prepare(self, dataset: Dataset, workspace: Workspace) -> "AutoLearner":
        spectrogram = SpectrogramMethod(size=self.size, penalty=self.penalty)
        if is_sound(dataset.cutting):
            first = spectrogram.for_sound(dataset, workspace)
            return AutoLearner(first, "kernels", partial(self._sound_kernels, first), _HEARS_LEVEL)
        kernels = Kernels(features=self.features, penalty=self.penalty).prepare(dataset, workspace)
        rival = partial(spectrogram.for_signals, kernels.feature_set, kernels.spec, workspace)
        return AutoLearner(kernels, "spectrogram", rival)

    def _sound_kernels(self, first: SpectrogramLearner) -> KernelsLearner:
        feature_set, spec = first.feature_set, first.spec
        rate, seconds = rate_and_seconds(spec)
        rows, examples = scaling_rows(feature_set.dataset), feature_set.dataset.examples
        # At one length, as a single short clip would make the kernels visit every step of all.
        signals = [
            np.resize(spec.signal(examples[row]).samples, (1, round(rate * seconds)))
            for row in rows[:SCALING_CLIPS]
        ]
        graph, blocks = kernel_graph(signals, self.features or _SOUND_KERNEL_FEATURES, seed=0)
        shape = (sum(blocks),)
        table = output_table(feature_set, spec, graph, shape, np.float16, "Kernels", keep=True)
        own = replace(feature_set, features=table, embedding_columns=slice(0, *shape))
        return KernelsLearner(
            SignalFeatures(own, spec, graph, blocks, len(blocks) > 1), self.penalty
        )


class AutoLearner(Learner):
    def __init__(
        self, first: Learner, name: str, rival: Callable[[], Learner], *notes: str
    ) -> None:
        """`rival` is called only if `first` leaves room to gain. `notes` hold if it joins."""
        self.feature_set, self.spec = first.feature_set, first.spec
        self.backbone, self.licence = first.backbone, first.licence
        self._first, self._name, self._make_rival, self._notes = first, name, rival, notes

    @cached_property
    def _rival(self) -> Learner:
        return self._make_rival()

    def fit(self, subset: Subset) -> Fit:
        first = self._first.fit(subset)
        alone = Blend([(first, 1.0)], first.choices)
        wrong = alone.held_out_wrong(subset)
        if wrong.sum() < _SURENESS**2:
            return first
        rival = self._rival.fit(subset)
        both = blend(alone, {self._name: rival}, subset, _SHARES)
        still = both.held_out_wrong(subset)
        if wrong.sum() - still.sum() < _SURENESS * max(1, (wrong != still).sum()) ** 0.5:
            first.choices[self._name] = "tried; no clear gain"
            first.notes = (*first.notes, *rival.notes)
            return first
        both.notes = (*first.notes, *rival.notes, *self._notes)
        both.backbone = f"{self.backbone}, blended with {self._rival.backbone}"
        both.licence = self._rival.licence if self.licence == NO_LICENCE else self.licence
        return both


AUTO = Auto()
