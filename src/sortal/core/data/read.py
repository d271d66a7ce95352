"""From whatever the user gives as DATA to a Dataset."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from sortal.core.data.accounting import account_for, nothing_to_read
from sortal.core.data.arrays import frame_as_table, read_values
from sortal.core.data.bands import with_bands
from sortal.core.data.choosing import choose
from sortal.core.data.class_names import with_stated_names
from sortal.core.data.dataset import Cutting, Dataset
from sortal.core.data.joining import joined
from sortal.core.data.listing import list_files
from sortal.core.data.locating import Locator
from sortal.core.data.masks import with_masks
from sortal.core.data.name_groups import with_name_groups
from sortal.core.data.options import DataOptions
from sortal.core.data.own_labels import with_own_labels
from sortal.core.data.path_table import read_path_table
from sortal.core.data.patterns import apply_pattern, compiled
from sortal.core.data.recordings.clips import Clips, as_clips
from sortal.core.data.recordings.cutting import cut_recordings, holds_recordings
from sortal.core.data.recordings.frames import refuse_log
from sortal.core.data.recordings.holding import as_recordings
from sortal.core.data.recordings.opening import RECORDING_READERS
from sortal.core.data.signal_files import load_signal_files
from sortal.core.data.signal_tables import SIGNAL_SUFFIXES
from sortal.core.data.tiles import Tiling, cut_dataset
from sortal.core.data.tree import LABELS_FILE as LABELS_FILE
from sortal.core.data.tree import RECORD_JOINERS, Tree
from sortal.core.data.tree import RECORD_READERS as RECORD_READERS
from sortal.core.errors import SortalError, count
from sortal.core.files import display_name
from sortal.core.lazy import resolve


def read_dataset(
    data: Any,
    options: DataOptions,
    labels: Any = None,
    groups: Any = None,
    *,
    own_labels: bool = True,
) -> Dataset:
    """A folder, archive, table or .npz file; a data frame; or values with their labels.

    Records come whole, for `cut_up`. With `own_labels`, the table of `sortal label` in a folder
    wins for the files that it names.
    """
    if isinstance(data, Dataset):
        return data
    if options.pattern is not None:
        compiled(options.pattern)
    if isinstance(data, str | os.PathLike):
        if labels is not None or groups is not None:
            raise SortalError("Labels and groups go with a list or an array, not with a path.")
        path = local_path(data).absolute()  # A cluster's workers start elsewhere.
        return _read_tree(Tree(path, options.kind), options, own_labels=own_labels)
    if options.layout:
        raise SortalError("A layout goes with a path, not with data in memory.")
    if hasattr(data, "columns") and labels is None:
        table, locator = frame_as_table(data), Locator(Path(), lambda: list_files(Path()))
        try:
            dataset = joined([read_path_table(table, locator, options)], table.name)
        except SortalError:
            if not options.path_column:
                refuse_log(data, options.label_column)
            raise
    elif hasattr(data, "__iter__"):
        dataset = read_values(data, labels, groups, options.kind)
    else:
        raise SortalError(f"Cannot read a {type(data).__name__} as data. Give a path or a list.")
    if options.pattern is not None:
        dataset = apply_pattern(dataset, options.pattern)
    return _finished(dataset, options)


def _read_tree(tree: Tree, options: DataOptions, *, own_labels: bool) -> Dataset:
    own = tree.by_name.get(LABELS_FILE) if own_labels and not tree.given else None
    try:
        layout, reading = choose(tree, options) or ("table", None)
    except SortalError:
        if own is None or options.layout:
            raise
        layout, reading = "table", None  # Labelling has settled what the rest leaves open.
    if reading and layout == "table" and not options.label_column:
        reading = with_stated_names(reading, tree)
    if reading and options.pattern is not None:
        reading = replace(reading, dataset=apply_pattern(reading.dataset, options.pattern))
    if own and not (reading and own.name in reading.left_out):
        reading = with_own_labels(reading, own, tree, options)
    if reading is None:
        raise nothing_to_read(tree)
    if joiner := RECORD_JOINERS.get(_usual_suffix(reading.dataset)):
        reading = resolve(joiner)(reading)
    dataset = _finished(with_name_groups(reading.dataset), options)
    if dataset.kind == "picture" and not tree.given:
        dataset = with_masks(dataset, [e for e in tree.masks if e.name not in reading.used])
    return replace(dataset, account=account_for(tree, layout, reading, dataset))


def _finished(dataset: Dataset, options: DataOptions) -> Dataset:
    return with_bands(_with_signals(dataset, options), options.bands)


def _with_signals(dataset: Dataset, options: DataOptions) -> Dataset:
    if dataset.kind == "signal":
        return dataset
    suffix = _usual_suffix(dataset)
    if suffix in RECORD_READERS:
        return replace(dataset, kind="signal", holds_records=True)
    if suffix in RECORDING_READERS or (options.window and suffix in SIGNAL_SUFFIXES):
        return as_recordings(dataset, options)
    return load_signal_files(dataset) if suffix in SIGNAL_SUFFIXES else dataset


def _usual_suffix(dataset: Dataset) -> str:
    suffixes = Counter(PurePath(name).suffix.lower() for name in dataset.names[:1000])
    return max(suffixes, key=lambda one: (bool(one), suffixes[one]), default="")


def refuse_idle_flags(dataset: Dataset, options: DataOptions) -> None:
    """A flag that would do nothing to this data is a misunderstanding, so it is not ignored."""
    are_cut = dataset.holds_records or (dataset.cutting is not None and dataset.kind == "signal")
    needs = {
        "a table": (
            ("path_column", "label_column", "split_column"),
            bool(dataset.tables) or dataset.account.layout in ("signal-rows", "recordings"),
        ),
        "pictures": (("tile",), dataset.kind == "picture"),
        "GeoTIFFs with polygons or masks": (("spray",), dataset.account.layout == "geo"),
        "pictures with outlines or masks": (
            ("outside",),
            bool(dataset.drawings) or any(one.mask is not None for one in dataset.examples),
        ),
        "recordings and WFDB records": (("leads", "rate", "window"), are_cut),
        "WFDB records": (
            ("band", "annotations")
            if options.unit == "window" and are_cut
            else ("unit", "band", "annotations"),
            are_cut and not holds_recordings(dataset),
        ),
    }
    for what, (names, is_met) in needs.items():
        for name in () if is_met else names:
            if getattr(options, name) != getattr(DataOptions, name):
                raise SortalError(
                    f"--{name.replace('_', '-')} is for {what}, and {dataset.title} was read as "
                    f"{count(len(dataset), dataset.kind)} ({dataset.layout}). Leave the flag out."
                )


def cut_up(
    dataset: Dataset, options: DataOptions, cutting: Cutting | None, *, only_to_count: bool = False
) -> Dataset:
    """Records and large pictures become their parts: as the options say, or a model's `cutting`."""
    refuse_idle_flags(dataset, options)
    if holds_recordings(dataset):
        windowing = cutting.windowing if isinstance(cutting, Clips) else cutting
        return as_clips(dataset, options, cutting) or cut_recordings(dataset, options, windowing)
    if dataset.holds_records:
        cut: Dataset = resolve(RECORD_READERS[_usual_suffix(dataset)])(
            dataset, options, cutting, only_to_count=only_to_count
        )
        return cut
    return cut_dataset(dataset, options, cutting if isinstance(cutting, Tiling) else None)


def local_path(given: str | os.PathLike[str]) -> Path:
    if "://" in str(given):
        raise SortalError(f"{given} is an address. Sortal reads local files only: download it.")
    path = Path(given).expanduser()
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on names that are too long.
        raise SortalError(f"{display_name(path)} does not exist. Check the path.")
    return path
