"""Surveying pictures: each is decoded once, on all cores, and the result is cached."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import PIL

from sortal.cluster import spread
from sortal.data.dataset import Dataset, Example
from sortal.data.depth import Levels, widest_levels
from sortal.data.pictures import picture_content, picture_header
from sortal.data.sources import Content, digest
from sortal.errors import UnreadableError
from sortal.features.cache import Cache
from sortal.features.extractor import Extractor
from sortal.features.previews import describe
from sortal.features.survey import Look, Survey, require_readable
from sortal.model.specs import PictureSpec
from sortal.workers import progress

_RECORD_VERSION = 1
"""Raise it when decoding, facts or previews change."""


def typical_side(dataset: Dataset) -> float:
    """The median longer side, from the headers of a few pictures."""
    sides = []
    for example in dataset.examples[:: max(1, len(dataset) // 15)]:
        with suppress(UnreadableError):
            sides.append(max(picture_header(picture_content(example))[0]))
    return float(np.median(sides)) if sides else np.inf


def survey_pictures(dataset: Dataset, extractor: Extractor) -> tuple[Survey, PictureSpec]:
    """The survey, and the input spec that reads pictures as it did."""
    features = np.empty((len(dataset), sum(extractor.blocks)), dtype=np.float16)
    outcomes: dict[int, Look | UnreadableError | Levels] = {}

    with Cache("features") as cache:

        def visit(rows: list[int], spec: PictureSpec) -> None:
            examples = (dataset.examples[row] for row in rows)
            found = spread(partial(_look, extractor, spec, cache), examples)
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

    looks = {row: seen for row, seen in outcomes.items() if isinstance(seen, Look)}
    unreadable = [
        (dataset.examples[r], str(seen)) for r, seen in outcomes.items() if r not in looks
    ]
    for place, row in enumerate(looks):  # Closes the gaps without a second table.
        features[place] = features[row]
    readable = dataset.take(looks), list(looks.values()), features[: len(looks)]
    return require_readable(Survey(*readable, extractor.embedding, unreadable)), spec


def _look(
    extractor: Extractor, spec: PictureSpec, cache: Cache, example: Example
) -> tuple[Look, np.ndarray] | Levels | UnreadableError:
    """Its look and features; or, for a deep picture before the scale is known, its own levels."""
    try:
        return _look_at_content(extractor, spec, cache, picture_content(example))
    except UnreadableError as error:
        return error.with_traceback(None)


def _look_at_content(
    extractor: Extractor, spec: PictureSpec, cache: Cache, content: Content
) -> tuple[Look, np.ndarray] | Levels:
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
    return Look(identity, facts, rest[features.nbytes :]), features
