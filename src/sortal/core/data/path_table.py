"""A table that names a file in each row."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from sortal.core.data.columns import PATH_NAMES, header_position, read_annotations
from sortal.core.data.dataset import Dataset, Example, with_relative_names
from sortal.core.data.labels import merge_spellings
from sortal.core.data.listing import FileEntry, is_picture
from sortal.core.data.masks import MASK_NAMES
from sortal.core.data.options import DataOptions
from sortal.core.data.pictures import PICTURE_SUFFIXES
from sortal.core.data.sources import Source, Unavailable
from sortal.core.data.tables import Row, Table, make_table
from sortal.core.errors import SortalError, some

_LISTED_SUFFIXES = PICTURE_SUFFIXES | {".hea", ".csv", ".tsv"}


class Locator:
    """Finds the file that a cell means, though typed on another system or without its suffix."""

    def __init__(self, folder: Path | None, list_entries: Callable[[], list[FileEntry]]) -> None:
        self._folder = folder
        self._list_entries = list_entries

    @cached_property
    def _by_ending(self) -> dict[str, list[FileEntry]]:
        index = defaultdict(list)
        for entry in filter(_may_be_listed, self._list_entries()):
            for start in range(len(entry.parts)):
                ending = "/".join(entry.parts[start:]).casefold()
                for key in {ending, _without_zeros(ending.removesuffix(entry.suffix))}:
                    index[key].append(entry)
        return index

    def locate(self, cell: str) -> tuple[str, Source] | None:
        """The file's name for outputs and its source; None where there is no such file."""
        text = posixpath.normpath(unicodedata.normalize("NFC", cell).replace("\\", "/"))
        if self._folder is not None and _is_file(self._folder / text):
            return text, self._folder / text
        parts = text.casefold().split("/")
        # Only a path from another machine may lose folders: cat/1.jpg is never dog/1.jpg.
        is_absolute = not parts[0] or parts[0].endswith(":")
        for start in range(len(parts) if is_absolute else 1):
            ending = "/".join(parts[start:])
            found = self._by_ending.get(ending) or self._by_ending.get(_without_zeros(ending), [])
            found = [entry for entry in found if entry.name == text] or found
            if len(found) > 1:
                raise SortalError(
                    f"{cell!r} could be any of {some(entry.name for entry in found)}. "
                    "Give the path from the table's folder, with its suffix."
                )
            if found and (start == 0 or start < len(parts) - 1 or self._is_flat):
                return found[0].name, found[0].source
        return None

    @cached_property
    def _is_flat(self) -> bool:
        entries = (entry for found in self._by_ending.values() for entry in found)
        return len({entry.parts[:-1] for entry in entries if entry.suffix != ".csv"}) == 1


def _may_be_listed(entry: FileEntry) -> bool:
    return entry.suffix in _LISTED_SUFFIXES or is_picture(entry)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # A name too long for the system, or a folder without permission.
        return False


def _without_zeros(name: str) -> str:
    """Spreadsheets turn the id 007 into 7."""
    return re.sub(r"(?<![^/])0+(?=\d+$)", "", name)


def table_with_header(rows: list[Row], name: str, options: DataOptions) -> Table:
    """Find the header of a table of paths; two columns need none."""
    first_file = next((i for i, (_, cells) in enumerate(rows) if any(map(names_file, cells))), None)
    position = header_position(rows[:first_file], options) if first_file != 0 else None
    if position is None and first_file:
        position = first_file - 1 if len(rows[first_file - 1][1]) > 1 else None
    if position is not None:
        return make_table(name, rows[position][1], rows[position + 1 :])
    if first_file is not None and max(len(cells) for _, cells in rows[first_file:]) == 2:
        header = ["path", "label"] if names_file(rows[first_file][1][0]) else ["label", "path"]
        return make_table(name, header, rows[first_file:])
    raise SortalError(f"{name} has no row of column names. Add one, such as path,label.")


def names_file(cell: str) -> bool:
    return posixpath.splitext(cell)[1].lower() in _LISTED_SUFFIXES


def _mask_column(table: Table) -> str | None:
    """A column of that name may as well say whether someone wears one."""
    column = table.find(MASK_NAMES)
    return column if column and any(map(names_file, table.column(column))) else None


def path_column(table: Table, options: DataOptions) -> str:
    if options.path_column:
        return table.require(options.path_column, "--path-column")
    masked = _mask_column(table)
    others = [name for name in table.header if name != masked]
    with_files = [name for name in others if any(map(names_file, table.column(name)[:50]))]
    usual = table.find(PATH_NAMES)
    if len(with_files) == 1:
        return with_files[0]
    if usual is None:
        raise SortalError(
            f"{table.name} has no column named path or file. "
            f"Name the one that holds the files with --path-column: {some(table.header, 12)}."
        )
    return usual


def read_path_table(table: Table, locator: Locator, options: DataOptions) -> Dataset:
    """A row per file. A file that is missing stays, to be named among the unreadable."""
    column = path_column(table, options)
    masked = _mask_column(table)
    said = read_annotations(table, options, [column, *filter(None, [masked])])
    masks = table.column(masked) if masked else [""] * len(table.rows)
    examples, located = [], 0
    for cell, mask, labels, part, columns in zip(
        table.column(column), masks, said.labels, said.parts, said.columns, strict=True
    ):
        found = locator.locate(cell) if cell else None
        if found or (
            cell and (labels or part)
        ):  # A footer or a remark names no file and says nothing of one.
            name, source = found or (cell, Unavailable("no such file"))
            located += bool(found)
            columns = {"folder": posixpath.dirname(name), **columns}
            marked = (
                locator.locate(mask) or (mask, Unavailable("no such file"))
                if names_file(mask)
                else None
            )
            examples.append(Example(name, source, labels, part, columns, marked and marked[1]))
    if not located:
        raise SortalError(
            f"None of the files in column {column!r} of {table.name} exist, such as "
            f"{some(table.column(column), 2)}. Paths are read from the table's own folder."
        )
    layout = f"a table with files in {column!r}, {said.description}"
    dataset = Dataset(
        with_relative_names(examples), table.name, layout, group_columns=said.group_columns
    )
    return merge_spellings(dataset, siblings_differ=False)
