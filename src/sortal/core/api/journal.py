"""Answers kept on disk as they come, so that a killed bulk prediction resumes."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path
from typing import Any

from sortal.core.data.dataset import Example
from sortal.core.data.sources import Signal, ZipMember
from sortal.core.data.tiles import Crop
from sortal.core.files import Kind, require_replaceable, starts_like, writing_to
from sortal.core.model.model import Model
from sortal.core.model.predictions import Answered, Prediction, Stream
from sortal.core.workers import log

JOURNAL = Kind("a record of unfinished answers", starts_like(rb'\["\{\\"format_version\\": '))


@dataclass(frozen=True)
class Journal:
    path: Path
    model: Model
    likeliest: int
    """How many classes' probabilities are kept."""

    def answers(self, examples: Iterator[Example]) -> Stream:
        """From the journal as far as it matches this job, then anew."""
        require_replaceable(self.path, JOURNAL)
        with writing_to(self.path), self.path.open("a+b") as journal:
            journal.seek(0)
            heading = (json.dumps([self.model.card.to_json(), self.likeliest]) + "\n").encode()
            kept_bytes = kept = 0
            if journal.readline() == heading:
                kept_bytes = journal.tell()
                for example in examples:
                    line, start = journal.readline(), f"{json.dumps(_stamp(example))}\t".encode()
                    if not (line.startswith(start) and line.endswith(b"}\n")):
                        examples = chain([example], examples)
                        break
                    kept_bytes, kept = journal.tell(), kept + 1
                    stored = json.loads(line.removeprefix(start))
                    yield Answered(example, Prediction(**stored | {"labels": (*stored["labels"],)}))
            journal.truncate(kept_bytes)
            journal.write(b"" if kept_bytes else heading)
            if kept:
                log.info("Resuming after %s answers.", f"{kept:,}")
            for one in self.model.answers(examples):
                journal.write(
                    f"{json.dumps(_stamp(one.example))}\t{self._text(one.prediction)}\n".encode()
                )
                journal.flush()
                yield one

    def _text(self, prediction: Prediction) -> str:
        stored = {field.name: getattr(prediction, field.name) for field in fields(prediction)}
        del stored["map"]
        if self.likeliest < len(prediction.probabilities):
            stored["probabilities"] = dict(prediction.top(self.likeliest))
        return json.dumps(stored)


def _stamp(example: Example) -> list[Any]:
    """Differs if the input does."""
    source = example.source.whole if isinstance(example.source, Crop) else example.source
    stamp = [example.name, *example.place.columns().values()]
    if isinstance(source, Path) and source.exists():
        return [*stamp, source.stat().st_size, source.stat().st_mtime_ns]
    if isinstance(source, ZipMember):
        return [*stamp, source.info.CRC]
    return [*stamp, zlib.crc32(source.samples.tobytes())] if isinstance(source, Signal) else stamp
