"""Surveying signals with the kernel transform. It is faster than reading a cache would be."""

from dataclasses import dataclass

import numpy as np

from sortal.data.dataset import Dataset, Example
from sortal.data.sources import digest
from sortal.errors import UnreadableError
from sortal.features.kernels import kernel_graph
from sortal.features.survey import Look, Survey, require_readable
from sortal.model.runtime import open_session, run_feeds
from sortal.model.signal_specs import SignalSpec, spec_for_signals
from sortal.workers import batches, parallel_map, progress

_EMBEDDING_WIDTH = 256
_SCALING_SIGNALS = 2000


@dataclass(frozen=True)
class SignalSurvey:
    survey: Survey
    spec: SignalSpec
    graph: bytes
    blocks: tuple[int, ...]


def look_at_signal(spec: SignalSpec, example: Example) -> Look:
    samples = spec.signal(example).samples
    return Look(digest(samples), {"length": samples.shape[1]}, samples)


def survey_signals(dataset: Dataset, features: int, seed: int = 0) -> SignalSurvey:
    spec = spec_for_signals(dataset)
    looks, unreadable = {}, []
    for row, example in enumerate(dataset.examples):
        try:
            looks[row] = look_at_signal(spec, example)
        except UnreadableError as error:
            unreadable.append((example, str(error)))
    readable = dataset.take(looks)
    require_readable(Survey(readable, list(looks.values()), np.empty(0), slice(0), unreadable))

    # The scales and thresholds use no label, and nothing of a given test part.
    pool = np.flatnonzero((readable.parts != readable.scored_part) | (not readable.scored_part))
    sample = [
        spec.signal(readable.examples[row])
        for row in np.random.default_rng(seed).permutation(pool)[:_SCALING_SIGNALS]
    ]
    contexts = None if sample[0].context is None else np.array([one.context for one in sample])
    graph, blocks = kernel_graph([one.samples for one in sample[:200]], contexts, features, seed)

    session = open_session(graph)
    table = np.empty((len(readable), sum(blocks)), dtype=np.float16)

    def transform(rows: list[int]) -> None:
        outputs = run_feeds(session, [spec.read(readable.examples[r]) for r in rows], ["features"])
        table[rows] = [one["features"] for one in outputs]

    chunks = list(batches(range(len(readable)), spec.batch))
    for _ in progress(parallel_map(transform, chunks), "Transforming signals", len(chunks)):
        pass
    embedding = slice(0, blocks[0], max(1, blocks[0] // _EMBEDDING_WIDTH))
    survey = Survey(readable, list(looks.values()), table, embedding, unreadable)
    return SignalSurvey(survey, spec, graph, blocks)
