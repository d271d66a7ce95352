"""A table with a row for each folder of files, such as a patient's or a study's."""

import posixpath
from collections import defaultdict
from dataclasses import replace
from itertools import islice

from sortal.core.data.columns import GROUP_NAMES, header_position
from sortal.core.data.folders import class_folders, read_folders
from sortal.core.data.joining import read_together
from sortal.core.data.labels import plain_word
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.tables import TABLE_SUFFIXES, Row, Table, make_table, rows_of
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError

_TRIED_ROWS = 200
_FILES = "files in the folder"

Held = dict[str, dict[str, list[str]]]
"""By the end of a folder's path: each such folder's path, with the files below it."""


def read(tree: Tree, options: DataOptions) -> Reading | None:
    entries = [] if tree.given or options.path_column else tree.indexes(*TABLE_SUFFIXES)
    if not entries or not tree.examples:
        return None
    held = _folders(tree)
    tables = [(entry, table) for entry in entries if (table := _expanded(entry, held, options))]
    if not tables:
        return None
    reading = read_together(tables, tree, options)
    layout = reading.dataset.layout.replace(f"files in {_FILES!r}", "a folder in each row")
    dataset = replace(reading.dataset, layout=layout)
    return replace(reading, dataset=dataset) if dataset.classes else None


def _folders(tree: Tree) -> Held:
    below = defaultdict(list)
    for entry in tree.examples:
        for end in range(1, len(entry.parts)):
            below[entry.parts[:end]].append(entry.name)
    # A table about the classes themselves, with their other names say, labels nothing.
    classes = read_folders(tree.examples, "").classes if class_folders(tree.examples) else []
    held: Held = defaultdict(dict)
    for folder, names in below.items():
        for start in range(len(folder)):
            held[_key("/".join(folder[start:]))]["/".join(folder)] = names
    for name in classes:
        held.pop(_key(name), None)
    return dict(held)


def _key(cell: str) -> str:
    """Spreadsheets turn the id 007 into 7."""
    return cell.replace("\\", "/").strip("/").casefold().lstrip("0") or cell[:1]


def _expanded(entry: FileEntry, held: Held, options: DataOptions) -> Table | None:
    """With a row for each file. A folder's files are a group."""
    try:
        text = rows_of(entry.source, entry.name)
        rows = list(islice(text, _TRIED_ROWS))
        column = _folder_column(rows, held)
        if column is None:
            return None
        rows += text
    except SortalError:
        return None
    first = next(i for i, (_, cells) in enumerate(rows) if _files(cells, column, held))
    if first:
        position = header_position(rows[:first], options) or 0
        table = make_table(entry.name, rows[position][1], rows[position + 1 :])
    elif column == 0 and all(len(cells) == 2 for _, cells in rows):
        table = make_table(entry.name, ["group", "label"], rows)
    else:
        return None
    header = list(table.header)
    if plain_word(header[column]) not in GROUP_NAMES and "group" not in header:
        header[column] = "group"
    here = posixpath.dirname(entry.name) or "."
    expanded = [
        (number, [posixpath.relpath(name, here), *cells])
        for number, cells in table.rows
        for name in _files(cells, column, held)
    ]
    return Table(entry.name, [_FILES, *header], expanded, text.encoding)


def _files(cells: list[str], column: int, held: Held) -> list[str]:
    folders = held.get(_key(cells[column]), {}) if column < len(cells) else {}
    return next(iter(folders.values())) if len(folders) == 1 else []


def _folder_column(rows: list[Row], held: Held) -> int | None:
    """One of the first two, in which most rows name a folder, and each another."""
    for column in (0, 1):
        named = [cells[column] for _, cells in rows if _files(cells, column, held)]
        if len(set(named)) == len(named) > max(1, len(rows) / 2):
            return column
    return None
