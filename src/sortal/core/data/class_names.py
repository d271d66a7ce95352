"""Names for classes that a list gives as numbers."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from sortal.core.data.dataset import Dataset
from sortal.core.data.labels import respell
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.sources import read_bytes
from sortal.core.data.tables import decode_text
from sortal.core.errors import SortalError

_NAMES_CLASSES = re.compile(r"class|label|categor|synset|wnids|names$", re.IGNORECASE)
_NUMBERED = re.compile(r"(\d+)[\s,:]+(\S.*)")
_NUMBERED_AFTER = re.compile(r"(\S.*?)[\s,:]+(\d+)")


def with_class_names(reading: Reading, texts: list[FileEntry]) -> Reading:
    """From a file such as classes.txt among `texts`, or else from the files' folders or names."""
    numbers = reading.dataset.classes
    if not numbers or not all(map(str.isdecimal, numbers)):
        return reading
    for entry in texts:
        is_free = entry.name not in reading.used and _NAMES_CLASSES.search(entry.parts[-1])
        if is_free and (names := _listed_names(entry, numbers)):
            used = {**reading.used, entry.name: "class names"}
            return replace(reading, dataset=respell(reading.dataset, names), used=used)
    for names in _implied_names(reading.dataset):
        return replace(reading, dataset=respell(reading.dataset, names))
    return reading


def _listed_names(entry: FileEntry, numbers: list[str]) -> dict[str, str]:
    try:
        text = decode_text(read_bytes(entry.source), entry.name)
    except SortalError:
        return {}
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    given = sorted(map(int, numbers))
    before, after = (list(map(form.fullmatch, lines)) for form in (_NUMBERED, _NUMBERED_AFTER))
    if all(before):
        names = {int(found[1]): found[2] for found in before if found}
    elif all(after):
        names = {int(found[2]): found[1] for found in after if found}
    elif given[0] == 0 or given[-1] == len(lines):  # Else it is unclear where counting starts.
        names = dict(enumerate(lines, min(given[0], 1)))
    else:
        return {}
    # Some makers count their names from 1 and their labels from 0.
    shift = int(given[0] == 0 and sorted(names) == [number + 1 for number in given])
    spelling = {number: names.get(int(number) + shift, "") for number in numbers}
    return spelling if len(set(spelling.values()) - {""}) == len(numbers) else {}


def _implied_names(dataset: Dataset) -> Iterator[dict[str, str]]:
    """Where each number goes with one folder, or with one start of the files' names."""
    labelled = [(one.labels[0], PurePosixPath(one.name)) for one in dataset.examples if one.labels]
    for pairs in (
        {(number, path.parent.name) for number, path in labelled},
        {(number, re.sub(r"[\W_]*\d+$", "", path.stem)) for number, path in labelled},
    ):
        names = {name for _, name in pairs} - {""}
        if len(labelled) > len(pairs) == len(names) == len(dataset.classes) > 1:
            yield dict(pairs)
