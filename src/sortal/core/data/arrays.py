"""Data that is in memory, or in a Keras-style .npz file."""

import os
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sortal.core.data.dataset import Dataset, Example, Kind, Part, with_relative_names
from sortal.core.data.labels import (
    clean_label,
    merge_spellings,
    part_named,
    plain_word,
    split_labels,
)
from sortal.core.data.signals import array_signal, with_usual_channels
from sortal.core.data.sources import Recorded, Source, Unavailable
from sortal.core.data.tables import Table, cell_text
from sortal.core.errors import SortalError, some
from sortal.core.files import display_name

MAX_ARRAY_BYTES = 16 * 2**30

_DATA_WORDS = ("x", "images", "data", "signals", "arr0")
_LABEL_WORDS = ("y", "labels", "label", "targets", "target", "arr1")


def as_example(value: Any, position: int) -> Example:
    """A path, file content, PIL image or array, named by its path or else by its position."""
    if isinstance(value, str | os.PathLike):
        return Example(display_name(value), Path(value))
    source: Source
    if isinstance(value, bytes | Image.Image | Recorded):
        source = value
    elif hasattr(value, "__array__") or isinstance(value, list | tuple):
        source = np.asanyarray(value)  # A masked array keeps its no-data.
    else:
        source = Unavailable(f"a {type(value).__name__} is not a path, a PIL image or an array")
    return Example(f"#{position}", source)


def read_values(
    values: Iterable[Any], labels: Any, groups: Any = None, kind: Kind | None = None
) -> Dataset:
    """Paths, PIL images or arrays, with a label for each."""
    if hasattr(values, "columns"):  # A data frame of samples.
        values = np.asarray(values)
    examples = _examples(list(values), labels, groups)
    return _dataset(with_relative_names(examples), "data in memory", "values from Python", kind)


def read_npz(path: Path, kind: Kind | None = None) -> Dataset:
    """x_train and y_train, with x_test and y_test if there are any; or just x and y."""
    arrays = _load_npz(path)
    examples: list[Example] = []
    for key, values in arrays.items():
        word = _word_without_part(key)
        if word in _DATA_WORDS:
            part = part_named(key)
            beside = {_word_without_part(k): a for k, a in arrays.items() if part_named(k) == part}
            labels = next((beside[word] for word in _LABEL_WORDS if word in beside), None)
            if values.ndim < 2:
                raise SortalError(f"{key} in {path.name} must have a picture or signal per row.")
            examples += _examples(list(values), labels, beside.get("groups"), part, key)
    if not examples:
        raise SortalError(
            f"{path.name} holds {some(arrays)}. Name its arrays x_train, y_train, x_test and "
            "y_test, or x and y."
        )
    return _dataset(examples, path.name, f"arrays {', '.join(arrays)}", kind)


def _word_without_part(key: str) -> str:
    return plain_word("".join(word for word in key.split("_") if not part_named(word)))


def _load_npz(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(info.file_size for info in archive.infolist()) > MAX_ARRAY_BYTES:
                raise SortalError(
                    f"{path.name} unpacks to more than the limit of {MAX_ARRAY_BYTES // 2**30} GB."
                )
        with np.load(path, allow_pickle=False) as arrays:
            return {key: np.asarray(arrays[key]) for key in arrays}
    except SortalError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy's header parser each have their own.
        raise SortalError(
            f"Cannot read {path.name} ({error}). It must hold plain arrays of numbers or text."
        ) from error


def _examples(
    values: list[Any], labels: Any, groups: Any, part: Part = "", key: str = ""
) -> list[Example]:
    label_sets = [()] * len(values) if labels is None else _label_sets(labels)
    group_names = [] if groups is None else [value_text(group) for group in groups]
    for what, given in (("labels", label_sets), ("groups", group_names or values)):
        if len(given) != len(values):
            raise SortalError(f"There are {len(values):,} examples but {len(given):,} {what}.")
    examples = []
    for row, value in enumerate(values):
        plain = as_example(value, row)
        columns = {"group": group_names[row]} if group_names else {}
        if isinstance(plain.source, Path):
            columns["folder"] = display_name(plain.source.parent)
        name = f"{key}[{row}]" if key else plain.name
        examples.append(Example(name, plain.source, label_sets[row], part, columns))
    return examples


def _label_sets(labels: Any) -> Sequence[tuple[str, ...]]:
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise SortalError("Give the labels as a list or an array, with one for each example.")
    if getattr(labels, "ndim", 1) == 2:
        ticks = np.asarray(labels)
        if ticks.shape[1] > 1 and np.isin(ticks, (0, 1)).all():
            names = list(getattr(labels, "columns", range(ticks.shape[1])))
            return [tuple(str(names[i]) for i in np.flatnonzero(row)) or ("none",) for row in ticks]
    return [
        tuple(dict.fromkeys(one for each in label for one in clean_label(value_text(each))))
        if isinstance(label, list | tuple | set | np.ndarray)
        else split_labels(value_text(label))
        for label in (np.asarray(labels) if hasattr(labels, "columns") else labels)
    ]


def value_text(value: Any) -> str:
    """A value from Python, JSON or Parquet as a table's cell."""
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values.
        return ""
    if isinstance(value, list | tuple | set):
        return ";".join(map(value_text, value))
    return cell_text(value.item() if hasattr(value, "item") and not value.shape else value)


def _dataset(examples: list[Example], title: str, layout: str, kind: Kind | None) -> Dataset:
    groups = ("group",) if any("group" in example.columns for example in examples) else ()
    dataset = Dataset(examples, title, layout, group_columns=groups)
    first = examples[0].source if examples else None
    if isinstance(first, np.ndarray) and (kind or _kind_of(first)) == "signal":
        signals = [replace(one, source=array_signal(one.source)) for one in examples]
        dataset = with_usual_channels(replace(dataset, examples=signals))
    return merge_spellings(dataset, siblings_differ=False)


def _kind_of(array: np.ndarray) -> Kind:
    """A matrix is a signal if it has few channels for its length, unless its bytes are pixels."""
    if array.ndim != 2:
        return "signal" if array.ndim == 1 else "picture"
    fewer, more = sorted(array.shape)
    is_narrow = fewer <= 64 and more >= 4 * fewer and array.dtype != np.uint8
    return "signal" if fewer <= 4 or is_narrow else "picture"


def frame_as_table(frame: Any) -> Table:
    """A pandas or Polars data frame, without importing either."""
    header = [str(name) for name in frame.columns]
    cells = zip(
        *([value_text(value) for value in frame[name]] for name in frame.columns), strict=True
    )
    return Table("the data frame", header, [(n, list(row)) for n, row in enumerate(cells, 1)])
