"""Tables that name a file in each row: one for all, or one for each part or folder."""

import re
from dataclasses import replace

from sortal.core.data.joining import read_together
from sortal.core.data.json_tables import JSON_SUFFIXES, json_table
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.path_table import find_path_column, heads_names, table_with_header
from sortal.core.data.signal_tables import PEEK_ROWS, holds_signals
from sortal.core.data.tables import TABLE_SUFFIXES, Row, Table, rows_of
from sortal.core.data.texts import peek_rows
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError

_SUBMISSION = re.compile(r"submi(ssion|t)", re.IGNORECASE)
_PREDICTIONS = {"path", "label", "familiar", "error"}


def read(tree: Tree, options: DataOptions) -> Reading | None:
    tables, left_out = [], {}
    for entry in tree.indexes(*TABLE_SUFFIXES, *JSON_SUFFIXES):
        if tree.given and entry.suffix != ".json":  # JSON may as well be an export of boxes.
            table = _given_table(entry, tree, options)
        elif not tree.given and _SUBMISSION.search(entry.parts[-1]):
            table, left_out[entry.name] = None, "it is a contest's form for answers"
        else:
            table = _found_table(entry, tree, options)
            if table and set(table.header) >= _PREDICTIONS:
                table, left_out[entry.name] = None, "it holds predictions"
        if table:
            tables.append((entry, table))
    if not tables:
        return None
    reading = read_together(tables, tree, options, left_out)
    others = ("signal-rows", "folder-table") if reading.dataset.classes else ("signal-rows",)
    return replace(reading, replaces=others)


def _given_table(entry: FileEntry, tree: Tree, options: DataOptions) -> Table | None:
    if entry.suffix in TABLE_SUFFIXES and not (options.path_column or options.kind == "picture"):
        peeked = peek_rows(entry.source, entry.name, PEEK_ROWS)
        # Looking for files lists the whole folder, which bare rows of numbers give no cause for.
        if holds_signals(peeked) and not (
            any(map(heads_names, peeked[0][1])) and _names_examples(peeked, entry, tree, options)
        ):
            return None
    return _table(entry, tree, options)


def _found_table(entry: FileEntry, tree: Tree, options: DataOptions) -> Table | None:
    """A table that is about something else may be in any state; one about the files may not."""
    rows: list[Row] = []
    try:
        if entry.suffix not in TABLE_SUFFIXES:
            table = json_table(entry)
            rows = [(0, table.header), *table.rows]
        else:
            rows.extend(peek_rows(entry.source, entry.name, PEEK_ROWS))
            if not holds_signals(rows):
                rows.clear()
                rows.extend(rows_of(entry.source, entry.name))
    except SortalError:
        pass
    return _table(entry, tree, options) if _names_examples(rows, entry, tree, options) else None


def _names_examples(rows: list[Row], entry: FileEntry, tree: Tree, options: DataOptions) -> bool:
    return find_path_column(rows, tree.locator, entry.parts[:-1], options) is not None


def _table(entry: FileEntry, tree: Tree, options: DataOptions) -> Table:
    if entry.suffix not in TABLE_SUFFIXES:
        return json_table(entry)
    return table_with_header(entry, tree.locator, options)
