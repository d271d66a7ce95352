"""Methods for sound and long signals: a spectrogram in front of the picture backbone."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sortal.core.data.dataset import Dataset, Kind
from sortal.core.data.recordings.clips import is_sound
from sortal.core.data.recordings.windowing import Windowing
from sortal.core.data.sources import Signal
from sortal.core.features.dinov2 import SMALL, ModelConfig, dinov2
from sortal.core.features.extractor import Extractor
from sortal.core.features.feature_set import FeatureSet
from sortal.core.features.output_tables import output_table
from sortal.core.features.signal_features import extract_signal_features, scaling_rows
from sortal.core.features.sound_features import extract_sound_features, rate_and_seconds
from sortal.core.features.spectrogram import Spectrogram
from sortal.core.features.spectrogram_features import SpectrogramGraph, spectrogram_graph
from sortal.core.features.weights import MissingWeights
from sortal.core.methods.base import NO_LICENCE, Learner, Method, Workspace
from sortal.core.methods.head import fit_head
from sortal.core.methods.linear import LinearFit
from sortal.core.model.signal_specs import SignalSpec, spec_for_signals
from sortal.core.scoring.splits import Subset
from sortal.core.settings import setting

_USUAL_SIZE, _SMALL_SIZE = 168, 112
_SHORT_SECONDS, _SHORT_STEPS = 1.5, 8000
_LEAST_STEPS = 1000
_SOUND_BANDS, _SIGNAL_BANDS = 24, 64
"""Of the texture. A machine's faults differ in finer pitch than sounds do."""
_AUDIT_KERNEL_FEATURES = 840


def suits_spectrogram(dataset: Dataset) -> bool:
    """Sound and long signals do, but not what a domain cuts in its own way."""
    if is_sound(dataset.cutting):
        return True
    lengths = [
        one.source.samples.shape[1] for one in dataset.examples if isinstance(one.source, Signal)
    ]
    is_plain = dataset.cutting is None or isinstance(dataset.cutting, Windowing)
    return is_plain and bool(lengths) and bool(np.median(lengths) >= _LEAST_STEPS)


@dataclass(frozen=True, kw_only=True)
class SpectrogramMethod(Method):
    """DINOv2-S features and statistics of a spectrogram, into ridge regression."""

    kinds: ClassVar[tuple[Kind, ...]] = ("signal",)

    size: int | None = setting(
        None, f"pixels a side; by default {_USUAL_SIZE}, or {_SMALL_SIZE} if short", least=28
    )
    penalty: float | None = setting(None, "of the head; by default cross-validated", least=1e-4)
    pretrained: bool = setting(True, "without the backbone, the model is small and fast")
    variant: ModelConfig = SMALL

    def prepare(self, dataset: Dataset, workspace: Workspace) -> "SpectrogramLearner":
        if is_sound(dataset.cutting):
            return self.for_sound(dataset, workspace)
        extracted = extract_signal_features(dataset, _AUDIT_KERNEL_FEATURES)
        return self.for_signals(extracted.feature_set, extracted.spec, workspace)

    def for_sound(self, dataset: Dataset, workspace: Workspace) -> "SpectrogramLearner":
        spec = spec_for_signals(dataset)
        rate, seconds = rate_and_seconds(spec)
        backbone, notes = self._backbone(seconds < _SHORT_SECONDS, workspace)
        spectrogram = Spectrogram.for_sound(rate, round(rate * seconds))
        graph = spectrogram_graph(spectrogram, _SOUND_BANDS, backbone)
        feature_set = extract_sound_features(dataset, spec, graph)
        return SpectrogramLearner(
            feature_set, spec, graph, feature_set.features, backbone, notes, self.penalty
        )

    def for_signals(
        self, feature_set: FeatureSet, spec: SignalSpec, workspace: Workspace
    ) -> "SpectrogramLearner":
        dataset = feature_set.dataset
        signals = [spec.signal(dataset.examples[r]).samples for r in scaling_rows(dataset)[:200]]
        steps = int(np.median([one.shape[1] for one in signals]))
        deviations = np.mean([one.std(axis=1, dtype=np.float64) for one in signals], axis=0)
        # Powers of two stay the same when a few signals are added, and so does the cache.
        scales = 2 ** -np.log2(np.where(deviations > 1e-30, deviations, 1)).round()
        backbone, notes = self._backbone(steps < _SHORT_STEPS, workspace)
        spectrogram = Spectrogram.for_signals(scales.tolist(), steps)
        graph = spectrogram_graph(spectrogram, _SIGNAL_BANDS, backbone)
        shape = (sum(graph.blocks),)
        table = output_table(
            feature_set, spec, graph.serialized, shape, np.float16, "Spectrograms", keep=True
        )
        return SpectrogramLearner(feature_set, spec, graph, table, backbone, notes, self.penalty)

    def _backbone(self, is_short: bool, workspace: Workspace) -> tuple[Extractor | None, list[str]]:
        size = self.size or (_SMALL_SIZE if is_short else _USUAL_SIZE)
        try:
            return dinov2(size, workspace.weights, self.variant) if self.pretrained else None, []
        except MissingWeights as error:
            return None, [f"Trained without the pretrained network, which usually helps. {error}"]


class SpectrogramLearner(Learner):
    spec: SignalSpec

    def __init__(
        self,
        feature_set: FeatureSet,
        spec: SignalSpec,
        graph: SpectrogramGraph,
        table: np.ndarray,
        backbone: Extractor | None,
        notes: list[str],
        penalty: float | None,
    ) -> None:
        self.feature_set, self.spec = feature_set, spec
        self.backbone = (
            f"{backbone.name} on a spectrogram" if backbone else "spectrogram statistics"
        )
        self.licence = backbone.licence if backbone else NO_LICENCE
        self._graph, self._table, self._notes, self._penalty = graph, table, tuple(notes), penalty

    def fit(self, subset: Subset) -> LinearFit:
        graph = self._graph
        head = fit_head(self._table, subset, blocks=graph.blocks, penalty=self._penalty)
        # No evidence: the backbone spreads it over silence too, so `explain` hides parts instead.
        fit = LinearFit(head, self._table, graph.embedding, lambda: graph.serialized, None)
        fit.notes = self._notes
        return fit


SPECTROGRAM = SpectrogramMethod()
