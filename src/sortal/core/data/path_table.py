"""A table that names a file in each row."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from sortal.core.data.columns import (
    LABEL_NAMES,
    PATH_NAMES,
    Annotations,
    header_position,
    read_annotations,
)
from sortal.core.data.dataset import BOX_COLUMNS, Dataset, Example, Part
from sortal.core.data.labels import plain_word
from sortal.core.data.listing import FileEntry
from sortal.core.data.locating import Folder, Locator
from sortal.core.data.masks import MASK_NAMES
from sortal.core.data.options import DataOptions
from sortal.core.data.pictures import PICTURE_SUFFIXES, UNSUPPORTED_SUFFIXES
from sortal.core.data.recordings.opening import RECORDING_READERS
from sortal.core.data.sources import Unavailable
from sortal.core.data.tables import Row, Table, make_table, rows_of
from sortal.core.errors import SortalError, some

_LISTED_SUFFIXES = {
    *PICTURE_SUFFIXES,
    *UNSUPPORTED_SUFFIXES,
    *RECORDING_READERS,
    ".hea",
    ".csv",
    ".tsv",
}
_NAMES_AN_EXAMPLE = re.compile(r"id$|name|file|path|ima?ge?|photo|picture|record")
_TRIED_CELLS = 200
_MISSING = Unavailable("no such file")


def names_file(cell: str) -> bool:
    return posixpath.splitext(cell)[1].lower() in _LISTED_SUFFIXES


def heads_names(heading: str) -> bool:
    """Whether a column of this name may hold the names or ids of files."""
    return bool(_NAMES_AN_EXAMPLE.search(plain_word(heading)))


def find_path_column(
    rows: Sequence[Row], locator: Locator, folder: Folder, options: DataOptions
) -> int | None:
    """The position of the column that names most files that exist. `rows` include any header."""
    header = rows[header_position(list(rows[:30]), options) or 0][1] if rows else []
    tried = [cells for _, cells in rows[:: len(rows) // _TRIED_CELLS + 1]]
    scores = {}
    for index in range(max(map(len, tried), default=0)):
        name = plain_word(header[index]) if index < len(header) else ""
        cells = {row[index] for row in tried if index < len(row)} - {"", *header[index : index + 1]}
        cells = cells or set(header[index : index + 1])
        # Row numbers, ticks and counts would fit any pictures that are numbered.
        are_numbers = sum(bool(re.fullmatch(r"[-+\d.,eE]+", c)) for c in cells) > len(cells) / 2
        is_bare_pair = index == 0 and len(header) == 2 and name.isdigit()
        if are_numbers and not (heads_names(name) or is_bare_pair):
            continue
        if name in MASK_NAMES or (name in LABEL_NAMES and not any(map(names_file, cells))):
            continue
        found = [cell for cell in cells if locator.candidates(cell, folder)]
        if found and (
            any(map(names_file, found)) or not are_numbers or len(found) >= len(cells) / 4
        ):
            usual = PATH_NAMES.index(name) if name in PATH_NAMES else len(PATH_NAMES)
            scores[index] = (len(found), not are_numbers, -usual)
    return max(scores, key=lambda index: scores[index], default=None)


def table_with_header(entry: FileEntry, locator: Locator, options: DataOptions) -> Table:
    """Find the header of a table of paths; without one, the paths come first."""
    name, folder, text = entry.name, entry.parts[:-1], rows_of(entry.source, entry.name)
    rows = list(text)
    first = next((i for i, (_, cells) in enumerate(rows) if any(map(names_file, cells))), None)
    position = header_position(rows[:first], options) if first != 0 else None
    column = None
    if (
        position is None
        and (column := find_path_column(rows, locator, folder, options)) is not None
    ):
        named = (
            i
            for i, (_, cells) in enumerate(rows)
            if column < len(cells) and locator.candidates(cells[column], folder)
        )
        first = next(named) if first is None else first
    if position is None and first:
        above = [i for i in range(first) if len(rows[i][1]) >= max(2, len(rows[first][1]))]
        if first == len(rows[0][1]) == len(rows[1][1]) == 1 and plain_word(rows[0][1][0]).isalpha():
            above = [0]  # A lone column, whose heading is no usual one.
        is_by_suffix = any(map(names_file, rows[first][1])) and len(rows[first - 1][1]) > 1
        position = first - 1 if is_by_suffix else next(iter(above), None)
    if position is not None:
        return make_table(name, rows[position][1], rows[position + 1 :], text.encoding)
    width = max(len(cells) for _, cells in rows[first:])
    if first is not None and (column == 0 or names_file(rows[first][1][0])):
        numbered = [f"column {number}" for number in range(2, width + 1)]
        header = ["path", *(["label"] if width == 2 else numbered)]
        cells = rows[first][1]
        if width == 6 and all(map(str.isdecimal, cells[1:5])) and cells[-1][:1].isalpha():
            header = ["path", *BOX_COLUMNS, "label"]  # As keras-retinanet writes boxes.
        return make_table(name, header, rows[first:], text.encoding)
    if first is not None and width == 2:
        return make_table(name, ["label", "path"], rows[first:], text.encoding)
    if first is None and width > 1 and not any(cell[:1].isdigit() for cell in rows[0][1]):
        return make_table(name, rows[0][1], rows[1:], text.encoding)
    raise SortalError(f"{name} has no row of column names. Add one, such as path,label.")


def _mask_column(table: Table) -> str | None:
    """A column of that name may as well say whether someone wears one."""
    column = table.find(MASK_NAMES)
    return column if column and any(map(names_file, table.column(column))) else None


def path_column(table: Table, locator: Locator, folder: Folder, options: DataOptions) -> str:
    if options.path_column:
        return table.require(options.path_column, "--path-column")
    others = [name for name in table.header if name != _mask_column(table)]
    with_files = [name for name in others if any(map(names_file, table.column(name)[:50]))]
    if len(with_files) == 1 and locator.candidates(table.column(with_files[0])[0], folder):
        return with_files[0]
    found = find_path_column([(0, table.header), *table.rows], locator, folder, options)
    column = table.header[found] if found is not None else None
    column = column or (with_files[0] if len(with_files) == 1 else table.find(PATH_NAMES))
    if column is None:
        raise SortalError(
            f"No column of {table.name} names files that lie beside it. "
            f"Name the one that holds the files with --path-column: {some(table.header, 12)}."
        )
    return column


def read_path_table(
    table: Table,
    locator: Locator,
    options: DataOptions,
    folder: Folder = (),
    part: Part = "",
    *,
    with_labels: bool = True,
) -> Dataset:
    """A row per file. A file that is missing stays, to be named among the unreadable.

    The table lies in `folder`, and is about `part` unless a column says otherwise.
    """
    column, masked = path_column(table, locator, folder, options), _mask_column(table)
    content = [column, *filter(None, [masked])]
    said = (
        read_annotations(table, options, content)
        if with_labels
        else _without_labels(table, options, content)
    )
    masks = table.column(masked) if masked else [""] * len(table.rows)
    examples = []
    for cell, mask, labels, own_part, columns in zip(
        table.column(column), masks, said.labels, said.parts, said.columns, strict=True
    ):
        found = locator.locate(cell, folder, own_part or part, labels) if cell else None
        # A footer or a remark names no file and says nothing of one.
        if found or (cell and (labels or own_part or names_file(cell))):
            name, source = (found.name, found.source) if found else (cell, _MISSING)
            columns = {"folder": posixpath.dirname(name), **columns}
            example = Example(name, source, labels, own_part or part, columns)
            if names_file(mask):
                marked = locator.locate(mask, folder)
                example = replace(example, mask=marked.source if marked else _MISSING)
            examples.append(example)
    if all(one.source is _MISSING for one in examples):
        raise SortalError(
            f"None of the files in column {column!r} of {table.name} exist, such as "
            f"{some(table.column(column), 2)}. Paths are read from the table's own folder; "
            "if another column holds them, name it with --path-column."
        )
    return Dataset(
        examples,
        table.name,
        f"a table with files in {column!r}, {said.description}",
        group_columns=said.group_columns,
        notes=said.notes,
        tables=(said.use,),
    )


def _without_labels(table: Table, options: DataOptions, content: list[str]) -> Annotations:
    """The split, the groups and the other columns, where labels come from elsewhere."""
    blank = "(no label)"
    rows = [(number, [*cells, ""]) for number, cells in table.rows]
    padded = replace(table, header=[*table.header, blank], rows=rows)
    said = read_annotations(padded, replace(options, label_column=blank), content)
    return replace(
        said,
        description=said.description.replace(f"labels in {blank!r}", "no labels"),
        use=replace(said.use, roles={n: role for n, role in said.use.roles.items() if n != blank}),
    )
