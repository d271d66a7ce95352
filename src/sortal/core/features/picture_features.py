"""Pictures' features: each picture is decoded once, on all cores, and the result is cached."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import PIL

from sortal.core.cluster import spread
from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.depth import Levels, widest_levels
from sortal.core.data.pictures import picture_content, picture_header
from sortal.core.data.sources import Content, digest
from sortal.core.errors import UnreadableError
from sortal.core.features.cache import Cache
from sortal.core.features.extractor import Extractor
from sortal.core.features.feature_set import ExampleInfo, FeatureSet, require_readable
from sortal.core.features.previews import describe
from sortal.core.model.specs import PictureSpec
from sortal.core.workers import progress

_RECORD_VERSION = 1
"""Raise it when decoding, facts or previews change."""


def typical_side(dataset: Dataset) -> float:
    """The median longer side, from the headers of a few pictures."""
    sides = []
    for example in dataset.examples[:: max(1, len(dataset) // 15)]:
        with suppress(UnreadableError):
            sides.append(max(picture_header(picture_content(example))[0]))
    return float(np.median(sides)) if sides else np.inf


def extract_picture_features(
    dataset: Dataset, extractor: Extractor
) -> tuple[FeatureSet, PictureSpec]:
    """The features, and the input spec that reads pictures as it did."""
    features = np.empty((len(dataset), sum(extractor.blocks)), dtype=np.float16)
    outcomes: dict[int, ExampleInfo | UnreadableError | Levels] = {}

    with Cache("features") as cache:

        def visit(rows: list[int], spec: PictureSpec) -> None:
            examples = (dataset.examples[row] for row in rows)
            found = spread(partial(_extract, extractor, spec, cache), examples)
            for row, seen in zip(rows, progress(found, "Reading pictures", len(rows)), strict=True):
                if isinstance(seen, tuple):
                    outcomes[row], features[row] = seen
                else:
                    outcomes[row] = seen

        visit(list(range(len(dataset))), extractor.spec)
        # Deep pictures share one scale, which is known only once all have been seen.
        deep = {row: seen for row, seen in outcomes.items() if isinstance(seen, dict)}
        spec = replace(extractor.spec, levels=widest_levels(deep.values()))
        visit(list(deep), spec)

    infos = {row: seen for row, seen in outcomes.items() if isinstance(seen, ExampleInfo)}
    unreadable = [
        (dataset.examples[r], str(seen)) for r, seen in outcomes.items() if r not in infos
    ]
    for place, row in enumerate(infos):  # Closes the gaps without a second table.
        features[place] = features[row]
    readable = dataset.take(infos), list(infos.values()), features[: len(infos)]
    return require_readable(FeatureSet(*readable, extractor.embedding, unreadable)), spec


def _extract(
    extractor: Extractor, spec: PictureSpec, cache: Cache, example: Example
) -> tuple[ExampleInfo, np.ndarray] | Levels | UnreadableError:
    """Its info and features; or, for a deep picture before the scale is known, its own levels."""
    try:
        return _extract_content(extractor, spec, cache, picture_content(example))
    except UnreadableError as error:
        return error.with_traceback(None)


def _extract_content(
    extractor: Extractor, spec: PictureSpec, cache: Cache, content: Content
) -> tuple[ExampleInfo, np.ndarray] | Levels:
    identity = digest(content)
    reading = repr((_RECORD_VERSION, PIL.__version__, spec)).encode()
    key = hashlib.sha256(identity + reading + extractor.fingerprint).digest()
    record = cache.get(key)
    if record is None:
        picture = spec.decode(content)
        if picture.levels and not spec.levels:
            record = json.dumps({"levels": picture.levels}).encode()
        else:
            facts, preview = describe(picture)
            vector = extractor(spec.feeds(picture))
            record = json.dumps(facts).encode() + b"\n" + vector.tobytes() + preview
        cache.put(key, record)

    text, _, rest = record.partition(b"\n")
    facts = json.loads(text)
    if not rest:
        return dict(facts["levels"])
    features = np.frombuffer(rest, np.float16, sum(extractor.blocks))
    return ExampleInfo(identity, facts, rest[features.nbytes :]), features
