"""A record may be stored in many files: segments with headers of their own, and signal files."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from sortal.core.data.dataset import Example
from sortal.core.data.layouts import Reading
from sortal.core.data.sources import ZipMember
from sortal.domains.ecg.headers import HEADER_SUFFIX, outline_of


def whole_records(reading: Reading) -> Reading:
    """A segment is part of its record. Where only segments are labelled, they are one group."""
    dataset, used = reading.dataset, dict(reading.used)
    outline = cache(outline_of)

    @cache
    def owners(folder: Path) -> dict[str, Path]:
        headers = sorted(folder.glob(f"*{HEADER_SUFFIX}"))
        return {name: path for path in headers for name in outline(path).segments}

    def owner(one: Example) -> Path | None:
        source = one.source
        return owners(source.parent).get(source.stem) if isinstance(source, Path) else None

    labels = {one.source: one.labels for one in dataset.examples if isinstance(one.source, Path)}
    examples, groups = [], dataset.group_columns
    for one in dataset.examples:
        folder, whole = posixpath.dirname(one.name), owner(one)
        if whole in labels and one.labels in ((), labels[whole]):
            continue
        if whole is not None and "record" not in dataset.group_columns:
            one = replace(
                one, columns={**one.columns, "record": posixpath.join(folder, whole.stem)}
            )
            groups = (*dataset.group_columns, "record")
        examples.append(one)
        if isinstance(one.source, Path | ZipMember):
            own = outline(one.source)
            files = [*own.signal_files, *(name + HEADER_SUFFIX for name in own.segments)]
            for name in own.segments if isinstance(one.source, Path) else ():
                files += outline(Path(str(one.source)).parent / (name + HEADER_SUFFIX)).signal_files
            used |= {posixpath.join(folder, name): "part of a record" for name in files}
    dataset = replace(dataset, examples=examples, group_columns=groups)
    return replace(reading, dataset=dataset, used=used)


def without_segments(examples: Iterable[Example]) -> Iterator[Example]:
    """Leave out the headers that are segments of another one among them."""
    examples = list(examples)
    headers = [one.source for one in examples if isinstance(one.source, Path)]
    segments = {
        path.parent / (name + HEADER_SUFFIX)
        for path in headers
        if path.suffix == HEADER_SUFFIX
        for name in outline_of(path).segments
    }
    return (
        one for one in examples if not isinstance(one.source, Path) or one.source not in segments
    )
