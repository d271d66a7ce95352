"""Which of the readings that fit the files is used."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from pathlib import PurePosixPath

from sortal.core.data.columns import box_columns
from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.folders import are_a_series, are_versions, could_be_classes, merely_store
from sortal.core.data.labels import require_classes
from sortal.core.data.layouts import LAYOUTS, Layout, Reading
from sortal.core.data.options import DataOptions
from sortal.core.data.patterns import gives_labels
from sortal.core.data.tables import TABLE_SUFFIXES
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError, count, some
from sortal.core.files import display_name
from sortal.core.lazy import is_present, resolve

FOLDERS, INNER_FOLDERS = "folders", "inner-folders"
Labels = Mapping[str, frozenset[str]]
"""By file."""
_LEAST_HOMES = 1.5
"""Inner folders recur if each lies in this many outer ones, on average."""
_MOST_KINDS_IN_A_CLASS = 3
"""A class may be sorted further, by view or season; past this many per class, it is in doubt."""


def choose(tree: Tree, options: DataOptions) -> tuple[str, Reading] | None:
    """Every layout is asked. Readings that agree add up, and those that differ stop the run."""
    if options.layout:
        return options.layout, _as_asked(tree, options.layout, options, "--layout")
    if gives_labels(options.pattern) and tree.examples and not options.column_flags:
        return FOLDERS, _as_asked(tree, FOLDERS, options, "--pattern")
    readings, refusals = _ask_all(tree, options)
    if refusals:
        others = [
            f"\nOr set that aside, and read {_in_words(reading)}:\n  {_command(tree, name)}"
            for name, reading in readings.items()
            if not merely_store(reading.dataset.classes) and not options.column_flags
        ]
        raise SortalError(f"{refusals[0]}{''.join(others)}") from refusals[0]
    folders = readings.pop(FOLDERS, None)
    if not readings:
        return _outer_or_inner(tree, folders, options) if folders else None

    labels = {name: _labels_by_file(reading.dataset) for name, reading in readings.items()}
    for one, other in combinations(readings, 2):
        if not _agree(labels[one], labels[other]):
            raise _undecided(tree, {name: readings[name] for name in (one, other)})
    name = max(readings, key=lambda name: len(labels[name]))
    reading = readings.pop(name)
    for second in readings.values():
        reading = _with_second(reading, second)
    return _against_folders(tree, name, reading, folders, options) if folders else (name, reading)


def _ask_all(tree: Tree, options: DataOptions) -> tuple[dict[str, Reading], list[SortalError]]:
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
        [error for name, error in refusals.items() if name not in replaced],
    )


def _as_asked(tree: Tree, name: str, options: DataOptions, flag: str) -> Reading:
    reading: Reading | None = resolve(LAYOUTS[name])(tree, options)
    if reading is None:
        fitting = _ask_all(tree, replace(options, layout=None))[0]
        instead = f" It can be read as {some(fitting)}." if fitting else ""
        raise SortalError(f"--layout: {tree.title} is not laid out as {name!r}.{instead}")
    if name not in (FOLDERS, INNER_FOLDERS) and (
        folders := resolve(LAYOUTS[FOLDERS])(tree, options)
    ):
        needs_them = not reading.dataset.classes and not merely_store(folders.dataset.classes)
        reading = _added(reading, folders.dataset, with_labels=needs_them)
    unread = tree.indexes(*TABLE_SUFFIXES, ".txt", ".json", ".jsonl", ".parquet")
    left_out = {entry.name: f"not read, because of {flag}" for entry in unread}
    return replace(reading, left_out={**left_out, **reading.left_out})


def _outer_or_inner(tree: Tree, outer: Reading, options: DataOptions) -> tuple[str, Reading]:
    """The outer folders are the classes, unless they look like stores for the same inner ones."""
    inner = resolve(LAYOUTS[INNER_FOLDERS])(tree, replace(options, layout=INNER_FOLDERS))
    tops, classes = outer.dataset.classes, inner.dataset.classes if inner else []
    own = set(classes) - set(tops)
    if 2 * len(own) <= len(classes) or not could_be_classes(classes):
        return FOLDERS, outer
    pairs = zip(outer.dataset.examples, inner.dataset.examples, strict=True)
    homes = {(one.labels, other.labels) for one, other in pairs if one.labels}
    if len(homes) >= _LEAST_HOMES * len(classes):
        if merely_store(tops):
            return INNER_FOLDERS, inner
        are_few = len(classes) > _MOST_KINDS_IN_A_CLASS * len(tops)
        if are_few or are_a_series(tops) or are_versions(tops):
            raise _undecided(tree, {INNER_FOLDERS: inner, FOLDERS: outer})
    note = (
        f"The classes are the outer folders ({some(tops, 3)}). To learn those inside them "
        f"({some(classes, 3)}), give --layout {INNER_FOLDERS}."
    )
    dataset = replace(outer.dataset, notes=(*outer.dataset.notes, note))
    return FOLDERS, replace(outer, dataset=dataset)


def _against_folders(
    tree: Tree, name: str, reading: Reading, folders: Reading, options: DataOptions
) -> tuple[str, Reading]:
    """What names the files beats folders that merely store them."""
    said, lying = _labels_by_file(reading.dataset), _labels_by_file(folders.dataset)
    classes = reading.dataset.classes
    names = folders.dataset.classes
    is_store = merely_store(names, classes) and (merely_store(names) or not _are_numbers(classes))
    keeps_own_names = options.label_column and not _folded(classes) & _folded(names)
    homes = {lying[file] for file in said if file in lying}
    if len(homes) == 1 and classes[1:] and not _folded(classes) & _folded(names):
        return name, _added(reading, folders.dataset, with_labels=False)  # All in one folder.
    if _agree(said, lying) and not (is_store or keeps_own_names):
        return name, _added(reading, folders.dataset, with_labels=True)
    if options.label_column or merely_store(names, classes):
        return name, _added(reading, folders.dataset, with_labels=False)
    # Classes may lie deeper than the first folders, as in Fruit/Apple/.
    innermost = {file: frozenset([PurePosixPath(file).parent.name]) for file in said}
    if classes[1:] and _agree(said, innermost):
        return name, _added(reading, folders.dataset, with_labels=False)
    try:
        require_classes(reading.dataset)
    except SortalError:  # Captions or sizes, say.
        left_out = dict.fromkeys(reading.used, "it gives no classes, and the folders do")
        return FOLDERS, replace(folders, left_out={**reading.left_out, **left_out})
    raise _undecided(tree, {name: reading, FOLDERS: folders})


def _are_numbers(classes: list[str]) -> bool:
    return all(map(str.isdecimal, classes))


def _file(example: Example) -> str:
    return example.place.file or example.name


def _labels_by_file(dataset: Dataset) -> Labels:
    labels: dict[str, frozenset[str]] = defaultdict(frozenset)
    for one in dataset.examples:
        if one.labels:
            labels[_file(one)] |= frozenset(one.labels)
    return dict(labels)


def _agree(one: Labels, other: Labels) -> bool:
    """Whether they sort files alike. Class 0 may be another name for cat, but dog may not."""
    pairs = {(_folded(one[name]), _folded(other[name])) for name in one.keys() & other.keys()}
    if one and other and not pairs:  # About different files: they must name some class alike.
        return bool(set(map(_folded, one.values())) & set(map(_folded, other.values())))
    ones, others = {a for a, _ in pairs}, {b for _, b in pairs}
    is_renaming = len(pairs) == len(ones) == len(others)
    return is_renaming and all(a == b or (a not in others and b not in ones) for a, b in pairs)


def _folded(labels: Iterable[str]) -> frozenset[str]:
    return frozenset(map(str.casefold, labels))


def _with_second(reading: Reading, second: Reading) -> Reading:
    """A second reading that agrees may add parts and files, as lists do to a table."""
    added = _added(reading, second.dataset, with_labels=bool(second.dataset.classes))
    if added.dataset.parts.tolist() == reading.dataset.parts.tolist():
        left_out = dict.fromkeys(second.used, "it adds nothing to the labels that were read")
        return replace(reading, left_out={**second.left_out, **left_out, **reading.left_out})
    dataset = replace(added.dataset, tables=(*reading.dataset.tables, *second.dataset.tables))
    return replace(added, dataset=dataset, used={**second.used, **reading.used})


def _added(reading: Reading, other: Dataset, *, with_labels: bool) -> Reading:
    """The other's parts, where the reading has none; and perhaps its class names and files."""
    dataset, theirs = reading.dataset, {_file(one): one for one in other.examples}
    pairs = [(one, theirs.get(_file(one))) for one in dataset.examples]
    has_own_split = len({one.part for one in dataset.examples} - {""}) > 1
    renamed = {
        one.labels[0]: twin.labels[0]
        for one, twin in pairs
        if with_labels and twin and len(one.labels) == len(twin.labels) == 1
    }
    examples = []
    for one, twin in pairs:
        part = one.part or (twin.part if twin and not has_own_split else "")
        labels = tuple(renamed.get(label, label) for label in one.labels)
        labels = labels or (twin.labels if twin and with_labels else ())
        is_same = (part, labels) == (one.part, one.labels)
        examples.append(one if is_same else replace(one, part=part, labels=labels))
    layout = dataset.layout
    if with_labels and not (examples and box_columns(examples[0].columns)):
        named = set(map(_file, examples)) | reading.left_out.keys()
        # Where lists make a split, what they pass over has no place in it.
        examples += [
            one
            for one in other.examples
            if one.labels and _file(one) not in named and (one.part or not has_own_split)
        ]
        layout = f"{other.layout}, and {layout}"
    return replace(reading, dataset=replace(dataset, examples=examples, layout=layout))


