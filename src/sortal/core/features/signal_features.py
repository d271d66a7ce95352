"""Signals' features, from the kernel transform. That is faster than reading a cache would be."""

from dataclasses import dataclass, replace

import numpy as np

from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.recordings.clips import Clips, is_sound
from sortal.core.data.recordings.windowing import Windowing
from sortal.core.data.sources import digest
from sortal.core.errors import UnreadableError
from sortal.core.features.feature_set import ExampleInfo, FeatureSet, require_readable
from sortal.core.features.kernel_transform import has_peaks, kernel_graph
from sortal.core.features.sound_features import sound_info
from sortal.core.model.runtime import open_session, run_feeds
from sortal.core.model.signal_specs import SignalSpec, spec_for_signals
from sortal.core.workers import batches, parallel_map, progress

_EMBEDDING_WIDTH = 256
_SCALING_SIGNALS, SCALING_CLIPS = 2000, 60


@dataclass(frozen=True)
class SignalFeatures:
    feature_set: FeatureSet
    spec: SignalSpec
    graph: bytes
    blocks: tuple[int, ...]
    has_peaks: bool


def signal_info(spec: SignalSpec, example: Example) -> ExampleInfo:
    samples = spec.signal(example).samples
    if is_sound(spec.cutting):
        return sound_info(spec, example, samples)
    return ExampleInfo(digest(samples), {"length": samples.shape[1]}, spec.read_to_show(example)[1])


def scaling_rows(dataset: Dataset, seed: int = 0) -> np.ndarray:
    """In random order. Scales and thresholds use no label, and nothing of a given test part."""
    pool = np.flatnonzero((dataset.parts != dataset.scored_part) | (not dataset.scored_part))
    return np.random.default_rng(seed).permutation(pool)


def readable_signals(spec: SignalSpec, dataset: Dataset) -> FeatureSet:
    """The examples that the spec takes, with no features yet."""
    infos, unreadable = {}, []
    for row, example in enumerate(dataset.examples):
        try:
            infos[row] = signal_info(spec, example)
        except UnreadableError as error:
            unreadable.append((example, str(error)))
    readable = dataset.take(infos)
    found = FeatureSet(readable, list(infos.values()), np.empty(0), slice(0), unreadable)
    return require_readable(found)


def extract_signal_features(
    dataset: Dataset, features: int, seed: int = 0, spec: SignalSpec | None = None
) -> SignalFeatures:
    spec = spec or spec_for_signals(dataset)
    found = readable_signals(spec, dataset)
    readable = found.dataset

    most = SCALING_CLIPS if isinstance(spec.cutting, Clips) else _SCALING_SIGNALS
    sample = [spec.signal(readable.examples[row]) for row in scaling_rows(readable, seed)[:most]]
    signals = [one.samples for one in sample[:200]]
    graph, blocks = kernel_graph(
        signals,
        features,
        seed,
        lambda graph, random: spec.add_features(graph, sample, random),
        centred=isinstance(dataset.cutting, Windowing),
    )

    session = open_session(graph)
    table = np.empty((len(readable), sum(blocks)), dtype=np.float16)

    def transform(rows: list[int]) -> None:
        outputs = run_feeds(session, [spec.read(readable.examples[r]) for r in rows], ["features"])
        table[rows] = [one["features"] for one in outputs]

    chunks = list(batches(range(len(readable)), spec.batch))
    for _ in progress(parallel_map(transform, chunks), "Transforming signals", len(chunks)):
        pass
    start, shares = blocks[:2] if has_peaks(signals) else (0, blocks[0])
    embedding = slice(start, start + shares, max(1, shares // _EMBEDDING_WIDTH))
    feature_set = replace(found, features=table, embedding_columns=embedding)
    return SignalFeatures(feature_set, spec, graph, blocks, has_peaks(signals))
