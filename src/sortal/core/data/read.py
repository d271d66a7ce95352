"""From whatever the user gives as DATA to a Dataset."""

import os
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

from sortal.core.data.arrays import frame_as_table, read_npz, read_values
from sortal.core.data.dataset import Cutting, Dataset
from sortal.core.data.folders import read_folders
from sortal.core.data.labels import part_named
from sortal.core.data.listing import FileEntry, is_picture, list_files
from sortal.core.data.masks import part_masks, with_masks
from sortal.core.data.options import DataOptions
from sortal.core.data.path_table import Locator, read_path_table, table_with_header
from sortal.core.data.signal_files import load_signal_files
from sortal.core.data.signal_tables import (
    PEEK_ROWS,
    SIGNAL_SUFFIXES,
    holds_signals,
    read_signal_tables,
    tables_by_part,
)
from sortal.core.data.tables import TABLE_SUFFIXES, rows_of
from sortal.core.data.tiles import Tiling, cut_dataset
from sortal.core.errors import SortalError, some
from sortal.core.files import display_name
from sortal.core.lazy import resolve

LABELS_FILE = "sortal-labels.csv"
RECORD_READERS = {".hea": "domains.ecg.record_reader:cut_records"}
"""By suffix, what cuts such files into examples."""


def read_dataset(
    data: Any,
    options: DataOptions,
    labels: Any = None,
    groups: Any = None,
    *,
    own_labels: bool = True,
) -> Dataset:
    """A folder, archive, table or .npz file; a data frame; or values with their labels.

    Records come whole, for `cut_up`. With `own_labels`, a folder that has
    the table of `sortal label` is read through that.
    """
    if isinstance(data, Dataset):
        return data
    if isinstance(data, str | os.PathLike):
        if labels is not None or groups is not None:
            raise SortalError("Labels and groups go with a list or an array, not with a path.")
        path = local_path(data).absolute()  # A cluster's workers start elsewhere.
        labelled = own_labels and path.is_dir() and (path / LABELS_FILE).is_file()
        dataset = _read_path(path / LABELS_FILE if labelled else path, options)
    elif hasattr(data, "columns") and labels is None:
        locator = Locator(Path(), lambda: list_files(Path()))
        dataset = read_path_table(frame_as_table(data), locator, options)
    elif hasattr(data, "__iter__"):
        dataset = read_values(data, labels, groups, options.kind)
    else:
        raise SortalError(f"Cannot read a {type(data).__name__} as data. Give a path or a list.")

    if dataset.kind == "signal":
        return dataset
    suffix = _usual_suffix(dataset)
    if suffix in RECORD_READERS:
        return replace(dataset, kind="signal", holds_records=True)
    return load_signal_files(dataset) if suffix in SIGNAL_SUFFIXES else dataset


def _usual_suffix(dataset: Dataset) -> str:
    suffixes = Counter(PurePath(name).suffix.lower() for name in dataset.names[:1000])
    return max(suffixes, key=lambda one: (bool(one), suffixes[one]), default="")


def cut_up(dataset: Dataset, options: DataOptions, cutting: Cutting | None) -> Dataset:
    """Records and large pictures become their parts: as the options say, or a model's `cutting`."""
    if dataset.holds_records:
        cut: Dataset = resolve(RECORD_READERS[_usual_suffix(dataset)])(dataset, options, cutting)
        return cut
    return cut_dataset(dataset, options, cutting if isinstance(cutting, Tiling) else None)


def local_path(given: str | os.PathLike[str]) -> Path:
    if "://" in str(given):
        raise SortalError(f"{given} is an address. Sortal reads local files only: download it.")
    path = Path(given).expanduser()
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on names that are too long.
        raise SortalError(f"{display_name(path)} does not exist. Check the path.")
    return path


