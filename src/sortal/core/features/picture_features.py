"""Pictures' features: each picture is decoded once, on all cores, and the result is cached."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import PIL

from sortal.core.cluster import spread
from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.depth import Levels, Span, fit_levels
from sortal.core.data.pictures import decode_picture, picture_content, picture_header
from sortal.core.data.samples import Decoding
from sortal.core.data.sources import Content, digest
from sortal.core.errors import UnreadableError, count, some
from sortal.core.features.cache import Cache
from sortal.core.features.extractor import Extractor
from sortal.core.features.feature_set import ExampleInfo, FeatureSet, require_readable
from sortal.core.features.previews import describe
from sortal.core.model.specs import PictureSpec
from sortal.core.workers import log, parallel_map, progress

_RECORD_VERSION = 2
"""Raise it when decoding, facts or previews change."""


def typical_side(dataset: Dataset) -> float:
    """The median longer side, from the headers of a few pictures."""
    sides = []
    for example in dataset.examples[:: max(1, len(dataset) // 15)]:
        with suppress(UnreadableError):
            sides.append(max(picture_header(picture_content(example))[0]))
    return float(np.median(sides)) if sides else np.inf


def new_decoding(bands: Sequence[int] = ()) -> Decoding:
    """How a new model reads pictures, until its scale is known."""
    return Decoding(bands=bands, srgb=True, fixed_scale=True)


def fit_decoding(examples: Sequence[Example], bands: Sequence[int] = ()) -> Decoding:
    """The decoding for these pictures, found without features or the cache."""

    def span(example: Example) -> Span | UnreadableError | None:
        try:
            return decode_picture(picture_content(example), 1, new_decoding(bands)).span
        except UnreadableError as error:
            return error.with_traceback(None)

    spans = list(parallel_map(span, examples))
    deep = {row: seen for row, seen in enumerate(spans) if isinstance(seen, Span)}
    labels = [examples[row].labels for row in deep]
    return replace(
        new_decoding(bands), levels=fit_levels([*deep.values()], labels, spans.count(None))
    )


def extract_picture_features(
    dataset: Dataset, extractor: Extractor
) -> tuple[FeatureSet, PictureSpec]:
    """The features, and the input spec that reads pictures as it did."""
    features = np.empty((len(dataset), sum(extractor.blocks)), dtype=np.float16)
    outcomes: dict[int, ExampleInfo | UnreadableError | Span] = {}

    with Cache("features") as cache:

        def visit(rows: list[int], spec: PictureSpec, *, has_scale: bool) -> None:
            examples = (dataset.examples[row] for row in rows)
            found = spread(partial(_extract, extractor, spec, has_scale, cache), examples)
            for row, seen in zip(rows, progress(found, "Reading pictures", len(rows)), strict=True):
                if isinstance(seen, Span | UnreadableError):
                    outcomes[row] = seen
                else:
                    outcomes[row], features[row] = seen

        spec = extractor.spec.with_decoding(new_decoding(dataset.bands))
        visit(list(range(len(dataset))), spec, has_scale=False)
        # Deep pictures share one scale, which is known only once all have been seen.
        deep = {row: seen for row, seen in outcomes.items() if isinstance(seen, Span)}
        ordinary = [row for row, seen in outcomes.items() if isinstance(seen, ExampleInfo)]
        spec = replace(spec, levels=_training_levels(dataset, deep, ordinary))
        visit(list(deep), spec, has_scale=True)

    infos = {row: seen for row, seen in outcomes.items() if isinstance(seen, ExampleInfo)}
    unreadable = [
        (dataset.examples[r], str(seen)) for r, seen in outcomes.items() if r not in infos
    ]
    if off_scale := [dataset.names[row] for row in infos if infos[row].facts.get("off_scale")]:
        log.warning(
            "The scale that suits the training pictures does not hold %s: %s.",
            count(len(off_scale), "picture"),
            some(off_scale, 3),
        )
    for place, row in enumerate(infos):  # Closes the gaps without a second table.
        features[place] = features[row]
    readable = dataset.take(infos), list(infos.values()), features[: len(infos)]
    return require_readable(FeatureSet(*readable, extractor.embedding, unreadable)), spec


def _training_levels(dataset: Dataset, deep: dict[int, Span], ordinary: list[int]) -> Levels:
    """The part that is set aside for scoring meets the scale as new pictures would."""
    held_out = {"test", dataset.scored_part} - {""}
    if held_out.issuperset(dataset.parts):
        held_out = set()
    rows = [row for row in deep if dataset.parts[row] not in held_out]
    return fit_levels(
        [deep[row] for row in rows],
        [dataset.examples[row].labels for row in rows],
        sum(dataset.parts[row] not in held_out for row in ordinary),
    )


def _extract(
    extractor: Extractor, spec: PictureSpec, has_scale: bool, cache: Cache, example: Example
) -> tuple[ExampleInfo, np.ndarray] | Span | UnreadableError:
    """Its info and features; or, for a deep picture before the scale is known, its span."""
    try:
        return _extract_content(extractor, spec, has_scale, cache, picture_content(example))
    except UnreadableError as error:
        return error.with_traceback(None)


def _extract_content(
    extractor: Extractor, spec: PictureSpec, has_scale: bool, cache: Cache, content: Content
) -> tuple[ExampleInfo, np.ndarray] | Span:
    identity = digest(content)
    # Pixels in memory have a meaning that their digest leaves out.
    meaning = getattr(content, "meaning", None), getattr(content, "info", {}).get("icc_profile")
    reading = repr((_RECORD_VERSION, PIL.__version__, spec, has_scale, meaning)).encode()
    key = hashlib.sha256(identity + reading + extractor.fingerprint).digest()
    record = cache.get(key)
    if record is None:
        picture = spec.decode(content)
        if picture.span and not has_scale:
            record = json.dumps(picture.span).encode()
        else:
            facts, preview = describe(picture)
            if picture.is_off_scale:
                facts["off_scale"] = True
            vector = extractor(spec.feeds(picture))
            record = json.dumps(facts).encode() + b"\n" + vector.tobytes() + preview
        cache.put(key, record)

    text, _, rest = record.partition(b"\n")
    facts = json.loads(text)
    if not rest:
        return Span(*facts)
    features = np.frombuffer(rest, np.float16, sum(extractor.blocks))
    return ExampleInfo(identity, facts, rest[features.nbytes :]), features
