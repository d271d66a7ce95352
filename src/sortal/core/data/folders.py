"""Labels and splits from where files lie and what they are called."""

import re
from collections import defaultdict
from dataclasses import replace

from sortal.core.data.dataset import Dataset, Example, Part
from sortal.core.data.labels import clean_label, merge_spellings, part_named, plain_word
from sortal.core.data.listing import FileEntry
from sortal.core.errors import SortalError, count, some

_Located = list[tuple[tuple[str, ...], FileEntry]]
"""Files, each with the folders that lead to it and have no meaning yet."""

_CARD_FOLDER = re.compile(
    r"\d{3}(MEDIA|CANON|GOPRO|APPLE|ANDRO|MSDCF|OLYMP|NIKON|_PANA|_FUJI|_\d{4})"
)
"""Cameras number the folders on a memory card, and those are not classes."""
_CONTAINERS = {"images", "image", "img", "imgs", "photos", "pictures", "data", "all", "unknown"}


def read_folders(entries: list[FileEntry], title: str, pattern: str | None = None) -> Dataset:
    """A folder per class, perhaps inside train/val/test folders and wrapper folders."""
    files = _unwrap([(entry.parts[:-1], entry) for entry in entries])
    tops = _by_first_folder(files)
    parts = _part_folders(tops, pattern)
    if parts:
        trained = {
            folders[0].casefold()
            for top, part in parts.items()
            if part == "train"
            for folders, _ in tops[top]
            if folders
        }
        examples = [
            _example(folders if top in parts else (), entry, parts.get(top, ""))
            for top, below in tops.items()
            for folders, entry in _unwrap_part(below, trained)
        ]
        layout = "a folder per class inside " + ", ".join(f"{top}/" for top in parts)
    else:
        examples = [_example(folders, entry, "") for folders, entry in files]
        layout = "a folder per class" if any(tops) else "one flat folder"

    dataset = Dataset(examples, title, layout)
    if pattern is not None:
        dataset = _apply_pattern(dataset, pattern)
    return merge_spellings(dataset, siblings_differ=pattern is None)


def _example(folders: tuple[str, ...], entry: FileEntry, part: Part) -> Example:
    is_on_card = bool(folders) and (
        entry.parts[-3:-2] == ("DCIM",) or _CARD_FOLDER.fullmatch(folders[0])
    )
    labels = clean_label(folders[0]) if folders and not is_on_card else ()
    # Below the class, so that cat/site1 and dog/site1 are one site.
    place = "/".join(folders[1:]) or "/".join(entry.parts[:-1])
    return Example(entry.name, entry.source, labels, part, {"folder": place})


def _by_first_folder(files: _Located) -> dict[str, _Located]:
    tops: dict[str, _Located] = defaultdict(list)
    for folders, entry in files:
        tops[folders[0] if folders else ""].append((folders[1:], entry))
    return tops


def _unwrap(files: _Located) -> _Located:
    """Drop folders that wrap everything. A stray picture beside a wrapper does not count."""
    while True:
        tops = _by_first_folder(files)
        loose = tops.pop("", [])
        if len(tops) != 1:
            return files
        (inside,) = tops.values()
        if 2 * sum(bool(folders) for folders, _ in inside) <= len(inside):
            return files
        files = loose + inside


def _unwrap_part(files: _Located, trained: set[str]) -> _Located:
    """Drop the inner folder of seg_train/seg_train/ and test/images/, but never a class."""
    while len(tops := _by_first_folder(files)) == 1 and "" not in tops:
        ((name, inside),) = tops.items()
        is_class = name.casefold() in trained and len(trained) > 1
        if is_class or not (part_named(name) or plain_word(name) in _CONTAINERS):
            break
        files = inside
    return files


def _part_folders(tops: dict[str, _Located], pattern: str | None) -> dict[str, Part]:
    parts: dict[str, Part] = {top: part for top in tops if (part := part_named(top))}
    if "train" not in parts.values():
        return {}
    # Beside bus/ and car/, a folder train/ of pictures is a class.
    has_classes = any(folders for top in parts for folders, _ in tops[top])
    only_parts = all(top in parts or not clean_label(top) for top in tops)
    is_split = len(set(parts.values())) > 1 and (has_classes or only_parts or pattern is not None)
    mostly_nested = all(folders for top in parts for folders, _ in tops[top])
    others_flat = not any(folders for top in tops.keys() - parts for folders, _ in tops[top])
    return parts if is_split or (mostly_nested and others_flat) else {}


def _apply_pattern(dataset: Dataset, pattern: str) -> Dataset:
    example_pattern = r"such as '(?P<label>[a-z]+)_(?P<group>\d+)'"
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise SortalError(f"--pattern is not a regular expression: {error}.") from error
    if not expression.groupindex:
        raise SortalError(f"--pattern needs a group named label or group, {example_pattern}.")

    takes_labels = "label" in expression.groupindex
    examples, missed = [], []
    for example in dataset.examples:
        file_name = example.name.rpartition("/")[2]
        match = expression.search(file_name)
        found = match.groupdict("") if match else {}
        if not match:
            missed.append(file_name)
        labels = clean_label(found.pop("label", "")) if takes_labels else example.labels
        examples.append(replace(example, labels=labels, columns={**example.columns, **found}))
    if len(missed) == len(examples):
        raise SortalError(f"--pattern matches none of the file names, such as {some(missed, 3)}.")
    note = f"--pattern does not match {count(len(missed), 'file name')}: {some(missed, 3)}."
    return replace(
        dataset,
        examples=examples,
        layout="labels from file names" if takes_labels else dataset.layout,
        group_columns=("group",) if "group" in expression.groupindex else (),
        notes=(note,) if missed else (),
    )
