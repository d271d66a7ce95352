"""Answers kept on disk as they come, so that a killed bulk prediction resumes."""

import json
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from sortal.core.data.dataset import Example
from sortal.core.data.sources import Signal, ZipMember
from sortal.core.data.tiles import Crop
from sortal.core.files import writing_to
from sortal.core.model.predictions import Answer
from sortal.core.workers import log


def journalled(
    path: Path,
    job: str,
    examples: Iterator[Example],
    answer_all: Callable[[Iterator[Example]], Iterator[Answer]],
) -> Iterator[Answer]:
    """Every example's answer: from the journal as far as it matches this job, then anew."""
    stamps: list[Any] = []

    def stamped(rest: Iterator[Example]) -> Iterator[Example]:
        for example in rest:
            stamps.append(_stamp(example))
            yield example

    with writing_to(path), path.open("a+b") as journal:
        journal.seek(0)
        heading = (json.dumps(job) + "\n").encode()
        kept_bytes = kept = 0
        if journal.readline() == heading:
            kept_bytes = journal.tell()
            for example in examples:
                line = journal.readline()
                start = (json.dumps(_stamp(example)) + "\t").encode()
                if not (line.startswith(start) and line.endswith(b"}\n")):
                    examples = chain([example], examples)
                    break
                kept_bytes, kept = journal.tell(), kept + 1
                yield json.loads(line.removeprefix(start))
        journal.truncate(kept_bytes)
        journal.write(b"" if kept_bytes else heading)
        if kept:
            log.info("Resuming after %s answers.", f"{kept:,}")
        for answer in answer_all(stamped(examples)):
            journal.write(f"{json.dumps(stamps.pop(0))}\t{json.dumps(answer)}\n".encode())
            journal.flush()
            yield answer


def _stamp(example: Example) -> list[Any]:
    """Differs if the input does."""
    source = example.source.whole if isinstance(example.source, Crop) else example.source
    stamp = [example.name, *example.columns.values()]
    if isinstance(source, Path) and source.exists():
        return [*stamp, source.stat().st_size, source.stat().st_mtime_ns]
    if isinstance(source, ZipMember):
        return [*stamp, source.info.CRC]
    return [*stamp, zlib.crc32(source.samples.tobytes())] if isinstance(source, Signal) else stamp