def _undecided(tree: Tree, readings: Mapping[str, Reading]) -> SortalError:
    one, other = (_labels_by_file(reading.dataset) for reading in readings.values())
    both = [name for name in one if name in other]
    file = next((name for name in both if _folded(one[name]) != _folded(other[name])), None)
    lines = [
        f"{tree.title} can be read in two ways, which give different labels: "
        + (
            f"{file} is {some(sorted(one[file]))} or {some(sorted(other[file]))}."
            if file
            else "they are about different files, and name no class alike. To use both, give the "
            "classes the same names, or name a list's numbers in classes.txt."
        )
    ]
    for name, reading in readings.items():
        lines += [f"For {_in_words(reading)}:", f"  {_command(tree, name)}"]
    return SortalError("\n".join(lines))


def _in_words(reading: Reading) -> str:
    dataset = reading.dataset
    tables = [name for name, role in reading.used.items() if role == "labels"]
    source = f" from {some(tables, 2)}" if tables else ""
    classes = count(len(dataset.classes), "class", "classes")
    return f"{dataset.layout} ({classes}{source}: {some(dataset.classes, 4)})"


def _command(tree: Tree, layout: str) -> str:
    return f"sortal train {shlex.quote(display_name(tree.path))} --layout {layout} --out RUN"
