"""A file for each channel with a row for each signal, beside y_train.txt, as UCI HAR has."""

import io
import re
from dataclasses import replace

import numpy as np

from sortal.core.data.class_names import with_class_names
from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.labels import clean_label, part_named
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.signals import as_signal, with_usual_channels
from sortal.core.data.sources import Signal, Unavailable, read_bytes
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError, UnreadableError

_NAME = re.compile(r"(.+)_(train|val|test)\.txt", re.IGNORECASE)


def read(tree: Tree, options: DataOptions) -> Reading | None:
    if tree.given or options.kind == "picture":
        return None
    parts: dict[str, dict[str, FileEntry]] = {}
    for entry in tree.with_suffix(".txt"):
        if found := _NAME.fullmatch(entry.parts[-1]):
            parts.setdefault(found[2], {})[found[1]] = entry
    if not parts or not all(
        "y" in files and files.keys() - {"y", "subject"} for files in parts.values()
    ):
        return None
    examples, used, left_out = [], dict[str, str](), {}
    for part, files in sorted(parts.items(), key=lambda item: part_named(item[0]) != "train"):
        channels = {name: e for name, e in files.items() if name not in ("y", "subject")}
        if len(channels) > 1 and "X" in channels:
            left_out[channels.pop("X").name] = "it holds features, and the channels are read"
        examples += _examples(channels, files["y"], files.get("subject"), part)
        roles = {"y": "labels", "subject": "groups"}
        used |= {
            e.name: roles.get(n, "channel") for n, e in files.items() if e.name not in left_out
        }
    groups = ("subject",) if "groups" in used.values() else ()
    dataset = Dataset(
        examples, tree.title, "a file per channel, a signal per row", "signal", groups
    )
    reading = Reading(with_usual_channels(dataset), used, left_out, "no part of this layout")
    reading = replace(reading, replaces=("lists", "signal-rows", "folders"))
    return with_class_names(reading, tree)


def _examples(
    channels: dict[str, FileEntry], labels: FileEntry, subjects: FileEntry | None, part: str
) -> list[Example]:
    words = _rows(labels, str)[:, 0]
    people = _rows(subjects, str)[:, 0] if subjects else np.full(len(words), "")
    arrays = [_rows(entry, np.float32) for entry in channels.values()]
    for entry, array in zip(channels.values(), arrays, strict=True):
        if array.shape != (len(words), arrays[0].shape[1]) or len(people) != len(words):
            raise SortalError(
                f"{entry.name} has {len(array):,} rows of {array.shape[1]:,} numbers. Every file "
                f"needs a row for each of the {len(words):,} labels in {labels.name}, and the "
                "channels must be equally long."
            )
    return [
        Example(
            f"{labels.name}:{row + 1}",
            _signal([array[row] for array in arrays], tuple(channels)),
            clean_label(str(word)),
            part_named(part),
            {"subject": str(people[row])} if subjects else {},
        )
        for row, word in enumerate(words)
    ]


def _rows(entry: FileEntry, kind: type) -> np.ndarray:
    try:
        return np.loadtxt(io.BytesIO(read_bytes(entry.source)), kind, ndmin=2)
    except (ValueError, UnreadableError) as error:
        raise SortalError(f"Cannot read {entry.name} as equal rows of values: {error}") from error


def _signal(rows: list[np.ndarray], channels: tuple[str, ...]) -> Signal | Unavailable:
    try:
        return as_signal(rows, channels if len(channels) > 1 else ())
    except UnreadableError as error:
        return Unavailable(str(error))
