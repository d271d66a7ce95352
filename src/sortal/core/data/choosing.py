"""Which of the readings that fit the files is used."""

import shlex
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

from sortal.core.data.dataset import Dataset
from sortal.core.data.folders import merely_store
from sortal.core.data.layouts import LAYOUTS, Layout, Reading
from sortal.core.data.options import DataOptions
from sortal.core.data.patterns import gives_labels
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError, count, some
from sortal.core.files import display_name
from sortal.core.lazy import is_present, resolve

FOLDERS = "folders"
Labels = Mapping[str, frozenset[str]]


def choose(tree: Tree, options: DataOptions) -> tuple[str, Reading] | None:
    """Every layout is asked. What describes the files beats folders that merely store them."""
    if options.layout:
        return _as_asked(tree, options.layout, options)
    if gives_labels(options.pattern) and tree.examples and not options.column_flags:
        return _as_asked(tree, FOLDERS, options)
    readings, refusals = _ask_all(tree, options)
    if refusals:
        error = next(iter(refusals.values()))
        others = [
            f"\nOr leave that aside, and read {_in_words(reading)}: {_command(tree, other)}"
            for other, reading in readings.items()
            if reading.dataset.classes[1:] and not merely_store(reading.dataset.classes)
        ]
        raise SortalError(f"{error}{''.join(others)}") from error
    folders = readings.pop(FOLDERS, None)
    if not readings:
        return (FOLDERS, folders) if folders else None

    labels = {name: _labels_by_file(reading.dataset) for name, reading in readings.items()}
    for one, other in combinations(readings, 2):
        if not _agree(labels[one], labels[other]):
            raise _undecided(tree, {name: readings[name] for name in (one, other)})
    name = max(readings, key=lambda name: len(labels[name]))
    reading = readings[name]
    if folders is None:
        return name, reading
    by_folder = _labels_by_file(folders.dataset)
    if merely_store(folders.dataset.classes):
        return name, _with_folders(reading, folders.dataset, are_classes=False)
    if _agree(labels[name], by_folder) and _can_add_up(labels[name], by_folder):
        keeps_names = bool(options.label_column)
        return name, _with_folders(reading, folders.dataset, are_classes=not keeps_names)
    if options.label_column or merely_store(folders.dataset.classes, reading.dataset.classes):
        return name, _with_folders(reading, folders.dataset, are_classes=False)
    raise _undecided(tree, {name: reading, FOLDERS: folders})


def _ask_all(tree: Tree, options: DataOptions) -> tuple[dict[str, Reading], dict[str, SortalError]]:
    readings: dict[str, Reading] = {}
    refusals, replaced = {}, set[str]()
    for name, place in LAYOUTS.items():
        if name in replaced or not is_present(place):
            continue
        layout: Layout = resolve(place)
        try:
            if reading := layout(tree, options):
                readings[name] = reading
                replaced.update(reading.replaces)
        except SortalError as error:
            refusals[name] = error
    return (
        {name: reading for name, reading in readings.items() if name not in replaced},
        {name: error for name, error in refusals.items() if name not in replaced},
    )


def _as_asked(tree: Tree, name: str, options: DataOptions) -> tuple[str, Reading]:
    reading = resolve(LAYOUTS[name])(tree, options)
    if reading is None:
        fitting = _ask_all(tree, replace(options, layout=None))[0]
        instead = f" It can be read as {some(fitting)}." if fitting else ""
        raise SortalError(f"--layout: {tree.title} is not laid out as {name!r}.{instead}")
    if name != FOLDERS and (folders := resolve(LAYOUTS[FOLDERS])(tree, options)):
        gives_none = not reading.dataset.classes and not merely_store(folders.dataset.classes)
        reading = _with_folders(reading, folders.dataset, are_classes=gives_none)
    return name, reading


def _labels_by_file(dataset: Dataset) -> Labels:
    labels: dict[str, frozenset[str]] = defaultdict(frozenset)
    for one in dataset.examples:
        if one.labels:
            labels[one.place.file or one.name] |= frozenset(one.labels)
    return dict(labels)


def _agree(one: Labels, other: Labels) -> bool:
    """Whether they sort the files that both label alike. Class 0 may be another name for cat."""
    pairs = {(_folded(one[name]), _folded(other[name])) for name in one.keys() & other.keys()}
    ones, others = {a for a, _ in pairs}, {b for _, b in pairs}
    is_renaming = len(pairs) == len(ones) == len(others)
    return is_renaming and all(a == b or (a not in others and b not in ones) for a, b in pairs)


def _folded(labels: frozenset[str]) -> frozenset[str]:
    return frozenset(map(str.casefold, labels))


def _can_add_up(one: Labels, other: Labels) -> bool:
    """Labels for different files belong together only if they name some class alike."""
    if not one or one.keys() & other.keys():
        return True
    return bool(set(map(_folded, one.values())) & set(map(_folded, other.values())))


def _with_folders(reading: Reading, folders: Dataset, *, are_classes: bool) -> Reading:
    """Folders add their parts; and, if they are classes, their names and their other files."""
    dataset, placed = reading.dataset, {one.name: one for one in folders.examples}
    has_own_split = len({one.part for one in dataset.examples} - {""}) > 1
    examples, layout = [], dataset.layout
    for one in dataset.examples:
        if lying := placed.get(one.place.file or one.name):
            part = one.part if has_own_split else one.part or lying.part
            labels = lying.labels if are_classes and lying.labels else one.labels
            one = (
                one
                if (part, labels) == (one.part, one.labels)
                else replace(one, part=part, labels=labels)
            )
        examples.append(one)
    if are_classes:
        named = {one.place.file or one.name for one in examples} | reading.left_out.keys()
        examples += [
            one
            for one in folders.examples
            if one.name not in named and one.labels and (one.part or not has_own_split)
        ]
        layout = f"{folders.layout}, and {layout}"
    return replace(reading, dataset=replace(dataset, examples=examples, layout=layout))


def _undecided(tree: Tree, readings: Mapping[str, Reading]) -> SortalError:
    one, other = (_labels_by_file(reading.dataset) for reading in readings.values())
    lines = [f"{tree.title} can be read in two ways, which give different labels."]
    for name in one:
        if name in other and _folded(one[name]) != _folded(other[name]):
            lines[0] += f" {name} is {some(sorted(one[name]))} or {some(sorted(other[name]))}."
            break
    for name, reading in readings.items():
        lines += [f"  As {_in_words(reading)}:", f"    {_command(tree, name)}"]
    return SortalError("\n".join(lines))


def _in_words(reading: Reading) -> str:
    dataset = reading.dataset
    tables = [name for name, role in reading.used.items() if role == "labels"]
    source = f" from {some(tables, 2)}" if tables else ""
    classes = count(len(dataset.classes), "class", "classes")
    return f"{dataset.layout} ({classes}{source}: {some(dataset.classes, 4)})"


def _command(tree: Tree, layout: str) -> str:
    return f"sortal train {shlex.quote(display_name(tree.path))} --layout {layout} --out RUN"
