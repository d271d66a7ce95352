"""Names for classes that a list or a table gives as numbers."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from sortal.core.data.columns import LABEL_NAMES
from sortal.core.data.dataset import Dataset
from sortal.core.data.labels import plain_word, respell
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.numbers import is_number
from sortal.core.data.sources import read_bytes
from sortal.core.data.tables import decode_text, rows_of
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError

_SUFFIXES = (".txt", ".lst", ".list", ".names", ".json", ".csv")
_NAMES_CLASSES = re.compile(r"class|label|categor|synset|wnids|names($|\.)|to_name", re.IGNORECASE)
_RENAMED = "The classes' numbers are replaced by their names"
_NUMBERED = re.compile(r"(\d+)[\s,:]+(\S.*)")
_NUMBERED_AFTER = re.compile(r"(\S.*?)[\s,:]+(\d+)")


def with_class_names(reading: Reading, tree: Tree) -> Reading:
    """From a file such as classes.txt, or else from the files' folders or names."""
    reading = with_stated_names(reading, tree)
    if _are_numbered(reading.dataset):
        for names in _implied_names(reading.dataset):
            return replace(reading, dataset=respell(reading.dataset, names))
    return reading


def with_stated_names(reading: Reading, tree: Tree) -> Reading:
    """From a column of names beside the numbers, or from a file such as classes.txt."""
    dataset, used = reading.dataset, dict(reading.used)
    if not _are_numbered(dataset):
        return reading
    source, names = _column_of_names(dataset)
    if not names:
        files = [entry for entry in naming_files(tree) if entry.name not in used]
        source, names = listed_names(files, dataset.classes)
        used[source] = "class names"
    if not names:
        return reading
    note = f"{_RENAMED}, from {source}."
    dataset = replace(respell(dataset, names), class_numbers=names, notes=(*dataset.notes, note))
    return replace(reading, dataset=dataset, used=used)


def as_known_to(dataset: Dataset, classes: Collection[str]) -> Dataset:
    """With numbers for names again, if that is how a model knows these classes."""
    numbers = {name: number for number, name in dataset.class_numbers.items()}
    if not numbers or not numbers.keys().isdisjoint(classes):
        return dataset
    notes = tuple(note for note in dataset.notes if not note.startswith(_RENAMED))
    return replace(respell(dataset, numbers), class_numbers={}, notes=notes)


def naming_files(tree: Tree) -> list[FileEntry]:
    """Those that are called as lists of classes are; for a given file, those beside it."""
    if tree.given:
        paths = sorted(path for path in tree.path.parent.iterdir() if path.suffix in _SUFFIXES)
        entries = [FileEntry((path.name,), path) for path in paths]
    else:
        entries = tree.indexes(*_SUFFIXES)
    return [entry for entry in entries if _NAMES_CLASSES.search(entry.parts[-1])]


def listed_names(
    files: list[FileEntry], numbers: list[str], first: int | None = None
) -> tuple[str, dict[str, str]]:
    """The first file that names all these classes, and the names. Lines count from `first`."""
    for entry in files:
        if names := _names_in(entry, numbers, first):
            return entry.name, names
    return "", {}


def _are_numbered(dataset: Dataset) -> bool:
    return bool(dataset.classes) and all(map(str.isdecimal, dataset.classes))


def _column_of_names(dataset: Dataset) -> tuple[str, dict[str, str]]:
    """It must be headed as labels are: a site or a camera may go with the class just as well."""
    for column in dict.fromkeys(name for use in dataset.tables for name in use.columns("kept")):
        if plain_word(column).removesuffix("name") not in (*LABEL_NAMES, "scientific", "common"):
            continue
        told = (one for one in dataset.examples if one.labels and one.columns.get(column))
        pairs = {(one.labels, one.columns[column]) for one in told}
        names = {labels[0]: name for labels, name in pairs if not (labels[1:] or is_number(name))}
        if len(pairs) == len(set(names.values())) == len(dataset.classes):
            return f"column {column!r}", names
    return "", {}


def _lines(entry: FileEntry) -> list[str]:
    """JSON and tables come as lines of a number and a name, too."""
    try:
        text = decode_text(read_bytes(entry.source), entry.name)
        if entry.suffix == ".json":
            content = json.loads(text)
            pairs = content.items() if isinstance(content, dict) else enumerate(content)
            return [f"{a} {b}" for a, b in pairs if isinstance(b, str | int)]
        if entry.suffix == ".csv":
            rows = [cells for _, cells in rows_of(entry.source, entry.name)]
            return [",".join(row) for row in rows if len(row) == 2 and any(map(str.isdecimal, row))]
    except (SortalError, ValueError, TypeError, RecursionError):
        return []
    return [line.strip() for line in text.splitlines() if line.strip()]


def _names_in(entry: FileEntry, numbers: list[str], first: int | None) -> dict[str, str]:
    lines = _lines(entry)
    given = sorted(map(int, numbers))
    before, after = (list(map(form.fullmatch, lines)) for form in (_NUMBERED, _NUMBERED_AFTER))
    if all(before):
        names = {int(found[1]): found[2] for found in before if found}
    elif all(after):
        names = {int(found[2]): found[1] for found in after if found}
    elif first is not None:
        names = dict(enumerate(lines, first))
    elif given[0] == 0 or given[-1] == len(lines):  # Else it is unclear where counting starts.
        names = dict(enumerate(lines, min(given[0], 1)))
    else:
        return {}
    if len(set(names.values())) < 0.9 * len(names):  # These are labels of examples.
        return {}
    # Some makers count their names from 1 and their labels from 0.
    shift = int(given[0] == 0 and sorted(names) == [number + 1 for number in given])
    spelling = {number: names.get(int(number) + shift, "") for number in numbers}
    words = {name for name in spelling.values() if name and not is_number(name)}
    return spelling if len(words) == len(numbers) else {}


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
