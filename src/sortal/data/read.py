"""From whatever the user gives as DATA to a Dataset."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from sortal.data.arrays import frame_as_table, read_npz, read_values
from sortal.data.dataset import Dataset
from sortal.data.folders import read_folders
from sortal.data.listing import Entry, is_picture, list_files
from sortal.data.options import DataOptions
from sortal.data.path_table import Locator, read_path_table, table_with_header
from sortal.data.sources import ZipMember, read_bytes
from sortal.data.tables import TABLE_SUFFIXES, Row, read_rows
from sortal.errors import SortalError, UnreadableError, some
from sortal.files import display_name


def read_dataset(
    data: Any, options: DataOptions, labels: Any = None, groups: Any = None
) -> Dataset:
    """A folder, archive, table or .npz file; a data frame; or values with their labels."""
    if isinstance(data, Dataset):
        return data
    is_path = isinstance(data, str | os.PathLike)
    if is_path and (labels is not None or groups is not None):
        raise SortalError("Labels and groups go with a list or an array, not with a path.")
    if is_path:
        return _read_path(local_path(data), options)
    if hasattr(data, "columns") and labels is None:
        here = Path()
        locator = Locator(here, lambda: list_files(here))
        return read_path_table(frame_as_table(data), locator, options)
    if not hasattr(data, "__iter__"):
        raise SortalError(f"Cannot read a {type(data).__name__} as data. Give a path or a list.")
    return read_values(data, labels, groups)


def local_path(given: str | os.PathLike[str]) -> Path:
    if "://" in str(given):
        raise SortalError(f"{given} is an address. Sortal reads local files only: download it.")
    path = Path(given).expanduser()
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on names that are too long.
        raise SortalError(f"{display_name(path)} does not exist. Check the path.")
    return path


def _read_path(path: Path, options: DataOptions) -> Dataset:
    suffix = path.suffix.lower()
    if path.is_dir() or (path.is_file() and suffix == ".zip"):
        return _read_tree(path, options)
    if path.is_file() and suffix == ".npz":
        return read_npz(path)
    if suffix in (*TABLE_SUFFIXES, ".txt"):
        locator = Locator(path.parent, lambda: list_files(path.parent))
        return _read_table(Entry((display_name(path.name),), path), locator, options)
    raise SortalError(
        f"Cannot use {display_name(path)} as data. "
        "Give a folder, a .zip archive, a .csv, .tsv or .xlsx table, or an .npz file."
    )


def _read_tree(root: Path, options: DataOptions) -> Dataset:
    title = display_name(root.resolve().name)
    entries = list_files(root)
    tables = [entry for entry in entries if entry.suffix in TABLE_SUFFIXES]
    pictures = [entry for entry in entries if entry.suffix not in TABLE_SUFFIXES]
    pictures = list(filter(is_picture, pictures))
    if not pictures:
        raise SortalError(f"There are no pictures in {display_name(root)}. Check the path.")
    dataset = read_folders(pictures, title, options.pattern)
    names_columns = options.path_column or options.label_column or options.split_column
    if not tables or (len(dataset.classes) > 1 and not names_columns) or options.pattern:
        return dataset
    if len(tables) > 1:
        raise SortalError(
            f"{title} has no folder per class, and several tables: "
            f"{some(entry.name for entry in tables)}. Give the one with the labels as DATA."
        )
    (table,) = tables
    folder = None if isinstance(table.source, ZipMember) else table.source.parent
    return replace(_read_table(table, Locator(folder, lambda: pictures), options), title=title)


def _read_table(entry: Entry, locator: Locator, options: DataOptions) -> Dataset:
    table = table_with_header(rows_of(entry), entry.name, options)
    return read_path_table(table, locator, options)


def rows_of(entry: Entry) -> list[Row]:
    try:
        return read_rows(read_bytes(entry.source), entry.name)
    except UnreadableError as error:
        raise SortalError(f"Cannot read {entry.name}: {error}.") from error
