"""Sounds' features. Each clip is decoded once and not kept, and the result is cached."""

import hashlib
import json

import numpy as np
import onnxruntime

from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.recordings.clips import Clips, is_sound
from sortal.core.data.recordings.sound import SoundRecording
from sortal.core.data.sources import digest, read_bytes
from sortal.core.errors import UnreadableError
from sortal.core.features.cache import Cache
from sortal.core.features.feature_set import ExampleInfo, FeatureSet, require_readable
from sortal.core.features.spectrogram_features import SpectrogramGraph
from sortal.core.model.runtime import open_session
from sortal.core.model.signal_specs import SignalSpec
from sortal.core.model.sound_pictures import sound_picture
from sortal.core.workers import parallel_map, progress

PREVIEW_BANDS, _PREVIEW_FRAMES = 48, 96
_LEAST_HOP_SECONDS = 0.008
_RECORD_VERSION = 1
"""Raise it when decoding, facts or previews change."""


def rate_and_seconds(spec: SignalSpec) -> tuple[float, float]:
    """Of a usual clip or window."""
    cutting = spec.cutting
    assert is_sound(cutting) and cutting.rate
    return cutting.rate, cutting.usual if isinstance(cutting, Clips) else cutting.window


def sound_info(spec: SignalSpec, example: Example, samples: np.ndarray) -> ExampleInfo:
    """The preview is a small spectrogram, at one time scale for all of a model's examples."""
    rate, seconds = rate_and_seconds(spec)
    hop = max(1, round(rate * min(max(seconds / _PREVIEW_FRAMES, _LEAST_HOP_SECONDS), seconds / 8)))
    preview = sound_picture(samples[0, : 3 * _PREVIEW_FRAMES * hop], rate, hop, PREVIEW_BANDS)
    stored = example.source.facts if isinstance(example.source, SoundRecording) else {}
    return ExampleInfo(digest(samples), {"length": samples.shape[1], **stored}, preview)


def extract_sound_features(
    dataset: Dataset, spec: SignalSpec, graph: SpectrogramGraph
) -> FeatureSet:
    session = open_session(graph.serialized)
    table = np.empty((len(dataset), sum(graph.blocks)), np.float16)
    reading = repr((_RECORD_VERSION, spec.cutting, onnxruntime.__version__)).encode()
    recipe = hashlib.sha256(graph.serialized).digest() + reading

    def record_of(example: Example) -> bytes:
        source = example.source
        content = (
            read_bytes(source.source)
            if isinstance(source, SoundRecording)
            else spec.signal(example).samples
        )
        if (record := cache.get(key := hashlib.sha256(digest(content) + recipe).digest())) is None:
            samples = spec.signal(example).samples
            info = sound_info(spec, example, samples)
            vector = session.run(None, {"signal": samples[None]})[0].astype(np.float16)
            head = json.dumps([info.digest.hex(), info.facts]).encode()
            cache.put(key, record := head + b"\n" + vector.tobytes() + info.preview.tobytes())
        return record

    def visit(row: int) -> ExampleInfo | str:
        try:
            head, _, rest = record_of(dataset.examples[row]).partition(b"\n")
        except UnreadableError as error:
            return str(error)
        identity, facts = json.loads(head)
        table[row] = np.frombuffer(rest, np.float16, table.shape[1])
        preview = np.frombuffer(rest[table[row].nbytes :], np.uint8).reshape(PREVIEW_BANDS, -1)
        return ExampleInfo(bytes.fromhex(identity), facts, preview)

    with Cache("features") as cache:
        visits = list(
            progress(parallel_map(visit, range(len(table))), "Reading sounds", len(table))
        )
    infos = {row: seen for row, seen in enumerate(visits) if isinstance(seen, ExampleInfo)}
    unreadable = [
        (dataset.examples[r], why) for r, why in enumerate(visits) if isinstance(why, str)
    ]
    features = table[list(infos)] if unreadable else table
    return require_readable(
        FeatureSet(dataset.take(infos), [*infos.values()], features, graph.embedding, unreadable)
    )