def _read_path(path: Path, options: DataOptions) -> Dataset:
    entry = _entry(path)
    if path.is_dir() or (path.is_file() and entry.suffix == ".zip"):
        return _read_tree(path, options)
    if path.is_file() and entry.suffix == ".npz":
        return read_npz(path, options.kind)
    if entry.suffix in RECORD_READERS:
        return read_folders([entry], entry.name)
    if entry.suffix not in (*TABLE_SUFFIXES, *SIGNAL_SUFFIXES):
        raise SortalError(
            f"Cannot use {display_name(path)} as data. "
            "Give a folder, a .zip archive, a .csv, .tsv, .xlsx or .ts table, or an .npz file."
        )
    if _is_signal_table(entry, options):
        return read_signal_tables(_with_test_file(path), entry.name, options)
    return _read_table(entry, Locator(path.parent, lambda: list_files(path.parent)), options)


def _entry(path: Path) -> FileEntry:
    return FileEntry((display_name(path.name),), path)


def _with_test_file(path: Path) -> list[FileEntry]:
    """X_TRAIN.ts brings X_TEST.ts along."""
    twins = [path]
    if part_named(path.stem) == "train":
        words = {"train": "test", "Train": "Test", "TRAIN": "TEST"}
        twins += [
            path.with_name(path.name.replace(a, b)) for a, b in words.items() if a in path.name
        ]
    return [_entry(twin) for twin in twins if twin.is_file()]


def _is_signal_table(entry: FileEntry, options: DataOptions) -> bool:
    if entry.suffix == ".ts":
        return True
    if options.path_column or options.kind == "picture":
        return False
    return holds_signals(list(islice(rows_of(entry.source, entry.name), PEEK_ROWS)))


def _read_tree(root: Path, options: DataOptions) -> Dataset:
    title = display_name(root.resolve().name)
    entries = [
        entry for entry in list_files(root) if entry.name != LABELS_FILE or not root.is_dir()
    ]
    texts = [e for e in entries if e.suffix in SIGNAL_SUFFIXES and not _is_readme(e)]
    tables = [entry for entry in entries if entry.suffix in TABLE_SUFFIXES]
    files = [entry for entry in entries if entry.suffix in RECORD_READERS]
    masks: list[FileEntry] = []
    if not files and options.kind != "signal":
        files, masks = part_masks(
            [e for e in entries if e.suffix not in SIGNAL_SUFFIXES and is_picture(e)]
        )
    # A few plots may lie among signals, and a few tables among pictures.
    if texts and (not files or (len(files) < len(tables) / 2 and options.kind != "picture")):
        whole = tables_by_part(texts) if len(texts) < 12 else []
        whole = whole or (texts if len(texts) == 1 else [])
        if whole and _is_signal_table(whole[0], options):
            return read_signal_tables(whole, title, options)
        top = min(len(entry.parts) for entry in texts)
        files = [entry for entry in texts if len(entry.parts) > top] or texts
        tables = [entry for entry in tables if len(entry.parts) == top and files is not texts]
    if not files:
        raise SortalError(
            f"There are no pictures or signals in {display_name(root)}. Check the path."
        )

    dataset = read_folders(files, title, options.pattern)
    names_columns = options.path_column or options.label_column or options.split_column
    if not tables or (len(dataset.classes) > 1 and not names_columns) or options.pattern:
        return with_masks(dataset, masks)
    if len(tables) > 1:
        raise SortalError(
            f"{title} has no folder per class, and several tables: "
            f"{some(entry.name for entry in tables)}. Give the one with the labels as DATA."
        )
    (table,) = tables
    folder = table.source.parent if isinstance(table.source, Path) else None
    listed = _read_table(table, Locator(folder, lambda: files + masks), options)
    return with_masks(replace(listed, title=title), masks)


def _is_readme(entry: FileEntry) -> bool:
    return (
        entry.parts[-1].lower().startswith(("readme", "licen", "sha256", "notes", "requirements"))
    )


def _read_table(entry: FileEntry, locator: Locator, options: DataOptions) -> Dataset:
    table = table_with_header(list(rows_of(entry.source, entry.name)), entry.name, options)
    return read_path_table(table, locator, options)
