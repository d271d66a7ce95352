"""Parquet files with paths or with the pictures themselves, as Hugging Face serves its sets."""

import json
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sortal.core.data.arrays import value_text
from sortal.core.data.columns import read_annotations
from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.folders import class_folders
from sortal.core.data.joining import joined, part_of, read_together
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.path_table import find_path_column
from sortal.core.data.sources import Unavailable, read_bytes
from sortal.core.data.tables import Table
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError, needing_extra, some

MAX_BYTES = 16 * 2**30
MAX_ROWS = 5_000_000
_BATCH_ROWS = 256

Pictures = dict[str, list[bytes | None]]
"""By column."""


def read(tree: Tree, options: DataOptions) -> Reading | None:
    entries = tree.with_suffix(".parquet")
    if not entries or (find_spec("pyarrow") is None and class_folders(tree.examples)):
        return None
    entries.sort(key=lambda entry: part_of(entry) != "train")
    files = [(entry, open_parquet(entry)) for entry in entries]
    _check_limits([file for _, file in files], tree.title)
    datasets, tables = [], []
    for entry, file in files:
        table, pictures = _read_file(entry, file)
        rows = [(0, table.header), *table.rows]
        if pictures:
            datasets.append(_held_pictures(table, pictures, entry, tree, options))
        elif find_path_column(rows, tree.locator, entry.parts[:-1], options) is not None:
            tables.append((entry, table))
    if datasets:
        used = {dataset.title: "examples" for dataset in datasets}
        unnamed = "the pictures are read from Parquet"
        return Reading(joined(datasets, tree.title), used, unnamed=unnamed)
    if tables:
        return read_together(tables, tree, options)
    if tree.examples:
        return None
    raise SortalError(
        f"{entries[0].name} holds no pictures, and names no files that lie beside it. It has the "
        f"columns {some(table.header, 12)}. A log needs a label column, or --label-column."
    )


@contextmanager
def naming_damage(entry: FileEntry) -> Iterator[None]:
    with needing_extra("parquet", f"Reading {entry.name}"):
        import pyarrow
    try:
        yield
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise SortalError(
            f"{entry.name} is not a readable Parquet file ({error}). Download it again; "
            "a clone without Git LFS holds only pointers."
        ) from error


def open_parquet(entry: FileEntry) -> Any:
    with naming_damage(entry):
        import pyarrow.parquet

        # An open file, as pyarrow would take a path for the address of a remote one.
        source = entry.source
        is_file = isinstance(source, Path) and source.is_file()
        return pyarrow.parquet.ParquetFile(
            pyarrow.OSFile(str(source)) if is_file else pyarrow.BufferReader(read_bytes(source))
        )


def _check_limits(files: list[Any], title: str) -> None:
    groups = [f.metadata.row_group(i) for f in files for i in range(f.metadata.num_row_groups)]
    if sum(group.num_rows for group in groups) > MAX_ROWS:
        raise SortalError(f"{title} has more than the limit of {MAX_ROWS:,} rows. Give a part.")
    _check_size(sum(group.total_byte_size for group in groups), title)


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise SortalError(
            f"{name} unpacks to more than the limit of {MAX_BYTES // 2**30} GB for Parquet, which "
            "is read into memory. Give a part, or save the pictures as files."
        )


def _read_file(entry: FileEntry, file: Any) -> tuple[Table, Pictures]:
    """A picture's cell holds its file's name, if it has one."""
    columns: dict[str, list[Any]] = {name: [] for name in file.schema_arrow.names}
    with naming_damage(entry):
        size = 0
        for batch in file.iter_batches(_BATCH_ROWS):
            _check_size(size := size + batch.nbytes, entry.name)
            for name, values in batch.to_pydict().items():
                columns[name] += values
    pictures, class_names = {}, _class_names(file.schema_arrow.metadata or {})
    for name, values in columns.items():
        first = next((value for value in values if value is not None), None)
        if isinstance(first, dict) and set(first) <= {"bytes", "path"}:
            pictures[name] = [value and value.get("bytes") for value in values]
            values = [value and value.get("path") for value in values]
        elif isinstance(first, bytes) and any(len(value or b"") > 50 for value in values):
            pictures[name], values = values, [None] * len(values)
        elif name in class_names:
            values = [_named(value, class_names[name]) for value in values]
        columns[name] = list(map(value_text, values))
    rows = [(n, list(cells)) for n, cells in enumerate(zip(*columns.values(), strict=True), 1)]
    if not rows:
        raise SortalError(f"{entry.name} has no rows.")
    return Table(entry.name, list(columns), rows), {n: p for n, p in pictures.items() if any(p)}


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """By column, from Hugging Face's description of a ClassLabel or of a list of them."""
    try:
        names = {}
        for column, feature in json.loads(metadata[b"huggingface"])["info"]["features"].items():
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(feature.get("names"), list):
                names[column] = feature["names"]
    except (LookupError, ValueError, TypeError, AttributeError):
        return {}
    return names


def _named(value: Any, names: list[str]) -> Any:
    """-1 stands for no label."""
    if isinstance(value, list):
        return [_named(one, names) for one in value]
    if not isinstance(value, int) or value >= len(names):
        return value
    return names[value] if value >= 0 else None


def _held_pictures(
    table: Table, pictures: Pictures, entry: FileEntry, tree: Tree, options: DataOptions
) -> Dataset:
    column = next(iter(pictures))
    if options.path_column:
        column = table.require(options.path_column, "--path-column")
    if column not in pictures:
        raise SortalError(f"--path-column: the pictures of {entry.name} are in {some(pictures)}.")
    kept = [i for i, name in enumerate(table.header) if name == column or name not in pictures]
    rows = [(number, [cells[i] for i in kept]) for number, cells in table.rows]
    table = Table(table.name, [table.header[i] for i in kept], rows)
    said = read_annotations(table, options, [column])
    part = "" if tree.given else part_of(entry)
    examples = [
        Example(
            posixpath.join(f"{entry.name}:{number}", posixpath.basename(path)).rstrip("/"),
            content or Unavailable("its row holds no picture"),
            labels,
            own_part or part,
            columns,
        )
        for (number, _), path, content, labels, own_part, columns in zip(
            table.rows,
            table.column(column),
            pictures[column],
            said.labels,
            said.parts,
            said.columns,
            strict=True,
        )
    ]
    notes = said.notes
    if others := [name for name in pictures if name != column]:
        notes += (f"The pictures in {some(others)} are not used; --path-column chooses a column.",)
    layout = f"a table with pictures in {column!r}, {said.description}"
    return Dataset(
        examples, entry.name, layout, "picture", said.group_columns, notes, tables=(said.use,)
    )
